"""The generator's command line."""

import argparse
import sys
from pathlib import Path

from . import entry, listings
from .table import TableError, read_table

TABLE = Path(__file__).resolve().parent.parent / "api"
NOTICE = "Generated from the API table in src/bindings/api."


def write(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that nothing is compiled again."""
    text = f"/* {NOTICE} */\n{text}"
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="generator", description="Writes the bindings from the API table.")
    parser.add_argument("--table", type=Path, default=TABLE, help="the folder of the table")
    parser.add_argument("--c", type=Path, metavar="BUILD", help="write the C bindings into this build folder")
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
    if arguments.coverage:
        print(listings.coverage_page(chapters), end="")


if __name__ == "__main__":
    main()
