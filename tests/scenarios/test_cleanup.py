import itertools
import os
import signal
import uuid
from pathlib import Path

import pytest


class Resources:
    """A job that has registered one resource of each kind, and waits for the file `go`."""

    def __init__(self, mpi, *steps):
        self.mpi = mpi
        self.journal = mpi.folder / "journal"
        self.journal.mkdir()
        mpi.env["EXEUNT_JOURNAL_DIR"] = str(self.journal)
        self.name = f"test-{uuid.uuid4().hex}"
        self.job = mpi.start(2, "run_script", "init", f"1@register={self.name}", "barrier", "pid", "await=go", *steps)
        lines = [line.split() for line in self.job.await_output("pid", 2).splitlines()]
        self.ids = next(line[1:] for line in lines if line[0] == "registered")
        self.ranks = {int(line[2]) for line in lines if line[1] == "pid"}

    def left(self):
        tables = [Path("/proc/sysvipc", kind).read_text().splitlines() for kind in ("shm", "sem", "msg")]
        return [*(any(row.split()[1] == number for row in rows) for rows, number in zip(tables, self.ids)),
                (self.mpi.folder / "scratch").exists(), Path("/dev/shm", self.name).exists(),
                bool(os.listdir(self.journal))]

    def kill(self, order):
        front = self.job.process.pid
        pids = {"front": {front}, "ranks": self.ranks, "agent": set(self.job.processes()) - self.ranks - {front}}
        for name in order:
            for pid in pids[name]:
                self.mpi.kill(pid, signal.SIGKILL)
            self.job.await_exit(pids[name])
        self.job.finish(orphans=True)

    def kill_all_at_once(self):
        # The front end goes last: its death would orphan the others' process group, which wakes them.
        pids = sorted(self.job.processes(), key=lambda pid: pid == self.job.process.pid)
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                self.mpi.kill(pid, number)
        self.job.finish(orphans=True)

    def sweep(self):
        return self.mpi.command([self.mpi.mpiexec, "--sweep"]).finish()


# Rules: CLEAN-3, CLEAN-5
@pytest.mark.parametrize("ending", ["finalize", "quit=0", "abort=1", "raise=9"])
def test_registered_resources_go_with_the_job(mpi, ending):
    resources = Resources(mpi, ending)
    assert [path.stat().st_mode & 0o77 for path in resources.journal.iterdir()] == [0]
    (mpi.folder / "go").touch()
    resources.job.finish()
    assert not any(resources.left()) and (mpi.folder / "kept").exists()


@pytest.mark.parametrize("order", itertools.permutations(["front", "agent", "ranks"]))
def test_no_order_of_killing_defeats_the_sweep(mpi, order):
    resources = Resources(mpi)
    resources.kill(order)
    assert resources.sweep().status == 0 and not any(resources.left())


# Rules: CLEAN-4, CLEAN-6
@pytest.mark.parametrize("sweeper", ["sweep", "job"])
def test_what_nobody_was_left_to_remove_is_swept_later(mpi, sweeper):
    resources = Resources(mpi)
    assert resources.sweep().stdout == "" and all(resources.left())
    resources.kill_all_at_once()
    assert all(resources.left())
    assert (resources.sweep() if sweeper == "sweep" else mpi.act(1, "init finalize")).status == 0
    assert not any(resources.left())
