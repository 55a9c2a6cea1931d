"""Loads the MPI library, and converts arguments and errors for it."""

from __future__ import annotations

import ctypes
import operator
import os
import sys
from pathlib import Path
from typing import Protocol

SONAME = "libmpi_abi.so.1"

# The standard ABI fixes these.
MPI_COMM_WORLD = 0x101
MPI_UNDEFINED = -32766
MPI_MAX_ERROR_STRING = 512
MPICH_COMM_WORLD = 0x44000000


class Communicator(Protocol):
    """What this module needs of a communicator. Those of mpi4py 4.0 and later have it."""

    @property
    def handle(self) -> int: ...


class Error(RuntimeError):
    """An MPI function returned an error, whose code is `error_code`."""

    error_code: int


def _load() -> ctypes.CDLL:
    # A second copy beside the one that mpi4py has loaded would know nothing of the job.
    try:
        loaded = ctypes.CDLL(SONAME, mode=os.RTLD_NOLOAD)
    except OSError:
        # This file is in lib/exeunt/python/exeunt.
        loaded = ctypes.CDLL(str(Path(__file__).resolve().parents[3] / SONAME))
    if not hasattr(loaded, "MPIX_Private_set_park_hook"):
        raise ImportError(f"the {SONAME} that this process has loaded is not of this release of Exeunt; "
                          "put Exeunt's lib folder first in LD_LIBRARY_PATH")
    return loaded


# A call through it releases the GIL, so other threads run while one waits.
library = _load()


def _mpi4py_world() -> int | None:
    """None if mpi4py is not imported, and 0 if it is too old to tell."""
    world = getattr(sys.modules.get("mpi4py.MPI"), "COMM_WORLD", None)
    return None if world is None else getattr(world, "handle", 0)


def mpich_translation() -> ctypes.CDLL | None:
    """The translation of MPICH's ABI, if mpi4py was built for MPICH and has loaded it in MPICH's place."""
    if _mpi4py_world() != MPICH_COMM_WORLD:
        return None
    try:
        return ctypes.CDLL("libexeunt_mpich.so", mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def require_same_mpi() -> None:
    """With an mpi4py that was built for another MPI, this library is never initialized and would tell nobody."""
    if _mpi4py_world() not in (None, MPI_COMM_WORLD) and mpich_translation() is None:
        raise RuntimeError("this mpi4py is older than 4.0, or was not built for the standard MPI ABI; "
                           "build it with Exeunt's mpicc, or if it is for MPICH give mpiexec --abi mpich")


def comm_argument(comm: Communicator) -> ctypes.c_void_p:
    require_same_mpi()
    handle = getattr(comm, "handle", None)
    if not isinstance(handle, int):
        raise TypeError(f"comm must be a communicator with an integer attribute 'handle', not {type(comm).__name__}")
    translation = mpich_translation()
    if translation is not None:
        translation.MPIX_Private_handle_from_mpich.restype = ctypes.c_void_p
        handle = translation.MPIX_Private_handle_from_mpich(ctypes.c_int(handle))
    return ctypes.c_void_p(handle)


def handle_result(handle: int) -> int:
    """A handle that the library has returned, as mpi4py's `fromhandle` takes it."""
    translation = mpich_translation()
    if translation is None:
        return handle
    translation.MPIX_Private_handle_to_mpich.restype = ctypes.c_uint
    return int(translation.MPIX_Private_handle_to_mpich(ctypes.c_void_p(handle)))


def name_argument(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"name must be a str, not {type(name).__name__}")
    if "\0" in name:
        raise ValueError(f"name is {name!r}, which has a null character")
    return name.encode()


def status_argument(status: int) -> ctypes.c_int:
    try:
        number = operator.index(status)
    except TypeError:
        raise TypeError(f"status must be an integer, not {type(status).__name__}") from None
    argument = ctypes.c_int(number)
    # ctypes drops the upper bits silently, which would make 2**32 a success.
    if argument.value != number:
        raise OverflowError(f"status is {number}, which does not fit a C int")
    return argument


def error_of(code: int) -> Error:
    text = ctypes.create_string_buffer(MPI_MAX_ERROR_STRING)
    library.MPI_Error_string(code, text, ctypes.byref(ctypes.c_int()))
    error = Error(text.value.decode(errors="replace"))
    error.error_code = code
    return error


def check(code: int) -> None:
    if code != 0:
        raise error_of(code)
