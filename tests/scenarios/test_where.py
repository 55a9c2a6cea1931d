"""mpiexec --where, and the same table from --timeout."""

import os
import platform
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

SOURCE = (Path(__file__).parent / "programs" / "where.c").read_text().splitlines()
NOBODY = 65534
PTRACE_SEIZE = 0x4206

needs_stacks = pytest.mark.skipif(platform.machine() != "x86_64", reason="stacks are read only on x86-64")
needs_root = pytest.mark.skipif(os.geteuid() != 0 and not os.environ.get("CI"), reason="needs root")


def place(comment):
    return "where.c:%d" % next(number for number, line in enumerate(SOURCE, 1) if f"/* {comment} */" in line)


def start(mpi, ranks, scene, *options):
    job = mpi.start(ranks, "where", scene, options=options)
    pids = dict(map(int, line.split()) for line in job.await_output("\n", ranks).splitlines())
    return job, pids


def ask(mpi, pid):
    return mpi.command([mpi.mpiexec, "--where", pid]).finish()


def where(mpi, job):
    outcome = ask(mpi, job.process.pid)
    assert (outcome.status, outcome.stderr) == (0, "")
    return outcome.stdout


def await_table(mpi, job, *texts):
    """A rank announces itself just before it gets to its place."""
    tables = []
    mpi.until(lambda: tables.append(where(mpi, job)) or all(text in tables[-1] for text in texts), deadline=30)
    return tables[-1]


def release(mpi, job):
    assert list(mpi.folder.iterdir()) == []
    (mpi.folder / "go").touch()
    outcome = job.finish()
    assert (outcome.status, outcome.stderr) == (0, "")


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]


# Rules: WHERE-1, WHERE-2, WHERE-3
@needs_stacks
@pytest.mark.parametrize("hosts", [[], ["--virtual-hosts", "2"]])
def test_where_shows_calls_source_lines_and_stacks(mpi, hosts):
    job, pids = start(mpi, 4, "chain", *hosts)
    table = await_table(mpi, job, "each rank r of 0-2", "from rank r+1", "stack of ranks 0-2:", "compute_until_go")
    receive = r"chain .*at " + place("the receive")
    assert re.match(r"each rank r of 0-2 \(modulo 4\) is in MPI_Recv, waiting for rank r\+1\n"
                    rf"    called from {receive}\n"
                    r"    needs a message from rank r\+1 with tag 7 on MPI_COMM_WORLD\n"
                    rf"rank 3 \(host \S+, pid {pids[3]}\) is computing; its last call was MPI_Comm_size\n",
                    table), table
    assert re.search(rf"#0 the MPI library\n    #1 {receive}\n", table), table
    assert re.search(r"compute_until_go at where.c:\d+\n    #\d+ chain .*at " + place("the computation"), table), table
    release(mpi, job)


# Rules: WHERE-1
def test_where_names_the_messages_that_nearly_fit(mpi):
    job, _ = start(mpi, 3, "near_misses")
    table = await_table(mpi, job, "is in MPI_Recv, waiting", "to receive its message")
    name = "50%s??[2J?1 é"
    assert f"    needs a message from rank 1 with tag 7 on {name}\n" in table
    assert "    needs rank 1 to receive its message with tag 5 on MPI_COMM_WORLD\n" in table
    assert sorted(re.findall(r"has an unmatched message (.*)", re.sub("#[0-9a-f]{6}", "#", table))) == [
        "from rank 1 with tag 7 on unnamed communicator # (size 3): the communicator differs",
        f"from rank 1 with tag 8 on {name}: the tag differs",
        f"from rank 2 with tag 7 on {name}: the source differs"]
    release(mpi, job)


# Rules: WHERE-4
@needs_stacks
def test_no_system_call_or_signal_of_the_application_notices_where(mpi):
    job, _ = start(mpi, 1, "system_calls")
    await_table(mpi, job, "epoll_wait", "recv", "write")
    for _ in range(int(os.environ.get("WHERE_REPEATS", 6))):
        assert "sleep_until_go" in where(mpi, job)
    release(mpi, job)


# Rules: WHERE-5
@needs_stacks
@needs_root
def test_where_says_which_ranks_are_stopped_or_cannot_be_traced(mpi):
    job, pids = start(mpi, 2, "idle", "--failure-timeout", "1000s")
    os.kill(pids[0], signal.SIGSTOP)
    mpi.until(lambda: state_of(pids[0]) == "T")
    debugger = mpi.command(["python3", "-c", "import ctypes, signal; "
                            f"print(ctypes.CDLL(None).ptrace({PTRACE_SEIZE}, {pids[1]}, None, None), flush=True); "
                            "signal.pause()"])
    assert debugger.await_output("\n") == "0\n"
    table = where(mpi, job)
    assert f"pid {pids[0]}) does not answer\n    is stopped by a signal\n" in table
    assert "    cannot be traced: a debugger is attached to it\n" in table
    assert "sleep_until_go" in table.split("stack of rank 0:")[1]
    mpi.until(lambda: state_of(pids[0]) == "T")
    debugger.close()
    os.kill(pids[0], signal.SIGCONT)
    release(mpi, job)


def test_several_users_of_where_at_once_all_get_an_answer(mpi):
    job, _ = start(mpi, 1, "idle")
    askers = [mpi.command([mpi.mpiexec, "--where", job.process.pid]) for _ in range(10)]
    assert all("is computing" in asker.finish().stdout for asker in askers)
    release(mpi, job)


def test_a_program_without_debug_information_that_has_been_deleted_is_still_named(mpi):
    copy = mpi.folder / "a\tcopy"
    assert mpi.command(["strip", "--strip-debug", "-o", copy, mpi.program("where")]).finish().status == 0
    job = mpi.command([mpi.mpiexec, "-n", 2, copy, "chain"])
    job.await_output("\n", 2)
    copy.unlink()
    assert re.search(r"called from (chain|main) in a\?copy \(deleted\)\+0x", await_table(mpi, job, "called from"))
    release(mpi, job)


# Rules: WHERE-6
def test_where_says_why_it_has_no_answer(mpi):
    job, pids = start(mpi, 1, "idle")
    for pid, status, words in [(pids[0], 2, "is not the mpiexec of a running job"),
                               (2**31 - 1, 2, "there is no process"),
                               ("soon", 2, "bad value 'soon' for --where")]:
        outcome = ask(mpi, pid)
        assert (outcome.status, outcome.stdout) == (status, "") and words in outcome.stderr
    for more in ["true", "--timeout=1s"]:
        outcome = mpi.command([mpi.mpiexec, "--where", job.process.pid, more]).finish()
        assert outcome.status == 2 and "goes with no program or other option" in outcome.stderr
    job.process.send_signal(signal.SIGSTOP)
    outcome = ask(mpi, job.process.pid)
    job.process.send_signal(signal.SIGCONT)
    assert outcome.status == 1 and "is stopped" in outcome.stderr
    release(mpi, job)


# Rules: WHERE-6
@needs_root
def test_another_user_gets_no_answer(mpi):
    job, _ = start(mpi, 1, "idle")
    pid = job.process.pid
    # The build folder may be closed to that user.
    with open(mpi.mpiexec, "rb") as program:
        refused = subprocess.run([f"/proc/self/fd/{program.fileno()}", "--where", str(pid)], user=NOBODY, cwd="/",
                                 pass_fds=[program.fileno()], capture_output=True, text=True, timeout=60)
    assert (refused.returncode, refused.stdout) == (1, "") and "belongs to another user" in refused.stderr

    # The job itself refuses too.
    name = re.search(rf"@(exeunt-where-{pid}-\d+)", Path("/proc/net/unix").read_text())[1]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(60)
        os.seteuid(NOBODY)
        try:
            connection.connect("\0" + name)
        finally:
            os.seteuid(0)
        assert connection.recv(1) == b""
    release(mpi, job)


# Rules: WHERE-7
@needs_stacks
def test_a_timeout_prints_the_same_with_a_line_for_each_rank(mpi):
    outcome = mpi.run(4, "where", "chain", options=["--timeout", "3s"])
    assert outcome.status == 124
    line = r"^mpiexec: rank (\d) \(host .*\) is in MPI_Recv, waiting for rank (\d)$"
    assert re.findall(line, outcome.stderr, re.M) == [("0", "1"), ("1", "2"), ("2", "3")]
    assert place("the receive") in outcome.stderr and place("the computation") in outcome.stderr
