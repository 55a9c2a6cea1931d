"""Reads an event log of mpiexec or of the simulator. docs/faults.md describes the format."""

import io
import json
import os
import signal
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Iterator

from .bounded_read import MIB, LimitError, check_size, open_for_reading

VERSION = 1
MAX_LINE_BYTES = 16 * MIB
MAX_STREAM_BYTES = 256 * MIB
MAX_BLANK_LINES = 100_000
CRASH_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)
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
    process = _process((fields.get("world", 0), fields["rank"])) if "rank" in fields else None
    return Event(float(fields["time"]), str(fields["event"]), _process(process), _process(fields.get("subject")),
                 _process(fields.get("from")), fields)


def _read_stream(file: BinaryIO, path: Path) -> BinaryIO:
    """All of a pipe or a device. Parsing it as it comes would take minutes to reach the limit."""
    content = io.BytesIO()
    while block := file.read(MIB):
        content.write(block)
        if content.tell() > MAX_STREAM_BYTES:
            raise LimitError(path, f"a log from a pipe or a device may have at most {MAX_STREAM_BYTES // MIB} MiB")
    content.seek(0)
    return content


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Those that are not blank, with their numbers."""
    with open_for_reading(path) as file:
        status = os.fstat(file.fileno())
        check_size(path, status.st_size)
        content = file if stat.S_ISREG(status.st_mode) else _read_stream(file, path)
        blank_lines = 0
        for number, line in enumerate(iter(lambda: content.readline(MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise LimitError(path,
                                 f"a line may have at most {MAX_LINE_BYTES // MIB} MiB, and line {number} has more")
            if line.strip():
                yield number, line
            elif (blank_lines := blank_lines + 1) > MAX_BLANK_LINES:
                raise LimitError(path, f"a log may have at most {MAX_BLANK_LINES:,} blank lines")


def _events(path: Path) -> Iterator[Event]:
    """A last line that a kill has cut short is passed over."""
    for index, (number, line) in enumerate(_lines(path)):
        try:
            yield _event(line)
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
            if line.endswith(b"\n") or index == 0:
                raise LogError(f"{path}:{number}: this line is no event") from None


def read(path: Path) -> list[Event]:
    """In the order of time."""
    events = _events(path)
    header = next(events, None)
    if not header or header.fields.get("format") != "exeunt-events":
        raise LogError(f"{path}: this is no event log of mpiexec --events")
    if header.fields.get("version") != VERSION:
        raise LogError(f"{path}: the log has version {header.fields.get('version')}; this release reads {VERSION}")
    return sorted(events, key=lambda event: event.time)


def restarts(events: list[Event]) -> list[Event]:
    return [event for event in events if event.name == "restart"]


def first_worlds(events: list[Event]) -> list[Any]:
    """The number of the first world of each attempt."""
    return [0, *(event.fields.get("first_world") for event in restarts(events))]


def failed_ranks(events: list[Event]) -> list[int]:
    """Those of the first world, in any attempt, that crashed, went silent or were lost with their host."""
    lost = {event.fields.get("host") for event in events if event.name == "host-lost"}
    exited = {event.process for event in events if event.name == "exit"}
    failed = {event.process for event in events if (event.name == "exit" and not event.fields.get("orderly"))
              or (event.name == "start" and event.fields.get("host") in lost and event.process not in exited)}
    worlds = first_worlds(events)
    return sorted({rank for world, rank in filter(None, failed) if world in worlds})


def crashes(events: list[Event]) -> list[Event]:
    """The exits of processes that died of an error of their own, and not of a fault."""
    injected = {event.process for event in events if event.name == "fault" and event.fields.get("action") == "signal"}
    return [event for event in events if event.name == "exit" and event.fields.get("how") == "signal"
            and event.fields.get("code") in CRASH_SIGNALS and event.process not in injected]


def fault_targets(events: list[Event]) -> dict[Process, str]:
    """Each process that has started, as a fault names it."""
    replaced = {event.process: event.subject for event in events if event.name == "replace"}
    replacement_worlds = {process[0] for process in replaced if process}
    origins, attempt, spawn = {0: (0, 0)}, 0, 0
    for event in events:
        if event.name == "restart":
            attempt, spawn = attempt + 1, 0
            origins[event.fields["first_world"]] = attempt, spawn
        elif event.name == "spawn" and event.fields["new_world"] not in replacement_worlds:
            spawn += 1
            origins[event.fields["new_world"]] = attempt, spawn

    def name(process: Process) -> str:
        generation = 0
        while earlier := replaced.get(process):
            process, generation = earlier, generation + 1
        attempt, spawn = origins.get(process[0], (0, 0))
        keys = {"spawn": spawn, "replacement": generation, "attempt": attempt}
        return f"rank={process[1]}" + "".join(f" {key}={value}" for key, value in keys.items() if value)
    return {event.process: name(event.process) for event in events if event.name == "start" and event.process}
