"""What the clusters, and the axes of a reduction, are made of."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from daskcluster.cluster.distances import centres_of
from daskcluster.errors import InputError
from daskcluster.pipeline.text.terms import distinctive_terms
from daskcluster.plot.figures import INK, Destination, panels
from daskcluster.plot.forms import draw_bars, draw_lines
from daskcluster.plot.sources import Fit, as_result, fitted, numbered, required
from daskcluster.report import charts
from daskcluster.report.pictures import CLUSTERS_IN_CHART, largest
from daskcluster.report.words import Json

_PANELS = 24
_TRAITS = 8
_REDUCE = "Run it with --pca or --factors."


def top_terms(
    source: Any,
    vectorizer: Any = None,
    *,
    clusters: Sequence[int] | None = None,
    save: Destination = None,
) -> Figure:
    """Draw each cluster's terms: of a result, or of a `KMeans` and the vectorizer before it."""
    if result := as_result(source):
        found = result.clusters
        required(any(one.get("terms") for one in found), "terms", "Only text has them.")
    else:
        centres = fitted(source, "cluster_centers_", "KMeans")
        words = fitted(vectorizer, "get_feature_names_out", "vectorizer as well")()
        if len(words) != centres.shape[1]:
            raise InputError(
                f"The vectorizer has {len(words):,} terms and the centres have "
                f"{centres.shape[1]:,}. Give the one that made the fitted rows."
            )
        sizes = np.asarray(np.bincount(source.labels_, minlength=len(centres)))
        found = [
            cluster | {"terms": [*terms], "term_scores": [*terms.values()]}
            for cluster, terms in zip(
                numbered(sizes), distinctive_terms(centres, sizes, words), strict=True
            )
        ]
    return draw_bars(_by_cluster(charts.top_terms, found, clusters), "distinctiveness", save)


def profiles(
    source: Any, X: Any = None, *, clusters: Sequence[int] | None = None, save: Destination = None
) -> Figure:
    """Draw the means that set each cluster apart: of a result, or of an estimator and `X`."""
    if result := as_result(source):
        found = result.clusters
        has_means = any(one.get("distinctive") for one in found)
        required(has_means, "means that differ", "They come from a table's plain columns.")
    else:
        found = _with_traits(Fit.of(source, X), X)
    measure = "deviations from the mean of all rows"
    return draw_bars(_by_cluster(charts.profile, found, clusters), measure, save)


def _with_traits(fit: Fit, X: Any) -> list[Json]:
    from daskcluster.decomposition.standard_scaler import StandardScaler

    whole, names = StandardScaler(with_mean=False).fit(X), fit.names
    means, sizes = centres_of(fit.rows, fit.labels, fit.k, "euclidean")
    found, means_of_all = numbered(sizes), np.asarray(whole.mean_)
    for cluster, own in zip(found, means, strict=True):
        scores = (own - means_of_all) / whole.scale_
        cluster["distinctive"] = [
            {"column": names[at], "mean": own[at], "overall": means_of_all[at], "z": scores[at]}
            for at in largest(np.abs(scores), _TRAITS if cluster["size"] else 0)
        ]
    return found


def _by_cluster(
    chart_of: Callable[[Json], Json], found: list[Json], wanted: Sequence[int] | None
) -> list[Json]:
    by_id = {cluster["id"]: cluster for cluster in found}
    if wanted is None:
        wanted = [found[at]["id"] for at in largest([one["size"] for one in found], _PANELS)]
    if not len(wanted) or set(wanted) - set(by_id):
        raise InputError(f"clusters is {wanted!r}. Give ids from {min(by_id)} to {max(by_id)}.")
    return [
        chart_of(by_id[at]) | {"title": f"Cluster {charts.label_of(by_id[at])}"} for at in wanted
    ]


def scree(source: Any, *, save: Destination = None) -> Figure:
    """Draw the explained variance of a result, an `IncrementalPCA` or a `TruncatedSVD`."""
    if result := as_result(source):
        ratios = result.summary["features"].get("explained_variance_ratio")
        required(ratios, "components", _REDUCE)
    else:
        ratios = fitted(source, "explained_variance_ratio_", "IncrementalPCA")
    return draw_lines([charts.scree(ratios)], save)


def loadings(source: Any, *, save: Destination = None) -> Figure:
    """Draw the columns that make up the first components or factors of a result."""
    if not (result := as_result(source)):
        raise InputError("loadings takes a result. An estimator has them as components_.")
    features = result.summary["features"]
    required(features.get("loadings"), "components", _REDUCE)
    return draw_bars(charts.loadings(features), "loading", save)


def palette(source: Any, *, save: Destination = None) -> Figure:
    """Draw colours by their share: of a result, or those that `dominant_colors` returned."""
    if result := as_result(source):
        required("hex" in result.clusters[0], "colours", "Only `daskcluster image` finds them.")
        colours = [(cluster["hex"], cluster["share"]) for cluster in result.clusters]
    elif isinstance(source, Sequence):
        colours = [(colour.hex, colour.share) for colour in source]
    else:
        raise InputError("palette takes a result, or the colours from dominant_colors.")
    codes, shares = zip(*sorted(colours, key=lambda colour: -colour[1]), strict=True)
    with panels(1, (np.clip(1 + 0.6 * len(codes), 5, 12), 3.2), save) as (figure, [ax]):
        named = len(codes) <= CLUSTERS_IN_CHART
        ax.bar(range(len(codes)), shares, 0.9, color=codes, edgecolor=INK, linewidth=0.4 * named)
        ax.set_xticks(range(len(codes) * named), codes * named, rotation=45)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.set(title="Palette", ylabel="share of pixels")
    return figure
