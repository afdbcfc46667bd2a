# SPDX-License-Identifier: GPL-2.0
"""What a suite gives back. SAVE= writes these fields, so a new one needs a default."""

from dataclasses import dataclass
from typing import Callable, Optional

PEERS = ["kalloc", "kmalloc", "kmalloc_nolock", "kmem_cache", "mempool", "gen_pool"]


@dataclass
class Row:
    """Figures by allocator or other column, and the one figure that the target judges."""

    name: str
    figures: dict[str, float]
    score: Optional[float] = None
    at_least: Optional[float] = None
    at_most: Optional[float] = None
    note: str = ""

    def has_target(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    def met(self) -> bool:
        if self.score is None:
            return True
        return ((self.at_least is None or self.score >= self.at_least) and
                (self.at_most is None or self.score <= self.at_most))


@dataclass
class Result:
    title: str
    score_name: str
    rows: list[Row]
    digits: int = 1
    score_digits: int = 2
    higher_is_better: bool = False
    repeatable: bool = True
    relative: bool = False  # only the score carries over from one run to the next
    kernel: str = ""


def versus(name: str, figures: dict[str, float], at_least: Optional[float]) -> Row:
    """Scored by how many times kalloc's cost the best peer's is."""
    best = min(cost for peer, cost in figures.items() if peer != "kalloc")
    return Row(name, figures, best / max(figures["kalloc"], 0.1), at_least)


def mean_row(name: str, rows: list[Row], mean: Callable[[list[float]], float],
             at_least: Optional[float]) -> list[Row]:
    if not rows:
        return []
    figures = {column: mean([max(row.figures[column], 0.001) for row in rows])
               for column in rows[0].figures if all(column in row.figures for row in rows)}
    return [Row(f"{name} of {len(rows)}", figures,
                mean([max(row.score or 0, 0.001) for row in rows]), at_least)]
