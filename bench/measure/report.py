# SPDX-License-Identifier: GPL-2.0
"""make report: a page on a trace or on a saved map, or the heap's pictures alone."""

from functools import partial
from pathlib import Path
from typing import Callable

from .guest import MIB, Failure, run_main, say, setting
from .heapmap import HeapMap, read_map
from .output import draft_of
from .page import map_page, trace_page
from .pictures import draw_heaps
from .replay import Options, names_setting, size_setting, user_path
from .study import study
from .table import size_text

PAGES, PICTURES = (".html", ".htm"), (".png", ".svg")
Subject = tuple[list[HeapMap], Callable[[], str]]  # the maps, and what makes the page


def saved_map(path: Path) -> Subject:
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        heap = read_map(lines, str(path), whole=True)
    if not heap.size:
        raise Failure(f"{path}: the arena holds no memory, so there is nothing to draw")
    return [heap], partial(map_page, path.name, heap)


def replayed_trace(path: Path) -> Subject:
    limit = size_setting("LIMIT", Options.limit, 64 * 1024 * MIB)
    if not limit:
        raise Failure("the arena has no room: give a LIMIT above 0")
    options = Options(names_setting("POLICY", "all"), names_setting("FLAGS"),
                      min(Options.reserve, limit), limit)
    result = study(path, options, size_setting("HEADROOM", 25, 1000), bool(setting("POLICY")))
    heaps = [read_map(outcome.map.splitlines(), outcome.policy, whole=False)
             for outcome in result.outcomes if outcome.valid]
    print(f"reserve {result.advice.reserve // 1024}K under {result.outcomes[0].policy}, verified "
          f"by a replay, for a peak of {size_text(result.outcomes[0].peak_bytes)} live")
    if result.left_out:
        say(f"report: too slow on this trace: {', '.join(result.left_out)}; POLICY=all waits")
    return heaps, partial(trace_page, result, heaps)


def main() -> int:
    if bool(setting("TRACE")) == bool(setting("MAP")):
        raise Failure("give TRACE=FILE, such as TRACE=bench/traces/kernel-modules.rep, or MAP=FILE")
    kind = "TRACE" if setting("TRACE") else "MAP"
    path, out = user_path(setting(kind)), user_path(setting("OUT", "report.html"))
    if not path.is_file():
        raise Failure(f"{kind}: there is no file '{path}'")
    if out.suffix.lower() not in PAGES + PICTURES:
        raise Failure(f"OUT is '{out}': expected a name that ends in .html, .png or .svg")
    if out.exists() and out.samefile(path):
        raise Failure(f"OUT is the same file as {kind}")

    with draft_of(out) as draft:
        heaps, make_page = replayed_trace(path) if kind == "TRACE" else saved_map(path)
        if out.suffix.lower() in PAGES:
            draft.write_text(make_page(), encoding="utf-8", errors="replace")
        else:
            draw_heaps(heaps).savefig(draft)
    say(f"report: wrote {out}")
    return 0


if __name__ == "__main__":
    run_main("report", main)
