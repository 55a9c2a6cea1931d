"""What the user has asked of a search."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    actions: tuple[str, ...]  # faults without their target and trigger
    only: str  # a pattern for the names of places
    budget: int
    jobs: int
    output: Path
    deadline: float  # 0 to take it from the clean run
    max_findings: int
    fails_fast: bool
    is_real_time: bool
    chooses_policy: bool  # from what the program calls
