# SPDX-License-Identifier: GPL-2.0
"""Turns ftrace's text, of kalloc's events or of kmalloc and kfree, into a .rep trace."""

import argparse
import io
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Iterator, Optional

from .guest import Failure, run_main, say
from .output import draft_of

MAX_LINE = 1 << 16  # ftrace prints at most two pages
MAX_ERRNO = 4095

# What stands before an event's name depends on the trace options, and a task's name can be
# anything. It has at most 15 characters, though, which is less than any event's start.
EVENT = re.compile(r"(kmalloc|kmalloc_node|kfree):\s+(?=call_site=)|"
                   r"(kalloc_(?:alloc|realloc|free|reset)):\s+(?=arena=)")
FIELDS = {
    "kmalloc": r"ptr=(?P<ptr>\S+)\s+bytes_req=(?P<size>\d{1,20})\s+bytes_alloc=",
    "kfree": r"ptr=(?P<ptr>\S+)\s*$",
    "kalloc_alloc": r"ptr=(?P<ptr>\S+)\s+size=(?P<size>\d{1,20})\s*$",
    "kalloc_realloc": r"old=(?P<old>\S+)\s+ptr=(?P<ptr>\S+)\s+size=(?P<size>\d{1,20})\s*$",
    "kalloc_free": r"ptr=(?P<ptr>\S+)\s+size=\d+\s*$",
}
FIELDS["kmalloc_node"] = FIELDS["kmalloc"]  # before Linux 6.1
ARENA = r"arena=(?P<arena>[^ \t\n]+)"
SITE = r"call_site=\S+\s+(?:\[(?P<module>[^\] ]+)[^\]]*\]\s+)?"
BODIES = {name: re.compile((ARENA + r"\s+") * name.startswith("kalloc") + SITE + fields)
          for name, fields in FIELDS.items()} | {"kalloc_reset": re.compile(ARENA)}

# In the heading of "trace", in its latency format, and in "trace_pipe".
OVERRUN = re.compile(r"\s*# (?:entries-in-buffer/entries-written: |latency: \d+ us, #)(\d+)/(\d+)")
LOST = re.compile(r"\s*CPU:\d+ \[(?:LOST )?(?:(\d+) )?EVENTS(?: DROPPED)?\]")


def address(text: str) -> Optional[int]:
    """None for NULL, ZERO_SIZE_PTR and error pointers, which the kernel prints unhashed."""
    if "ptrval" in text:
        raise Failure(f"the kernel printed {text} for a pointer, since it cannot hash them yet: "
                      "write 0 to tracing/options/hash-ptr and read the trace again")
    if text in ("(nil)", "(null)"):
        return None
    if not re.fullmatch(r"(0x)?[0-9a-fA-F]{1,16}", text):
        raise Failure(f"'{text}' is no pointer")
    value = int(text, 16)
    return value if 16 < value < (1 << 64) - MAX_ERRNO else None


class Trace:
    """Writes operations, and keeps of the past only the blocks that are live."""

    def __init__(self, out: IO[str]) -> None:
        self.out = out
        self.live: dict[int, tuple[int, int]] = {}  # by address: the id and the size
        self.by_arena: dict[str, set[int]] = {}
        self.arena_of: dict[int, str] = {}
        self.counts: Counter[str] = Counter()
        self.ids = self.live_bytes = self.peak_bytes = 0

    def _put(self, arena: str, at: int, block: tuple[int, int], verb: str) -> None:
        self.free_unseen(at)
        self.live[at] = block
        self.arena_of[at] = arena
        self.by_arena.setdefault(arena, set()).add(at)
        self.live_bytes += block[1]
        self.peak_bytes = max(self.peak_bytes, self.live_bytes)
        self.counts[verb] += 1
        self.out.write(f"{verb} {block[0]} {block[1]}\n")

    def _take(self, at: int) -> int:
        number, size = self.live.pop(at)
        self.by_arena[self.arena_of.pop(at)].remove(at)
        self.live_bytes -= size
        return number

    def allocate(self, arena: str, at: int, size: int) -> None:
        self._put(arena, at, (self.ids, size), "a")
        self.ids += 1

    def reallocate(self, arena: str, old: int, at: int, size: int) -> None:
        self._put(arena, at, (self._take(old), size), "r")

    def free(self, at: int) -> None:
        self.counts["f"] += 1
        self.out.write(f"f {self._take(at)}\n")

    def free_unseen(self, at: int) -> None:
        """The address has been handed out again, so whatever was there is gone."""
        if at in self.live:
            self.counts["unseen"] += 1
            self.free(at)

    def reset(self, arena: str) -> None:
        for at in sorted(self.by_arena.get(arena, ()), key=self.live.__getitem__):
            self.free(at)

    def header(self) -> str:
        operations = sum(self.counts[verb] for verb in "arf")
        return f"{self.peak_bytes}\n{self.ids}\n{operations}\n1\n"


class Converter:
    """Picks the events that were asked for and plays them into a Trace."""

    def __init__(self, trace: Trace, events: str, arena: str, module: str) -> None:
        self.trace = trace
        self.events, self.arena = events, arena
        self.module = module.removesuffix(".ko").replace("-", "_")
        self.chosen = bool(events)
        self.arenas: set[str] = set()
        self.modules: set[str] = set()
        self.lost: list[Optional[int]] = []  # each gap's length, if ftrace knew it
        self.notes: Counter[str] = Counter()

    def read(self, line: str) -> None:
        if found := EVENT.search(line):
            family = "kalloc" if found[2] else "kmalloc"
            self.events = self.events or family
            if family == self.events:
                self._event(found[1] or found[2], line, found.end())
            elif not self.chosen:
                raise Failure("there are events of both kalloc and kmalloc: "
                              "choose with --events kalloc or --events kmalloc")
        elif found := OVERRUN.match(line):
            if int(found[2]) > int(found[1]):
                self.lost.append(int(found[2]) - int(found[1]))
        elif found := LOST.match(line):
            self.lost.append(int(found[1]) if found[1] else None)

    def _event(self, name: str, line: str, start: int) -> None:
        body = BODIES[name].match(line, start)
        if not body and not line.endswith("\n"):
            self.notes["a last line that was cut short, left out"] += 1
            return
        if not body:
            raise Failure(f"this {name} event is not in the default format: are tracing/options "
                          "such as fields or sym-addr on?")
        fields = body.groupdict()
        arena = fields.get("arena", "")
        self.arenas.add(arena)
        if self.arena and arena != self.arena:
            return
        if name == "kalloc_reset":
            self.trace.reset(arena)
        elif (at := address(fields["ptr"])) is None:
            return
        elif "size" in fields:
            self._allocation(arena, at, fields)
        elif at in self.trace.live:
            self.trace.free(at)
        elif not self.module:
            self.notes["frees of blocks whose allocation was not recorded, left out"] += 1

    def _allocation(self, arena: str, at: int, fields: dict[str, str]) -> None:
        """A block belongs to the module that allocated it, whoever resizes or frees it."""
        self.modules.add(fields["module"] or "")
        old = address(fields.get("old", "0"))
        if old is not None and old in self.trace.live:
            self.trace.reallocate(arena, old, at, int(fields["size"]))
        elif not self.module or fields["module"] == self.module:
            self.trace.allocate(arena, at, int(fields["size"]))
        else:
            self.trace.free_unseen(at)

    def why_empty(self) -> str:
        for kind, wanted, seen in [("arena", self.arena, self.arenas),
                                   ("module", self.module, self.modules)]:
            if wanted and seen and wanted not in seen:
                names = ", ".join(sorted(seen - {""})) or "none"
                return f"no allocation is of {kind} '{wanted}'; the {kind}s seen: {names}"
        return (f"there is no {self.events or 'kalloc or kmalloc'} allocation in it: "
                "expected the text of tracing/trace or tracing/trace_pipe")

    def summary(self) -> Iterator[str]:
        counts = self.trace.counts
        yield (f"{counts['a']:,} allocations, {counts['r']:,} reallocations, {counts['f']:,} "
               f"frees; peak {self.trace.peak_bytes:,} bytes; {len(self.trace.live):,} blocks "
               "live at the end")
        for note, count in self.notes.items():
            yield f"{note}: {count:,}"
        if counts["unseen"]:
            yield f"frees with no event, put where the address is used again: {counts['unseen']:,}"
        if len(self.trace.by_arena) > 1:
            yield f"{len(self.trace.by_arena)} arenas are played as one; --arena picks one"
        if self.lost:
            total = sum(1 if count is None else count for count in self.lost)
            yield (f"warning: ftrace lost {'at least ' * (None in self.lost)}{total:,} events, so "
                   "the trace is not the whole workload: raise tracing/buffer_size_kb")


def convert(source: IO[str], name: str, converter: Converter) -> None:
    for number, line in enumerate(iter(lambda: source.readline(MAX_LINE), ""), 1):
        try:
            if len(line) == MAX_LINE or "\0" in line:
                raise Failure("this is not ftrace's text, in UTF-8 and uncompressed")
            converter.read(line)
        except Failure as error:
            raise Failure(f"{name}: line {number}: {error}") from error
    if not converter.trace.ids:
        raise Failure(f"{name}: {converter.why_empty()}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/record", description=__doc__,
                                     epilog="See docs/debugging.md.")
    parser.add_argument("input", help="a copy of tracing/trace or trace_pipe; - for standard input")
    parser.add_argument("output", nargs="?", type=Path,
                        help="the .rep file to make (default: standard output)")
    parser.add_argument("--events", choices=["kalloc", "kmalloc"],
                        help="which to take, if the input has both")
    parser.add_argument("--arena", default="", help="only this arena's blocks")
    parser.add_argument("--module", default="", help="only blocks that this module allocates")
    parser.add_argument("--force", action="store_true", help="replace an output that exists")
    arguments = parser.parse_args()
    if arguments.arena and arguments.events == "kmalloc":
        parser.error("kmalloc has no arenas")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    output: Optional[Path] = arguments.output
    if output and os.path.lexists(output) and not arguments.force:
        raise Failure(f"{output} exists; --force replaces it")
    raw = sys.stdin.buffer if arguments.input == "-" else open(arguments.input, "rb")
    if output and output.exists() and os.path.samestat(output.stat(), os.fstat(raw.fileno())):
        raise Failure(f"{output} is the input")

    # The header counts the operations, so they wait in a file until the input has ended.
    with ExitStack() as stack:
        operations = stack.enter_context(tempfile.TemporaryFile("w+"))
        out = sys.stdout
        if output:
            out = stack.enter_context(stack.enter_context(draft_of(output)).open("w"))
        converter = Converter(Trace(operations),
                              "kalloc" if arguments.arena else arguments.events or "",
                              arguments.arena, arguments.module)
        convert(io.TextIOWrapper(raw, "utf-8-sig", "replace"), arguments.input, converter)
        operations.seek(0)
        out.write(converter.trace.header())
        shutil.copyfileobj(operations, out)
    for message in converter.summary():
        say(f"record: {message}")
    return 0


if __name__ == "__main__":
    run_main("record", main)
