import pytest

pytestmark = pytest.mark.unsanitized


def test_the_include_file_in_fixed_form(mpi):
    mpi.passes(2, "fortran_fixed")


def test_array_sections_outlive_their_calls(mpi, transport):
    mpi.passes(2, "fortran_modern", "sections")


def test_recovery(mpi):
    outcome = mpi.run(3, "fortran_modern", "recovery",
                      options=["--on-failure", "continue", "--inject", "kill rank=2 at=MPI_Barrier"])
    assert (outcome.status, outcome.lines) == (0, ["2 6"] * 2)


def test_spawning_passes_arguments(mpi):
    assert sorted(mpi.passes(2, "fortran_modern", "spawn").lines) == ["one", "two"]


def test_a_quit_closes_units_and_runs_handlers(mpi):
    assert mpi.passes(2, "fortran_modern", "quit").lines == ["told 1 0 42"]
    assert [(path.name, path.read_text()) for path in mpi.folder.iterdir()] == [("answer", "buffered\n")]


@pytest.mark.parametrize("case, status", [("stop", 1), ("error_stop", 9)])
def test_stop_is_an_exit_without_finalizing(mpi, case, status):
    outcome = mpi.run(2, "fortran_modern", case)
    assert outcome.status == status and "rank 1" in outcome.stderr and "MPI_Finalize" in outcome.stderr


@pytest.mark.parametrize("wrapper", ["mpifort", "mpif90", "mpif77"])
def test_the_example_builds_and_quits(mpi, wrapper):
    assert mpi.command([mpi.build / "bin" / wrapper, mpi.root / "examples/collatz.f90"]).finish().status == 0
    mpi.passes(3, mpi.folder / "a.out")
    assert (mpi.folder / "collatz.txt").read_text().endswith(" steps\n")
