# SPDX-License-Identifier: GPL-2.0
"""kalloc_wait() beside mempool_alloc(), by the clock in User-Mode Linux."""

from ..guest import MIB, Reply
from ..results import Result, Row, versus
from .clock import PASS_OPS, PASSES, USUAL_ARENA
from .plan import Plan, Suite, ask
from .workloads import Workload, bursts

SIZES = [64, 4096, 65536]
RESERVED = 16  # blocks that there is room for at the limit, as a mempool commonly has


def workloads() -> dict[str, Workload]:
    def at_limit(label: str, pattern: str, ops: int, threads: int = 1,
                 blocks: int = RESERVED) -> dict[str, Workload]:
        return bursts([blocks], SIZES, f"at the limit, {label},", pattern=pattern, ops=ops,
                      threads=threads, reserve=2 * MIB)

    return {**bursts([1, 1000], SIZES[:2], "with room,", ops=PASS_OPS, **USUAL_ARENA),
            **bursts([1, RESERVED], [SIZES[2], MIB], "with room,", ops=2400, **USUAL_ARENA),
            **at_limit("no sleep", "brim", 6400),
            **at_limit("freed by another task", "relay", 1600),
            **at_limit("a sleep for each block", "relay", 1600, blocks=1),
            **at_limit("freed on another CPU", "relay", 1600, threads=2)}


def row(name: str, reply: Reply) -> Row:
    return versus(name, {record["peer"]: int(record["ns"]) / int(record["ops"])
                         for record in reply.checked().records}, 1)


def wait(plan: Plan) -> Suite:
    asked = {name: ask(plan.guest(2 if load.get("threads") == 2 else 1, icount=False, kernel="uml"),
                       "wait", name, load, passes=PASSES)
             for name, load in plan.pick(workloads()).items()}
    yield None
    yield Result("Real time, ns per operation: kalloc_wait() beside mempool_alloc()",
                 "mempool/kalloc", [row(name, reply) for name, reply in asked.items()],
                 digits=2, repeatable=False, relative=True)
