# SPDX-License-Identifier: GPL-2.0
"""Reads an arena's map file, whose format is in docs/debugfs.md."""

from array import array
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Iterable

from .guest import MIB, Failure

SMALL, LARGE = 128, 4096
MAX_CHUNK = 4 * MIB
NUMBERS = {"used": 2, "cached": 2, "free": 2, "dead": 2, "run": 5}


class Kind(IntEnum):
    """What a stretch of an arena is for."""

    SMALL = 0
    MEDIUM = 1
    LARGE = 2
    CACHED = 3
    FREE = 4
    DEAD = 5
    UNTOUCHED = 6


@dataclass
class HeapMap:
    """An arena as one line of stretches, its chunks end to end."""

    arena: str
    policy: str
    sizes: "array[int]" = field(default_factory=lambda: array("I"))
    kinds: "array[int]" = field(default_factory=lambda: array("B"))
    totals: Counter[Kind] = field(default_factory=Counter)
    chunks: int = 0
    damaged: int = 0

    @property
    def size(self) -> int:
        return sum(self.totals.values())

    def add(self, kind: Kind, size: int) -> None:
        if size > 0:
            self.sizes.append(size)
            self.kinds.append(kind)
            self.totals[kind] += size


def live_kind(size: float) -> Kind:
    return Kind((size > SMALL) + (size > LARGE))


def stretch_map(name: str, stretches: list[tuple[int, int, int]], extent: int) -> HeapMap:
    """A malloc lab allocator's heap, in which all that is not a payload is drawn as free."""
    heap = HeapMap(name, name, chunks=1)
    end = 0
    for offset, size, blocks in stretches:
        heap.add(Kind.FREE, offset - end)
        heap.add(live_kind(size / blocks), size)
        end = offset + size
    heap.add(Kind.FREE, extent - end)
    return heap


def numbers(words: list[str], count: int) -> list[int]:
    if len(words) != count or not all(word.isdecimal() and len(word) < 10 for word in words):
        raise ValueError(f"expected {count} numbers")
    return [int(word) for word in words]


class Reader:
    """With whole, what lies past a chunk's break is kept too."""

    def __init__(self, heap: HeapMap, whole: bool) -> None:
        self.heap, self.whole = heap, whole
        self.size = self.brk = 0
        self.end = self.drawn = 0  # of the blocks read, and of those added

    def end_chunk(self) -> None:
        self.heap.add(Kind.UNTOUCHED, (self.size if self.whole else self.brk) - self.drawn)

    def chunk(self, words: list[str]) -> None:
        if words[2::2] not in (["size", "break", "room"], ["size", "break", "room", "damaged"]):
            raise ValueError("expected 'chunk N size N break N room N'")
        self.end_chunk()
        _, self.size, self.brk, _ = numbers(words[1::2], 4)
        if not self.brk <= self.size <= MAX_CHUNK:
            raise ValueError("no chunk is that large")
        self.end = self.drawn = 0
        self.heap.chunks += 1
        self.heap.damaged += words[-1] == "damaged"

    def block(self, state: str, words: list[str]) -> None:
        offset, size, *run = numbers(words, NUMBERS[state])
        if not self.end <= offset < self.size:
            raise ValueError("the block overlaps the last one, or is in no chunk")
        start = offset if self.end else 0  # the first block takes in the chunk's prologue
        self.end = min(offset + size, self.size)
        stop = min(self.end, self.brk) if state == "free" else self.end
        if stop <= start:
            return
        # A block is missing if it was merged while the map was being read.
        self.heap.add(Kind.UNTOUCHED, start - self.drawn)
        self.drawn = stop
        if state == "run":
            _, taken, slots = run
            if not slots or taken > slots:
                raise ValueError("the run has more slots taken than it has")
            used = (stop - start) * taken // slots
            self.heap.add(Kind.SMALL, used)
            self.heap.add(Kind.FREE, stop - start - used)
        elif state == "used":
            self.heap.add(live_kind(size), stop - start)
        else:
            self.heap.add(Kind[state.upper()], stop - start)


def read_map(lines: Iterable[str], name: str, whole: bool) -> HeapMap:
    reader = None
    for number, line in enumerate(lines, 1):
        words = line.lower().split()
        try:
            if not words or words[0].startswith("#"):
                continue
            if not reader:
                if len(words) != 4 or words[::2] != ["arena", "policy"]:
                    raise ValueError("expected 'arena NAME policy NAME', as a map file starts")
                reader = Reader(HeapMap(line.split()[1], words[3]), whole)
            elif words[0] == "chunk":
                reader.chunk(words)
            elif words[0] in NUMBERS:
                reader.block(words[0], words[1:])
            else:
                raise ValueError(f"expected chunk, {', '.join(NUMBERS)}")
        except ValueError as error:
            raise Failure(f"{name}: line {number}: {error}") from error
    if not reader:
        raise Failure(f"{name} is empty: expected a copy of an arena's map file")
    reader.end_chunk()
    return reader.heap
