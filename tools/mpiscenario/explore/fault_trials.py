"""Chooses where faults are tried, and in which order, so that a small budget still covers every line and rank."""

import random
import re
from collections import defaultdict
from itertools import islice
from typing import Hashable, Iterator

from ..events import first_worlds
from ..place_trace import CALL, PROGRAM_POINT, PROTOCOL_POINT, Place, Trace
from ..runner import RunResult
from . import calls
from .judge import RECOVERED, Judged
from .options import Options
from .trial import Fault, Trial
from .turns import in_turns, spread

MAX_OCCURRENCES = 10000  # of one function at one rank; later ones are not tried
KIND_OF_COUNT = {"called": CALL, "passed": PROTOCOL_POINT, "reached": PROGRAM_POINT}
LEAVE_NO_TRACE = ("kill", "kill-host", "exit")  # they flush no stream, and run no handler


def _untraced_places(clean: RunResult) -> Iterator[Place]:
    """Those of a long run, of which only the counts are known."""
    traced = {(place.target, place.name): place.occurrence for place in clean.trace.places}
    for event in clean.log:
        if event.name in KIND_OF_COUNT and event.process and event.process[0] == first_worlds(clean.log)[-1]:
            target, name = f"rank={event.process[1]}", event.fields["name"]
            if target in clean.trace.truncated and name != "MPIX_Fault_point":
                last = min(event.fields["count"], MAX_OCCURRENCES)
                for occurrence in range(traced.get((target, name), 0) + 1, last + 1):
                    yield Place(KIND_OF_COUNT[event.name], target, name, occurrence, None)


class FaultTrials:
    def __init__(self, clean: RunResult, ranks: int, options: Options, chance: random.Random) -> None:
        self.options, self.ranks, self.chance = options, ranks, chance
        self.clean_lines = {(place.name, place.site) for place in clean.trace.places}
        chosen = self._chosen(clean.trace.places)
        untraced = self._chosen(list(_untraced_places(clean)))
        distinct = self._distinct(clean.trace, chosen)
        self.place_count = len(chosen) + len(untraced)
        self.skipped_count = (len(chosen) - len(distinct)) * len(options.actions)
        self._first_places = distinct + untraced
        self._recovered: list[Trial] = []
        # By the line, rank and action of the second fault. Those that only a recovery passes are kept apart.
        self._pairs: dict[bool, dict[Hashable, list[Trial]]] = {True: defaultdict(list), False: defaultdict(list)}

    def _chosen(self, places: list[Place]) -> list[Place]:
        names = {name for name in {place.name for place in places} if re.search(self.options.only, name)}
        return [place for place in places if place.name in names]

    def _distinct(self, trace: Trace, places: list[Place]) -> list[Place]:
        """A death before a call such as MPI_Comm_rank is, to everyone else, one at the rank's next place, unless the
        rank writes something around that call."""
        if any(action.split()[0] not in LEAVE_NO_TRACE for action in self.options.actions):
            return places
        candidates, same, following = set(map(id, places)), set(), dict[str, Place]()
        for place in reversed(trace.places):
            later = following.get(place.target)
            if later and id(later) in candidates and calls.is_unseen(place):
                if not place.follows_write and not later.follows_write:
                    same.add(id(place))
            following[place.target] = place
        return [place for place in places if id(place) not in same]

    def _faults(self, places: list[Place]) -> Iterator[tuple[Place, Fault]]:
        by_line = spread(places, lambda place: (place.target, place.name, place.site), self.chance)
        return ((place, Fault(place.target, place.trigger, action, (place.name, place.site)))
                for place in by_line for action in self.options.actions)

    def singles(self) -> Iterator[Trial]:
        return (Trial((fault,)) for _, fault in self._faults(self._first_places))

    def note(self, single: Judged) -> None:
        """Takes the places for a second fault from the run of a first."""
        (first,), trace = single.trial.faults, single.result.trace
        if single.kind != RECOVERED:
            return
        self._recovered.append(single.trial)
        # With a second fault that came earlier, this would be the pair that has the two the other way round.
        start = first.place_in(trace)
        later = [place for place in trace.places[trace.places.index(start) + 1 if start else 0:]
                 if place.target != first.target and (self.ranks > 2 or " " in place.target)]
        for place, second in islice(self._faults(self._distinct(trace, self._chosen(later))), self.options.budget):
            is_in_recovery = (place.name, place.site) not in self.clean_lines or " " in place.target
            self._pairs[is_in_recovery][place.target, place.name, place.site, second.action].append(
                Trial((first, second)))

    def pairs(self) -> Iterator[Trial]:
        """Two of three have their second fault in the recovery from the first, or in a process that it starts."""
        def of(is_in_recovery: bool) -> Iterator[Trial]:
            groups = [self.chance.sample(group, len(group)) for group in self._pairs[is_in_recovery].values()]
            return in_turns(self.chance.sample(groups, len(groups)))
        in_recovery = of(True)
        yield from in_turns([in_recovery, in_recovery, of(False)])

    def with_random_schedules(self, seeds: Iterator[int]) -> Iterator[Trial]:
        """Who learns of a failure first is a race in any program."""
        for single in self._recovered:
            yield Trial(single.faults, None, next(seeds))
