# SPDX-License-Identifier: GPL-2.0
"""How much memory an arena needs beyond its blocks."""

from statistics import fmean

from ..guest import TRACES
from ..results import Result, Row, mean_row
from .plan import Plan, Suite, on_each_cpu_count
from .workloads import churn

FIT_TRACES = ["kernel-boot", "kernel-modules", "kernel-xfs", "program-lua", "program-cc1",
              "pattern-grow", "pattern-interleave-large", "pattern-interleave-small",
              "pattern-random"]


def metadata(plan: Plan) -> Suite:
    workloads = {f"{size} arena{label}": churn(20, 1024, ops=200, reserve=size, flags=flags)
                 for label, flags in [("", ""), (", no-cache", "no-cache")]
                 for size in ["256K", "4M", "64M", "1G"]}
    asked = on_each_cpu_count(plan, workloads)
    yield None
    rows = []
    for name, replies in asked.items():
        per_cpu = 0 if workloads[name]["flags"] else 16384
        share = max(reply["metadata_bytes"] / (reply["reserved_bytes"] / 200 + cpus * per_cpu)
                    for cpus, reply in replies.items())
        rows.append(Row(name, {f"{cpus} CPU": reply["metadata_bytes"]
                               for cpus, reply in replies.items()}, share, at_most=1))
    yield Result("metadata_bytes; allowed: 0.5% of the arena, plus 16 KiB a CPU if it has caches",
                 "most/allowed", rows, digits=0)


def fit(plan: Plan) -> Suite:
    guest = plan.guest()
    asked = {name: (guest.load(TRACES / f"{name}.rep"),
                    guest.ask("fit", f"fit {name}", limit="256M"))
             for name in FIT_TRACES if plan.wanted.search(name)}
    yield None
    rows = []
    for name, (trace, found) in asked.items():
        score = trace["peak_bytes"] / found["serves_bytes"] if found["exact"] else 0
        rounding = trace["peak_bytes"] / trace["kmalloc_peak_bytes"]
        rows.append(Row(name, {"kalloc": score, "kmalloc": rounding}, score, 0.85))
    yield Result("Fit: peak live bytes over the smallest fixed arena; for kmalloc, its rounding "
                 "alone", "kalloc", rows + mean_row("mean", rows, fmean, 0.92),
                 digits=3, score_digits=3, higher_is_better=True)
