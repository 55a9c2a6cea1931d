"""The command line of mpiscenario."""

import argparse
import signal
import sys
from pathlib import Path

from . import events, timeline
from .argument_types import positive
from .explore import command_line
from .run_command import run
from .scenario import ScenarioError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mpiscenario", description="Puts MPI programs through faults.")
    commands = parser.add_subparsers(dest="command", required=True)
    run_parser = commands.add_parser("run", help="run scenario files, and the *.scenario.toml files of folders")
    run_parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    run_parser.add_argument("--junit", type=Path, metavar="FILE", help="write the results as JUnit XML")

    search = commands.add_parser("explore", help="search for faults and schedules that a program does not survive")
    command_line.add_arguments(search)
    for command in (run_parser, search):
        command.add_argument("-j", "--jobs", type=positive, default=1, metavar="N", help="jobs to run at once")

    drawing = commands.add_parser("timeline", help="draw an event log")
    drawing.add_argument("log", type=Path)
    drawing.add_argument("-o", "--output", type=Path, metavar="FILE", help="the page (default: LOG.html)")
    drawing.add_argument("--trace", type=Path, metavar="FILE", help="also write Chrome trace JSON, for Perfetto")
    commands.add_parser("python-path", help="print the folder that PYTHONPATH needs for the pytest plugin")
    return parser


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
        return command_line.run(given) if given.command == "explore" else _timeline(given)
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
