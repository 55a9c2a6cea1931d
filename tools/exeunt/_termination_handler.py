"""What a Python process still does when another terminates it: the user's handler, and flushing its output."""

from __future__ import annotations

import atexit
import ctypes
import enum
import io
import os
import stat
import sys
import threading
import traceback
from typing import Callable, NamedTuple

from . import _open_files
from ._library import MPI_UNDEFINED, check, library, require_same_mpi


class Cause(enum.IntEnum):
    """The constants MPIX_CAUSE_* of mpix_quit.h."""

    QUIT = 1
    ABORT = 2
    FAILURE = 3
    RUNTIME = 4


class Termination(NamedTuple):
    """Why this process is being terminated."""

    cause: Cause
    origin: int | None  # a rank of MPI_COMM_WORLD, if the origin has one
    status: int


_handler: Callable[[Termination], object] | None = None


def set_termination_handler(handler: Callable[[Termination], object] | None) -> None:
    """Has `handler` called when another process or the runtime terminates this one. None removes it.

    It runs on a thread of its own, may not communicate, and has --grace to finish. Open files are flushed after it.
    See MPIX_Termination_set_handler(3).
    """
    global _handler
    if handler is not None and not callable(handler):
        raise TypeError(f"handler must be callable or None, not {type(handler).__name__}")
    require_same_mpi()
    _handler = handler
    # C code in this process may have set another since the import.
    check(library.MPIX_Termination_set_handler(_on_termination, None))


def install() -> None:
    """Call once, at import."""
    _buffer_output_by_line()
    check(library.MPIX_Termination_set_handler(_on_termination, None))
    atexit.register(_uninstall, os.getpid())


@ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)  # type: ignore[misc]
def _on_termination(cause: int, origin: int, status: int, _: int | None) -> None:
    # First, since the user's handler may outlast the grace.
    _open_files.flush_standard_streams()
    handler = _handler
    if handler is None:
        return
    try:
        handler(Termination(Cause(cause), None if origin == MPI_UNDEFINED else origin, status))
    except SystemExit:
        pass  # the process exits anyway
    except BaseException:
        traceback.print_exc()
    _open_files.flush_all()


def _uninstall(installing_pid: int) -> None:
    """No Python can run after the interpreter's shutdown, which is when mpi4py waits in MPI_Finalize."""
    if os.getpid() != installing_pid:  # a forked child is no rank
        return
    _open_files.flush_standard_streams()
    library.MPIX_Termination_set_handler(None, None)
    # The handler may be about to run, and the shutdown would stop or crash it. The library exits after it.
    if library.MPIX_Private_is_being_terminated():
        threading.Event().wait()


def _buffer_output_by_line() -> None:
    """As the library does for C. A rank that crashes, or keeps the GIL for the whole grace, cannot flush."""
    output = sys.stdout
    if not isinstance(output, io.TextIOWrapper):
        return
    try:
        is_pipe = stat.S_ISFIFO(os.fstat(output.fileno()).st_mode)
    except (OSError, ValueError):  # it has no descriptor, or is closed
        return
    if is_pipe:
        output.reconfigure(line_buffering=True)
