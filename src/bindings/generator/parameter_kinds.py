"""The kinds of parameter: their C types, and how each is checked."""

import re
from dataclasses import dataclass
from enum import Enum, auto


class Category(Enum):
    NUMBER = auto()
    HANDLE = auto()
    ADDRESS = auto()  # already a pointer, whichever way the data goes
    STRING = auto()
    STATUS = auto()
    CALLBACK = auto()


@dataclass(frozen=True)
class Kind:
    name: str
    category: Category
    c_type: str
    large_type: str = ""  # in the large-count forms, where it differs
    check: str = ""  # a function of bindings/check_arguments.h
    needs_comm: bool = False  # the check also takes the row's communicator
    struct: str = ""  # what a handle is converted to
    nullable: bool = False  # NULL, or the null handle, has a meaning
    constants: str = ""  # the set of named values that it may hold, which differ between ABIs

    def type(self, wide: bool) -> str:
        return self.large_type if wide and self.large_type else self.c_type

    @property
    def null_handle(self) -> str:
        return self.c_type.upper() + "_NULL"


def _handle(name: str, c_type: str, struct: str, check: str = "", nullable: bool = False) -> Kind:
    return Kind(name, Category.HANDLE, c_type, check=check, struct=struct, nullable=nullable)


_KINDS = [
    Kind("int", Category.NUMBER, "int"),
    Kind("double", Category.NUMBER, "double"),
    Kind("logical", Category.NUMBER, "int"),
    Kind("index", Category.NUMBER, "int"),
    Kind("weight", Category.NUMBER, "int"),
    Kind("errcode", Category.NUMBER, "int", constants="error"),
    Kind("range", Category.NUMBER, "int"),
    Kind("argc", Category.NUMBER, "int"),
    Kind("argv", Category.NUMBER, "char **"),
    Kind("argvs", Category.NUMBER, "char ***"),
    Kind("natural", Category.NUMBER, "int", check="check_natural"),
    Kind("length", Category.NUMBER, "int", check="check_count"),
    Kind("count", Category.NUMBER, "int", "MPI_Count", check="check_count"),
    Kind("big_count", Category.NUMBER, "MPI_Count", check="check_count"),
    Kind("size", Category.NUMBER, "int", "MPI_Count", check="check_natural"),
    Kind("displacement", Category.NUMBER, "int", "MPI_Count"),
    Kind("int_or_aint", Category.NUMBER, "int", "MPI_Aint"),
    Kind("bytes", Category.NUMBER, "MPI_Aint", "MPI_Count"),
    Kind("aint", Category.NUMBER, "MPI_Aint"),
    Kind("old_aint", Category.NUMBER, "MPI_Aint"),
    Kind("offset", Category.NUMBER, "MPI_Offset"),
    Kind("view_offset", Category.NUMBER, "MPI_Offset", constants="view_offset"),
    Kind("any_rank", Category.NUMBER, "int", constants="rank"),
    *(Kind(name, Category.NUMBER, "int", constants=name) for name in (
        "amode", "assert", "bind", "combiner", "comparison", "darg", "distribution", "error", "keyval", "lock_type",
        "order", "scope", "split_type", "thread_level", "topology", "typeclass", "verbosity", "whence")),
    Kind("tag", Category.NUMBER, "int", check="check_tag"),
    Kind("any_tag", Category.NUMBER, "int", check="check_any_tag", constants="tag"),
    Kind("rank", Category.NUMBER, "int", check="check_rank", needs_comm=True),
    Kind("root", Category.NUMBER, "int", check="check_root", needs_comm=True, constants="rank"),
    Kind("destination", Category.NUMBER, "int", check="check_destination", needs_comm=True, constants="rank"),
    Kind("source", Category.NUMBER, "int", check="check_source", needs_comm=True, constants="rank"),
    _handle("comm", "MPI_Comm", "comm"),
    _handle("intracomm", "MPI_Comm", "comm", "check_intracomm"),
    _handle("intercomm", "MPI_Comm", "comm", "check_intercomm"),
    _handle("datatype", "MPI_Datatype", "datatype"),
    _handle("committed", "MPI_Datatype", "datatype", "check_committed"),
    _handle("errhandler", "MPI_Errhandler", "errhandler"),
    _handle("file", "MPI_File", "file", "check_open_file"),
    _handle("any_file", "MPI_File", "file"),
    _handle("group", "MPI_Group", "group"),
    _handle("info", "MPI_Info", "info"),
    _handle("hints", "MPI_Info", "info", nullable=True),
    _handle("message", "MPI_Message", "probed"),
    _handle("op", "MPI_Op", "op"),
    _handle("request", "MPI_Request", "request"),
    _handle("session", "MPI_Session", "session"),
    _handle("win", "MPI_Win", "window"),
    Kind("buffer", Category.ADDRESS, "void *", nullable=True),
    Kind("send_buffer", Category.ADDRESS, "const void *", nullable=True),
    Kind("state", Category.ADDRESS, "void *", nullable=True),
    Kind("attribute", Category.ADDRESS, "void *", nullable=True),
    Kind("memory", Category.ADDRESS, "void *"),
    Kind("detached", Category.ADDRESS, "void *"),
    Kind("boolean", Category.ADDRESS, "void *"),
    Kind("string", Category.STRING, "char"),
    Kind("status", Category.STATUS, "MPI_Status"),
]
KINDS = {kind.name: kind for kind in _KINDS}


def find_kind(name: str) -> Kind:
    """A kind of the list above, or a type of mpi.h by its own name."""
    if re.fullmatch(r"MPIX?_\w+_function(_c)?", name):
        return Kind(name, Category.CALLBACK, name + " *")
    if name.startswith("MPI_T_"):
        return Kind(name, Category.NUMBER, name)
    if name not in KINDS:
        raise ValueError(f"unknown kind {name!r}")
    return KINDS[name]
