"""mpiscenario timeline: draws a log as one HTML page, which has no scripts, or as a trace for Perfetto."""

import json
import math
from html import escape
from typing import Iterator

from . import log_summary
from .events import Event, restarts

WIDTH, LEFT, RIGHT, TOP = 1100, 70, 30, 26
MAX_INCIDENTS = 20
# The events that are drawn, each with its class in the style sheet and its words in the legend.
MARKS = {"fault": ("fault", "fault"), "suspect": ("suspect", "suspicion"), "learn-failure": ("news", "hears of it"),
         "learn-ending": ("news", "hears of it"), "revoke": ("revoke", "revocation"),
         "learn-revoke": ("revoke", "revocation"), "shrink": ("shrink", "shrunk"), "quit": ("fault", "fault"),
         "abort": ("fault", "fault")}
STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; color: #222; background: #fff; max-width: 1100px; margin: 1em auto }
h1 { font-size: 1.4em } h2 { font-size: 1.05em; margin-bottom: 0 } h1, h2, td, p { overflow-wrap: anywhere }
table { border-collapse: collapse } td, th { padding: .2em 1.5em .2em 0; text-align: left }
th { border-bottom: 1px solid #999 } svg { width: 100% } text { font-size: 11px; fill: #555 }
.grid { stroke: #eee } .life { --c: #dde3ea } .agree { --c: #8fb8de } .fault { --c: #d1242f } .suspect { --c: #e3b505 }
.news { --c: #e8710a } .revoke { --c: #8250df } .shrink { --c: #1a7f37 } rect, circle { fill: var(--c) }
.arrow { stroke: #e8710a; opacity: .45 } .key { margin-right: 1.2em }
.restart { stroke: #1a7f37; stroke-dasharray: 4 } .key::before { content: "\\25cf  "; color: var(--c) }
"""


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.4g} {unit}"
    return f"{seconds * 1e6:.4g} µs" if seconds else "0"


def _describe_restart(event: Event) -> str:
    fields = event.fields
    return escape(f"Restart {fields.get('count')} at {duration(event.time)}, as world {fields.get('first_world')}: "
                  f"{fields.get('text')}")


class Chart:
    """A lane for each rank, between two times. The axis counts from `zero`."""

    def __init__(self, events: list[Event], start: float, end: float, zero: float) -> None:
        self.events, self.start, self.span, self.zero = events, start, max(end - start, 1e-6), zero
        processes = sorted({event.process for event in events if event.process})
        self.pitch = max(4, min(22, 512 // max(1, len(processes))))
        self.lanes = {process: TOP + (index + 0.5) * self.pitch for index, process in enumerate(processes)}
        self.height = TOP + len(processes) * self.pitch + 6
        self._drawn: set[tuple[str, int, float]] = set()

    def x(self, time: float) -> float:
        return LEFT + min(max((time - self.start) / self.span, 0), 1) * (WIDTH - LEFT - RIGHT)

    def _is_new(self, style: str, first: float, last: float, y: float) -> bool:
        """Whether it is in view, and no shape of its kind has that pixel yet."""
        key = (style, round(self.x(first)), y)
        if last < self.start or first > self.start + self.span or key in self._drawn:
            return False
        self._drawn.add(key)
        return True

    def _axes(self) -> Iterator[str]:
        power = 10 ** math.floor(math.log10(self.span / 5))
        step = next(power * factor for factor in (1, 2, 5, 10) if self.span / (power * factor) <= 10)
        offset = self.start - self.zero
        for tick in range(math.ceil(offset / step), int((offset + self.span) / step) + 1):
            x = self.x(self.zero + tick * step)
            yield f'<line class="grid" x1="{x:.1f}" x2="{x:.1f}" y1="{TOP - 6}" y2="{self.height}"/>'
            yield f'<text x="{x:.1f}" y="14" text-anchor="middle">{duration(tick * step)}</text>'
        every = 2 ** max(0, math.ceil(math.log2(14 / self.pitch)))
        for (world, rank), y in list(self.lanes.items())[::every]:
            name = f"{world}.{rank}" if world else f"rank {rank}"
            yield f'<text x="{LEFT - 10}" y="{y + 4}" text-anchor="end">{name}</text>'

    def _bar(self, style: str, first: float, last: float, y: float) -> Iterator[str]:
        if self._is_new(style, first, last, y):
            yield (f'<rect class="{style}" x="{self.x(first):.1f}" y="{y - self.pitch * 0.3:.1f}" '
                   f'width="{max(1, self.x(last) - self.x(first)):.1f}" height="{self.pitch * 0.6:.1f}"/>')

    def _bars(self) -> Iterator[str]:
        born = {event.process: event.time for event in reversed(self.events)}
        gone = {event.subject: event.time for event in reversed(self.events) if event.name == "learn-failure"}
        gone |= {event.process: event.time for event in self.events if event.name == "exit"}
        for process, y in self.lanes.items():
            yield from self._bar("life", born[process], gone.get(process, self.events[-1].time), y)
        for first, last in log_summary.agreements(self.events):
            if first.process:
                yield from self._bar("agree", first.time, last.time, self.lanes[first.process])

    def _marks(self) -> Iterator[str]:
        spoke = {}
        for event in (event for event in self.events if event.name in MARKS and event.process):
            assert event.process
            style, x, y = MARKS[event.name][0], self.x(event.time), self.lanes[event.process]
            if style in ("news", "fault"):
                spoke[event.process] = x
            if not self._is_new(style, event.time, event.time, y):
                continue
            if style == "news" and event.informant in spoke and event.informant != event.process:
                yield (f'<line class="arrow" x1="{spoke[event.informant]:.1f}" y1="{self.lanes[event.informant]}" '
                       f'x2="{x:.1f}" y2="{y}"/>')
            radius = 6 if style == "fault" else max(2, min(4, self.pitch / 2))
            yield (f'<circle class="{style}" cx="{x:.1f}" cy="{y}" r="{radius}">'
                   f'<title>{duration(event.time)}, {escape(log_summary.describe(event))}</title></circle>')

    def _restarts(self) -> Iterator[str]:
        for event in restarts(self.events):
            if self._is_new("restart", event.time, event.time, TOP):
                x = self.x(event.time)
                yield (f'<line class="restart" x1="{x:.1f}" x2="{x:.1f}" y1="{TOP - 6}" y2="{self.height}">'
                       f"<title>{_describe_restart(event)}</title></line>")

    def svg(self) -> str:
        return "\n".join([f'<svg viewBox="0 0 {WIDTH} {self.height}" role="img">', *self._axes(), *self._bars(),
                          *self._restarts(), *self._marks(), "</svg>"])


def _heading(cause: Event) -> str:
    return escape(f"{log_summary.label(cause.process)}: {cause.fields.get('fault', cause.name)}")


def page(events: list[Event], title: str) -> str:
    incidents = log_summary.incidents(events, MAX_INCIDENTS)
    parts = [f'<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
             f"<style>{STYLE}</style><h1>{escape(title)}</h1>"]
    parts += ["<p>" + escape(f"Exit status {event.fields.get('status')}. {event.fields.get('text', '')}") + "</p>"
              for event in events if event.name == "verdict"]
    parts += [f"<p>{_describe_restart(event)}</p>" for event in restarts(events)]
    if incidents:
        parts.append("<table><tr><th>Cause<th>At<th>Detected after<th>Known to all after<th>Recovered after")
        parts += [f"<tr><td>{_heading(each.cause)}<td>{duration(each.cause.time)}" + "".join(
            f"<td>{'–' if time is None else duration(time - each.cause.time)}"
            for time in (each.detected, each.spread, each.recovered)) for each in incidents]
        note = f"<p>Only the first {MAX_INCIDENTS} are listed.</p>" if len(incidents) == MAX_INCIDENTS else ""
        parts.append("</table>" + note)
    keys = {"life": "running", **dict(MARKS.values()), "agree": "agreeing"}
    parts.append("<p>" + "".join(f'<span class="key {style}">{words}</span>' for style, words in keys.items()) + "</p>")
    parts += ["<h2>The whole job</h2>", Chart(events, 0, events[-1].time if events else 0, 0).svg()]
    for each in (each for each in incidents if each.detected is not None):
        # A silence lasts far longer than what follows it, so the close-up then starts when it is found.
        is_silence = each.detected and each.detected - each.cause.time > 10 * (each.end - each.detected)
        zero = each.detected if each.detected and is_silence else each.cause.time
        margin = (each.end - zero) * 0.02
        parts += [f"<h2>{_heading(each.cause)}, from the {'detection' if is_silence else 'cause'} on</h2>",
                  Chart(events, zero - margin, each.end + margin, zero).svg()]
    return "\n".join([*parts, "</html>", ""])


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
