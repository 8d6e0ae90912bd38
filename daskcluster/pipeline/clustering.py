"""The cluster stage: from features and settings to centres, and a label for each row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Assignment, Centres, Metric
from daskcluster.cluster.distances import centres_of, distances_to_own
from daskcluster.cluster.fit import fit_kmeans
from daskcluster.cluster.nearest import nearest_centres
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.engine.sampling import derive_seed, sample_rows
from daskcluster.errors import InputError
from daskcluster.pipeline.kind import Features, Json
from daskcluster.pipeline.settings import ClusterSettings, TextSettings
from daskcluster.pipeline.values import span_of

if TYPE_CHECKING:
    from daskcluster.pipeline.checkpoints import Checkpoints


@dataclass(frozen=True)
class Partition:
    """Divides the feature space: by nearest centre, or by the nearest leaf of a `tree`."""

    centres: Centres
    metric: Metric
    tree: Json | None = None

    def nearest(self, matrix: Matrix) -> Assignment:
        """Return each row's centre and its distance from it."""
        if self.tree is None:
            return nearest_centres(matrix, self.centres, self.metric)
        return _by_leaf(matrix, self.nearest_leaves(matrix), self)

    def nearest_leaves(self, matrix: Matrix) -> NDArray[np.int32]:
        from daskcluster.cluster.hierarchy import LeafIndex, nearest_leaf

        assert self.tree is not None
        return nearest_leaf(matrix, LeafIndex(**self.tree["index"]))

    def label(self, rows: Rows) -> Blocks[Assignment]:
        """Label all rows, and hold the result."""
        return rows.blocks.map(_nearest, self).hold()


def _nearest(matrix: Matrix, partition: Partition) -> Assignment:
    return partition.nearest(matrix)


def _by_leaf(matrix: Matrix, leaves: NDArray[np.int32], partition: Partition) -> Assignment:
    assert partition.tree is not None
    labels = partition.tree["leaf_clusters"][leaves]
    return labels, distances_to_own(matrix, labels, partition.centres, partition.metric)


@dataclass(frozen=True)
class Clustering:
    partition: Partition
    assignment: Blocks[Assignment]
    facts: Json  # For the summary.
    # With --fit-sample, the sampled rows of positive weight in each cluster.
    sample_sizes: NDArray[np.int64] | None = None

    @property
    def k(self) -> int:
        return len(self.partition.centres)

    @property
    def labels(self) -> Blocks[NDArray[np.int32]]:
        return self.assignment.map(itemgetter(0))


def find_clusters(
    rows: Rows,
    metric: Metric,
    settings: ClusterSettings,
    k: int | None,
    start_for: Callable[[int], Centres] | None,
    checkpoints: Checkpoints,
) -> Clustering:
    """Cluster by the job's method. `start_for(k)` replaces the default start of K-Means."""
    fitted = rows
    if settings.fit_sample and settings.fit_sample < rows.count:
        sample_seed = derive_seed(settings.seed, "fit-sample")
        matrix, _, weights = sample_rows(rows, settings.fit_sample, sample_seed)
        fitted = Rows.of(matrix, weights)
    if settings.method == "kmeans":
        assert k is not None
        clustering = _kmeans(fitted, metric, settings, k, start_for, checkpoints)
    else:
        clustering = _hierarchy(fitted, metric, settings, k)
    if fitted is rows:
        return clustering
    labels = np.concatenate(clustering.labels.gather())
    sizes = np.bincount(labels if weights is None else labels[weights > 0], minlength=clustering.k)
    return replace(clustering, assignment=clustering.partition.label(rows), sample_sizes=sizes)


def settle_k(features: Features, settings: ClusterSettings) -> tuple[int | None, Json]:
    """Return the number of clusters to fit and, if it was chosen here, the evidence."""
    rows = features.rows
    least, most = (1, None) if settings.k in (None, "auto") else span_of(settings.k)
    if not rows.count:
        raise InputError("The input has no usable rows. Check the path and the columns.")
    if features.reasons is None and settings.k and least >= rows.count:
        return rows.count, {}  # Each distinct row stands for many, and gets a cluster.
    if least > rows.count:
        raise InputError(f"k={least:,} is more than the {rows.count:,} usable rows. Lower k.")
    if not isinstance(settings.k, str):
        return settings.k, {}
    from daskcluster.cluster.choose_k import search_k
    from daskcluster.cluster.k_candidates import MOST_AUTO

    candidates = range(least, most + 1) if most else None
    choice = search_k(
        rows,
        candidates,
        metric=features.encoder.metric,
        seed=settings.seed,
        method=settings.method,
        most_auto=min(settings.fit_sample or MOST_AUTO, MOST_AUTO),
    )
    return choice.k, {"choice_of_k": choice._asdict()}


def _kmeans(
    rows: Rows,
    metric: Metric,
    settings: ClusterSettings,
    k: int,
    start_for: Callable[[int], Centres] | None,
    checkpoints: Checkpoints,
) -> Clustering:
    resume = checkpoints.load()
    fit = fit_kmeans(
        rows,
        k,
        metric=metric,
        seed=settings.seed,
        init=(resume.centres if resume else start_for(k)) if start_for else "auto",
        max_iter=settings.max_iter,
        resume=resume,
        on_checkpoint=checkpoints.save,
    )
    facts: dict[str, Any] = {
        "passes": fit.passes,
        "converged": fit.converged,
        "inertia_by_pass": fit.inertia_history,
    }
    if resume:
        facts["resumed_at_pass"] = resume.passes
    return Clustering(Partition(fit.centres, metric), fit.assignment, facts)


def _hierarchy(rows: Rows, metric: Metric, settings: ClusterSettings, k: int | None) -> Clustering:
    from daskcluster.cluster.hierarchy import fit_hierarchy

    topics = isinstance(settings, TextSettings) and metric == "cosine"
    # Topics have unit length, so Euclidean distance orders them as cosine does.
    by_centres = topics and settings.method in ("ward", "centroid", "median")
    hierarchy = fit_hierarchy(
        rows,
        method=settings.method,
        metric="euclidean" if by_centres else metric,
        k=k,
        cut_distance=settings.cut_distance,
        seed=settings.seed,
        topics=topics,
    )
    clusters = hierarchy.leaf_clusters
    labels = hierarchy.leaf_of_row.map(_cluster_of_leaf, clusters)
    centres, _ = centres_of(rows, labels, int(clusters.max()) + 1, metric)
    tree = {
        "linkage": hierarchy.linkage,
        "leaf_clusters": clusters,
        "leaf_weights": hierarchy.leaf_weights,
        "index": hierarchy.leaf_index._asdict(),
    }
    partition = Partition(centres, metric, tree)
    assignment = rows.blocks.map(_by_leaf, hierarchy.leaf_of_row, partition).hold()
    about = {"exact": hierarchy.exact, "leaves": len(clusters), "cut": hierarchy.cut_height}
    return Clustering(partition, assignment, {"hierarchy": about})


def _cluster_of_leaf(leaves: NDArray[np.int32], clusters: NDArray[np.int32]) -> NDArray[np.int32]:
    return clusters[leaves]
