"""Rows and centres in space."""

import textwrap
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from daskcluster.cluster.nearest import nearest_centres
from daskcluster.errors import InputError
from daskcluster.plot.figures import INK, Destination, literal, panels
from daskcluster.plot.sources import Fit, as_result, fitted, numbered, pictured
from daskcluster.report.charts import label_of
from daskcluster.report.cluster_map import draw_map
from daskcluster.report.geometry import Scene
from daskcluster.report.pictures import CLUSTERS_IN_CHART, largest
from daskcluster.report.words import Json

_SIZE = 9, 6
_MARKERS = {"circle": "o", "square": "s", "triangle": "^", "diamond": "D"}
_AREAS = {"circle": 1.3, "square": 1, "triangle": 2, "diamond": 1}  # For equal ink.
_IN_DEPTH = {"projection": "3d", "computed_zorder": False}  # Rows must not hide the centres.
_PASSES_SHOWN = 6


def scatter(
    source: Any, X: Any = None, *, dimensions: Literal[2, 3] = 2, save: Destination = None
) -> Figure:
    """Draw a sample of the rows with the centres: of a result, or of an estimator and `X`."""
    if dimensions not in (2, 3):
        raise InputError(f"dimensions is {dimensions!r}. Give 2 or 3.")
    drawn, clusters = map_of(source, X)
    if dimensions == 3 and len(drawn["axes"] or "xyz") < 3:
        raise InputError("The rows have fewer than three features. Use dimensions=2.")
    with panels(1, _SIZE, save, **(_IN_DEPTH if dimensions == 3 else {})) as (figure, [ax]):
        _draw_map(ax, drawn, clusters, "xyz"[:dimensions])
        _draw_key(figure, drawn, clusters)
        if drawn["style"] == "neighbours":
            ax.set_title(textwrap.fill(drawn["caption"], 110), size="small")
    return figure


def decision_regions(source: Any, X: Any = None, *, save: Destination = None) -> Figure:
    """Shade the plane of two features by the cluster that a new row would join."""
    drawn, clusters = map_of(source, X)
    if "regions" not in drawn:
        raise InputError(
            "Decision regions need one or two features, and Euclidean distance. "
            "Reduce the rows to two, as --pca 2 does, or use scatter."
        )
    regions = drawn["regions"]
    cells = np.repeat(regions["cluster"], regions["length"]).reshape(regions["cells"][::-1])
    shades = to_rgba_array([*drawn["colours"], INK], alpha=0.18)[cells]
    with panels(1, _SIZE, save) as (figure, [ax]):
        ax.imshow(shades, origin="lower", extent=np.ravel(drawn["extent"]), aspect="auto")
        _draw_map(ax, drawn, clusters, "xy")
        _draw_key(figure, drawn, clusters)
    return figure


def iterations(model: Any, X: Any, *, save: Destination = None) -> Figure:
    """Draw the centres of a `KMeans` after each pass, and the way that they came."""
    if not len(history := getattr(model, "cluster_centers_history_", ())):
        raise InputError(
            "There are no centres by pass. Give a fitted daskcluster.KMeans whose centres hold at "
            "most 65,536 numbers, or use inertia."
        )
    fit, inertias = Fit.of(model, X), fitted(model, "inertia_history_", "KMeans")
    scene, k = fit.scene, fit.k
    # As centres of one scene, those of every pass are projected alike.
    every_pass = replace(scene, centres=np.vstack(history).astype(scene.centres.dtype))
    drawn = _map_of_scene(every_pass, fit, may_arrange=False)
    trails = [np.reshape(drawn["centres"][axis], (len(history), k)) for axis in "xy"]
    last = _map_of_scene(scene, fit, may_arrange=False)
    shown = range(len(history))
    if len(history) > _PASSES_SHOWN:  # Most of the movement comes early.
        spread = np.geomspace(1, len(history) - _PASSES_SHOWN + 1, _PASSES_SHOWN).round() - 1
        shown = (spread.astype(int) + np.arange(_PASSES_SHOWN)).tolist()
    with panels(len(shown), (4, 3.4), save) as (figure, axes):
        for ax, at in zip(axes, shown, strict=True):
            labels, _ = nearest_centres(scene.matrix, history[at], model.metric)
            now = {
                "points": drawn["points"] | {"cluster": labels},
                "centres": {"x": trails[0][at], "y": trails[1][at]},
                "colours": last["colours"],
                "shapes": last["shapes"],
            }
            _draw_map(ax, drawn | now, numbered(scene.sizes), "xy")
            ax.plot(trails[0][: at + 1], trails[1][: at + 1], color=INK, linewidth=1)
            ax.set_title(f"Pass {at + 1}, inertia {inertias[at]:.5g}")
    return figure


def map_of(source: Any, X: Any) -> tuple[Json, list[Json]]:
    """Return the map's data, and its clusters."""
    if result := as_result(source):
        pictures, clusters = pictured(result)
        return pictures["map"], clusters
    fit = Fit.of(source, X)
    return map_of_fit(fit), numbered(fit.scene.sizes)


def map_of_fit(fit: Fit) -> Json:
    """Return an estimator's map. With no verdict to go by, only sparse rows get a neighbour map."""
    return _map_of_scene(fit.scene, fit, may_arrange=fit.rows.sparse)


def _map_of_scene(scene: Scene, fit: Fit, *, may_arrange: bool) -> Json:
    return draw_map(scene, {"names": fit.names}, may_arrange=may_arrange, with_rows=True)


def _draw_map(ax: Any, drawn: Json, clusters: list[Json], dimensions: str) -> None:
    colours, sizes = to_rgba_array(drawn["colours"]), np.array([one["size"] for one in clusters])
    points, centres = (
        np.array([drawn[part][axis] for axis in dimensions]) for part in ("points", "centres")
    )
    labels, shapes = np.array(drawn["points"]["cluster"], int), np.array(drawn["shapes"])
    areas = np.full(len(sizes), min(50, 4000 / len(sizes)))
    if not len(labels):  # Then a centre's area shows its cluster's size.
        areas = areas * 14 * sizes / max(sizes.max(), 1)
    dot = np.clip(20_000 / (len(labels) or 1), 4, 25)
    dots = {"alpha": 0.75, "linewidths": 0}
    rings = {"edgecolors": INK, "linewidths": min(1, 40 / len(sizes)), "alpha": 1, "zorder": 3}
    for shape in dict.fromkeys(drawn["shapes"]):
        own, ink = shapes == shape, _AREAS[shape]
        rows = own[labels]
        form = {"marker": _MARKERS[shape]} | ({"depthshade": False} if "z" in dimensions else {})
        ax.scatter(*points[:, rows], c=colours[labels[rows]], s=ink * dot, **form, **dots)
        ax.scatter(*centres[:, own], c=colours[own], s=ink * areas[own], **form, **rings)
    halo = {"path_effects": [withStroke(linewidth=3, foreground="w")], "weight": "bold"}
    for at in largest(sizes, CLUSTERS_IN_CHART):
        # The empty lines lift the id clear of a small centre.
        label = f"{clusters[at]['id']}" + "\n\n" * bool(len(labels))
        ax.text(*centres[:, at], label, ha="center", va="center", zorder=9, **halo)
    ax.set(xlim=drawn["extent"][0], ylim=drawn["extent"][1])
    if drawn["axes"]:
        names = zip(dimensions, drawn["axes"], strict=False)
        ax.set(**{f"{axis}label": literal(name) for axis, name in names})
    else:
        ax.set(**{f"{axis}ticks": [] for axis in dimensions})
        ax.spines[:].set_visible(False)


def _draw_key(figure: Figure, drawn: Json, clusters: list[Json]) -> None:
    """Names go beside the map, where they hide neither rows nor each other."""
    named = largest([cluster["size"] for cluster in clusters], CLUSTERS_IN_CHART)
    if any(cluster["name"] for cluster in clusters):
        markers = [
            Line2D([], [], color=drawn["colours"][at], marker=_MARKERS[drawn["shapes"][at]], ls="")
            for at in named
        ]
        names = [literal(label_of(clusters[at])) for at in named]
        style = {"frameon": False, "fontsize": "small", "labelspacing": min(1, 12 / len(named))}
        figure.legend(markers, names, loc="outside right center", **style)
