"""Reads the values of MPICH's ABI, and writes the tables that convert them and the headers that have them."""

import configparser
import re
from functools import cache
from pathlib import Path

from . import fortran_constants

VALUES = Path(__file__).resolve().parent.parent / "mpich/constants.ini"
HANDLE_TYPES = fortran_constants.HANDLE_TYPES
STATUS = """typedef struct MPI_Status {
    int MPI_internal[2];
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
} MPI_Status;"""


@cache
def sections() -> dict[str, dict[str, int]]:
    """The values as C's int holds them."""
    parser = configparser.ConfigParser()
    parser.optionxform = str  # type: ignore[assignment]
    parser.read_string(VALUES.read_text())
    return {section: {name: (int(text, 0) + 2**31) % 2**32 - 2**31 for name, text in parser[section].items()}
            for section in parser.sections()}


@cache
def values() -> dict[str, int]:
    return {name: value for section in sections().values() for name, value in section.items()}


def set_names() -> list[str]:
    return [name for name in sections() if name not in ("handle", "other")]


@cache
def shorter_strings() -> list[str]:
    """The limits on the length of a string that are lower than the native ones."""
    # Fortran's limits leave out the terminator.
    return [each.name for each in fortran_constants.constants()
            if each.name.startswith("MPI_MAX_") and each.name in values() and values()[each.name] < each.value + 1]


def values_header() -> str:
    lines = [f"#define MPICH_{name.split('_', 1)[1]} ({value})" for name, value in values().items()]
    return "\n".join(["#pragma once", "", *lines, "",
                      "#define EACH_CONSTANT_SET(X) " + " ".join(f"X({name})" for name in set_names()), ""])


def _handle_tables() -> list[str]:
    """In the layout that mpich/handles.h reads."""
    native = {constant.name: constant.value for constant in fortran_constants.constants()}
    handles = sections()["handle"]
    # These two have functions of their own, since their values stand for other things too.
    unique = {name: value % 2**32 for name, value in handles.items()
              if name not in ("MPI_MESSAGE_NULL", "MPI_FILE_NULL")}
    return ["const uint16_t native_handles[MPICH_FIRST_CREATED >> HANDLE_ROW_SHIFT][HANDLE_COLUMNS] = {",
            *(f"    [{bits:#x}U >> HANDLE_ROW_SHIFT][{bits:#x}U % HANDLE_COLUMNS] = {native[name]:#x},"
              for name, bits in unique.items()), "};",
            "const int mpich_handles[OBJECT_PREDEFINED_SLOTS] = {",
            *(f"    [{native[name]:#x}] = {value}," for name, value in handles.items()), "};"]


def tables() -> list[str]:
    lines = _handle_tables()
    for name in set_names():
        pairs = ", ".join(f"{{{value}, {constant}}}" for constant, value in sections()[name].items())
        lines += [f"static const struct constant_pair {name}_pairs[] = {{{pairs}}};",
                  f"const struct constant_set {name}_constants = {{array_length({name}_pairs), {name}_pairs}};"]
    return lines


def _with_mpich_value(match: re.Match[str]) -> str:
    name, text = match.groups()
    if name not in values():
        return match[0]
    cast = re.match(r"\((\([\w *]+\))", text)
    return f"#define {name} ({cast[1] if cast else ''}{values()[name]})"


def header_for_mpich(text: str) -> str:
    """One of our public headers, with the types and values of MPICH's ABI in place of the standard's."""
    for name in HANDLE_TYPES:
        text = re.sub(rf"typedef struct \w+ \*{name};",
                      f"typedef {'intptr_t' if name == 'MPI_File' else 'int'} {name};", text)
    text = re.sub(r"typedef struct \{[^}]*\} MPI_Status;", STATUS, text)
    return re.sub(r"^#define (MPIX?_\w+) (.*)", _with_mpich_value, text, flags=re.MULTILINE)
