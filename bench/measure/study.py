# SPDX-License-Identifier: GPL-2.0
"""What make report measures about a trace."""

from dataclasses import dataclass, replace
from pathlib import Path

from .guest import MIB, Failure, Guest, Reply
from .lab import Lab
from .replay import Options, replay, timeline
from .score import Outcome

PAGE = 4096
SAMPLES = 400
# Budgets are guest milliseconds, of a million instructions each. They grow with the
# trace, by about 1,000 instructions an operation for a policy and 4,000 for the search.
POLICY_BUDGET_MS, POLICY_BYTES_PER_MS = 1500, 10000
FIT_BUDGET_MS, FIT_BYTES_PER_MS = 300, 2500
# A larger arena can fail where a smaller one serves, so more than one reserve is tried.
CANDIDATES = 3


@dataclass
class Advice:
    """A reserve for one policy, and what it rests on."""

    smallest: int  # fixed arena that was seen to serve; 0: the search found none
    exact: bool
    basis: int  # that, or else the heap's peak extent
    reserve: int
    growth: list[dict[str, int]]  # the timeline of an arena that starts empty


@dataclass
class Study:
    """The advice is for the first outcome's policy."""

    trace: str
    kernel: str
    flags: str
    outcomes: list[Outcome]
    kmalloc: Outcome
    kmalloc_bytes: int  # at its peak, by size rounding alone
    left_out: dict[str, float]  # policies, and the instructions an operation that they passed
    advice: Advice


def new_guest(options: Options) -> Guest:
    return Guest(memory=options.limit + 1024 * MIB)


def advise(path: Path, options: Options, outcome: Outcome, fit: Reply, headroom: int) -> Advice:
    basis = fit["serves_bytes"] or outcome.peak_extent_bytes or PAGE
    wanted = -(-basis * (100 + headroom) // 100)
    step = max(PAGE, 1 << max(wanted.bit_length() - 6, 0))  # a round number, within 1/32
    guest = new_guest(options)
    guest.load(path)
    arena = {"policy": outcome.policy, "flags": options.flags}
    growth = guest.ask("replay", "letting an arena grow", limit=options.limit, samples=SAMPLES,
                       **arena)
    trials = {size: guest.ask("replay", "verifying the reserve", reserve=size, limit=size, **arena)
              for size in (step * (-(-wanted // step) + n) for n in range(CANDIDATES))}
    guest.run()
    for size, trial in trials.items():
        if not trial.error:
            return Advice(fit["serves_bytes"], bool(fit["exact"]), basis, size,
                          timeline(growth))
    raise Failure(f"a reserve of {size} bytes does not serve ({trial.error}): raise HEADROOM")


def study(path: Path, options: Options, lab: Lab, headroom: int, patient: bool) -> Study:
    """Unless patient, a policy that is very slow on this trace is left out."""
    length = path.stat().st_size
    budget_ms = POLICY_BUDGET_MS + length // POLICY_BYTES_PER_MS
    first = "" if options.policies == "all" else options.policies.split(",")[0]
    guest = new_guest(options)
    loaded = guest.load(path)
    fit = guest.ask("fit", "searching for the smallest arena", policy=first, flags=options.flags,
                    limit=options.limit, budget_ms=FIT_BUDGET_MS + length // FIT_BYTES_PER_MS)
    tries = Reply("time") if patient else guest.ask(
        "each all time", "trying", flags=options.flags, reserve=options.reserve,
        limit=options.limit, call="nowarn", cold=1, passes=1, budget_ms=budget_ms)
    guest.run()
    if loaded.error:
        raise Failure(f"{path}: {loaded.error}")

    # The first policy stays, since the reserve is for it.
    slow = [policy for policy, reply in list(tries.by_policy().items())[1:]
            if "out of time" in reply.error]
    policies = ",".join(policy for policy in tries.by_policy() if policy not in slow)
    (*outcomes, kmalloc), _ = replay([path], replace(
        options, policies=policies or options.policies, fit="no", samples=SAMPLES, map=True), lab)
    if not outcomes[0].valid:
        raise Failure(f"{path}: {outcomes[0].policy}: {outcomes[0].error}")
    if not outcomes[0].peak_bytes:
        raise Failure(f"{path}: the trace allocates nothing")
    return Study(path.name, guest.machine.fields["kernel"], options.flags, outcomes, kmalloc,
                 loaded["kmalloc_peak_bytes"],
                 {policy: budget_ms * 1e6 / loaded["ops"] for policy in slow},
                 advise(path, options, outcomes[0], fit, headroom))
