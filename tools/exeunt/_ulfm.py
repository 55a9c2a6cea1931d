"""ULFM for an mpi4py that was built for MPICH.

Such a build never calls the library's ULFM: `Revoke` raises, `Get_failed` is always empty, and `Shrink` only
duplicates. Its classes cannot be changed, so a subclass has the real methods.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

from ._library import mpich_translation, require_same_mpi

# In MPICH's ABI. The build has MPI_ERR_UNKNOWN for all three.
ERROR_CLASSES = {"ERR_PROC_FAILED": 101, "ERR_PROC_FAILED_PENDING": 102, "ERR_REVOKED": 103}
# These return a communicator of one of mpi4py's own classes, whereas `Dup` keeps a subclass.
CONSTRUCTORS = ("Accept", "Connect", "Create", "Create_cart", "Create_dist_graph", "Create_dist_graph_adjacent",
                "Create_graph", "Create_group", "Create_intercomm", "Merge", "Spawn", "Spawn_multiple", "Split",
                "Split_type", "Sub")


def _mpi() -> Any:
    return sys.modules["mpi4py.MPI"]


def _call(name: str, comm: Any, *arguments: Any) -> None:
    code = getattr(mpich_translation(), "MPIX_Comm_" + name)(ctypes.c_int(comm.handle), *arguments)
    if code:
        raise _mpi().Exception(code)


def _handle_address(mpi_object: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(_mpi()._addressof(mpi_object))


def _new_request(*used: Any) -> Any:
    """One that keeps alive what the library writes to when it completes."""
    request = _subclass(_mpi().Request, object)()
    request.used = used
    return request


class _Methods:
    """With the names and arguments of mpi4py's."""

    def Revoke(self) -> None:
        _call("revoke", self)

    def Is_revoked(self) -> bool:
        flag = ctypes.c_int()
        _call("is_revoked", self, ctypes.byref(flag))
        return bool(flag.value)

    def Get_failed(self) -> Any:
        group = _mpi().Group()
        _call("get_failed", self, _handle_address(group))
        return group

    def Ack_failed(self, num_to_ack: int | None = None) -> int:
        acknowledged = ctypes.c_int()
        _call("ack_failed", self, ctypes.c_int(2**31 - 1 if num_to_ack is None else num_to_ack),
              ctypes.byref(acknowledged))
        return acknowledged.value

    def Agree(self, flag: int) -> int:
        agreed = ctypes.c_int(flag)
        _call("agree", self, ctypes.byref(agreed))
        return agreed.value

    def Iagree(self, flag: Any) -> Any:
        agreed = ctypes.c_int.from_buffer(flag)
        request = _new_request(agreed)
        _call("iagree", self, ctypes.byref(agreed), _handle_address(request))
        return request

    def Shrink(self) -> Any:
        shrunk = type(self)()
        _call("shrink", self, _handle_address(shrunk))
        return shrunk

    def Ishrink(self) -> tuple[Any, Any]:
        shrunk = type(self)()
        request = _new_request(shrunk)
        _call("ishrink", self, _handle_address(shrunk), _handle_address(request))
        return shrunk, request


def _passing_ulfm_on(constructor: Any) -> Any:
    @functools.wraps(constructor)
    def construct(*arguments: Any, **keywords: Any) -> Any:
        return with_ulfm(constructor(*arguments, **keywords))
    return construct


@functools.cache
def _subclass(base: type, methods: type) -> type:
    members = {name: each for name, each in vars(methods).items() if name[0].isupper()}
    members.update({name: _passing_ulfm_on(getattr(base, name)) for name in CONSTRUCTORS if hasattr(base, name)})
    return type(base.__name__, (base,), members)


def with_ulfm(comm: Any) -> Any:
    """The same communicator of mpi4py, on which `Revoke`, `Shrink` and the rest of ULFM work.

    So they do on those that are made from it. It also corrects `MPI.ERR_PROC_FAILED` and its kin.
    With an mpi4py that was built for Exeunt it returns `comm`.
    """
    require_same_mpi()
    if mpich_translation() is None:
        return comm
    for name, value in ERROR_CLASSES.items():
        setattr(_mpi(), name, value)
    base: type = type(comm)
    return _subclass(base, _Methods)(comm)
