"""mpiexec --check. Either side of a mismatch may report it, so the sides are looked for one by one."""

import re

import pytest

CHECK = ["--check"]


def assert_reports(outcome, *patterns):
    findings = [line for line in outcome.stderr.splitlines() if "--check: " in line]
    assert outcome.status == 1, outcome.stderr
    assert any(all(re.search(pattern, line) for pattern in patterns) for line in findings), outcome.stderr


def reports(mpi, ranks, case, *patterns):
    # Some mistakes are deadlocks too, which mpiexec could report first on a busy machine.
    outcome = mpi.run(ranks, "checked_calls", case, options=CHECK, env={"EXEUNT_ON_DEADLOCK": "off"})
    assert_reports(outcome, *patterns)


# Rules: CHECK-1, CHECK-2
@pytest.mark.parametrize("case, difference, rank_1, other", [
    ("barrier_against_allreduce", "functions", "MPI_Barrier", "MPI_Allreduce"),
    ("constructor_against_barrier", "functions", "MPI_Comm_dup", "MPI_Barrier"),
    ("blocking_against_nonblocking", "functions", "MPI_Barrier", "MPI_Ibarrier"),
    ("broadcast_of_the_root_alone", "functions", "MPI_Ibcast", "MPI_Finalize"),
    ("root", "roots", "MPI_Bcast with root 1", "MPI_Bcast with root 0"),
    ("nonblocking_operation", "operations", "MPI_Iallreduce with MPI_MAX", "MPI_Iallreduce with MPI_SUM")])
def test_collectives_that_differ_are_named(mpi, case, difference, rank_1, other):
    reports(mpi, 4, case, f"the {difference} of collective 1 on MPI_COMM_WORLD differ", f"rank 1 calls {rank_1}",
            f"rank [02] calls {other}")


# Rules: CHECK-2
def test_the_groups_of_an_intercommunicator_must_agree_on_the_root(mpi):
    reports(mpi, 4, "intercomm_root", "the roots of collective 1 on inter differ", "with root 1",
            "rank 1 calls MPI_Bcast with root MPI_ROOT|rank 3 calls MPI_Bcast with root MPI_PROC_NULL")


# Rules: CHECK-3
@pytest.mark.parametrize("case, rank_1", [
    ("persistent_type", "MPI_Bcast_init with 4 bytes of MPI_FLOAT"),
    ("longer_broadcast", "MPI_Bcast with 8 bytes of MPI_INT"),
    ("own_block", "MPI_Allgather with 4 bytes of MPI_FLOAT to send to itself"),
    ("gatherv_count", "MPI_Gatherv with no data"),
    ("scatterv_type", "MPI_Scatterv with 4 bytes of MPI_FLOAT"),
    ("alltoallw_type", "MPI_Alltoallw with 4 bytes of MPI_FLOAT"),
    ("neighbor_type", "MPI_Neighbor_alltoall with 4 bytes of MPI_FLOAT"),
    ("intercomm_type", "MPI_Allgather with 4 bytes of MPI_FLOAT")])
def test_the_data_of_a_collective_must_match(mpi, case, rank_1):
    reports(mpi, 4, case, "the type signatures of collective", f"rank 1 calls {rank_1}", "with 4 bytes of MPI_INT")


# Rules: CHECK-3
def test_counts_with_the_same_sum_differ(mpi):
    reports(mpi, 4, "reduce_scatter_counts", "rank 1 calls MPI_Reduce_scatter", "with other recvcounts")


# Rules: CHECK-4
@pytest.mark.parametrize("case, sent, received", [
    ("short_message", "4 bytes of MPI_INT", "MPI_FLOAT"),
    ("long_message", "400000 bytes of MPI_INT", "MPI_FLOAT"),
    ("long_message_with_gaps", "400000 bytes of MPI_INT", "mixed types that begin with MPI_DOUBLE"),
    ("order_of_members", "32 bytes of mixed types that begin with MPI_INT", "mixed types"),
    ("buffered_message", "4 bytes of MPI_INT", "MPI_FLOAT"),
    ("replaced_message", "4 bytes of MPI_INT", "MPI_FLOAT")])
def test_a_receive_must_have_the_types_of_its_send(mpi, case, sent, received):
    reports(mpi, 2, case, f"rank 0 sends {sent} with tag 7 on MPI_COMM_WORLD, but rank 1 receives them as {received}")


# Rules: CHECK-5
@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_sends_that_need_buffering_end_the_job(mpi, ranks):
    reports(mpi, ranks, "all_send_first", "work only if they are buffered",
            r"rank \d waits in MPI_Send until rank \d receives tag 7", f"a cycle of {ranks}")


# Rules: CHECK-6
@pytest.mark.parametrize("ranks, case", [
    (1, "unreceived_message"), (2, "unreceived_message"), (2, "message_on_freed_communicator")])
def test_a_message_that_is_never_received_is_named(mpi, ranks, case):
    reports(mpi, ranks, case, "never received: rank 0 has sent 4 bytes with tag 7", f"but rank {ranks - 1} has")


# Rules: CHECK-7
def test_a_request_that_is_left_is_named(mpi):
    reports(mpi, 2, "request_left", "rank 1 has called MPI_Finalize", r"MPI_Irecv \(peer rank 0, tag 7")


# Rules: CHECK-1
def test_the_variable_works_without_mpiexec_and_nothing_is_checked_by_default(mpi):
    words = [mpi.program("checked_calls"), "all_send_first"]
    assert_reports(mpi.command(words, env={"EXEUNT_CHECK": "yes"}).finish(), "work only if they are buffered")
    mpi.passes(2, "checked_calls", "all_send_first", "short_message", "nonblocking_operation", "request_left")


# Rules: CHECK-8
def test_programs_that_come_close_to_the_mistakes_pass(mpi, transport):
    mpi.passes(4, "checked_calls", "matching_messages", "matching_collectives", "nothing_left", options=CHECK)


# Rules: CHECK-8
@pytest.mark.parametrize("ranks, words", [(3, "collectives"), (7, "topologies"),
                                          (6, "communicators intercommunicators")])
def test_correct_programs_pass(mpi, ranks, words):
    mpi.passes(ranks, *words.split(), options=CHECK, deadline=120)
