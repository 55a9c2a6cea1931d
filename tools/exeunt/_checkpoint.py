"""Checkpoints that outlive their rank. See MPIX_Checkpoint_save(3)."""

from __future__ import annotations

import ctypes
from typing import Any

from ._library import MPI_UNDEFINED, Communicator, check, comm_argument, library, name_argument, require_same_mpi

MPI_BYTE = ctypes.c_void_p(0x247)  # the standard ABI fixes it

# By name. While its view exists, an object cannot be freed, and a bytearray or an array cannot move.
_views: dict[str, ctypes.Array[ctypes.c_char]] = {}


def _view_of(buffer: Any) -> ctypes.Array[ctypes.c_char]:
    try:
        memory = memoryview(buffer)
    except TypeError:
        raise TypeError("buffer must be something that a restore can fill in place, such as a NumPy array, "
                        f"an array.array or a bytearray, not {type(buffer).__name__}") from None
    if memory.readonly:
        raise TypeError(f"buffer is a read-only {type(buffer).__name__}, which a restore could not fill")
    # The names of a record's fields stand between colons.
    if any("O" in codes for codes in memory.format.split(":")[::2]):
        raise TypeError("buffer holds references to Python objects, which mean nothing in another process")
    if not memory.c_contiguous:
        raise ValueError("buffer is not contiguous in C's order; for an array in Fortran's order, protect array.T")
    return (ctypes.c_char * memory.nbytes).from_buffer(memory)


def checkpoint_protect(name: str, buffer: Any) -> None:
    """Makes the buffer a part of this process's checkpoints, in place of any other of this name.

    It must be writable and contiguous. It is kept alive until the name is protected again.
    """
    require_same_mpi()
    encoded, view = name_argument(name), _view_of(buffer)
    check(library.MPIX_Checkpoint_protect_c(encoded, view, ctypes.c_int64(len(view)), MPI_BYTE))
    _views[name] = view


def checkpoint_save(comm: Communicator) -> None:
    """Stores the protected buffers of every rank. It is collective."""
    check(library.MPIX_Checkpoint_save(comm_argument(comm)))


def checkpoint_restore(comm: Communicator) -> bool:
    """Fills the protected buffers from the newest checkpoint, and says whether there is one. It is collective."""
    found = ctypes.c_int()
    check(library.MPIX_Checkpoint_restore(comm_argument(comm), ctypes.byref(found)))
    return bool(found.value)


def checkpoint_due(comm: Communicator) -> bool:
    """Whether it is time to save. It is collective, and all get the same answer."""
    due = ctypes.c_int()
    check(library.MPIX_Checkpoint_due(comm_argument(comm), ctypes.byref(due)))
    return bool(due.value)


def checkpoint_size(comm: Communicator, name: str) -> int | None:
    """How many bytes a restore would give this rank under the name; None with no checkpoint. It is collective."""
    size = ctypes.c_int64()
    check(library.MPIX_Checkpoint_get_count_c(comm_argument(comm), name_argument(name), MPI_BYTE, ctypes.byref(size)))
    return None if size.value == MPI_UNDEFINED else size.value
