"""Runs a trial, and says how it ended."""

from dataclasses import dataclass, replace

from .. import events, schedule
from ..runner import Runner, RunResult
from ..scenario import Scenario
from .options import Options
from .trial import Trial

RECOVERED, UNCHANGED, NOT_REACHED, NO_SURVIVOR = "recovered", "unchanged", "not reached", "left no survivor"
WRONG_ANSWER, HUNG, ABORTED, CRASHED, LITTERED = "wrong answer", "hung", "aborted", "crashed", "littered"
STEPS_PER_SECOND = 100_000  # of a --deadline
ENDS_AT_ONCE = ("kill", "kill-host", "exit", "abort", "quit")


@dataclass(frozen=True)
class Judged:
    trial: Trial
    kind: str
    is_bad: bool
    result: RunResult


@dataclass(frozen=True)
class Limits:
    """They end a deterministic run that loops, and are tight, since a search may meet one loop many times."""
    steps: int
    turn: float  # seconds of processor time

    @property
    def options(self) -> list[str]:
        return ["--max-steps", str(min(self.steps, 2 ** 31 - 1)), "--max-turn", f"{self.turn:.3f}s"]

    @property
    def wider(self) -> "Limits":
        return Limits(10 * self.steps, 10 * self.turn)


def victims(log: list[events.Event]) -> set[events.Process | None]:
    """The processes at which a fault fired, and those of hosts that were lost."""
    lost = {event.fields.get("host") for event in log if event.name == "host-lost"}
    return {event.process for event in log
            if event.name == "fault" or (event.name == "start" and event.fields.get("host") in lost)}


def _has_survivor(log: list[events.Event]) -> bool:
    return bool({event.process for event in log if event.name == "start"} - victims(log))


class Judge:
    """Several threads may call."""

    def __init__(self, runner: Runner, options: Options) -> None:
        self.runner = runner
        clean = runner.baseline
        # A frozen rank is found only after the failure timeout, and there may be two.
        allowance = 2 if all(action.split()[0] in ENDS_AT_ONCE for action in options.actions) else 20
        self.deadline = options.deadline or 5 * clean.outcome.seconds + allowance
        self.time_limit = 0.0
        self.limits: Limits | None = None
        self.may_widen_limits = not options.deadline
        if not clean.record:
            return
        # Only a rank that blocks outside MPI meets the limit in real time.
        self.time_limit = (options.deadline or 5 * clean.outcome.seconds) + 20
        # This is virtual time, of which a schedule's delays take their share.
        self.deadline = max(options.deadline, 5 * clean.outcome.seconds, 15 * clean.log[-1].time) + 30
        self.limits = Limits(steps=5 * clean.record.steps + 1000, turn=max(0.05, 2 * clean.processor_seconds))
        if options.deadline:
            self.limits = Limits(max(self.limits.steps, int(options.deadline * STEPS_PER_SECOND)), options.deadline)

    def scenario_of(self, trial: Trial, limits: Limits | None) -> Scenario:
        """With the plain schedule in place of the trial's delays."""
        scenario = self.runner.undisturbed()
        return replace(scenario, faults=list(map(str, trial.faults)),
                       options=(limits.options if limits else []) + scenario.options,
                       seed=scenario.seed if trial.seed is None else trial.seed,
                       schedule="" if trial.delays is None else scenario.schedule,
                       expect=replace(scenario.expect, deadline=f"{self.deadline:.1f}s"))

    def kind_of(self, trial: Trial, result: RunResult) -> str:
        if result.hang or result.leftovers:
            return HUNG if result.hang else LITTERED
        if result.outcome.status:
            return ABORTED if _has_survivor(result.log) else NO_SURVIVOR
        if self.runner.scenario.expect.no_crash and events.crashes(result.log):
            return CRASHED
        if any(self.runner.wrong_results(result)):
            return WRONG_ANSWER
        if result.unfired:
            return NOT_REACHED
        return RECOVERED if trial.faults else UNCHANGED

    def judge(self, trial: Trial, result: RunResult) -> Judged:
        kind = self.kind_of(trial, result)
        is_meant = self.runner.scenario.policy == "abort" and len(result.unfired) < len(trial.faults)
        is_bad = kind in (WRONG_ANSWER, HUNG, CRASHED, LITTERED) or (kind == ABORTED and not is_meant)
        return Judged(trial, kind, is_bad, result)

    def _run(self, trial: Trial, limits: Limits | None, keep: bool) -> Judged:
        scenario = self.scenario_of(trial, limits)
        if trial.delays:
            scenario = replace(scenario, schedule=self.runner.store(schedule.dump(trial.delays)))
        return self.judge(trial, self.runner.run(scenario, traced=True, keep=keep, time_limit=self.time_limit))

    def run(self, trial: Trial, keep: bool = False) -> Judged:
        return self._run(trial, self.limits, keep)

    def confirm(self, judged: Judged) -> Judged:
        """A run that has met a limit may only be long. If it ends within wider ones, those hold from then on."""
        if self.limits and not judged.result.log:
            return self.run(judged.trial)  # it has met the limit in real time, as any can on an overloaded machine
        if not self.limits or not self.may_widen_limits or not judged.result.hang.startswith("the job's limit"):
            return judged
        again = self._run(judged.trial, self.limits.wider, keep=False)
        if again.result.hang.startswith("the job's limit"):
            return judged
        self.limits = self.limits.wider
        return again
