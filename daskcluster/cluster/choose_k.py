"""Chooses the number of clusters from trials on one sample."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, get_args

import numpy as np

from daskcluster.cluster.block_kernel import Metric
from daskcluster.cluster.far_groups import count_far_groups
from daskcluster.cluster.gauge import Gauge
from daskcluster.cluster.k_candidates import (
    MOST_AUTO,
    USUAL_AUTO,
    auto_candidates,
    candidates_named,
    first_trials,
    top_trial,
    untried_beside,
    within_rows,
)
from daskcluster.cluster.ladder import KMeansLadder, Ladder, TreeLadder
from daskcluster.cluster.survey import Survey
from daskcluster.cluster.trial_sample import TrialSample, trial_sample
from daskcluster.cluster.trial_space import Space, distinct_ids, space_of
from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.inputs import as_rows
from daskcluster.engine.rows import Rows
from daskcluster.errors import InputError, nearest_names

_RANK = 64
_DENSE_ROWS, _SPARSE_ROWS, _TREE_ROWS = 8_000, 12_000, 3_000
_NARROW_TREE_ROWS = 10_000
_ROWS_PER_CLUSTER, _TREE_ROWS_PER_CLUSTER = 24, 3
_MOST_ROWS = 60_000
_MOST_ENTRIES = 2_000_000
_RUNNERS_UP = 3
_LEAST_AUTO_TABLE = 20
_MODEST_K = 12
_MARGIN_AMONG_MANY = 0.35
_LEAST_ELBOW = 1.2


class KChoice(NamedTuple):
    """The chosen k and the evidence for it, all as JSON values."""

    k: int
    table: list[dict[str, Any]]  # By rising k: k, inertia, silhouette, stability and score.
    elbow: int | None  # Where the inertia bends most sharply, if it bends.
    reason: str
    runners_up: list[int]


def choose_k(
    X: Any,
    k: Any = "auto",
    *,
    metric: Metric = "euclidean",
    method: str = "kmeans",
    sample_weight: Any = None,
    random_state: Any = 0,
) -> KChoice:
    """Choose the number of clusters for K-Means, or for the linkage that `method` names.

    `k` is "auto", a range such as "2..12" or `range(2, 13)`, or a list of candidates.
    """
    candidates = candidates_named(k)
    if metric not in get_args(Metric):
        raise InputError(
            f"Unknown metric {metric!r}. {nearest_names(str(metric), get_args(Metric))}"
        )
    if method != "kmeans":
        from daskcluster.cluster.hierarchy import check_linkage

        check_linkage(method, metric)
    if not isinstance(random_state, Integral):
        random_state = np.random.default_rng(random_state).integers(2**31)
    rows = as_rows(X, sample_weight)
    return search_k(rows, candidates, metric=metric, seed=int(random_state), method=method)


@one_blas_thread()
def search_k(
    rows: Rows,
    candidates: Sequence[int] | None,
    *,
    metric: Metric,
    seed: int,
    method: str = "kmeans",
    most_auto: int = MOST_AUTO,
) -> KChoice:
    """Choose among `candidates`, or with None among as many as the rows support, to `most_auto`."""
    asked = None if candidates is None else within_rows(candidates, rows.count)
    for limit in [asked[-1]] if asked else sorted({min(USUAL_AUTO, most_auto), most_auto}):
        sample = _sample_for(rows, limit, metric, method, seed)
        space = space_of(sample.matrix, metric, _RANK, seed)
        count, distinct = len(space.points), int(distinct_ids(space.points).max()) + 1
        if asked:
            allowed = [k for k in asked if k <= distinct] or asked[:1]
        else:
            allowed = auto_candidates(count, distinct, limit)
        survey = _surveyed(space, Gauge(sample, metric), allowed, method, seed)
        best, *others = _ranked(survey, allowed, None if asked else _MODEST_K)
        if allowed[-1] < limit or not _may_lie_beyond(survey, best, limit):
            break

    reason = _reason(best, survey, allowed)
    if method == "kmeans" and metric == "euclidean" and not rows.sparse and count < rows.count:
        labels = survey.trials[best].labels
        groups = count_far_groups(rows, sample, labels, survey.next_gain(best))
        if groups and best + groups in (asked or range(most_auto + 1)):
            best, others = best + groups, [k for k in (best, *others) if k != best + groups]
            reason += (
                f" Rows too rare for the sample lie far from its clusters, and take {groups} more."
            )
            survey.add([best])

    tried = sorted({best, *others})
    if candidates is None:
        reach = max(_LEAST_AUTO_TABLE, 2 * best)
        tried = [k for k in tried if k <= reach or k in others[:_RUNNERS_UP]]
    bends = survey.bends
    elbow = max(tried, key=bends.__getitem__)
    return KChoice(
        best,
        survey.table(tried),
        elbow if bends[elbow] >= _LEAST_ELBOW else None,
        reason,
        [k for k in others if bends[k]][:_RUNNERS_UP],
    )


def _sample_for(rows: Rows, largest: int, metric: Metric, method: str, seed: int) -> TrialSample:
    if method == "kmeans":
        usual = _SPARSE_ROWS if rows.sparse else _DENSE_ROWS
        needed = min(_ROWS_PER_CLUSTER * largest, _MOST_ROWS)
    else:
        from daskcluster.cluster.hierarchy_linkage import needs_all_distances

        costly = needs_all_distances(method, metric, rows.columns, rows.sparse)
        usual = _TREE_ROWS if costly else _NARROW_TREE_ROWS
        needed = _TREE_ROWS_PER_CLUSTER * largest
    return trial_sample(rows, max(usual, needed), seed).within_entries(_MOST_ENTRIES, needed)


def _may_lie_beyond(survey: Survey, best: int, limit: int) -> bool:
    """Say whether there are signs of more groups than `limit`."""
    settled = survey.stands_out(best) and survey.bends_at(best)
    return not settled and survey.steepens()


def _surveyed(space: Space, gauge: Gauge, candidates: list[int], method: str, seed: int) -> Survey:
    """Try a spread of k, then close in on the two best."""
    top = max(min(top_trial(candidates[-1]), len(space.points)), candidates[-1])

    def ladder_of(part: Space) -> Ladder:
        if method == "kmeans":
            return KMeansLadder(part, top, seed)
        return TreeLadder(part, method, seed)

    survey = Survey(space, gauge, top, ladder_of)
    wanted = first_trials(candidates, top)
    while wanted:
        survey.add(wanted)
        tried, leaders = sorted(survey.trials), _ranked(survey, candidates)[:2]
        wanted = [k for leader in leaders for k in untried_beside(leader, candidates, tried)]
    return survey


def _ranked(survey: Survey, candidates: list[int], modest: int | None = None) -> list[int]:
    """Return the candidates that were tried, best first.

    One cluster is the last resort, and so is any k above `modest` that does not stand well out:
    among many large k, some bend a little by chance. A larger k than the best by score leads if
    its clusters are all apart, and the inertia bends there at all.
    """
    scores = survey.scores()

    def rank(k: int) -> tuple[bool, bool, float, int]:
        doubtful = k > (modest or k) and not survey.stands_out(k, _MARGIN_AMONG_MANY)
        return k == 1, doubtful, -scores[k], k

    ranked = sorted(scores.keys() & set(candidates), key=rank)
    finer = [k for k in ranked if k > ranked[0] and survey.bends_at(k, 0) and survey.all_apart(k)]
    # Each cluster with a valley counts for a k, and each without one against it.
    best = max([ranked[0], *finer], key=lambda k: 2 * survey.parted(k) - k) if finer else ranked[0]
    return [best, *(k for k in ranked if k != best)]


def _reason(best: int, survey: Survey, candidates: list[int]) -> str:
    if len(candidates) == 1:
        return f"k={best:,} is the only candidate that the sampled rows allow."
    trial, scores = survey.trials[best], survey.scores()
    if survey.topical:
        evidence = f"on the leading topics its silhouette is {trial.separation:.2f} beyond chance"
    elif survey.all_apart(best) and any(scores.get(k, 0) > scores[best] for k in candidates):
        evidence = "it is the finest division whose clusters have thin ground between them"
    else:
        evidence = f"the fit improves {survey.bends[best]:.1f} times as fast up to it as beyond it"
    evidence += f", and its stability across resamples is {trial.stability:.2f}."
    if survey.stands_out(best):
        reason = f"k={best:,} stands out most: {evidence}"
    elif survey.bends_at(best):
        reason = f"The sample shows no gap between the clusters. k={best:,} fits best: {evidence}"
    else:
        reason = f"No k stands out, so choose by what is useful. k={best:,} scores best: {evidence}"
    top = max(scores, key=scores.__getitem__)
    outside = not candidates[0] <= top <= candidates[-1]
    if outside and scores[top] > 2 * scores[best] and survey.stands_out(top, _MARGIN_AMONG_MANY):
        reason += f" Outside the range, k={top:,} scores far higher."
    return reason
