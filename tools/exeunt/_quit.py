"""MPIX_Quit with Python's part of an exit.

MPIX_Quit announces the termination and then calls C's exit, of which the interpreter knows nothing. So `quit` first
registers C exit handlers. Being the newest they run first, on the quitting thread, and do Python's part there.
The interpreter is never finalized: that would wait for threads which MPIX_Quit has parked.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import sys
import threading
from typing import Any, Callable, NoReturn

from . import _open_files
from ._library import Communicator, check, comm_argument, error_of, library, require_same_mpi, status_argument

# What the interpreter itself returns when it cannot flush standard output.
STATUS_FLUSH_FAILED = 120

_libc = ctypes.CDLL(None)
_ExitHandler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

_quitting_thread: int | None = None  # set once the termination has been announced
_quit_status = 0


def claim(comm: Communicator) -> None:
    """Returns in exactly one of all callers on `comm`. See MPIX_Quit_claim(3).

    That thread writes the result and calls `quit`. The other callers wait until they are terminated.
    """
    check(library.MPIX_Quit_claim(comm_argument(comm)))


def quit(comm: Communicator, status: int = 0) -> NoReturn:
    """Terminates the processes of `comm`, and then this one with `status`. See MPIX_Quit(3).

    The atexit handlers run, and open files are written out. The stack is not unwound, so `finally` blocks and the
    exits of `with` blocks do not run, and no thread is waited for. It raises only for a bad argument.
    """
    _call_quit(library.MPIX_Quit, [comm_argument(comm)], status)


def quit_all(status: int = 0) -> NoReturn:
    """As `quit`, for every connected process. It needs no communicator. See MPIX_Quit(3)."""
    require_same_mpi()
    _call_quit(library.MPIX_Quit_all, [], status)


def _call_quit(function: Any, leading_arguments: list[ctypes.c_void_p], status: int) -> NoReturn:
    c_status = status_argument(status)
    if _quitting_thread == threading.get_ident():
        # An atexit handler has quit again. As in C, the first status counts and the other handlers are dropped.
        # glibc's exit goes on with the C handlers that have not begun, so the files are still written.
        _libc.exit(_quit_status)

    caller = threading.get_ident()
    has_returned = threading.Event()

    def as_c_exit_handler(step: Callable[[int], None]) -> Any:
        def run(_: int | None) -> None:
            # Of several threads that quit at once, each has registered handlers, and all but one are parked.
            if threading.get_ident() == caller and not has_returned.is_set():
                step(c_status.value)
        return _ExitHandler(run)

    _delay_interpreter_shutdown(has_returned)
    library.MPIX_Private_set_park_hook(_park_without_gil)
    # The last runs first. They are separate because that one may not return, as under --quit-handlers abandon.
    handlers = [as_c_exit_handler(_finish_files), as_c_exit_handler(_run_atexit_handlers)]
    for handler in handlers:
        # glibc has no atexit that ctypes could call, and only this form can be undone, by its last argument.
        _libc["__cxa_atexit"](handler, None, handler)
    try:
        code = function(*leading_arguments, c_status)
    finally:
        has_returned.set()
        for handler in handlers:
            _libc["__cxa_finalize"](handler)
        atexit.register(_remove_park_hook)
    raise error_of(code)


@ctypes.CFUNCTYPE(None)  # type: ignore[misc]
def _park_without_gil() -> None:
    """mpi4py keeps the GIL in short calls such as Get_rank. Parked with it, a thread would stop the quitter too."""
    while True:
        # If a signal handler's exception ended this callback, the library would park the thread with the GIL.
        with contextlib.suppress(BaseException):
            _libc.pause()


def _remove_park_hook() -> None:
    """For an ordinary exit after a quit that was refused: the hook must not outlive the interpreter."""
    if _quitting_thread is None:
        library.MPIX_Private_set_park_hook(None)


def _delay_interpreter_shutdown(until: threading.Event) -> None:
    """If the main thread ended while a daemon thread quits, the shutdown would stop the quitter half way. It first
    waits for threads that are no daemons, such as this one."""
    with contextlib.suppress(RuntimeError):  # the shutdown has begun, or the process may have no more threads
        threading.Thread(target=until.wait, name="exeunt-quit", daemon=False).start()


def _run_atexit_handlers(status: int) -> None:
    global _quitting_thread, _quit_status
    _quitting_thread = threading.get_ident()
    _quit_status = status
    _terminate_child_processes()
    if not _is_in_atexit_handler():
        atexit._run_exitfuncs()


def _terminate_child_processes() -> None:
    """The atexit handler of multiprocessing terminates its daemons, but joins other children, such as the workers of
    a ProcessPoolExecutor, which nobody has told to stop."""
    multiprocessing = sys.modules.get("multiprocessing")
    for child in multiprocessing.active_children() if multiprocessing else []:
        if not child.daemon:
            child.terminate()


def _is_in_atexit_handler() -> bool:
    """The interpreter marks the main thread as ended before it runs the handlers on it."""
    main = threading.main_thread()
    return threading.current_thread() is main and not main.is_alive()


def _finish_files(status: int) -> None:
    # A result that did not reach its file is no success.
    if not _open_files.finish_all() and status == 0:
        _libc.exit(STATUS_FLUSH_FAILED)
