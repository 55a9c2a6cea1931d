"""Summarizes an event log: how the job ended, when ranks agreed, and how each fault was found, spread and survived."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Iterator

from .events import Event, Process, restarts

LEARNING_EVENTS = ("learn-failure", "learn-ending")
SURVIVABLE_ACTIONS = ("warn", "slow", "flip", "file-error", "delay")  # a failure after these is an incident too


@dataclass(frozen=True)
class Incident:
    cause: Event
    host: str | None  # if it struck a whole one
    victims: frozenset[Process]
    detected: float | None = None
    spread: float | None = None
    resumed: float | None = None  # when the survivors had shrunk, or new ranks ran; the job may yet have hung

    @property
    def end(self) -> float:
        return max(time or self.cause.time for time in (self.spread, self.resumed))


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.4g} {unit}"
    return f"{seconds * 1e6:.4g} µs" if seconds else "0"


def ranks_text(processes: list[Process]) -> str:
    """Such as "ranks 0–3, 7 of world 1"."""
    ranges: dict[int, list[list[int]]] = defaultdict(list)
    for world, rank in sorted(processes):
        if ranges[world] and ranges[world][-1][1] + 1 == rank:
            ranges[world][-1][1] = rank
        else:
            ranges[world].append([rank, rank])
    return "; ".join(
        ("rank " if len(each) == 1 and each[0][0] == each[0][1] else "ranks ")
        + ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in each)
        + (f" of world {world}" if world else "") for world, each in ranges.items())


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


def intervals(events: list[Event], begins: str, ends: str) -> Iterator[tuple[Event, Event]]:
    """The pairs of those events that are of one process and one communicator."""
    started = {}
    for event in events:
        key = (event.process, str(event.fields.get("comm")))
        if event.name == begins:
            started[key] = event
        elif event.name == ends and key in started:
            yield started.pop(key), event


def agreements(events: list[Event]) -> Iterator[tuple[Event, Event]]:
    return intervals(events, "agree-start", "agree-decide")


def verdict(events: list[Event]) -> Event | None:
    return next((event for event in reversed(events) if event.name == "verdict"), None)


def has_hung(events: list[Event]) -> bool:
    """Whether mpiexec ended it for a deadlock or at its time limit. Early logs have only the status."""
    last = verdict(events)
    if not last or last.fields.get("status") == 0:
        return False
    reached_limit = last.fields.get("status") == 124 and "time limit" in str(last.fields.get("text"))
    return reached_limit or any(event.name == "stuck" for event in events)


def hosts(events: list[Event]) -> dict[Process, str]:
    return {event.process: str(event.fields["host"]) for event in events
            if event.process and event.name in ("start", "replace") and "host" in event.fields}


def _host_struck(event: Event, host_of: dict[Process, str]) -> str | None:
    is_for_host = event.fields.get("whole_host") or event.fields.get("action") == "kill-host"
    if event.name == "host-lost" or (event.name == "fault" and is_for_host):
        return str(event.fields.get("host") or host_of.get(event.process or (-1, -1), "?"))
    return None


def _causes(events: list[Event]) -> Iterator[Incident]:
    """Faults, and the terminations that no fault explains. All that befalls the ranks of a host at once is one."""
    host_of = hosts(events)
    running: dict[str | None, set[Process]] = defaultdict(set)
    explained: set[Process] = set()
    struck: dict[str, tuple[object, set[Process | None]]] = {}  # the host's last fault, and who has logged it
    first_learned = {event.subject: event.time for event in reversed(events) if event.name == "learn-failure"}
    for event in events:
        host, own = _host_struck(event, host_of), {event.process} if event.process else set()
        if event.process and event.name == "start":
            running[host_of.get(event.process)].add(event.process)
        elif event.process and event.name == "exit":
            running[host_of.get(event.process)].discard(event.process)
        if host is None:
            has_failed = event.name == "exit" and not event.fields.get("orderly")
            is_new = event.name == "fault" or ((has_failed or event.name in ("quit", "abort")) and not own <= explained)
        elif event.name == "host-lost":
            is_new = host not in struck or not running[host] <= explained
        else:
            number, reporters = struck.get(host, (None, set()))
            is_new = host not in struck or number != event.fields.get("number") or event.process in reporters
            struck[host] = (event.fields.get("number"), {event.process} if is_new else reporters | {event.process})
        if is_new:
            victims = own | running[host] if host else own
            if event.fields.get("action") not in SURVIVABLE_ACTIONS:
                explained |= victims
            # mpiexec logs a loss when it learns of it, which may be after the ranks have.
            news = [first_learned[each] for each in victims if each in first_learned and event.name != "fault"]
            yield Incident(replace(event, time=min([event.time, *news])), host, frozenset(victims))


def _new_ranks_running(later: list[Event], victims: frozenset[Process]) -> list[float]:
    """When the victims' replacements, or else the ranks of the next attempt, were through MPI_Init."""
    replacements = {event.process for event in later if event.name == "replace" and event.subject in victims}
    world = next((event.fields.get("first_world") for event in restarts(later)), None)
    return [event.time for event in later if event.name == "initialized" and event.process
            and (event.process in replacements if replacements else event.process[0] == world)]


def _with_times(incident: Incident, events: list[Event], following: float) -> Incident:
    later = [event for event in events if event.time >= incident.cause.time]
    learnings = ([event for event in later if event.name in LEARNING_EVENTS and event.subject in incident.victims]
                 or [event for event in later if event.name in LEARNING_EVENTS and event.time < following])
    first_news = {(event.process, event.subject): event.time for event in reversed(learnings)}
    knew_all = {process: time for (process, _), time in sorted(first_news.items(), key=lambda item: item[1])}
    shrunk = {event.process: event.time for event in reversed(later)
              if event.name == "shrink" and event.time >= knew_all.get(event.process, float("inf"))}
    is_replaced = any(event.name == "replace" and event.subject in incident.victims for event in later)
    new_ranks = _new_ranks_running(later, incident.victims) if is_replaced or not shrunk else []
    return replace(incident, detected=min(first_news.values(), default=None),
                   spread=max(first_news.values(), default=None),
                   resumed=max([*shrunk.values(), *new_ranks], default=None))


def incidents(events: list[Event], limit: int) -> list[Incident]:
    causes = list(_causes(events))
    starts = [*(each.cause.time for each in causes[1:]), float("inf")]
    return [_with_times(incident, events, following) for incident, following in zip(causes[:limit], starts)]
