# SPDX-License-Identifier: GPL-2.0
"""The workloads that several suites share."""

from ..guest import TRACES, choice

Workload = dict[str, object]  # arguments of a command, or {"trace": NAME}

# A gain that tuning brings to the other traces but not to these is an accident of the tuning.
HELD_OUT = ["kernel-containers", "program-git", "program-python"]


def bursts(counts: list[int], sizes: list[int], label: str = "",
           **more: object) -> dict[str, Workload]:
    """NxS allocates N blocks of S bytes and frees them, as often as makes a pass."""
    return {f"{label} {count}x{size}".strip():
            {"pattern": "burst", "blocks": count, "size": size, "ops": 3000, **more}
            for count in counts for size in sizes}


def churn(blocks: int, size: int, **more: object) -> Workload:
    return {"pattern": "churn-log", "blocks": blocks, "size": size, "ops": 40000, **more}


def traces() -> dict[str, Workload]:
    hidden = HELD_OUT if choice("HELD_OUT", ["yes", "no"]) == "no" else []
    return {path.stem: {"trace": path.stem} for path in sorted(TRACES.glob("*.rep"))
            if path.stem not in hidden}


def recorded_traces() -> dict[str, Workload]:
    return {name: load for name, load in traces().items() if not name.startswith("pattern-")}


def standard_churn() -> dict[str, Workload]:
    return {"churn": churn(5000, 4096, ops=100000)}


def baseline_workloads() -> dict[str, Workload]:
    return {**bursts([1, 1500], [24, 200, 900, 3000, 20000]), **standard_churn(), **traces()}
