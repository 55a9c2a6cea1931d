"""Builds a copy of the source that has all the bugs at once, each behind a run-time switch."""

import re
import subprocess
from pathlib import Path
from typing import Mapping

from .mutants import Mutant

HEADER = Path(__file__).resolve().with_name("switch.h")


def plant(text: str, mutants: Mapping[int, Mutant], switches: Path) -> str:
    """One file's text with its bugs. Every line keeps its number."""
    insertions = []
    for number, mutant in mutants.items():
        if mutant.changed:
            opening = f"(mutant_is_on({number}) ? ({mutant.changed}) : ("
            insertions += [(mutant.start, -mutant.end, opening), (mutant.end, -mutant.start, "))")]
        else:
            # Not an expression, since the statement may be a macro such as DL_APPEND.
            opening = f"do {{ if (!mutant_is_on({number})) "
            insertions += [(mutant.start, -mutant.end - 1, opening), (mutant.end, -mutant.start + 1, "; } while (0)")]
    for offset, _, insertion in sorted(insertions, reverse=True):
        text = text[:offset] + insertion + text[offset:]
    return f'#define MUTANT_SWITCHES "{switches}"\n#include "{HEADER}"\n#line 1\n{text}'


def copy_with_bugs(source: Path, copy: Path, mutants: Mapping[int, Mutant], switches: Path) -> None:
    """Leaves alone the files that are right already, so that a second build is quick."""
    listing = subprocess.run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=source,
                             check=True, stdout=subprocess.PIPE, text=True).stdout
    paths = {path for path in listing.split("\0") if (source / path).is_file()}
    for file in list(copy.rglob("*")):
        path = file.relative_to(copy)
        if path.parts[0] != "build" and file.is_file() and str(path) not in paths:
            file.unlink()
    for name in paths:
        content = (source / name).read_bytes()
        if own := {number: mutant for number, mutant in mutants.items() if mutant.path == name}:
            content = plant(content.decode(), own, switches).encode()
        target = copy / name
        if not target.exists() or target.read_bytes() != content:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
            target.chmod((source / name).stat().st_mode)


def build(source: Path, copy: Path, mutants: Mapping[int, Mutant], switches: Path) -> set[int]:
    """Builds into the copy's build/. Returns the numbers of the bugs that are in it: those that compile."""
    planted = dict(mutants)
    while True:
        copy_with_bugs(source, copy, planted, switches)
        if not (copy / "build/build.ninja").exists():
            subprocess.run(["cmake", "-B", "build", "-G", "Ninja"], cwd=copy, check=True, stdout=subprocess.DEVNULL)
        result = subprocess.run(["cmake", "--build", "build", "--", "-k", "0"], cwd=copy, text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if result.returncode == 0:
            return set(planted)
        errors = {(path, int(line)) for path, line in re.findall(r"(src/\S+):(\d+):\d+: error", result.stdout)}
        broken = [number for number, mutant in planted.items() if errors & lines_of(source, mutant)]
        if not broken:
            raise ValueError(f"the build fails, and not at a planted bug:\n{result.stdout[-4000:]}")
        for number in broken:
            del planted[number]


def lines_of(source: Path, mutant: Mutant) -> set[tuple[str, int]]:
    text = (source / mutant.path).read_text()
    first, last = (text.count("\n", 0, offset) + 1 for offset in (mutant.start, mutant.end))
    return {(mutant.path, line) for line in range(first, last + 1)}
