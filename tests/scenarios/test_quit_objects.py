"""What a quitter's exit handlers can do with sessions, windows, files and tools."""

import pytest

ABANDON = ["--quit-handlers", "abandon"]


# Rules: QUIT-28
def test_a_quitter_finalizes_its_session_alone(mpi):
    assert mpi.passes(2, "quit_objects", "with_only_a_session").lines == ["profiled", "session finalized"]


# Rules: QUIT-29
def test_a_quitter_reads_and_frees_a_window_whose_epoch_is_open(mpi, transport):
    assert mpi.passes(2, "quit_objects", "with_an_open_epoch").lines == ["profiled", "window holds 42"]


# Rules: QUIT-30
def test_a_quitter_writes_and_closes_a_shared_file(mpi):
    mpi.passes(2, "quit_objects", "with_an_open_file")
    assert (mpi.folder / "result").read_text() == "abc"


# Rules: QUIT-31
def test_tools_see_a_quit_and_work_in_its_handlers(mpi):
    assert mpi.passes(2, "quit_objects", "with_a_tool").lines == ["profiled", "tool finalized"]


# Rules: QUIT-34
@pytest.mark.parametrize("handlers, abandoned", [("callback", 1), ("atexit", 1), ("both", 2)])
def test_a_collective_exit_handler_is_abandoned_on_request(mpi, handlers, abandoned):
    outcome = mpi.run(2, "quit_collective_handler", handlers, options=ABANDON)
    assert (outcome.status, outcome.lines) == (0, ["older callback", "older handler of rank 0"]), outcome.stderr
    assert outcome.stderr.count("abandoned in MPI_File_set_size") == abandoned
    assert (mpi.folder / "data").read_text() == "flushed"


# Rules: QUIT-9, QUIT-14
def test_by_default_a_collective_exit_handler_gets_the_error(mpi):
    assert mpi.run(2, "quit_collective_handler", "both").status == 137
    assert (mpi.folder / "data").read_text() == "spoilt!"


# Rules: QUIT-20, QUIT-34
def test_only_a_quitter_abandons_a_call(mpi):
    outcome = mpi.act(2, "init return 1@use=self 1@quit=0 recv=1 finalize", options=ABANDON)
    assert (outcome.status, outcome.lines) == (0, ["0 aborted"])
