"""Ranks exit with full pipes while nobody reads mpiexec's output."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

LINES = 900  # of 1 KiB, from each rank


def start_and_await_exits(mpi, ranks, case, *options, exits=None):
    """Returns the job, and its output, of which nothing has been read."""
    os.mkfifo(mpi.folder / "pipe")
    job = mpi.command(["sh", "-c", 'exec "$@" >pipe', "-", mpi.mpiexec, "--events", "log", *options, "-n", ranks,
                       mpi.program("full_pipes"), case])
    output = open(mpi.folder / "pipe")
    log = mpi.folder / "log"
    mpi.until(lambda: log.exists() and log.read_text().count('"event":"exit"') >= (exits or ranks)
              or job.process.poll() is not None)
    return job, output


def read_words(output):
    with output:
        return [line.split() for line in output]


def assert_is_complete(lines, ranks):
    numbers = {rank: [] for rank in range(ranks)}
    for *_, rank, number in lines:
        numbers[int(rank)].append(int(number))
    assert numbers == {rank: list(range(LINES)) for rank in range(ranks)}


# Rules: LIMIT-15
@pytest.mark.unsanitized
@pytest.mark.parametrize("options", [[], ["--virtual-hosts", 4, "--agent-fan-out", 2]], ids=["star", "tree"])
def test_the_agents_hold_the_output_of_ranks_that_have_exited(mpi, options):
    ranks = 40
    job, output = start_and_await_exits(mpi, ranks, "fill", *options)
    kib = int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{job.process.pid}/status").read_text())[1])
    assert_is_complete(read_words(output), ranks)
    outcome = job.finish()
    assert (outcome.status, outcome.stderr) == (0, "") and kib < 24 * 1024


# Rules: LIMIT-15, RESTART-13
@pytest.mark.unsanitized
def test_a_restart_waits_for_the_output_that_is_held(mpi):
    """Each of so many hosts may send only a part of what rank 0 writes."""
    job, output = start_and_await_exits(mpi, 2, "fill_and_fail", "--virtual-hosts", 32, "--map-by", "node",
                                        "--on-failure", "restart")
    time.sleep(0.3)  # for a restart that does not wait to show itself
    lines = read_words(output)
    assert job.finish().status == 0
    assert [attempt for attempt, *_ in lines] == ["0"] * LINES + ["1"]


def test_held_output_has_its_prefix_although_its_world_has_ended(mpi):
    job, output = start_and_await_exits(mpi, 1, "fill_in_children", "--tag-output", exits=13)
    lines = read_words(output)
    assert job.finish().status == 0
    assert_is_complete(lines, 12)
    assert {(line[0], line[-2]) for line in lines} == {(f"[1.{rank}]", str(rank)) for rank in range(12)}


# Rules: LIMIT-15
def test_the_loss_of_output_with_its_host_is_reported(mpi):
    job, output = start_and_await_exits(mpi, 12, "fill")
    agent, = Path(f"/proc/{job.process.pid}/task/{job.process.pid}/children").read_text().split()
    os.kill(int(agent), signal.SIGKILL)
    mpi.until(lambda: '"host-lost"' in (mpi.folder / "log").read_text())
    read_words(output)
    outcome = job.finish()
    assert outcome.status == 1 and "mpiexec: output is missing, since host " in outcome.stderr


@pytest.mark.unsanitized
def test_no_agent_that_holds_output_outlives_mpiexec(mpi):
    job, output = start_and_await_exits(mpi, 12, "fill")
    with output:
        job.process.kill()
        assert job.finish(orphans=True).status == 137
