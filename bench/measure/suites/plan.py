# SPDX-License-Identifier: GPL-2.0
"""How a suite asks for measurements.

A suite is a generator. It queues its commands and yields; once the guests have
run, it is resumed and yields its results.
"""

import re
from dataclasses import dataclass, field
from typing import Iterator, Optional

from ..guest import MIB, TRACES, Guest, Reply, setting
from ..results import Result
from .workloads import Workload

CPU_COUNTS = [1, 2, 4, 8]

Suite = Iterator[Optional[Result]]


@dataclass
class Plan:
    """The guests that the chosen suites share, and the filter on row names."""

    wanted: re.Pattern[str]
    guests: dict[tuple[int, bool, str, str], Guest] = field(default_factory=dict)

    def guest(self, cpus: int = 1, icount: bool = True, memory: int = 0, kernel: str = "",
              append: str = "") -> Guest:
        guest = self.guests.setdefault((cpus, icount, kernel, append),
                                       Guest(cpus, icount, kernel=kernel, append=append))
        guest.memory = max(guest.memory, memory)
        return guest

    def quick_guest(self, memory: int = 0) -> Guest:
        """For figures that need no clock: User-Mode Linux, unless KERNEL names another."""
        return self.guest(icount=False, memory=memory, kernel=setting("KERNEL", "uml"))

    def commands(self) -> dict[Guest, int]:
        return {guest: len(guest.replies) for guest in self.guests.values() if guest.replies}

    def pick(self, workloads: dict[str, Workload]) -> dict[str, Workload]:
        return {name: load for name, load in workloads.items() if self.wanted.search(name)}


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


def on_each_cpu_count(plan: Plan, workloads: dict[str, Workload]) -> dict[str, dict[int, Reply]]:
    return {name: {cpus: ask(plan.guest(cpus, icount=False, memory=2048 * MIB), "time", name, load,
                             threads=cpus) for cpus in CPU_COUNTS}
            for name, load in plan.pick(workloads).items()}
