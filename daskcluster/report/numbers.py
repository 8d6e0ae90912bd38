"""Numbers and lists as a person would write them."""

from collections.abc import Sequence
from typing import Any


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in `1 row` and `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def readable(value: float | None, digits: int = 3) -> str:
    """Write a number briefly, a large one in full, and a missing one as a dash."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def score(value: float | None) -> str:
    """Write a measure that runs up to 1."""
    return "-" if value is None else f"{value:z.3f}"


def percent(share: float) -> str:
    """Write a share. One that is not nothing never reads as 0."""
    return "<0.1%" if 0 < share < 0.0005 else f"{share:z.1%}"


def duration(seconds: float) -> str:
    """Write a time in the unit that suits it."""
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def byte_size(count: float) -> str:
    """Write a size in decimal units."""
    power = min((len(f"{count:.0f}") - 1) // 3, 4)
    return f"{readable(count / 1000**power)} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def listed(items: Sequence[Any], most: int = 8, separator: str = ", ") -> str:
    """Join the first items, and count the rest."""
    shown = separator.join(map(str, items[:most]))
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown
