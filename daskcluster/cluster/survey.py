"""Scores each k by how sharply the inertia bends there and how well resamples agree."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from daskcluster.cluster.gauge import Gauge
from daskcluster.cluster.ladder import Ladder
from daskcluster.cluster.trial_sample import two_parts
from daskcluster.cluster.trial_space import Space
from daskcluster.cluster.valleys import count_parted
from daskcluster.engine.blocks import Blocks
from daskcluster.kernels.sparse_products import Floats
from daskcluster.metrics.contingency import count_pairs
from daskcluster.metrics.dispersion import block_sums
from daskcluster.metrics.labels import Labels
from daskcluster.metrics.silhouette import mean_silhouette

_LEAST_SEPARATION = 0.25
_LEAST_STABILITY = 0.5
_LEAST_MARGIN = 0.2
_PLAIN_BEND = 1.0  # A margin that needs no valley to confirm it: few rows can show none.
_APART_STABILITY, _APART_SHARE = 0.85, 0.85
_STEEPENING = 1.15
_SHARPEST_BEND = 100
_ROUNDING = 1e-12
_MAX_SEPARATION_PAIRS = 4_000_000  # Of a row and a cluster, in one trial's silhouette.


class Trial(NamedTuple):
    """One k on the sample."""

    labels: Labels
    inertia: float  # As the user would measure it.
    unexplained: float  # The share of the cost of one cluster that is left.
    stability: float  # ARI with the clusterings of two parts of the sample.
    separation: float  # For topics, the silhouette beyond chance. Otherwise 1.


class Survey:
    """Trials on a whole sample and on two parts of it, which are halves unless it is tiny."""

    def __init__(
        self, space: Space, gauge: Gauge, top: int, ladder_of: Callable[[Space], Ladder]
    ) -> None:
        self._space, self._gauge, self._count = space, gauge, len(space.points)
        self.topical = space.topical
        self._parts = two_parts(self._count, 2 * top)
        self._ladders = [ladder_of(space.part(part)) for part in (slice(None), *self._parts)]
        self._centred = space.points - space.points.mean(axis=0, dtype=np.float64)
        self._scatter = float(np.vdot(self._centred, self._centred))
        together = np.zeros(self._count, np.int32)
        self.trials = {1: Trial(together, gauge.inertia(together), 1.0, 1.0, 0.0)}
        self.bends = {1: 0.0}
        self._parted = {1: 0}

    def add(self, ks: Iterable[int]) -> None:
        """Make a trial of each k, on this process's threads."""
        if not (falling := sorted(set(ks) - set(self.trials), reverse=True)):
            return
        found = Blocks.of(self._ladders).map(_descend, falling).gather()
        trials = Blocks.of(zip(falling, *found, strict=True)).map(self._trial).gather()
        self.trials |= zip(falling, trials, strict=True)
        self.bends = self._bends()

    def _trial(self, clusterings: tuple[Any, ...]) -> Trial:
        k, labels, *resampled = clusterings
        agreements = [
            count_pairs(labels[part], again).ari()
            for part, again in zip(self._parts, resampled, strict=True)
        ]
        inertia = self._gauge.inertia(labels)
        unexplained = max(self._unexplained(labels, k, inertia), _ROUNDING)
        stability = float(np.mean(agreements))
        return Trial(labels, inertia, unexplained, stability, self._separation(labels, k))

    def table(self, ks: list[int]) -> list[dict[str, Any]]:
        """Return a line of JSON values for each k."""
        trials, scores = [self.trials[k] for k in ks], self.scores()
        silhouettes = Blocks.of(trial.labels for trial in trials).map(self._gauge.silhouette)
        return [
            {
                "k": k,
                "inertia": trial.inertia,
                "silhouette": silhouette,
                "stability": trial.stability,
                "score": scores[k],
            }
            for k, trial, silhouette in zip(ks, trials, silhouettes.gather(), strict=True)
        ]

    def _bends(self) -> dict[int, float]:
        """Return how many times faster inertia falls into each k than on the way to twice that.

        Slopes are taken on logarithmic axes, where data without clusters gives a straight line.
        """
        ks = sorted(k for k in self.trials if k < self._count)
        x, y = np.log(ks), self._log_fits(ks)
        bends = dict.fromkeys(self.trials, 0.0)
        for at in range(1, len(ks) - 1):
            later = slice(at + 1, max(at + 3, bisect_left(ks, 2 * ks[at])))
            before = (y[at] - y[at - 1]) / (x[at] - x[at - 1])
            after = max(((y[later] - y[at]) / (x[later] - x[at])).max(), 0)
            if before > 0:
                bends[ks[at]] = float(before / (after + before / _SHARPEST_BEND))
        return bends

    def scores(self) -> dict[int, float]:
        """Return the merit of each k that was tried: higher is better."""
        power = 2 if self.topical else 1  # Topics bend slightly, and the silhouette favours few.
        return {
            k: bend**power * max(self.trials[k].stability, 0) ** 2 * self.trials[k].separation
            for k, bend in self.bends.items()
        }

    def stands_out(self, k: int, margin: float = _LEAST_MARGIN) -> bool:
        """Say whether `k` is better than noise would make it, by a `margin` of stable bend."""
        trial = self.trials[k]
        if trial.stability < _LEAST_STABILITY:
            return False
        if self.topical:
            return trial.separation >= _LEAST_SEPARATION
        confirmed = self.bends_at(k, _PLAIN_BEND) or (self.bends_at(k, margin) and self.parted(k))
        return bool(confirmed) or self.all_apart(k)

    def bends_at(self, k: int, margin: float = _LEAST_MARGIN) -> bool:
        """Say whether the inertia bends at `k`, by a `margin` that unstable clusters lessen."""
        return (self.bends[k] - 1) * self.trials[k].stability >= margin

    def parted(self, k: int) -> int:
        """Count the clusters at `k` that a valley parts from their nearest neighbour."""
        if k not in self._parted:
            self._parted[k] = count_parted(self._space.points, self.trials[k].labels)
        return self._parted[k]

    def all_apart(self, k: int) -> bool:
        """Say whether nearly every cluster at `k` is a group of its own."""
        stable = not self.topical and self.trials[k].stability >= _APART_STABILITY
        return stable and self.parted(k) >= _APART_SHARE * k

    def steepens(self) -> bool:
        """Say whether the inertia falls ever faster at the last trials, as before a bend."""
        ks = sorted(self.trials)
        marks = [ks[bisect_left(ks, ks[-1] // share)] for share in (4, 2, 1)]
        if self.topical or self.trials[ks[-1]].stability < _LEAST_STABILITY:
            return False
        before, after = np.diff(self._log_fits(marks)) / np.diff(np.log(marks))
        return bool(after > _STEEPENING * before)

    def _log_fits(self, ks: list[int]) -> Floats:
        return -np.log([self.trials[k].unexplained / (self._count - k) for k in ks])

    def next_gain(self, k: int) -> float:
        """Return the share of the inertia at `k` that one more cluster removes."""
        larger = min((tried for tried in self.trials if tried > k), default=k)
        left = self.trials[larger].unexplained / self.trials[k].unexplained
        return max(1 - left, 0) / max(larger - k, 1)

    def _unexplained(self, labels: Labels, k: int, inertia: float) -> float:
        if (own := self._ladders[0].unexplained(k)) is not None:
            return own
        if self.topical:  # Their space keeps only part of each row, and stretches that.
            return inertia / (self.trials[1].inertia or 1)
        sums, sizes = block_sums(self._centred, labels, None, k, False)
        between = np.einsum("ij,ij->i", sums, sums) @ (1 / sizes.clip(1))
        return 1 - float(between) / (self._scatter or 1)

    def _separation(self, labels: Labels, k: int) -> float:
        """Topics bend the inertia only slightly, but stand apart on the first k + 1 directions."""
        if not self.topical:
            return 1.0
        points = self._space.for_clusters(k)
        # One Gaussian, cut into k on so many directions, has about this silhouette.
        chance = 1.5 / max(points.shape[1], 3)
        query_count = _MAX_SEPARATION_PAIRS // k
        silhouette = mean_silhouette(points, labels, "cosine", query_count=query_count)
        beyond = (silhouette - chance) / (1 - chance)
        return float(np.fmax(beyond, 0.01))


def _descend(ladder: Ladder, falling: list[int]) -> list[Labels]:
    return [ladder.labels(k) for k in falling]
