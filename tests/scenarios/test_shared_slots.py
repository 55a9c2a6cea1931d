"""Collectives through the slots of a host, and the settings that choose among the algorithms."""

import pytest

# A flat tree, whatever the processors; one with several levels; and one on each of two hosts.
FLAT = ["--coll-slot-fan-in", 16]
DEEP = ["--coll-oversubscribed-max-ranks", 1, "--coll-slot-fan-in", 2]
trees = pytest.mark.parametrize("options", [FLAT, DEEP, [*DEEP, "--virtual-hosts", 2]],
                                ids=["flat", "deep", "two hosts"])


@pytest.mark.parametrize("fan_in, copies", [(8, 10), (1, 0)])
def test_a_bcast_is_written_once_for_all_its_readers(mpi, fan_in, copies):
    options = ["--transport", "auto", "--coll-slot-fan-in", fan_in]
    assert int(mpi.passes(4, "shared_slots", "print_slots_of_ten_bcasts", options=options).stdout) == copies


@trees
def test_collectives_go_on_in_order_when_the_slots_run_out(mpi, options):
    mpi.passes(6, "shared_slots", "root_runs_ahead", "communicators_share_the_slots", options=options)


@pytest.mark.threads
@trees
def test_threads_that_sleep_are_woken_by_a_publication(mpi, options):
    # The search for deadlocks would wake them each second.
    mpi.passes(5, "shared_slots", "threads_sleep_and_are_woken", options=[*options, "--on-deadlock", "off"])


# Rules: FAIL-6
def test_a_publication_outlives_its_writer(mpi):
    mpi.passes(4, "shared_slots", "root_quits_before_the_others_read")


def test_a_publication_that_is_too_long_is_an_error(mpi):
    mpi.passes(4, "shared_slots", "a_publication_that_is_too_long_is_an_error")


# Rules: DEADLOCK-1
def test_publications_that_nobody_reads_do_not_hide_a_deadlock(mpi):
    outcome = mpi.run(3, "shared_slots", "deadlock")
    assert outcome.status == 124 and "MPI_Allreduce" in outcome.stderr and "MPI_Recv" in outcome.stderr


@pytest.mark.parametrize("options", [
    [*DEEP, "--coll-slot-exchange-max-bytes", 8, "--coll-slot-chunk-bytes", 20000],
    ["--coll-oversubscribed-max-ranks", 1, "--coll-slot-fan-in", 16, "--coll-slot-chunk-bytes", 1000],
    ["--coll-slot-fan-in", 1],
    ["--virtual-hosts", 3, "--map-by", "node", "--coll-alltoall-bruck-min-ranks", 3,
     "--coll-allgather-ring-min-bytes", 9000],
    ["--virtual-hosts", 4, *DEEP, "--coll-alltoall-bruck-min-ranks", 3, "--coll-exchange-batch-ranks", 2],
], ids=["deep tree", "small chunks", "no slots", "hosts in turn", "uneven hosts"])
def test_collectives_agree_with_a_model_under_other_thresholds(mpi, options):
    mpi.passes(11, "collectives", options=options)


def test_ranks_whose_thresholds_differ_use_the_defaults(mpi):
    program = mpi.program("collectives")
    last_rank = ["-n", 1, "env", "EXEUNT_COLL_SLOT_FAN_IN=1", program]
    outcome = mpi.command([mpi.mpiexec, "-n", 9, program, ":", *last_rank]).finish()
    assert outcome.status == 0
    assert outcome.stderr.startswith("exeunt: rank 9 ignores its EXEUNT_COLL_ settings")
    assert outcome.stderr.count("\n") == 1
