# SPDX-License-Identifier: GPL-2.0
"""Plain-text tables."""

from typing import Iterable, Optional, Sequence


def number(value: Optional[float], digits: int = 0, suffix: str = "") -> str:
    return "-" if value is None else f"{value:,.{digits}f}{suffix}"


def percent(value: Optional[float]) -> str:
    return number(None if value is None else 100 * value, 1, "%")


def unit_of(size: int) -> tuple[int, str]:
    power = min(max(size.bit_length() - 1, 0) // 10, 3)
    return 1 << 10 * power, ["bytes", "KiB", "MiB", "GiB"][power]


def size_text(size: int) -> str:
    """To three digits or more, in the largest unit that fits."""
    unit, name = unit_of(size)
    return f"{size / unit:.{3 if size < 999 * unit else 4}g} {name}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column is set left and the others right. Rows may be short."""
    lines = [[*row, *[""] * (len(header) - len(row))] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in lines)
