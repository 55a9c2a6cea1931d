"""Reads an event log of mpiexec or of the simulator. docs/faults.md describes the format."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

VERSION = 1
Process = tuple[int, int]


class LogError(Exception):
    """The file is no event log that this release can read."""


@dataclass(frozen=True)
class Event:
    time: float
    name: str
    process: Process | None
    subject: Process | None
    informant: Process | None
    fields: dict[str, Any]


def _process(pair: Any) -> Process | None:
    return None if pair is None else (int(pair[0]), int(pair[1]))


def _event(line: bytes) -> Event:
    fields = json.loads(line)
    if not abs(fields["time"]) < 1e12:
        raise ValueError("time out of range")
    process = (fields.get("world", 0), fields["rank"]) if "rank" in fields else None
    return Event(float(fields["time"]), str(fields["event"]), _process(process), _process(fields.get("subject")),
                 _process(fields.get("from")), fields)


def read(path: Path) -> list[Event]:
    """In the order of time. A last line that a kill has cut short is passed over."""
    events: list[Event] = []
    with open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            try:
                events += [_event(line)] if line.strip() else []
            except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
                if line.endswith(b"\n") or not events:
                    raise LogError(f"{path}:{number}: this line is no event") from None
    if not events or events[0].fields.get("format") != "exeunt-events":
        raise LogError(f"{path}: this is no event log of mpiexec --events")
    if events[0].fields.get("version") != VERSION:
        raise LogError(f"{path}: the log has version {events[0].fields.get('version')}; this release reads {VERSION}")
    return sorted(events[1:], key=lambda event: event.time)


def failed_ranks(events: list[Event]) -> list[int]:
    """Those of the first world that crashed, went silent or were lost with their host."""
    lost = {event.fields.get("host") for event in events if event.name == "host-lost"}
    exited = {event.process for event in events if event.name == "exit"}
    failed = {event.process for event in events if (event.name == "exit" and not event.fields.get("orderly"))
              or (event.name == "start" and event.fields.get("host") in lost and event.process not in exited)}
    return sorted(rank for world, rank in filter(None, failed) if world == 0)
