# SPDX-License-Identifier: GPL-2.0
"""Plain-text tables."""

from typing import Iterable, Optional, Sequence


def number(value: Optional[float], digits: int = 0, suffix: str = "") -> str:
    return "-" if value is None else f"{value:,.{digits}f}{suffix}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column is set left and the others right. Rows may be short."""
    lines = [[*row, *[""] * (len(header) - len(row))] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in lines)
