# SPDX-License-Identifier: GPL-2.0
"""What make report measures about a trace."""

from dataclasses import dataclass, replace
from pathlib import Path

from .guest import MIB, Failure, Guest, Reply
from .lab import Lab
from .replay import Options, new_guest, replay, timeline
from .score import Outcome

PAGE = 4096
SAMPLES = 400
# Budgets are guest milliseconds, of a million instructions each. They grow with the
# trace, by about 1,000 instructions an operation for a policy and 4,000 for the search.
POLICY_BUDGET_MS, POLICY_BYTES_PER_MS = 1500, 10000
FIT_BUDGET_MS, FIT_BYTES_PER_MS = 300, 2500
# A larger arena can fail where a smaller one serves, so more than one reserve is tried.
CANDIDATES = 6
# What a reserve has to stand besides one checked replay, and the arguments that play it so.
PASSES, CPUS = 3, 4
CONDITIONS: dict[str, dict[str, object]] = {
    f"{PASSES} passes": {"rounds": PASSES, "call": "nowarn"},
    f"{CPUS} CPUs": {"rounds": 1, "threads": CPUS, "call": "nowarn"},
    "atomic calls": {"rounds": 1, "call": "atomic"},
    "all three at once": {"rounds": PASSES, "threads": CPUS, "call": "atomic"},
}
MOST_GROWTH = 8  # a condition that needs more than so many times the first guess is given up


@dataclass
class Advice:
    """A reserve for one policy, and what it rests on."""

    smallest: int  # fixed arena that was seen to serve; 0: the search found none
    exact: bool
    basis: int  # that, or else the heap's peak extent
    guess: int  # that and the headroom
    needs: dict[str, int]  # by condition, the first size from the guess up that served; 0: none
    reserve: int  # serves under every condition that any size did
    growth: list[dict[str, int]]  # the timeline of an arena that starts empty

    def verdict(self) -> str:
        """Which conditions need more than the guess."""
        more = [f"{name} need {size // 1024}K" for name, size in self.needs.items()
                if size > self.guess]
        more += [f"{name} fail in every arena tried" for name, size in self.needs.items()
                 if not size]
        return (f"{self.guess // 1024}K is not enough: {'; '.join(more)}" if more else
                f"{PASSES} passes, {CPUS} CPUs and atomic calls need no more")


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


def try_reserve(path: Path, options: Options, policy: str, reserve: int,
                conditions: list[str]) -> tuple[str, dict[str, int]]:
    """The checked replay's error in this reserve, and what each condition needs from it up."""
    guest = Guest(CPUS, icount=False, memory=options.limit + 1024 * MIB)
    guest.load(path)
    arena = {"policy": policy, "flags": options.flags, "reserve": reserve}
    checked = guest.ask("replay", "verifying the reserve", limit=reserve, **arena)
    most = max(reserve, min(MOST_GROWTH * reserve, options.limit))
    asked = {name: guest.ask("serve", f"verifying it with {name}", limit=most, **arena,
                             **CONDITIONS[name]) for name in conditions}
    guest.run()
    return checked.error, {name: reply["serves_bytes"] for name, reply in asked.items()}


def round_up(size: int) -> int:
    """To a round number, within 1/32."""
    step = max(PAGE, 1 << max(size.bit_length() - 6, 0))
    return step * -(-size // step)


def advise(path: Path, options: Options, outcome: Outcome, fit: Reply, headroom: int,
           growth: Reply) -> Advice:
    basis = fit["serves_bytes"] or outcome.peak_extent_bytes or PAGE
    reserve = guess = round_up(-(-basis * (100 + headroom) // 100))
    needs = dict.fromkeys(CONDITIONS, guess)
    for _ in range(CANDIDATES):
        error, found = try_reserve(path, options, outcome.policy, reserve,
                                   [name for name, size in needs.items() if size])
        needs.update({name: size for name, size in found.items() if size != reserve})
        if not error and max(found.values(), default=0) <= reserve:
            return Advice(fit["serves_bytes"], bool(fit["exact"]), basis, guess, needs, reserve,
                          timeline(growth))
        tried, reserve = reserve, max([round_up(reserve + 1), *found.values()])
    raise Failure(f"a reserve of {tried} bytes does not serve "
                  f"({error or 'not under every condition'}): raise HEADROOM")


def study(path: Path, options: Options, lab: Lab, headroom: int, patient: bool) -> Study:
    """Unless patient, a policy that is very slow on this trace is left out."""
    length = path.stat().st_size
    budget_ms = POLICY_BUDGET_MS + length // POLICY_BYTES_PER_MS
    first = "" if options.policies == "all" else options.policies.split(",")[0]
    guest = new_guest(options)
    loaded = guest.load(path)
    fit = guest.ask("fit", "searching for the smallest arena", policy=first, flags=options.flags,
                    limit=options.limit, budget_ms=FIT_BUDGET_MS + length // FIT_BYTES_PER_MS)
    growth = guest.ask("replay", "letting an arena grow", policy=first, flags=options.flags,
                       limit=options.limit, samples=SAMPLES)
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
                 advise(path, options, outcomes[0], fit, headroom, growth))
