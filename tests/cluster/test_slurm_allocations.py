"""What mpiexec makes of a Slurm allocation: its GPUs, its one step, and its components."""

import ctypes
import os
import re
import socket
import struct
from pathlib import Path

import pytest

NOTICE = "srun: cluster configuration lacks support for cpu binding\n"
SYS_PIDFD_GETFD = 438
SHOW = "sh -c 'echo $EXEUNT_RANK $(hostname) {}'"


def batch(mpi, *options, script):
    """Starts a job whose script is that text. salloc would leave mpiexec on the head, which is no node."""
    (mpi.folder / "job").write_text(f"#!/bin/sh\n{script}\necho status $?\n")
    job = mpi.command(["sbatch", "--parsable", "-o", "out", *options, "job"])
    job.process.wait(60)
    return job


def output(mpi):
    return (mpi.folder / "out").read_text().replace(NOTICE, "") if (mpi.folder / "out").exists() else ""


def finish(mpi, job):
    mpi.until(lambda: "status " in output(mpi))
    job.finish(orphans=True)
    return sorted(output(mpi).splitlines())


def allocate(mpi, options, *words):
    # srun forks a process that watches it, and that exits only after it.
    outcome = mpi.command(["salloc", "-Q", *options.split(), mpi.mpiexec, *words]).finish(orphans=True)
    assert (outcome.status, outcome.stderr.replace(NOTICE, "")) == (0, "")
    return sorted(outcome.lines)


def test_each_node_keeps_the_gpus_that_slurm_gave_it_and_all_are_in_one_step(mpi, slurm):
    other = re.search(r"\d+", slurm.slurm("sh", "-c", "salloc --no-shell -w n1 --mem=100 --gres=gpu:2 2>&1")).group()
    show = SHOW.format("$CUDA_VISIBLE_DEVICES $SLURM_STEP_ID $SLURM_PROCID $SLURM_LOCALID $SLURM_NTASKS $OWN")
    forced = SHOW.format("forced $CUDA_VISIBLE_DEVICES")
    job = batch(mpi, "-N", 2, "-n", 3, "--gres=gpu:2", "--mem-per-cpu=100", "--export=NONE",
                script=f"export OWN=kept SLURM_CONF={slurm.env['SLURM_CONF']}; {mpi.mpiexec} {show} && "
                       f"{mpi.mpiexec} -genv CUDA_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES -n 2 -ppn 1 {forced}")
    assert finish(mpi, job) == ["0 n1 2,3 0 0 0 3 kept", "0 n1 forced 2,3", "1 n1 2,3 0 1 1 3 kept", "1 n2 forced 2,3",
                                "2 n2 0,1 0 2 0 3 kept", "status 0"]
    slurm.slurm("scancel", other)


@pytest.mark.parametrize("options, gpus", [
    ("-N 2 --gpus=6", ["n1 0,1,2,3", "n2 0,1"]),
    ("-N 2 --gpus=8 --ntasks-per-gpu=1", [f"n{node} {gpu}" for node in (1, 2) for gpu in range(4)]),
    ("-N 2 --gpus-per-node=2 --ntasks-per-gpu=2", ["n1 0", "n1 0", "n1 1", "n1 1", "n2 0", "n2 0", "n2 1", "n2 1"]),
    ("-N 2 --ntasks-per-node=2 --gpus-per-task=2", ["n1 0,1", "n1 2,3", "n2 0,1", "n2 2,3"]),
    ("-N 2 --ntasks-per-node=2 --gpus-per-task=1 --gpu-bind=none", ["n1 0,1", "n1 0,1", "n2 0,1", "n2 0,1"])])
def test_requests_for_gpus_launch(mpi, slurm, options, gpus):
    lines = allocate(mpi, options, "sh", "-c", "echo $EXEUNT_RANK $(hostname) $CUDA_VISIBLE_DEVICES")
    assert [line.split(" ", 1)[1] for line in lines] == gpus


def reset_connections_at_exit(pid):
    """As a node does that has rebooted. A process that is only killed closes them in order."""
    process = os.pidfd_open(pid)
    for path in Path(f"/proc/{pid}/fd").iterdir():
        copy = ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, int(path.name), 0) if path.is_socket() else -1
        if copy >= 0:
            with socket.socket(fileno=copy) as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    os.close(process)


# Rules: FAIL-16
@pytest.mark.parametrize("loss", ["agent", "slurmstepd", "node"])
def test_the_step_outlives_the_loss_of_a_node(mpi, slurm, loss):
    """The variable does what a site's KillOnBadExit does."""
    job = batch(mpi, "-N", 2, "--ntasks-per-node", 2, "--no-kill",
                script="SLURM_KILL_BAD_EXIT=1 mpiexec --on-failure continue --failure-timeout 2s "
                       "--events log ring_traffic")
    mpi.until(lambda: output(mpi).count("pid") == 4)
    if loss == "node":
        slurm.slurm("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=test")
    daemons = [pid for pid, words in slurm.processes("n2").items() if words.startswith("slurmstepd")]
    agents = [pid for pid, words in slurm.processes("n2").items() if "--agent" in words]
    if loss == "slurmstepd":
        reset_connections_at_exit(*daemons)
    slurm.kill(agents if loss == "agent" else daemons + agents)
    try:
        mpi.until(lambda: output(mpi).count("size 2") == 2 or "status" in output(mpi))
        (mpi.folder / "stop").touch()
        lines = finish(mpi, job)
        assert "status 0" in lines, lines
        assert [event["host"] for event in mpi.events("log") if event["event"] == "host-lost"] == ["n2"]
    finally:
        if loss == "node":
            slurm.slurm("sh", "-c", "scontrol update NodeName=n2 State=RESUME || true")  # it may be back already


def test_a_heterogeneous_job_runs_whole(mpi, slurm):
    show = SHOW.format("${CUDA_VISIBLE_DEVICES:-none} ${SLURM_CPUS_PER_TASK:-1}")
    job = batch(mpi, "-w", "n1", "-n", 2, "--gpus-per-task=1", ":", "-w", "n2", "-n", 2, "-c", 2,
                script=f"mpiexec {show} && mpiexec run_script init barrier finalize")
    assert finish(mpi, job) == ["0 n1 0 1", "1 n1 1 1", "2 n2 none 2", "3 n2 none 2", "status 0"]
