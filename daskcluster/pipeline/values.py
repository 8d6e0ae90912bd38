"""The forms that a setting may take in a flag, a job file or Python, and their one meaning."""

import csv
import os
from numbers import Integral
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

MAX_K = 100_000


def _locations(value: Any) -> Any:
    values = [value] if isinstance(value, str | os.PathLike) else value
    if not isinstance(values, list | tuple):
        raise ValueError("give a file, folder, glob or URL, or a list of them")
    return [_location(item) for item in values]


def _location(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _comma_separated(value: Any) -> Any:
    return next(csv.reader([value], skipinitialspace=True)) if isinstance(value, str) else value


def _count_or_share(value: Any) -> Any:
    """The text "1" is a count and "1.0" a share, as the numbers are in scikit-learn."""
    if not isinstance(value, str):
        return value
    try:
        return int(value) if value.isdecimal() else float(value)
    except ValueError:
        raise ValueError("give a count such as 5, or a share such as 0.5") from None


def span_of(value: Any) -> tuple[int, int]:
    """Return the ends, both included, of 3, "3", "2..12", (2, 12) or range(2, 13)."""
    if isinstance(value, range) and value and value.step == 1:
        return value[0], value[-1]
    ends = list(value) if isinstance(value, list | tuple) else str(value).split("..")
    if len(ends) in (1, 2) and all(str(end).strip().isdecimal() for end in ends):
        low, high = int(ends[0]), int(ends[-1])
        if 1 <= low <= high:
            return low, high
    raise ValueError("give a whole number from 1, or a rising range such as 2..12")


def _cluster_count(value: Any) -> Any:
    if value in (None, "auto"):
        return value
    low, high = span_of(int(value) if isinstance(value, Integral) else value)
    if high > MAX_K:
        raise ValueError(f"the limit is {MAX_K:,} clusters")
    if low == 1 < high:
        raise ValueError("a range of k starts at 2 or more, as in 2..12")
    return low if low == high else f"{low}..{high}"


Location = Annotated[str, Field(min_length=1), BeforeValidator(_location)]
Locations = Annotated[list[Location], Field(min_length=1), BeforeValidator(_locations)]
Repeated = Annotated[list[str], BeforeValidator(_one_or_many)]
Names = Annotated[list[str], BeforeValidator(_comma_separated)]
Share = Annotated[float, Field(ge=0, le=1)]
CountOrShare = Annotated[int | float, Field(gt=0), BeforeValidator(_count_or_share)]
Span = Annotated[tuple[int, int], BeforeValidator(span_of)]
ClusterCount = Annotated[int | str | None, BeforeValidator(_cluster_count)]
