"""Writes what lists every function: the prototypes, the names for fault injection, and the coverage page."""

import textwrap

from .table import Chapter, Function

HANDLES = ("Comm", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Type", "Win")


def prototypes(chapters: list[Chapter]) -> str:
    lines = ["#ifndef EXEUNT_MPI_FUNCTIONS_H", "#define EXEUNT_MPI_FUNCTIONS_H"]
    for chapter in chapters:
        if not chapter.declared:
            lines += ["", f"/* {chapter.title} */"]
            lines += [function.prototype(prefix) + ";" for prefix in ("", "P") for function in chapter.functions]
    lines += ["", "/* Handles to and from Fortran */"]
    lines += [f"#define {prefix}_{handle}_{old} {prefix}_{handle}_{new}" for prefix in ("MPI", "PMPI")
              for handle in HANDLES for old, new in (("c2f", "toint"), ("f2c", "fromint"))]
    lines += ["", "/* Statuses to and from Fortran */",
              "static __inline__ int exeunt_copy_status(const void *from, void *to)", "{",
              "    __builtin_memcpy(to, from, sizeof(MPI_Status));", "    return MPI_SUCCESS;", "}"]
    lines += [f"#define {prefix}_Status_{name} exeunt_copy_status" for prefix in ("MPI", "PMPI")
              for name in ("c2f", "f2c", "c2f08", "f082c", "f2f08", "f082f")]
    return "\n".join([*lines, "", "#endif", ""])


def call_list(chapters: list[Chapter]) -> str:
    names = sorted(function.name for chapter in chapters for function in chapter.functions)
    return (f"#pragma once\n\n#define CALL_NAME_SIZE {max(map(len, names)) + 1}\n#define EACH_CALL(X)"
            + "".join(f" \\\n    X({name})" for name in names) + "\n")


def _names(functions: list[Function]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(function.name for function in functions)), 120)


def coverage_page(chapters: list[Chapter]) -> str:
    functions = [function for chapter in chapters for function in chapter.functions]
    standard = [function for function in functions if function.name.startswith("MPI_")]
    extensions = [function for function in functions if function.name.startswith("MPIX_")]
    missing = [function for function in functions if not function.callee]
    lines = [
        "# Coverage of the standard", "",
        "<!-- Generated from src/bindings/api by `./dev coverage`. -->", "",
        f"Exeunt implements {sum(bool(f.callee) for f in standard)} of the {len(standard)} C functions of the MPI 5.0 "
        f"standard ABI, and {sum(bool(f.callee) for f in extensions)} `MPIX_` extensions.",
        "A missing function links, and raises `MPI_ERR_UNSUPPORTED_OPERATION` with its name.", "",
        "## Missing", "", _names(missing) or "Nothing is missing.", "", "## Implemented"]
    for chapter in chapters:
        if implemented := [function for function in chapter.functions if function.callee]:
            lines += ["", f"### {chapter.title}", "", _names(implemented)]
    return "\n".join(lines) + "\n"
