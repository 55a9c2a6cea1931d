"""Writes docs/coverage.md: which functions exist, and which of them do less than their names suggest."""

import re
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Iterable

from .c_entry_points import Entry
from .table import Chapter, Function


def _names(functions: Iterable[Function]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(function.name for function in functions))


def _paragraph(text: str) -> list[str]:
    return [textwrap.fill(text, 120), ""]


def _ignored_parameters(function: Function) -> list[str]:
    """Those that the row does not pass on, other than the one whose error handler it uses."""
    if "..." in function.arguments or function.flags & {"always_fails", "mpi_t"}:
        return []
    passed = set(re.findall(r"\w+", function.arguments))
    target = Entry(function).target
    return [parameter.name for parameter in function.parameters
            if parameter.name not in passed and parameter is not target]


def _ignored_table(functions: list[Function]) -> list[str]:
    by_parameter = defaultdict(list)
    for function in functions:
        for name in _ignored_parameters(function):
            by_parameter[name].append(function)
    return ["| Argument | Of |", "|---|---|",
            *(f"| `{name}` | {_names(users)} |" for name, users in sorted(by_parameter.items())), ""]


def page(chapters: list[Chapter], table: Path) -> str:
    functions = [function for chapter in chapters for function in chapter.functions]
    removed = [function for function in functions if "removed" in function.flags]
    provisional = [function for function in functions if "provisional" in function.flags]
    standard = [function for function in functions
                if function.name.startswith("MPI_") and function not in removed + provisional]
    missing = [function for function in standard if not function.callee]
    failing = [function for function in standard if "always_fails" in function.flags]
    no_ops = [function for function in standard if "no_op" in function.flags]
    working = [function for function in functions
               if function.callee and not function.flags & {"always_fails", "no_op"}]
    extensions = [function for function in working if function.name.startswith("MPIX_")]
    lines = ["# Coverage of the standard", "", "<!-- Generated from src/bindings/api by `./dev coverage`. -->", ""]
    lines += _paragraph(
        f"Of the {len(standard)} C functions of the MPI 5.0 standard ABI, "
        f"{len(working) - len(extensions) - len(removed) - len(provisional)} are "
        f"implemented, {len(failing)} always refuse, {len(no_ops)} do nothing, and {len(missing) or 'none'} are "
        f"missing. There are also {len(extensions)} `MPIX_` extensions, {len(provisional)} functions of the next "
        f"standard, and {len(removed)} that MPI 3.0 removed. CI fails if any of them is called by no test.")
    if missing:
        lines += ["## Missing", "", "These link, and raise `MPI_ERR_UNSUPPORTED_OPERATION`.", ""]
        lines += _paragraph(_names(missing))
    lines += ["## Functions that always return an error", "", *_paragraph(_names(failing))]
    lines += ["## Functions that succeed and do nothing", "", *_paragraph(_names(no_ops))]
    lines += ["## Arguments that are accepted and not used", "", *_ignored_table(working)]
    lines += [(table / "simplifications.md").read_text(), "## Implemented", ""]
    for chapter in chapters:
        if implemented := [function for function in chapter.functions if function in working]:
            lines += [f"### {chapter.title}", "", *_paragraph(_names(implemented))]
    return "\n".join(lines)
