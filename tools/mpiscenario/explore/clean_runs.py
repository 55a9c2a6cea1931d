"""The runs before a search. They show how the program is to be run, and what its results are when all goes well."""

from collections import Counter
from dataclasses import replace

from ..place_trace import WTIME_JUMP_VARIABLE
from ..runner import REFUSAL, CleanRunFailed, NotDeterministic, Runner, RunResult
from ..scenario import Scenario, ScenarioError
from . import calls, noise
from .options import Options

# The first shows in a timing of any precision. The others are for a program that acts on so large a jump.
WTIME_JUMPS = ("1.234567891s", "1.234567ms", "0.001234ms")


class PlainScheduleFails(Exception):
    """The program succeeds in real time, but not under the plain schedule."""


def call_names(result: RunResult) -> set[str]:
    return {event.fields["name"] for event in result.log if event.name == "called"} | {
        place.name for place in result.trace.places if place.name.startswith("MPI")}


def _passes(result: RunResult) -> Counter[tuple[str, str]]:
    return Counter((place.target, place.name) for place in result.trace.places)


def _run(runner: Runner, scenario: Scenario) -> RunResult:
    clean = runner.run_clean(replace(scenario, options=[*scenario.options, "--trace-calls"]), traced=True)
    if clean.file_problems:
        raise CleanRunFailed("with no faults the job must succeed, but " + "\n".join(clean.file_problems))
    return clean


def _first_run(runner: Runner) -> RunResult:
    try:
        return _run(runner, runner.undisturbed())
    except CleanRunFailed as failure:
        if not runner.scenario.deterministic:
            raise
        if REFUSAL in str(failure):
            raise NotDeterministic("a rank has waited for another outside MPI, without sleeping") from None
    runner.baseline = _run(runner, replace(runner.undisturbed(), deterministic=False, schedule=""))
    raise PlainScheduleFails


def _run_with_other_times(runner: Runner) -> RunResult | None:
    """Virtual time is the same in each clean run, and not after a fault. So this run has a clock that jumps."""
    if "MPI_Wtime" not in call_names(runner.baseline):
        return None
    scenario = runner.undisturbed()
    for jump in WTIME_JUMPS:
        try:
            result = _run(runner, replace(scenario, environment={**scenario.environment, WTIME_JUMP_VARIABLE: jump}))
        except CleanRunFailed:
            continue
        if not scenario.deterministic or _passes(result) == _passes(runner.baseline):
            return result
    return None


def _learn_noise(runner: Runner, other: RunResult) -> None:
    expect, clean = runner.scenario.expect, runner.baseline
    assert clean.folder and other.folder
    if expect.same_output:
        expect = noise.learn_from_lines(expect, clean.outcome.lines, other.outcome.lines)
    if expect.same_files:
        expect = noise.learn_from_folders(expect, clean.folder, other.folder)
    runner.scenario = replace(runner.scenario, expect=expect)


def _choose_policy(runner: Runner) -> None:
    policy = calls.policy_for(call_names(runner.baseline))
    if policy == runner.scenario.policy:
        return
    print({"restart": "The program restores checkpoints and sets no error handler, so it runs under restart.",
           "abort": "The program sets no error handler, so any fault would end it, and none is tried. "
                    "See --on-failure."}[policy])
    runner.scenario = replace(runner.scenario, policy=policy)
    runner.baseline = _first_run(runner)


def prepare(runner: Runner, options: Options) -> None:
    """Sets the runner's baseline, and completes its scenario."""
    runner.baseline = _first_run(runner)
    if not runner.baseline.trace.places:
        raise ScenarioError("no rank called MPI_Init of this library")
    if not runner.baseline.log:
        raise ScenarioError("the search reads the event log itself, so options may not have --events")
    if options.chooses_policy:
        _choose_policy(runner)
    second = _run(runner, runner.undisturbed())
    if runner.scenario.deterministic and _passes(second) != _passes(runner.baseline):
        raise NotDeterministic("two runs with one schedule made different calls, as a program does that acts on a "
                               "clock or a random source of its own")
    before = runner.scenario.expect
    try:
        _learn_noise(runner, second)
    except noise.Unexplained as line:
        raise ScenarioError(f"the output differs between clean runs, as in {str(line)!r:.200}; "
                            "use --ignore, --ignore-file or --check") from None
    if other := _run_with_other_times(runner):
        try:
            _learn_noise(runner, other)
        except noise.Unexplained as line:
            print(f"The output depends on MPI_Wtime, as in {str(line)!r:.200}. That may need --ignore.")
    for notice in noise.notices(before, runner.scenario.expect):
        print(notice)
