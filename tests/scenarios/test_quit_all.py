import pytest


# Rules: QUIT-22
@pytest.mark.parametrize("holder", ["duplicate", "session"])
def test_quit_all_terminates_every_connected_process(mpi, holder):
    outcome = mpi.run(2, "quit_all", holder)
    assert outcome.status == 7, outcome.stderr
    assert sorted(outcome.lines) == ["exit handler", "rank terminated with 7", "worker terminated with 7"]


# Rules: QUIT-4, QUIT-22
def test_quit_all_outside_mpi_is_an_exit(mpi):
    outcome = mpi.run(1, "quit_all", "uninitialized")
    assert (outcome.status, outcome.lines) == (7, ["exit handler"])


# Rules: QUIT-32
@pytest.mark.unsanitized
@pytest.mark.parametrize("how", ["all", "from_signal", "all_legacy"])
def test_a_quit_from_fortran_closes_the_open_units(mpi, how):
    assert mpi.run(2, "quit_bindings", how).status == 7
    assert (mpi.folder / "answer").read_text() == "buffered\n"
