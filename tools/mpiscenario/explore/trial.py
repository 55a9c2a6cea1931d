"""One run of a search: which faults it has, and which schedule."""

from dataclasses import dataclass, field

from ..place_trace import Place, Site, Trace
from ..schedule import Delay


@dataclass(frozen=True, order=True)
class Fault:
    target: str
    trigger: str
    action: str
    line: tuple[str, Site | None] = field(compare=False)  # the name and site of its place

    def __str__(self) -> str:
        return f"{self.action} {self.target} {self.trigger}"

    def place_in(self, trace: Trace) -> Place | None:
        return next((place for place in trace.of(self.target) if place.trigger == self.trigger), None)


@dataclass(frozen=True)
class Trial:
    faults: tuple[Fault, ...] = ()
    delays: tuple[Delay, ...] | None = ()  # None if the seed draws them
    seed: int | None = None  # None for that of the scenario

    @property
    def complexity(self) -> tuple[int, bool, int]:
        return len(self.faults), self.delays is None, len(self.delays or ())
