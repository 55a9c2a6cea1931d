"""Turns planted bugs on and off, in every process of a test. switch.h is the other side."""

from pathlib import Path
from typing import Collection


class Switches:
    """A file with two bytes for each bug's number: whether it is on, and whether its line has run."""

    def __init__(self, path: Path, highest_number: int) -> None:
        self.path = path
        self._numbers = range(highest_number + 1)
        path.touch()
        path.chmod(0o666)  # some tests run jobs as another user
        self.set(())

    def set(self, numbers: Collection[int]) -> None:
        """Turns on these bugs alone, and forgets which were reached."""
        with open(self.path, "r+b") as file:
            file.write(b"".join(bytes([number in numbers, False]) for number in self._numbers))

    def reached(self) -> frozenset[int]:
        content = self.path.read_bytes()
        return frozenset(number for number in self._numbers if content[2 * number + 1])
