"""The rules of docs/architecture.md on where code goes."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "src"
FILES = sorted(path for path in SOURCE.rglob("*") if path.suffix in (".c", ".h"))


def levels():
    """Each folder's row in the table of layers, counted from the top."""
    section = (ROOT / "docs/architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    rows = [re.findall(r"`([\w/]+)`", line.split("|")[1]) for line in section.splitlines() if line.startswith("| `")]
    return {folder: level for level, row in enumerate(rows) for folder in row}


def folder_of(path):
    return str(path.parent.relative_to(SOURCE))


def includes_of(path):
    named = (SOURCE / name for name in re.findall(r'^#include "(.+)"', path.read_text(), re.M))
    return [header for header in named if header.exists()]  # the others are generated


def code_of(path):
    return re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S)


def test_the_table_of_layers_names_every_folder():
    assert set(levels()) == {folder_of(path) for path in FILES}


def test_includes_point_down_the_table_of_layers():
    level = levels()
    upward = [f"{path.relative_to(SOURCE)} includes {header.relative_to(SOURCE)}"
              for path in FILES for header in includes_of(path)
              if header.parent != path.parent and level[folder_of(header)] <= level[folder_of(path)]]
    assert upward == []


def test_the_launcher_uses_nothing_of_the_library_but_base():
    assert {folder_of(header).split("/")[0] for path in FILES if folder_of(path).startswith("launcher")
            for header in includes_of(path)} == {"launcher", "base"}


def test_the_functions_of_a_header_are_in_the_file_of_its_name():
    start = r"^(?!static|typedef)\w[^;{}=#()]*?\b(\w+)\([^;{}]*\)"
    defined_in = {name: path for path in FILES if path.suffix == ".c"
                  for name in re.findall(start + r"\n\{", code_of(path), re.M)}
    misplaced = [f"{name} of {header.relative_to(SOURCE)} is in {defined_in[name].name}"
                 for header in FILES if header.suffix == ".h"
                 for name in re.findall(start + ";", code_of(header), re.M)
                 if name in defined_in and defined_in[name] != header.with_suffix(".c")]
    assert len(defined_in) > 500 and misplaced == []


def test_the_core_has_one_constructor_function():
    core = [path for path in FILES if folder_of(path).startswith("core")]
    found = [path.name for path in core for _ in re.findall(r"\(\(constructor", code_of(path))]
    assert found == ["register_subsystems.c"]


def test_the_engine_has_no_state_outside_its_object():
    variable = r"^\s*static (?!const |inline |ALWAYS_INLINE |THREAD_LOCAL )[^(\n]*[;=]"
    files = [path for path in FILES
             if folder_of(path) in ("core/engine", "core/progress") and path.stem != "library_engine"]
    found = [f"{path.name}: {line.strip()}" for path in files for line in re.findall(variable, code_of(path), re.M)]
    users = [path.name for path in files if "library_engine" in code_of(path)]
    assert found == [] and users == []
