"""The generator's command line."""

import argparse
import sys
from pathlib import Path

from . import (c_entry_points, c_headers, coverage_page, fortran_constants, fortran_entry_points, fortran_modules,
               mpich_entry_points, mpich_fortran, mpich_values)
from .table import Chapter, TableError, read_table

TABLE = Path(__file__).resolve().parent.parent / "api"
NOTICE = "Generated from the API table in src/bindings/api."


def write(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that nothing is compiled again."""
    is_fortran = path.suffix == ".f90" or path.name.startswith("mpif")
    text = (f"! {NOTICE}\n" if is_fortran else f"/* {NOTICE} */\n") + text
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def write_fortran(build: Path, chapters: list[Chapter]) -> None:
    write(build / "include/mpif.h", fortran_constants.include_file())
    write(build / "include/mpif-ext.h", "! The extensions are in mpif.h.\n")
    write(build / "generated/fortran/handle_types.f90", fortran_constants.handle_types())
    write(build / "generated/fortran/handle_comparisons.f90", fortran_constants.handle_comparisons())
    write(build / "generated/fortran/mpi.f90", fortran_modules.mpi_modules(chapters))
    write(build / "generated/fortran/mpi_f08.f90", fortran_modules.f08_modules(chapters))
    write(build / "generated/fortran/entry_points.c", fortran_entry_points.source(chapters))


def write_mpich(folder: Path, chapters: list[Chapter]) -> None:
    write(folder / "values.h", mpich_values.values_header())
    write(folder / "native_functions.h", mpich_entry_points.native_functions(chapters))
    write(folder / "entry_points.c", mpich_entry_points.source(chapters))
    write(folder / "fortran_entry_points.c", fortran_entry_points.source(chapters, mpich_fortran.symbols))
    write(folder / "fortran_modules.c", mpich_fortran.module_symbols())
    write(folder / "include/exeunt/mpi_functions.h", c_headers.prototypes(chapters))
    for header in fortran_constants.INCLUDE.rglob("*.h"):
        write(folder / "include" / header.relative_to(fortran_constants.INCLUDE),
              mpich_values.header_for_mpich(header.read_text()))


def check_calls(record: Path, chapters: list[Chapter]) -> None:
    names = c_headers.call_names(chapters)
    try:
        marks = record.read_bytes()
    except OSError as error:
        sys.exit(f"cannot read the record of calls: {error}")
    if len(marks) != len(names):
        sys.exit(f"{record} has {len(marks)} bytes, but the API table has {len(names)} functions")
    if uncalled := [name for name, mark in zip(names, marks) if not mark]:
        sys.exit(f"no test called {len(uncalled)} of the {len(names)} functions: {' '.join(uncalled)}")
    print(f"the tests called all {len(names)} functions")


def main() -> None:
    parser = argparse.ArgumentParser(prog="generator", description="Writes the bindings from the API table.")
    parser.add_argument("--table", type=Path, default=TABLE, help="the folder of the table")
    parser.add_argument("--c", type=Path, metavar="BUILD", help="write the C bindings into this build folder")
    parser.add_argument("--fortran", type=Path, metavar="BUILD", help="write the Fortran bindings there")
    parser.add_argument("--mpich", type=Path, metavar="BUILD", help="write the translation of MPICH's ABI there")
    parser.add_argument("--coverage", action="store_true", help="print the coverage page")
    parser.add_argument("--check-calls", type=Path, metavar="RECORD",
                        help="fail unless this record of calls (see call_coverage.h) has every function")
    arguments = parser.parse_args()
    try:
        chapters = read_table(arguments.table)
    except TableError as error:
        sys.exit(str(error))
    if arguments.c:
        write(arguments.c / "include/exeunt/mpi_functions.h", c_headers.prototypes(chapters))
        write(arguments.c / "generated/call_list.h", c_headers.call_list(chapters))
        for chapter in chapters:
            write(arguments.c / f"generated/{chapter.name}.c", c_entry_points.chapter_source(chapter))
    if arguments.fortran:
        write_fortran(arguments.fortran, chapters)
    if arguments.mpich:
        write_mpich(arguments.mpich / "generated/mpich", chapters)
    if arguments.coverage:
        print(coverage_page.page(chapters, arguments.table), end="")
    if arguments.check_calls:
        check_calls(arguments.check_calls, chapters)


if __name__ == "__main__":
    main()
