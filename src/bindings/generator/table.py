"""Reads the API table, and expands each row into the functions that it stands for."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Iterator

from .parameter_kinds import Category, Kind, find_kind

FLAGS = {"large", "large_only", "collective", "anytime", "concurrent", "no_lock", "terminates", "mpi_t", "variadic",
         "no_op", "always_fails", "removed", "provisional"}
OPTIONS = {"on", "returns", "if_invalid"}
HEADING = re.compile(r"(MPIX?_\w+)([\w =]*?)(?: *-> *(\w+)(?:\((.*)\))?)?")
PARAMETER = re.compile(r"(raw )?(?:(out|inout|free|consume) )?(\w+)(?::(\w+))?(?:\[(\w*)\])?(\?)?")


class TableError(Exception):
    """A mistake in the table, with its place."""


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    direction: str = "in"
    length: str | None = None  # of an array or an output string; "" where the row cannot tell
    raw: bool = False
    checked: bool = True

    @property
    def is_array(self) -> bool:
        return self.length is not None and self.kind.category is not Category.STRING

    def declaration(self, wide: bool) -> str:
        c_type, category = self.kind.type(wide), self.kind.category
        constant = "const " if self.direction == "in" else ""
        if self.kind.name == "range":
            return f"int {self.name}[][3]"
        # GCC warns of MPI_UNWEIGHTED, which is a small address, where a parameter is declared as an array.
        if category is Category.STATUS or category is Category.STRING or self.kind.name == "weight":
            return f"{constant}{c_type} *{self.name}"
        if self.is_array:
            return f"{constant}{c_type} {self.name}[]"
        star = "" if self.direction == "in" or category is Category.ADDRESS else "*"
        return f"{c_type}{'' if c_type.endswith('*') else ' '}{star}{self.name}"


@dataclass(frozen=True)
class Function:
    """A row, or one of the forms of a row."""

    name: str
    flags: frozenset[str]
    options: dict[str, str]
    callee: str  # "" while the function is missing
    arguments: str
    parameters: tuple[Parameter, ...]
    form: str = ""  # of a collective: BLOCKING, NONBLOCKING or PERSISTENT

    @property
    def wide(self) -> bool:
        return "large_only" in self.flags

    @property
    def return_type(self) -> str:
        return find_kind(self.options.get("returns", "int")).c_type

    def parameter(self, name: str | None) -> Parameter | None:
        return next((parameter for parameter in self.parameters if parameter.name == name), None)

    def prototype(self, prefix: str = "") -> str:
        declarations = [parameter.declaration(self.wide) for parameter in self.parameters]
        if "variadic" in self.flags:
            declarations.append("...")
        return f"{self.return_type} {prefix}{self.name}({', '.join(declarations) or 'void'})"


@dataclass
class Chapter:
    name: str
    title: str = ""
    includes: list[str] = field(default_factory=list)
    declared: str = ""  # the public header that has the prototypes, if it is not mpi.h
    functions: list[Function] = field(default_factory=list)


def _forms(row: Function) -> Iterator[Function]:
    forms = [row]
    if "collective" in row.flags:
        request = Parameter("request", find_kind("request"), "out")
        info = Parameter("info", find_kind("hints"))
        # Which arguments matter depends on the root and on MPI_IN_PLACE, so the collective checks them.
        given = tuple(replace(p, checked=p.kind.struct == "comm") for p in row.parameters)
        forms = [replace(row, form="BLOCKING", parameters=given),
                 replace(row, form="NONBLOCKING", parameters=(*given, request), name="MPI_I" + row.name[4:].lower()),
                 replace(row, form="PERSISTENT", parameters=(*given, info, request), name=row.name + "_init")]
    for form in forms:
        yield form
        if "large" in row.flags:
            yield replace(form, name=form.name + "_c", flags=form.flags | {"large_only"})


def _parse_parameters(text: str, texts: dict[str, str]) -> Iterator[Parameter]:
    for item in filter(None, (item.strip() for item in text.split(","))):
        if item.startswith("like "):
            if item[5:] not in texts:
                raise ValueError(f"there is no row {item[5:]}")
            yield from _parse_parameters(texts[item[5:]], texts)
        elif match := PARAMETER.fullmatch(item):
            raw, direction, name, kind, length, unchecked = match.groups()
            yield Parameter(name, find_kind(kind or name), direction or "in", length, bool(raw), not unchecked)
        else:
            raise ValueError(f"cannot read the parameter {item!r}")


def _parse_row(heading: str, texts: dict[str, str]) -> Function:
    match = HEADING.fullmatch(heading)
    if not match:
        raise ValueError(f"cannot read {heading!r}")
    name, words, callee, arguments = match.groups()
    flags = frozenset(word for word in words.split() if "=" not in word)
    options = dict(word.split("=", 1) for word in words.split() if "=" in word)
    if unknown := (flags - FLAGS) | (options.keys() - OPTIONS):
        raise ValueError(f"unknown flag {min(unknown)!r}")
    parameters = tuple(_parse_parameters(texts[name], texts))
    if "mpi_t" in flags:
        parameters = tuple(replace(parameter, checked=False) for parameter in parameters)
    return Function(name, flags, options, callee or "", "..." if arguments is None else arguments, parameters)


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each unindented line, with its number and the indented lines below it."""
    text = re.sub(r" *#.*", "", path.read_text())
    for match in re.finditer(r"^(\S.*)((?:\n(?:[ \t].*|(?=\n)))*)", text, re.MULTILINE):
        yield text.count("\n", 0, match.start()) + 1, match[1].strip(), match[2]


def read_table(folder: Path) -> list[Chapter]:
    entries = {path: list(_entries(path)) for path in sorted(folder.glob("*.api"))}
    texts = {heading.split()[0]: body for lines in entries.values() for _, heading, body in lines}
    chapters = []
    for path, lines in entries.items():
        chapter = Chapter(path.stem)
        for number, heading, _ in lines:
            word, _, rest = heading.partition(" ")
            if word == "chapter":
                chapter.title = rest
            elif word == "include":
                chapter.includes.append(rest)
            elif word == "declared":
                chapter.declared = rest
            else:
                try:
                    chapter.functions += _forms(_parse_row(heading, texts))
                except ValueError as error:
                    raise TableError(f"{path}:{number}: {error}") from None
        chapters.append(chapter)
    return chapters
