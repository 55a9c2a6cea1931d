"""mpiscenario explore: tries faults at the places that a program passes, singly and in pairs."""

import os
import random
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count, islice, zip_longest
from pathlib import Path
from typing import Iterable, Iterator

from .events import first_worlds
from .scenario import SUFFIX, ScenarioError, dump
from .runner import RunResult, Runner

KINDS = ("recovered", "aborted", "wrong answer", "hung", "littered", "not reached")
REPLAYS = 3
MAX_OCCURRENCES = 10000  # of one function at one rank; later ones are not tried


@dataclass(frozen=True)
class Search:
    action: str
    budget: int
    only: str  # a pattern for the names of places
    jobs: int
    output: Path
    deadline: float  # 0 to take it from the clean run
    max_findings: int


@dataclass(frozen=True, order=True)
class Place:
    rank: int
    name: str
    occurrence: int


Trial = tuple[Place, ...]
Counts = dict[tuple[int, str], int]


def _counts(result: RunResult, only: str) -> Counts:
    last_attempt = first_worlds(result.log)[-1]
    return {(event.process[1], event.fields["name"]): min(event.fields["count"], MAX_OCCURRENCES)
            for event in result.log if event.name in ("called", "passed") and event.process
            and event.process[0] == last_attempt and re.search(only, event.fields["name"])}


def _round_robin(sources: Iterable[Iterable[Trial]]) -> Iterator[Trial]:
    return (trial for turn in zip_longest(*sources) for trial in turn if trial)


class Explorer:
    def __init__(self, runner: Runner, search: Search) -> None:
        self.runner, self.search = runner, search
        self.random = random.Random(runner.scenario.seed)
        self.clean = _counts(runner.baseline, search.only)
        if not self.clean:
            raise ScenarioError(f"no rank reached MPI_Finalize after a call or point that matches {search.only!r}")
        # A frozen rank is found only after the failure timeout, and there may be two.
        self.deadline = search.deadline or 5 * runner.baseline.outcome.seconds + (
            2 if search.action.split()[0] in ("kill", "exit", "abort", "quit") else 20)
        self.kinds: dict[Trial, str] = {}
        self.passed: dict[Trial, Counts] = {}  # what the survivors of a single fault went through

    def faults(self, trial: Trial) -> list[str]:
        return [f"{self.search.action} rank={place.rank} at={place.name}:{place.occurrence}" for place in trial]

    def classify(self, trial: Trial) -> str:
        result = self.runner.run(self.faults(trial), self.deadline, traced=len(trial) == 1)
        if len(trial) == 1:
            self.passed[trial] = _counts(result, self.search.only)
        if result.hang or result.leftovers:
            return "hung" if result.hang else "littered"
        if result.outcome.status:
            return "aborted"
        if any(self.runner.wrong_results(result)):
            return "wrong answer"
        return "not reached" if result.unfired else "recovered"

    def is_bad(self, kind: str) -> bool:
        return kind in ("wrong answer", "hung", "littered") or (
            kind == "aborted" and self.runner.scenario.policy != "abort")

    def _places(self, counts: Counts, before: Trial) -> Iterator[Trial]:
        """Each function at each rank in turn, so that a small budget still covers them all.

        What only a recovery reaches comes first."""
        def occurrences(rank: int, name: str) -> Iterator[Trial]:
            total, usual = counts[rank, name], self.clean.get((rank, name), 0)
            rest = self.random.sample(range(2, total + 1), total - 1)
            for occurrence in dict.fromkeys([min(usual + 1, total) if before else 1, 1, *rest]):
                yield (*before, Place(rank, name, occurrence))
        keys = [key for key in sorted(counts) if all(key[0] != place.rank for place in before)]
        self.random.shuffle(keys)
        keys.sort(key=lambda key: counts[key] <= self.clean.get(key, 0))
        return _round_robin([occurrences(*key) for key in keys])

    def _pairs(self) -> Iterator[Trial]:
        seen = set()
        firsts = [trial for trial, kind in self.kinds.items() if kind == "recovered" and self.runner.scenario.ranks > 2]
        for pair in _round_robin([self._places(self.passed[first], first) for first in firsts]):
            if frozenset(pair) not in seen:
                seen.add(frozenset(pair))
                yield pair

    def _try_all(self, trials: Iterator[Trial], limit: int) -> None:
        """Stops when `limit` trials have been made in all."""
        batch = list(islice(trials, max(0, limit - len(self.kinds))))
        with ThreadPoolExecutor(self.search.jobs) as pool:
            for trial, kind in zip(batch, pool.map(self.classify, batch)):
                self.kinds[trial] = kind
                if sys.stderr.isatty():
                    print(f"{len(self.kinds)} of at most {self.search.budget} runs", end="\r", file=sys.stderr)

    def sweep(self) -> bool:
        """Spends the budget, and says whether it was enough for everything."""
        singles = self._places(self.clean, ())
        self._try_all(singles, (self.search.budget + 1) // 2)
        pairs = self._pairs()
        self._try_all(pairs, self.search.budget)
        self._try_all(singles, self.search.budget)
        return next(singles, None) is None and next(pairs, None) is None

    def reduce(self, trial: Trial) -> Trial:
        """The fewest of the faults that still end badly."""
        for single in [(place,) for place in trial if len(trial) > 1]:
            if single not in self.kinds:
                self.kinds[single] = self.classify(single)
            if self.is_bad(self.kinds[single]):
                return single
        return trial

    def findings(self) -> list[tuple[Trial, int]]:
        """One trial for each outcome and set of functions, with how many of its replays ended badly too."""
        groups: dict[tuple[str, ...], list[Trial]] = {}
        for trial in sorted({self.reduce(trial) for trial, kind in list(self.kinds.items()) if self.is_bad(kind)},
                            key=lambda trial: (len(trial), trial)):
            groups.setdefault((self.kinds[trial], *sorted(place.name for place in trial)), []).append(trial)
        chosen = [self._most_reproducible(trials) for trials in islice(groups.values(), self.search.max_findings)]
        return sorted(chosen, key=lambda finding: -finding[1])

    def _most_reproducible(self, trials: list[Trial]) -> tuple[Trial, int]:
        replayed = []
        for trial in trials[:REPLAYS]:
            replayed.append((trial, sum(self.is_bad(self.classify(trial)) for _ in range(REPLAYS))))
            if replayed[-1][1] == REPLAYS:
                break
        return max(replayed, key=lambda finding: finding[1])

    def write(self, trial: Trial, replays: int) -> Path:
        scenario, folder, kind = self.runner.scenario, self.search.output, self.kinds[trial]
        folder.mkdir(parents=True, exist_ok=True)

        def moved(name: str) -> str:
            there = self.runner.home / name
            return os.path.relpath(there, folder.resolve()) if name and there.exists() else name
        found = replace(scenario, faults=self.faults(trial), program=moved(scenario.program),
                        source=moved(scenario.source), inputs=list(map(moved, scenario.inputs)),
                        expect=replace(scenario.expect, deadline=f"{self.deadline:.1f}s"))
        path = next(path for number in count(1)
                    if not (path := folder / f"{kind.replace(' ', '-')}-{number}{SUFFIX}").exists())
        path.write_text(f"# Outcome: {kind}. It ended badly in {replays} of {REPLAYS} replays.\n" + dump(found))
        return path


def explore(runner: Runner, search: Search) -> int:
    expect = runner.scenario.expect
    runner.scenario = replace(runner.scenario, expect=replace(
        expect, status=0, failed=None, restarts=None, lines=None, stderr=[], same_output=True))
    explorer = Explorer(runner, search)
    print(f"A clean run passes {sum(explorer.clean.values())} places on {runner.scenario.ranks} ranks.", flush=True)
    is_complete = explorer.sweep()
    tally, pairs = Counter(explorer.kinds.values()), sum(len(trial) == 2 for trial in explorer.kinds)
    print(f"Tried {len(explorer.kinds) - pairs} single faults and {pairs} pairs"
          + (", which is all of them:" if is_complete else "; a larger --budget tries more:"))
    for kind in KINDS:
        if tally[kind] or kind in KINDS[:4]:
            print(f"{tally[kind]:7} {kind}", flush=True)
    findings = explorer.findings()
    for trial, replays in findings:
        print(f"{explorer.write(trial, replays)} (replays {replays} of {REPLAYS}): {'; '.join(explorer.faults(trial))}")
    return int(bool(findings))
