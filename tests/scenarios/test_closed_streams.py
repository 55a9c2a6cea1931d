"""Programs, and mpiexec itself, whose standard descriptors are closed."""

import pytest


@pytest.mark.parametrize("closed", ["0", "2", "012"])
def test_a_program_may_reopen_the_descriptors_that_it_closed_before_init(mpi, transport, closed):
    mpi.passes(3, "closed_streams", closed)
    if closed != "0":
        assert (mpi.folder / "output").read_text() == "xxx" * len(closed.strip("0"))


@pytest.mark.parametrize("launcher", ["none", "pmix"])
def test_so_may_a_program_that_has_no_link_to_mpiexec(mpi, launcher):
    words = [] if launcher == "none" else [mpi.mpiexec, "-n", 2, "env", "-u", "EXEUNT_LINK"]
    outcome = mpi.command([*words, mpi.program("closed_streams"), "01"]).finish()
    assert (outcome.status, outcome.stderr) == (0, "")


@pytest.mark.parametrize("hosts", [1, 2])
def test_mpiexec_runs_with_its_own_descriptors_closed(mpi, hosts):
    mpi.prefix = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]
    assert mpi.act(2, "init say=hello sum finalize 1@exit=7", options=["--virtual-hosts", hosts]).status == 7
