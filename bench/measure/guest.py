# SPDX-License-Identifier: GPL-2.0
"""One boot of a guest: a list of commands goes in, and their replies come back."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Callable, Iterable, Iterator

ROOT = Path(__file__).resolve().parents[2]
GUEST = str(ROOT / "scripts" / "guest")
TRACES = ROOT / "bench" / "traces"
MIB = 1 << 20
MAX_TRACE_BYTES = 256 * MIB  # as in bench/module/trace.h


class Failure(Exception):
    """Something that the user is told in one line."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def setting(name: str, default: str = "") -> str:
    """A variable from make's command line."""
    return os.environ.get(name) or default


def choice(name: str, allowed: Iterable[str]) -> str:
    """A setting that is one of a few words, by default the first."""
    words = list(allowed)
    value = setting(name, words[0]).lower()
    if value not in words:
        raise Failure(f"{name} is '{value}': expected one of {', '.join(words)}")
    return value


def has_kvm() -> bool:
    probe = [GUEST, f"--kernel={setting('KERNEL')}", "--has-kvm"]
    return subprocess.run(probe, check=False).returncode == 0


def has_kernel(name: str) -> bool:
    return subprocess.run([ROOT / "scripts" / "kernel", "--has", name], check=False).returncode == 0


def run_main(name: str, main: Callable[[], int]) -> None:
    try:
        sys.exit(main())
    except (Failure, OSError) as error:
        say(f"{name}: {error}")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


@dataclass
class Reply:
    """A command, and once the guest has run, what it answered."""

    command: str
    progress: str = ""
    text: str = ""

    @property
    def records(self) -> list[dict[str, str]]:
        return [dict(field.split("=", 1) for field in line.split("\t") if "=" in field)
                for line in self.text.splitlines()]

    @property
    def fields(self) -> dict[str, str]:
        """The last record, which is the only one unless samples were asked for."""
        return (self.records or [{}])[-1]

    @property
    def error(self) -> str:
        """The module's message, and what the kernel logged about it."""
        return "; ".join(self.fields[name] for name in ["error", "log"] if self.fields.get(name))

    def by_policy(self) -> dict[str, "Reply"]:
        """The parts of the reply to an "each" command."""
        parts = [part.split("\n", 1) for part in self.text.split("\v")[1:]]
        return {policy: Reply(f"{self.command} policy={policy}", text=text)
                for policy, text in parts}

    def checked(self) -> "Reply":
        if self.error:
            raise Failure(f"'{self.command}' failed: {self.error}")
        return self

    def __getitem__(self, name: str) -> int:
        return int(self.checked().fields[name])

    def cost(self) -> float:
        """A time command's nanoseconds per operation, without the loop's own."""
        return (self["ns"] - self["loop_ns"]) / self["ops"]


class Guest:
    """Collects commands. After run(), the replies that ask() gave out are filled in."""

    def __init__(self, cpus: int = 1, icount: bool = True, memory: int = 1024 * MIB,
                 kernel: str = "", append: str = "") -> None:
        self.cpus = cpus
        self.icount = icount
        self.memory = memory
        self.kernel = kernel or setting("KERNEL")
        self.append = append
        self.shown = 0.0
        self.machine = Reply("start")
        self.replies: list[Reply] = []
        self.traces: list[Path] = []
        self.files: list[Path] = []  # to be in /data under their own names
        self.loaded: dict[Path, Reply] = {}

    def ask(self, verb: str, progress: str = "", **arguments: object) -> Reply:
        """Queue a command of the module, or one of those that job.sh adds."""
        words = [f"{name}={value}" for name, value in arguments.items() if value != ""]
        self.replies.append(Reply(" ".join([verb, *words]), progress))
        return self.replies[-1]

    def load(self, trace: Path) -> Reply:
        """Make trace the one that later commands play. Its name stays on the host."""
        if trace not in self.loaded:
            if trace.stat().st_size > MAX_TRACE_BYTES:
                raise Failure(f"{trace}: the file is larger than {MAX_TRACE_BYTES // MIB} MiB")
            if trace not in self.traces:
                self.traces.append(trace)
            self.loaded = {trace: self.ask("load", file=f"/data/{self.traces.index(trace)}.rep")}
        return self.loaded[trace]

    def _command_line(self, scratch: Path) -> list[str]:
        sizes = [trace.stat().st_size for trace in self.traces]
        # The files are held twice while the guest boots; one at a time is parsed.
        memory = self.memory + 2 * sum(sizes) + min(16 * max(sizes, default=0), 1024 * MIB)
        (scratch / "commands").write_text("".join(f"{r.command}\n" for r in self.replies))
        for number, trace in enumerate(self.traces):
            (scratch / f"{number}.rep").symlink_to(trace.resolve())
        return [GUEST, f"--kernel={self.kernel}",
                f"--cpus={self.cpus}", f"--mem={memory // MIB}M",
                f"--timeout={setting('TIMEOUT', '7200')}",
                "--append=init_on_alloc=0 sysctl.kernel.hung_task_timeout_secs=0",
                f"--append={self.append}",
                "--qemu=-global qemu64-x86_64-cpu.rdrand=on",  # see job.sh
                *(["--icount"] if self.icount else []),
                *(f"--file={path}" for path in [*scratch.iterdir(), *self.files]),
                str(Path(__file__).with_name("job.sh")), self._settle_seconds()]

    def _settle_seconds(self) -> str:
        """How long the threads that the boot started go on running."""
        return "5" if self.icount else "0.1" if self.kernel.startswith("uml") else "1"

    def _show(self, done: int, step: str) -> None:
        """Every step of a slow run is shown, and one in two seconds of a quick one."""
        if time.monotonic() - self.shown > 2:
            say(f"[{100 * done // len(self.replies):3}%] {step}")
            self.shown = time.monotonic()

    def _receive(self, lines: Iterator[str]) -> None:
        for number, reply in enumerate([self.machine, *self.replies]):
            if reply.progress and not reply.command.startswith("each"):
                self._show(number - 1, reply.progress)
            text = []
            for line in takewhile("\f\n".__ne__, lines):
                text.append(line)
                if line.startswith("\v"):
                    self._show(number - 1, f"{reply.progress}: {line.strip()}")
            reply.text = "".join(text)
            if not reply.text.strip() and reply.progress:
                return  # the guest has died

    def run(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            with subprocess.Popen(self._command_line(Path(scratch)), stdin=subprocess.DEVNULL,
                                  stdout=subprocess.PIPE, text=True) as process:
                assert process.stdout
                self._receive(process.stdout)
        if process.returncode:
            raise Failure(f"the guest ended with status {process.returncode}")
