# SPDX-License-Identifier: GPL-2.0
"""What "make bench" can measure, by name."""

from functools import partial
from typing import Callable

from . import ageing, clock, hostile, instructions, locks, sources, space, wait
from .plan import Plan, Suite

SUITES: dict[str, Callable[[Plan], Suite]] = {
    "baseline": instructions.baseline,
    "peers": instructions.peers,
    "lifecycle": instructions.lifecycle,
    "latency": instructions.latency,
    "hostile": hostile.hostile,
    "locks": locks.locks,
    "saturation": locks.saturation,
    "metadata": space.metadata,
    "fit": space.fit,
    "ageing": ageing.ageing,
    "time": partial(clock.wall_time, 1),
    "contention": partial(clock.wall_time, 2),
    **{name: partial(clock.real_time, setup) for name, setup in clock.SETUPS.items()},
    "calls": clock.calls,
    "wait": wait.wait,
    "virtual": sources.virtual,
    "own-memory": sources.own_memory,
    "dma": sources.dma,
    "fragmented": sources.fragmented,
}
