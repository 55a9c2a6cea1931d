"""Says where in the program a run went wrong. Runs that go wrong in the same way and place have one cause."""

import re
from dataclasses import dataclass, field
from typing import Iterator

from .. import events
from ..comparison import split_fields
from ..log_summary import label
from ..place_trace import CALL, Place
from ..runner import Runner, RunResult
from . import calls, source_lines
from .judge import ABORTED, CRASHED, HUNG, WRONG_ANSWER, Judged, victims

LOOP_CALLS = 50  # the last calls of a rank, which are taken for one turn of an endless loop


@dataclass(frozen=True)
class Cause:
    kind: str
    marks: frozenset[object]  # what copies of it have in common
    explanation: tuple[str, ...] = field(compare=False)


def describe_call(place: Place) -> str:
    return f"{place.name}, called from {source_lines.describe(place.site)}"


def _calls_of(result: RunResult, process: events.Process | None) -> list[Place]:
    target = events.fault_targets(result.log).get(process) if process else None
    return [place for place in result.trace.of(target or "") if place.kind == CALL]


def _where_stuck(result: RunResult, clean: RunResult) -> Iterator[tuple[events.Process | None, str]]:
    clean_call_count = max(len(_calls_of(clean, event.process)) for event in clean.log if event.name == "start")
    for event in (event for event in result.log if event.name == "stuck"):
        made = _calls_of(result, event.process)
        if event.fields["why"] != "deadlock" and len(made) > 2 * clean_call_count + LOOP_CALLS:
            # Calls such as MPI_Comm_rank only make the list longer.
            turn = [place for place in made[-LOOP_CALLS:] if not calls.is_unseen(place)] or made[-LOOP_CALLS:]
            lines = sorted({source_lines.describe(place.site) for place in turn})
            yield event.process, "loops without end through " + ", ".join(lines)
        elif made and made[-1].target not in result.trace.truncated:
            is_computing = event.fields["state"].startswith("is computing")
            state = "computes without end after" if is_computing else "is stuck in"
            yield event.process, f"{state} {describe_call(made[-1])}"
        else:
            call_sites = [line for line in event.fields["details"] if line.startswith("called from")]
            yield event.process, ", ".join([event.fields["state"].split(",")[0], *call_sites])


def _hang(result: RunResult, clean: RunResult) -> Cause:
    ranks: dict[str, list[str]] = {}
    for process, state in _where_stuck(result, clean):
        ranks.setdefault(state, []).append(label(process))
    explanation = [f"{names[0]} {state}" + f" (and {len(names) - 1} more)" * (len(names) > 1)
                   for state, names in ranks.items()]
    # Who has got as far as MPI_Finalize differs between the copies of one hang.
    marks = frozenset(state for state in ranks if "MPI_Finalize" not in state)
    return Cause(HUNG, marks, tuple(explanation or ["the job was still running at its deadline"]))


def _first_to_end(result: RunResult) -> events.Process | None:
    spared = victims(result.log)
    ends = (event.process for event in result.log if event.process not in spared and (
        event.name in ("abort", "quit") or (event.name == "exit" and event.fields.get("how") != "ended"
                                            and (event.fields.get("code") or not event.fields.get("orderly")))))
    return next(ends, None)


def _bad_end(kind: str, result: RunResult) -> Cause:
    if kind == CRASHED:
        crash = events.crashes(result.log)[0]
        process, verdict = crash.process, f"{label(crash.process)} died of signal {crash.fields['code']}"
    else:
        process = _first_to_end(result)
        verdict = "".join(event.fields.get("text", "") for event in result.log if event.name == "verdict") or (
            f"the status was {result.outcome.status}")
    made = _calls_of(result, process)
    if not made or made[-1].target in result.trace.truncated:
        return Cause(kind, frozenset([result.outcome.status]), (verdict,))
    last_call = describe_call(made[-1])
    return Cause(kind, frozenset([result.outcome.status, last_call]), (verdict, f"its last call was {last_call}"))


def first_error(judged: Judged) -> Place | None:
    """The call in which the program first learns of the last fault. The bug is often in what it does then."""
    trace = judged.result.trace
    places = filter(None, (fault.place_in(trace) for fault in judged.trial.faults))
    last_fault = max(map(trace.places.index, places), default=len(trace.places))
    return next((call for position, call in trace.errors if position > last_fault), None)


def _wrong_answer(judged: Judged, runner: Runner) -> Cause:
    """The output says little of where it went wrong, so the line of the first error counts too."""
    report = "\n".join(runner.wrong_results(judged.result)).splitlines()
    marks: set[object] = {split_fields(re.sub("^[-+]", "", line))[0] for line in report}
    if call := first_error(judged):
        marks.add(describe_call(call))
    return Cause(WRONG_ANSWER, frozenset(marks), tuple(report))


def cause_of(judged: Judged, runner: Runner) -> Cause:
    if judged.kind == HUNG:
        return _hang(judged.result, runner.baseline)
    if judged.kind in (ABORTED, CRASHED):
        return _bad_end(judged.kind, judged.result)
    if judged.kind == WRONG_ANSWER:
        return _wrong_answer(judged, runner)
    left = judged.result.leftovers.splitlines()[0].rpartition(" left ")[2]
    return Cause(judged.kind, frozenset(), (f"the job left {left}",))
