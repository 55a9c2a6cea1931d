"""What the chart of a timeline shows, as the data that timeline.js draws. A lane is named by its index."""

from collections import Counter
from typing import Any, Iterator

from . import log_summary
from .events import Event, Process
from .log_summary import Incident, duration

MAX_ROWS = 48  # at first; beyond that, neighbouring lanes that fared alike share a row
# Each event that is drawn as a dot, with its class in the style sheet.
MARKS = {"fault": "fault", "quit": "fault", "abort": "fault", "flip": "fault", "file-error": "fault",
         "suspect": "suspect", "learn-failure": "news", "learn-ending": "news", "revoke": "revoke",
         "learn-revoke": "revoke", "shrink": "shrink", "saved": "checkpoint", "restored": "checkpoint",
         "stuck": "stuck"}
# Each pair of events that is drawn as a bar, with its class and its name.
SPANS = {("agree-start", "agree-decide"): ("agree", "agreement"), ("save-start", "saved"): ("checkpoint", "save"),
         ("restore-start", "restored"): ("checkpoint", "restore")}
Lanes = dict[Process, dict[str, Any]]


def restart_text(event: Event) -> str:
    fields = event.fields
    return (f"Restart {fields.get('count')} at {duration(event.time)}, as world {fields.get('first_world')}: "
            f"{fields.get('text')}")


def _lanes(events: list[Event]) -> Lanes:
    hosts = log_summary.hosts(events)
    born = {event.process: event.time for event in reversed(events) if event.process}
    lanes: Lanes = {process: {"index": index, "world": process[0], "rank": process[1], "host": hosts.get(process, ""),
                              "born": born[process], "gone": events[-1].time, "failed": False, "stuck": ""}
                    for index, process in enumerate(sorted(born))}
    for event in reversed(events):
        if event.name == "learn-failure" and event.subject in lanes:
            lanes[event.subject] |= {"gone": event.time, "failed": True}
    for event in events:
        if event.process and event.name == "exit":
            lane = lanes[event.process]
            lane |= {"gone": min(event.time, lane["gone"]), "failed": not event.fields.get("orderly")}
        elif event.process and event.name == "stuck":
            lanes[event.process]["stuck"] = str(event.fields.get("state"))
    return lanes


def _phases(events: list[Event], lanes: Lanes) -> Iterator[list[Any]]:
    """A phase lasts from a point of the program's until its next, or until the log has no more of them."""
    current: dict[Process, Event] = {}
    for event in events:
        if event.process and event.name in ("point", "points-omitted", "finalized"):
            if begun := current.pop(event.process, None):
                yield [lanes[event.process]["index"], "phase", begun.time, event.time, str(begun.fields.get("name"))]
            if event.name == "point":
                current[event.process] = event
    for process, begun in current.items():
        yield [lanes[process]["index"], "phase", begun.time, lanes[process]["gone"], str(begun.fields.get("name"))]


def _spans(events: list[Event], lanes: Lanes) -> Iterator[list[Any]]:
    for pair, (style, name) in SPANS.items():
        for first, last in log_summary.intervals(events, *pair):
            if first.process:
                yield [lanes[first.process]["index"], style, first.time, last.time,
                       f"{name} {last.fields.get('value', '')}"]


def _marks(events: list[Event], lanes: Lanes) -> Iterator[list[Any]]:
    """Each ends with the lane and the time from which its news came, if that is known."""
    spoke: dict[Process | None, list[float]] = {}
    for event in events:
        if event.name in MARKS and event.process:
            style, lane = MARKS[event.name], lanes[event.process]["index"]
            origin = spoke.get(event.informant, []) if style == "news" and event.informant != event.process else []
            yield [lane, style, event.time, log_summary.describe(event), *origin]
            if style in ("news", "fault"):
                spoke[event.process] = [lane, event.time]


def _rules(events: list[Event]) -> Iterator[list[Any]]:
    """What concerns the whole job, and is drawn as a line through all lanes."""
    for event in events:
        if event.name == "restart":
            yield ["restart", event.time, restart_text(event)]
        elif event.name in ("host-lost", "signal"):
            yield [event.name, event.time, log_summary.describe(event)]


def _views(events: list[Event], incidents: list[Incident]) -> Iterator[list[Any]]:
    """Each is a name, two times, and the time from which the axis counts."""
    yield ["Whole job", 0, events[-1].time if events else 0, 0]
    for number, each in enumerate(incidents, 1):
        if each.end > each.cause.time:
            detected = each.cause.time if each.detected is None else each.detected
            # A silence lasts far longer than what follows it, so the close-up then starts when it is found.
            is_silence = detected - each.cause.time > 10 * (each.end - detected)
            zero = detected if is_silence else each.cause.time
            margin = (each.end - zero) * 0.03
            yield [f"Incident {number}{', from its detection' * is_silence}", zero - margin, each.end + margin, zero]


def _row_starts(lanes: list[dict[str, Any]]) -> list[int]:
    """The first lane of each row. Lanes whose fate is rarest are the first to be set apart."""
    if len(lanes) <= MAX_ROWS:
        return list(range(len(lanes)))
    fates = [(lane["world"], lane["failed"], lane["stuck"]) for lane in lanes]
    frequency = Counter(fates)
    changes = sorted((index for index in range(1, len(lanes)) if fates[index] != fates[index - 1]),
                     key=lambda index: min(frequency[fates[index]], frequency[fates[index - 1]]))
    return [0, *sorted(changes[:MAX_ROWS - 1])]


def chart(events: list[Event], incidents: list[Incident]) -> dict[str, Any]:
    lanes = _lanes(events)
    return {"lanes": list(lanes.values()), "rowStarts": _row_starts(list(lanes.values())),
            "spans": [*_phases(events, lanes), *_spans(events, lanes)], "marks": list(_marks(events, lanes)),
            "rules": list(_rules(events)), "views": list(_views(events, incidents))}
