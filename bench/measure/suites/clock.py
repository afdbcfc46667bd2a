# SPDX-License-Identifier: GPL-2.0
"""Time by the clock: real in User-Mode Linux, and in QEMU real only under KVM."""

from dataclasses import dataclass
from statistics import geometric_mean

from ..guest import MIB, Guest, Reply, say
from ..results import PEERS, Result, Row, mean_row, versus
from .plan import Plan, Suite, ask, costs, time_peers
from .workloads import (Workload, baseline_workloads, bursts, churn, recorded_traces,
                        standard_churn)

PASSES = 40
PASS_OPS = 60000  # some hundred microseconds, where the clock ticks every 256 ns
USUAL_ARENA: Workload = {"reserve": "4M", "limit": "64M"}
HANDOFF: Workload = {"pattern": "handoff", "blocks": 1024, "size": 2048, "ops": 20000}
TOGETHER = 0.5  # CPUs that overlap for less of a pass than this have not really met


@dataclass
class Setup:
    """The conditions of a real-time suite, and its targets for kmalloc's time over kalloc's."""

    title: str
    mean: float
    each: float
    kernel: str = "uml"
    cpus: int = 1
    tight: bool = False
    append: str = ""


SETUPS = {
    "one-cpu": Setup("one CPU of an SMP kernel", 2.25, 1.4),
    "two-cpus": Setup("two CPUs in one arena", 2, 1.1, cpus=2),
    "tight": Setup("a fixed arena of 1.5 times the peak plus 64K", 1.6, 1, tight=True),
    "init-on-alloc": Setup("with init_on_alloc=1", 1.75, 1.1, append="init_on_alloc=1"),
    "uniprocessor": Setup("a uniprocessor kernel", 1.75, 1.1, kernel="uml-up"),
}


def race(guest: Guest, name: str, load: Workload, peers: list[str]) -> Reply:
    return ask(guest, "race", name, {**USUAL_ARENA, "passes": PASSES, **load},
               peer=",".join(peers), threads=guest.cpus)


def race_row(name: str, reply: Reply, at_least: float) -> Row:
    """Nanoseconds per operation of one CPU. If kalloc ran out of memory, it scores 0."""
    figures = {}
    for record in reply.checked().records:
        peer = record["peer"]
        if "out_of_memory" in record:
            say(f"bench: {name}: {peer} ran out of memory")
            continue
        figures[peer] = int(record["ns"]) / int(record["ops"])
        if int(record["together_ns"]) < TOGETHER * int(record["ns"]):
            say(f"bench: {name}: the CPUs hardly ran {peer} at the same time; is the host busy?")
    if "kalloc" not in figures or len(figures) < 2:
        return Row(name, figures, 0, at_least)
    return versus(name, figures, at_least)


def real_time(setup: Setup, plan: Plan) -> Suite:
    guest = plan.guest(setup.cpus, icount=False, kernel=setup.kernel, append=setup.append)
    workloads = {**bursts([1, 1500], [200], ops=PASS_OPS), **standard_churn(), **recorded_traces()}
    if setup.cpus == 2:
        workloads["handoff"] = HANDOFF
    asked = {name: race(guest, name, {**load, "tight": int(setup.tight)}, PEERS[:2])
             for name, load in plan.pick(workloads).items()}
    yield None
    rows = [race_row(name, reply, setup.each) for name, reply in asked.items()]
    yield Result(f"Real time, ns per operation: {setup.title}", "kmalloc/kalloc",
                 rows + mean_row("geometric mean", rows, geometric_mean, setup.mean),
                 digits=2, repeatable=False, relative=True)


def call_workloads() -> dict[str, Workload]:
    def small_and_large(label: str, sizes: list[int], ops: int = PASS_OPS,
                        **more: object) -> dict[str, Workload]:
        return bursts([1, 1000], sizes, label, ops=ops, **more)

    return {
        **small_and_large("plain", [8, 64, 512, 4096, 8192]),
        **small_and_large("constant", [64], call="constant"),
        **small_and_large("atomic", [64, 512], call="atomic"),
        "atomic churn 2000 to 4096": churn(2000, 4096, call="atomic"),
        **bursts([1, 64], [64, 512, 4096], "bulk of 16,", call="bulk", ops=PASS_OPS // 16),
        **small_and_large("zeroed", [64, 512, 4096], call="zeroed", ops=12000),
        **bursts([1, 32], [65536], "zeroed", call="zeroed", ops=640),
        **small_and_large("aligned to 64,", [200], call="aligned", align=64),
        **small_and_large("aligned to 4096,", [3000], call="aligned", align=4096, ops=12000),
        **bursts([1, 100], [256, 4096], "realloc in 8 steps,", pattern="grow", ops=12000),
        **bursts([1, 100], [65536], "realloc in 8 steps,", pattern="grow", ops=900),
        **bursts([1], [MIB], "realloc in 8 steps,", pattern="grow", ops=90),
        **bursts([1, 1000], [20000], "large", ops=8000),
        **bursts([1, 24], [262144, MIB], "large", ops=2400),
        **bursts([1, 8], [3 * MIB], "large", ops=800),
        "large churn 1000 to 65536": churn(1000, 65536, ops=10000),
        "large churn 100 to 1048576": churn(100, MIB, ops=4000),
        **small_and_large("no-cache", [64, 4096], flags="no-cache", ops=12000),
        "no-cache churn 5000 to 4096": churn(5000, 4096, flags="no-cache"),
        **small_and_large("DMA arena", [200, 4096], flags="dma", ops=12000),
        "DMA arena churn 5000 to 4096": churn(5000, 4096, flags="dma"),
    }


def calls(plan: Plan) -> Suite:
    guest = plan.guest(icount=False, kernel="uml")
    asked = {name: race(guest, name, load, PEERS[:4])
             for name, load in plan.pick(call_workloads()).items()}
    yield None
    yield Result("Real time, ns per block, beside each peer that can do the job: one CPU",
                 "best peer/kalloc", [race_row(name, reply, 1) for name, reply in asked.items()],
                 digits=2, repeatable=False, relative=True)


def wall_time(cpus: int, plan: Plan) -> Suite:
    guest = plan.guest(cpus, icount=False)
    workloads = baseline_workloads()
    if cpus > 1:
        workloads.update(bursts([1500], [24, 200, 900, 3000], "cross-CPU", remote=1))
    # Each CPU plays a whole workload, so each gets a default arena's worth of room.
    method = {"reserve": 4 * MIB * cpus, "limit": 64 * MIB * cpus, "threads": cpus, "passes": 15}
    asked = {name: time_peers(guest, name, {**load, **method}, PEERS[:2])
             for name, load in plan.pick(workloads).items()}
    yield None
    kind = "Real time under KVM" if guest.machine.fields["kvm"] == "y" else "Emulated time"
    rows = [versus(name, costs(replies), 1) for name, replies in asked.items()]
    yield Result(f"{kind}, ns per operation, on {cpus} CPU{'s at once' * (cpus > 1)}",
                 "kmalloc/kalloc", rows + mean_row("geometric mean", rows, geometric_mean, 1),
                 repeatable=False)
