"""The command line of mpiscenario."""

import argparse
import re
import signal
import sys
from pathlib import Path

from . import events, timeline
from .explore_command import Search, explore
from .run_command import run
from .scenario import VERSION, Expectations, Scenario, ScenarioError, check, load, seconds
from .runner import COMPILERS, Runner


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except (re.error, RecursionError, OverflowError) as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mpiscenario", description="Puts MPI programs through faults.")
    commands = parser.add_subparsers(dest="command", required=True)
    run_parser = commands.add_parser("run", help="run scenario files, and the *.scenario.toml files of folders")
    run_parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    run_parser.add_argument("--junit", type=Path, metavar="FILE", help="write the results as JUnit XML")

    search = commands.add_parser("explore", help="search for faults that a program does not survive")
    search.add_argument("-n", "--ranks", type=positive, default=4, help="for a program or source file (default: 4)")
    search.add_argument("--flag", action="append", default=[], help="for the compiler, as in --flag=-DDEBUG")
    search.add_argument("--ignore", action="append", default=[], type=pattern, metavar="PATTERN",
                        help="lines of output that may differ, such as timings")
    search.add_argument("--action", default="kill", help="the fault, without rank and trigger (default: kill)")
    search.add_argument("--only", default="", type=pattern, metavar="PATTERN",
                        help="the functions and points to try; ^mid- picks the protocol points")
    search.add_argument("--budget", type=positive, default=400, metavar="RUNS", help="(default: 400)")
    search.add_argument("--deadline", metavar="TIME", help="when a run has hung (default: from the clean run)")
    search.add_argument("--findings", type=positive, default=5, metavar="N", help="the most to write (default: 5)")
    search.add_argument("-o", "--output", type=Path, default=Path("found"), metavar="FOLDER", help="(default: found)")
    search.add_argument("target", help="a scenario file, a source file or a program")
    search.add_argument("arguments", nargs=argparse.REMAINDER, help="for the program")
    for command in (run_parser, search):
        command.add_argument("-j", "--jobs", type=positive, default=1, metavar="N", help="jobs to run at once")

    drawing = commands.add_parser("timeline", help="draw an event log")
    drawing.add_argument("log", type=Path)
    drawing.add_argument("-o", "--output", type=Path, metavar="FILE", help="the page (default: LOG.html)")
    drawing.add_argument("--trace", type=Path, metavar="FILE", help="also write Chrome trace JSON, for Perfetto")
    commands.add_parser("python-path", help="print the folder that PYTHONPATH needs for the pytest plugin")
    return parser


def _explore(given: argparse.Namespace) -> int:
    target = Path(given.target)
    if target.suffix == ".toml":
        if given.arguments or given.flag or given.ignore:
            raise ScenarioError("a scenario file holds its own arguments, flags and patterns; options go before it")
        scenario, home = load(target), target.parent
    else:
        is_source = target.suffix.lower() in COMPILERS
        program, source = ("", given.target) if is_source else (given.target, "")
        scenario = check(Scenario(VERSION, program, source, given.flag, given.arguments, ranks=given.ranks,
                                  policy="continue", expect=Expectations(ignore=given.ignore)))
        home = Path()
    with Runner(scenario, home) as runner:
        search = Search(action=given.action.strip() or "kill", budget=given.budget, only=given.only, jobs=given.jobs,
                        output=given.output, deadline=seconds(given.deadline) if given.deadline else 0,
                        max_findings=given.findings)
        return explore(runner, search)


def _timeline(given: argparse.Namespace) -> int:
    log, output = events.read(given.log), given.output or Path(f"{given.log}.html")
    if given.log.resolve() in (path.resolve() for path in (output, given.trace) if path):
        raise events.LogError(f"{given.log}: the log would be overwritten")
    output.write_text(timeline.page(log, given.log.name), encoding="utf-8", errors="replace")
    if given.trace:
        given.trace.write_text(timeline.trace(log))
    print(output)
    return 0


def main() -> int:
    given = _parser().parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if given.command == "python-path":
            print(Path(__file__).resolve().parent.parent)
            return 0
        if given.command == "run":
            return run(given.paths, given.jobs, given.junit)
        return _explore(given) if given.command == "explore" else _timeline(given)
    except (ScenarioError, events.LogError, OSError) as error:
        about = f"{given.target}: " if given.command == "explore" else ""
        print(f"mpiscenario: {about}{error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("mpiscenario: out of memory; a log needs over ten times its size", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
