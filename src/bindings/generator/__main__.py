"""The generator's command line."""

import argparse
import sys
from pathlib import Path

from . import entry, fortran_constants, fortran_entry, fortran_modules, listings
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
    write(build / "generated/fortran/mpi.f90", fortran_modules.plain_modules(chapters))
    write(build / "generated/fortran/mpi_f08.f90", fortran_modules.modern_modules(chapters))
    write(build / "generated/fortran/entry_points.c", fortran_entry.source(chapters))


def main() -> None:
    parser = argparse.ArgumentParser(prog="generator", description="Writes the bindings from the API table.")
    parser.add_argument("--table", type=Path, default=TABLE, help="the folder of the table")
    parser.add_argument("--c", type=Path, metavar="BUILD", help="write the C bindings into this build folder")
    parser.add_argument("--fortran", type=Path, metavar="BUILD", help="write the Fortran bindings there")
    parser.add_argument("--coverage", action="store_true", help="print the coverage page")
    arguments = parser.parse_args()
    try:
        chapters = read_table(arguments.table)
    except TableError as error:
        sys.exit(str(error))
    if arguments.c:
        write(arguments.c / "include/exeunt/mpi_functions.h", listings.prototypes(chapters))
        write(arguments.c / "generated/call_list.h", listings.call_list(chapters))
        for chapter in chapters:
            write(arguments.c / f"generated/{chapter.name}.c", entry.chapter_source(chapter))
    if arguments.fortran:
        write_fortran(arguments.fortran, chapters)
    if arguments.coverage:
        print(listings.coverage_page(chapters), end="")


if __name__ == "__main__":
    main()
