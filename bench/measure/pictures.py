# SPDX-License-Identifier: GPL-2.0
"""The pictures of make report."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib import rcParams  # type: ignore
from matplotlib.colors import to_rgb  # type: ignore
from matplotlib.figure import Figure  # type: ignore
from matplotlib.patches import Patch  # type: ignore
from matplotlib.ticker import LogLocator, PercentFormatter  # type: ignore
from matplotlib.transforms import Bbox  # type: ignore

from .heapmap import HeapMap, Kind
from .study import Study
from .table import size_text, unit_of

BLUE, ORANGE, GREEN, GREY = "#1f63a8", "#d9622b", "#1d8a5b", "#68737f"
KINDS = {
    Kind.SMALL: ("#93cfe8", "live, to 128 B"),
    Kind.MEDIUM: ("#4593cf", "live, to 4 KiB"),
    Kind.LARGE: ("#1d4b85", "live, larger"),
    Kind.CACHED: ("#f6d55c", "cached"),
    Kind.FREE: ("#f0803c", "free"),
    Kind.DEAD: ("#a58fb5", "dead"),
    Kind.UNTOUCHED: ("#e4e8ec", "untouched"),
}
COLUMNS, ROWS = 512, 32
ROW_PIXELS = 8  # and one between rows

# Names come from the user's files, and a dollar sign in one starts no formula.
rcParams.update({"text.parse_math": False, "font.size": 10, "svg.hashsalt": "kalloc",
                 "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": GREY,
                 "axes.grid": True, "axes.axisbelow": True, "grid.color": "#e9ecef"})


def row_size(span: int, rows: int = ROWS) -> int:
    """Bytes a row, a round number, so that span fits."""
    size = max(ceil(span / rows), 64)
    step = 1 << size.bit_length() - 5
    return ceil(size / step) * step


def row_sizes(heaps: list[HeapMap]) -> list[int]:
    """One scale for all, but for heaps so large that they would flatten the rest."""
    least = min(heap.size for heap in heaps)
    shared = row_size(max(heap.size for heap in heaps if heap.size <= 1.6 * least))
    return [max(shared, row_size(heap.size)) for heap in heaps]


def heap_image(heap: HeapMap, row: int, rows: int, columns: int) -> Any:
    """Each cell mixes the colours of its bytes. Every other stretch is a shade darker."""
    sizes = np.array(heap.sizes, float)
    kinds = np.array(heap.kinds, int)
    colours = np.array([to_rgb(KINDS[kind][0]) for kind in Kind])
    shade = 1 - 0.14 * (np.arange(len(kinds)) % 2) * (kinds <= Kind.LARGE)
    ends = np.r_[0, sizes.cumsum()]
    cell = row / columns
    edges = np.arange(rows * columns + 1) * cell
    # Ink, not light, so that what lies past the heap's end is white.
    sums = [np.r_[0, (sizes * (1 - channel[kinds] * shade)).cumsum()] for channel in colours.T]
    ink = [np.diff(np.interp(edges, ends, total)) for total in sums]
    cells = 1 - np.stack(ink, axis=-1).reshape(rows, columns, 3) / cell
    image = cells.clip(0, 1).repeat(ROW_PIXELS + 1, axis=0)
    image[ROW_PIXELS::ROW_PIXELS + 1] = 1
    return image


def draw_heap(heap: HeapMap, row: int, columns: int = COLUMNS) -> Figure:
    """The image alone, a pixel a cell."""
    image = heap_image(heap, row, ceil(heap.size / row), columns)
    figure = Figure(figsize=(columns / 64, len(image) / 64), dpi=64)
    figure.figimage(image)
    return figure


def draw_heaps(heaps: list[HeapMap]) -> Figure:
    """Maps with their titles and a legend, to stand without the page."""
    across = 3 if len(heaps) % 3 == 0 or len(heaps) > 4 else min(len(heaps), 2)
    down = ceil(len(heaps) / across)
    figure = Figure(figsize=(9, 0.4 + down * (0.3 + 5.4 / across)), dpi=110, layout="constrained")
    for number, (heap, row) in enumerate(zip(heaps, row_sizes(heaps)), 1):
        axes = figure.add_subplot(down, across, number)
        axes.imshow(heap_image(heap, row, ROWS, COLUMNS), aspect="auto")
        axes.set_title(heap.policy, loc="left", fontsize=11, fontweight="bold")
        axes.set_title(size_text(heap.size), loc="right", fontsize=10, color=GREY)
        axes.set_axis_off()
    legend_height = 0.3 / figure.get_figheight()
    figure.get_layout_engine().set(rect=(0, legend_height, 1, 1 - legend_height), wspace=0.04)
    figure.legend(handles=[Patch(color=colour, label=label) for kind, (colour, label) in
                           KINDS.items() if any(heap.totals[kind] for heap in heaps)],
                  loc="lower center", ncol=len(KINDS), frameon=False, fontsize=9, handlelength=1)
    return figure


def label_points(figure: Figure, axes: Any, points: list[tuple[str, float, float, str]]) -> None:
    """Each name goes to the nearest place beside its point that nothing else has taken."""
    figure.draw_without_rendering()
    taken = [Bbox.from_bounds(*(axes.transData.transform((x, y)) - 5), 10, 10)
             for _, x, y, _ in points]
    for name, x, y, colour in points:
        for rise, side in [(rise, side) for far in range(0, 100, 14)
                           for rise in (far, -far) for side in (1, -1)]:
            place = {"xytext": (side * (7 + abs(rise) / 3), rise), "textcoords": "offset points",
                     "ha": "left" if side > 0 else "right", "va": "center", "fontsize": 9}
            trial = axes.annotate(name, (x, y), **place)
            box = trial.get_window_extent()
            trial.remove()
            if not box.count_overlaps(taken) and all(axes.bbox.contains(*p) for p in box.corners()):
                break
        taken.append(box)
        line = {"arrowstyle": "-", "color": "#9aa3ad", "lw": 0.8, "shrinkA": 1, "shrinkB": 3,
                "relpos": (side < 0, 0.5), "patchA": None}
        axes.annotate(name, (x, y), color=colour, arrowprops=line if rise else None, **place)


def draw_tradeoff(study: Study) -> Figure:
    points = [(row.policy, row.instructions_per_op or 0, row.utilization or 0,
               GREEN if row.pointer_bits else BLUE if row is study.outcomes[0] else GREY)
              for row in study.outcomes if row.valid]
    if study.kmalloc.instructions_per_op:
        points.insert(1, ("kmalloc", study.kmalloc.instructions_per_op,
                          study.kmalloc.peak_bytes / study.kmalloc_bytes, ORANGE))
    _, costs, shares, colours = zip(*points)
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.scatter(costs, shares, c=colours, s=42, edgecolors="white", zorder=3)
    axes.set(xscale="log", xlim=(min(costs) / 1.6, max(costs) * 2),
             ylim=(max(min(shares) - 0.1, 0), 1.1), yticks=[
                 tick / 10 for tick in range(ceil(10 * max(min(shares) - 0.1, 0)), 11)],
             xlabel="instructions per operation, under emulation", ylabel="utilization")
    axes.xaxis.set_major_locator(LogLocator(subs=[1, 2, 5]))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    label_points(figure, axes, points)
    return figure


def draw_timeline(study: Study) -> Figure:
    advice, outcome = study.advice, study.outcomes[0]
    unit, unit_name = unit_of(advice.reserve)

    def series(samples: list[dict[str, int]], name: str) -> tuple[list[int], list[float]]:
        return [0, *(s["op"] for s in samples)], [0, *(s[name] / unit for s in samples)]

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.fill_between(*series(outcome.timeline, "live_bytes"), color=KINDS[Kind.SMALL][0], lw=0,
                      label="live bytes")
    axes.plot(*series(outcome.timeline, "peak_extent_bytes"), color=BLUE,
              label="the heap's peak extent")
    axes.plot(*series(advice.growth, "reserved_bytes"), color=GREY, lw=1.2,
              drawstyle="steps-post", label="held by an arena that starts empty")
    axes.axhline(advice.reserve / unit, color=GREEN, ls="--", label="recommended reserve")
    axes.axhline(study.kmalloc_bytes / unit, color=ORANGE, ls=":", label="kmalloc's peak")
    axes.set(xlim=(0, outcome.operations), ylim=(0, None), xlabel="operations", ylabel=unit_name)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncol=5, frameon=False, fontsize=9,
                columnspacing=1.2, handlelength=1.6)
    return figure
