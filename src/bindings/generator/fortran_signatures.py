"""Which functions Fortran has, with which arguments, and under which names."""

from .table import Chapter, Function, Parameter

# Deprecated before mpi_f08 was defined. Their attributes and states are default integers.
MPI_1 = ("MPI_Keyval_create", "MPI_Keyval_free", "MPI_Attr_put", "MPI_Attr_get", "MPI_Attr_delete")


def functions(chapters: list[Chapter]) -> list[Function]:
    return [function for chapter in chapters for function in chapter.functions
            if "mpi_t" not in function.flags and not function.name.endswith(("_toint", "_fromint"))]


def is_command_line(function: Function, parameter: Parameter) -> bool:
    """Only C passes its command line."""
    return parameter.kind.name in ("argc", "argv") and function.parameter("argc") is not None


def arguments(function: Function) -> list[Parameter]:
    return [parameter for parameter in function.parameters if not is_command_line(function, parameter)]


def has_ierror(function: Function) -> bool:
    return "returns" not in function.options and "variadic" not in function.flags


def is_choice(parameter: Parameter) -> bool:
    return parameter.kind.name in ("buffer", "send_buffer")


def is_kept(function: Function, parameter: Parameter) -> bool:
    """Later calls read and write this buffer, with no request or window that stands for it."""
    return is_choice(parameter) and function.name.startswith("MPIX_Checkpoint_protect")


def is_text(parameter: Parameter) -> bool:
    return parameter.kind.name in ("string", "argv", "argvs")


def exists(function: Function, f08: bool) -> bool:
    if f08:
        return function.name not in MPI_1 and "removed" not in function.flags
    return not function.name.endswith("_c")


def specific_name(function: Function, f08: bool) -> str:
    """The standard's name for the procedure, by which a profiling library replaces it."""
    if not f08:
        return function.name
    return function.name + ("_f08ts" if any(map(is_choice, function.parameters)) else "_f08")
