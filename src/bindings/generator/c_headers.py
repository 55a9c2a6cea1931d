"""Writes what lists every function: the prototypes, and the names for fault injection."""

from .table import Chapter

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


def call_names(chapters: list[Chapter]) -> list[str]:
    """In the order of C's enum call."""
    return sorted(function.name for chapter in chapters for function in chapter.functions)


def call_list(chapters: list[Chapter]) -> str:
    names = call_names(chapters)
    return (f"#pragma once\n\n#define CALL_NAME_SIZE {max(map(len, names)) + 1}\n#define EACH_CALL(X)"
            + "".join(f" \\\n    X({name})" for name in names) + "\n")
