"""Runs a scenario, with its own faults or with others, and says what was not as expected."""

import difflib
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Iterator, Sequence

from . import bounded_read, copy_inputs, events
from .job import Job, JobHung, JobLeftovers, Outcome
from .scenario import Scenario, ScenarioError, seconds

COMPILERS = {".c": "mpicc", **dict.fromkeys((".cc", ".cpp", ".cxx"), "mpicxx"),
             **dict.fromkeys((".f", ".f90", ".f08"), "mpifort")}
TIMED_OUT, BAD_USAGE = 124, 2
SHUTDOWN_TIMEOUT = 15  # seconds for mpiexec to end a job after its own timeout


def find_tool(name: str) -> str:
    """That of the prefix in which this package is installed, else the one on PATH."""
    found = shutil.which(name, path=Path(__file__, "../../../../../bin").resolve()) or shutil.which(name)
    if not found:
        raise ScenarioError(f"{name} is not on PATH")
    return found


@dataclass
class RunResult:
    outcome: Outcome
    log: list[events.Event] = field(default_factory=list)
    hang: str = ""
    leftovers: str = ""
    file_problems: list[str] = field(default_factory=list)

    @property
    def unfired(self) -> list[str]:
        return [event.fields["fault"] for event in self.log if event.name == "unfired"]


class Runner:
    """Holds the built program. Paths in the scenario start from `home`."""

    def __init__(self, scenario: Scenario, home: Path) -> None:
        self.scenario, self.home = scenario, home.absolute()
        self._scratch = tempfile.TemporaryDirectory(prefix="mpiscenario-")

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    @cached_property
    def program(self) -> str:
        if self.scenario.source:
            return self._build(self.home / self.scenario.source)
        found = shutil.which(self.home / self.scenario.program)
        if not found and "/" not in self.scenario.program:
            found = shutil.which(self.scenario.program)
        if not found:
            raise ScenarioError(f"program is {self.scenario.program!r}, which is missing or not executable")
        return str(Path(found).absolute())

    def _build(self, source: Path) -> str:
        if source.suffix.lower() not in COMPILERS or not source.is_file():
            raise ScenarioError(f"source is {self.scenario.source!r}, which is no C, C++ or Fortran file")
        program = Path(self._scratch.name, source.stem)
        modules = [f"-J{self._scratch.name}"] if COMPILERS[source.suffix.lower()] == "mpifort" else []
        built = subprocess.run([find_tool(COMPILERS[source.suffix.lower()]), "-o", str(program), str(source), *modules,
                                *self.scenario.flags, "-lm"], cwd=self.home, capture_output=True, errors="replace")
        if built.returncode:
            raise ScenarioError(f"{self.scenario.source} does not compile:\n{built.stderr}")
        return str(program)

    def _command(self, faults: Sequence[str], deadline: float, log: Path, traced: bool) -> list[str]:
        scenario = self.scenario
        command = [find_tool("mpiexec"), "--on-failure", scenario.policy, "--seed", str(scenario.seed),
                   "--timeout", f"{deadline:.3f}", "--events", str(log)]
        if scenario.expect.status == TIMED_OUT:
            # It may expect the words and the time of the limit, also of a job that is deadlocked.
            command += ["--on-deadlock", "off"]
        if traced:
            command.append("--trace-calls")
        if scenario.hosts > 1:
            command += ["--virtual-hosts", str(scenario.hosts)]
        command += scenario.options
        for fault in faults:
            command += ["--inject", fault]
        return [*command, "-n", str(scenario.ranks), self.program, *scenario.arguments]

    def _copy_inputs(self, folder: Path) -> None:
        folder.mkdir()
        for name in self.scenario.inputs:
            try:
                copy_inputs.copy(self.home / name, folder)
            except OSError as error:
                raise ScenarioError(f"inputs has {name!r}: {error}") from None

    def _check_files(self, folder: Path) -> Iterator[str]:
        for name, text in self.scenario.expect.files.items():
            if not (folder / name).is_file():
                yield f"the file {name} is missing"
            elif text not in bounded_read.read_text(folder / name):
                yield f"the file {name} lacks {text!r}"
        yield from (f"the file {name} exists" for name in self.scenario.expect.absent if (folder / name).exists())

    def run(self, faults: Sequence[str], deadline: float = 0, traced: bool = False) -> RunResult:
        """Runs the job in an empty folder. Several threads may call, once `program` has been read."""
        deadline = deadline or seconds(self.scenario.expect.deadline)
        with tempfile.TemporaryDirectory(dir=self._scratch.name) as scratch:
            folder, log = Path(scratch, "work"), Path(scratch, "log")
            self._copy_inputs(folder)
            job = Job(self._command(faults, deadline, log, traced), deadline=deadline + SHUTDOWN_TIMEOUT, cwd=folder,
                      env=self.scenario.environment)
            try:
                outcome = job.finish(orphans=any("kill-launcher" in fault.lower() for fault in faults))
            except JobHung as error:
                return RunResult(Outcome(TIMED_OUT, "", "", deadline), hang=str(error))
            except JobLeftovers as error:
                return RunResult(Outcome(0, "", "", 0), leftovers=str(error))
            record = events.read(log) if log.exists() else []
            if outcome.status == BAD_USAGE and not any(event.name == "verdict" for event in record):
                raise ScenarioError(outcome.stderr.strip())
            is_late = outcome.status == TIMED_OUT and outcome.seconds >= deadline
            hang = f"it was still running after {deadline:g} s" if is_late else ""
            if outcome.status == TIMED_OUT and (deadlock := re.search("deadlock: .*", outcome.stderr)):
                hang = deadlock[0]
            return RunResult(outcome, record, hang=hang, file_problems=list(self._check_files(folder)))

    @cached_property
    def baseline(self) -> RunResult:
        clean = self.run([], traced=True)
        if clean.outcome.status or clean.leftovers:
            raise ScenarioError(f"with no faults the job must succeed, but its status was {clean.outcome.status}\n"
                                + (clean.leftovers or clean.outcome.stderr))
        return clean

    def _significant(self, outcome: Outcome) -> list[str]:
        return sorted(line for line in outcome.lines
                      if not any(re.search(pattern, line) for pattern in self.scenario.expect.ignore))

    def wrong_results(self, result: RunResult) -> Iterator[str]:
        expect, outcome = self.scenario.expect, result.outcome
        lines = self._significant(outcome)
        if expect.lines is not None:
            yield from _difference("expect.lines", sorted(expect.lines), lines)
        if expect.same_output:
            yield from _difference("that with no faults", sorted(set(self._significant(self.baseline.outcome))),
                                   sorted(set(lines)))
        yield from (f"the output lacks {text!r}" for text in expect.stdout if text not in outcome.stdout)
        yield from result.file_problems

    def mismatches(self, result: RunResult) -> list[str]:
        expect, outcome = self.scenario.expect, result.outcome
        if result.leftovers or (result.hang and (expect.status != TIMED_OUT or not result.log)):
            return [result.leftovers or result.hang]
        found = [f"the fault {fault!r} never fired" for fault in result.unfired]
        if outcome.status != expect.status:
            found.append(f"the status was {outcome.status}, not {expect.status}")
        failed = events.failed_ranks(result.log)
        if expect.failed is not None and failed != sorted(set(expect.failed)):
            found.append(f"the ranks that failed were {failed}, not {expect.failed}")
        restart_count = len(events.restarts(result.log))
        if expect.restarts is not None and restart_count != expect.restarts:
            found.append(f"the job was restarted {restart_count} times, not {expect.restarts}")
        found += [f"standard error lacks {text!r}" for text in expect.stderr if text not in outcome.stderr]
        return found + list(self.wrong_results(result))

    def check(self) -> str:
        """Runs the scenario as it is written. The report is empty if it passed."""
        result = self.run(self.scenario.faults)
        mismatches, stderr = self.mismatches(result), result.outcome.stderr[-4000:].rstrip()
        if mismatches and stderr:
            mismatches += ["standard error was:", stderr]
        return "\n".join(mismatches)


def _difference(source: str, expected: list[str], actual: list[str]) -> Iterator[str]:
    if expected != actual:
        changes = [line for line in difflib.unified_diff(expected, actual, n=0)][2:]
        yield "\n".join([f"the output (+) differs from {source} (-):",
                         *(line for line in changes[:40] if not line.startswith("@@"))])
