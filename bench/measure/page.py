# SPDX-License-Identifier: GPL-2.0
"""The HTML of make report. It refers to no other file and has no script."""

from base64 import b64encode
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any, Iterable, Optional

from .heapmap import HeapMap, Kind
from .pictures import (COLUMNS, KINDS, ROWS, draw_heap, draw_timeline, draw_tradeoff, row_size,
                       row_sizes)
from .score import Outcome
from .study import Study
from .table import number, percent, size_text


def picture(figure: Any, description: str, kind: str = "png") -> str:
    data = BytesIO()
    figure.savefig(data, format=kind, metadata={"Date": None} if kind == "svg" else {})
    media = "image/svg+xml" if kind == "svg" else "image/png"
    source = f"data:{media};base64,{b64encode(data.getvalue()).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'


def page(title: str, subtitle: str, *sections: str) -> str:
    style = Path(__file__).with_name("page.css").read_text()
    return "\n".join([
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>kalloc: {escape(title)}</title>\n<style>\n{style}</style>",
        f'<main>\n<h1>{escape(title)}</h1>\n<p class="note">{escape(subtitle)}</p>',
        *sections, "</main>\n</html>\n"])


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def cards(items: Iterable[tuple[str, str, str]]) -> str:
    return '<div class="cards">' + "".join(
        f"<div>{escape(name)}<b>{escape(value)}</b><small>{escape(remark)}</small></div>"
        for name, value, remark in items) + "</div>"


def html_table(header: list[str], rows: Iterable[list[str]]) -> str:
    """A short row's last cell is a remark that takes the rest of the width."""
    def line(row: list[str]) -> str:
        rest = len(header) - len(row)
        last = f'<td class="note" colspan="{rest + 1}">' if rest else "<td>"
        return "<tr>" + "".join(f"<td>{escape(cell)}" for cell in row[:-1]) + last + escape(row[-1])

    return "\n".join(['<div class="wide"><table>',
                      "<tr>" + "".join(f"<th>{escape(name)}" for name in header),
                      *map(line, rows), "</table></div>"])


def legend(heaps: list[HeapMap]) -> str:
    return '<p class="legend">' + " ".join(
        f'<span><i style="background: {colour}"></i>{label}</span>'
        for kind, (colour, label) in KINDS.items() if any(h.totals[kind] for h in heaps)) + "</p>"


def against(ours: int, theirs: int) -> str:
    return f"{size_text(abs(theirs - ours))} {'less' if ours <= theirs else 'more'}"


def advice_section(study: Study) -> str:
    advice, outcome = study.advice, study.outcomes[0]
    basis = ("Smallest arena" if advice.exact else "Smallest arena found" if advice.smallest else
             "Peak extent")
    items = [
        ("Recommended reserve", size_text(advice.reserve),
         f"{advice.reserve / advice.basis - 1:.0%} headroom; verified by replay"),
        (basis, size_text(advice.basis), f"for a peak of {size_text(outcome.peak_bytes)} live"),
        ("Against kmalloc's memory", against(advice.basis, study.kmalloc_bytes),
         f"than its {size_text(study.kmalloc_bytes)}; with headroom, "
         f"{against(advice.reserve, study.kmalloc_bytes)}")]
    ours, theirs = outcome.instructions_per_op, study.kmalloc.instructions_per_op
    if ours and theirs:
        items.append(("Against kmalloc's cost",
                      f"{max(theirs / ours, ours / theirs):.1f}× "
                      f"{'fewer' if ours <= theirs else 'more'}",
                      f"{ours:,.0f} instructions/op to its {theirs:,.0f}"))
    flags = " | ".join(f"KALLOC_{flag.upper().replace('-', '_')}"
                       for flag in study.flags.split(",") if flag)
    config = (f'.reserve = {advice.reserve // 1024} * SZ_1K, .policy = "{outcome.policy}"' +
              f", .flags = {flags}" * bool(flags))
    return "\n".join([
        cards(items), f"<pre>struct kalloc_config config = {{ {escape(config)} }};</pre>",
        note("A fixed arena of this size served every call of the trace, with each block checked, "
             "and again under each condition below that has a size. kmalloc's memory is its "
             "rounding of sizes alone, without the unused part of its slabs."),
        html_table(["Condition", "Reserve", f"Against {size_text(advice.guess)}, which is the "
                    f"{basis.lower()} and HEADROOM"],
                   [[name, size_text(size), against(size, advice.guess) if size > advice.guess
                     else "no more"] if size else [name, "fails in every arena tried"]
                    for name, size in advice.needs.items()])])


def policies_section(study: Study) -> str:
    def row(outcome: Outcome, extent: Optional[int]) -> list[str]:
        if not outcome.valid or not extent:
            return [outcome.policy, outcome.error]
        return [outcome.policy, percent(outcome.peak_bytes / extent), size_text(extent),
                percent(outcome.internal_fragmentation), number(outcome.instructions_per_op, 1),
                number(outcome.examined_per_search, 1)]

    return "\n".join([
        "<h2>Utilization against cost</h2>",
        note("Up and to the left is better. Utilization is the peak of live bytes over the heap's "
             "peak extent."),
        picture(draw_tradeoff(study), "Utilization against cost for each policy", "svg"),
        html_table(["Policy", "Utilization", "Peak extent", "Rounding", "Instructions/op",
                    "Blocks/search"], [
            *(row(outcome, outcome.peak_extent_bytes) for outcome in study.outcomes),
            row(study.kmalloc, study.kmalloc_bytes),
            *([policy, f"stopped after {cost:,.0f} instructions/op; POLICY=all waits for it"]
              for policy, cost in study.left_out.items())])])


def maps_section(study: Study, heaps: list[HeapMap]) -> str:
    rows = row_sizes(heaps)
    return "\n".join([
        "<h2>The heap at its peak</h2>",
        note(f"Addresses run along each row of {size_text(min(rows))}, and then down. Chunks are "
             "drawn end to end, each up to its break." + "".join(
                 f" In {row.policy}, tags and padding are drawn as free."
                 for row in study.outcomes if row.stretches)),
        legend(heaps), '<div class="maps">',
        *(f"<figure><figcaption><b>{escape(heap.policy)}</b> {size_text(heap.size)}"
          f"{f', in rows of {size_text(row)}' * (row > min(rows))}</figcaption>"
          f"{picture(draw_heap(heap, row), f'The heap under {heap.policy}')}</figure>"
          for heap, row in zip(heaps, rows)),
        "</div>"])


def trace_page(study: Study, heaps: list[HeapMap]) -> str:
    outcome = study.outcomes[0]
    return page(
        study.trace,
        f"{outcome.operations:,} operations, replayed on Linux {study.kernel}"
        f"{f' with the flags {study.flags}' * bool(study.flags)}",
        advice_section(study), policies_section(study),
        f"<h2>Memory over time, under {escape(outcome.policy)}</h2>",
        picture(draw_timeline(study), "Live and held bytes over time", "svg"),
        maps_section(study, heaps))


def map_page(name: str, heap: HeapMap) -> str:
    row = row_size(heap.size, 2 * ROWS)
    live = sum(heap.totals[kind] for kind in Kind if kind <= Kind.LARGE)
    return page(
        f"Arena {heap.arena}", f"Policy {heap.policy}, from {name}",
        cards([("Held", size_text(heap.size),
                f"chunks: {heap.chunks:,}" + f", damaged: {heap.damaged:,}" * bool(heap.damaged)),
               *((label, size_text(size), percent(size / heap.size) + remark)
                 for label, size, remark in [
                     ("Live", live, ", with tags"),
                     ("Free", heap.totals[Kind.FREE], ", among the blocks"),
                     ("Untouched", heap.totals[Kind.UNTOUCHED], ", past the breaks")])]),
        "<h2>The heap</h2>",
        note(f"Addresses run along each row of {size_text(row)}, and then down. Chunks are drawn "
             "end to end."),
        legend([heap]),
        picture(draw_heap(heap, row, 2 * COLUMNS), "The arena's blocks"))
