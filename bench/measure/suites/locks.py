# SPDX-License-Identifier: GPL-2.0
"""How often CPUs that share an arena take its locks."""

from dataclasses import dataclass

from ..guest import MIB, Guest, Reply
from ..results import Result, Row
from .plan import Plan, Suite, ask, on_each_cpu_count
from .workloads import Workload, bursts, churn

TURN_OPS = 250
# Taking a free lock and dropping it costs about this much, however little is done under it.
LEAST_HOLD = 20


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


@dataclass
class Sharing:
    """One warm pass of all CPUs over an arena, and its list of locks before and after."""

    before: Reply
    timed: Reply
    after: Reply

    @staticmethod
    def queue(guest: Guest, name: str, arena: str, load: Workload) -> "Sharing":
        # The first command warms the open arena up, so the second needs no pass for that.
        load = {**load, "threads": guest.cpus, "turn": TURN_OPS, "cold": 1, "passes": 1}
        guest.ask("open", reserve=arena)
        ask(guest, "time", name, load)
        sharing = Sharing(guest.ask("locks"), ask(guest, "time", name, load), guest.ask("locks"))
        guest.ask("close")
        return sharing

    def busiest(self) -> int:
        """Acquisitions that the list does not account for are taken to be of one lock."""
        before, after = ([int(line.split()[-1]) for line in reply.text.splitlines()[1:]]
                         for reply in (self.before, self.after))
        counts = [new - old for old, new in zip(before, after)]
        return max([*counts, self.timed["lock_acquisitions"] - sum(counts)])

    def row(self, name: str, cached_cost: float) -> Row:
        ops, cost = self.timed["ops"], self.timed.cost()
        taken, busiest = self.timed["lock_acquisitions"], self.busiest()
        figures = {"instr/op": cost, "all locks": 1000 * taken / ops,
                   "busiest": 1000 * busiest / ops}
        if not taken:
            return Row(name, figures, None, 32)
        hold = max((cost - cached_cost) * ops / taken, LEAST_HOLD)
        held = hold * busiest / ops
        return Row(name, {**figures, "hold": hold, "held/op": held}, cost / held, 32)


def saturation_workloads(arena: str) -> dict[str, Workload]:
    """Each CPU plays the whole workload, so 64 of them must fit in the arena."""
    small = {**bursts([500], [200], "burst", ops=4000), **bursts([16], [8192], "burst", ops=4000),
             **bursts([500], [200], "cross-CPU", ops=4000, remote=1),
             "churn 100 to 8192": churn(100, 8192, ops=4000)}
    large: dict[str, Workload] = {
        **bursts([1500], [3000], "burst"), "churn 5000 to 4096": churn(5000, 4096, ops=10000),
        "kernel-modules": {"trace": "kernel-modules"}}
    return {**small, **large} if arena == "1G" else small


def saturation(plan: Plan) -> Suite:
    asked = {}
    for cpus in 16, 64:
        guest = plan.guest(cpus, memory=3072 * MIB)
        for arena in "16M", "1G":
            workloads = plan.pick({f"{cpus} CPUs, {arena}, {name}": load
                                   for name, load in saturation_workloads(arena).items()})
            if not workloads:
                continue
            pair = ask(guest, "time", "a cached pair", bursts([1], [24])["1x24"], reserve=arena)
            asked.update({name: (Sharing.queue(guest, name, arena, load), pair)
                          for name, load in workloads.items()})
    yield None
    rows = [sharing.row(name, pair.cost()) for name, (sharing, pair) in asked.items()]
    yield Result("Where one arena saturates. Measured: instructions per operation, and "
                 "acquisitions per 1,000.\nEstimated: instructions that a lock is held each time, "
                 "that the busiest is held per operation, and the CPUs that keep it always held",
                 "CPUs", rows, digits=2, score_digits=1, higher_is_better=True, repeatable=False)
