#!/usr/bin/env python3
"""Plots false accusations against the time to detect a failure, from the table of runs that mpisim writes."""

import argparse
import csv
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable

# Runs that differ in one of these are on different lines. Those that differ in the timeout are points of one line.
LABELS = {"loss": "loss {}%", "ranks": "{} ranks", "hosts": "{} hosts", "launcher": "under {}",
          "min_delay": "delay from {} s", "max_delay": "delay up to {} s"}
SECONDS_IN_HOUR = 3600
Run = dict[str, str]


@dataclass(frozen=True)
class Point:
    timeout: float
    detect: float  # the median over the runs
    false_accusations: int
    rank_hours: float

    @property
    def rate(self) -> float:
        """With no false accusation, the rate that one would have given."""
        return max(self.false_accusations, 1) / self.rank_hours


def summarize(timeout: float, runs: list[Run]) -> Point | None:
    """None if no failure was detected."""
    times = [float(run["detect"]) for run in runs if run["detect"]]
    if not times:
        return None
    return Point(timeout, statistics.median(times), sum(int(run["false_accusations"]) for run in runs),
                 sum(float(run["rank_seconds"]) for run in runs) / SECONDS_IN_HOUR)


def find_lines(runs: list[Run]) -> dict[str, list[Point]]:
    keys = [key for key in LABELS if key == "loss" or len({run[key] for run in runs}) > 1]
    groups: dict[str, dict[float, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        groups[", ".join(LABELS[key].format(run[key]) for key in keys)][float(run["timeout"])].append(run)
    lines: dict[str, list[Point]] = {}
    for label, by_timeout in groups.items():
        for timeout in sorted(by_timeout):
            if point := summarize(timeout, by_timeout[timeout]):
                lines.setdefault(label, []).append(point)
            else:
                print(f"mpisim-plot: no failure was detected at a timeout of {timeout:g} s and {label}, so that point "
                      "is left out", file=sys.stderr)
    return lines


def draw(axes: Any, lines: dict[str, list[Point]]) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter  # type: ignore[import]

    for number, (label, points) in enumerate(lines.items()):
        line, = axes.plot([point.detect for point in points], [point.rate for point in points], label=label)
        for point in points:
            color = line.get_color()
            axes.plot(point.detect, point.rate, "o" if point.false_accusations else "v", color=color,
                      markerfacecolor=color if point.false_accusations else "white")
            # The points with none lie on top of each other.
            if point.false_accusations or number == 0:
                axes.annotate(f"{point.timeout:g} s", (point.detect, point.rate), textcoords="offset points",
                              xytext=(5, 4 if point.false_accusations else -11), fontsize=8, color=color)
    axes.plot([], [], "v", color="gray", markerfacecolor="white", label="none seen; one would be here")
    axes.set(xscale="log", yscale="log", xlabel="median time to detect a failure (s)",
             ylabel="false accusations in a rank-hour", title="The labels are timeouts")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.grid(alpha=0.3, which="both")
    axes.legend()


def read_lines(text: Iterable[str]) -> dict[str, list[Point]]:
    try:
        return find_lines(list(csv.DictReader(text)))
    except KeyError as error:
        sys.exit(f"mpisim-plot: the input has no column {error}, so it is not mpisim's table of runs")
    except (ValueError, TypeError, csv.Error) as error:
        sys.exit(f"mpisim-plot: the input has a row that is not mpisim's: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="mpisim-plot", description=f"{__doc__} It is read from standard input.")
    parser.add_argument("picture", type=Path, help="a file that ends in .png, .svg or .pdf")
    picture = parser.parse_args().picture
    if picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        parser.error(f"{picture} does not end in .png, .svg or .pdf")
    try:
        from matplotlib.figure import Figure  # type: ignore[import]
    except ImportError:
        sys.exit(f"mpisim-plot: {sys.executable} has no matplotlib")
    lines = read_lines(open(sys.stdin.fileno(), encoding="utf-8-sig", newline=""))
    if not lines:
        sys.exit("mpisim-plot: the input has no run in which a failure was detected")
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    draw(figure.subplots(), lines)
    try:
        figure.savefig(picture, dpi=90)
    except OSError as error:
        sys.exit(f"mpisim-plot: cannot write {picture}: {error.strerror}")


if __name__ == "__main__":
    main()
