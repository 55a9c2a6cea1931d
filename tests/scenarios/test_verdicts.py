import ctypes
import os
import re
import signal
import subprocess
import time

import pytest

CONTINUE = ["--on-failure", "continue"]


# Rules: VERDICT-1, VERDICT-4, VERDICT-5, VERDICT-6, VERDICT-7, FAIL-1, FAIL-2, FAIL-7, FAIL-11
@pytest.mark.parametrize("step, status, words", [
    ("init 3@abort=42", 42, "aborted with status 42"), ("init 3@abort=256", 1, "aborted with status 256"),
    ("init 3@abort=0", 0, "aborted"), ("init 3@use=self 3@abort=-1", 255, "aborted"),
    ("init 3@quit=300", 44, "quit with status 300"), ("init 3@raise=11", 139, "signal 11"),
    ("init 3@exit=0", 1, "without calling MPI_Finalize"), ("init 3@_exit=3", 3, "status 3"),
    ("init 3@send=99", 1, "MPI_Send: dest is 99"), ("3@exit=0 init", 1, "before MPI_Init"),
    ("3@sleep=100 3@exit=4 init", 4, "before MPI_Init"), ("3@exit=4 sleep=100 init", 4, "before MPI_Init")])
def test_an_abnormal_ending_gets_one_line_and_its_status(mpi, step, status, words):
    outcome = mpi.act(4, f"{step} 0@sum 1@hang 2@compute say=returned")
    assert (outcome.status, outcome.stdout) == (status, "")
    assert re.fullmatch(rf"mpiexec: rank 3 \(host \S+, pid \d+\) .*{words}.*\n", outcome.stderr)


@pytest.mark.unsanitized
@pytest.mark.parametrize("step, status", [("_exit=3", 3), ("exit=130", 130)])
def test_the_status_is_the_same_in_200_runs(mpi, step, status):
    assert {mpi.act(3, f"init 1@{step} barrier").status for _ in range(200)} == {status}


def test_what_was_written_before_an_abort_arrives(mpi):
    outcome = mpi.run(2, "run_script", "init", "1@buffer=complaint\n", "1@abort=42", "hang")
    assert outcome.status == 42 and outcome.stderr.startswith("complaint\n")


# Rules: VERDICT-3
@pytest.mark.parametrize("script, status", [("init finalize", 0), ("init finalize 1@exit=5", 5), ("say=x", 0)])
def test_an_orderly_job_gives_its_ranks_status(mpi, script, status):
    outcome = mpi.act(2, script)
    assert (outcome.status, outcome.stderr) == (status, "")


# Rules: VERDICT-3
def test_an_orderly_job_gives_the_first_status(mpi):
    job = mpi.start(2, "run_script", "1@exit=6", "await=go", "exit=7", options=["--events", "log"])
    mpi.until(lambda: (mpi.folder / "log").exists() and '"exit"' in (mpi.folder / "log").read_text())
    (mpi.folder / "go").touch()
    outcome = job.finish()
    assert (outcome.status, outcome.stderr) == (6, "")


# Rules: VERDICT-2
def test_a_quit_does_not_hide_a_failure(mpi):
    assert mpi.act(3, "init 0@use=self 0@quit=0 return recv=0 1@raise=6 hang").status == 134
    assert mpi.act(3, "init use=self 2@quit=2 1@sleep=50 1@quit=9 finalize exit=5").status == 9


# Rules: VERDICT-8
@pytest.mark.parametrize("how", [{"options": ["--timeout", "2s"]}, {"env": {"MPIEXEC_TIMEOUT": "2"}}])
def test_a_timeout_says_where_each_rank_is(mpi, how):
    outcome = mpi.act(2, "init 0@recv=1 1@hang", **how)
    assert outcome.status == 124
    assert "is in MPI_Recv, waiting for rank 1" in outcome.stderr and "is computing" in outcome.stderr


# Rules: VERDICT-9
def test_ranks_handle_a_signal_to_mpiexec_first(mpi):
    job = mpi.start(3, "run_script", "init", "01@catch=15", "barrier", "pid", "hang")
    job.await_output("pid", 3)
    job.process.terminate()
    outcome = job.finish()
    assert outcome.status == 143 and outcome.stdout.count("caught 15") == 2


def test_a_second_interrupt_does_not_wait_for_the_grace(mpi):
    job = mpi.command([mpi.mpiexec, "--grace", "1h", "-n", 2, "sh", "-c", "trap 'echo int' INT; echo up; "
                       "while :; do sleep 0.01; done"])
    job.await_output("up", 2)
    job.process.send_signal(signal.SIGINT)
    job.await_output("int", 2)
    job.process.send_signal(signal.SIGINT)
    assert job.finish().status == 130


# Rules: VERDICT-10, FAIL-3
@pytest.mark.threads
def test_a_frozen_rank_is_found_in_time(mpi):
    outcome = mpi.act(4, "init barrier barrier compute", options=[
        "--failure-timeout", "2s", "--events", "log", "--inject", "freeze rank=2 after=MPI_Barrier:2"])
    assert outcome.status == 125 and re.fullmatch(r"mpiexec: rank 2 .* went silent .*\n", outcome.stderr)
    assert {event["event"] for event in mpi.events("log")} >= {"fault", "suspect", "accuse"}


# Rules: FAIL-4
def test_computing_and_sleeping_are_no_failures(mpi, transport):
    outcome = mpi.act(3, "init 0@ssend=1 1@compute=2000 1@recv=0 2@sleep=2000 finalize",
                      options=["--failure-timeout", "500ms"])
    assert (outcome.status, outcome.stderr) == (0, "")


def test_a_rank_that_a_debugger_holds_has_not_failed(mpi):
    if os.geteuid() != 0:
        pytest.skip("attaching a debugger to a stranger's child may need root")
    job = mpi.start(2, "run_script", "init", "pid", "await=go", "finalize", options=["--failure-timeout", "500ms"])
    pid = job.await_output("pid", 2).split()[2]
    subprocess.run(["gdb", "-nx", "-batch", "--readnever", "-p", pid, "-ex", "shell sleep 1.5"], check=True,
                   capture_output=True, timeout=50)
    (mpi.folder / "go").touch()
    assert job.finish().status == 0


@pytest.mark.parametrize("timeout, hold", [(1, 3), (2, 1.2)], ids=["accused-in-the-hold", "accused-after-it"])
def test_a_rank_gets_a_whole_timeout_once_a_debugger_has_let_go(mpi, timeout, hold):
    if os.geteuid() != 0:
        pytest.skip("attaching a debugger to a stranger's child may need root")
    job = mpi.start(2, "run_script", "init", "pid", "await=go", "finalize",
                    options=["--failure-timeout", f"{timeout}s"])
    pid = job.await_output("pid", 2).split()[2]
    subprocess.run(["gdb", "-nx", "-batch", "--readnever", "-p", pid, "-ex",
                    f"shell sleep {hold}; kill -STOP {pid}; touch released"],
                   cwd=mpi.folder, check=True, capture_output=True, timeout=50)
    assert job.finish().status == 125
    assert time.time() - (mpi.folder / "released").stat().st_mtime >= timeout


def test_a_suspended_job_resumes_with_no_failure(mpi):
    job = mpi.start(3, "run_script", "init", "pid", "await=go", "barrier", "finalize",
                    options=["--failure-timeout", "500ms"])
    pids = [int(line.split()[2]) for line in job.await_output("pid", 3).splitlines()]
    job.process.send_signal(signal.SIGTSTP)
    for pid in [job.process.pid, *pids]:
        mpi.until(lambda: ") T " in open(f"/proc/{pid}/stat").read())
    time.sleep(1.5)  # the suspension under test
    (mpi.folder / "go").touch()
    job.process.send_signal(signal.SIGCONT)
    outcome = job.finish()
    assert (outcome.status, outcome.stderr) == (0, "")


# Rules: FAIL-9, VERDICT-12
def test_half_of_the_ranks_abort_their_own_communicator(mpi, transport):
    outcome = mpi.act(4, "init split=2 meet=2 2@abort=9 3@hang barrier say=done finalize", options=CONTINUE)
    assert (outcome.status, sorted(outcome.lines)) == (0, ["0 done", "1 done"])
    assert re.fullmatch(r"mpiexec: rank 2 .* aborted with status 9\n", outcome.stderr)


# Rules: FAIL-10
def test_the_fatal_handlers_differ_in_scope(mpi):
    assert mpi.act(4, "init split=2 2@send=99 hang", options=CONTINUE).status == 1
    outcome = mpi.act(4, "init split=2 meet=2 errabort 2@send=99 3@hang say=done finalize", options=CONTINUE)
    assert (outcome.status, sorted(outcome.lines)) == (0, ["0 done", "1 done"])


# Rules: FAIL-13, CLEAN-1
@pytest.mark.parametrize("victims", ["front", "agent", "front agent", "front agent ranks"])
def test_killing_the_launcher_leaves_nothing(mpi, transport, victims):
    before = set(os.listdir("/dev/shm"))
    job = mpi.start(3, "run_script", "init", "barrier", "pid", "compute")
    ranks = {int(line.split()[2]) for line in job.await_output("pid", 3).splitlines()}
    pids = {"front": {job.process.pid}, "ranks": ranks, "agent": set(job.processes()) - ranks - {job.process.pid}}
    for pid in [pid for name in victims.split() for pid in pids[name]]:
        mpi.kill(pid, signal.SIGKILL)
    assert job.finish(orphans="front" in victims).status == (137 if "front" in victims else 125)
    of_other_tests = ("test-", ".org.chromium.")
    assert {name for name in set(os.listdir("/dev/shm")) - before if not name.startswith(of_other_tests)} == set()
    assert mpi.act(3, "init barrier finalize").status == 0


def test_a_rank_that_cannot_be_killed_is_named(mpi):
    seize, resume, stop_at_exit = 0x4206, 7, 0x40
    ptrace = ctypes.CDLL(None).ptrace
    job = mpi.start(2, "run_script", *"init 1@pid 0@await=go 0@abort=3 hang".split(), options=["--grace", "100ms"])
    pid = int(job.await_output("pid").split()[2])
    # A process whose tracer holds it at its exit is as stuck as one in a dead file system.
    assert ptrace(seize, pid, None, ctypes.c_void_p(stop_at_exit)) == 0
    try:
        (mpi.folder / "go").touch()
        job.await_exit([job.process.pid])
    finally:
        mpi.kill(pid, signal.SIGKILL)
        while os.WIFSTOPPED(os.waitpid(pid, 0x40000000)[1]):
            ptrace(resume, pid, None, None)
    outcome = job.finish()
    assert outcome.status == 3 and "rank 1" in outcome.stderr and "cannot be killed" in outcome.stderr
