# SPDX-License-Identifier: GPL-2.0
"""make bench: runs the chosen suites, prints them, and saves or compares the run."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Optional

from .guest import Failure, Guest, choice, has_kvm, run_main, say, setting
from .results import PEERS, Result, Row
from .suites import SUITES
from .suites.clock import SETUPS
from .suites.plan import Plan, Suite
from .table import number, table

TOLERANCE = 0.02  # a repeatable figure that is worse by more than this has regressed


@dataclass
class Run:
    kernel: str
    suites: dict[str, Result]

    @staticmethod
    def read(path: str) -> "Run":
        try:
            saved = json.loads(Path(path).read_bytes())
            for suite in saved["suites"].values():
                suite["rows"] = [Row(**row) for row in suite["rows"]]
            return Run(saved["kernel"],
                       {name: Result(**suite) for name, suite in saved["suites"].items()})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Failure(f"{path} is not a run that SAVE= wrote ({error!r})") from error

    def json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"


def measure(names: list[str], wanted: re.Pattern[str]) -> Run:
    plan = Plan(wanted)
    suites = {name: SUITES[name](plan) for name in names}
    used = {name: queue_commands(plan, suite) for name, suite in suites.items()}
    suites = {name: suite for name, suite in suites.items() if used[name]}
    if not suites:
        raise Failure(f"no row of {', '.join(names)} matches FILTER '{wanted.pattern}'")
    for guest, commands in plan.commands().items():
        say(f"bench: {commands} commands on {guest.cpus} CPU(s) {guest.kernel}".rstrip())
        guest.run()
    results = {name: replace(result, kernel=used[name][0].machine.fields["kernel"])
               for name, suite in suites.items() if (result := next(suite))}
    return Run(" and ".join(dict.fromkeys(result.kernel for result in results.values())), results)


def queue_commands(plan: Plan, suite: Suite) -> list[Guest]:
    """Returns the guests that the suite needs: none if FILTER leaves it no row."""
    before = plan.commands()
    next(suite)
    return [guest for guest, count in plan.commands().items() if count > before.get(guest, 0)]


def change(row: Row, old: Optional[Result]) -> Optional[float]:
    """How far kalloc's own figure has moved since the saved run, as a share of it."""
    for was in old.rows if old else []:
        before, now = (r.figures.get("kalloc", r.score) for r in (was, row))
        if old and old.relative:
            before, now = row.score, was.score  # kalloc's time goes as the inverse of its lead
        if was.name == row.name and before and now is not None:
            return now / before - 1
    return None


def regressed(result: Result, row: Row, old: Optional[Result]) -> bool:
    moved = change(row, old) or 0
    return result.repeatable and (-moved if result.higher_is_better else moved) > TOLERANCE


def format_result(result: Result, old: Optional[Result] = None) -> str:
    columns = list(dict.fromkeys(column for row in result.rows for column in row.figures))
    columns.sort(key=lambda column: PEERS.index(column) if column in PEERS else 0)
    scored = result.score_name not in columns
    lines = []
    for row in result.rows:
        sign, bound = (">=", row.at_least) if row.at_most is None else ("<=", row.at_most)
        cells = [row.name, *(number(row.figures.get(c), result.digits) for c in columns),
                 *[number(row.score, result.score_digits)] * scored,
                 f"{sign} {number(bound, min(result.score_digits, 2))}" * row.has_target(),
                 ("met" if row.met() else "MISSED") * row.has_target()]
        if (moved := change(row, old)) is not None:
            cells += [f"{moved:+.1%}", "REGRESSED" * regressed(result, row, old)]
        lines.append(cells)
    header = ["", *columns, *[result.score_name] * scored, "target", "",
              *["change", ""] * bool(old)]
    notes = "".join(f"  {row.name}: {row.note}\n" for row in result.rows if row.note)
    return f"{result.title}\n{table(header, lines)}\n{notes}"


def chosen_suites() -> list[str]:
    if not setting("SUITE") and not setting("KERNEL"):
        return list(SETUPS)
    if not setting("SUITE"):  # a kernel is named, and real time has kernels of its own
        return ["baseline", "time"] if has_kvm() else ["baseline"]
    names = setting("SUITE").lower().replace(",", " ").split()
    for name in names:
        if name not in [*SUITES, "all"]:
            raise Failure(f"SUITE has '{name}': expected all, or some of {', '.join(SUITES)}")
    return [name for name in SUITES if name in names or "all" in names]


def main() -> int:
    text = choice("FORMAT", ["text", "json"]) == "text"
    try:
        wanted = re.compile(setting("FILTER"))
    except re.error as error:
        raise Failure(f"FILTER is not a regular expression: {error}") from error
    saved = Run.read(setting("BASELINE")) if setting("BASELINE") else None
    for name in "SAVE", "CHART":
        if setting(name) and not Path(setting(name)).parent.is_dir():
            raise Failure(f"{name}: there is no folder '{Path(setting(name)).parent}'")

    run = measure(chosen_suites(), wanted)
    old = saved.suites if saved else {}
    rows = [(name, result, row) for name, result in run.suites.items() for row in result.rows]
    worse = [f"{name}: {row.name}" for name, result, row in rows
             if regressed(result, row, old.get(name))]
    if text:
        print(f"Linux {run.kernel}" + (f", against a run on {saved.kernel}" if saved else ""))
        for name, result in run.suites.items():
            print(f"\n[{name}] {format_result(result, old.get(name))}", end="")
        met = [row.met() for _, _, row in rows if row.has_target()]
        print(f"\n{sum(met)} of {len(met)} targets met")
    else:
        print(run.json(), end="")
    if setting("SAVE"):
        Path(setting("SAVE")).write_text(run.json())
    if setting("CHART"):
        from .chart import draw  # matplotlib is installed only for this
        draw(run.suites, setting("CHART"))
    if worse:
        say(f"bench: worse than the saved run by over {TOLERANCE:.0%}: {'; '.join(worse)}")
    return bool(worse)


if __name__ == "__main__":
    run_main("bench", main)
