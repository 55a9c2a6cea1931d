"""An allocation or a system call fails in one rank: each call in turn, in each collective operation.

programs/sweep.c checks the data and the later collectives. This file checks how the jobs end."""

import itertools

import pytest

pytestmark = pytest.mark.unsanitized  # the program replaces malloc

CONTINUE = ["--on-failure", "continue"]
RANKS = 4


def starting_with(outcome, word):
    return [line.removeprefix(f"{word} ") for line in outcome.lines if line.startswith(f"{word} ")]


def check_loss(outcome, ranks, victim):
    """The job has lost the victim, for a reason that it was told, and the others have returned."""
    assert outcome.status == 0, outcome.stderr
    assert outcome.lines.count("lost a member") + outcome.lines.count("finished") == ranks - 1, outcome.stdout
    assert outcome.stderr.startswith(f"mpiexec: rank {victim} ") and outcome.stderr.count("\n") == 1, outcome.stderr
    assert "signal" not in outcome.stderr


def sweep_without_loss(mpi, fault, victim, part):
    outcome = mpi.run(RANKS, "sweep", fault, victim, part, 0, 1, options=CONTINUE, deadline=300)
    last = starting_with(outcome, "attempt")[-1:] + starting_with(outcome, "failed")[-1:]
    assert (outcome.status, outcome.stderr, outcome.lines.count("finished")) == (0, "", RANKS), last
    return outcome


def single_faults(mpi, fault, part, options=()):
    """Yields a job for each call that rank 1 makes, and the system's text for that call's error."""
    for number in itertools.count(1):
        outcome = mpi.run(2, "sweep", fault, 1, part, 0, number, options=options)
        failed = starting_with(outcome, "failed")
        if not failed:
            assert number > 1 and (outcome.status, outcome.stderr) == (0, "")
            return
        print(number, failed, outcome.stderr)
        yield outcome, failed[0].split(": ")[1]


# Rank 0 is the root, and rank 1 is not.
@pytest.mark.parametrize("victim", [0, 1])
def test_collectives_stay_in_step_when_an_allocation_fails(mpi, victim):
    errors = starting_with(sweep_without_loss(mpi, "allocation", victim, "collectives"), "error")
    assert all("MPI_ERR_NO_MEM" in error for error in errors)
    for call in "MPI_Allreduce", "MPI_Wait":
        assert any(error.startswith(f"in rank {victim}:") and f"{call}: cannot allocate" in error for error in errors)
        assert any(f"{call}: another member of the communicator has run out of memory" in error for error in errors)
