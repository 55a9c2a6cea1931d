"""Exeunt's ways to terminate a job and its checkpoints, for Python programs. docs/python.md is the manual.

A communicator is one of mpi4py's, or any object whose attribute `handle` is the C handle as an integer.
Importing the module does not initialize MPI. Any thread may call its functions, but `termination_pending`
and those of checkpoints and replacement only as the level of thread support allows.
"""

from . import _termination_handler
from ._checkpoint import checkpoint_due, checkpoint_protect, checkpoint_restore, checkpoint_save, checkpoint_size
from ._fault import fault_point
from ._library import Communicator, Error
from ._quit import claim, quit, quit_all
from ._replace import get_repaired, replace
from ._termination_handler import Cause, Termination, set_termination_handler
from ._ulfm import with_ulfm
from ._warning import termination_pending

__all__ = ["Cause", "Communicator", "Error", "Termination", "checkpoint_due", "checkpoint_protect",
           "checkpoint_restore", "checkpoint_save", "checkpoint_size", "claim", "fault_point", "get_repaired", "quit",
           "quit_all", "replace", "set_termination_handler", "termination_pending", "with_ulfm"]

_termination_handler.install()
