"""An allocation or a system call fails in one rank: each call in turn, in each collective operation.

programs/failing_system_calls.c checks the data and the later collectives. This file checks how the jobs end."""

import itertools
import re

import pytest

pytestmark = pytest.mark.unsanitized  # the program replaces malloc

CONTINUE = ["--on-failure", "continue"]
RANKS = 4


def starting_with(outcome, word):
    return [line.removeprefix(f"{word} ") for line in outcome.lines if line.startswith(f"{word} ")]


def check_loss(outcome, ranks, victim, reason):
    """The job has lost the victim, for this reason, and the others have returned."""
    assert outcome.status == 0, outcome.stderr
    assert outcome.lines.count("lost a member") + outcome.lines.count("finished") == ranks - 1, outcome.stdout
    [verdict] = [line for line in outcome.stderr.splitlines() if line.startswith("mpiexec:")]
    assert verdict.startswith(f"mpiexec: rank {victim} ") and reason in verdict, outcome.stderr


def sweep(mpi, transport, fault, victim, part):
    """Returns the errors that the ranks got."""
    errors, operation, number = [], 0, 1
    while True:
        outcome = mpi.run(RANKS, "failing_system_calls", fault, victim, part, operation, number, options=CONTINUE,
                          deadline=200,
                          env={"EXEUNT_TRANSPORT": transport})
        errors += starting_with(outcome, "error")
        last = starting_with(outcome, "attempt")[-1]
        print("the last attempt was", last)
        if outcome.lines.count("finished") == RANKS:
            assert (outcome.status, outcome.stderr) == (0, "")
            assert fault == "exhaustion" or starting_with(outcome, "failed")
            return errors
        # Only a lack of memory inside libfabric may cost a rank. A new job takes the next attempt.
        assert transport == "ofi", outcome.stderr
        check_loss(outcome, RANKS, victim, "connection: Cannot allocate memory")
        operation, number = map(int, last.split()[:2])
        operation, number = (operation + 1, 1) if fault == "exhaustion" else (operation, number + 1)


def single_faults(mpi, fault, part, options=()):
    """Yields a job for each call that rank 1 makes, and the system's text for that call's error."""
    for number in itertools.count(1):
        outcome = mpi.run(2, "failing_system_calls", fault, 1, part, 0, number, options=options)
        failed = starting_with(outcome, "failed")
        if not failed:
            assert number > 1 and (outcome.status, outcome.stderr) == (0, "")
            return
        print(number, failed, outcome.stderr)
        yield outcome, failed[0].split(": ")[1]


# Rules: LIMIT-3, LIMIT-4
@pytest.mark.parametrize("transport, victim", [("auto", 0), ("auto", 1), ("ofi", 3)])
def test_collectives_stay_in_step_when_an_allocation_fails(mpi, transport, victim):
    errors = sweep(mpi, transport, "allocation", victim, "collectives")
    text = "\n".join(errors)
    # Which blocking calls need scratch memory depends on the transport and on the rank.
    for call in r"MPI_(?!Wait)\w+", "MPI_Wait":
        assert re.search(f"in rank {victim}: MPI_ERR_NO_MEM.*{call}: cannot allocate", text), text
        assert re.search(f"{call}: another member of the communicator has run out of memory", text), text


# Rules: LIMIT-3, LIMIT-4, LIMIT-5
@pytest.mark.parametrize("transport, victim", [("auto", 0), ("ofi", 1)])
def test_constructors_files_and_agreement_stay_in_step_when_an_allocation_fails(mpi, transport, victim):
    errors = sweep(mpi, transport, "allocation", victim, "objects")
    assert any("MPI_Graph_create: cannot allocate" in error for error in errors)


# Rules: LIMIT-3, LIMIT-5
@pytest.mark.parametrize("transport, part", [("auto", "collectives"), ("auto", "objects"), ("ofi", "objects")])
def test_a_rank_with_no_memory_left_stays_in_step(mpi, transport, part):
    errors = sweep(mpi, transport, "exhaustion", 1, part)
    assert any(error.startswith("in rank 1:") and "ulimit -v" in error for error in errors)
    # These need nothing but bookkeeping.
    calls = "MPI_Barrier", "MPI_Comm_", "MPIX_Comm_"
    assert not any("MPI_ERR_NO_MEM" in error and call in error for error in errors for call in calls)


# Rules: LIMIT-5
def test_a_rank_with_no_memory_left_can_open_a_connection_on_its_host(mpi):
    assert mpi.passes(2, "failing_system_calls", "exhaustion", 1, "first-contact", 0, 1).lines == ["finished"] * 2


# Rules: LIMIT-3
@pytest.mark.parametrize("transport, victim, part", [("auto", 1, "collectives"), ("auto", 0, "objects"),
                                                     ("auto", 1, "objects"), ("ofi", 1, "objects")])
def test_operations_stay_in_step_when_a_system_call_fails(mpi, transport, victim, part):
    """Calls on sockets are left to the next test, since their failure ends the rank."""
    sweep(mpi, transport, "non-socket-call", victim, part)


# Rules: LIMIT-2, LIMIT-3, LIMIT-7
@pytest.mark.parametrize("transport, fault, part", [
    ("auto", "allocation", "first-contact"), ("auto", "system-call", "first-contact"),
    ("auto", "system-call", "wake-up"), ("ofi", "system-call", "first-contact"), ("ofi", "system-call", "wake-up")])
def test_a_rank_that_cannot_reach_its_peer_ends_and_says_why(mpi, transport, fault, part):
    mpi.env["EXEUNT_TRANSPORT"] = transport
    for outcome, reason in single_faults(mpi, fault, part, CONTINUE):
        if outcome.lines.count("finished") < 2:
            check_loss(outcome, 2, 1, reason)


# Rules: LIMIT-2
def test_init_reports_the_system_call_that_failed(mpi):
    for outcome, reason in single_faults(mpi, "system-call", "init"):
        if outcome.status == 0:
            assert outcome.lines.count("finished") == 2
        else:
            assert outcome.status == 1 and reason in outcome.stderr and "ulimit -u" not in outcome.stderr
