"""The names that MPI 3.0 removed, which old sources still use."""

import pytest


@pytest.mark.parametrize("program", ["removed_names", "fortran_removed_names"])
def test_the_removed_names_work(mpi, program):
    mpi.passes(1, program)


@pytest.mark.unsanitized
def test_a_program_can_keep_to_the_standard_abi(mpi):
    (mpi.folder / "old.c").write_text("#include <mpi.h>\nMPI_Datatype bound = MPI_UB;\n")
    compile_old = [mpi.build / "bin/mpicc", "-fsyntax-only", "old.c"]
    assert mpi.command(compile_old).finish().status == 0
    assert "MPI_UB" in mpi.command([*compile_old, "-DEXEUNT_NO_REMOVED_NAMES"]).finish().stderr
