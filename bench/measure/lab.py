# SPDX-License-Identifier: GPL-2.0
"""MM=: replays traces on malloc lab allocators, each with the size of pointer that suits it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from .guest import MIB, Failure, Guest, Reply, say
from .image import BuildError, Image, build


@dataclass
class Trial:
    """What one image made of each trace."""

    image: Image
    replays: dict[Path, Reply] = field(default_factory=dict)
    peaks: dict[Path, Reply] = field(default_factory=dict)  # replays that stop there

    def ask(self, guest: Guest, trace: Path, limit: int, samples: int, peak: bool) -> None:
        if self.image.path not in guest.files:
            guest.files.append(self.image.path)
        file = f"/data/{self.image.path.name}"
        self.replays[trace] = guest.ask("replay", f"replay {trace.name}: {self.image.source.name}",
                                        file=file, limit=limit, samples=samples)
        if peak:
            self.peaks[trace] = guest.ask("replay", file=file, limit=limit, stop="peak")

    def error(self, trace: Path) -> str:
        reply = self.replays[trace]
        place = reply.error and self.image.locate(int(reply.fields.get("failed_at", 0)))
        return reply.error + f" ({place})" * bool(place)

    def failures(self) -> list[Path]:
        """The traces on which it ran and failed."""
        return [trace for trace, reply in self.replays.items()
                if reply.error and "calls" in reply.fields]

    def progress(self) -> tuple[int, int]:
        return (sum(not reply.error for reply in self.replays.values()),
                sum(int(reply.fields.get("calls", 0)) for reply in self.replays.values()))

    def show_output(self) -> None:
        for trace, reply in self.replays.items():
            if output := bytes.fromhex(reply.fields.get("output", "")):
                size = int(reply.fields["printed_bytes"])
                say(f"{trace.name}: {self.image.source.name} printed" +
                    f" {size:,} bytes, which end with" * (size > len(output)) + ":")
                for line in output.decode(errors="replace").splitlines():
                    say("  | " + re.sub(r"[\0-\b\n-\x1f\x7f-\x9f]", "?", line))


class Lab:
    """Builds the allocators in a scratch folder. With bits at 0, it tries 64 and then 32."""

    def __init__(self, sources: list[Path], bits: int, scratch: Path) -> None:
        self.bits, self.scratch = bits, scratch
        self.built = 0
        self.trials = [self._first_trial(source) for source in sources]

    def _trial(self, source: Path, bits: int) -> Trial:
        self.built += 1
        return Trial(build(source, bits, self.scratch / f"{self.built}.image"))

    def _narrow_trial(self, source: Path) -> list[Trial]:
        """At most one, since a file may refuse to compile for the wrong size of pointer."""
        try:
            return [] if self.bits else [self._trial(source, 32)]
        except BuildError:
            return []

    def _first_trial(self, source: Path) -> Trial:
        try:
            return self._trial(source, self.bits or 64)
        except BuildError:
            for trial in self._narrow_trial(source):
                say(f"{source.name}: scored with 4-byte pointers, since it compiles only with them")
                return trial
            raise

    def retry(self, traces: list[Path], limit: int, samples: int, peak: bool) -> None:
        """Those that failed get a boot with 4-byte pointers, which counts if they do better."""
        pairs = [(wide, narrow) for wide in self.trials if wide.image.bits == 64 and wide.failures()
                 for narrow in self._narrow_trial(wide.image.source)]
        if not pairs:
            return
        guest = Guest(memory=limit + 1024 * MIB)
        for trace in traces:
            guest.load(trace)
            for _, narrow in pairs:
                narrow.ask(guest, trace, limit, samples, peak)
        guest.run()
        for wide, narrow in pairs:
            if narrow.progress() > wide.progress():
                self.trials[self.trials.index(wide)] = narrow
                trace = wide.failures()[0]
                say(f"{wide.image.source.name}: scored with 4-byte pointers, as in the 32-bit lab. "
                    f"With BITS=64: {trace.name}: {wide.error(trace)}")


def find_sources(path: Path) -> list[Path]:
    if path.is_dir():
        if sources := sorted(file for file in path.glob("mm*.c") if file.is_file()):
            return sources
        raise Failure(f"MM: the folder '{path}' has no mm*.c file")
    if not path.is_file():
        raise Failure(f"MM: there is no file or folder '{path}'")
    # The suffix also keeps its name apart from the policies'.
    if path.suffix.lower() != ".c":
        raise Failure(f"MM is '{path}': expected a C file, such as samples/lab/mm.c")
    return [path]
