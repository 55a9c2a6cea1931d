"""Each way in which Slurm ends a job, or warns it, leaves a checkpoint."""

import os
import signal
from pathlib import Path


class Batch:
    """A batch job of two ranks, which are ready. It runs in a folder of its own."""

    def __init__(self, mpi, slurm, command, *, nodes=2, options=()):
        self.slurm = slurm
        self.folder = mpi.folder / f"job-{len(mpi.jobs)}"
        self.folder.mkdir()
        self.job = mpi.command(["sbatch", "--parsable", "-o", "out", "-N", nodes, "-n", 2, *options, "--wrap", command],
                               cwd=self.folder, deadline=300)
        self.job.process.wait(60)
        self.number = self.job.stdout.strip()
        self.await_text("ready", 2)
        if nodes == 1:
            slurm.until(self.is_signal_step_running, self.read)

    def read(self, name="out"):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def await_text(self, text, count, name="out"):
        self.slurm.until(lambda: self.read(name).count(text) >= count, self.read)

    def is_signal_step_running(self):
        return any(words.endswith("mpiexec --report-signals ") and not words.startswith("srun")
                   and Path(f"/proc/{pid}/comm").read_text() == "exeunt-signals\n"
                   for pid, words in self.slurm.job_processes().items())

    def cancel(self, *options):
        self.slurm.slurm("scancel", *options, self.number)

    def finish(self):
        self.job.finish(orphans=True)
        assert "lost its agent" not in self.read()
        return self.read()


def check_own_signal_handlers(mpi, slurm, nodes, options, number, status):
    """The checkpoint is held back until mpiexec knows of the signal."""
    batch = Batch(mpi, slurm, f"touch hold; exec mpiexec --events log preempted count {number}", nodes=nodes)
    batch.cancel(*options)
    batch.await_text("saving", 2)
    batch.await_text('"event":"signal"', 1, "log")
    (batch.folder / "hold").unlink()
    output = batch.finish()
    assert (output.count(f"got {number} times 1\n"), output.count("saved")) == (2, 2), output
    events = mpi.events(batch.folder / "log")
    assert ([event["event"] for event in events].count("signal"), events[-1]["status"]) == (1, status)


def check_termination_handlers(mpi, slurm):
    batch = Batch(mpi, slurm, "exec mpiexec preempted handler")
    batch.cancel()
    output = batch.finish()
    assert (output.count("told runtime 143"), output.count("saved")) == (2, 2), output


def check_warning_under_srun(mpi, slurm):
    batch = Batch(mpi, slurm, "EXEUNT_WARN_SIGNAL=USR1 srun --mpi=pmix preempted pending; echo status $?")
    batch.cancel("--signal=USR1")
    output = batch.finish()
    assert output.count("saved at step") == 2 and "status 0" in output, output


# Rules: PREEMPT-2, PREEMPT-5, PREEMPT-7, PREEMPT-9
def test_every_signal_from_slurm_ends_with_a_checkpoint(mpi, slurm):
    """Slurm looks at time limits only every 30 s, so the other cases run while the first waits for that."""
    timed = Batch(mpi, slurm, "mpiexec --warn-signal USR1 preempted pending; echo status $?",
                  options=["--time=60", "--signal=USR1@600"])
    # Only now, or the warning could come before there is a step to get it.
    slurm.slurm("scontrol", "update", f"JobId={timed.number}", "TimeLimit=10")

    check_own_signal_handlers(mpi, slurm, 2, ["--signal=USR1"], 10, 0)
    check_own_signal_handlers(mpi, slurm, 2, ["--signal=TERM"], 15, 143)
    check_own_signal_handlers(mpi, slurm, 2, ["--signal=USR1", "--full"], 10, 0)
    check_own_signal_handlers(mpi, slurm, 2, [], 15, 143)
    check_own_signal_handlers(mpi, slurm, 1, ["--signal=USR1"], 10, 0)
    check_own_signal_handlers(mpi, slurm, 1, [], 15, 143)
    check_termination_handlers(mpi, slurm)
    check_warning_under_srun(mpi, slurm)

    output = timed.finish()
    assert output.count("saved at step") == 2 and "status 0" in output, output


# Rules: PREEMPT-12
def test_a_cancellation_that_also_signals_srun_leaves_the_ranks_their_grace(mpi, slurm):
    """As under SignalChildrenProcesses=yes. An srun that took the signal would kill the step while it saves."""
    batch = Batch(mpi, slurm, "touch hold; exec mpiexec preempted count 15")
    sruns = [pid for pid, words in slurm.job_processes().items() if words.startswith("srun")]
    assert sruns
    for pid in sruns:
        os.kill(pid, signal.SIGTERM)
    batch.cancel()
    batch.await_text("saving", 2)
    (batch.folder / "hold").unlink()
    output = batch.finish()
    assert (output.count("got 15 times 1\n"), output.count("saved")) == (2, 2), output
