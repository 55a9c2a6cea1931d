"""Runs a scenario, with its own faults or with others, and says what was not as expected."""

import re
import resource
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Iterator

from . import bounded_read, copy_inputs, events, place_trace, schedule, user_check
from .comparison import Comparison
from .job import Job, JobHung, JobLeftovers, Outcome
from .log_summary import label
from .scenario import Expectations, Scenario, ScenarioError, seconds

COMPILERS = {".c": "mpicc", **dict.fromkeys((".cc", ".cpp", ".cxx"), "mpicxx"),
             **dict.fromkeys((".f", ".f90", ".f08"), "mpifort")}
TIMED_OUT, BAD_USAGE = 124, 2
SHUTDOWN_TIMEOUT = 15  # seconds for mpiexec to end a job after its own timeout
CHECK_DEADLINE = 60  # seconds, unless the job has longer
REFUSAL = "--deterministic cannot"


class NotDeterministic(ScenarioError):
    """mpiexec cannot run this job deterministically."""


class CleanRunFailed(ScenarioError):
    """The job does not succeed with no faults."""


@cache
def find_tool(name: str) -> str:
    """That of the prefix in which this package is installed, else the one on PATH."""
    found = shutil.which(name, path=Path(__file__, "../../../../../bin").resolve()) or shutil.which(name)
    if not found:
        raise ScenarioError(f"{name} is not on PATH")
    return found


def _processor_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class RunResult:
    outcome: Outcome
    log: list[events.Event] = field(default_factory=list)
    hang: str = ""
    leftovers: str = ""
    folder: Path | None = None  # in which the job ran, if that is kept
    file_problems: list[str] = field(default_factory=list)  # and those that the check has found
    trace_content: bytes = b""
    record: schedule.Record | None = None
    processor_seconds: float = 0  # of a clean run

    @cached_property
    def trace(self) -> place_trace.Trace:
        """Most runs of a search end well, and theirs is never looked at."""
        return place_trace.parse(self.trace_content)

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
        built = subprocess.run([find_tool(COMPILERS[source.suffix.lower()]), "-g", "-o", str(program), str(source),
                                *modules, *self.scenario.flags, "-lm"], cwd=self.home, capture_output=True,
                               errors="replace")
        if built.returncode:
            raise ScenarioError(f"{self.scenario.source} does not compile:\n{built.stderr}")
        return str(program)

    def store(self, text: str) -> str:
        """The path of a new file with this text, which lasts as long as the runner."""
        with tempfile.NamedTemporaryFile("w", dir=self._scratch.name, delete=False) as file:
            file.write(text)
        return file.name

    def _command(self, scenario: Scenario, scratch: Path, traced: bool) -> list[str]:
        command = [find_tool("mpiexec"), "--on-failure", scenario.policy, "--seed", str(scenario.seed),
                   "--timeout", f"{seconds(scenario.expect.deadline):.3f}", "--events", str(scratch / "log")]
        if scenario.expect.status == TIMED_OUT:
            # It may expect the words and the time of the limit, also of a job that is deadlocked.
            command += ["--on-deadlock", "off"]
        if scenario.deterministic:
            command.append("--deterministic")
            # The explorer needs the counts of a clean run, and the delays that a seed has drawn.
            if traced and not (scenario.faults and scenario.schedule):
                command += ["--record-schedule", str(scratch / "schedule")]
        if scenario.schedule:
            is_plain = scenario.schedule == schedule.PLAIN
            command += ["--schedule", schedule.PLAIN if is_plain else str(self.home / scenario.schedule)]
        if scenario.hosts > 1:
            command += ["--virtual-hosts", str(scenario.hosts)]
        command += scenario.options
        for fault in scenario.faults:
            command += ["--inject", fault]
        return [*command, "-n", str(scenario.ranks), self.program, *scenario.arguments]

    def _copy_inputs(self, folder: Path) -> None:
        folder.mkdir()
        for name in self.scenario.inputs:
            try:
                copy_inputs.copy(self.home / name, folder)
            except OSError as error:
                raise ScenarioError(f"inputs has {name!r}: {error}") from None

    def _check_files(self, expect: Expectations, folder: Path, stdout: str, is_clean: bool) -> Iterator[str]:
        for name, text in expect.files.items():
            if not (folder / name).is_file():
                yield f"the file {name} is missing"
            elif text not in bounded_read.read_text(folder / name):
                yield f"the file {name} lacks {text!r}"
        yield from (f"the file {name} exists" for name in expect.absent if (folder / name).exists())
        if not expect.same_files and not expect.check:
            return
        clean = folder if is_clean else self.baseline.folder
        assert clean
        if expect.same_files and not is_clean:
            yield from Comparison(expect).folder(clean, folder)
        if expect.check:
            yield from user_check.failures(user_check.with_program_from(self.home, expect.check), stdout, folder, clean,
                                           self.scenario.environment, max(seconds(expect.deadline), CHECK_DEADLINE))

    def _run_job(self, scenario: Scenario, scratch: Path, traced: bool, time_limit: float) -> RunResult:
        deadline, folder, log = seconds(scenario.expect.deadline), scratch / "work", scratch / "log"
        self._copy_inputs(folder)
        environment = dict(scenario.environment)
        if traced:
            (scratch / "places").touch()
            environment[place_trace.PATH_VARIABLE] = str(scratch / "places")
        job = Job(self._command(scenario, scratch, traced), deadline=time_limit or deadline + SHUTDOWN_TIMEOUT,
                  cwd=folder, env=environment)
        try:
            outcome = job.finish(orphans=any("kill-launcher" in fault.lower() for fault in scenario.faults))
        except JobHung as error:
            return RunResult(Outcome(TIMED_OUT, "", "", deadline), hang=str(error))
        except JobLeftovers as error:
            return RunResult(Outcome(0, "", "", 0), leftovers=str(error))
        refusal = re.search(f"({REFUSAL}.*)", outcome.stderr) if scenario.deterministic else None
        if refusal and outcome.status not in (0, TIMED_OUT):
            raise NotDeterministic(refusal[1])
        record = events.read(log) if log.exists() else []
        verdicts = [str(event.fields.get("text")) for event in record if event.name == "verdict"]
        if outcome.status == BAD_USAGE and not verdicts:
            raise ScenarioError(outcome.stderr.strip())
        outcome.stdout = outcome.stdout.replace(str(folder), ".")  # each run has another
        hang = ""
        if outcome.status == TIMED_OUT and (deadlock := re.search("deadlock: .*", outcome.stderr)):
            hang = deadlock[0]
        elif outcome.status == TIMED_OUT and scenario.deterministic:
            hang = next((text for text in verdicts if text.startswith("the job's") and "limit" in text), "")
        elif outcome.status == TIMED_OUT and outcome.seconds >= deadline:
            hang = f"it was still running after {deadline:g} s"
        return RunResult(outcome, record, hang=hang)

    def run(self, scenario: Scenario, *, traced: bool = False, keep: bool = False, is_clean: bool = False,
            time_limit: float = 0) -> RunResult:
        """Runs a variant of the runner's scenario, with the same program and inputs, in an empty folder.

        With `keep` that stays as long as the runner, and the log is beside it. `time_limit` is in real seconds, which
        the deadline of a deterministic job is not. Several threads may call, once `baseline` has been read."""
        scratch = Path(tempfile.mkdtemp(dir=self._scratch.name))
        try:
            result = self._run_job(scenario, scratch, traced, time_limit)
            result.folder = scratch / "work" if keep else None
            if traced:
                result.trace_content = (scratch / "places").read_bytes()
                result.record = schedule.read_record(scratch / "schedule")
            has_ended = not result.leftovers and (result.log or not result.hang)
            if has_ended and result.outcome.status == scenario.expect.status:
                result.file_problems = list(self._check_files(scenario.expect, scratch / "work",
                                                              result.outcome.stdout, is_clean))
            return result
        finally:
            if not keep:
                shutil.rmtree(scratch, ignore_errors=True)

    def undisturbed(self) -> Scenario:
        return replace(self.scenario, faults=[], schedule=schedule.PLAIN if self.scenario.deterministic else "")

    def run_clean(self, scenario: Scenario, traced: bool = False) -> RunResult:
        before = _processor_seconds_of_children()
        clean = self.run(scenario, traced=traced, keep=True, is_clean=True)
        clean.processor_seconds = _processor_seconds_of_children() - before
        if clean.outcome.status or clean.leftovers:
            raise CleanRunFailed(f"with no faults the job must succeed, but its status was {clean.outcome.status}\n"
                                 + (clean.leftovers or clean.outcome.stderr or clean.hang))
        return clean

    @cached_property
    def baseline(self) -> RunResult:
        """The run with which others are compared. The explorer sets it to one of its own."""
        return self.run_clean(self.undisturbed())

    def wrong_results(self, result: RunResult) -> Iterator[str]:
        expect, outcome = self.scenario.expect, result.outcome
        comparison = Comparison(expect)
        if expect.lines is not None:
            yield from comparison.output("expect.lines", expect.lines, outcome.lines, distinct=False)
        if expect.same_output:
            yield from comparison.output("that with no faults", self.baseline.outcome.lines, outcome.lines,
                                         distinct=True)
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
        if expect.no_crash:
            found += [f"{label(crash.process)} crashed, of signal {crash.fields['code']}"
                      for crash in events.crashes(result.log)]
        found += [f"standard error lacks {text!r}" for text in expect.stderr if text not in outcome.stderr]
        return found + list(self.wrong_results(result))

    def check(self) -> str:
        """Runs the scenario as it is written. The report is empty if it passed."""
        result = self.run(self.scenario)
        mismatches, stderr = self.mismatches(result), result.outcome.stderr[-4000:].rstrip()
        if mismatches and stderr:
            mismatches += ["standard error was:", stderr]
        return "\n".join(mismatches)
