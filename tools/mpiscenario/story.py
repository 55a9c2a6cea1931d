"""What a log tells: the spans of time in which ranks agreed, and how each fault was found, spread and survived."""

from dataclasses import dataclass, replace
from typing import Iterator

from .events import Event, Process

NEWS = ("learn-failure", "learn-ending")


@dataclass(frozen=True)
class Incident:
    cause: Event
    detected: float | None
    spread: float | None
    recovered: float | None

    @property
    def end(self) -> float:
        return max(time or self.cause.time for time in (self.spread, self.recovered))


def label(process: Process | None) -> str:
    if not process:
        return "mpiexec"
    return f"rank {process[1]}" + f" of world {process[0]}" * (process[0] != 0)


def describe(event: Event) -> str:
    details = [f"{key}={value}" for key, value in event.fields.items()
               if key not in ("time", "event", "world", "rank", "subject", "from")]
    return " ".join([f"{label(event.process)}: {event.name}", *[f"of {label(event.subject)}"] * bool(event.subject),
                     *[f"from {label(event.informant)}"] * bool(event.informant), *details])


def agreements(events: list[Event]) -> Iterator[tuple[Event, Event]]:
    started = {}
    for event in events:
        key = (event.process, str(event.fields.get("comm")))
        if event.name == "agree-start":
            started[key] = event
        elif event.name == "agree-decide" and key in started:
            yield started.pop(key), event


def _causes(events: list[Event]) -> Iterator[Event]:
    """Faults, and the endings that no fault explains."""
    explained = set()
    first_news = {event.subject: event.time for event in reversed(events) if event.name == "learn-failure"}
    for event in events:
        is_ending = event.name in ("quit", "abort") or (event.name == "exit" and not event.fields.get("orderly"))
        if event.name == "fault" or (is_ending and event.process not in explained):
            explained.add(event.process)
            # mpiexec logs an exit when it hears of it, which may be after the ranks have.
            latest = first_news.get(event.process, event.time) if event.name == "exit" else event.time
            yield replace(event, time=min(event.time, latest))


def incidents(events: list[Event], limit: int) -> list[Incident]:
    causes, found = list(_causes(events)), []
    for cause, following in zip(causes[:limit], [*(each.time for each in causes[1:]), float("inf")]):
        later = [event for event in events if event.time >= cause.time]
        news = ([event for event in later if event.name in NEWS and event.subject == cause.process]
                or [event for event in later if event.name in NEWS and event.time < following])
        learnt = {event.process: event.time for event in reversed(news)}
        shrunk = {event.process: event.time for event in reversed(later)
                  if event.name == "shrink" and event.time >= learnt.get(event.process, float("inf"))}
        found.append(Incident(cause, min(learnt.values(), default=None), max(learnt.values(), default=None),
                              max(shrunk.values(), default=None)))
    return found
