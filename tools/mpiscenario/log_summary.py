"""Summarizes an event log: when ranks agreed, and how each fault was found, spread and survived."""

from dataclasses import dataclass, replace
from typing import Iterator

from .events import Event, Process, restarts

LEARNING_EVENTS = ("learn-failure", "learn-ending")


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
    world, rank = process
    return f"rank {rank} of world {world}" if world else f"rank {rank}"


def describe(event: Event) -> str:
    details = [f"{key}={value}" for key, value in event.fields.items()
               if key not in ("time", "event", "world", "rank", "subject", "from")]
    words = [f"{label(event.process)}: {event.name}"]
    if event.subject:
        words.append(f"of {label(event.subject)}")
    if event.informant:
        words.append(f"from {label(event.informant)}")
    return " ".join(words + details)


def agreements(events: list[Event]) -> Iterator[tuple[Event, Event]]:
    started = {}
    for event in events:
        key = (event.process, str(event.fields.get("comm")))
        if event.name == "agree-start":
            started[key] = event
        elif event.name == "agree-decide" and key in started:
            yield started.pop(key), event


def _causes(events: list[Event]) -> Iterator[Event]:
    """Faults, and the terminations that no fault explains."""
    explained = set()
    first_learned = {event.subject: event.time for event in reversed(events) if event.name == "learn-failure"}
    for event in events:
        is_termination = event.name in ("quit", "abort") or (event.name == "exit" and not event.fields.get("orderly"))
        if event.name == "fault" or (is_termination and event.process not in explained):
            explained.add(event.process)
            # mpiexec logs an exit when it learns of it, which may be after the ranks have.
            latest = first_learned.get(event.process, event.time) if event.name == "exit" else event.time
            yield replace(event, time=min(event.time, latest))


def _running_again(later: list[Event]) -> float | None:
    """When the ranks of the next attempt were through MPI_Init."""
    world = next((event.fields.get("first_world") for event in restarts(later)), None)
    return max((event.time for event in later
                if event.name == "initialized" and event.process and event.process[0] == world), default=None)


def incidents(events: list[Event], limit: int) -> list[Incident]:
    causes, found = list(_causes(events)), []
    for cause, following in zip(causes[:limit], [*(each.time for each in causes[1:]), float("inf")]):
        later = [event for event in events if event.time >= cause.time]
        learnings = ([event for event in later if event.name in LEARNING_EVENTS and event.subject == cause.process]
                     or [event for event in later if event.name in LEARNING_EVENTS and event.time < following])
        learned = {event.process: event.time for event in reversed(learnings)}
        shrunk = {event.process: event.time for event in reversed(later)
                  if event.name == "shrink" and event.time >= learned.get(event.process, float("inf"))}
        found.append(Incident(cause, min(learned.values(), default=None), max(learned.values(), default=None),
                              max(shrunk.values(), default=_running_again(later))))
    return found
