"""The names by which a program that was built with MPICH's Fortran bindings calls them, and what its modules hold."""

import re

from . import fortran_constants, fortran_signatures as signatures, mpich_values
from .table import Function

HANDLES = [name[4:].lower() for name in mpich_values.HANDLE_TYPES]
# The mpi module has a procedure for each type that MPI_SIZEOF takes. The suffixes without a number are MPICH 4.0's.
SIZES = {1: ("ch", "ch1", "i1"), 2: ("i2",), 4: ("i", "i4", "l", "l4", "r", "r4"), 8: ("d", "r8", "i8", "cx", "cx8"),
         16: ("cx16",)}
F08_SIZEOF_TYPES = ("character", "logical", "xint8", "xint16", "xint32", "xint64", "xreal32", "xreal64", "xreal128",
                    "xcomplex32", "xcomplex64", "xcomplex128")


def symbols(function: Function, f08: bool) -> list[str]:
    """The first is the profiling name."""
    name = signatures.specific_name(function, f08).lower() + "_"
    names = [name]
    if f08 and function.name.endswith("_c"):  # as before MPICH 4.1
        names.append(re.sub(r"_c(_f08\w*)$", r"\1large_", name))
    if not f08 and any(parameter.kind.name == "memory" for parameter in function.parameters):
        names.append(name + "cptr_")
    profiling = [re.sub(r"^mpix?", r"p\g<0>r" if f08 else r"p\g<0>", each) for each in names]
    return profiling + names


def _export(original: str, module: str, name: str) -> str:
    return f'EXPORT_SYMBOL({original}, {module}_{name}, "__{module}_MOD_{name}");'


def module_symbols() -> str:
    """GNU Fortran refers to a constant of a derived type, and to an operator, by a symbol of the module."""
    lines = ['#include "bindings/mpich/export.h"', '#include "bindings/mpich/fortran_modules.h"', ""]
    # By the native value, since a few handles have two names.
    native = {constant.name: constant.value for constant in fortran_constants.constants()
              if constant.c_type in mpich_values.HANDLE_TYPES}
    values = {native[name]: value for name, value in mpich_values.sections()["handle"].items()}
    for name, value in ((name.lower(), values[number]) for name, number in native.items() if number in values):
        lines += [f"static const int {name} = {value};", _export(name, "mpi_f08_compile_constants", name)]
    for handle in HANDLES:
        for word, function in (("eq", "handles_are_equal"), ("neq", "handles_differ")):
            lines += [_export(function, "mpi_constants", handle + word)]
            lines += [_export(function, "mpi_f08_types", f"mpi_{handle}_{form}")
                      for form in (word, f"f08_{word}_f", f"f_{word}_f08")]
    for size, suffixes in SIZES.items():
        lines += [f"static void size_is_{size}(void *x, int *size, int *ierror)",
                  f"{{ return_size({size}, size, ierror); }}"]
        lines += [_export(f"size_is_{size}", "mpi_sizeofs", f"mpi_sizeof_{suffix}{shape}")
                  for suffix in suffixes for shape in ("", "v")]
    lines += [_export("find_element_size", "mpi_f08_types", f"mpi_sizeof_{name}") for name in F08_SIZEOF_TYPES]
    return "\n".join([*lines, ""])
