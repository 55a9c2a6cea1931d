"""Orders candidates so that every kind of them comes early."""

import random
from collections import defaultdict
from itertools import zip_longest
from typing import Callable, Hashable, Iterable, Iterator, TypeVar

Item = TypeVar("Item")


def in_turns(sources: Iterable[Iterable[Item]]) -> Iterator[Item]:
    return (item for turn in zip_longest(*sources) for item in turn if item is not None)


def spread(items: Iterable[Item], kind: Callable[[Item], Hashable], chance: random.Random) -> Iterator[Item]:
    """One of each kind in turn: first its first, then its last, and then the others in any order."""
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        groups[kind(item)].append(item)

    def ordered(group: list[Item]) -> Iterator[Item]:
        yield group[0]
        yield from group[1:][-1:]
        yield from chance.sample(group[1:-1], len(group[1:-1]))
    return in_turns(map(ordered, chance.sample(list(groups.values()), len(groups))))
