# SPDX-License-Identifier: GPL-2.0
"""make replay: the malloc lab's table, for each trace under each policy."""

import csv
import json
import re
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Iterator

from .guest import MIB, Failure, Guest, Reply, choice, run_main, say, setting
from .lab import Lab, Trial, find_sources
from .score import WEIGHTS, Outcome, share, totals_of, weighted_totals_of
from .table import number, percent, table

FIT_BUDGET_MS = 20000  # of guest time, a million instructions each, shared by all searches
FIT_LEAST_BUDGET_MS = 500
POLICIES_IN_ALL = 12  # only to share the budget out


@dataclass
class Options:
    """How to replay. A fixed arena has reserve equal to limit."""

    policies: str = "slab"
    flags: str = ""
    reserve: int = 4 * MIB
    limit: int = 512 * MIB
    fit: str = "auto"
    samples: int = 0
    map: bool = False
    sources: list[Path] = field(default_factory=list)  # of malloc lab allocators
    bits: int = 0  # in their pointers; 0: whichever works


def new_guest(options: Options) -> Guest:
    """Calibrating the APIC's timer is half of a counted boot, and only a lab allocator needs it."""
    return Guest(memory=options.limit + 1024 * MIB,
                 append="" if options.sources else "nolapic_timer")


def timeline(reply: Reply) -> list[dict[str, int]]:
    return [{name: int(value) for name, value in record.items()} for record in reply.records[:-1]]


class TraceJob:
    """Everything that is asked about one trace."""

    def __init__(self, guest: Guest, path: Path, options: Options, budget_ms: int) -> None:
        def each(verb: str, wanted: bool, **arguments: object) -> Reply:
            if not wanted:
                return Reply(verb)
            return guest.ask(f"each {options.policies} {verb}", f"{verb} {path.name}",
                             flags=options.flags, limit=options.limit, **arguments)

        self.path = path
        self.loaded = guest.load(path)
        self.kmalloc = guest.ask("time", peer="kmalloc", call="nowarn")
        self.verified = each("replay", True, reserve=options.reserve, samples=options.samples)
        # As in the lab, a timed run starts on an empty heap.
        self.timed = each("time", True, reserve=options.reserve, call="nowarn", cold=1, passes=1)
        self.fitted = each("fit", options.fit != "no", budget_ms=budget_ms)
        self.maps = each("map", options.map, reserve=options.reserve)

    def _outcome(self, policy: str, reply: Reply) -> Outcome:
        return Outcome(self.path.name, policy, self.loaded["ops"], self.loaded["peak_bytes"],
                       valid=not reply.error, error=reply.error,
                       weight=self.loaded["weight"] if self.loaded["weight"] in WEIGHTS else None)

    def _kmalloc_outcome(self) -> Outcome:
        outcome = self._outcome("kmalloc", self.kmalloc)
        if outcome.valid:
            rounded = self.loaded["kmalloc_peak_bytes"]
            outcome.internal_fragmentation = share(rounded - outcome.peak_bytes, rounded)
            outcome.set_cost(self.kmalloc.cost(), None)
        return outcome

    def _policy_outcome(self, policy: str, reply: Reply, kmalloc: Outcome) -> Outcome:
        timed = self.timed.by_policy()[policy]
        outcome = self._outcome(policy, reply if reply.error else timed)
        if not outcome.valid:
            return outcome
        usable = reply["usable_at_peak_bytes"]
        outcome.peak_extent_bytes = reply["peak_extent_bytes"]
        outcome.utilization = share(outcome.peak_bytes, reply["peak_extent_bytes"])
        outcome.internal_fragmentation = share(usable - outcome.peak_bytes, usable)
        outcome.set_cost(timed.cost(), kmalloc.instructions_per_op)
        outcome.splits, outcome.merges = reply["splits"], reply["merges"]
        outcome.searches = reply["searches"]
        outcome.examined_per_search = share(reply["blocks_examined"], reply["searches"])
        outcome.timeline = timeline(reply)
        outcome.map = self.maps.by_policy().get(policy, Reply("map")).text
        if found := self.fitted.by_policy().get(policy):
            outcome.fit_exact = bool(found["exact"])
            outcome.fit_bytes = found["serves_bytes"] or None
            outcome.fit = share(outcome.peak_bytes, found["serves_bytes"])
        return outcome

    def _lab_outcome(self, trial: Trial, kmalloc: Outcome) -> Outcome:
        reply = trial.replays[self.path]
        outcome = self._outcome(trial.image.source.name, reply)
        outcome.error, outcome.pointer_bits = trial.error(self.path), trial.image.bits
        if not outcome.valid:
            return outcome
        outcome.peak_extent_bytes = reply["peak_extent_bytes"]
        outcome.utilization = share(outcome.peak_bytes, reply["peak_extent_bytes"])
        outcome.set_cost(reply["cycles"] / outcome.operations, kmalloc.instructions_per_op)
        outcome.timeline = timeline(reply)
        if peak := trial.peaks.get(self.path):
            rows = [[*map(int, record["stretch"].split())] for record in peak.records[:-1]]
            outcome.stretches = [(start - peak["heap_address"], size, blocks)
                                 for start, size, blocks in rows]
        return outcome

    def outcomes(self, trials: list[Trial]) -> list[Outcome]:
        if self.loaded["sizeless_line"]:
            say(f"{self.path}: line {self.loaded['sizeless_line']} has no size; "
                "such lines repeat the last size given")
        if self.loaded["declared_ops"] > self.loaded["ops"]:
            say(f"{self.path}: the header counts {self.loaded['declared_ops']:,} operations and "
                f"the file has {self.loaded['ops']:,}; it may be cut off")
        kmalloc = self._kmalloc_outcome()
        replies = self.verified.by_policy()
        return [*(self._policy_outcome(policy, reply, kmalloc)
                  for policy, reply in replies.items()),
                *(self._lab_outcome(trial, kmalloc) for trial in trials), kmalloc]


@contextmanager
def lab_of(options: Options) -> Iterator[Lab]:
    with tempfile.TemporaryDirectory() as scratch:
        yield Lab(options.sources, options.bits, Path(scratch))


def replay(paths: list[Path], options: Options, lab: Lab) -> tuple[list[Outcome], list[str]]:
    """The outcomes, and a message for each file that was refused."""
    policies = POLICIES_IN_ALL if options.policies == "all" else options.policies.count(",") + 1
    budget_ms = max(FIT_BUDGET_MS // policies // len(paths), FIT_LEAST_BUDGET_MS)
    guest = new_guest(options)
    jobs = []
    for path in paths:
        jobs.append(TraceJob(guest, path, options, budget_ms * (options.fit == "auto")))
        for trial in lab.trials:
            trial.ask(guest, path, options.limit, options.samples, options.map)
    known = guest.ask("policies")
    guest.run()
    names = [record["policy"] for record in known.records]
    for name in options.policies.split(","):
        if name not in names and options.policies != "all":
            raise Failure(f"unknown policy '{name}': expected all, or some of {', '.join(names)}")
    for reply in (reply for job in jobs for reply in job.verified.by_policy().values()):
        if reply.error.startswith("bad arena flags"):
            raise Failure(reply.error)
    lab.retry(paths, options.limit, options.samples, options.map)
    for trial in lab.trials:
        trial.show_output()
    return ([row for job in jobs if not job.loaded.error for row in job.outcomes(lab.trials)],
            [f"{job.path}: {job.loaded.error}" for job in jobs if job.loaded.error])


def format_table(heading: str, rows: list[tuple[str, Outcome]]) -> str:
    def fit(row: Outcome) -> str:
        return (">=" if row.fit_bytes or row.fit else "") * (not row.fit_exact) + number(row.fit, 3)

    return table(
        [heading, "valid", "ops", "peak bytes", "util", "int.frag", "instr/op", "Kops/s", "index",
         "fit", "splits", "merges", "examined"],
        [[name, "yes" if row.valid else "NO", number(row.operations), number(row.peak_bytes),
          percent(row.utilization), percent(row.internal_fragmentation),
          number(row.instructions_per_op, 1), number(row.throughput_kops), number(row.index, 1),
          fit(row), number(row.splits), number(row.merges), number(row.examined_per_search, 1)]
         for name, row in rows])


def print_text(outcomes: list[Outcome], totals: list[Outcome], weighted: list[Outcome]) -> None:
    def label(row: Outcome) -> str:
        return row.trace + f" ({row.weight})" * (bool(weighted) and row.weight is not None)

    if len(outcomes) == len(totals):
        print(f"{outcomes[0].trace}\n{format_table('policy', [(r.policy, r) for r in outcomes])}\n")
    else:
        for whole in totals:
            rows = [row for row in [*outcomes, whole, *weighted] if row.policy == whole.policy]
            print(format_table(whole.policy, [(label(row), row) for row in rows]))
            print(f"The total {whole.error}.\n" if whole.error else "")
        for heading, rows in [("all traces", totals), ("weighted", weighted)]:
            if rows:
                print(format_table(heading, [(row.policy, row) for row in rows]), end="\n\n")
    if weighted:
        print("weighted: a trace marked (1) counts for utilization and throughput, (2) for\n"
              "utilization, (3) for throughput and (0) for neither.")
    print("util: peak live bytes over the heap's peak extent. int.frag: usable bytes that were\n"
          "not asked for, at the peak. Kops/s: at one emulated instruction a nanosecond.\n"
          "index: 60 x util + 40 x throughput over kmalloc's, at most 1. fit: peak live bytes\n"
          "over the smallest fixed arena that serves the trace. examined: blocks a search.")
    if any(row.fit_exact is False for row in outcomes):
        print("A fit shown as >= or - ran out of time or passed LIMIT; FIT=exact takes the time.")


def print_csv(rows: list[Outcome]) -> None:
    columns = [column.name for column in fields(Outcome)
               if column.name not in ("timeline", "map", "stretches")]
    writer = csv.DictWriter(sys.stdout, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({name: round(value, 4) if isinstance(value, float) else value
                         for name, value in asdict(row).items()})


def user_path(text: str) -> Path:
    """A shell leaves the ~ of TRACE=~/x to the program."""
    return Path(text).expanduser() if text.startswith("~/") else Path(text)


def find_traces(text: str) -> list[Path]:
    if not text:
        raise Failure("give TRACE=FILE or TRACE=FOLDER, such as TRACE=bench/traces/kernel-boot.rep")
    path = user_path(text)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise Failure(f"TRACE: there is no file or folder '{text}'")
    # Names that start with a dot are an archiver's or an editor's.
    files = [file for file in sorted(path.iterdir()) if file.is_file() and file.name[0] != "."]
    paths = [file for file in files if file.suffix.lower() == ".rep"]
    # The reader refuses one that is only there compressed, and says so.
    paths += [file for file in files if file.suffix in (".gz", ".bz2", ".xz", ".zst", ".zip") and
              file.stem.lower().endswith(".rep") and file.with_suffix("") not in paths]
    if not paths:
        raise Failure(f"TRACE: the folder '{text}' has no .rep file")
    return paths


def names_setting(name: str, default: str = "") -> str:
    words = setting(name, default).lower().replace(",", " ").split()
    if not all(re.fullmatch(r"[a-z0-9_-]+", word) for word in words):
        raise Failure(f"{name} is '{setting(name)}': expected names with commas between them")
    return ",".join(dict.fromkeys(words)) or default


def size_setting(name: str, default: int, most: int) -> int:
    match = re.fullmatch(r"([0-9]{1,12})([kmg]?)", setting(name, str(default)).lower())
    size = int(match[1]) << 10 * " kmg".index(match[2] or " ") if match else -1
    if not 0 <= size <= most:
        raise Failure(f"{name} is '{setting(name)}': expected a number up to {most}, "
                      "with K, M or G if need be")
    return size


def with_lab_settings(options: Options) -> Options:
    bits = choice("BITS", ["auto", "64", "32"])
    return replace(options, sources=find_sources(user_path(setting("MM"))) if setting("MM") else [],
                   bits=0 if bits == "auto" else int(bits))


def read_options() -> Options:
    """RESERVE alone gives a fixed arena, as it does in kalloc_config."""
    most = 64 * 1024 * MIB
    reserve = size_setting("RESERVE", Options.reserve, most)
    limit = size_setting("LIMIT", reserve if setting("RESERVE") else Options.limit, most)
    if not limit:
        raise Failure("the arena has no room: give a LIMIT above 0")
    return Options(names_setting("POLICY", Options.policies), names_setting("FLAGS"),
                   reserve if setting("RESERVE") else min(reserve, limit), limit,
                   choice("FIT", ["auto", "exact", "no"]), size_setting("SAMPLES", 0, 2000),
                   choice("MAP", ["no", "yes"]) == "yes")


def main() -> int:
    style = choice("FORMAT", ["text", "csv", "json"])
    options = with_lab_settings(read_options())
    if (options.samples or options.map) and style != "json":
        raise Failure("SAMPLES and MAP need FORMAT=json")
    paths = find_traces(setting("TRACE"))
    with lab_of(options) as lab:
        outcomes, refusals = replay(paths, options, lab)
    totals, weighted = totals_of(outcomes), weighted_totals_of(outcomes)
    if outcomes and style == "text":
        print_text(outcomes, totals, weighted)
    elif outcomes and style == "csv":
        print_csv(outcomes + totals + weighted)
    elif outcomes:
        print(json.dumps({"results": [*map(asdict, outcomes)], "totals": [*map(asdict, totals)],
                          "weighted_totals": [*map(asdict, weighted)]}, indent=1))

    sys.stdout.flush()
    failed = [row for row in outcomes if not row.valid]
    for message in [*(f"{row.trace}: {row.policy}: {row.error}" for row in failed), *refusals]:
        say(f"replay: {message}")
    # In a survey, a policy that needs more than LIMIT is a finding, if another one serves.
    served = {row.trace for row in outcomes if row.valid and row.policy != "kmalloc"}
    if options.policies == "all":
        failed = [row for row in failed
                  if row.pointer_bits or "no memory" not in row.error or row.trace not in served]
    return 2 if refusals else int(any(row.policy != "kmalloc" for row in failed))


if __name__ == "__main__":
    run_main("replay", main)
