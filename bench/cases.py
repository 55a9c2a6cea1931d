"""What is measured. A group is one job, and gives samples for each of its rows."""

import re
from dataclasses import dataclass
from typing import Callable

import checkpoint_cases
import family_cases
from family_cases import KIB, MIB, Case
from installed_mpi import CORES, Library, Samples, Setup

TITLES = {"strided": "strided latency", "stream": "message in a window of 64", "doubles": "interleaved doubles",
          "blocks": "interleaved blocks", "multiple": "MPI_THREAD_MULTIPLE"}


@dataclass
class Group:
    name: str
    measure: Callable[[Library, re.Pattern[str]], Samples]  # may leave out the rows that do not match the pattern


def whole(name: str, measure: Callable[[Library], Samples]) -> Group:
    """A group whose rows all come from one job."""
    return Group(name, lambda library, _: measure(library))


def size_text(size: int) -> str:
    unit, scale = ("MiB", MIB) if size % MIB == 0 else ("KiB", KIB) if size % KIB == 0 else ("B", 1)
    return f"{size // scale} {unit}"


def title_of(operation: str, size: int) -> str:
    return ", ".join([*(TITLES.get(word, word) for word in operation.split("+")), *([size_text(size)] if size else [])])


def measure_cases(library: Library, setup: Setup, cases: dict[str, str], program: str = "time_operations") -> Samples:
    """`cases` has an argument of time_operations for each title."""
    numbers = library.run(setup, program, *cases.values(), deadline=30 + len(cases)) if cases else {}
    return {title + suffix: numbers[f"{case}/{cores}"] for title, case in cases.items()
            for cores, suffix in (("any", ""), ("near", " (near)"), ("far", " (far)")) if f"{case}/{cores}" in numbers}


def operations(name: str, setup: Setup, cases: list[Case]) -> Group:
    def measure(library: Library, pattern: re.Pattern[str]) -> Samples:
        # MPICH never yields its core, so with more ranks than cores each step takes a time slice.
        if library.kind == "MPICH" and (setup.survives or setup.ranks > CORES):
            return {}
        if setup.rdm and (library.kind == "Open MPI" or not library.libfabric_of_mpich):
            return {}
        titled = {title_of(operation, size): f"{operation}:{size}" for operation, size in cases}
        return measure_cases(library, setup, {title: case for title, case in titled.items() if pattern.search(title)})
    return Group(name, measure)


def lifetime(ranks: int) -> Group:
    # Each row's argument of time_start_and_exit.c, and the two times that it lies between.
    rows = {"start to exit": ("start", "began", "exited"), "crash to exit": ("crash", "killed", "exited"),
            "SIGKILL to recovered, just after start-up": ("recover", "killed", "recovered"),
            "SIGKILL to recovered, after a wait of 0.3 s": ("recover_late", "killed", "recovered")}

    def measure(library: Library, pattern: re.Pattern[str]) -> Samples:
        samples = {}
        for title, (argument, start, end) in rows.items():
            survives = end == "recovered"
            # MPICH's launcher cannot keep survivors. Open MPI may hang after recovering, so the exit is not awaited.
            if pattern.search(title) and not (survives and library.kind == "MPICH"):
                numbers = library.run(Setup(ranks, survives=survives), "time_start_and_exit", argument, deadline=20,
                                      until=end if survives else "")
                if start in numbers and end in numbers:
                    samples[title] = [numbers[end][-1] - numbers[start][-1]]
        return samples
    return Group(f"job of {ranks}", measure)


def footprint(library: Library) -> Samples:
    numbers = library.run(Setup(), "time_start_and_exit", "idle", deadline=60)
    titles = {"away": "processor time in 1 s outside MPI", "blocked": "processor time in 1 s of MPI_Recv",
              "memory": "memory after MPI_Init"}
    return {title: numbers[name] for name, title in titles.items() if name in numbers}


def matching(library: Library) -> Samples:
    """How the time for a message grows with the queues. It compares Exeunt with itself."""
    cases = {f"message, of {count:,} {kind}": f"{kind}:{count}"
             for kind in ("posted", "unexpected") for count in (10000, 100000)}
    return measure_cases(library, Setup(), cases) if library.kind == "Exeunt" else {}


def translation(library: Library) -> Samples:
    """What the translation of MPICH's ABI costs. It compares Exeunt with itself."""
    if library.kind != "Exeunt":
        return {}
    programs = {"natively": "time_operations", "translated": library.build_for_mpich_abi("time_operations")}
    samples: Samples = {}
    for way, program in programs.items():
        cases = {f"{title_of(kind, 8)}, {way}": f"{kind}:8" for kind in ("latency", "stream", "allreduce")}
        samples |= measure_cases(library, Setup(), cases, program)
    return samples


MESSAGES = [("latency", 8), ("latency", 16 * KIB), ("latency", MIB), ("stream", 8)]
COLLECTIVES = [("allreduce", 8), ("allreduce", MIB), ("alltoall", 4 * KIB)]
WINDOWS = [("put", 8), ("get", 8), ("get+created", MIB)]
FILES = [("write_all+blocks", 4 * MIB), ("write_at+doubles", 20000 * 8), ("iwrite_all+doubles", 20000 * 8)]
TABLE = [
    operations("one host", Setup(), [*MESSAGES, *COLLECTIVES, *WINDOWS, *FILES]),
    operations("8 ranks", Setup(8), COLLECTIVES),
    operations("TCP", Setup(tcp=True), MESSAGES + COLLECTIVES),
    operations("RDM", Setup(tcp=True, rdm=True), MESSAGES),
    operations("continue", Setup(survives=True), [("latency", 8), ("allreduce", 8), ("agree", 4)]),
    operations("continue, 8 ranks", Setup(8, survives=True), [("allreduce", 8), ("agree", 4)]),
    lifetime(2), lifetime(4), lifetime(16),
    whole("matching", matching),
    whole("MPICH's ABI", translation),
    whole("idle rank", footprint),
    whole("checkpoints, one host", lambda library: checkpoint_cases.saves(library, hosts=1)),
    whole("checkpoints, two hosts", lambda library: checkpoint_cases.saves(library, hosts=2)),
    whole("checkpoints, restart", checkpoint_cases.recovery),
    whole("checkpoints, no failure", checkpoint_cases.undisturbed),
]


def sweep(name: str, setup: Setup) -> list[Group]:
    return [operations(f"{name} {kind}", setup, [(kind, 4 ** power) for power in range(least, 14)])
            for kind, least in (("latency", 0), ("strided", 2), ("bcast", 0), ("allreduce", 2), ("allgather", 0),
                                ("alltoall", 0))]


SWEEP = sweep("one host", Setup()) + sweep("TCP", Setup(tcp=True))
FAMILIES = [*(operations(f"one host {family}", Setup(), cases) for family, cases in family_cases.ONE_HOST.items()),
            operations("8 ranks collectives", Setup(8), family_cases.COLLECTIVES),
            *(operations(f"TCP {family}", Setup(tcp=True), cases) for family, cases in family_cases.TCP.items())]
