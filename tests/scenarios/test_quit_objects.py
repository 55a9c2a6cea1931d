"""What a quitter's exit handlers can do with sessions, windows, files and tools."""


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
