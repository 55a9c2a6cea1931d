"""Chooses the schedules that are tried with no fault."""

import random
from typing import Iterator

from ..place_trace import PROTOCOL_POINT, Place, Trace
from ..runner import RunResult
from ..schedule import Delay
from . import calls
from .trial import Trial
from .turns import in_turns, spread

MILLISECOND = 1_000_000


def calls_of(trace: Trace, rank: int) -> list[Place]:
    """Those of a rank of the first attempt, as a delay counts them: from the one after MPI_Init."""
    return [place for place in trace.of(f"rank={rank}") if place.kind != PROTOCOL_POINT][1:]


def _long_delay(clean: RunResult) -> int:
    """A round time in which everyone else gets as far as they can."""
    delay = 10 * MILLISECOND
    while delay < clean.log[-1].time * 1e9:
        delay *= 10
    return delay


def single_delays(clean: RunResult, ranks: int, chance: random.Random) -> Iterator[Trial]:
    """One rank is late for one call, or one message is. Most races need no more than that."""
    assert clean.record
    length = _long_delay(clean)
    # To be late for a call that nobody sees is to be late for the next.
    late_calls = [(Delay("call", 0, rank, count, length), place.site) for rank in range(ranks)
                  for count, place in enumerate(calls_of(clean.trace, rank), 1)
                  if not calls.is_unseen(place) and place.name != "MPI_Finalize"]
    late_messages = [Delay("message", world, rank, count, length)
                     for (kind, world, rank), total in clean.record.counts.items() if kind == "message"
                     for count in range(1, min(total, 10000) + 1)]
    delays = in_turns([(delay for delay, _ in spread(late_calls, lambda each: (each[0].rank, each[1]), chance)),
                       spread(late_messages, lambda delay: (delay.world, delay.rank), chance)])
    return (Trial(delays=(delay,)) for delay in delays)


def schedule_trials(clean: RunResult, ranks: int, chance: random.Random, seeds: Iterator[int]) -> Iterator[Trial]:
    """Two of three are single delays, while those last. There is no end to the others, which are random."""
    singles = single_delays(clean, ranks, chance)
    return in_turns([singles, singles, (Trial(delays=None, seed=seed) for seed in seeds)])
