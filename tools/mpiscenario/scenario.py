"""Reads and writes scenario files. docs/scenarios.md describes the format."""

import difflib
import io
import json
import re
import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin

from .bounded_read import MIB, open_for_reading

VERSION = 1
SUFFIX = ".scenario.toml"
POLICIES = ["abort", "continue", "restart"]
LARGEST_FILE = MIB
MAX_KEY_PARTS = 8
MAX_WORD_LENGTH = 1000
# Each of these matches also where its end is missing, so that no text is searched twice.
STRINGS_AND_COMMENTS = re.compile("|".join([
    r'"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}', r"'''(?:[^']|'(?!''))*+'{0,5}",
    r'"(?:[^"\\\n]|\\.)*+"?', r"'[^'\n]*+'?", r"#[^\n]*+"]), re.DOTALL)
UNITS = {"": 1.0, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}
TYPE_NAMES = {int: "a whole number", str: "a string", bool: "true or false", list[str]: "a list of strings",
              list[int]: "a list of whole numbers", dict[str, str]: "a table of strings", float: "a number"}


class ScenarioError(Exception):
    """Something that the user must mend before the scenario can run."""


@dataclass(frozen=True)
class Expectations:
    status: int = 0
    lines: list[str] | None = None
    stdout: list[str] = field(default_factory=list)
    stderr: list[str] = field(default_factory=list)
    same_output: bool = False
    same_files: bool = False
    ignore: list[str] = field(default_factory=list)
    ignore_files: list[str] = field(default_factory=list)
    varying: list[str] = field(default_factory=list)
    tolerance: float = 0
    absolute_tolerance: float = 0
    check: str = ""
    no_crash: bool = False
    failed: list[int] | None = None
    restarts: int | None = None
    files: dict[str, str] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)
    deadline: str | float = "60s"


@dataclass(frozen=True)
class Scenario:
    version: int = 0
    program: str = ""
    source: str = ""
    flags: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    ranks: int = 1
    hosts: int = 1
    policy: str = "abort"
    options: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    seed: int = 1
    deterministic: bool = False
    schedule: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    expect: Expectations = Expectations()


def seconds(duration: str | float) -> float:
    match = re.fullmatch(r" *+(\d++\.?\d*+|\.\d++) *+([a-z]*+) *", str(duration).lower())
    if not match or match[2] not in UNITS or not 0 < float(match[1]) * UNITS[match[2]] <= 1e6:
        raise ScenarioError(f"{duration!r:.80} is not a time such as '30s' or '500ms', of at most a million seconds")
    return float(match[1]) * UNITS[match[2]]


def _alternatives(annotation: Any) -> list[Any]:
    every = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    return [each for each in every if each is not NoneType]


def _fits(value: object, kind: Any) -> bool:
    if isinstance(value, (list, dict)) and get_origin(kind) is type(value):
        return all(_fits(item, get_args(kind)[-1]) for item in (value.values() if isinstance(value, dict) else value))
    return (type(value) is kind and "\0" not in (value if isinstance(value, str) else "")) or (
        kind is float and type(value) is int)


def _suggestion(typed: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(typed.lower(), known, 1)
    return f"did you mean {nearest[0]}?" if nearest else "it may be " + ", ".join(known)


Table = TypeVar("Table", Scenario, Expectations)


def _read_table(kind: type[Table], table: dict[str, Any], prefix: str = "") -> Table:
    types = {each.name: each.type for each in fields(kind)}
    for key, value in table.items():
        if key not in types:
            is_misplaced = key in {each.name for each in fields(Scenario if prefix else Expectations)}
            advice = f"it belongs {'above' if prefix else 'below'} [expect]" if is_misplaced else ""
            raise ScenarioError(f"unknown key {prefix + key!r:.80}; {advice or _suggestion(key, list(types))}")
        if key == "expect" and isinstance(value, dict):
            table[key] = _read_table(Expectations, value, "expect.")
        elif not any(_fits(value, each) for each in _alternatives(types[key])):
            wanted = " or ".join(TYPE_NAMES.get(each, "a table") for each in _alternatives(types[key]))
            raise ScenarioError(f"{prefix}{key} is {value!r:.80}, but must be {wanted}")
    return kind(**table)


def check(scenario: Scenario) -> Scenario:
    expect = scenario.expect
    if bool(scenario.program) == bool(scenario.source):
        raise ScenarioError("give either program or source")
    if scenario.policy not in POLICIES:
        raise ScenarioError(f"policy is {scenario.policy!r}; {_suggestion(scenario.policy, POLICIES)}")
    for key, value, low, high in (("ranks", scenario.ranks, 1, 65536), ("hosts", scenario.hosts, 1, scenario.ranks),
                                  ("expect.status", expect.status, 0, 255),
                                  *(("expect.failed", rank, 0, scenario.ranks - 1) for rank in expect.failed or [])):
        if not low <= value <= high:
            raise ScenarioError(f"{key} has {value}, which is not from {low} to {high}")
    if any(not name or "=" in name or "\0" in name for name in scenario.environment):
        raise ScenarioError("environment has a name that no variable can have")
    for pattern in expect.ignore:
        try:
            re.compile(pattern)
        except (re.error, RecursionError, OverflowError) as error:
            raise ScenarioError(f"expect.ignore has {pattern!r:.80}, which is no regular expression: {error}") from None
    for key, tolerance in (("tolerance", expect.tolerance), ("absolute_tolerance", expect.absolute_tolerance)):
        if not 0 <= tolerance < 1e300:
            raise ScenarioError(f"expect.{key} is {tolerance!r:.80}, but must be a finite number that is not negative")
    if scenario.schedule and not scenario.deterministic:
        raise ScenarioError("schedule needs deterministic = true")
    seconds(expect.deadline)
    return scenario


def _check_words(text: str) -> None:
    """tomllib takes quadratic time for a key such as a.a.a.a, and Python refuses to print a number of 4,300 digits."""
    bare = STRINGS_AND_COMMENTS.sub(" ", text)
    if any(key.count(".") >= MAX_KEY_PARTS for key in re.split("[=,\n]", bare)):
        raise ScenarioError(f"a key may have at most {MAX_KEY_PARTS} parts")
    if any(len(word) > MAX_WORD_LENGTH for word in re.findall(r"\w+", bare)):
        raise ScenarioError(f"a number or a key without quotes may have at most {MAX_WORD_LENGTH} characters")


def load(path: Path) -> Scenario:
    try:
        with io.TextIOWrapper(open_for_reading(path), encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
        if len(text) > LARGEST_FILE:
            raise ScenarioError("a scenario may have at most 1 MiB")
        _check_words(text)
        table = tomllib.loads(text)
    except OSError as error:
        raise ScenarioError(error.strerror) from None
    except (ValueError, RecursionError) as error:
        raise ScenarioError(f"not TOML in UTF-8: {error}") from None
    if table.get("version") != VERSION:
        found = f"version is {table['version']!r}" if "version" in table else "version is missing"
        raise ScenarioError(f"{found}; this release reads version = {VERSION}")
    return check(_read_table(Scenario, table))


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_value(key)} = {_value(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def dump(scenario: Scenario) -> str:
    def assignments(table: Table, plain: Table) -> list[str]:
        return [f"{key} = {_value(value)}" for key, value in vars(table).items()
                if key != "expect" and value != getattr(plain, key)]
    return "\n".join([*assignments(scenario, Scenario()), "", "[expect]",
                      *assignments(scenario.expect, Expectations()), ""])
