"""Reads which calls and points the ranks of a job have passed. src/core/inject/place_trace.c writes that."""

import os
from dataclasses import dataclass, field

PATH_VARIABLE = "EXEUNT_PLACE_TRACE"
WTIME_JUMP_VARIABLE = "EXEUNT_PLACE_TRACE_WTIME_JUMP"
CALL, PROTOCOL_POINT, PROGRAM_POINT, WILDCARD, ERROR, LIMIT = "C", "P", "N", "W", "E", "L"

Site = tuple[str, str]  # an object file, and an offset from its first mapping


@dataclass(slots=True)
class Place:
    kind: str
    target: str  # the process, as a fault names it: "rank=2 attempt=1"
    name: str
    occurrence: int
    site: Site | None  # of the call that the process is in
    follows_write: bool = True  # the process may have written to a file or a stream since its last place
    is_wildcard: bool = False  # the call receives from MPI_ANY_SOURCE

    @property
    def trigger(self) -> str:
        return f"{'point' if self.kind == PROGRAM_POINT else 'at'}={self.name}:{self.occurrence}"


@dataclass
class Trace:
    places: list[Place] = field(default_factory=list)  # in the order of time
    truncated: set[str] = field(default_factory=set)  # the processes whose later places are left out
    # The calls that have raised an error, each with the number of places that came before the error.
    errors: list[tuple[int, Place]] = field(default_factory=list)

    def of(self, target: str) -> list[Place]:
        return [place for place in self.places if place.target == target]


def parse(content: bytes) -> Trace:
    trace = Trace()
    last_calls: dict[str, Place] = {}
    write_counts: dict[str, int] = {}
    for line in os.fsdecode(content).split("\0")[:-1]:
        kind, target, name, occurrence, writes, address, file = line.split("\t", 6)
        # Each line of the trace is one write. Where Linux does not count them, the count stays 0.
        follows_write = int(writes) != write_counts.get(target, 0) + 1
        write_counts[target] = int(writes)
        last_call = last_calls.get(target)
        if kind == LIMIT:
            trace.truncated.add(target)
        elif kind == WILDCARD and last_call:
            last_call.is_wildcard = True
        elif kind == ERROR and last_call:
            trace.errors.append((len(trace.places), last_call))
        elif kind not in (WILDCARD, ERROR) and name != "MPIX_Fault_point":  # its point follows
            site = (file, address) if file else None
            if kind == PROTOCOL_POINT and last_call:
                site = last_call.site
            trace.places.append(Place(kind, target, name, int(occurrence), site, follows_write))
            if kind == CALL:
                last_calls[target] = trace.places[-1]
    return trace
