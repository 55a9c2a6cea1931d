"""Measures the tests by planting one-line bugs in src/."""

import argparse
import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

from .build import build
from .mutants import Mutant, draw, locate
from .search import Search, Test
from .suite import ctest_tests, visit_pytest_tests
from .switches import Switches


def command_draw(options: argparse.Namespace) -> None:
    mutants = dict(enumerate(draw(options.source, options.seed, options.count), 1))
    options.bugs.write_text(json.dumps({number: asdict(mutant) for number, mutant in mutants.items()}, indent=1))
    for number, mutant in mutants.items():
        print(number, mutant)


def read_bugs(path: Path, only: list[int] | None) -> dict[int, Mutant]:
    try:
        drawn = {int(number): Mutant(**fields) for number, fields in json.loads(path.read_text()).items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a draw: {error}") from error
    if unknown := set(only or ()) - drawn.keys():
        raise ValueError(f"{path} has no bug {min(unknown)}")
    return {number: drawn[number] for number in only or drawn}


def prepare_folder(work: Path) -> Path:
    """The run overwrites and removes files there, so it takes only an empty folder or that of an earlier run."""
    work.mkdir(parents=True, exist_ok=True)
    if any(work.iterdir()) and not (work / "switches").exists():
        raise ValueError(f"{work} is neither empty nor the folder of an earlier run")
    return work / "switches"


def command_run(options: argparse.Namespace) -> None:
    drawn = read_bugs(options.bugs, options.only)
    located = {number: mutant for number in drawn if (mutant := locate(options.source, drawn[number]))}
    work = options.work.resolve()
    switches = Switches(prepare_folder(work), max(drawn))
    search = Search(switches, build(options.source, work / "source", located, switches.path))

    def visit(test: Test) -> None:
        if search.passed:
            search.try_test(test)
            (work / "passed.json").write_text(json.dumps(search.passed, indent=1))

    if options.ctest:
        for test in ctest_tests(work / "source/build", options.ctest):
            visit(test)
    if options.pytest:
        visit_pytest_tests(work / "source", shlex.split(options.pytest), visit)

    for number, mutant in drawn.items():
        if number in search.caught:
            result = f"caught by {search.caught[number]}"
        elif number in search.passed:
            result = f"NOT CAUGHT; {len(search.passed[number])} tests reach it"
        else:
            result = "does not compile" if number in located else "is not in this source"
        print(f"{number} {located.get(number, mutant)}\n    {result}")
    print(f"{len(search.caught)} of {len(search.caught) + len(search.passed)} bugs were caught; "
          f"{len(search.unusable)} tests fail with no bug")


def main() -> None:
    parser = argparse.ArgumentParser(prog="mutate", description=__doc__)
    parser.add_argument("--source", type=Path, default=Path(), help="a checkout, which is only read (default: .)")
    commands = parser.add_subparsers(required=True)

    drawing = commands.add_parser("draw", help="draw bugs")
    drawing.set_defaults(command=command_draw)
    drawing.add_argument("bugs", type=Path, help="the file to write")
    drawing.add_argument("--seed", type=int, required=True)
    drawing.add_argument("--count", type=int, default=40)

    running = commands.add_parser("run", help="run the tests against the bugs of a draw")
    running.set_defaults(command=command_run)
    running.add_argument("bugs", type=Path, help="the file of a draw")
    running.add_argument("--work", type=Path, default=Path("build-mutants"), help="a folder for the copy and its build")
    running.add_argument("--only", type=int, nargs="+", metavar="NUMBER", help="plant only these bugs")
    running.add_argument("--ctest", default=".", metavar="PATTERN", help="the unit tests to run; '' for none")
    running.add_argument("--pytest", default="tests --ignore tests/cluster", metavar="ARGUMENTS",
                         help="the other tests to run; '' for none")

    options = parser.parse_args()
    try:
        options.command(options)
    except (OSError, ValueError) as error:
        sys.exit(f"mutate: {error}")


if __name__ == "__main__":
    main()
