"""Compares a job's lines and files with those that were expected, passing over what may differ."""

import bisect
import filecmp
import fnmatch
import math
import os
import re
from collections import Counter
from itertools import chain, zip_longest
from pathlib import Path
from typing import Iterable, Iterator

from .bounded_read import MIB
from .scenario import Expectations

MAX_SHOWN_LINES = 40
MAX_TEXT_BYTES = 64 * MIB  # a larger file is compared byte for byte
# A field is a number, or what stands for one in a template of expect.varying. The blanks that align it are its own.
FIELD = re.compile(r"\s*(0[xX][0-9a-fA-F]+|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?|[*#])\s*")
VARYING = "*"

Shape = tuple[str, ...]


def split_fields(line: str) -> tuple[Shape, list[str]]:
    """The text between the fields of a line, and the fields."""
    parts = FIELD.split(line.strip())
    return tuple(parts[::2]), parts[1::2]


def _real(field: str) -> float | None:
    try:
        return float(field.lower().replace("d", "e"))  # Fortran writes 1.0D+00
    except ValueError:
        return None


def _is_whole(field: str) -> bool:
    return field.lstrip("+-").isdigit()


def files_of(folder: Path) -> list[str]:
    """The regular files below it, by their paths from there."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(str(path.relative_to(folder)) for path in paths if path.is_file() and not path.is_symlink())


def text_lines(path: Path) -> list[str] | None:
    """None for a file that is not text, or is too large to be read as text."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        return None
    content = path.read_bytes()
    return None if b"\0" in content else content.decode(errors="backslashreplace").splitlines()


class Comparison:
    def __init__(self, expect: Expectations) -> None:
        self.expect = expect
        self.varying: dict[Shape, set[int]] = {}
        for shape, fields in map(split_fields, expect.varying):
            self.varying.setdefault(shape, set()).update(i for i, field in enumerate(fields) if field == VARYING)

    def _masked(self, line: str) -> str:
        shape, fields = split_fields(line)
        if shape not in self.varying:
            return line
        fields = [VARYING if i in self.varying[shape] else field for i, field in enumerate(fields)]
        return " ".join(filter(None, chain(*zip_longest(shape, fields))))

    def significant(self, lines: Iterable[str]) -> list[str]:
        kept = [line for line in lines if not any(re.search(pattern, line) for pattern in self.expect.ignore)]
        return list(map(self._masked, kept)) if self.varying else kept

    def _fields_agree(self, left: str, right: str) -> bool:
        if left == right:
            return True
        one, other = _real(left), _real(right)
        # Ranks, counts and steps are exact.
        if one is None or other is None or (_is_whole(left) and _is_whole(right)):
            return False
        return math.isclose(one, other, rel_tol=self.expect.tolerance, abs_tol=self.expect.absolute_tolerance)

    def _lines_agree(self, left: str, right: str) -> bool:
        if left == right or not (self.expect.tolerance or self.expect.absolute_tolerance):
            return left == right
        (left_shape, left_fields), (right_shape, right_fields) = split_fields(left), split_fields(right)
        return left_shape == right_shape and all(map(self._fields_agree, left_fields, right_fields))

    def _unmatched(self, lines: list[str], others: list[str]) -> Iterator[str]:
        """Those that agree with none of the others, which are sorted."""
        if not (self.expect.tolerance or self.expect.absolute_tolerance):
            yield from lines
            return
        for line in lines:
            nearest = bisect.bisect(others, line)
            if not any(self._lines_agree(line, other)
                       for other in chain(others[max(0, nearest - 1):nearest + 1], others)):
                yield line

    def output(self, source: str, expected: list[str], actual: list[str], *, distinct: bool) -> Iterator[str]:
        """The order of lines does not count, and with `distinct` neither does how often each is there."""
        expected, actual = (sorted(set(lines) if distinct else lines)
                            for lines in map(self.significant, (expected, actual)))
        missing = sorted((Counter(expected) - Counter(actual)).elements())
        extra = sorted((Counter(actual) - Counter(expected)).elements())
        if distinct:
            changes = chain(("-" + line for line in self._unmatched(missing, actual)),
                            ("+" + line for line in self._unmatched(extra, expected)))
        elif len(missing) == len(extra):
            changes = chain(("-" + line for line in self._unmatched(missing, extra)),
                            ("+" + line for line in self._unmatched(extra, missing)))
        else:
            changes = chain(("-" + line for line in missing), ("+" + line for line in extra))
        if shown := [change for _, change in zip(range(MAX_SHOWN_LINES), changes)]:
            yield "\n".join([f"the output (+) differs from {source} (-):", *shown])

    def is_ignored(self, name: str) -> bool:
        """Whether a pattern matches the file, or a folder that holds it."""
        paths = [name, *map(str, Path(name).parents[:-1])]
        return any(fnmatch.filter(paths, os.path.normpath(pattern)) for pattern in self.expect.ignore_files)

    def file(self, name: str, clean: Path, actual: Path) -> Iterator[str]:
        if not (actual / name).is_file():
            yield f"the file {name} is missing"
            return
        if filecmp.cmp(clean / name, actual / name, shallow=False):
            return
        expected_lines, actual_lines = text_lines(clean / name), text_lines(actual / name)
        if expected_lines is None or actual_lines is None:
            yield f"the file {name} has other bytes than with no faults"
            return
        for left, right in zip_longest(self.significant(expected_lines), self.significant(actual_lines)):
            if left is None or right is None or not self._lines_agree(left, right):
                yield "\n".join([f"the file {name} (+) differs from that with no faults (-), first in:",
                                 *(sign + line for sign, line in (("-", left), ("+", right)) if line is not None)])
                return

    def folder(self, clean: Path, actual: Path) -> Iterator[str]:
        """A file that the clean run does not leave, such as a log of the recovery, is no difference."""
        for name in files_of(clean):
            if not self.is_ignored(name):
                yield from self.file(name, clean, actual)
