"""Checkpoints and restarts, with the 8 ranks of 64 MiB of time_checkpoints.c."""

from statistics import median

from installed_mpi import Library, Samples, Setup

RANKS = 8


def saves(library: Library, hosts: int) -> Samples:
    """It compares Exeunt with what the machine needs to move the data once."""
    numbers = library.run(Setup(RANKS, hosts=hosts), "time_checkpoints", "save") if library.kind == "Exeunt" else {}
    if "kept" not in numbers:
        return {}
    name, title, copies = ("memcpy", "memcpy", 1) if hosts == 1 else ("sendrecv", "MPI_Sendrecv", 2)
    return {"each of the first two saves": numbers["first"], "save": numbers["save"], title: numbers[name],
            f"ratio of a save to {title}": [median(numbers["save"]) / median(numbers[name])],
            "ratio of the memory for a copy to the data": [numbers["kept"][0] / copies]}


def recovery(library: Library) -> Samples:
    """Another MPI has to end, to be started again, and to read files."""
    title = "SIGKILL to computing again"
    if library.kind == "MPICH":
        return {}
    crashed = library.run(Setup(RANKS, restarts=True), "time_checkpoints", "crash", deadline=60)
    if "killed" not in crashed:
        return {}
    if library.kind == "Exeunt":
        return {title: [crashed["resumed"][0] - crashed["killed"][0]]} if "resumed" in crashed else {}
    resumed = library.run(Setup(RANKS), "time_checkpoints", "resume", deadline=60)
    if "resumed" not in resumed:
        return {}
    return {title: [crashed["exited"][0] - crashed["killed"][0] + resumed["resumed"][0] - resumed["began"][0]]}


def undisturbed(library: Library) -> Samples:
    """What --on-failure restart costs a job with no failure and no save. The order cancels a drift of the machine."""
    if library.kind != "Exeunt":
        return {}
    times: dict[bool, list[float]] = {False: [], True: []}
    for restarts in (False, True, True, False):
        numbers = library.run(Setup(RANKS, restarts=restarts), "time_checkpoints", "compute", deadline=60)
        if not numbers:
            return {}
        times[restarts].append(numbers["exited"][0] - numbers["began"][0])
    return {"start to exit under abort": times[False], "start to exit under restart": times[True],
            "ratio of restart to abort": [sum(times[True]) / sum(times[False])]}
