# SPDX-License-Identifier: GPL-2.0
"""Instruction counts, from QEMU guests in which a nanosecond is one instruction."""

from statistics import geometric_mean

from ..guest import MIB
from ..results import PEERS, Result, Row, mean_row, versus
from .plan import Plan, Suite, ask, costs, supported, time_peers
from .workloads import Workload, baseline_workloads, bursts, churn, traces

COUNTED = [peer for peer in PEERS if peer != "kmalloc_nolock"]


def baseline(plan: Plan) -> Suite:
    guest = plan.guest()
    asked = {name: time_peers(guest, name, load, PEERS[:2])
             for name, load in plan.pick(baseline_workloads()).items()}
    yield None
    sheaves = int(guest.machine.fields["kernel"].split(".")[0]) >= 7
    mean = 2.5 if sheaves else 3
    rows = [versus(name, costs(replies), 1.5) for name, replies in asked.items()]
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
        asked[name] = time_peers(guest, name, load, PEERS[:2] if large else COUNTED)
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
             for peer in COUNTED if steps}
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
                              COUNTED if load["blocks"] == 1000 else PEERS[:2])
             for name, load in plan.pick(workloads).items()}
    yield None
    rows = []
    for name, replies in asked.items():
        worst = {peer: reply["worst_ns"] - reply["loop_ns"] / reply["ops"]
                 for peer, reply in supported(replies).items()}
        rows.append(Row(name, worst, worst["kalloc"], at_most=3000))
    yield Result("Instructions in the costliest GFP_ATOMIC call or free: 200,000 calls of churn",
                 "kalloc", rows, digits=0, score_digits=0)
