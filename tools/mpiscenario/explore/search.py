"""Spends the budget on the kinds of trials, and keeps the plainest bad trials of each cause."""

import math
import random
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, count, islice
from typing import Iterator

from ..comparison import files_of
from ..scenario import ScenarioError
from . import calls
from .cause import Cause, cause_of
from .clean_runs import call_names
from .fault_trials import FaultTrials
from .findings import plainest
from .judge import HUNG, Judge, Judged
from .options import Options
from .schedule_trials import schedule_trials
from .trial import Trial

RUNS_PER_THREAD = 8  # of one batch, whose results are held together
ENOUGH_COPIES = 8  # of one cause from faults at one line. Further faults there come last


@dataclass
class Stage:
    name: str  # in the plural
    share: int  # of the budget, beside those of the other stages
    trials: Iterator[Trial]
    tried: int = 0
    postponed: list[Trial] = field(default_factory=list)


class Search:
    def __init__(self, judge: Judge, options: Options) -> None:
        self.judge, self.options = judge, options
        self.tally: Counter[str] = Counter()
        self.bad: dict[Cause, list[Judged]] = defaultdict(list)
        self.copies: Counter[Cause] = Counter()
        self._copies_by_line: dict[object, Counter[Cause]] = defaultdict(Counter)
        self.stages: list[Stage] = []
        scenario, clean = judge.runner.scenario, judge.runner.baseline
        chance, seeds = random.Random(scenario.seed), count(scenario.seed + 1)
        self.faults = FaultTrials(clean, scenario.ranks, options, chance)
        if not self.faults.place_count:
            raise ScenarioError(f"no rank passed a call or point that matches {options.only!r}")
        assert clean.folder
        # Ranks can also race through files.
        self.tries_schedules = scenario.deterministic and not options.only and (
            calls.may_depend_on_order(clean.trace, call_names(clean)) or bool(files_of(clean.folder)))
        self.tries_faults = not (options.chooses_policy and scenario.policy == "abort")
        if self.tries_schedules:
            self.stages.append(Stage("schedules", 4, schedule_trials(clean, scenario.ranks, chance, seeds)))
        if self.tries_faults:
            self.stages += [Stage("single faults", 8, self.faults.singles()), Stage("pairs", 6, self.faults.pairs())]
            if scenario.deterministic:
                self.stages.append(Stage("faults with schedules", 2, self.faults.with_random_schedules(seeds)))

    def _unlike_known_findings(self, stage: Stage) -> Iterator[Trial]:
        for trial in stage.trials:
            if trial.faults and max(self._copies_by_line[trial.faults[-1].line].values(), default=0) >= ENOUGH_COPIES:
                stage.postponed.append(trial)
            else:
                yield trial

    def _note(self, judged: Judged) -> None:
        if judged.kind == HUNG and cause_of(judged, self.judge.runner) not in self.bad:
            judged = self.judge.confirm(judged)
        self.tally[judged.kind] += 1
        if judged.is_bad:
            cause = cause_of(judged, self.judge.runner)
            self.bad[cause] = plainest([*self.bad[cause], judged])
            self.copies[cause] += 1
            for fault in judged.trial.faults[-1:]:
                self._copies_by_line[fault.line][cause] += 1
        elif len(judged.trial.faults) == 1 and judged.trial.delays == ():
            self.faults.note(judged)
        if sys.stderr.isatty():
            print(f"{self.tally.total()} of at most {self.options.budget} runs", end="\r", file=sys.stderr)

    def _try(self, stage: Stage, trials: Iterator[Trial], limit: int, pool: ThreadPoolExecutor) -> None:
        batch_size = 1 if self.options.jobs == 1 else RUNS_PER_THREAD * self.options.jobs
        end = min(self.tally.total() + limit, self.options.budget)
        while not (self.options.fails_fast and self.bad):
            batch = list(islice(trials, min(batch_size, end - self.tally.total())))
            if not batch:
                return
            for judged in pool.map(self.judge.run, batch):
                stage.tried += 1
                self._note(judged)

    def run(self) -> bool:
        """Says whether the budget was enough for everything."""
        budget = self.options.budget
        with ThreadPoolExecutor(self.options.jobs) as pool:
            # What a stage does not need goes to the later ones, and then to the earlier ones.
            for index, stage in enumerate(self.stages):
                shares = sum(later.share for later in self.stages[index:])
                limit = math.ceil((budget - self.tally.total()) * stage.share / shares)
                self._try(stage, self._unlike_known_findings(stage), limit, pool)
            for stage in reversed(self.stages):
                self._try(stage, self._unlike_known_findings(stage), budget, pool)
            for stage in self.stages:
                stage.trials = chain(stage.postponed, stage.trials)
                self._try(stage, stage.trials, budget, pool)
        return all(next(stage.trials, None) is None for stage in self.stages)
