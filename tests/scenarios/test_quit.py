import signal

import pytest

CONTINUE = ["--on-failure", "continue"]


# Rules: QUIT-1, QUIT-7, QUIT-8, QUIT-15, QUIT-16
@pytest.mark.threads
def test_a_quit_ends_ranks_that_compute_block_or_are_stopped(mpi, transport):
    outcome = mpi.act(4, "init atexit=say=atexit 0@callback=say=older 0@callback=say=newer 1@buffer=pending barrier "
                         "1@compute 2@recv=0 3@raise=19 3@hang buffer=filed quit=0")
    assert (outcome.status, outcome.stderr) == (0, "")
    assert [line for line in outcome.lines if line != "pending"] == ["0 newer", "0 older", "0 atexit"]
    assert "pending" in outcome.lines
    assert (mpi.folder / "result").read_text() == "filed"


def test_a_quit_from_cxx_runs_destructors(mpi):
    mpi.passes(3, "quit_from_cxx")
    assert (mpi.folder / "result").read_text() == "buffered\ndestroyed\n"
    assert (mpi.folder / "other").read_text() == ""


# Rules: QUIT-2
def test_a_quit_returns_on_a_bad_argument(mpi):
    outcome = mpi.act(1, "init return use=null quit=3 finalize")
    assert (outcome.status, outcome.lines) == (0, ["0 error"])


# Rules: QUIT-3
@pytest.mark.parametrize("script", ["0@revoke 0@quit=7", "0@onerror=quit=7 0@send=99", "0@callback=quit=7 0@finalize"])
def test_a_quit_works_in_odd_places(mpi, script):
    assert mpi.act(2, f"init {script} hang").status == 7


# Rules: QUIT-4, FAIL-2
def test_a_quit_outside_mpi_is_an_exit(mpi):
    assert mpi.act(1, "atexit=say=atexit quit=5").lines == ["0 atexit"]
    assert mpi.act(2, "init finalize 1@quit=6").status == 6
    outcome = mpi.act(2, "1@quit=0 init finalize")
    assert outcome.status == 1 and "before MPI_Init" in outcome.stderr


# Rules: QUIT-6, QUIT-18, QUIT-19, QUIT-20, QUIT-21
@pytest.mark.parametrize("options", [[], CONTINUE])
def test_ranks_outside_the_scope_go_on(mpi, transport, options):
    outcome = mpi.act(4, "init return split=2 meet=2 3@hang 2@use=world 2@send=0 2@use=part 2@quit=0 use=world "
                         "0@recv=3 0@recv=2 0@recv=2 1@send=0 0@recv=-1 failed agree shrink finalize", options=options)
    assert (outcome.status, outcome.stderr) == (0, "")
    assert outcome.of(0) == ["aborted", "received", "aborted", "received", "failures 0", "agreed 252", "size 2"]


# Rules: QUIT-9
def test_mpi_works_locally_in_a_quitters_handlers(mpi, transport):
    outcome = mpi.act(2, "init 1@hang atexit=finalize atexit=failed callback=barrier quit=0")
    assert (outcome.status, outcome.lines) == (0, ["0 aborted", "0 failures 0"])


# Rules: QUIT-10
@pytest.mark.threads
def test_a_quitters_other_threads_are_parked(mpi):
    outcome = mpi.act(2, "init 1@hang atexit=sleep=100 thread=quit=0 recv=1 say=returned")
    assert (outcome.status, outcome.stdout) == (0, "")


# Rules: QUIT-11
@pytest.mark.parametrize("script, status", [("callback=say=once callback=quit=9 quit=4", 4),
                                            ("atexit=quit=9 atexit=say=once quit=4", 4),
                                            ("atexit=quit=9 atexit=say=once exit=3", 9)])
def test_a_quit_from_a_handler_runs_none_twice(mpi, script, status):
    outcome = mpi.act(2, f"init 1@hang {script}")
    assert (outcome.status, outcome.lines) == (status, ["0 once"])


# Rules: QUIT-12
@pytest.mark.parametrize("run", range(5))
def test_of_several_quitters_each_finishes(mpi, run):
    outcome = mpi.act(4, "init callback=say=end callback=sleep=30 callback=say=begin barrier quit=0")
    assert outcome.status == 0 and outcome.lines
    assert all(outcome.of(rank) in ([], ["begin", "end"]) for rank in range(4))


# Rules: QUIT-13
def test_a_quitter_outlasts_the_others_grace(mpi):
    outcome = mpi.act(2, "init 1@hang atexit=say=done atexit=sleep=900 quit=0", options=["--grace", "10ms"])
    assert (outcome.status, outcome.lines) == (0, ["0 done"])


# Rules: QUIT-14
@pytest.mark.parametrize("handler, grace, status, words", [("hang", "200ms", 137, "did not finish"),
                                                           ("raise=11", "1h", 139, "quitting")])
def test_a_quitter_that_does_not_finish_fails_the_job(mpi, handler, grace, status, words):
    outcome = mpi.act(2, f"init 1@hang atexit={handler} quit=0", options=["--quit-grace", grace])
    assert outcome.status == status and words in outcome.stderr


# Rules: QUIT-17
@pytest.mark.parametrize("ending, told", [("quit=5", "1 0 5"), ("abort=6", "2 0 6"), ("raise=9", "3 0 137")])
def test_a_termination_handler_is_told_and_has_its_grace(mpi, ending, told):
    outcome = mpi.act(3, f"init 1@handler=say=saved 2@handler=hang barrier 0@{ending} compute",
                      options=["--grace", "2s"])
    assert outcome.of(1) == [f"told {told}", "saved"] and outcome.of(2) == [f"told {told}"]


# Rules: FAIL-14
@pytest.mark.parametrize("ending, status", [("quit=0", 0), ("abort=3", 3)])
def test_an_ending_needs_no_launcher(mpi, ending, status):
    job = mpi.start(6, "run_script", "init", "barrier", "pid", "4@await=go", f"4@{ending}", "compute")
    pids = [int(line.split()[2]) for line in job.await_output("pid", 6).splitlines()]
    for pid in set(job.processes()) - set(pids):
        mpi.kill(pid, signal.SIGSTOP)
    (mpi.folder / "go").touch()
    job.await_exit(pids)
    for pid in job.processes():
        mpi.kill(pid, signal.SIGCONT)
    assert job.finish().status == status


# Rules: FINAL-1, FINAL-2
def test_finalize_runs_the_callbacks_newest_first(mpi):
    outcome = mpi.act(2, "init callback=say=oldest callback=fail callback=barrier callback=finalized "
                         "finalize finalized")
    assert outcome.status == 0 and outcome.of(1) == ["finalized 0", "oldest", "finalized 1"]
    assert outcome.stderr.count("MPI_Finalize") == 2


# Rules: FINAL-7
@pytest.mark.parametrize("step, call", [("barrier", "MPI_Barrier"), ("recv=1", "MPI_Recv"), ("recv=-1", "MPI_Recv"),
                                        ("ssend=1", "MPI_Ssend"), ("agree", "MPIX_Comm_agree")])
def test_a_wait_for_a_finalized_rank_is_diagnosed(mpi, transport, step, call):
    outcome = mpi.act(2, f"init 0@{step} finalize")
    assert outcome.status == 1 and f"rank 0 is in {call}, but" in outcome.stderr and "MPI_Finalize" in outcome.stderr


# Rules: FINAL-8
def test_a_finalizing_rank_still_delivers(mpi, transport):
    outcome = mpi.act(2, "init 1@forget=0 0@sleep=200 0@recv=1 finalize")
    assert (outcome.status, outcome.lines) == (0, ["0 received"])
