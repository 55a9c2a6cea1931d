"""Finds what differs between runs that should be alike, such as timings, and has the comparison pass over it."""

import glob
import os
import re
from collections import defaultdict
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from ..comparison import FIELD, VARYING, Comparison, Shape, files_of, split_fields, text_lines
from ..scenario import Expectations


class Unexplained(Exception):
    """The runs differ in more than some numbers. The argument is a line of one of them."""


def _by_shape(lines: list[str]) -> dict[Shape, list[str]]:
    groups = defaultdict(list)
    for line in lines:
        groups[split_fields(line)[0]].append(line)
    return groups


def _template(line: str, varying: list[bool]) -> str:
    marks = iter(varying)
    return " ".join(FIELD.sub(lambda field: field[0].replace(field[1], VARYING if next(marks) else "#"), line).split())


def _columns(lines: list[str]) -> list[set[str]]:
    return list(map(set, zip(*(split_fields(line)[1] for line in lines))))


def _templates(expect: Expectations, one: list[str], other: list[str]) -> list[str]:
    comparison = Comparison(expect)
    left, right = (_by_shape([line for line in lines if comparison.significant([line])]) for lines in (one, other))
    templates = []
    for shape in sorted(left.keys() | right.keys()):
        if not any(comparison.output("", left[shape], right[shape], distinct=True)):
            continue
        example = (left[shape] or right[shape])[0]
        # The template of bare numbers would also cover a result that is printed without a word.
        covers_steady_line = not re.search(r"\w", "".join(shape)) and set(left[shape]) & set(right[shape])
        varying = [any(comparison.output("", list(ours), list(theirs), distinct=True))
                   for ours, theirs in zip(_columns(left[shape]), _columns(right[shape]))]
        if covers_steady_line or not any(varying):
            raise Unexplained(min(set(left[shape]) ^ set(right[shape])))
        templates.append(_template(example, varying))
    return templates


def learn_from_lines(expect: Expectations, one: list[str], other: list[str]) -> Expectations:
    return replace(expect, varying=list(dict.fromkeys(expect.varying + _templates(expect, one, other))))


def _pattern_for(name: str, other_name: str | None) -> str:
    """run-4711.log and run-4802.log give run-*.log."""
    if not other_name:
        return glob.escape(name)
    start = re.sub(r"[^\W_]*\Z", "", os.path.commonprefix([name, other_name]))
    end = re.sub(r"[^\W_]*\Z", "", os.path.commonprefix([name[len(start):][::-1], other_name[len(start):][::-1]]))
    return glob.escape(start) + "*" + glob.escape(end[::-1])


def _learn_from_file(expect: Expectations, name: str, one: Path, other: Path) -> Expectations:
    if not any(Comparison(expect).file(name, one, other)):
        return expect
    left, right = text_lines(one / name), text_lines(other / name)
    try:
        learnt = learn_from_lines(expect, left or [], right or [])
    except Unexplained:
        learnt = expect
    if any(Comparison(learnt).file(name, one, other)):
        return replace(expect, ignore_files=[*expect.ignore_files, glob.escape(name)])
    return learnt


def learn_from_folders(expect: Expectations, one: Path, other: Path) -> Expectations:
    is_ignored = Comparison(expect).is_ignored
    left, right = ({name for name in files_of(folder) if not is_ignored(name)} for folder in (one, other))
    for name, other_name in zip_longest(sorted(left - right), sorted(right - left)):
        pattern = _pattern_for(name, other_name) if name else glob.escape(other_name)
        if any(map(Comparison(Expectations(ignore_files=[pattern])).is_ignored, left & right)):
            raise Unexplained(f"the file {name or other_name}")
        expect = replace(expect, ignore_files=list(dict.fromkeys(chain(expect.ignore_files, [pattern]))))
    for name in sorted(left & right):
        expect = _learn_from_file(expect, name, one, other)
    return expect


def notices(before: Expectations, after: Expectations) -> list[str]:
    return [*(f"The numbers at * differ from run to run, and are not compared: {template}"
              for template in after.varying if template not in before.varying),
            *(f"The file {pattern} differs from run to run, and is not compared."
              for pattern in after.ignore_files if pattern not in before.ignore_files)]
