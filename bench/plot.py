"""Draws segmented reduce against CUB and the floor.

usage: plot.py BENCH_JSON PICTURE
"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot

SERIES = (
    ("CUB", "CUB", "s", "#c0392b"),
    ("hinted", "CUB, told the longest segment", "^", "#e69f00"),
    ("ms", "kstitch", "o", "#0072b2"),
    ("floor", "floor", "|", "black"),
)


def main(figures: str, picture: str) -> None:
    every = json.loads(Path(figures).read_text())
    rows = [row for row in every if row["suite"] == "offsets" and "floor" in row]
    figure, axes = pyplot.subplots(figsize=(7.5, 4.8), layout="constrained")
    for key, label, marker, colour in SERIES:
        times, names = [row[key] for row in rows], [row["case"] for row in rows]
        axes.scatter(times, names, label=label, marker=marker, color=colour, zorder=2)
    axes.set(xscale="log", xlabel="ms to sum 2^28 float32 items", ylabel="segment lengths")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.grid(color="#e4e4e4")
    figure.legend(loc="outside upper center", ncols=len(SERIES), frameon=False)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
