"""Says in plain words whether a clustering found structure."""

from typing import Literal, NamedTuple

import numpy as np

from daskcluster.cluster.baseline import Baselines, Evidence
from daskcluster.cluster.block_kernel import Metric
from daskcluster.cluster.borders import are_islands, has_islands
from daskcluster.cluster.fit import fit_matrix
from daskcluster.cluster.neighbourhoods import NEIGHBOURHOOD_CLUSTERS, sample_neighbourhoods
from daskcluster.cluster.trial_sample import trial_sample, two_parts
from daskcluster.cluster.trial_space import Space, are_embeddings, space_of
from daskcluster.cluster.valleys import count_parted
from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.engine.sampling import derive_seed
from daskcluster.metrics.contingency import count_pairs
from daskcluster.metrics.labels import Labels

type Level = Literal["clear", "weak", "none"]

_LEVEL_RANKS = {"none": 0, "weak": 1, "clear": 2}
_DENSE_ROWS, _SPARSE_ROWS = 4_000, 8_000
_MOST_ENTRIES = 800_000
_ROWS_PER_CLUSTER = 8
_MOST_TRIAL_CLUSTERS = 2_000
_STABLE, _VERY_STABLE, _UNSTABLE = 0.7, 0.8, 0.15
_OTHER_K = 24, 8, 3
_EMBEDDING_RANK = 64
_NEARLY_ALL = 0.9
_EFFORT = 0.25  # A fresh search that is too brief would blame its own faults on the clusters.

# The most that a figure may be of its baseline, and the least that it must differ, in deviations.
_EMPTY_BORDERS = 0.5, 2.0
_CLEAR_BORDERS = 0.72, 2.0
_THIN_BORDERS = 0.8, 2.5
_TIGHT_CLUSTERS = 0.9, 3.5
_BORDERS_AT_OTHER_K = 0.65, 3.5  # Long tails alone can reach 0.7 in a table.
_TOPICS_AT_OTHER_K = 0.8, 3.5

_LIKE_NOISE = "The clusters stand apart no better than cuts through noise do."
_UNREPEATABLE = "The clusters do not come back in other samples."
_ONE_GIANT = "Nearly all rows are in one cluster; read the others as outliers."
_TRY_ANOTHER_K = "clustering again with another --method or k (see -k auto) may fit better"


class Verdict(NamedTuple):
    """How far to trust a clustering, as JSON values. A figure is None where it has no meaning."""

    level: Level
    text: str
    stability: float | None = None  # ARI between the clusters and fresh ones of half a sample.
    crowding: float | None = None  # The share of rows that are near a border between clusters.
    baseline_crowding: float | None = None  # The same with the structure taken out.
    inertia_ratio: float | None = None  # Of the sample to its baseline.
    sample_rows: int = 0


# With baselines, the clusters did not beat them, and `_without_gaps` must complete the verdict.
type _Evaluation = tuple[Verdict, Baselines | None]


@one_blas_thread()
def judge(rows: Rows, labels: Blocks[Labels], k: int, *, metric: Metric, seed: int) -> Verdict:
    """Say whether `k` clusters stand apart better than cuts of noise do, and come back."""
    if not rows.count:
        return Verdict("none", "No row could be placed, so there is nothing to judge.")
    if k < 2:
        return Verdict("none", "One cluster shows no structure. Ask for more clusters.")
    seed = derive_seed(seed, "verdict")
    if k <= _MOST_TRIAL_CLUSTERS:
        verdict, baselines = _evaluate_clusters(rows, labels, k, metric, seed)
    else:
        verdict, baselines = _evaluate_neighbourhoods(rows, labels, k, metric, seed)
    if baselines is None:
        return verdict
    level, text = _without_gaps(verdict.text, baselines)
    return verdict._replace(level=level, text=text)


def _draw_sample(rows: Rows, labels: Blocks[Labels], k: int, seed: int) -> tuple[Matrix, Labels]:
    """Return enough rows to fit `k` clusters, and their labels."""
    size, needed = _SPARSE_ROWS if rows.sparse else _DENSE_ROWS, _ROWS_PER_CLUSTER * k
    sample = trial_sample(rows, max(size, needed), seed, labels)
    return sample.within_entries(_MOST_ENTRIES, needed)[:2]


def _evaluate_neighbourhoods(
    rows: Rows, labels: Blocks[Labels], k: int, metric: Metric, seed: int
) -> _Evaluation:
    """Return the median verdict on groups of adjacent clusters, since a fit costs O(k²)."""
    # Selecting whole clusters lowers the inertia of noise by a tenth, so it is no evidence here.
    evaluations = [
        _evaluate_clusters(
            neighbourhood, labels, NEIGHBOURHOOD_CLUSTERS, metric, seed, use_inertia=False
        )
        for neighbourhood in sample_neighbourhoods(rows, labels, k, metric, seed)
    ]
    evaluations.sort(key=lambda each: (_LEVEL_RANKS[each[0].level], each[0].stability or 0))
    verdict, baselines = evaluations[len(evaluations) // 2]
    if baselines:  # Coarser structure is visible only in a sample of all rows.
        matrix, _ = _draw_sample(rows, labels, NEIGHBOURHOOD_CLUSTERS, seed)
        baselines = Baselines(matrix, metric, NEIGHBOURHOOD_CLUSTERS, seed)
    return verdict._replace(sample_rows=sum(each.sample_rows for each, _ in evaluations)), baselines


def _evaluate_clusters(
    rows: Rows, labels: Blocks[Labels], k: int, metric: Metric, seed: int, use_inertia: bool = True
) -> _Evaluation:
    """Compare the at most `k` clusters that have weight in `rows` with their baselines."""
    matrix, known = _draw_sample(rows, labels, k, seed)
    count, sizes = len(known), np.bincount(known)
    if sizes.max() == 1:
        return Verdict("none", "Each row is a cluster of its own. Ask for fewer clusters."), None
    seen = int(np.count_nonzero(sizes))
    baselines = Baselines(matrix, metric, seen, seed)
    if seen == 1:
        return Verdict("none", _ONE_GIANT, sample_rows=count), baselines

    space, (evidence,) = baselines.space, baselines.compare([seen])
    # Fresh clusters of embeddings must go by direction, as the job's did.
    by_topic = not space.topical and are_embeddings(matrix, metric)
    fresh_space = space_of(matrix, metric, _EMBEDDING_RANK, seed) if by_topic else space
    stability = _stability(fresh_space, known, seen, seed)
    if stability < _STABLE and not space.topical and are_islands(space.points, known):
        text = "The clusters are not round, but empty space parts each from the others."
        return Verdict("clear", text, sample_rows=count), None
    # Shuffled documents lie in a space of their own, so their inertia is not comparable.
    beaten = _with_gaps(evidence, stability, use_inertia and not space.topical)
    if beaten and _only_long_tails(evidence, baselines, known, seen):
        beaten = None
    finding = _UNREPEATABLE if stability < _UNSTABLE else _LIKE_NOISE
    level, text = beaten or ("none", _ONE_GIANT if sizes.max() > _NEARLY_ALL * count else finding)
    borders = evidence.crowding
    figures = stability, borders.found, borders.baseline, evidence.inertia.ratio
    return Verdict(level, text, *figures, count), None if beaten else baselines


def _stability(space: Space, known: Labels, k: int, seed: int) -> float:
    parts = two_parts(len(known), 4 * k)
    # A part lacks some small clusters. Their centres would split other clusters in the fresh fit.
    cluster_counts = Blocks.of(len(np.unique(known[part])) for part in parts)
    found = Blocks.of(map(space.part, parts)).map(_fresh_labels, cluster_counts, seed).gather()
    pairs = zip(parts, found, strict=True)
    return float(np.mean([count_pairs(known[part], fresh).ari() for part, fresh in pairs]))


def _fresh_labels(space: Space, k: int, seed: int) -> Labels:
    return fit_matrix(space.for_clusters(k), k, seed=seed, effort=_EFFORT)[1]


def _with_gaps(evidence: Evidence, stability: float, use_inertia: bool) -> tuple[Level, str] | None:
    """Return the verdict on clusters that beat their baseline, or None if they do not."""
    borders, stable = evidence.crowding, stability >= _STABLE
    if stability < _UNSTABLE:
        return None
    if stable and borders.is_below(
        *(_CLEAR_BORDERS if stability >= _VERY_STABLE else _EMPTY_BORDERS)
    ):
        return "clear", (
            "Few rows lie between the clusters, and much the same clusters come back "
            "in other samples."
        )
    tight = use_inertia and borders.ratio < 1 and evidence.inertia.is_below(*_TIGHT_CLUSTERS)
    if not (tight or borders.is_below(*_THIN_BORDERS)):
        return None
    if stable:
        return "weak", (
            "The clusters come back in other samples, but they overlap. "
            "Read them as tendencies: many rows could belong to either of two."
        )
    return "weak", (
        "The data has structure, but other samples divide it differently. "
        f"Trust the broad themes more than the borders; {_TRY_ANOTHER_K}."
    )


def _only_long_tails(evidence: Evidence, baselines: Baselines, known: Labels, k: int) -> bool:
    """Skewed columns beat a flat baseline, yet have no valley and lose nothing by a shuffle."""
    space = baselines.space
    if space.topical or evidence.crowding.is_below(*_EMPTY_BORDERS):
        return False
    return not count_parted(space.points, known) and baselines.shuffle_fits_as_well(k)


def _without_gaps(finding: str, baselines: Baselines) -> tuple[Level, str]:
    """Tell data that has no groups from a k that misses them."""
    points, topical = baselines.space
    others = [k for k in _OTHER_K if k * _ROWS_PER_CLUSTER <= baselines.independent_rows]
    if not others:
        return "none", f"{finding} So few rows cannot show any but the plainest groups."
    limits = _TOPICS_AT_OTHER_K if topical else _BORDERS_AT_OTHER_K
    if any(other.crowding.is_below(*limits) for other in baselines.compare(others)):
        return "weak", f"{finding} The data does have groups, and {_TRY_ANOTHER_K}."
    if not topical and has_islands(points):
        return "weak", f"{finding} Empty space does part the rows; --method single follows it."
    return "none", (
        f"{finding} Nothing suggests natural groups, so read them as arbitrary segments, "
        "or try other features."
    )
