# SPDX-License-Identifier: GPL-2.0
"""make demo: a kernel trace in the default arena, kmalloc beside it, and a live policy switch."""

from .guest import TRACES, Guest, has_kernel, run_main, say
from .results import PEERS
from .suites.clock import race, race_row
from .suites.plan import costs, time_peers
from .suites.workloads import bursts, traces
from .table import number, table

TRACE = "kernel-boot"
SWITCH_TRACE = "kernel-modules"
SWITCH_OPS = 6000  # played under each of the two policies


def real_time() -> str:
    """Building User-Mode Linux would make a first demo several times longer."""
    if not has_kernel("uml"):
        return ("4. \"make bench\" gives real time. It first builds User-Mode Linux, which takes "
                "some minutes;\n   after that, this demo shows real time too.")
    guest = Guest(icount=False, kernel="uml")
    reply = race(guest, TRACE, traces()[TRACE], PEERS[:2])
    guest.run()
    row = race_row(TRACE, reply, 1)
    return (f"4. Real time, ns per operation, in User-Mode Linux {guest.machine.fields['kernel']} "
            "with init_on_alloc=0.\n\n" +
            table(["", "kalloc", "kmalloc", "kmalloc/kalloc"],
                  [[TRACE, *(number(row.figures.get(peer), 1) for peer in PEERS[:2]),
                    number(row.score, 2)]]))


def main() -> int:
    guest = Guest()
    trace = guest.load(TRACES / f"{TRACE}.rep")
    peak = guest.ask("replay", f"replay {TRACE}", stop="peak")
    stats = guest.ask("read stats")
    end = guest.ask("resume")
    workloads = {TRACE: traces()[TRACE], **bursts([1, 1500], [24, 900])}
    timed = {name: time_peers(guest, name, load, PEERS[:2])
             for name, load in workloads.items()}

    guest.load(TRACES / f"{SWITCH_TRACE}.rep")
    before = guest.ask("replay", "switch a policy", policy="implicit-first", reserve="16M",
                       stop=SWITCH_OPS)
    guest.ask("write arenas/bench/policy explicit-lifo")
    after = guest.ask("resume", stop=2 * SWITCH_OPS)
    rest = guest.ask("resume")
    say("demo: booting a guest and loading kalloc.ko")
    guest.run()

    print(f"\n1. Linux {guest.machine.fields['kernel']} replayed {TRACE}.rep, every kmalloc and "
          f"kfree of a boot,\n   in the default arena: {end['op']:,} operations, each checked for "
          f"alignment, overlap and contents.\n   At the peak, {peak['live_bytes']:,} bytes are "
          f"live: {trace['peak_bytes'] / peak['peak_extent_bytes']:.1%} of the heap's extent.\n")
    print(f"$ cat /sys/kernel/debug/kalloc/stats\n{stats.text.rstrip()}\n")

    print("2. Instructions per operation, under emulation. NxS: N blocks of S bytes, then freed.\n")
    figures = {name: costs(replies) for name, replies in timed.items()}
    print(table(["", "kalloc", "kmalloc", "kmalloc/kalloc"],
                [[name, number(cost["kalloc"], 1), number(cost["kmalloc"], 1),
                  number(cost["kmalloc"] / cost["kalloc"], 2)] for name, cost in figures.items()]))

    print(f"\n3. An arena changes its policy in the middle of {SWITCH_TRACE}.rep, with "
          f"{before['live_bytes']:,} bytes live.\n   All {rest['op']:,} operations pass the same "
          "checks.\n\n$ echo explicit-lifo >/sys/kernel/debug/kalloc/arenas/bench/policy")
    spans = [("implicit-first", 1, before["blocks_examined"], before["searches"]),
             ("explicit-lifo", SWITCH_OPS + 1, after["blocks_examined"] - before["blocks_examined"],
              after["searches"] - before["searches"])]
    print(table(["policy", "operations", "blocks examined per search"],
                [[policy, f"{first:,} to {first + SWITCH_OPS - 1:,}", number(blocks / searches, 1)]
                 for policy, first, blocks, searches in spans]))
    print(f"\n{real_time()}")
    print("\nNext: make replay TRACE=FILE POLICY=all, make bench, make shell")
    return 0


if __name__ == "__main__":
    run_main("demo", main)
