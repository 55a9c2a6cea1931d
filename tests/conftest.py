"""Fixtures for whole jobs. TEST_BUILD_DIR names the build folder."""

import json
import os
import re
import time
from pathlib import Path

import pytest
from mpiscenario.job import Job

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TEST_BUILD_DIR", ROOT / "build")).resolve()
# Scenario files name their programs without a folder.
os.environ["PATH"] = ":".join([*(str(BUILD / name) for name in ("bin", "programs", "examples")), os.environ["PATH"]])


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
        """Runs a script of programs/actor.c."""
        return self.run(ranks, "actor", *script.split(), **how)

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


@pytest.fixture(params=["auto", "ofi"])
def transport(request, mpi):
    """Runs the test once over shared memory and once over libfabric."""
    mpi.env["EXEUNT_TRANSPORT"] = request.param
    return request.param
