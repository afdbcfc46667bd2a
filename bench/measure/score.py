# SPDX-License-Identifier: GPL-2.0
"""The malloc lab's scores: of one trace, and of a folder."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Optional

# In later editions of the lab, a header's first number says what its trace counts for.
WEIGHTS = range(4)
FOR_UTILIZATION, FOR_THROUGHPUT = (1, 2), (1, 3)


@dataclass
class Outcome:
    """One trace under one policy, or under kmalloc. None: not measured."""

    trace: str
    policy: str
    operations: int
    peak_bytes: int
    valid: bool = True
    utilization: Optional[float] = None
    internal_fragmentation: Optional[float] = None
    instructions_per_op: Optional[float] = None
    throughput_kops: Optional[float] = None
    index: Optional[float] = None
    fit: Optional[float] = None
    fit_bytes: Optional[int] = None
    fit_exact: Optional[bool] = None
    peak_extent_bytes: Optional[int] = None
    splits: Optional[int] = None
    merges: Optional[int] = None
    searches: Optional[int] = None
    examined_per_search: Optional[float] = None
    error: str = ""
    weight: Optional[int] = None
    pointer_bits: Optional[int] = None  # of a malloc lab allocator
    timeline: list[dict[str, int]] = field(default_factory=list)
    map: str = ""
    # What such an allocator has for a map: offsets, each with the live bytes and blocks there.
    stretches: list[tuple[int, int, int]] = field(default_factory=list)

    def set_cost(self, cost: float, kmalloc_cost: Optional[float]) -> None:
        """The index is the lab's: 60 for utilization, 40 for throughput up to kmalloc's."""
        self.instructions_per_op = cost = max(cost, 1)
        self.throughput_kops = 1e6 / cost
        if self.utilization is not None and kmalloc_cost:
            self.index = 60 * self.utilization + 40 * min(1, kmalloc_cost / cost)


def share(part: float, whole: float) -> Optional[float]:
    return part / whole if whole else None


def mean_cost(rows: list[Outcome]) -> float:
    return (sum((row.instructions_per_op or 0) * row.operations for row in rows) /
            sum(row.operations for row in rows))


def total(name: str, rows: list[Outcome], kmalloc: dict[str, Outcome], weighted: bool) -> Outcome:
    """The mean utilization, and all operations over all the time, of one policy's valid rows."""
    valid = [row for row in rows if row.valid]
    for_space = [row for row in valid if not weighted or row.weight in FOR_UTILIZATION]
    for_time = [row for row in valid if not weighted or row.weight in FOR_THROUGHPUT]
    left_out = ", ".join(row.trace for row in rows if not row.valid)
    result = Outcome(name, rows[0].policy, sum(row.operations for row in for_time),
                     max((row.peak_bytes for row in for_space), default=0), not left_out,
                     error=left_out and f"leaves out {left_out}")

    def known(column: str, among: list[Outcome]) -> list[float]:
        return [getattr(row, column) for row in among if getattr(row, column) is not None]

    for column in ["utilization", "internal_fragmentation"]:
        if values := known(column, for_space):
            setattr(result, column, fmean(values))
    # A search that found nothing would have lowered the mean.
    if for_space and len(values := known("fit", for_space)) == len(for_space):
        result.fit, result.fit_exact = fmean(values), all(row.fit_exact for row in for_space)
    for column in ["splits", "merges", "searches"]:
        if values := known(column, for_time):
            setattr(result, column, sum(values))
    result.examined_per_search = share(
        sum((row.examined_per_search or 0) * (row.searches or 0) for row in for_time),
        result.searches or 0)
    if for_time:
        # The two are compared on the traces that both serve.
        both = [row for row in for_time if kmalloc[row.trace].valid]
        cost = mean_cost(for_time)
        result.set_cost(cost, cost * mean_cost([kmalloc[row.trace] for row in both]) /
                        mean_cost(both) if both else None)
    return result


def totals_of(outcomes: list[Outcome], weighted: bool = False) -> list[Outcome]:
    """One for each policy."""
    kmalloc = {row.trace: row for row in outcomes if row.policy == "kmalloc"}
    return [total("weighted" if weighted else "total",
                  [row for row in outcomes if row.policy == policy], kmalloc, weighted)
            for policy in dict.fromkeys(row.policy for row in outcomes)]


def weighted_totals_of(outcomes: list[Outcome]) -> list[Outcome]:
    """None unless there are several traces, and all their headers are of the later kind."""
    weights = {row.trace: row.weight for row in outcomes}
    if len(weights) < 2 or None in weights.values():
        return []
    return totals_of([row for row in outcomes if row.weight], weighted=True)
