# SPDX-License-Identifier: GPL-2.0
"""The memory that kalloc and kmalloc hold for each live byte, over a long life with spikes."""

from ..guest import MIB, Reply
from ..results import Result, Row, versus
from .plan import Plan, Suite

LIVES = {"usual": (20000, 320), "tenfold": (200000, 32)}  # steady blocks, and epochs
LEVEL = 1.02  # a figure that has levelled off grows by no more than this in the last quarter


def held_per_live(reply: Reply, moment: str, quarter: int = 4) -> float:
    life = reply.checked().records
    epochs = life[(quarter - 1) * len(life) // 4:quarter * len(life) // 4]
    held, live = (sum(int(epoch[f"{moment}_{what}"]) for epoch in epochs)
                  for what in ["held", "live"])
    return held / live


def ageing_rows(name: str, kalloc: Reply, trimmed: Reply, kmalloc: Reply) -> list[Row]:
    rows = []
    for label, moment, reply in [("at a spike", "spike", kalloc),
                                 ("between spikes", "calm", kalloc),
                                 ("between spikes, trimmed", "calm", trimmed)]:
        pair = {"kalloc": reply, "kmalloc": kmalloc}
        last = {peer: held_per_live(run, moment) for peer, run in pair.items()}
        growth = {peer: last[peer] / held_per_live(run, moment, 3) for peer, run in pair.items()}
        rows += [versus(f"{name}, {label}", last, 1),
                 Row(f"{name}, {label}: growth", growth, growth["kalloc"], at_most=LEVEL)]
    rows[0].note = f"{kalloc['ops']:,} operations, {kalloc['calm_live']:,} bytes live at the end"
    return rows


def ageing(plan: Plan) -> Suite:
    guest = plan.quick_guest(memory=2048 * MIB)
    asked = {name: [guest.ask("age", f"age {name}: {peer}", peer=peer, trim=trim, reserve="4M",
                              limit="1536M", blocks=blocks, size=4096, rounds=epochs)
                    for peer, trim in [("kalloc", 0), ("kalloc", 1), ("kmalloc", 0)]]
             for name, (blocks, epochs) in LIVES.items() if plan.wanted.search(name)}
    yield None
    yield Result("Bytes held for each live byte in the last quarter of a long life; the score is "
                 "kmalloc/kalloc.\nGrowth is that figure over the third quarter's", "score",
                 [row for name, replies in asked.items() for row in ageing_rows(name, *replies)],
                 digits=3, score_digits=3, repeatable=False)
