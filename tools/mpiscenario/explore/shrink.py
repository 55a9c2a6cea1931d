"""Cuts a bad trial down to the fewest faults and the plainest schedule with which it ends in the same way."""

from dataclasses import replace

from .judge import Judge, Judged
from .trial import Trial

MAX_RUNS = 200  # for one finding


class Shrinker:
    def __init__(self, judge: Judge, bad: Judged) -> None:
        self.judge, self.best = judge, bad
        self.tried = {bad.trial}

    def _accepts(self, trial: Trial) -> bool:
        if trial in self.tried or len(self.tried) > MAX_RUNS:
            return False
        self.tried.add(trial)
        judged = self.judge.run(trial)
        if judged.is_bad and judged.kind == self.best.kind:
            self.best = judged
            return True
        return False

    def _drop_faults(self) -> None:
        for fault in self.best.trial.faults:
            trial = self.best.trial
            self._accepts(replace(trial, faults=tuple(other for other in trial.faults if other != fault)))

    def _drop_delays(self) -> None:
        """Delta debugging: it takes out halves, then quarters, and so on."""
        size = len(self.best.trial.delays or ())
        while size:
            start = 0
            while start < len(delays := self.best.trial.delays or ()):
                if not self._accepts(replace(self.best.trial, delays=delays[:start] + delays[start + size:])):
                    start += size
            size = (size + 1) // 2 if size > 1 else 0

    def _round_delays(self) -> None:
        delays = self.best.trial.delays or ()
        rounded = (replace(delay, nanoseconds=10 ** len(str(delay.nanoseconds - 1))) for delay in delays)
        self._accepts(replace(self.best.trial, delays=tuple(rounded)))

    def shrink(self) -> Judged:
        self._accepts(Trial(self.best.trial.faults))
        if self.best.trial.delays is None and self.best.result.record:
            self._accepts(replace(self.best.trial, delays=self.best.result.record.delays))
        before = None
        while before != self.best.trial:
            before = self.best.trial
            self._drop_faults()
            self._drop_delays()
        if self.best.trial.delays is not None:
            self._round_delays()
            self._accepts(replace(self.best.trial, seed=None))
        return self.best
