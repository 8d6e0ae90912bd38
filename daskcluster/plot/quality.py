"""How good the clusters are, and how they relate to each other."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from daskcluster.cluster.hierarchy import height_of_cut
from daskcluster.errors import InputError
from daskcluster.metrics import agreement
from daskcluster.metrics.silhouette import estimate_silhouette
from daskcluster.plot.figures import INK, Destination, literal, panels
from daskcluster.plot.forms import draw_grid, draw_lines
from daskcluster.plot.maps import map_of_fit
from daskcluster.plot.sources import Fit, as_result, fitted, numbered, pictured, required
from daskcluster.report import charts, pictures
from daskcluster.report.cluster_map import PALETTE


def inertia(source: Any, *, save: Destination = None) -> Figure:
    """Draw the inertia after each pass, of a result or a `KMeans`."""
    if result := as_result(source):
        history = required(result.summary.get("inertia_by_pass"), "passes", "Use K-Means.")
    else:
        history = fitted(source, "inertia_history_", "KMeans")
    return draw_lines([charts.inertia_by_pass(history)], save)


def elbow(source: Any, *, save: Destination = None) -> Figure:
    """Draw inertia, silhouette and stability by k, of a result or of what `choose_k` returned."""
    if result := as_result(source):
        choice = result.summary.get("choice_of_k", {})
        required(choice, "choice of k", "Run it with -k auto, or a range such as -k 2..12.")
    else:
        choice = {key: fitted(source, key, "choose_k") for key in ("table", "k", "elbow")}
    return draw_lines(charts.choice_of_k(choice), save)


def silhouette(source: Any, X: Any = None, *, save: Destination = None) -> Figure:
    """Draw the silhouettes in each cluster: of a result, or of an estimator and `X`."""
    if result := as_result(source):
        stored, clusters = pictured(result)
        bands, colours = stored["silhouettes"], stored["map"]["colours"]
        reason = result.summary["silhouette"]["reason"]
    else:
        fit, metric = Fit.of(source, X), getattr(source, "metric", "euclidean")
        found = estimate_silhouette(fit.rows, fit.labels, fit.k, metric=metric, seed=0)
        bands = pictures.silhouettes(found.quantiles, fit.scene.sizes, found.value)
        clusters, colours = numbered(fit.scene.sizes), map_of_fit(fit)["colours"]
        reason = found.reason
    if bands is None:
        raise InputError(f"There is no silhouette to draw: {reason}")
    edges = np.cumsum([0, *bands["heights"]])
    with panels(1, (7, max(3.5, 1 + 0.24 * edges[-1])), save) as (figure, [ax]):
        for band, cluster in enumerate(bands["clusters"]):
            values = bands["quantiles"][band]
            levels = np.linspace(edges[band] + 0.05, edges[band + 1] - 0.05, len(values))
            ax.fill_betweenx(levels, values, color=colours[cluster], linewidth=0)
        names = [literal(charts.label_of(clusters[at])) for at in bands["clusters"]]
        ax.set_yticks((edges[:-1] + edges[1:]) / 2, names)
        ax.axvline(bands["mean"], color=INK, linestyle="--", linewidth=1)
        ax.set(title=f"Silhouette, mean {bands['mean']:.3f}", xlabel="silhouette")
        ax.set_ylim(edges[-1], 0)
    return figure


def dendrogram(source: Any, *, save: Destination = None) -> Figure:
    """Draw the top of the tree with its cut, of a result or an `AgglomerativeClustering`."""
    if result := as_result(source):
        stored, _ = pictured(result)
        tree, ids, colours = stored["dendrogram"], stored["ids"], stored["map"]["colours"]
    else:
        linkage = fitted(source, "linkage_matrix_", "AgglomerativeClustering")
        k, cut = source.n_clusters_, source.distance_threshold
        cut = height_of_cut(linkage, k) if cut is None else cut
        tree, ids = pictures.dendrogram(linkage, source._leaf_clusters, k, cut), range(k)
        colours = [PALETTE[at % len(PALETTE)] for at in ids]
    required(tree, "tree", "Run it with a linkage, such as --method ward.")
    leaves, colours = np.array(tree["leaf_clusters"]), [*colours, INK]
    named = pictures.largest(np.bincount(leaves + 1)[1:], pictures.CLUSTERS_IN_CHART)
    named = named[np.isin(named, leaves)]
    with panels(1, (9, 4), save) as (figure, [ax]):
        links = list(np.dstack([tree["x"], tree["y"]]))
        ax.add_collection(LineCollection(links, colors=[colours[c] for c in tree["link_clusters"]]))
        ax.scatter(range(len(leaves)), 0 * leaves, 12, [colours[c] for c in leaves], clip_on=False)
        if tree["cut"] is not None:
            ax.axhline(tree["cut"], color=INK, linestyle="--", linewidth=1, label="cut")
            ax.legend(frameon=False)
        middles = [np.flatnonzero(leaves == at).mean() for at in named]
        ax.set_xticks(middles, [ids[at] for at in named], size="small")
        title = f"The top {len(leaves)} branches of a tree with {tree['leaves']:,} leaves"
        ax.set(title=title, xlabel="cluster", ylabel="merge distance", ylim=(0, None))
    return figure


def crosstab(source: Any, truth: Any = None, *, save: Destination = None) -> Figure:
    """Draw clusters against classes: of a result, or of an estimator and its rows' `truth`."""
    if result := as_result(source):
        table = required(result.summary.get("crosstab"), "known classes", "Run it with --truth.")
        names = {cluster["id"]: charts.label_of(cluster) for cluster in result.clusters}
        return draw_grid(charts.crosstab(table, names), save)
    if truth is None:
        raise InputError("An estimator knows no classes. Pass those of its rows too, as truth.")
    frame = agreement.crosstab(fitted(source, "labels_", "KMeans"), truth)
    table = {"ids": [*frame.index], "classes": [*map(str, frame)], "counts": frame.to_numpy()}
    return draw_grid(charts.crosstab(table, {}), save)


def similarity(source: Any, X: Any = None, *, save: Destination = None) -> Figure:
    """Draw how alike the centres are: of a result, or of an estimator and `X`."""
    if result := as_result(source):
        stored, clusters = pictured(result)
        table = stored["similarity"]
    else:
        scene = Fit.of(source, X).scene
        table, clusters = pictures.similarity(scene), numbered(scene.sizes)
    required(table, "table of centres", "It takes three clusters or more.")
    return draw_grid(charts.similarity(table, clusters), save)
