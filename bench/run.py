"""Times the same programs on Exeunt and on other MPIs, in turn, and prints a table. See docs/performance.md."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from cases import SWEEP, TABLE, Group
from installed_mpi import Library


def text_of(row: str, value: float) -> str:
    if row.startswith("ratio"):
        return f"{value:.3f}"
    units = [(1e6, "MB")] if row.startswith("memory") else [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
    scale, unit = next((each for each in units if value >= each[0]), units[-1])
    return f"{float(f'{value / scale:.3g}'):g} {unit}"


def run_group(group: Group, libraries: list[Library], rounds: int) -> dict[str, dict[str, float]]:
    """Each row's median for each library."""
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for library in libraries:
            for row, values in group.measure(library).items():
                samples[row][library.name] += values
    # A row compares like with like only if every library that ran met the cores in that state.
    cases = [row.split(" (")[0] for row in samples]
    runners = {name for each in samples.values() for name in each}
    return {row: {library.name: statistics.median(samples[row][library.name])
                  for library in libraries if library.name in samples[row]}
            for row in sorted(samples, key=lambda row: (cases.index(row.split(" (")[0]), "(far)" in row))
            if " (" not in row or set(samples[row]) == runners}


def print_row(group: Group, row: str, values: dict[str, float], names: list[str]) -> None:
    peers = [values[name] for name in names[1:] if name in values]
    ratio = f"{values[names[0]] / min(peers):.2f}" if peers and names[0] in values else "–"
    cells = [text_of(row, values[name]) if name in values else "–" for name in names]
    print(f"| {group.name} | {row} | {' | '.join(cells)} | {ratio} |", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peer", type=Path, action="append", default=[], metavar="PREFIX",
                        help="where Open MPI or MPICH is installed; may be repeated")
    parser.add_argument("--sweep", action="store_true", help="every size from 1 B to 64 MiB, in place of the table")
    parser.add_argument("--only", type=lambda text: re.compile(str(text)), default="", metavar="PATTERN",
                        help="the groups to run")
    parser.add_argument("--rounds", type=int, default=9, help="how often each job runs (9)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the numbers there, for plot.py")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    results = {}
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        try:
            libraries = [Library(prefix.resolve(), Path(folder, str(index)))
                         for index, prefix in enumerate([arguments.build, *arguments.peer])]
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"bench: cannot build the programs: {error}")
        names = [library.name for library in libraries]
        print(f"| Group | Case | {' | '.join(names)} | Over the best peer |\n{'|---' * (len(names) + 3)}|")
        for group in SWEEP if arguments.sweep else TABLE:
            if arguments.only.search(group.name):
                results[group.name] = run_group(group, libraries, arguments.rounds)
                for row, values in results[group.name].items():
                    print_row(group, row, values, names)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))
    return 0 if all(rows and all(names[0] in row for row in rows.values()) for rows in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
