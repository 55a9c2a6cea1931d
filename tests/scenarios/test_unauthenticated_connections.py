"""Noise and silence on every socket that a job of the test's own listens on."""

import contextlib
import ctypes
import os
import random
import socket
from pathlib import Path

SYS_PIDFD_GETFD = 438  # the same on every architecture


def sockets_of(pid):
    """Copies of the process's sockets. The tables in /proc/net will not do: they are read a page at a time, and skip or
    repeat rows while other programs open and close sockets."""
    process = os.pidfd_open(pid)
    for descriptor in Path("/proc", str(pid), "fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # a file that was open for a moment
            if os.readlink(descriptor).startswith("socket:"):
                copy = ctypes.CDLL(None, use_errno=True).syscall(SYS_PIDFD_GETFD, process, int(descriptor.name), 0)
                assert copy >= 0, os.strerror(ctypes.get_errno())
                yield socket.socket(fileno=copy)
    os.close(process)


def listeners(pids):
    """The sockets that these processes listen on, as arguments for socket() and an address. None may exit meanwhile."""
    found = []
    for pid in pids:
        for copy in sockets_of(pid):
            with copy:
                is_udp = (copy.family, copy.type) == (socket.AF_INET, socket.SOCK_DGRAM)
                if is_udp or copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    found.append((copy.family, copy.type, copy.getsockname()))
    for family, _, address in found:
        assert family == socket.AF_UNIX or address[0] == "127.0.0.1", "a job on one host listens on loopback only"
    return found


def pester(sockets, stack):
    draw = random.Random(1)
    for family, kind, address in sockets:
        for length in [0, 1, 3, 16, 32, 80, 96, 1400] * 4:
            stranger = stack.enter_context(socket.socket(family, kind))
            stranger.settimeout(30)
            with contextlib.suppress(ConnectionError):
                stranger.connect(address)
                stranger.send(draw.randbytes(length))


def test_strangers_neither_change_nor_stall_a_running_job(mpi, transport):
    job = mpi.start(3, "run_script", *"init pid await=go sum 1@send=2 2@recv=1 finalize".split())
    job.await_output("pid", 3)
    sockets = listeners(job.processes())
    assert {kind for _, kind, _ in sockets} == {socket.SOCK_DGRAM, socket.SOCK_STREAM, socket.SOCK_SEQPACKET}
    with contextlib.ExitStack() as stack:
        pester(sockets, stack)
        (mpi.folder / "go").touch()
        outcome = job.finish()
    assert (outcome.status, outcome.stderr, outcome.of(2)[-1]) == (0, "", "received")


def test_strangers_do_not_keep_an_agent_out(mpi):
    (mpi.folder / "hop").write_text(
        '#!/bin/sh\ntouch waiting\nuntil [ -e go ]; do sleep 0.01; done\nshift\nexec "$@"\n')
    (mpi.folder / "hop").chmod(0o755)
    job = mpi.start(2, "run_script", "init", "sum", "finalize",
                    options=["--launcher", "./hop", "--interface", "lo", "-H", "far"])
    mpi.until((mpi.folder / "waiting").exists)
    with contextlib.ExitStack() as stack:
        # Not every process of the job: the script's sleeps come and go.
        sockets = listeners([job.process.pid])
        assert sorted(family for family, *_ in sockets) == [socket.AF_UNIX, socket.AF_INET]  # --where's, the agents'
        pester(sockets * 10, stack)
        (mpi.folder / "go").touch()
        outcome = job.finish()
    assert (outcome.status, outcome.stderr) == (0, "")
