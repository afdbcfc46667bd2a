# SPDX-License-Identifier: GPL-2.0
"""Virtual arenas, arenas in the caller's or in DMA memory, and growth from single pages."""

from dataclasses import dataclass
from typing import Optional

from ..guest import MIB, Guest
from ..results import Result, versus
from .plan import Plan, Suite

KIB = 1024
VIRTUAL_SIZES = {"16K": 16 * KIB, "256K": 256 * KIB, "2M": 2 * MIB, "16M": 16 * MIB,
                 "256M": 256 * MIB}


@dataclass
class Duel:
    """One command, and for each of its rows a label, the phase that it shows and a target."""

    pattern: str
    blocks: int
    size: int
    rows: list[tuple[str, str, Optional[float]]]
    cold: bool = False
    passes: int = 20


def virtual_duels() -> dict[str, Duel]:
    duels = {}
    for name, size in VIRTUAL_SIZES.items():
        blocks = max(1, min(2000, 64 * MIB // size))
        passes = 20 if size <= 2 * MIB else 7 if size <= 16 * MIB else 3
        duels.update({
            f"{name}, first use": Duel("burst", blocks, size, [("", "allocating", 1)],
                                       True, passes),
            f"{name}, burst": Duel("burst", blocks, size,
                                   [(": allocate", "allocating", 1), (": free", "freeing", 1)],
                                   passes=passes),
            f"{name}, one size again and again": Duel("pair", 2 * blocks, size, [("", "all", 2)],
                                                      passes=passes),
            f"{name}, varied sizes": Duel("varied", max(blocks, 8), size, [("", "all", 1)],
                                          passes=passes),
            f"{name}, realloc in 8 steps": Duel("grow", max(blocks // 4, 1), size,
                                                [("", "all", 1)], passes=passes)})
    return duels


def pool_duels(passes: int, patterns: list[str]) -> dict[str, Duel]:
    return {f"{pattern} of {size}": Duel(pattern, min(4000, 8 * MIB // size), size,
                                         [("", "all", 1)], passes=passes)
            for size in [64, 512, 4096, 65536] for pattern in patterns}


def run(plan: Plan, guest: Guest, peer: str, limit: str, duels: dict[str, Duel],
        title: str) -> Suite:
    asked = {name: guest.ask("duel", f"duel {name}: {peer}", peer=peer, limit=limit,
                             pattern=duel.pattern, blocks=duel.blocks, size=duel.size,
                             cold=int(duel.cold), reserve=0 if duel.cold else "4M",
                             passes=duel.passes)
             for name, duel in duels.items() if plan.wanted.search(name)}
    yield None
    rows = [versus(name + label, {record["peer"]: int(record[phase]) / duels[name].blocks
                                  for record in reply.checked().records}, target)
            for name, reply in asked.items() for label, phase, target in duels[name].rows]
    yield Result(title, f"{peer}/kalloc", rows, repeatable=guest.icount, relative=not guest.icount)


def virtual(plan: Plan) -> Suite:
    return run(plan, plan.guest(icount=False, memory=2048 * MIB, kernel="uml"), "kvmalloc", "768M",
               virtual_duels(), "Real time, ns per block: a virtual arena")


def own_memory(plan: Plan) -> Suite:
    return run(plan, plan.guest(icount=False, kernel="uml"), "gen_pool", "16M",
               pool_duels(20, ["pair", "burst", "varied"]),
               "Real time, ns per block and its free: an arena in the caller's memory")


def dma(plan: Plan) -> Suite:
    return run(plan, plan.guest(), "dma_pool", "64M", pool_duels(2, ["pair", "burst"]),
               "Instructions per block, its bus address and its free: an arena of DMA memory")


def fragmented(plan: Plan) -> Suite:
    duels = {f"growth by blocks of {size}": Duel("burst", 16 * MIB // size, size,
                                                 [("", "allocating", 0.5)], cold=True)
             for size in [120, 1000, 4000]}
    return run(plan, plan.guest(icount=False, kernel="uml"), "kmalloc", "64M", duels,
               "Real time, ns per block: a machine with no two free pages side by side")
