"""The silhouette from two independent samples: rows to score, and rows to measure them against.

Both add error. The first's is the usual one of a stratified mean. The second's comes from dealing
each cluster's references into groups, and seeing how far each group pulls the mean score.
"""

from typing import Any, NamedTuple

import numpy as np

from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.rows import Matrix, Rows, row_slice
from daskcluster.engine.sampling import derive_seed
from daskcluster.metrics.dispersion import cluster_weights, compact_cluster_sums
from daskcluster.metrics.distance_sums import (
    CosineReferences,
    References,
    query_tiles,
    references_of,
)
from daskcluster.metrics.distances import Floats
from daskcluster.metrics.labels import Labels
from daskcluster.metrics.silhouette_exact import per_unit, score_rows, widths_of
from daskcluster.metrics.stratified import Strata, ranks_in_cluster, sample_clusters

_ROWS_PER_TASK = 2048
# The least of several noisy means is too low. Doubling the noise's variance adds between 0.41
# and 1 times that bias, as it goes with the noise's deviation or with its variance. So the bias is
# 1 to 2.41 such steps: one is taken off the scores, and the interval allows for the rest.
_FURTHER_STEPS = np.sqrt(2)
_SKEW_MARGIN = 1.08  # Scores are skewed, so Student's interval alone would cover a little less.


class Estimate(NamedTuple):
    """Sampled rows with their scores, and the 95% interval's reach from their weighted mean."""

    sample: Strata
    scores: Floats
    below: float
    above: float


class _Groups(NamedTuple):
    """References by cluster: group 0 has the rows certain to be drawn, the others the rest."""

    weights: Floats  # clusters x groups
    unseen_share: Floats  # Of each cluster's uncertain rows: the finite population correction.


def sampled_scores(
    rows: Rows,
    labels: Blocks[Labels],
    totals: Floats,
    metric: str,
    options: dict[str, Any],
    size: int,
    seed: int,
) -> Estimate:
    """Score about `size` rows against as many; for cosine, against all rows."""
    sample = sample_clusters(rows, labels, totals, size, derive_seed(seed, "silhouette"))
    shares = sample.stands_for / sample.stands_for.sum()
    count, k = len(shares), len(totals)
    spans = [slice(at, min(at + _ROWS_PER_TASK, count)) for at in range(0, count, _ROWS_PER_TASK)]
    matrices = Blocks.of(row_slice(sample.matrix, span.start, span.stop) for span in spans)
    ids, weights, parts = (
        Blocks.of(values[span] for span in spans)
        for values in (sample.labels, sample.weights, shares)
    )
    if metric == "cosine":
        exact = CosineReferences.of(*compact_cluster_sums(rows, labels, k, unit=True))
        scores = np.concatenate(matrices.map(score_rows, ids, weights, exact, totals).gather())
        reach = _reach(*_query_variances(sample, shares, scores, k))
        return Estimate(sample, scores, reach, reach)

    drawn = sample_clusters(rows, labels, totals, size, derive_seed(seed, "silhouette-references"))
    references, groups = _dealt(drawn, k, metric, options)
    results = matrices.map(
        _score_and_probe, ids, weights, parts, references, groups, totals
    ).gather()
    scores = np.concatenate([result[0] for result in results])
    pulls, steps = add_up([result[1:] for result in results])
    sources = _query_variances(sample, shares, scores, k), _reference_variances(pulls, groups)
    reach = _reach(*map(np.concatenate, zip(*sources, strict=True)))
    scores = np.clip(scores - steps[sample.labels] * totals.sum() / totals[sample.labels], -1, 1)
    bias = _FURTHER_STEPS * steps.sum()
    return Estimate(sample, scores, reach + max(bias, 0), reach + max(-bias, 0))


def _dealt(
    drawn: Strata, k: int, metric: str, options: dict[str, Any]
) -> tuple[References, _Groups]:
    dealt = 2 * int(np.clip(256 // k, 1, 16))  # Many clusters give enough freedom with few groups.
    uncertain = drawn.chances < 1
    ids = drawn.labels[uncertain]
    group_of = drawn.labels * np.int32(dealt + 1)
    group_of[uncertain] += 1 + ranks_in_cluster(ids) % dealt
    count = k * (dealt + 1)
    unseen = np.bincount(ids, 1 - drawn.chances[uncertain], k)
    groups = _Groups(
        cluster_weights(group_of, drawn.stands_for, count).reshape(k, -1),
        unseen / np.maximum(np.bincount(ids, minlength=k), 1),
    )
    return references_of(drawn.matrix, group_of, drawn.stands_for, count, metric, options), groups


def _score_and_probe(
    block: Matrix,
    labels: Labels,
    weights: Floats,
    shares: Floats,
    references: References,
    groups: _Groups,
    totals: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Return scores, each group's pull on their mean, and by cluster its step at double noise."""
    scores, steps = np.empty(len(labels)), np.zeros(len(totals))
    uncertain = groups.weights[:, 1:]
    pulls = np.zeros(uncertain.shape)
    odd, even = uncertain[:, ::2].sum(axis=1), uncertain[:, 1::2].sum(axis=1)
    noise_scale = np.sqrt(odd * even * groups.unseen_share)[:, None]
    for tile in query_tiles(len(labels), groups.weights.size):
        sums = references.sums(row_slice(block, tile.start, tile.stop))
        sums = sums.reshape(*groups.weights.shape, -1)
        halves = sums[:, 1::2].sum(axis=1), sums[:, 2::2].sum(axis=1)
        means = per_unit(sums[:, 0] + halves[0] + halves[1], totals)
        noise = per_unit(
            noise_scale * (per_unit(halves[0], odd) - per_unit(halves[1], even)), totals
        )
        noisy = [np.maximum(means + sign * noise, 0) for sign in (1, -1)]
        widths, *probes = (
            widths_of(each, labels[tile], weights[tile], totals) for each in (means, *noisy)
        )
        scores[tile] = widths.scores
        shifts = (probes[0].scores + probes[1].scores) / 2 - scores[tile]
        np.add.at(steps, labels[tile], shares[tile] * shifts)

        # The score's slope is -other / larger² in `own`, and own / larger² in `other`.
        larger = np.maximum(widths.own, widths.other)
        scale = np.divide(shares[tile], larger**2, np.zeros(len(larger)), where=larger > 0)
        for clusters, slope in (
            (labels[tile], -widths.other * widths.own_factor),
            (widths.nearest, widths.own),
        ):
            group_sums = sums[clusters, 1:, np.arange(len(clusters))]
            mean = per_unit(group_sums.sum(axis=1, keepdims=True), (odd + even)[clusters])
            excess = group_sums - mean * uncertain[clusters]
            np.add.at(
                pulls, clusters, per_unit(excess * (scale * slope)[:, None], totals[clusters])
            )
    return scores, pulls, steps


def _query_variances(
    sample: Strata, shares: Floats, scores: Floats, k: int
) -> tuple[Floats, Floats]:
    """Return each cluster's part of the mean's variance, and its degrees of freedom."""
    uncertain = sample.chances < 1
    ids, scores = sample.labels[uncertain], scores[uncertain]
    counts = np.bincount(ids, minlength=k)
    gaps = scores - (np.bincount(ids, scores, k) / np.maximum(counts, 1))[ids]
    squares = np.bincount(ids, (1 - sample.chances[uncertain]) * (shares[uncertain] * gaps) ** 2, k)
    freedom = np.maximum(counts - 1.0, 1)
    return squares * counts / freedom, freedom


def _reference_variances(pulls: Floats, groups: _Groups) -> tuple[Floats, Floats]:
    counts = np.count_nonzero(groups.weights[:, 1:], axis=1)
    freedom = np.maximum(counts - 1.0, 1)
    return (pulls**2).sum(axis=1) * groups.unseen_share * counts / freedom, freedom


def _reach(variances: Floats, freedoms: Floats) -> float:
    """Return half the 95% interval: Student's t at Satterthwaite's degrees of freedom."""
    if not (variance := variances.sum()):
        return 0.0
    degrees_of_freedom = 1 / ((variances / variance) ** 2 / freedoms).sum()
    return float(_SKEW_MARGIN * _get_t_quantile(degrees_of_freedom) * np.sqrt(variance))


def _get_t_quantile(degrees_of_freedom: float) -> float:
    """Return the 97.5th percentile of Student's t, or a bound at most 0.3% above it."""
    if degrees_of_freedom >= 500:  # Saves a large job the 70 ms import of scipy.special.
        return 1.965
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 0.975))
