"""Yama, with which Ubuntu lets a process read only the memory of its descendants."""

from pathlib import Path

import pytest

SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")


@pytest.fixture
def yama(mpi):
    mpi.prefix = ["setpriv", "--bounding-set", "-sys_ptrace"]
    SCOPE.write_text("1")
    yield
    SCOPE.write_text("0")


def test_ranks_behind_a_wrapper_keep_the_single_copy(mpi, yama):
    outcome = mpi.command([mpi.mpiexec, "-n", 2, "sh", "-c", "direct_copy; exit $?"]).finish()
    assert (outcome.status, outcome.stderr) == (0, "")
