"""Turns the bad trials of a search into findings: one for each cause, shrunk and replayed."""

from dataclasses import dataclass, replace

from . import noise
from .cause import Cause, cause_of
from .judge import ABORTED, CRASHED, HUNG, LITTERED, WRONG_ANSWER, Judge, Judged
from .shrink import Shrinker
from .trial import Trial
from .turns import in_turns

REPLAYS = 3
MAX_ATTEMPTS = 3  # of the trials of one cause, to find one that always replays
KINDS_BY_HARM = (WRONG_ANSWER, HUNG, CRASHED, ABORTED, LITTERED)


@dataclass
class Finding:
    judged: Judged  # a run whose folder is kept
    cause: Cause
    replays: int  # how many of its replays ended in the same way
    copies: int  # the runs of the search that had its cause


def _was_noise(judge: Judge, runs: list[Judged]) -> bool:
    """A timing by the program's own clock can round to the same number in the clean runs, and differ only now."""
    runner = judge.runner
    before = expect = runner.scenario.expect
    if not runner.scenario.deterministic or not expect.same_output:
        return False
    ended = [run for run in runs if not run.result.outcome.status]
    try:
        for run in ended[1:]:
            expect = noise.learn_from_lines(expect, ended[0].result.outcome.lines, run.result.outcome.lines)
    except noise.Unexplained:
        return False
    runner.scenario = replace(runner.scenario, expect=expect)
    for notice in noise.notices(before, expect):
        print(notice)
    return not any(judge.judge(run.trial, run.result).is_bad for run in runs)


def _replay(judge: Judge, found: Judged, copies: int) -> Finding | None:
    shrunk = Shrinker(judge, found).shrink()
    runs = [judge.run(shrunk.trial, keep=True) for _ in range(REPLAYS)]
    if found.kind == WRONG_ANSWER and _was_noise(judge, [shrunk, *runs]):
        return None
    alike = [run for run in runs if run.kind == found.kind]
    if judge.runner.scenario.deterministic and found.kind == HUNG and not shrunk.result.log and not alike:
        return None  # an overloaded machine has made the run meet the limit in real time
    shown = alike[0] if alike else shrunk
    return Finding(shown, cause_of(shown, judge.runner), len(alike), copies)


def _best_of(judge: Judge, runs: list[Judged], copies: int) -> Finding | None:
    best = None
    for run in runs:
        finding = _replay(judge, run, copies)
        if finding and (not best or finding.replays > best.replays):
            best = finding
        if best and best.replays == REPLAYS:
            break
    return best


def plainest(runs: list[Judged]) -> list[Judged]:
    """Those of one cause that are worth keeping."""
    return sorted(runs, key=lambda run: run.trial.complexity)[:MAX_ATTEMPTS]


def choose(judge: Judge, bad: dict[Cause, list[Judged]], copies: dict[Cause, int],
           limit: int) -> tuple[list[Finding], int]:
    """The kinds take turns, so that many hangs do not crowd out a wrong answer. Also how many causes are left."""
    causes = list(in_turns(sorted((cause for cause in bad if cause.kind == kind),
                                  key=lambda cause: bad[cause][0].trial.complexity) for kind in KINDS_BY_HARM))
    findings: dict[Cause, Finding] = {}
    while causes and len(findings) < limit:
        cause = causes.pop(0)
        if cause in findings:
            findings[cause].copies += copies[cause]
        elif finding := _best_of(judge, bad[cause], copies[cause]):
            # Once it is shrunk, it may turn out to be a copy.
            if (earlier := findings.setdefault(finding.cause, finding)) is not finding:
                earlier.copies += finding.copies
    return list(findings.values()), sum(cause not in findings for cause in causes)


def of_plain_schedule(judge: Judge) -> Finding | None:
    judged = judge.run(Trial())
    return _replay(judge, judged, 1) if judged.is_bad else None
