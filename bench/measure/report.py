# SPDX-License-Identifier: GPL-2.0
"""make report: a page on a trace or on a saved map, or the heap's pictures alone."""

from functools import partial
from pathlib import Path
from typing import Callable

from .guest import MIB, Failure, run_main, say, setting
from .heapmap import HeapMap, read_map, stretch_map
from .output import draft_of
from .page import map_page, trace_page
from .pictures import draw_heaps
from .replay import Options, lab_of, names_setting, size_setting, user_path, with_lab_settings
from .study import study
from .table import size_text

PAGES, PICTURES = (".html", ".htm"), (".png", ".svg")
# The maps, what makes the page, and the failures of the user's own allocators.
Subject = tuple[list[HeapMap], Callable[[], str], list[str]]


def saved_map(path: Path) -> Subject:
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        heap = read_map(lines, str(path), whole=True)
    if not heap.size:
        raise Failure(f"{path}: the arena holds no memory, so there is nothing to draw")
    return [heap], partial(map_page, path.name, heap), []


def replayed_trace(path: Path) -> Subject:
    limit = size_setting("LIMIT", Options.limit, 64 * 1024 * MIB)
    if not limit:
        raise Failure("the arena has no room: give a LIMIT above 0")
    options = with_lab_settings(Options(names_setting("POLICY", "all"), names_setting("FLAGS"),
                                        min(Options.reserve, limit), limit))
    with lab_of(options) as lab:
        result = study(path, options, lab, size_setting("HEADROOM", 25, 1000),
                       bool(setting("POLICY")))
    heaps = [stretch_map(row.policy, row.stretches, row.peak_extent_bytes or 0) if row.pointer_bits
             else read_map(row.map.splitlines(), row.policy, whole=False)
             for row in result.outcomes if row.valid]
    print(f"reserve {result.advice.reserve // 1024}K under {result.outcomes[0].policy}, verified "
          f"by a replay, for a peak of {size_text(result.outcomes[0].peak_bytes)} live")
    print(result.advice.verdict())
    if result.left_out:
        say(f"report: too slow on this trace: {', '.join(result.left_out)}; POLICY=all waits")
    return heaps, partial(trace_page, result, heaps), [
        f"{row.policy}: {row.error}" for row in result.outcomes if row.pointer_bits and row.error]


def main() -> int:
    if bool(setting("TRACE")) == bool(setting("MAP")):
        raise Failure("give TRACE=FILE, such as TRACE=bench/traces/kernel-modules.rep, or MAP=FILE")
    if setting("MM") and setting("MAP"):
        raise Failure("MM needs a TRACE to replay, not a MAP")
    kind = "TRACE" if setting("TRACE") else "MAP"
    path, out = user_path(setting(kind)), user_path(setting("OUT", "report.html"))
    if not path.is_file():
        raise Failure(f"{kind}: there is no file '{path}'")
    if out.suffix.lower() not in PAGES + PICTURES:
        raise Failure(f"OUT is '{out}': expected a name that ends in .html, .png or .svg")
    if out.exists() and out.samefile(path):
        raise Failure(f"OUT is the same file as {kind}")

    with draft_of(out) as draft:
        heaps, make_page, failures = replayed_trace(path) if kind == "TRACE" else saved_map(path)
        if out.suffix.lower() in PAGES:
            draft.write_text(make_page(), encoding="utf-8", errors="replace")
        else:
            draw_heaps(heaps).savefig(draft)
    for message in [*failures, f"wrote {out}"]:
        say(f"report: {message}")
    return int(bool(failures))


if __name__ == "__main__":
    run_main("report", main)
