"""Fixtures for whole jobs. TEST_BUILD_DIR names the build folder. With TEST_PROVIDER, every job uses that provider of
libfabric, also between the ranks of one host."""

import ctypes
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from mpiscenario.job import Job

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TEST_BUILD_DIR", ROOT / "build")).resolve()
# Scenario files name their programs without a folder.
os.environ["PATH"] = ":".join([*(str(BUILD / name) for name in ("bin", "programs", "examples")), os.environ["PATH"]])
PROVIDER = os.environ.get("TEST_PROVIDER")
IN_GUEST = "TEST_IN_GUEST" in os.environ  # of guest/guest.py
if PROVIDER:
    os.environ.update(EXEUNT_TRANSPORT="ofi", EXEUNT_PROVIDER=PROVIDER)
    if IN_GUEST:
        os.environ["EXEUNT_INTERFACE"] = "ib0"


class Mpi:
    """Starts jobs in the test's own folder, and ends what a failed test leaves running."""

    root = ROOT
    build = BUILD
    mpiexec = BUILD / "bin" / "mpiexec"

    def __init__(self, folder):
        self.folder = folder
        self.env = {}
        self.prefix = []  # words before every command
        self.jobs = []

    def program(self, name):
        return BUILD / "programs" / name

    def command(self, words, env=None, **how):
        how.setdefault("cwd", self.folder)
        self.jobs.append(Job([*self.prefix, *words], env={**self.env, **(env or {})}, **how))
        return self.jobs[-1]

    def start(self, ranks, program, *arguments, options=(), **how):
        return self.command([self.mpiexec, *options, "-n", ranks, self.program(program), *arguments], **how)

    def run(self, ranks, program, *arguments, **how):
        return self.start(ranks, program, *arguments, **how).finish()

    def act(self, ranks, script, **how):
        """Runs a script of programs/run_script.c."""
        return self.run(ranks, "run_script", *script.split(), **how)

    def events(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    @staticmethod
    def kill(pid, number):
        try:
            os.kill(pid, number)
        except ProcessLookupError:
            pass

    @staticmethod
    def until(condition, deadline=60):
        end = time.monotonic() + deadline
        while not condition():
            assert time.monotonic() < end, "the awaited condition never came true"
            time.sleep(0.005)

    def passes(self, ranks, program, *arguments, **how):
        outcome = self.run(ranks, program, *arguments, **how)
        assert (outcome.status, outcome.stderr) == (0, ""), outcome.stdout + outcome.stderr
        return outcome

    def recovers(self, ranks, program, *arguments, options=(), **how):
        """A job that may lose ranks to SIGKILL. Its status would hide any other crash, so its messages are read."""
        outcome = self.run(ranks, program, *arguments, options=["--on-failure", "continue", *options], **how)
        assert outcome.status == 0, outcome.stderr
        assert not re.search("check failed|Sanitizer|died of signal (?!9 )", outcome.stderr), outcome.stderr
        return outcome


@pytest.fixture
def mpi(tmp_path):
    runner = Mpi(tmp_path)
    yield runner
    for job in runner.jobs:
        job.close()


class Network:
    """Moves the test, and so all that it starts, into a new network namespace whose loopback is down."""

    CLONE_NEWNET = 0x40000000

    def __init__(self):
        self.libc = ctypes.CDLL(None, use_errno=True)
        self.home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        assert self.libc.unshare(self.CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())

    @staticmethod
    def run(*words):
        subprocess.run(words, check=True, timeout=60)

    def drop(self, match):
        """Drops the packets that this expression of nftables matches, on arrival, so that the sender is not told."""
        self.run("ip", "link", "set", "lo", "gso_max_segs", "1")  # or a whole burst would count as one packet
        self.run("nft", f"table ip losses {{ chain input {{ type filter hook input priority 0; {match} drop; }}; }}")

    def close(self):
        assert self.libc.setns(self.home, self.CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        os.close(self.home)


def may_make_namespaces():
    if os.geteuid() != 0 and os.environ.get("CI"):
        pytest.fail("network namespaces need root")
    return os.geteuid() == 0


@pytest.fixture
def no_network():
    """No interface is up."""
    if IN_GUEST:
        pytest.skip("Soft-RoCE works only in the first network namespace")
    if not may_make_namespaces():
        pytest.skip("network namespaces need root")
    namespace = Network()
    yield namespace
    namespace.close()


@pytest.fixture
def network(no_network, mpi):
    """Jobs use libfabric, over a loopback with the MTU of Ethernet. Ordinary loopback takes 64 KiB at once, and so
    hides what goes wrong when a socket is full."""
    no_network.run("ip", "link", "set", "lo", "mtu", "1500", "up")
    mpi.env["EXEUNT_TRANSPORT"] = "ofi"
    return no_network


@pytest.fixture
def lossy_network(network):
    """The same, with one packet in ten lost at random."""
    network.drop("numgen random mod 10 == 0")
    return network


@pytest.fixture(params=["ofi"] if PROVIDER else ["auto", "ofi"])
def transport(request, mpi):
    """Runs the test once over shared memory and once over libfabric, for root at the MTU of Ethernet."""
    mpi.env["EXEUNT_TRANSPORT"] = request.param
    if request.param == "ofi" and not IN_GUEST and may_make_namespaces():
        request.getfixturevalue("network")
    return request.param
