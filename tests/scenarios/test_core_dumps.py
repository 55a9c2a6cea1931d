"""A rank whose core file takes long to write. The tests hold the kernel at the opening of the file for as long as they
need, with a fanotify permission event on their own folder."""

import ctypes
import os
import re
import select
import signal
import struct
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized  # AddressSanitizer turns core dumps off
FAN_CLOEXEC, FAN_CLASS_CONTENT, FAN_MARK_ADD = 1, 4, 1
FAN_OPEN_PERM, FAN_EVENT_ON_CHILD = 0x10000, 0x08000000
QUICK = ["--failure-timeout", "1s", "--grace", "100ms", "--quit-grace", "1s"]
WRAPPER = ["sh", "-c", '"$@"; exit $?', "sh"]


class HeldDumps:
    def __init__(self, folder):
        self.folder = folder
        self.held = []
        libc = ctypes.CDLL(None, use_errno=True)
        self.group = libc.fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC, os.O_RDONLY)
        events = ctypes.c_uint64(FAN_OPEN_PERM | FAN_EVENT_ON_CHILD)
        assert libc.fanotify_mark(self.group, FAN_MARK_ADD, events, -1, bytes(folder)) == 0, ctypes.get_errno()

    def await_dump(self):
        """Returns the pid of the process that is now held."""
        assert select.select([self.group], [], [], 60)[0], "no core file was opened"
        *_, descriptor, pid = struct.unpack("IBBHQii", os.read(self.group, 24))
        self.held.append(descriptor)
        return pid

    def release(self):
        """Closing the group allows whatever waits."""
        if self.group >= 0:
            os.close(self.group)
        self.group = -1
        while self.held:
            os.close(self.held.pop())

    def assert_core_is_whole(self):
        [core] = [path.read_bytes() for path in self.folder.iterdir()]
        assert core.startswith(b"\x7fELF")
        [table], (entry_bytes, count) = struct.unpack_from("Q", core, 32), struct.unpack_from("HH", core, 54)
        segments = [struct.unpack_from("IIQQQQ", core, table + index * entry_bytes) for index in range(count)]
        assert len(core) >= max(offset + size for _, _, offset, _, _, size in segments)


@pytest.fixture
def dumps(mpi):
    if os.geteuid() != 0 and not os.environ.get("CI"):
        pytest.skip("fanotify's permission events need root")
    if re.search("[|/]", Path("/proc/sys/kernel/core_pattern").read_text()):
        pytest.skip("this machine's core_pattern does not put core files in the working folder")
    (mpi.folder / "cores").mkdir()
    mpi.prefix = ["prlimit", "--core=unlimited"]
    held = HeldDumps(mpi.folder / "cores")
    yield held
    held.release()


def start(mpi, ranks, script, options=(), wrapper=()):
    return mpi.command([mpi.mpiexec, *QUICK, *options, "-wdir", "cores", "-n", ranks, *wrapper,
                        mpi.program("run_script"),
                        *script.split()])


def pid_of(job, rank):
    return int(re.search(rf"^{rank} pid (\d+)", job.await_output(f"{rank} pid"), re.M)[1])


def finish_whole(job, dumps):
    assert job.process.poll() is None
    dumps.release()
    outcome = job.finish()
    dumps.assert_core_is_whole()
    assert "silent" not in outcome.stderr
    return outcome


# Rules: VERDICT-15
@pytest.mark.parametrize("options, wrapper", [([], []), (["--virtual-hosts", 2], []), ([], WRAPPER)],
                         ids=["plain", "two_hosts", "wrapper"])
def test_the_others_end_while_a_rank_dumps_and_its_signal_is_the_verdict(mpi, dumps, options, wrapper):
    job = start(mpi, 2, "init pid barrier 1@raise=11 hang", options, wrapper)
    dumps.await_dump()
    job.await_exit([pid_of(job, 0)])
    outcome = finish_whole(job, dumps)
    assert outcome.status == 139
    [waiting, verdict] = re.findall("^mpiexec: .*", outcome.stderr, re.M)
    assert re.search("rank 1 .* is dumping core", waiting) and re.search("rank 1 .* died of signal 11", verdict)


# Rules: VERDICT-15
def test_the_survivors_recover_while_a_rank_dumps(mpi, dumps, transport):
    job = start(mpi, 3, "init return pid barrier 2@raise=6 recv=2 shrink finalize", ["--on-failure", "continue"])
    dumps.await_dump()
    job.await_exit([pid_of(job, 0), pid_of(job, 1)])
    outcome = finish_whole(job, dumps)
    assert (outcome.status, outcome.of(0)[-2:]) == (0, ["failed", "size 2"])
    assert "died of signal 6" in outcome.stderr


# Rules: VERDICT-15, VERDICT-2
@pytest.mark.parametrize("script", ["1@raise=11 await=../go quit=0", "1@atexit=raise=11 1@quit=0 hang"],
                         ids=["grace", "quit_grace"])
def test_no_grace_cuts_a_dump_short(mpi, dumps, script):
    job = start(mpi, 2, f"init {script}", ["--failure-timeout", "off"])
    dumps.await_dump()
    (mpi.folder / "go").touch()
    mpi.until(lambda: "is dumping core" in job.stderr)
    assert finish_whole(job, dumps).status == 139


# Rules: VERDICT-15
@pytest.mark.parametrize("wrapper", [[], ["prlimit", "--core=0:", *WRAPPER, "prlimit", "--core=unlimited"]],
                         ids=["plain", "wrapper_dies_too"])
def test_sigquit_to_mpiexec_gives_a_whole_core(mpi, dumps, wrapper):
    job = start(mpi, 1, "init pid hang", wrapper=wrapper)
    pid = pid_of(job, 0)
    if wrapper:
        # The program is dumping before its wrapper gets the signal, so the order is the same in every run.
        os.kill(pid, signal.SIGQUIT)
        dumps.await_dump()
    job.process.send_signal(signal.SIGQUIT)
    mpi.until(lambda: "is dumping core" in job.stderr)
    assert finish_whole(job, dumps).status == 128 + signal.SIGQUIT


# Rules: VERDICT-16
def test_a_second_signal_ends_a_dump_that_is_stuck(mpi, dumps):
    job = start(mpi, 2, "init 1@raise=11 hang")
    dumps.await_dump()
    mpi.until(lambda: "is dumping core" in job.stderr)
    job.process.send_signal(signal.SIGINT)
    job.process.send_signal(signal.SIGTERM)
    assert job.finish(orphans=True).status in (130, 143)


# Rules: VERDICT-16
def test_the_time_limit_ends_a_dump_that_is_stuck(mpi, dumps):
    assert start(mpi, 2, "init 1@raise=11 hang", ["--timeout", "2s"]).finish().status == 124


# Rules: VERDICT-17
@pytest.mark.parametrize("policy, script", [("abort", "hang"), ("continue", "return recv=1 finalize")])
def test_under_another_launcher_the_others_neither_kill_a_dump_nor_give_cause_to(mpi, dumps, policy, script):
    # Without its link a rank takes mpiexec for any launcher with a PMIx server.
    wrapper = ["sh", "-c", 'unset EXEUNT_LINK; "$@"; status=$?; echo $EXEUNT_RANK status $status; exit $status', "sh"]
    job = start(mpi, 3, f"init 1@raise=11 {script}", ["--on-failure", policy], wrapper)
    dumps.await_dump()
    job.await_output("status", 2)
    outcome = finish_whole(job, dumps)
    assert [outcome.of(rank)[-1] for rank in range(3)] == ["status 0", "status 139", "status 0"]
