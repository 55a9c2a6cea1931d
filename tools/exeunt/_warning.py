"""The warning that the job is about to be terminated."""

import ctypes

from ._library import Communicator, check, comm_argument, library


def termination_pending(comm: Communicator) -> bool:
    """Whether any process of `comm` has been warned. It is collective, and all get the same answer.

    See MPIX_Termination_pending(3).
    """
    flag = ctypes.c_int()
    check(library.MPIX_Termination_pending(comm_argument(comm), ctypes.byref(flag)))
    return bool(flag.value)
