"""Fortran libraries that a program of another language loads at run time."""

import shutil
import sys

import pytest

pytestmark = pytest.mark.unsanitized
BINDINGS = ["INCLUDE_FILE", "MODULE_MPI", "MODULE_F08"]


def compile_fortran(mpi, *arguments):
    outcome = mpi.command([mpi.build / "bin/mpifort", "-w", *arguments]).finish()
    assert outcome.status == 0, outcome.stderr


def test_special_arguments_work_in_every_library(mpi):
    sources = mpi.root / "tests/scenarios/fortran_library"
    compile_fortran(mpi, sources / "child.f90", "-o", "child")
    for binding in BINDINGS:
        compile_fortran(mpi, "-shared", "-fPIC", f"-D{binding}", sources / "special_arguments.F90", "-o", binding)
    # The first library is the special one, so its binding comes again at the end.
    shutil.copy(mpi.folder / BINDINGS[0], mpi.folder / "copy")
    libraries = [f"./{name}" for name in [*BINDINGS, "copy"]]
    outcome = mpi.command([mpi.mpiexec, "-n", 2, sys.executable, sources / "load.py", mpi.build / "lib/libmpi_abi.so",
                           *libraries]).finish()
    assert (outcome.status, outcome.stderr) == (0, "")
    assert sorted(outcome.lines) == sorted(2 * libraries)
