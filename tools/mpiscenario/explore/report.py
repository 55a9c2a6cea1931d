"""Writes a finding: a scenario that replays it, its output, its event log and its timeline."""

import os
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Iterator

from .. import schedule, timeline, user_check
from ..log_summary import label
from ..place_trace import Trace
from ..scenario import SUFFIX, Scenario, dump
from . import calls, source_lines
from .cause import describe_call, first_error
from .findings import REPLAYS, Finding
from .judge import Judge
from .schedule_trials import calls_of
from .trial import Trial

MAX_LINES = 6  # of each part of a description


def _describe_delay(delay: schedule.Delay, trace: Trace) -> str:
    who, length = label((delay.world, delay.rank)), f"{delay.nanoseconds / 1e6:g} ms"
    made = calls_of(trace, delay.rank) if delay.world == 0 else []
    if delay.kind == "call":
        call = describe_call(made[delay.count - 1]) if delay.count <= len(made) else f"its call {delay.count}"
        return f"{who} is {length} late for {call}"
    if delay.kind == "news":
        return f"{who} hears news {length} late, when it is woken for time number {delay.count}"
    return f"{'control ' * (delay.kind == 'datagram')}message {delay.count} of {who} arrives {length} late"


def _some(lines: list[str]) -> list[str]:
    shown = [line if len(line) < 300 else line[:300] + "..." for line in lines[:MAX_LINES]]
    return shown + [f"(and {len(lines) - MAX_LINES} more)"] * (len(lines) > MAX_LINES)


def _description(finding: Finding) -> Iterator[str]:
    trial, trace = finding.judged.trial, finding.judged.result.trace
    for fault in trial.faults:
        place = fault.place_in(trace)
        yield f"{fault}, in {source_lines.describe(place.site)}" if place else str(fault)
    if trial.delays is None:
        yield f"the schedule of seed {trial.seed}"
    yield from _some([_describe_delay(delay, trace) for delay in trial.delays or ()])
    if trial == Trial():
        yield "no fault, and the plain schedule"
    if call := first_error(finding.judged):
        yield f"the first error after that is raised by {describe_call(call)}"
    yield from _some(list(finding.cause.explanation))
    if trial.delays != () or not trial.faults:
        yield from _some(list(dict.fromkeys(f"the order matters to {describe_call(place)}"
                                            for place in trace.places if calls.observes_order(place))))


def _moved(scenario: Scenario, home: Path, folder: Path) -> Scenario:
    def moved(name: str) -> str:
        return os.path.relpath(home / name, folder) if name and (home / name).exists() else name
    check = scenario.expect.check and user_check.with_program_from(home, scenario.expect.check, folder)
    return replace(scenario, program=moved(scenario.program), source=moved(scenario.source),
                   inputs=list(map(moved, scenario.inputs)), expect=replace(scenario.expect, check=check))


def _printable(line: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in line.expandtabs())


def write(finding: Finding, judge: Judge, folder: Path) -> str:
    """Returns the text for the console."""
    trial, kind, result = finding.judged.trial, finding.judged.kind, finding.judged.result
    folder.mkdir(parents=True, exist_ok=True)
    names = (f"{kind.replace(' ', '-')}-{number}" for number in count(1))
    name = next(name for name in names if not any(folder.glob(f"{name}.*")))
    limits = judge.limits and judge.limits.wider  # with room for the mended program, and for a slower machine
    scenario = _moved(judge.scenario_of(trial, limits), judge.runner.home, folder.resolve())
    if trial.delays:
        scenario = replace(scenario, schedule=f"{name}.schedule")
        (folder / scenario.schedule).write_text(schedule.dump(trial.delays))
    description = list(map(_printable, _description(finding)))
    comment = [f"Outcome: {kind}. It ended badly in {finding.replays} of {REPLAYS} replays.", *description]
    (folder / (name + SUFFIX)).write_text("".join(f"# {line}\n" for line in comment) + dump(scenario), encoding="utf-8")
    (folder / f"{name}.out").write_text(result.outcome.stdout + result.outcome.stderr if result.log
                                        else result.hang or result.leftovers, encoding="utf-8", errors="replace")
    if result.folder and result.log:
        shutil.copyfile(result.folder.parent / "log", folder / f"{name}.log")
        (folder / f"{name}.html").write_text(timeline.page(result.log, name), encoding="utf-8", errors="replace")
    if judge.runner.scenario.deterministic and finding.replays < REPLAYS:
        description.append("it depends on something outside the schedule: threads, a clock or a random source")
    runs = f"{finding.copies} run{'s' * (finding.copies > 1)}"
    return "\n    ".join([f"{folder / (name + SUFFIX)} (replays {finding.replays} of {REPLAYS}): {kind}, in {runs}",
                          *description])
