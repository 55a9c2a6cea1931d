"""Every call that can wait, against a peer's death, a peer's quit and a revocation. See programs/matrix/matrix.h."""

import re
import sys
from pathlib import Path

import pytest

BINDINGS = Path(__file__).resolve().parents[2] / "src/bindings"
EVENTS = ["death", "quit", "revocation"]


def run_matrix(mpi, *arguments, hosts=1):
    # The victim is stopped, which must not count as a failure. At the time limit the ranks name the calls that hang.
    options = ["--failure-timeout", "off", "--timeout", 120, *(["--virtual-hosts", hosts] if hosts > 1 else [])]
    outcome = mpi.recovers(3, "matrix", *arguments, options=options, deadline=150)
    return int(re.fullmatch(r"(\d+) cells", outcome.stdout.strip())[1])


# Rules: RECOVER-1, RECOVER-3, RECOVER-4, RECOVER-9, QUIT-20, QUIT-21
@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize("moment, level", [("before", "single"), ("during", "multiple")])
def test_every_call_returns(mpi, transport, event, moment, level):
    assert run_matrix(mpi, event, moment, level) > 600


@pytest.mark.parametrize("event", ["death", "quit"])
def test_every_call_returns_across_hosts(mpi, event):
    assert run_matrix(mpi, event, "before", "single", hosts=2) > 600


@pytest.mark.parametrize("event", EVENTS)
def test_the_calls_of_a_session_return_after_the_event(mpi, event):
    assert run_matrix(mpi, event, "before", "multiple", "session_buffer") > 1


def test_a_revocation_releases_the_only_thread_from_each_call_in_turn(mpi, transport):
    # Over libfabric the large collectives would have to wait for the stopped victim; see resume_victim.
    assert run_matrix(mpi, "revocation", "during", "single", "alone" if transport == "ofi" else "") > 100


@pytest.mark.parametrize("event", ["death", "quit"])
@pytest.mark.parametrize("row", ["MPI_Recv(", "MPI_Ssend(", "OBSERVE(MPI_Probe(", "MPI_Allreduce(",
                                 "MPIX_Comm_agree(", "MPI_Comm_accept(", "held_by_victim/1", "MPI_File_write_all("])
def test_an_end_releases_the_only_thread(mpi, event, row):
    assert run_matrix(mpi, event, "during", "single", row) == 1


@pytest.mark.parametrize("event, row", [
    *((event, row) for event in EVENTS for row in ("partly_transferred", "flooded")),
    ("death", "MPI_Finalize("), ("quit", "MPI_Finalize(")])
def test_a_call_that_needs_a_job_of_its_own_returns(mpi, transport, event, row):
    assert run_matrix(mpi, event, "during", "multiple" if event == "revocation" else "single", row) == 1


# Rules: SAVE-6
@pytest.mark.parametrize("event, moment, count", [
    ("death", "before", 4), ("quit", "before", 4), ("revocation", "during", 4), ("quit", "during", 1)])
def test_the_calls_of_checkpoints_return(mpi, event, moment, count):
    assert run_matrix(mpi, event, moment, "single", "MPIX_Checkpoint_" if count > 1 else "Checkpoint_save") == count


@pytest.mark.parametrize("function", ["MPI_Init", "MPI_Init_thread", "MPI_Session_init"])
def test_the_start_does_not_wait_for_a_rank_that_has_died(mpi, transport, function):
    outcome = mpi.recovers(3, "failure_during_init", function, options=["--inject", f"kill rank=0 at={function}"])
    assert "died of signal 9" in outcome.stderr


def read_api_table():
    sys.path.insert(0, str(BINDINGS))
    try:
        from generator.table import read_table
    finally:
        sys.path.pop(0)
    return [function for chapter in read_table(BINDINGS / "api") for function in chapter.functions]


def test_every_function_is_in_the_matrix_or_cannot_wait(mpi):
    functions = read_api_table()
    names = {function.name for function in functions}
    # A large-count form is the same row of the table.
    names -= {function.name + "_c" for function in functions if "large" in function.flags}
    rows = mpi.command([mpi.program("matrix"), "list"]).finish().stdout
    in_matrix = set(re.findall(r"\b(MPIX?_\w+)\(", rows))
    page = (Path(__file__).parent / "programs/matrix/cannot_wait.txt").read_text()
    cannot_wait = set(re.sub("#.*", "", page).split())
    assert names - in_matrix - cannot_wait == set(), "give each a row in programs/matrix, or list it in cannot_wait.txt"
    assert cannot_wait - names == set(), "these are not in the API table"
    assert cannot_wait & in_matrix == set(), "these have rows"
