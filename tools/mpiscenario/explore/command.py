"""mpiscenario explore: searches for the faults and schedules under which a program goes wrong."""

import glob
import time
from dataclasses import replace

from ..runner import NotDeterministic, Runner
from ..scenario import Scenario, ScenarioError
from . import clean_runs, findings, report
from .judge import (ABORTED, CRASHED, HUNG, LITTERED, NO_SURVIVOR, NOT_REACHED, RECOVERED, UNCHANGED, WRONG_ANSWER,
                    Judge)
from .options import Options
from .search import Search

KINDS = (UNCHANGED, RECOVERED, ABORTED, WRONG_ANSWER, HUNG, CRASHED, LITTERED, NOT_REACHED, NO_SURVIVOR)
ALWAYS_COUNTED = (ABORTED, WRONG_ANSWER, HUNG)


def _checkpoint_folders(scenario: Scenario) -> list[str]:
    """Which checkpoints are left in one depends on the faults, and is no result of the job's."""
    words = [word for option in scenario.options for word in option.split("=", 1)]
    folders = [value for flag, value in zip(words, words[1:]) if flag.lstrip("-") == "checkpoint-dir"]
    return [glob.escape(folder) for folder in (*folders, scenario.environment.get("EXEUNT_CHECKPOINT_DIR")) if folder]


def _for_search(scenario: Scenario, is_deterministic: bool) -> Scenario:
    expect = scenario.expect
    return replace(scenario, deterministic=is_deterministic, faults=[], schedule="", expect=replace(
        expect, status=0, failed=None, restarts=None, lines=None, stderr=[], no_crash=True,
        same_output=expect.same_output or not expect.check, same_files=expect.same_files or not expect.check,
        ignore_files=expect.ignore_files + _checkpoint_folders(scenario)))


def _print_plan(search: Search, scenario: Scenario, options: Options) -> None:
    skipped = search.faults.skipped_count if search.tries_faults else 0
    print(f"A clean run passes {search.faults.place_count} places on {scenario.ranks} ranks."
          + f" {skipped} faults there are skipped, since each is the same as the next." * bool(skipped))
    if scenario.deterministic and not search.tries_schedules and not options.only:
        print("Without a fault no call depends on the order of messages, so other schedules cannot differ.")
    print(end="", flush=True)


def _print_tally(search: Search, is_complete: bool, seconds: float) -> None:
    counts = [f"{stage.tried} {stage.name}" for stage in search.stages]
    ending = "; a larger --budget tries more:"
    if is_complete or (search.options.fails_fast and search.bad):
        ending = ", which is all of them:" if is_complete else ":"
    print(f"Tried {' and '.join(filter(None, [', '.join(counts[:-1]), counts[-1]]))} in {seconds:.1f} s{ending}")
    for kind in KINDS:
        if search.tally[kind] or kind in ALWAYS_COUNTED or (kind == RECOVERED and search.tries_faults):
            print(f"{search.tally[kind]:7} {kind}", flush=True)


def _report_plain_schedule(runner: Runner, options: Options) -> int:
    """There is no clean run to compare with, so the finding expects only that the job succeeds."""
    expect = runner.scenario.expect
    runner.scenario = replace(runner.scenario, expect=replace(expect, same_output=False, same_files=False))
    judge = Judge(runner, options)
    finding = findings.of_plain_schedule(judge)
    if not finding:
        raise NotDeterministic("two runs with one schedule ended differently")
    print("The program succeeds in real time, but not under the plain schedule, so nothing else is tried.")
    print(report.write(finding, judge, options.output))
    return 1


def _explore(runner: Runner, options: Options) -> int:
    try:
        clean_runs.prepare(runner, options)
    except clean_runs.PlainScheduleFails:
        return _report_plain_schedule(runner, options)
    judge = Judge(runner, options)
    search = Search(judge, options)
    _print_plan(search, runner.scenario, options)
    if not search.stages:
        print("Nothing is left to try.")
        return 0
    began = time.monotonic()
    is_complete = search.run()
    _print_tally(search, is_complete, time.monotonic() - began)
    found, causes_left = findings.choose(judge, search.bad, search.copies, options.max_findings)
    for finding in found:
        print(report.write(finding, judge, options.output))
    if causes_left:
        print(f"A larger --findings writes up to {causes_left} more.")
    if search.bad and not found:
        print("No replay of a bad run went wrong, so there is no finding.")
    return int(bool(found))


def explore(runner: Runner, options: Options) -> int:
    given = runner.scenario
    if given.faults or given.schedule:
        print("The search puts its own faults and schedules in place of the scenario's.")
    if not options.is_real_time:
        runner.scenario = _for_search(given, is_deterministic=True)
        try:
            return _explore(runner, options)
        except NotDeterministic as reason:
            if given.deterministic:
                raise ScenarioError(f"deterministic is true, but {reason}") from None
            print(f"The program cannot run deterministically: {reason}\n"
                  "The search falls back to real time. It tries no schedules, and a finding may not replay.")
    runner.scenario = _for_search(given, is_deterministic=False)
    return _explore(runner, options)
