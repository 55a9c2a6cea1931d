"""The schedules of mpiexec --deterministic, each of which is a set of delays."""

import json
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Iterable

PLAIN = "plain"  # the name of the schedule with no delay
KINDS = ("call", "message", "datagram", "news")


@dataclass(frozen=True, order=True)
class Delay:
    kind: str
    world: int
    rank: int
    count: int  # which of the rank's events of that kind it is
    nanoseconds: int


@dataclass(frozen=True)
class Record:
    """What mpiexec --record-schedule writes."""
    delays: tuple[Delay, ...]
    steps: int
    counts: dict[tuple[str, int, int], int]  # of the events that could be delayed, by kind, world and rank


def read_record(path: Path) -> Record | None:
    """None if mpiexec did not get to write it."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    counts = {(kind, world, rank): count
              for world, rank, *numbers in record["counts"] for kind, count in zip(KINDS, numbers)}
    return Record(tuple(Delay(*delay) for delay in record["delays"]), record["steps"], counts)


def dump(delays: Iterable[Delay]) -> str:
    return json.dumps({"format": "exeunt-schedule", "version": 1, "delays": list(map(astuple, delays))}) + "\n"
