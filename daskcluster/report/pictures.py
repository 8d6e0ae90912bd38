"""The data of the pictures that need more than a summary. The page and `plot` both draw these."""

from typing import Any

import numpy as np

from daskcluster.metrics.stratified import ranks_in_cluster
from daskcluster.report.geometry import Array, Scene, centre_table, chain_order, rounded
from daskcluster.report.words import Json

CLUSTERS_ON_MAP = 2000
CLUSTERS_IN_CHART = 40
_NEIGHBOURS = 5
_BORDERLINE_ROWS = 3
_DENDROGRAM_LEAVES = 48, 240


def largest(sizes: Any, most: int) -> Array:
    """Return the places of the `most` largest clusters, in their own order."""
    return np.sort(np.argsort(-np.asarray(sizes), kind="stable")[:most])


def nearest_clusters(scene: Scene) -> list[list[int]]:
    """Return the clusters nearest to each, the nearest first."""
    return list(scene.neighbours[:, :_NEIGHBOURS].tolist())


def borderline_rows(scene: Scene, typical: Array) -> list[list[list[int]]]:
    """Return for each cluster the sampled rows that came closest to another, with that other."""
    found: list[list[list[int]]] = [[] for _ in scene.centres]
    if len(scene.centres) > 1:
        rival, margin = scene.rivals()
        order = np.lexsort((margin, scene.labels))
        is_copy = (np.diff(margin[order], prepend=np.nan) == 0) & (
            np.diff(scene.labels[order], prepend=-1) == 0
        )
        order = order[~is_copy & ~typical[order]]
        labels = scene.labels[order]
        # Of a small cluster's few rows, the better half is not borderline.
        most = np.minimum(np.bincount(scene.labels) // 2, _BORDERLINE_ROWS)
        for row in order[ranks_in_cluster(labels) < most[labels]]:
            found[scene.labels[row]].append([int(row), int(rival[row])])
    return found


def similarity(scene: Scene) -> Json | None:
    """Return the table of the largest clusters' centres, with like ones side by side."""
    shown = largest(scene.sizes, CLUSTERS_IN_CHART)
    if len(shown) < 3:
        return None
    table, cosine = centre_table(scene.centres[shown], scene.metric), scene.metric == "cosine"
    order = chain_order(-table if cosine else table)
    return {
        "measure": "cosine similarity" if cosine else "distance",
        "clusters": shown[order].tolist(),
        "values": rounded(table[np.ix_(order, order)], 3),
    }


def silhouettes(quantiles: Array, sizes: Array, mean: float | None) -> Json | None:
    """Return the spread of the silhouette in each of the largest clusters, from high to low."""
    if mean is None:
        return None
    shown = largest(sizes, CLUSTERS_IN_CHART)
    shown = shown[~np.isnan(quantiles[shown]).any(axis=1)]
    if not len(shown):
        return None
    # A band is as tall as its cluster is large, but tall enough for a label.
    heights = np.maximum(sizes[shown] / sizes[shown].mean(), 0.7)
    return {
        "mean": mean,
        "clusters": shown.tolist(),
        "heights": heights.round(3).tolist(),
        "quantiles": quantiles[shown, ::-1].round(5).tolist(),
    }


def dendrogram(linkage: Array, leaf_clusters: Array, k: int, cut: float | None) -> Json | None:
    """Return the top of a tree. Links have four corners, and a cluster if they lie within one.

    Leaves are at x = 0, 1, 2 and so on. -1 stands for no single cluster.
    """
    from scipy.cluster import hierarchy

    if not len(linkage):
        return None
    count = len(linkage) + 1
    leaf_below = np.concatenate([np.arange(count), linkage[:, 0].astype(np.intp)])
    for _ in range(count.bit_length()):
        leaf_below = leaf_below[leaf_below]
    clusters = leaf_clusters[leaf_below]
    clusters[2 * count - k :] = -1
    shown = int(np.clip(3 * k, *_DENDROGRAM_LEAVES))
    top = hierarchy.dendrogram(linkage, shown, "lastp", no_plot=True, link_color_func=str)
    return {
        "x": ((np.array(top["icoord"]) - 5) / 10).round(3).tolist(),
        "y": rounded(np.array(top["dcoord"])),
        "link_clusters": [int(clusters[int(node)]) for node in top["color_list"]],
        "leaf_clusters": clusters[top["leaves"]].tolist(),
        "leaves": count,
        "cut": cut,
    }
