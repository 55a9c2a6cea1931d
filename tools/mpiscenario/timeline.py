"""mpiscenario timeline: writes a log as one HTML page, or as a trace for Perfetto. The page says how the job ended in
plain HTML. Its script, timeline.js, draws the chart."""

import json
from collections import defaultdict
from html import escape
from pathlib import Path
from typing import Iterator

from . import log_summary, timeline_chart
from .events import Event, Process, restarts
from .log_summary import Incident, duration, ranks_text

MAX_INCIDENTS = 20
MAX_STUCK_ROWS = 20
HEAD = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; \
script-src 'unsafe-inline'">"""


def _ending(events: list[Event], incidents: list[Incident]) -> tuple[str, str]:
    """Its class in the style sheet, and its words."""
    verdict = log_summary.verdict(events)
    if not verdict:
        return "unknown", "The log does not say how the job ended"
    status = verdict.fields.get("status")
    if log_summary.has_hung(events):
        is_deadlock = any(event.name == "stuck" and event.fields.get("why") == "deadlock" for event in events)
        return "bad", "The job hung in a deadlock" if is_deadlock else "The job hung, or ran out of time"
    if status != 0:
        return "bad", f"The job ended with status {status}"
    quitter = next((event.process for event in events if event.name == "quit"), None)
    if quitter:
        return "good", f"The job succeeded, and {log_summary.label(quitter)} quit"
    count = f"{len(incidents)}{' or more' * (len(incidents) == MAX_INCIDENTS)}"
    return "good", "The job succeeded" + (f" after {count} incident{'s' * (count != '1')}" if incidents else "")


def _verdict_text(events: list[Event], title: str) -> str:
    verdict = log_summary.verdict(events)
    if not verdict:
        return f"From {title}."
    words = f": {verdict.fields['text']}" if verdict.fields.get("text") else ""
    return f"From {title}. Exit status {verdict.fields.get('status')} after {duration(verdict.time)}{words}."


def _stuck_table(events: list[Event]) -> Iterator[str]:
    places: dict[tuple[str, str], set[Process]] = defaultdict(set)
    for event in events:
        if event.name == "stuck" and event.process:
            details = event.fields.get("details")
            lines = "; ".join(map(str, details)) if isinstance(details, list) else ""
            places[str(event.fields.get("state")), lines].add(event.process)
    if places:
        yield '<h2>Where the ranks were</h2><table id="stuck"><tr><th>Ranks<th>Each<th>Details'
        # The few that are elsewhere than the rest are the likely cause.
        for (state, lines), processes in sorted(places.items(), key=lambda item: len(item[1]))[:MAX_STUCK_ROWS]:
            yield f"<tr><td>{ranks_text(list(processes))}<td>{escape(state)}<td>{escape(lines)}"
        yield "</table>"
    if len(places) > MAX_STUCK_ROWS:
        yield f"<p>The chart has the other {len(places) - MAX_STUCK_ROWS} places.</p>"


def _cause_text(incident: Incident) -> str:
    fields = incident.cause.fields
    if incident.host:
        ranks = f", with {ranks_text(list(incident.victims))}" if incident.victims else ""
        return f"host {incident.host}{ranks}: {fields.get('fault', 'lost')}"
    how = f"exit ({fields.get('how')} {fields.get('code')})" if incident.cause.name == "exit" else incident.cause.name
    return f"{log_summary.label(incident.cause.process)}: {fields.get('fault', how)}"


def _recovery_text(incident: Incident, events: list[Event]) -> str:
    """Only a job that has succeeded shows that its ranks had recovered."""
    verdict = log_summary.verdict(events)
    after = "–" if incident.resumed is None else duration(incident.resumed - incident.cause.time)
    if verdict and verdict.fields.get("status") == 0:
        return after
    went_on = "" if incident.resumed is None else f" The ranks went on after {after}."
    if log_summary.has_hung(events):
        return "Not recovered: the job did not finish." + went_on
    return "Not known." + went_on if went_on else after


def _incident_table(incidents: list[Incident], events: list[Event]) -> Iterator[str]:
    if not incidents:
        return
    yield ('<h2>Incidents</h2><table id="incidents">'
           "<tr><th>Cause<th>At<th>Detected after<th>Known to all after<th>Recovered after")
    for each in incidents:
        times = ["–" if time is None else duration(time - each.cause.time) for time in (each.detected, each.spread)]
        cells = [escape(_cause_text(each)), duration(each.cause.time), *times, _recovery_text(each, events)]
        yield "<tr><td>" + "<td>".join(cells)
    yield "</table>"
    if len(incidents) == MAX_INCIDENTS:
        yield f"<p>Only the first {MAX_INCIDENTS} are listed.</p>"


def _beside(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def page(events: list[Event], title: str) -> str:
    incidents = log_summary.incidents(events, MAX_INCIDENTS)
    style, ending = _ending(events, incidents)
    # With no "<" in it, no text of the log can end the element.
    chart = json.dumps(timeline_chart.chart(events, incidents), separators=(",", ":")).replace("<", "\\u003c")
    return "\n".join([
        HEAD, f"<title>{escape(title)}: {escape(ending)}</title><style>{_beside('timeline.css')}</style>",
        f'<h1 class="{style}">{escape(ending)}</h1><p>{escape(_verdict_text(events, title))}</p>',
        *_stuck_table(events), *_incident_table(incidents, events),
        *(f"<p>{escape(timeline_chart.restart_text(event))}</p>" for event in restarts(events)),
        '<h2>Timeline</h2><noscript>The chart needs JavaScript.</noscript><p id="views"></p><p id="keys"></p>',
        '<svg id="axis" aria-hidden="true"></svg><svg id="chart" role="img" aria-label="A lane for each rank"></svg>',
        '<p class="help">Drag across the chart, or turn the wheel with Ctrl, to zoom. Point at a shape to read it. '
        "Click the name of a lane of several ranks to divide it.</p>",
        f'<script type="application/json" id="data">{chart}</script><script>{_beside("timeline.js")}</script>',
        "</html>", ""])


def trace(events: list[Event]) -> str:
    """In the Trace Event Format of Chrome, with a process for each world and a thread for each rank."""
    def record(event: Event, phase: str, name: str, **more: object) -> dict[str, object]:
        world, rank = event.process or (-1, -1)
        return {"pid": world + 2, "tid": rank + 2, "ts": event.time * 1e6, "ph": phase, "name": name, **more}
    firsts = {event.process: event for event in reversed(events)}.values()
    return json.dumps({"traceEvents": [
        *(record(event, "M", "thread_name", args={"name": log_summary.label(event.process)}) for event in firsts),
        *(record(event, "i", event.name, s="t", args=event.fields) for event in events),
        *(record(first, "X", "agreement", dur=(last.time - first.time) * 1e6)
          for first, last in log_summary.agreements(events))]})
