"""Which numbers of clusters may be chosen, and which of them are worth a trial."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

from daskcluster.errors import InputError

USUAL_AUTO, MOST_AUTO = 120, 500
MOST_CANDIDATE = 5_000
_ROWS_PER_AUTO_CLUSTER = 8
_AUTO_FOR_FEW_ROWS = 16
_STEPS_PER_K = 16  # Trials are at most this share of k apart.


def candidates_named(k: Any) -> Sequence[int] | None:
    """Read "auto" (None), a range such as "2..12" with both ends, or some whole numbers."""
    if isinstance(k, str):
        low, _, high = k.partition("..")
        if k == "auto":
            return None
        if low.strip().isdecimal() and high.strip().isdecimal():
            k = range(int(low), int(high) + 1)
    if isinstance(k, range):
        if k and min(k[0], k[-1]) >= 1:
            return k
    elif isinstance(k, Iterable):
        listed = list(k)
        if listed and all(isinstance(one, Integral) and int(one) >= 1 for one in listed):
            return [int(one) for one in listed]
    raise InputError(
        f'k={k!r} names no candidates. Give "auto", a rising range such as "2..12" or '
        "range(2, 13), or a list of whole numbers from 1."
    )


def within_rows(candidates: Sequence[int], rows: int) -> list[int]:
    """Return the candidates, rising, that `rows` rows allow."""
    if isinstance(candidates, range):  # It may be too long to list.
        candidates = candidates[:: 1 if candidates.step > 0 else -1][: MOST_CANDIDATE + 1]
    allowed = sorted({k for k in candidates if k <= rows})
    if not allowed:
        raise InputError(
            f"The least k, {min(candidates):,}, is more than the {rows:,} usable rows. Lower it."
        )
    if allowed[-1] > MOST_CANDIDATE:
        raise InputError(
            f"k can be chosen among at most {MOST_CANDIDATE:,} clusters. "
            "End the range there, or give a single k."
        )
    return allowed


def auto_candidates(rows: int, distinct: int, limit: int) -> list[int]:
    """Stop well short of the distinct rows, or rounded numbers would each be a cluster."""
    most = max(distinct // _ROWS_PER_AUTO_CLUSTER, min(rows // 2, distinct, _AUTO_FOR_FEW_ROWS))
    return list(range(2, min(most, limit) + 1)) or [1]


def top_trial(largest: int) -> int:
    """Return how far trials must go to show whether the inertia bends at the largest candidate."""
    return largest + max(4, min(largest, 16), largest // 4)


def first_trials(candidates: list[int], top: int) -> list[int]:
    """Return the candidates and the numbers around them up to `top`, thinned out as they grow."""
    kept = [top]
    for k in reversed([*range(1, candidates[0]), *candidates, *range(candidates[-1] + 1, top)]):
        if kept[-1] - k >= k // _STEPS_PER_K or k in (candidates[0], candidates[-1]):
            kept.append(k)
    return kept


def untried_beside(k: int, candidates: list[int], tried: list[int]) -> list[int]:
    """Return the candidates midway between `k` and each of its neighbours in `tried`."""
    at = tried.index(k)
    ends = [bisect_left(candidates, end) for end in tried[max(at - 1, 0) : at + 2]]
    middles = {(low + high) // 2 for low, high in pairwise(ends)}
    return [candidates[i] for i in middles if i < len(candidates) and candidates[i] not in tried]
