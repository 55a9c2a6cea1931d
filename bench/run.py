"""Times the same programs on Exeunt and on other MPIs, in turn, and prints a table. See docs/performance.md."""

import argparse
import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from cases import FAMILIES, SWEEP, TABLE, Group
from installed_mpi import Library, Samples


def text_of(row: str, value: float) -> str:
    if row.startswith("ratio"):
        return f"{value:.3f}"
    units = [(1e6, "MB")] if row.startswith("memory") else [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
    scale, unit = next((each for each in units if value >= each[0]), units[-1])
    return f"{float(f'{value / scale:.3g}'):g} {unit}"


def case_of(row: str) -> str:
    return row.split(" (")[0]


def medians_of(runs: dict[Library, list[Samples]]) -> dict[str, dict[str, float]]:
    """Each row's median for each library, with the tuning at which it is least."""
    samples: dict[str, dict[Library, list[float]]] = defaultdict(lambda: defaultdict(list))
    for library, rounds in runs.items():
        for row, values in (item for each in rounds for item in each.items()):
            samples[row][library] += values
            samples[f"{case_of(row)} (mixed)"][library] += values
    rows: dict[str, dict[str, float]] = {}
    for case in dict.fromkeys(map(case_of, list(samples))):
        # A row compares like with like only if all that ran its case met the cores in that state.
        mixed = f"{case} (mixed)"
        alike = [row for row in (case, f"{case} (near)", f"{case} (far)") if set(samples[row]) == set(samples[mixed])]
        for row in alike or [mixed]:
            rows[row] = {}
            for library, values in samples[row].items():
                rows[row][library.name] = min(statistics.median(values), rows[row].get(library.name, math.inf))
    return rows


def run_group(group: Group, libraries: list[Library], pattern: re.Pattern[str],
              rounds: int) -> dict[Library, list[Samples]]:
    runs: dict[Library, list[Samples]] = {tuned: [] for library in libraries for tuned in library.with_each_tuning()}
    for _ in range(rounds):
        for library, samples in runs.items():
            samples.append({row: values for row, values in group.measure(library, pattern).items()
                            if pattern.search(case_of(row))})
    return runs


def ratio_text(values: dict[str, float], names: list[str]) -> str:
    peers = [values[name] for name in names[1:] if name in values]
    return f"{values[names[0]] / min(peers):.2f}" if peers and names[0] in values else "–"


def print_rows(group: Group, runs: dict[Library, list[Samples]], names: list[str], each_round: bool) -> None:
    rounds = [medians_of({library: [samples] for library, samples in zip(runs, one_round)})
              for one_round in zip(*runs.values())] if each_round else []
    for row, values in medians_of(runs).items():
        cells = [text_of(row, values[name]) if name in values else "–" for name in names]
        ratios = " ".join(sorted(ratio_text(each[row], names) for each in rounds if row in each))
        print(f"| {group.name} | {row} | {' | '.join(cells)} | {ratio_text(values, names)}"
              f"{f' ({ratios})' if ratios else ''} |", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peer", type=Path, action="append", default=[], metavar="PREFIX",
                        help="where Open MPI, MPICH or another build of Exeunt is; may be repeated")
    table = parser.add_mutually_exclusive_group()
    table.add_argument("--sweep", dest="groups", action="store_const", const=SWEEP, default=TABLE,
                       help="every size from 1 B to 64 MiB, in place of the table")
    table.add_argument("--families", dest="groups", action="store_const", const=FAMILIES, default=TABLE,
                       help="every family of the standard, in place of the table")
    for option, things in (("--only", "groups"), ("--case", "cases")):
        parser.add_argument(option, type=lambda text: re.compile(str(text)), default="", metavar="PATTERN",
                            help=f"the {things} to run")
    parser.add_argument("--each-round", action="store_true", help="also print the ratio of each round")
    parser.add_argument("--rounds", type=int, default=9, help="how often each job runs (9)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the numbers there, for plot.py")
    return parser.parse_args()


def run_groups(arguments: argparse.Namespace, folder: Path) -> bool:
    """Returns whether Exeunt has a figure in every row."""
    libraries = [Library(prefix.resolve(), folder / str(index))
                 for index, prefix in enumerate([arguments.build, *arguments.peer])]
    for library in libraries[1:]:
        if library.kind == "Exeunt":
            library.name = str(library.mpiexec.parent.parent)
    names = [library.name for library in libraries]
    print(f"| Group | Case | {' | '.join(names)} | Over the best peer |\n{'|---' * (len(names) + 3)}|")
    results = {}
    for group in arguments.groups:
        if arguments.only.search(group.name):
            runs = run_group(group, libraries, arguments.case, arguments.rounds)
            print_rows(group, runs, names, arguments.each_round)
            results[group.name] = medians_of(runs)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))
    is_whole = all(results.values()) or bool(arguments.case.pattern and any(results.values()))
    return is_whole and all(names[0] in row for rows in results.values() for row in rows.values())


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        try:
            return 0 if run_groups(arguments, Path(folder)) else 1
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"bench: cannot build the programs: {error}")


if __name__ == "__main__":
    sys.exit(main())
