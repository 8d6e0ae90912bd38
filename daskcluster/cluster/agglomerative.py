"""The scikit-learn estimator for hierarchical clustering."""

import math
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from dask.base import is_dask_collection
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin

from daskcluster.cluster.hierarchy import LeafIndex, check_linkage, fit_hierarchy, nearest_leaf
from daskcluster.engine.estimator import seed_from, validated
from daskcluster.engine.inputs import as_rows, map_like_input
from daskcluster.engine.rows import Matrix, stack
from daskcluster.errors import InputError
from daskcluster.metrics.distances import Floats
from daskcluster.metrics.labels import Labels

_LABELLED_AT_ONCE = 2**15  # Rows enough to repay laying out the leaves.


class AgglomerativeClustering(ClusterMixin, BaseEstimator):
    """Hierarchical clustering with any of SciPy's seven linkages, on any number of rows.

    Up to `max_leaves` rows are linked exactly; more are first grouped into that many
    micro-clusters, and `exact_` is False. `linkage_matrix_` is the tree in SciPy's format, and
    `leaf_labels_` each row's leaf. The whole tree and its heights are always computed, whatever
    `compute_full_tree` and `compute_distances` say.

    `children_`, `distances_` and `n_leaves_` describe a tree over all samples, as in scikit-learn.
    The samples of one micro-cluster merge first, at distance 0.
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: str = "euclidean",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_full_tree: bool | str = "auto",
        compute_distances: bool = False,
        max_leaves: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_full_tree = compute_full_tree
        self.compute_distances = compute_distances
        self.max_leaves = max_leaves
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree and cut it. For Dask input, `labels_` is a Dask array."""
        self._check_parameters()
        rows = as_rows(validated(self, X, reset=True))
        threshold = self.distance_threshold
        tree = fit_hierarchy(
            rows,
            method=self.linkage,
            metric=self.metric,
            k=self.n_clusters,
            # scikit-learn merges below the threshold, and SciPy up to it.
            cut_distance=None if threshold is None else math.nextafter(threshold, 0),
            seed=seed_from(self.random_state),
            max_leaves=self.max_leaves,
        )
        labels = tree.leaf_of_row.map(_clusters_of_leaves, tree.leaf_clusters)
        self.labels_, self.leaf_labels_ = (
            blocks.to_dask(rows.sizes, np.empty(0, np.int32))
            if is_dask_collection(X)
            else stack(blocks.gather())
            for blocks in (labels, tree.leaf_of_row)
        )
        self.linkage_matrix_, self.exact_ = tree.linkage, tree.exact
        for name in ("children_", "distances_"):  # Cached from an earlier fit.
            self.__dict__.pop(name, None)
        self.n_clusters_ = int(tree.leaf_clusters.max()) + 1
        self.n_leaves_, self.n_connected_components_ = rows.count, 1
        self._leaf_index, self._leaf_clusters = tree.leaf_index, tree.leaf_clusters
        return self

    @cached_property
    def children_(self) -> NDArray[np.intp]:
        """The two nodes of each merge, shape (n_samples - 1, 2). Built in memory at first use."""
        return _expand_to_samples(self.linkage_matrix_, np.asarray(self.leaf_labels_))

    @cached_property
    def distances_(self) -> Floats:
        """The height of each merge in `children_`."""
        heights = self.linkage_matrix_[:, 2]
        return np.pad(heights, (self.n_leaves_ - 1 - len(heights), 0))

    def predict(self, X: Any) -> Any:
        """Give each row the cluster of its nearest leaf."""
        data = validated(self, X, reset=False)
        leaves = self._leaf_index, self._leaf_clusters
        return map_like_input(data, _clusters_of_rows, *leaves, least_rows=_LABELLED_AT_ONCE)

    def _check_parameters(self) -> None:
        check_linkage(self.linkage, self.metric)
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise InputError("Set exactly one of n_clusters and distance_threshold to None.")
        for name, kind, least in (
            ("n_clusters", Integral, 1),
            ("max_leaves", Integral, 2),
            ("distance_threshold", Real, 0),
        ):
            value: Any = getattr(self, name)
            if value is not None and not (isinstance(value, kind) and float(value) >= least):
                wanted = "a whole number" if kind is Integral else "a number"
                raise InputError(f"{name} is {value!r}. Give {wanted} of {least} or more, or None.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags


def _expand_to_samples(linkage: Floats, leaf_labels: Labels) -> NDArray[np.intp]:
    """Return the merges of `linkage`, preceded by a balanced subtree for each leaf's samples.

    A leaf of m samples has a queue of 2m - 1 nodes: its samples, then its merges. Merge j joins
    entries 2j and 2j + 1, and the last entry is the subtree's root.
    """
    sample_count, sizes = len(leaf_labels), np.bincount(leaf_labels)
    inner_merge_count = sample_count - len(sizes)
    merge_leaves = np.repeat(np.arange(len(sizes)), sizes - 1)
    queues = np.argsort(np.concatenate([leaf_labels, merge_leaves]), kind="stable")
    root_indices = np.cumsum(2 * sizes - 1) - 1
    inner_merges = np.delete(queues, root_indices).reshape(-1, 2)
    outer_nodes = sample_count + inner_merge_count + np.arange(len(linkage))
    node_ids = np.concatenate([queues[root_indices], outer_nodes])
    return np.concatenate([inner_merges, np.sort(node_ids[linkage[:, :2].astype(np.intp)], axis=1)])


def _clusters_of_leaves(leaves: Labels, clusters: Labels) -> Labels:
    return clusters[leaves]


def _clusters_of_rows(block: Matrix, index: LeafIndex, clusters: Labels) -> Labels:
    return clusters[nearest_leaf(block, index)]
