# SPDX-License-Identifier: GPL-2.0
"""The worst that hostile histories bring out: the longest call, and the longest stretch."""

from ..guest import MIB, Guest, Reply
from ..results import Result, Row
from .plan import Plan, Suite, ask
from .workloads import Workload

BOUNDS = {"call": 3000, "stretch": 10000}
DAMAGE = ["overflow", "underflow", "links", "payload", "second-free", "bad-pointer"]


def history(arena: str, fill: int, **more: object) -> Workload:
    """The fill decides how many blocks there are, unless blocks= is lowered."""
    return {"reserve": arena, "fill": fill, "size": 4096 if arena == "64K" else 16384,
            "blocks": 4000000, "ops": 20000, **more}


def histories() -> dict[str, Workload]:
    def alike(arena: str, fill: int, size: int, **more: object) -> Workload:
        return history(arena, fill, size=size, alike=1, ops=0, **more)

    churns = {f"churn, {arena} at {fill}%": history(arena, fill)
              for arena in ["64K", "1M", "16M", "1G"] for fill in [50, 90, 100]}
    return {
        **churns,
        **{f"shuffled frees of {size}, {arena} at 85%": alike(arena, 85, size)
           for arena in ["1M", "64M"] for size in [16, 136]},
        "half of 28M in blocks of 16 freed, 4M to 64M": alike("4M", 44, 16, limit="64M", thin=50),
        "aligned, 1M at 100%": history("1M", 100, align=4096),
        "aligned, 16M at 90%": history("16M", 90, align=4096),
        "realloc, 1M at 100%": history("1M", 100, call="realloc"),
        "realloc, 16M at 90%": history("16M", 90, call="realloc"),
        **{f"{damage}, 4M at 90%": history("4M", 90, damage=damage, thin=25) for damage in DAMAGE},
        "overflow of the one block, 4M": alike("4M", 50, 10000, blocks=1, damage="overflow"),
        "links, 256M at 50%": history("256M", 50, damage="links", thin=50),
        **{f"{cpus} CPUs, {name}": load
           for cpus in [2, 16]
           for name, load in [
               ("churn, 1M at 100%", history("1M", 100, threads=cpus)),
               ("churn, 16M at 90%", history("16M", 90, threads=cpus)),
               ("shuffled frees of 136, 16M at 85%", alike("16M", 85, 136, threads=cpus))]},
    }


def worst_row(name: str, reply: Reply) -> Row:
    reply.checked()
    figures: dict[str, float] = {what: reply[f"{what}_ns"] for what in BOUNDS
                                 if what in reply.fields}
    lookup = {"%pS": reply["lookup_ns"]} if "lookup_ns" in reply.fields else {}
    return Row(name, {**figures, **lookup},
               max(figure / BOUNDS[what] for what, figure in figures.items()),
               at_most=1, note="; ".join(reply.fields[what] for what in figures))


def hostile(plan: Plan) -> Suite:
    def guest(cpus: int) -> Guest:
        # The watch needs a preemptible kernel, in which softirqs do not delay it.
        return plan.guest(cpus, memory=2048 * MIB, append="preempt=full threadirqs")

    asked = {name: ask(guest(int(str(load.get("threads", 1)))), "hostile", name, load)
             for name, load in plan.pick(histories()).items()}
    floor = guest(1).ask("watch") if asked else None
    yield None
    rows = [worst_row(name, reply) for name, reply in asked.items()]
    if floor and "stretch" in floor.fields:
        rows.append(Row("the kernel without kalloc", {"stretch": floor["stretch_ns"]}))
    yield Result("Instructions in the costliest call that cannot block (3,000 allowed), and in the "
                 "longest stretch with IRQs or preemption off (10,000)", "most/allowed",
                 rows, digits=0, repeatable=False)
