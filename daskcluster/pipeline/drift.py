"""How today's rows and clusters differ from those that an earlier model was fitted to."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.model import Model
from daskcluster.pipeline.tallies import Tallies

_NOTABLE_CHANGE = 1.2  # A share that rose or fell by this factor, beyond chance, is reported.
_CHANCE_DEVIATIONS = 3
_CHANCE_DRAWS = 32
_STILL_PRESENT = 0.25  # The part of a lost cluster's share that must remain for it to have merged.


class Succession(NamedTuple):
    """An entry for each of today's centres."""

    ids: NDArray[np.int32]
    continues: NDArray[np.intp]  # The earlier centre, or -1.
    moved: NDArray[np.float64]  # In the earlier run's space.
    overlap: Any  # Sparse: the weight of its rows that each earlier centre would take.
    old_distances: NDArray[np.float64]  # Its rows' weighted distances to the earlier centres.
    sizes: NDArray[np.int64]


def drift_of_rows(model: Model, seen: Tallies, details: Json) -> Json:
    """Compare new rows, as `model` labels them, with its training rows."""
    before, now = _mean_distance(model.training), _mean_distance(seen)
    same = np.arange(len(seen.sizes))
    shares, any_placed = _shares(model.training.sizes), seen.sizes.any()
    measures = {
        "worse_fit": now / before - 1 if before and any_placed else 0.0,
        "share_shift": _shift(_shares(seen.sizes), shares) if any_placed else 0.0,
    }
    beyond_chance = measures["share_shift"] - _chance_shift(shares, int(seen.rows.sum()))
    if "unknown_terms" in details:
        measures["unknown_terms"] = details["unknown_terms"]
    return {
        # Rare words are unknown even in the training rows, so they are no part of the amount.
        "amount": max(measures["worse_fit"], beyond_chance, 0.0),
        **measures,
        **_changes_of_size(model, model.identities.ids, same, seen.sizes),
    }


def get_unassigned_share(summary: Json) -> float:
    """Return the fraction of a result's rows that have the cluster -1."""
    return float(sum(summary["unassigned"].values()) / max(summary["rows"], 1))


def add_unassigned_drift(summary: Json, earlier_share: float) -> Json:
    """Return the summary's drift, counting rows that are unassigned beyond `earlier_share`.

    The other measures see only assigned rows, and would find no drift if there were none.
    """
    drift = summary["drift"]
    share = max(get_unassigned_share(summary), drift.get("unassigned", 0.0))
    excess = max(share - earlier_share, 0.0) / (1 - earlier_share)
    return {**drift, "amount": max(drift["amount"], excess), "unassigned": excess}


def drift_between(earlier: Model, seen: Tallies, details: Json, today: Succession) -> Json:
    """Compare two runs' clusters. `seen` is today's rows as the earlier model labels them."""
    old_ids, overlap = earlier.identities.ids, today.overlap.toarray()
    kept = np.flatnonzero(today.continues >= 0)
    gone = np.setdiff1d(np.arange(len(old_ids)), today.continues)
    relabelled = 1 - overlap[kept, today.continues[kept]].sum() / (overlap.sum() or 1)
    drift = drift_of_rows(earlier, seen, details)
    return {
        **drift,
        "amount": max(drift["amount"], relabelled),
        "relabelled": relabelled,
        **_changes_of_size(earlier, today.ids, today.continues, today.sizes),
        "new": sorted(np.delete(today.ids, kept).tolist()),
        "gone": sorted(old_ids[gone].tolist()),
        "gone_names": {str(old_ids[old]): earlier.descriptions[old]["name"] for old in gone},
        "split": _splits(earlier, today, overlap),
        "merged": _merges(earlier, today, overlap, gone),
        "moved": {str(today.ids[at]): today.moved[at] for at in kept[np.argsort(today.ids[kept])]},
    }


def _shares(sizes: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(sizes / (sizes.sum() or 1))


def _shift(shares: NDArray[np.float64], earlier: NDArray[np.float64]) -> Any:
    return np.abs(shares - earlier).sum(axis=-1) / 2


def _chance_shift(shares: NDArray[np.float64], rows: int) -> float:
    """Return the usual shift of so many rows drawn with these shares. A few rows shift them far."""
    draws = np.random.default_rng(0).multinomial(rows, shares, _CHANCE_DRAWS)
    return float(_shift(draws / rows, shares).mean()) if rows else 0.0


def _mean_distance(tallies: Tallies) -> float:
    return float(_shares(tallies.sizes) @ tallies.mean_distance)


def _changes_of_size(
    earlier: Model, ids: NDArray[np.int32], continues: NDArray[np.intp], sizes: NDArray[np.int64]
) -> Json:
    kept = continues >= 0
    before, now = _shares(earlier.training.sizes)[continues[kept]], _shares(sizes)[kept]
    chance = np.sqrt(before / earlier.training.sizes.sum() + before / (sizes.sum() or 1))
    real = np.abs(now - before) > _CHANCE_DEVIATIONS * chance
    return {
        "grown": sorted(ids[kept][real & (now > _NOTABLE_CHANGE * before)].tolist()),
        "shrunk": sorted(ids[kept][real & (before > _NOTABLE_CHANGE * now)].tolist()),
        "share_before": dict(zip(map(str, ids[kept]), before, strict=True)),
    }


def _splits(earlier: Model, today: Succession, overlap: NDArray[np.float64]) -> list[Json]:
    """A new cluster is a split if most of its rows belonged to one earlier cluster, and fit it."""
    parts: dict[int, list[int]] = {}
    usual = earlier.training.mean_distance + earlier.training.spread
    for new in np.flatnonzero(today.continues < 0):
        source, weight = int(overlap[new].argmax()), overlap[new].sum()
        if 2 * overlap[new, source] > weight and today.old_distances[new] <= usual[source] * weight:
            parts.setdefault(source, today.ids[today.continues == source].tolist())
            parts[source].append(int(today.ids[new]))
    old_ids = earlier.identities.ids
    return [{"from": old_ids[old], "into": ids} for old, ids in parts.items() if len(ids) > 1]


def _merges(
    earlier: Model, today: Succession, overlap: NDArray[np.float64], gone: NDArray[np.intp]
) -> list[Json]:
    """A lost cluster has merged if its rows are still there, mostly in one of today's."""
    parts: dict[int, list[int]] = {}
    expected = _shares(earlier.training.sizes) * overlap.sum()
    for old in gone:
        target, weight = int(overlap[:, old].argmax()), overlap[:, old].sum()
        if 2 * overlap[target, old] > weight > _STILL_PRESENT * expected[old]:
            parts.setdefault(target, [int(today.ids[target])] * int(today.continues[target] >= 0))
            parts[target].append(int(earlier.identities.ids[old]))
    return [{"from": ids, "into": today.ids[new]} for new, ids in parts.items() if len(ids) > 1]
