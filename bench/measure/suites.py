# SPDX-License-Identifier: GPL-2.0
"""What "make bench" measures, and the target of each row.

A suite is a generator. It queues its commands and yields; once the guests have
run, it is resumed and yields its results.
"""

import re
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean, geometric_mean
from typing import Callable, Iterator, Optional

from .guest import MIB, TRACES, Guest, Reply

PEERS = ["kalloc", "kmalloc", "kmem_cache", "mempool", "gen_pool"]
FIT_TRACES = ["kernel-boot", "kernel-modules", "kernel-xfs", "program-lua", "program-cc1",
              "pattern-grow", "pattern-interleave-large", "pattern-interleave-small",
              "pattern-random"]
CPU_COUNTS = [1, 2, 4, 8]

Workload = dict[str, object]  # arguments of the time command, or {"trace": NAME}


@dataclass
class Row:
    """Figures by allocator or other column, and the one figure that the target judges."""

    name: str
    figures: dict[str, float]
    score: Optional[float] = None
    at_least: Optional[float] = None
    at_most: Optional[float] = None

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


@dataclass
class Plan:
    """The guests that the chosen suites share, and the filter on row names."""

    wanted: re.Pattern[str]
    guests: dict[tuple[int, bool], Guest] = field(default_factory=dict)

    def guest(self, cpus: int = 1, icount: bool = True, memory: int = 0) -> Guest:
        guest = self.guests.setdefault((cpus, icount), Guest(cpus, icount))
        guest.memory = max(guest.memory, memory)
        return guest

    def commands(self) -> int:
        return sum(len(guest.replies) for guest in self.guests.values())

    def pick(self, workloads: dict[str, Workload]) -> dict[str, Workload]:
        return {name: load for name, load in workloads.items() if self.wanted.search(name)}


Suite = Iterator[Optional[Result]]


def bursts(counts: list[int], sizes: list[int], label: str = "",
           **more: object) -> dict[str, Workload]:
    """NxS allocates N blocks of S bytes and frees them, as often as makes a pass."""
    return {f"{label} {count}x{size}".strip():
            {"pattern": "burst", "blocks": count, "size": size, "ops": 3000, **more}
            for count in counts for size in sizes}


def churn(blocks: int, size: int, **more: object) -> Workload:
    return {"pattern": "churn-log", "blocks": blocks, "size": size, "ops": 40000, **more}


def traces() -> dict[str, Workload]:
    return {path.stem: {"trace": path.stem} for path in sorted(TRACES.glob("*.rep"))}


def baseline_workloads() -> dict[str, Workload]:
    return {**bursts([1, 1500], [24, 200, 900, 3000, 20000]),
            "churn": churn(5000, 4096, ops=100000), **traces()}


def ask(guest: Guest, verb: str, name: str, load: Workload, **more: object) -> Reply:
    arguments = {**load, **more}
    if "trace" in arguments:
        guest.load(TRACES / f"{arguments.pop('trace')}.rep")
    return guest.ask(verb, f"{verb} {name}: {arguments.get('peer', 'kalloc')}", **arguments)


def time_peers(guest: Guest, name: str, load: Workload, peers: list[str]) -> dict[str, Reply]:
    replies = {}
    for peer in peers:
        # gen_pool has nothing to warm up, and its scans of a trace take long.
        once = {"cold": 1, "passes": 1} if peer == "gen_pool" and "trace" in load else {}
        replies[peer] = ask(guest, "time", name, load, peer=peer, **once)
    return replies


def supported(replies: dict[str, Reply]) -> dict[str, Reply]:
    return {peer: reply for peer, reply in replies.items() if "unsupported" not in reply.fields}


def costs(replies: dict[str, Reply]) -> dict[str, float]:
    return {peer: reply.cost() for peer, reply in supported(replies).items()}


def versus(name: str, figures: dict[str, float], at_least: Optional[float]) -> Row:
    """Scored by how many times kalloc's cost the best peer's is."""
    best = min(cost for peer, cost in figures.items() if peer != "kalloc")
    return Row(name, figures, best / max(figures["kalloc"], 0.1), at_least)


def mean_row(name: str, rows: list[Row], mean: Callable[[list[float]], float],
             at_least: Optional[float]) -> list[Row]:
    if not rows:
        return []
    figures = {column: mean([max(row.figures[column], 0.001) for row in rows])
               for column in rows[0].figures}
    return [Row(f"{name} of {len(rows)}", figures,
                mean([max(row.score or 0, 0.001) for row in rows]), at_least)]


def baseline(plan: Plan) -> Suite:
    guest = plan.guest()
    asked = {name: time_peers(guest, name, load, PEERS[:2])
             for name, load in plan.pick(baseline_workloads()).items()}
    yield None
    sheaves = int(guest.machine.fields["kernel"].split(".")[0]) >= 7
    each, mean = (1.5, 2.5) if sheaves else (2, 3)
    rows = [versus(name, costs(replies), each) for name, replies in asked.items()]
    yield Result("Instructions per operation: the default arena, GFP_KERNEL, warm",
                 "kmalloc/kalloc", rows + mean_row("geometric mean", rows, geometric_mean, mean))


def peer_workloads() -> dict[str, Workload]:
    sizes = [8, 64, 512, 4096, 32768]
    small = {"reserve": "256K"}
    cold = {"limit": "64M", "cold": 1}
    return {
        **bursts([1], [*sizes, 262144, MIB], "pair"),
        **bursts([1], [MIB], "64M arena pair", reserve="64M"),
        **bursts([1000], sizes, "burst"),
        **bursts([32], [262144, MIB], "burst", ops=640),
        "churn 5000 to 64": churn(5000, 64),
        "churn 5000 to 4096": churn(5000, 4096),
        "churn 1000 to 65536": churn(1000, 65536, ops=10000),
        "churn 100 to 1048576": churn(100, MIB, ops=4000),
        **bursts([1, 1000], [64], "constant", call="constant"),
        **bursts([1, 64], [64, 512], "bulk of 16,", call="bulk"),
        **bursts([1, 1000], [64, 512, 4096], "zeroed", call="zeroed"),
        **bursts([1, 1000], [200], "aligned to 64,", call="aligned", align=64),
        **bursts([1, 1000], [3000], "aligned to 4096,", call="aligned", align=4096),
        **bursts([1, 1000], [200], "DMA arena", reserve="4M", limit="64M", flags="dma"),
        **bursts([1, 100], [256, 4096, 65536], "realloc in 8 steps,", pattern="grow"),
        **bursts([1, 1000], [64, 512], "atomic", call="atomic"),
        "atomic churn 2000 to 4096": churn(2000, 4096, call="atomic"),
        **bursts([1000], [64, 512, 4096], "cross-CPU", remote=1, ops=8000),
        **bursts([1500], [64, 512, 4096, 32768], "cold arena", **cold),
        **bursts([1, 200], [64, 512], "256K arena", **small),
        "256K arena churn 200 to 1024": churn(200, 1024, **small),
        # Above a quarter of its limit, an arena leaves no headroom and its caches dwindle.
        **{f"{size} arena {name}": {"trace": name, "reserve": size}
           for name, size in [("program-cc1", "3M"), ("program-lua", "3M"),
                              ("pattern-grow", "1M")]},
        **traces(),
        "1G arena churn 2000000 to 512": churn(2000000, 512, pattern="churn", ops=1000000,
                                               reserve="1G", cold=1, passes=1),
    }


def peers(plan: Plan) -> Suite:
    asked = {}
    workloads = plan.pick(peer_workloads())
    for name, load in workloads.items():
        large = load.get("reserve") == "1G"
        guest = plan.guest(2 if "remote" in load else 1, memory=3072 * MIB * large)
        # Filling a gen_pool with millions of blocks takes quadratic time.
        asked[name] = time_peers(guest, name, load, PEERS[:2] if large else PEERS)
    yield None
    rows = []
    for name, replies in asked.items():
        row = versus(name, costs(replies), 1)
        if "kmem_cache" in row.figures and workloads[name].get("call") != "bulk":
            # Twice as fast as kmem_cache, as a ratio to the best peer.
            assert row.score
            row.at_least = max(1, 2 * row.score * row.figures["kalloc"] / row.figures["kmem_cache"])
        rows.append(row)
    yield Result("Instructions per block, beside each peer that can do the job",
                 "best peer/kalloc", rows)


def lifecycle(plan: Plan) -> Suite:
    steps = [step for step in ["create", "reset", "destroy", "stats"] if plan.wanted.search(step)]
    load: Workload = {"reserve": "1M", "blocks": 4000, "size": 200}
    asked = {peer: ask(plan.guest(), "lifecycle", "1M", load, peer=peer)
             for peer in PEERS if steps}
    yield None
    rows = [versus(step, {peer: reply[step] for peer, reply in asked.items()
                          if reply.error or step in reply.fields}, 1) for step in steps]
    yield Result("Instructions per call, for 1 MiB that holds 4,000 blocks of 200 bytes",
                 "best peer/kalloc", rows, digits=0, repeatable=False)


def latency(plan: Plan) -> Suite:
    workloads = {
        f"{blocks} live, {spread} sizes to {size}":
        churn(blocks, size, pattern=pattern, reserve=reserve, call="atomic", worst=1,
              ops=200000, cold=1, passes=1)
        for blocks, reserve in [(1000, "16M"), (100000, "1G")]
        for spread, pattern in [("log", "churn-log"), ("uniform", "churn")]
        for size in [512, 16384]}
    asked = {name: time_peers(plan.guest(memory=3072 * MIB), name, load,
                              PEERS if load["blocks"] == 1000 else PEERS[:2])
             for name, load in plan.pick(workloads).items()}
    yield None
    rows = []
    for name, replies in asked.items():
        worst = {peer: reply["worst_ns"] - reply["loop_ns"] / reply["ops"]
                 for peer, reply in supported(replies).items()}
        rows.append(Row(name, worst, worst["kalloc"], at_most=3000))
    yield Result("Instructions in the costliest GFP_ATOMIC call or free: 200,000 calls of churn",
                 "kalloc", rows, digits=0, score_digits=0)


def on_each_cpu_count(plan: Plan, workloads: dict[str, Workload]) -> dict[str, dict[int, Reply]]:
    return {name: {cpus: ask(plan.guest(cpus, icount=False, memory=2048 * MIB), "time", name, load,
                             threads=cpus) for cpus in CPU_COUNTS}
            for name, load in plan.pick(workloads).items()}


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


SUITES: dict[str, Callable[[Plan], Suite]] = {
    "baseline": baseline,
    "peers": peers,
    "lifecycle": lifecycle,
    "latency": latency,
    "locks": locks,
    "metadata": metadata,
    "fit": fit,
    "time": partial(wall_time, 1),
    "contention": partial(wall_time, 2),
}
