"""Writes Fortran's constants from those of the C headers, and mpif.h."""

import re
from dataclasses import dataclass
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[3] / "include"
REMOVED = "exeunt/mpi_removed.h"
HANDLE_TYPES = tuple(f"MPI_{name}" for name in (
    "Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Win"))
KINDS = {"MPI_INTEGER_KIND": 4, "MPI_ADDRESS_KIND": 8, "MPI_OFFSET_KIND": 8, "MPI_COUNT_KIND": 8}
STATUS = {"MPI_STATUS_SIZE": 8, "MPI_SOURCE": 1, "MPI_TAG": 2, "MPI_ERROR": 3}
# In the order of struct special_addresses.
SPECIAL_INTEGERS = ("MPI_BOTTOM", "MPI_IN_PLACE", "MPI_BUFFER_AUTOMATIC", "MPI_UNWEIGHTED(1)", "MPI_WEIGHTS_EMPTY(1)",
                    "MPI_ERRCODES_IGNORE(1)")


@dataclass(frozen=True)
class Constant:
    name: str
    value: int
    c_type: str = ""


def _definitions() -> list[tuple[str, str]]:
    text = "".join((INCLUDE / name).read_text() for name in ("mpi.h", "exeunt/mpi_constants.h", REMOVED))
    return (re.findall(r"^#define (MPIX?_\w+) (.*)", text, re.MULTILINE)
            + re.findall(r"(MPIX_\w+) = (\d+)", (INCLUDE / "mpix_quit.h").read_text()))


def constants() -> list[Constant]:
    found = {name: Constant(name, value) for name, value in (KINDS | STATUS).items()}
    for name, text in _definitions():
        number = re.fullmatch(r"\(?(?:\((\w+)\))?(-?(?:0x)?[0-9a-f]+)\)?", text)
        if name.startswith(("MPI_T_", "MPI_F_")):
            continue
        if number:
            value = int(number[2], 0)
            if name.startswith("MPI_MAX_"):  # Fortran's strings need no room for a terminator
                value -= 1
            found[name] = Constant(name, value, number[1] or "")
        elif text in found:
            found[name] = Constant(name, found[text].value, found[text].c_type)
    return list(found.values())


def predefined_callbacks() -> list[tuple[str, str]]:
    """Each with the name of its interface."""
    return [(name, match[1]) for name, text in _definitions() if (match := re.match(r"\(\((\w+_function\w*) ", text))]


def declarations(f08: bool) -> list[str]:
    """The constants of mpi_f08, or else of mpif.h and the mpi module. Those fit the fixed source form."""
    lines = []
    for constant in constants():
        if f08 and constant.c_type in HANDLE_TYPES:
            lines += [f"type({constant.c_type}), parameter :: {constant.name} = {constant.c_type}({constant.value})"]
        else:
            kind = "(MPI_OFFSET_KIND)" if constant.c_type == "MPI_Offset" else ""
            lines += [f"integer{kind} {constant.name}", f"parameter ({constant.name}={constant.value})"]
    for name in ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"):
        lines += [f"logical {name}", f"parameter ({name}=.{str(f08).lower()}.)"]
    statuses = (["type(MPI_Status) MPI_STATUS_IGNORE", "type(MPI_Status) MPI_STATUSES_IGNORE(1)"] if f08 else
                ["integer MPI_STATUS_IGNORE(MPI_STATUS_SIZE)", "integer MPI_STATUSES_IGNORE(MPI_STATUS_SIZE,1)"])
    for block, members in (("addresses", [f"integer {name}" for name in SPECIAL_INTEGERS] + statuses),
                           ("arguments", ["character MPI_ARGV_NULL(1)", "character MPI_ARGVS_NULL(1,1)"])):
        lines += members + [f"common /exeunt_{block}/ {member.split()[1].split('(')[0]}" for member in members]
    return lines if f08 else lines + [f"external {name}" for name, _ in predefined_callbacks()]


def include_file() -> str:
    functions = {"MPI_WTIME": "double precision", "MPI_WTICK": "double precision",
                 "MPI_AINT_ADD": "integer(MPI_ADDRESS_KIND)", "MPI_AINT_DIFF": "integer(MPI_ADDRESS_KIND)"}
    lines = declarations(f08=False)
    for name, result in functions.items():
        for prefix in ("", "P"):
            lines += [f"{result} {prefix}{name}", f"external {prefix}{name}"]
    return "".join(f"      {line}\n" for line in lines)


def handle_types() -> str:
    return "".join(f"type, bind(C) :: {name}\n    integer :: MPI_VAL\nend type\n" + "".join(
        f"interface operator({sign})\n    module procedure {name}_{word}\nend interface\nprivate {name}_{word}\n"
        for word, sign in (("eq", "=="), ("ne", "/="))) for name in HANDLE_TYPES)


def handle_comparisons() -> str:
    return "".join(f"elemental logical function {name}_{word}(a, b)\n    type({name}), intent(in) :: a, b\n"
                   f"    {name}_{word} = a%MPI_VAL {sign} b%MPI_VAL\nend function\n"
                   for name in HANDLE_TYPES for word, sign in (("eq", "=="), ("ne", "/=")))
