"""The Python module `exeunt` beside an mpi4py that was built for MPICH."""

import sys

import pytest

pytestmark = pytest.mark.unsanitized

# What exeunt.with_ulfm uses of an mpi4py that was built for MPICH. Like that, it has no ULFM of its own.
MPI4PY = """
import ctypes
library = ctypes.CDLL("libmpi.so.12")
ERR_PROC_FAILED = 13

class Exception(RuntimeError):
    pass

class Group:
    def __init__(self, other=None):
        self.variable = ctypes.c_int(other.handle if other else 0)

    @property
    def handle(self):
        return self.variable.value

class Request(Group):
    def Wait(self):
        assert library.MPI_Wait(ctypes.byref(self.variable), ctypes.c_void_p(1)) == 0

class Intracomm(Group):
    @classmethod
    def fromhandle(cls, handle):
        comm = Intracomm()  # never of a subclass
        comm.variable.value = handle
        return comm

    def Split(self, color):
        comm = Intracomm()
        assert library.MPI_Comm_split(self.handle, color, 0, ctypes.byref(comm.variable)) == 0
        return comm

def _addressof(mpi_object):
    return ctypes.addressof(mpi_object.variable)

def size_of(mpi_object):
    size = ctypes.c_int()
    getattr(library, "MPI_Comm_size" if isinstance(mpi_object, Intracomm) else "MPI_Group_size")(
        mpi_object.handle, ctypes.byref(size))
    return size.value

COMM_WORLD = Intracomm()
COMM_WORLD.variable.value = 0x44000000
library.MPI_Init(None, None)
library.MPI_Comm_set_errhandler(COMM_WORLD.handle, 0x54000001)
"""
RECOVERS_AND_QUITS = """
import array, exeunt
from mpi4py import MPI

comm = exeunt.with_ulfm(MPI.COMM_WORLD)
assert not comm.Is_revoked() and MPI.library.MPI_Barrier(comm.handle) in (MPI.ERR_PROC_FAILED, MPI.ERR_REVOKED)
comm.Revoke()
try:
    comm.Agree(1)
except MPI.Exception as error:
    assert error.args == (MPI.ERR_PROC_FAILED,)
    shrunk = comm.Shrink()
assert comm.Is_revoked() and MPI.size_of(comm.Get_failed()) == comm.Ack_failed() == 1
again, request = shrunk.Ishrink()
request.Wait()
flag = array.array("i", [6])
again.Iagree(flag).Wait()
exeunt.claim(again)
print(MPI.size_of(again), flag[0])
exeunt.quit(again)
"""
REPLACES = """
import exeunt
from mpi4py import MPI

comm = exeunt.get_repaired(MPI.COMM_WORLD)
if comm is None:
    MPI.library.MPI_Barrier(MPI.COMM_WORLD.handle)
    comm = exeunt.replace(exeunt.with_ulfm(MPI.COMM_WORLD))
print(MPI.size_of(comm), comm.Agree(5), comm.Split(color=0).Agree(6))
MPI.library.MPI_Finalize()
"""


def run_and_kill_a_rank(mpi, script):
    (mpi.folder / "mpi4py").mkdir()
    (mpi.folder / "mpi4py/MPI.py").write_text(MPI4PY)
    outcome = mpi.recovers(3, sys.executable, "-B", "-c", script, options=["--inject", "kill rank=1 at=MPI_Barrier"],
                           env={"PYTHONPATH": str(mpi.build / "lib/exeunt/python")})
    assert "Traceback" not in outcome.stderr, outcome.stderr
    return outcome.lines


def test_python_recovers_and_quits_with_an_mpi4py_for_mpich(mpi):
    assert run_and_kill_a_rank(mpi, RECOVERS_AND_QUITS) == ["2 6"]


def test_a_repaired_communicator_and_those_made_from_it_have_ulfm(mpi):
    assert run_and_kill_a_rank(mpi, REPLACES) == ["3 5 6"] * 3
