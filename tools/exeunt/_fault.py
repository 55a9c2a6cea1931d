"""A program's own places for fault injection, and its phases."""

from ._library import check, library, name_argument, require_same_mpi


def fault_point(name: str) -> None:
    """The faults with point=NAME fire here, and the event log notes that the phase of this name begins.

    See MPIX_Fault_point(3).
    """
    require_same_mpi()
    check(library.MPIX_Fault_point(name_argument(name)))
