"""Draws a race: a row for each suite, with a dot for each kernel and a bar at their mean."""

import statistics

import matplotlib
from matplotlib.figure import Figure

STYLE = {"svg.fonttype": "none", "svg.hashsalt": "lanefold", "font.size": 9}


def draw(results, label, path):
    rows = {}
    for result in results:
        rows.setdefault(result.suite, []).append(result.speedup)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(7, 0.27 * len(rows) + 0.8), layout="constrained")
        axes = figure.subplots()
        for row, speedups in enumerate(rows.values()):
            colours = ["#2a6f97" if speedup >= 1 else "#c8553d" for speedup in speedups]
            axes.scatter(speedups, [row] * len(speedups), 22, colours, alpha=0.6, linewidths=0)
            axes.vlines(statistics.geometric_mean(speedups), row - 0.35, row + 0.35, "black")
        axes.set_yticks(range(len(rows)), rows)
        axes.invert_yaxis()
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.set_xlabel(f"{label}: a dot is a kernel, and a bar a suite's mean")
        axes.axvline(1, color="grey", linewidth=0.8)
        axes.spines[["top", "right"]].set_visible(False)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})
