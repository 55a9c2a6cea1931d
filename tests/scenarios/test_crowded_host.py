"""Many ranks on one host. HOST_RANKS makes the all-to-all larger, and MANY_TO_ONE_RUNS adds random runs."""

import os

import pytest

MIB = 1 << 20


def costs(outcome):
    """The most descriptors that a rank has, and the most bytes of shared memory."""
    descriptors, memory = zip(*(map(int, line.split()) for line in outcome.lines))
    return max(descriptors), max(memory)


# Rules: LIMIT-10
@pytest.mark.unsanitized
def test_a_rank_needs_3_mib_and_32_descriptors_for_all_its_local_peers(mpi):
    outcome = mpi.passes(int(os.environ.get("HOST_RANKS", 48)), "crowded_host", "all_to_all", deadline=300,
                         env={"EXEUNT_TRANSPORT": "auto"})
    descriptors, memory = costs(outcome)
    assert descriptors <= 32 and 0 < memory <= 3 * MIB


@pytest.mark.unsanitized
def test_ranks_connect_although_few_descriptors_may_be_in_transit(mpi):
    """The kernel holds a user's descriptors in transit to the sender's limit, unless that has these capabilities."""
    plain_user = ["setpriv", "--bounding-set=-sys_resource,-sys_admin"] if os.geteuid() == 0 else []
    words = [mpi.mpiexec, "-n", 24, *plain_user, "prlimit", "--nofile=32", mpi.program("crowded_host"), "all_to_all"]
    outcome = mpi.command(words, env={"BYTES": "8", "EXEUNT_TRANSPORT": "auto"}).finish()
    assert (outcome.status, outcome.stderr, len(outcome.lines)) == (0, "", 24)


# Rules: LIMIT-11, FAIL-6
@pytest.mark.parametrize("seed", range(int(os.environ.get("MANY_TO_ONE_RUNS", 6))))
def test_senders_that_are_frozen_or_killed_at_random_harm_no_other(mpi, seed):
    """With 3 ranks on a larger machine, senders copy halves. With 2 polled peers, most use the doorbell."""
    options = ["--failure-timeout", "off", "--shm-polled-peers", [2, 32][seed % 2], "--transport", "auto"]
    outcome = mpi.recovers([3, 8, 12][seed % 3], "crowded_host", "many_to_one", options=options,
                           env={"SEED": str(seed)})
    assert outcome.lines == ["received all"]


# Rules: FAIL-17
@pytest.mark.unsanitized
def test_a_rank_that_waits_for_a_processor_has_not_failed(mpi):
    if os.geteuid() != 0 and not os.environ.get("CI"):
        pytest.skip("a thread needs root to leave SCHED_IDLE")
    job = mpi.start(2, "crowded_host", "starve_the_service_thread",
                    options=["--failure-timeout", "200ms", "--events", "log"])
    log = mpi.folder / "log"
    mpi.until(lambda: log.exists() and log.read_text().count('"accuse"') >= 2 or job.process.poll() is not None)
    (mpi.folder / "rest").touch()
    outcome = job.finish()
    assert (outcome.status, outcome.stderr) == (0, "")


# Rules: FAIL-17
@pytest.mark.unsanitized
def test_a_rank_that_runs_again_before_its_accusation_arrives_has_not_failed(mpi):
    """In virtual time, it is accused after 1 s, runs after 1.5 s, and mpiexec reads the accusation after 1.7 s."""
    mpi.passes(2, "crowded_host", "hold_up_rank_1", options=[
        "--deterministic", "--failure-timeout", "1s", "--events", "log",
        "--inject", "freeze-launcher rank=0 at=MPI_Bcast for=1700ms"])
    assert any(event["event"] == "accuse" for event in mpi.events("log"))


@pytest.mark.parametrize("setting, value", [("shm-eager-limit", "1"), ("shm-split-copy", "1"), ("spin-time", "0"),
                                            ("yield-time", "0"), ("shm-far-core-time", "0")])
def test_a_threshold_changes_no_result(mpi, setting, value):
    mpi.passes(2, "crowded_host", "all_to_all", options=[f"--{setting}", value],
               env={"BYTES": "40000", "ROUNDS": "200"})


def test_the_eager_limits_decide_whether_a_send_waits_for_its_receive(mpi):
    limits = ["--shm-eager-limit", "200000", "--shm-oversubscribed-eager-limit", "200000", "--transport", "auto"]
    mpi.passes(2, "crowded_host", "send_before_receiving", options=limits)


def test_an_eager_limit_beyond_the_largest_is_refused(mpi):
    outcome = mpi.act(2, "init finalize", options=["--shm-eager-limit", "2000000", "--transport", "auto"])
    assert outcome.status == 1 and "at most 1048576 bytes" in outcome.stderr


@pytest.mark.parametrize("size", ["1024", "1310720"])
def test_the_smallest_and_the_largest_ring_change_no_result(mpi, size):
    options = ["--shm-ring-bytes", size, "--shm-oversubscribed-ring-bytes", size, "--transport", "auto"]
    mpi.passes(2, "crowded_host", "all_to_all", options=options, env={"BYTES": "30000", "ROUNDS": "100"})


@pytest.mark.parametrize("setting, size", [("shm-ring-bytes", "1023"), ("shm-oversubscribed-ring-bytes", "1310721")])
def test_a_ring_that_is_too_small_or_too_large_is_refused(mpi, setting, size):
    outcome = mpi.act(2, "init finalize", options=[f"--{setting}", size, "--transport", "auto"])
    assert outcome.status == 1 and "from 1024 to 1310720 bytes" in outcome.stderr
