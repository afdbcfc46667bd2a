# SPDX-License-Identifier: GPL-2.0
"""Builds a malloc lab allocator and bench/lab into an image, which kalloc_bench.ko runs."""

import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .guest import ROOT, Failure

LAB = ROOT / "bench" / "lab"
# -mx32 gives 4-byte pointers and longs, as the 32-bit lab had, in code that the kernel can call.
MACHINE = {64: ["-m64"], 32: ["-mx32"]}
# Interrupts arrive on the image's stack, and it has no thread-local storage for a canary.
COMMON = ["-O2", "-g", "-fno-pie", "-mno-red-zone", "-fno-stack-protector", "-U_FORTIFY_SOURCE",
          "-fcf-protection=none", "-fno-strict-aliasing", "-ffunction-sections"]
RUNTIME = ["-Wall", "-Werror", "-ffreestanding", "-fno-tree-loop-distribute-patterns",
           "-fno-math-errno"]
# These keep working what the compilers of the lab's day took, with a warning at most.
STUDENT = ["-DDRIVER", "-std=gnu11", "-fgnu89-inline", "-fcommon", "-w",
           "-fno-optimize-sibling-calls", "-Wno-error=implicit-function-declaration",
           "-Wno-error=implicit-int", "-Wno-error=int-conversion",
           "-Wno-error=incompatible-pointer-types"]
HEAD = re.compile(r"\b(static\s+)?(?:inline\s+)?((?:void|int|_Bool)[\s*]+"
                  r"mm_(?:init|calloc|checkheap)\s*\([^()]*\))\s*\{")


class BuildError(Failure):
    """A tool's own message."""


def tool(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise BuildError(done.stderr.rstrip())
    return done.stdout


@dataclass(frozen=True)
class Image:
    """One allocator, built for one size of pointer."""

    source: Path
    bits: int
    path: Path

    @property
    def elf(self) -> Path:
        return self.path.with_suffix(".elf")

    def locate(self, address: int) -> str:
        """The function and the source line of an instruction, if it has any."""
        function, place = tool("addr2line", "--functions", "--exe", self.elf,
                               hex(address)).split("\n", 1)
        match = re.fullmatch(r"(.*):([0-9]+).*\n", place)
        if function == "??" or not address:
            return ""
        if not match or LAB in Path(match[1]).parents:
            return f"in {function}"
        return f"in {function}, {Path(match[1]).name}:{match[2]}"


def gcc(bits: int) -> list[object]:
    return ["gcc", *MACHINE[bits], *COMMON, "-I", LAB / "include",
            "-idirafter", "/usr/include/x86_64-linux-gnu"]


@cache
def runtime(bits: int, folder: Path) -> Path:
    """bench/lab as one object, made once for all the images in the folder."""
    path = folder / f"runtime-{bits}.o"
    tool(*gcc(bits), *RUNTIME, "-r", "-o", path, *sorted(LAB.glob("*.[cS]")))
    return path


def build(source: Path, bits: int, path: Path) -> Image:
    """Headers beside the source come before those of bench/lab/include."""
    image, own = Image(source, bits, path), path.with_suffix(".o")
    student = [*gcc(bits), *STUDENT, "-I", source.absolute().parent, "-x", "c", source.absolute()]
    try:
        code = tool(*student, "-E", "-P")
        heads = [" ".join(head.split()) for static, head in HEAD.findall(code) if not static]
        tool(*student, f"-DLAB_DECLARATIONS={''.join(f'{head};' for head in heads)}",
             "-c", "-o", own)
    except BuildError as error:
        raise BuildError(f"{source} does not compile:\n{error}") from error
    returns_bool = any(re.match(r"_Bool mm_init\b", head) for head in heads)
    objects = [own, runtime(bits, path.parent)]
    try:
        tool(*gcc(bits), "-nostdlib", "-static", "-Wl,--gc-sections,--build-id=none",
             f"-Wl,--defsym=lab_init=lab_{'bool' if returns_bool else 'int'}_init",
             "-T", LAB / "image.lds", "-o", image.elf, *objects)
    except BuildError as error:
        raise BuildError(f"{source} does not link:\n{error}\nIt must define mm_init, mm_malloc and "
                         "mm_free, and call only what docs/lab.md lists.") from error
    tool("objcopy", "--output-target=binary", image.elf, path)
    return image
