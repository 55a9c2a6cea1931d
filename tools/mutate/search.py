"""Finds which bugs the tests catch, for little more than the cost of one run of the suite.

Each test runs with all the uncaught bugs on at once. Most tests pass, which clears them all. If one fails, it must
pass with no bug, and then it runs with each bug that it reached, alone.
"""

import time
from dataclasses import dataclass
from typing import Callable, Collection

from .switches import Switches

FIRST_DEADLINE = 60.0  # for a test whose duration is not known yet


@dataclass
class Test:
    name: str
    run: Callable[[float | None], str | None]  # takes a deadline in seconds, and returns why it failed


class Search:
    def __init__(self, switches: Switches, numbers: Collection[int]) -> None:
        self.switches = switches
        self.passed: dict[int, list[str]] = {number: [] for number in numbers}  # the tests that ran each uncaught bug
        self.caught: dict[int, str] = {}  # the test that caught each of the others
        self.unusable: list[str] = []  # tests that fail with no bug

    def try_test(self, test: Test) -> None:
        failure, reached = self._run(test, self.passed, FIRST_DEADLINE)
        if failure:
            started = time.monotonic()
            failure_with_no_bug, reached_with_no_bug = self._run(test, (), None)
            if failure_with_no_bug:
                print(f"{test.name} fails with no bug: {failure_with_no_bug}", flush=True)
                self.unusable.append(test.name)
                return
            reached |= reached_with_no_bug
            self._catch(test, reached, deadline=5 + 5 * (time.monotonic() - started))
        for number in reached & self.passed.keys():
            self.passed[number].append(test.name)

    def _catch(self, test: Test, reached: frozenset[int], deadline: float) -> None:
        """Takes out the bugs that fail the test."""
        # The fewer tests a bug has passed, the likelier it is the cause.
        suspects = sorted(reached & self.passed.keys(), key=lambda number: len(self.passed[number]))
        may_all_pass = deadline > FIRST_DEADLINE  # the first run may have been cut short
        while suspects:
            if may_all_pass and not self._run(test, suspects, deadline)[0]:
                return
            number = suspects.pop(0)
            failure, _ = self._run(test, [number], deadline)
            if failure:
                print(f"bug {number} is caught by {test.name}: {failure}", flush=True)
                self.caught[number] = test.name
                del self.passed[number]
            may_all_pass = bool(failure) and len(suspects) > 1

    def _run(self, test: Test, numbers: Collection[int], deadline: float | None) -> tuple[str | None, frozenset[int]]:
        self.switches.set(numbers)
        return test.run(deadline), self.switches.reached()
