"""Whole jobs under the detector of deadlocks. The jobs of one test run side by side, since they mostly sleep."""

import re
import signal

import pytest

# A wait of this length gives the detector, which needs about 1.3 s, the time to be wrong.
DELAY_MS = 3000
PAIR = "rank 0 waits for rank 1, which waits for rank 0"
CONTINUE = ["--on-failure", "continue"]
PLACEMENTS = pytest.mark.parametrize("placement", [[], ["--virtual-hosts", 2]], ids=["one_host", "two_hosts"])


def cycle_of(outcome):
    return re.findall(r"deadlock: (.*)", outcome.stderr)


# Rules: DEADLOCK-1, DEADLOCK-2, DEADLOCK-3, CHECK-5
@PLACEMENTS
def test_a_deadlock_terminates_the_job_and_its_cycle_is_named(mpi, placement):
    cases = {
        "receive_first": (4, [], PAIR),
        "wrong_tag": (2, [], PAIR),
        "long_sends": (3, [], "rank 0 waits for rank 1, which waits for rank 2, which waits for rank 0"),
        "wildcards": (3, [], PAIR),
        "skipped_barrier": (2, [], PAIR),
        "beside_a_busy_rank": (3, [], PAIR),
        "crossed_locks": (2, [], PAIR),
        "lock_in_lock_all": (4, [], "rank 1 waits for rank 3, which waits for rank 1"),
        "lock_all_in_lock": (4, [], "rank 1 waits for rank 3, which waits for rank 1"),
        "blocked_threads": (2, [], PAIR),
        "handled_errors": (3, [], PAIR),
        "after_a_failure": (3, CONTINUE, PAIR),
        "send_before_barrier": (2, ["--check"], PAIR),
        "parent_and_child": (1, [], "rank 0 waits for rank 0 of world 1, which waits for rank 0"),
    }
    jobs = {name: mpi.start(ranks, "deadlocks", name, options=[*placement, *options])
            for name, (ranks, options, _) in cases.items()}
    for name, job in jobs.items():
        outcome = job.finish()
        assert (outcome.status, cycle_of(outcome)) == (124, [cases[name][2]]), name


# Rules: DEADLOCK-4, DEADLOCK-5, DEADLOCK-6
@PLACEMENTS
def test_a_job_that_can_go_on_is_left_alone(mpi, placement):
    cases = {
        "late_wildcard": (3, [], 0),
        "late_waitany": (3, [], 0),
        "background_collective": (4, [], 0),
        "late_thread": (2, [], 0),
        "late_revocation": (3, [], 0),
        "pending_alarm": (2, [], 3),
        "pending_timer": (2, [], 3),
        "receive_first": (3, ["--inject", f"quit rank=2 status=5 time={DELAY_MS}ms"], 5),
        "send_before_barrier": (2, [], 0),
        "open_port": (2, ["--timeout", f"{DELAY_MS}ms"], 124),
    }
    jobs = {name: mpi.start(ranks, "deadlocks", name, DELAY_MS, options=[*placement, *options])
            for name, (ranks, options, _) in cases.items()}
    for name, job in jobs.items():
        outcome = job.finish()
        assert (outcome.status, cycle_of(outcome)) == (cases[name][2], []), name


# Rules: DEADLOCK-6
def test_a_rank_may_wait_for_another_job_or_under_a_debugger(mpi):
    traced = mpi.command([mpi.mpiexec, "--timeout", f"{DELAY_MS}ms", "-n", 2, "strace", "-o", "/dev/null",
                          mpi.program("deadlocks"), "receive_first"])
    server = mpi.start(2, "deadlocks", "server")
    port = server.await_output("port ").split(maxsplit=1)[1].strip()
    client = mpi.start(1, "deadlocks", "revoking_client", DELAY_MS, env={"PORT": port})
    for job in (server, client):
        outcome = job.finish()
        assert (outcome.status, outcome.stderr) == (0, "")
    outcome = traced.finish()
    assert "time limit" in outcome.stderr and not cycle_of(outcome)


# Rules: DEADLOCK-8
def test_ranks_may_wait_for_each_other_until_another_quits(mpi):
    stuck = mpi.start(2, "wait_for_quit", DELAY_MS)
    for job in [mpi.start(3, program, DELAY_MS) for program in ("wait_for_quit", "wait_for_profiled_quit")]:
        outcome = job.finish()
        assert (outcome.status, outcome.stderr) == (0, "")
    outcome = stuck.finish()
    assert (outcome.status, cycle_of(outcome)) == (124, [PAIR])


# Rules: DEADLOCK-2
def test_the_verdict_shows_the_calls_of_the_deadlocked_ranks_only(mpi):
    outcome = mpi.run(3, "deadlocks", "beside_a_busy_rank")
    assert sorted(re.findall(r"is in (MPI_\w+)", outcome.stderr)) == ["MPI_Recv", "MPI_Waitall"]
    assert "is computing" not in outcome.stderr and "2 ranks are deadlocked" in outcome.stderr


# Rules: DEADLOCK-7
def test_warn_and_off_keep_the_job_running(mpi):
    unwatched = mpi.start(2, "deadlocks", "receive_first",
                          options=["--on-deadlock", "off", "--timeout", f"{DELAY_MS}ms"])
    watched = mpi.command(["sh", "-c", 'exec "$@" 2>&1', "sh", mpi.mpiexec, "--on-deadlock", "warn", "-n", 2,
                           mpi.program("deadlocks"), "receive_first"])
    watched.await_output("is in MPI_Recv")
    outcome = unwatched.finish()
    assert "time limit" in outcome.stderr and not cycle_of(outcome)
    watched.process.send_signal(signal.SIGTERM)
    outcome = watched.finish()
    assert outcome.status == 128 + signal.SIGTERM and outcome.stdout.count(PAIR) == 1
