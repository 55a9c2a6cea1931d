"""What is measured. A group is one job, and gives samples for each of its rows."""

from dataclasses import dataclass
from typing import Callable

import checkpoint_cases
from installed_mpi import CORES, Library, Samples, Setup

KIB, MIB = 1 << 10, 1 << 20
TITLES = {"latency": "latency", "strided": "strided latency", "stream": "message in a window of 64",
          "write": "strided collective write"}


@dataclass
class Group:
    name: str
    measure: Callable[[Library], Samples]


def size_text(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB" if size >= KIB else f"{size} B"


def measure_cases(library: Library, setup: Setup, cases: dict[str, str], program: str = "time_operations") -> Samples:
    """`cases` has an argument of time_operations.c for each title."""
    numbers = library.run(setup, program, *cases.values())
    return {title + suffix: numbers[f"{case}/{cores}"] for title, case in cases.items()
            for cores, suffix in (("any", ""), ("near", " (near)"), ("far", " (far)")) if f"{case}/{cores}" in numbers}


def operations(name: str, setup: Setup, cases: list[tuple[str, int]]) -> Group:
    def measure(library: Library) -> Samples:
        # MPICH never yields its core, so with more ranks than cores each step takes a time slice.
        if library.kind == "MPICH" and (setup.survives or setup.ranks > CORES):
            return {}
        if setup.rdm and (library.kind == "Open MPI" or not library.libfabric_of_mpich):
            return {}
        return measure_cases(library, setup, {f"{TITLES.get(kind, kind)}, {size_text(size)}": f"{kind}:{size}"
                                              for kind, size in cases})
    return Group(name, measure)


def lifetime(ranks: int) -> Group:
    def measure(library: Library) -> Samples:
        runs = [("start to exit", "began", "exited", library.run(Setup(ranks), "time_start_and_exit", deadline=60)),
                ("crash to exit", "killed", "exited",
                 library.run(Setup(ranks), "time_start_and_exit", "crash", deadline=30))]
        # MPICH's launcher cannot keep survivors. Open MPI may hang after recovering, so the exit is not awaited.
        if library.kind != "MPICH":
            runs.append(("SIGKILL to recovered", "killed", "recovered", library.run(
                Setup(ranks, survives=True), "time_start_and_exit", "recover", deadline=20, until="recovered")))
        return {title: [numbers[end][-1] - numbers[start][-1]] for title, start, end, numbers in runs
                if start in numbers and end in numbers}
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
        cases = {f"{TITLES.get(kind, kind)}, 8 B, {way}": f"{kind}:8" for kind in ("latency", "stream", "allreduce")}
        samples |= measure_cases(library, Setup(), cases, program)
    return samples


MESSAGES = [("latency", 8), ("latency", 16 * KIB), ("latency", MIB), ("stream", 8)]
COLLECTIVES = [("allreduce", 8), ("allreduce", MIB), ("alltoall", 4 * KIB)]
TABLE = [
    operations("one host", Setup(), [*MESSAGES, *COLLECTIVES, ("put", 8), ("get", 8), ("write", 4 * MIB)]),
    operations("8 ranks", Setup(8), COLLECTIVES),
    operations("TCP", Setup(tcp=True), MESSAGES + COLLECTIVES),
    operations("RDM", Setup(tcp=True, rdm=True), MESSAGES),
    operations("continue", Setup(survives=True), [("latency", 8), ("allreduce", 8), ("agree", 4)]),
    operations("continue, 8 ranks", Setup(8, survives=True), [("allreduce", 8), ("agree", 4)]),
    lifetime(2), lifetime(4), lifetime(16),
    Group("matching", matching),
    Group("MPICH's ABI", translation),
    Group("idle rank", footprint),
    Group("checkpoints, one host", lambda library: checkpoint_cases.saves(library, hosts=1)),
    Group("checkpoints, two hosts", lambda library: checkpoint_cases.saves(library, hosts=2)),
    Group("checkpoints, restart", checkpoint_cases.recovery),
    Group("checkpoints, no failure", checkpoint_cases.undisturbed),
]


def sweep(name: str, setup: Setup) -> list[Group]:
    return [operations(f"{name} {kind}", setup, [(kind, 4 ** power) for power in range(least, 14)])
            for kind, least in (("latency", 0), ("strided", 2), ("bcast", 0), ("allreduce", 2), ("allgather", 0),
                                ("alltoall", 0))]


SWEEP = sweep("one host", Setup()) + sweep("TCP", Setup(tcp=True))
