# SPDX-License-Identifier: GPL-2.0
"""Draws a run of make bench: one panel for each suite that sets kalloc beside a peer."""

from matplotlib.figure import Figure  # type: ignore
from matplotlib.ticker import LogLocator  # type: ignore

from .guest import Failure
from .results import PEERS, Result

COLOURS = dict(zip(PEERS, ["#0072b2", "#e69f00", "#d55e00", "#009e73", "#cc79a7", "#777777"]))
MARKERS = dict(zip(PEERS, "osPD^v"))


def draw(suites: dict[str, Result], path: str) -> None:
    results = [result for result in suites.values()
               if len(set(result.rows[0].figures) & {*PEERS}) > 1]
    if not results:
        raise Failure("CHART: none of these suites sets kalloc beside a peer")
    heights = [len(result.rows) + 5 for result in results]
    figure = Figure(figsize=(9, 0.21 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(results), squeeze=False, height_ratios=heights)
    for (axes,), result in zip(panels, results):
        for peer in PEERS:
            points = [(row.figures[peer], y) for y, row in enumerate(result.rows)
                      if peer in row.figures]
            if points:
                axes.scatter(*zip(*points), label=peer, color=COLOURS[peer], marker=MARKERS[peer],
                             zorder=3 + (peer == "kalloc"))
        places = range(len(result.rows))
        axes.set_yticks(places, [row.name for row in result.rows])
        scores = axes.secondary_yaxis("right")
        scores.set_yticks(places, [f"{row.score:,.{result.score_digits}f}" for row in result.rows])
        scores.set_ylabel(result.score_name)
        axes.set_ylim(len(result.rows) - 0.5, -0.5)
        if not result.higher_is_better:
            axes.set_xscale("log")
            low, high = axes.get_xlim()
            axes.xaxis.set_major_locator(LogLocator(subs=[1] if high > 500 * low else [1, 2, 5]))
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.xaxis.set_minor_formatter("")
        axes.set_xlabel(f"{'higher' if result.higher_is_better else 'lower'} is better")
        axes.set_title(f"{result.title}\nLinux {result.kernel}", fontsize=10)
        axes.grid(color="#e5e5e5")
        axes.legend(fontsize=9)
    try:
        figure.savefig(path)
    except ValueError as error:
        raise Failure(f"CHART: {error}") from error
