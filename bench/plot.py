"""Draws the figures of the docs from the output of `./dev bench --sweep --json`, of `mpisim --study`, and of the jobs
of docs/large-jobs.md."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure  # type: ignore[import]

UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20}


def bytes_of(row: str) -> int:
    number, unit = row.split(" (")[0].split()[-2:]
    return int(number) * UNITS[unit]


def draw_sweep(figure: Any, text: str) -> None:
    """One panel for each transport, and one line for each operation: the worse of near and far cores."""
    groups: dict[str, dict[str, dict[str, float]]] = json.loads(text)
    for axes, place in zip(figure.subplots(1, 2, sharey=True), ("one host", "TCP")):
        for name, rows in groups.items():
            if name.startswith(place):
                ratios: dict[int, float] = {}
                for row, times in rows.items():
                    ours, *peers = times.values()
                    ratios[bytes_of(row)] = max(ratios.get(bytes_of(row), 0), ours / min(peers))
                axes.plot(list(ratios), list(ratios.values()), marker=".", label=name.removeprefix(place).strip())
        axes.axhline(1, color="black", linewidth=1)
        axes.set(xscale="log", title=place, xlabel="bytes", ylabel="time over the best peer's", ylim=(0, 1.6))
        axes.grid(alpha=0.3)
    axes.legend(ncol=2, loc="lower left")


def draw_study(figure: Any, text: str) -> None:
    rows = [json.loads(line) for line in text.splitlines()]
    panels = {"Bytes of state in a rank": ["state_bytes"], "Datagrams a rank, a timeout": ["datagrams_per_timeout"],
              "Hops until all have the news": ["hops"], "Timeouts until all know of": ["one_rank", "one_host", "half"]}
    for axes, (title, keys) in zip(figure.subplots(1, len(panels)), panels.items()):
        for key in keys:
            axes.plot([row["ranks"] for row in rows], [row[key] for row in rows], marker=".",
                      label=key.replace("_", " "))
        axes.set(xscale="log", title=title, xlabel="ranks",
                 ylim=(0, 1.2 * max(row[key] for row in rows for key in keys)))
        axes.grid(alpha=0.3)
    axes.legend()


def draw_scale(figure: Any, text: str) -> None:
    """One line for each kind of job. Only real jobs have filled markers."""
    rows = [json.loads(line) for line in text.splitlines()]
    hollow = dict(fillstyle="none")
    styles = {("real", 8): dict(label="real ranks, 8 a host", color="C0", marker="o"),
              ("stand-in", 128): dict(hollow, label="stand-in ranks, 128 a host", color="C1", marker="s", ls="--"),
              ("stand-in", 16384): dict(hollow, label="stand-in ranks, 16,384 a host", color="C1", marker="D", ls=""),
              ("simulated", 128): dict(hollow, label="the simulator's own cost", color="C2", marker="^", ls=":")}
    panels = {"Seconds to start, or to simulate": ("start_s", "simulator_cpu_s"),
              "Seconds from a host's death to recovery": ("recover_s",),
              "MB in mpiexec, or in the simulator": ("mpiexec_mb", "simulator_mb")}
    for axes, (title, keys) in zip(figure.subplots(1, len(panels)), panels.items()):
        for (kind, per_host), style in styles.items():
            points = [(row["ranks"], row[key]) for row in rows for key in keys
                      if row["kind"] == kind and row["ranks"] == per_host * row["hosts"] and key in row]
            axes.plot([ranks for ranks, _ in points], [value for _, value in points], **style)
        axes.set(xscale="log", yscale="log", title=title, xlabel="ranks")
        axes.grid(alpha=0.3)
    axes.legend(fontsize="small", loc="upper left")


def main() -> None:
    drawings = {"sweep": draw_sweep, "study": draw_study, "scale": draw_scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=drawings)
    parser.add_argument("numbers", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    drawings[arguments.kind](figure, arguments.numbers.read_text())
    figure.savefig(arguments.picture, dpi=80)


if __name__ == "__main__":
    main()
