"""Exeunt's ways to terminate a job, for Python programs. docs/python.md is the manual.

A communicator is one of mpi4py's, or any object whose attribute `handle` is the C handle as an integer.
Importing the module does not initialize MPI. Any thread may call its functions, but `termination_pending`
only as the level of thread support allows.
"""

from . import _termination_handler
from ._library import Communicator, Error
from ._quit import claim, quit, quit_all
from ._termination_handler import Cause, Termination, set_termination_handler
from ._warning import termination_pending

__all__ = ["Cause", "Communicator", "Error", "Termination", "claim", "quit", "quit_all", "set_termination_handler",
           "termination_pending"]

_termination_handler.install()
