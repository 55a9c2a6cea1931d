"""Noise and silence on every socket that a job of the test's own listens on."""

import contextlib
import os
import random
import socket
from pathlib import Path

LOOPBACK = "0100007F"


def listeners(job):
    """The job's sockets, as arguments for socket() and an address."""
    inodes = set()
    for pid in job.processes():
        for descriptor in Path("/proc", str(pid), "fd").iterdir():
            with contextlib.suppress(OSError):
                inodes.add(os.readlink(descriptor).removeprefix("socket:[").rstrip("]"))
    found = []
    for table, kind, state in (("udp", socket.SOCK_DGRAM, "07"), ("tcp", socket.SOCK_STREAM, "0A")):
        for row in map(str.split, Path("/proc/net", table).read_text().splitlines()):
            if row[9] in inodes and row[3] == state:
                host, port = row[1].split(":")
                assert host == LOOPBACK, "a job on one host listens on loopback only"
                found.append((socket.AF_INET, kind, ("127.0.0.1", int(port, 16))))
    for row in map(str.split, Path("/proc/net/unix").read_text().splitlines()):
        if row[6] in inodes and row[3] == "00010000":
            found.append((socket.AF_UNIX, int(row[4], 16), "\0" + row[7][1:]))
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
    job = mpi.start(3, "actor", *"init pid await=go sum 1@send=2 2@recv=1 finalize".split())
    job.await_output("pid", 3)
    sockets = listeners(job)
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
    job = mpi.start(2, "actor", "init", "sum", "finalize",
                    options=["--launcher", "./hop", "--interface", "lo", "-H", "far"])
    mpi.until((mpi.folder / "waiting").exists)
    with contextlib.ExitStack() as stack:
        sockets = listeners(job)
        assert len(sockets) == 1
        pester(sockets * 10, stack)
        (mpi.folder / "go").touch()
        outcome = job.finish()
    assert (outcome.status, outcome.stderr) == (0, "")
