"""Replacing the processes of a communicator that have terminated."""

from __future__ import annotations

import ctypes
from typing import Callable, Protocol, TypeVar

from ._library import check, comm_argument, handle_result, library
from ._ulfm import with_ulfm

MPI_COMM_NULL = 0x100  # the standard ABI fixes it

Self = TypeVar("Self")


class ConstructibleCommunicator(Protocol):
    """A communicator whose class can wrap a C handle. Those of mpi4py 4.0 and later can."""

    @property
    def handle(self) -> int: ...

    @classmethod
    def fromhandle(cls: type[Self], handle: int) -> Self: ...


Comm = TypeVar("Comm", bound=ConstructibleCommunicator)


def _result_of(wrap: Callable[[int], Comm], handle: int) -> Comm:
    """mpi4py's `fromhandle` never makes a subclass, so a build for MPICH would lack ULFM at the next failure."""
    result: Comm = with_ulfm(wrap(handle_result(handle)))
    return result


def replace(comm: Comm) -> Comm:
    """A new communicator with the size and the ranks of `comm`, in which new processes stand for the dead.

    It is collective over the survivors. See MPIX_Comm_replace(3).
    """
    argument = comm_argument(comm)
    wrap = comm.fromhandle  # before the call, whose result would be lost if there were no such method
    handle = ctypes.c_size_t()
    check(library.MPIX_Comm_replace(argument, ctypes.byref(handle)))
    return _result_of(wrap, handle.value)


def get_repaired(world: Comm) -> Comm | None:
    """In a replacement, the communicator that it has joined; in any other process, None.

    `world` is MPI.COMM_WORLD, or any other communicator. Its `fromhandle` makes the result.
    """
    comm_argument(world)
    handle = ctypes.c_size_t()
    check(library.MPIX_Comm_get_repaired(ctypes.byref(handle)))
    return None if handle.value == MPI_COMM_NULL else _result_of(world.fromhandle, handle.value)
