# SPDX-License-Identifier: GPL-2.0
"""How often CPUs that share an arena take its locks."""

from ..results import Result, Row
from .plan import Plan, Suite, on_each_cpu_count
from .workloads import bursts


def locks(plan: Plan) -> Suite:
    sizes = [24, 200, 512, 1024]
    asked = on_each_cpu_count(plan, {
        **bursts([1500], sizes, "burst", reserve="16M", ops=12000),
        **bursts([1500], sizes, "cross-CPU", reserve="16M", ops=12000, remote=1)})
    yield None
    rows = []
    for name, replies in asked.items():
        counts = {f"{cpus} CPU": 16 * reply["lock_acquisitions"] / reply["ops"] / reply["passes"]
                  for cpus, reply in replies.items()}
        rows.append(Row(name, counts, max(counts.values()), at_most=1))
    yield Result("Shared-lock acquisitions per 16 operations: a 16 MiB arena, all CPUs at once",
                 "most", rows, digits=2, repeatable=False)
