"""Loads the C library and then each Fortran library with RTLD_LOCAL, as Python loads its extensions."""

import ctypes
import sys

mpi = ctypes.CDLL(sys.argv[1])
mpi.MPI_Init(None, None)
for path in sys.argv[2:]:
    ctypes.CDLL(path, ctypes.RTLD_LOCAL).pass_special_arguments()
    assert not hasattr(ctypes.CDLL(None), "pass_special_arguments"), "a library's own symbols became global"
    print(path)
mpi.MPI_Finalize()
