"""Finds the one-line bugs that can be planted in C source, and draws among them."""

import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

TOKEN = re.compile(r"""
    (?P<ignored> /\*.*?\*/ | //[^\n]* | ^[ ]*\#(?:\\\n|[^\n])* )
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | \d[\w.]*(?:(?<=e)[-+]\d+)? | \w+
    | <<=? | >>=? | -> | \+\+ | -- | && | \|\| | [-+*/%&|^<>=!]= | \S""", re.S | re.M | re.X)
SWAPS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "&&": "||", "||": "&&", "+": "-", "-": "+"}
ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
SEPARATORS = {";", ",", "?", ":", "return", "case", "else", *ASSIGNMENTS}
KEYWORDS = {"if", "else", "for", "while", "do", "switch", "case", "default", "return", "break", "continue", "goto"}
BRACKETS = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Mutant:
    """An expression, and what takes its place."""

    path: str
    function: str
    line: int
    line_text: str
    start: int  # the expression's offsets in the file
    end: int
    original: str
    changed: str  # empty if the expression is a statement that is dropped

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.original}  =>  {self.changed or 'dropped'}"


class Source:
    """The tokens of one C file, which are named by their index."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.tokens = [match for match in TOKEN.finditer(text) if not match["ignored"]]
        self.words = [token[0] for token in self.tokens]
        self.partner: dict[int, int] = {}  # for each bracket, the one that matches it
        self._function = ""  # the one that is being walked
        opened = []
        for index, word in enumerate(self.words):
            if word in BRACKETS:
                opened.append(index)
            elif word in BRACKETS.values() and opened:
                self.partner[index] = opened.pop()
                self.partner[self.partner[index]] = index

    def mutants(self) -> Iterator[Mutant]:
        for index in self._function_bodies():
            word = self.words[index]
            if word == "if":
                first, last = index + 2, self.partner[index + 1] - 1
                yield self._mutant(index, first, last, f"!({self._spell(first, last)})")
            elif word in SWAPS and self._ends_operand(index - 1):
                first, last = self._expression_around(index)
                changed = f"{self._spell(first, index - 1)} {SWAPS[word]} {self._spell(index + 1, last)}"
                yield self._mutant(index, first, last, changed)
            elif (end := self._end_of_expression_statement(index)) is not None:
                yield self._mutant(index, index, end - 1, "")

    def _function_bodies(self) -> Iterator[int]:
        """The tokens inside functions, but for those of assertions."""
        index, body_end = 0, 0
        while index < len(self.words):
            if self.words[index] in ("assert", "static_assert", "_Static_assert"):
                index = self.partner[index + 1]
            elif index < body_end:
                yield index
            elif self.words[index] == "{" and self.words[index - 1] == ")":
                body_end = self.partner.get(index, 0)
                self._function = self.words[self.partner[index - 1] - 1]
            index += 1

    def _ends_operand(self, index: int) -> bool:
        word = self.words[index]
        return word not in KEYWORDS and (word[-1].isalnum() or word[-1] in "_)]'\"" or word in ("++", "--"))

    def _ends_header(self, index: int) -> bool:
        """Whether this is the parenthesis that closes the header of an if or a loop."""
        if self.words[index] != ")":
            return False
        word = self.words[self.partner[index] - 1]
        return word in KEYWORDS - {"return"} or "FOREACH" in word or word == "HASH_ITER"

    def _expression_around(self, index: int) -> tuple[int, int]:
        first = last = index
        while not (self.words[first - 1] in {*SEPARATORS, *BRACKETS, "}"} or self._ends_header(first - 1)):
            first = self.partner.get(first - 1, first - 1)
        while self.words[last + 1] not in {*SEPARATORS, *BRACKETS.values()}:
            last = self.partner.get(last + 1, last + 1)
        return first, last

    def _end_of_expression_statement(self, first: int) -> int | None:
        """The semicolon of the call or assignment that starts here, if one does."""
        starts_line = "\n" in self.text[self.tokens[first - 1].end():self.tokens[first].start()]
        starts_statement = self.words[first - 1] in (";", "{", "}", "else", ":") or self._ends_header(first - 1)
        if not starts_line or not starts_statement or self.words[first] in {*KEYWORDS, "{", "}", ";", "."}:
            return None
        if re.match(r"\w+ +\(?\**\w", self._spell(first, min(first + 4, len(self.words) - 1))):
            return None  # a declaration
        end = first
        while self.words[end] not in {";", "{", *BRACKETS.values()}:
            end = self.partner.get(end, end) + 1
        return end if self.words[end] == ";" else None

    def _spell(self, first: int, last: int) -> str:
        """These tokens on one line, without comments."""
        text = self.words[first]
        for index in range(first + 1, last + 1):
            is_spaced = self.tokens[index - 1].end() < self.tokens[index].start()
            text += " " * is_spaced + self.words[index]
        return text

    def _mutant(self, index: int, first: int, last: int, changed: str) -> Mutant:
        offset = self.tokens[index].start()
        line_text = self.text[self.text.rfind("\n", 0, offset) + 1:self.text.find("\n", offset)].strip()
        return Mutant(self.path, self._function, self.text.count("\n", 0, offset) + 1, line_text,
                      self.tokens[first].start(), self.tokens[last].end(), self._spell(first, last), changed)


def mutants_of(root: Path, path: str) -> list[Mutant]:
    return list(Source(path, (root / path).read_text()).mutants())


def draw(root: Path, seed: int, count: int) -> list[Mutant]:
    """Each line of src/ that can take a bug is as likely as any other. A longer draw continues a shorter one."""
    lines: dict[tuple[str, int], list[Mutant]] = {}
    for path in sorted(str(file.relative_to(root)) for file in root.glob("src/**/*.[ch]")):
        for mutant in mutants_of(root, path):
            lines.setdefault((path, mutant.line), []).append(mutant)
    if not 0 < count <= len(lines):
        raise ValueError(f"cannot draw {count} bugs from the {len(lines)} lines of {root / 'src'} that can take one")
    generator = random.Random(seed)
    choices = list(lines.values())
    generator.shuffle(choices)
    return [generator.choice(mutants) for mutants in choices[:count]]


def locate(root: Path, drawn: Mutant) -> Mutant | None:
    """The same change to the same line in this source, which may be of another version than the draw."""
    if not (root / drawn.path).exists():
        return None
    wanted = (drawn.function, drawn.line_text, drawn.original, drawn.changed)
    matches = [mutant for mutant in mutants_of(root, drawn.path)
               if (mutant.function, mutant.line_text, mutant.original, mutant.changed) == wanted]
    matches.sort(key=lambda mutant: abs(mutant.start - drawn.start))
    return matches[0] if matches else None
