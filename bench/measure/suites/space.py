# SPDX-License-Identifier: GPL-2.0
"""How much memory an arena needs beyond its blocks."""

from statistics import fmean

from ..guest import MIB, TRACES, Reply
from ..results import Result, Row, mean_row
from .plan import Plan, Suite, on_each_cpu_count
from .workloads import churn, recorded_traces

FIT_TRACES = ["kernel-boot", "kernel-modules", "kernel-xfs", "program-lua", "program-cc1",
              "pattern-grow", "pattern-interleave-large", "pattern-interleave-small",
              "pattern-random"]
AGED_ROUNDS = 3


def allowed_metadata(arena: int, cpus: int) -> float:
    return arena / 100 + cpus * min(32768, arena / 16)


def metadata(plan: Plan) -> Suite:
    workloads = {f"{size} arena{label}": churn(20, 1024, ops=200, reserve=size, flags=flags)
                 for label, flags in [("", ""), (", no-cache", "no-cache")]
                 for size in ["256K", "4M", "64M", "1G"]}
    workloads["64M arena, after churn"] = churn(5000, 4096, reserve="64M", passes=1)
    asked = on_each_cpu_count(plan, workloads)
    yield None
    rows = []
    for name, replies in asked.items():
        share = max(reply["metadata_bytes"] / allowed_metadata(reply["reserved_bytes"], cpus)
                    for cpus, reply in replies.items())
        rows.append(Row(name, {f"{cpus} CPU": reply["metadata_bytes"]
                               for cpus, reply in replies.items()}, share, at_most=1))
    yield Result("metadata_bytes; allowed: 1% of the arena, plus for each CPU 32 KiB or, if that "
                 "is less, 1/16 of the arena", "most/allowed", rows, digits=0)


def fit_row(name: str, trace: Reply, found: Reply, at_least: float) -> Row:
    score = trace["peak_bytes"] / found["serves_bytes"] if found["exact"] else 0
    rounding = trace["peak_bytes"] / trace["kmalloc_peak_bytes"]
    return Row(name, {"kalloc": score, "kmalloc": rounding}, score, at_least)


def fit(plan: Plan) -> Suite:
    guest = plan.quick_guest()

    def search(traces: dict[str, str], rounds: int) -> dict[str, tuple[Reply, Reply]]:
        return {name: (guest.load(TRACES / f"{trace}.rep"),
                       guest.ask("fit", f"fit {name}", limit="256M", rounds=rounds))
                for name, trace in traces.items() if plan.wanted.search(name)}

    fresh = search({name: name for name in FIT_TRACES}, 1)
    aged = search({f"aged {name}": name for name in recorded_traces()}, AGED_ROUNDS)
    yield None
    rows = [fit_row(name, *replies, 0.85) for name, replies in fresh.items()]
    rows += mean_row("mean", rows, fmean, 0.92)
    judged = []
    for name, (trace, found) in aged.items():
        rows.append(fit_row(name, trace, found, 0.87))
        # The fit of a few pages says more about the page size than about the allocator.
        if trace["peak_bytes"] < MIB:
            rows[-1].at_least = None
        else:
            judged.append(rows[-1])
    yield Result("Fit: peak live bytes over the smallest fixed arena; for kmalloc, its rounding "
                 "alone", "kalloc", rows + mean_row("aged mean", judged, fmean, 0.93),
                 digits=3, score_digits=3, higher_is_better=True)
