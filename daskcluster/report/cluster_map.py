"""The map: a sample of rows and the centres, in two dimensions and a third."""

import numpy as np
import scipy.sparse as sp

from daskcluster.report.geometry import Array, Scene, rounded
from daskcluster.report.layout import Layout, neighbour_map, projection
from daskcluster.report.words import Json

# Petroff's ten colours, which stay distinct with the common kinds of colour blindness
# (arXiv:2107.02681).
PALETTE = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)
SHAPES = ("circle", "square", "triangle", "diamond")
_FIRST_SHAPES = (0, 1, 2, 3, 3, 1, 0, 2, 2, 1)  # Of each colour. Like colours get unlike shapes.
_FAITHFUL_SHARE = 0.8  # Of the centres' spread, which a projection must show.
_FEW_CLUSTERS = 3  # So many centres always lie in a plane.
_REGION_CELLS = 320, 240
_MARGIN = 0.06
_CAPTIONS = {
    "axes": "The features themselves.",
    "projection": "The first two principal components. Clusters that overlap here may be apart "
    "in other directions.",
    "neighbours": "Like rows lie together. The gaps are not to scale, and may look wider than they "
    "are.",
}


def draw_map(scene: Scene, features: Json, *, may_arrange: bool, with_rows: bool) -> Json:
    """Return the map's data. `features` may give `axes` or `names`, as a summary does."""
    narrow = scene.matrix.shape[1] <= 2 and not sp.issparse(scene.matrix)
    if narrow and scene.metric == "euclidean":
        return _on_real_axes(scene, features, with_rows)
    arrange = may_arrange and len(scene.centres) > _FEW_CLUSTERS
    if not (arrange and sp.issparse(scene.matrix)):
        layout, shares, in_plane = projection(scene)
        if not arrange or in_plane >= _FAITHFUL_SHARE:
            shares *= sum(features.get("explained_variance_ratio", [1]))
            axes = [f"component {n} ({share:.1%} of variance)" for n, share in enumerate(shares, 1)]
            return _map("projection", scene, layout, axes, with_rows)
    return _map("neighbours", scene, neighbour_map(scene), None, with_rows)


def _map(style: str, scene: Scene, layout: Layout, axes: list[str] | None, with_rows: bool) -> Json:
    rows = layout.rows if with_rows else layout.rows[:0]
    places = np.vstack([layout.centres, rows]).astype(np.float64)
    low, high = places[:, :2].min(axis=0), places[:, :2].max(axis=0)
    margin = np.where(high > low, high - low, np.abs(low) + 1) * _MARGIN * (1 if with_rows else 4)
    k, coordinates = len(layout.centres), dict(zip("xyz", map(rounded, places.T), strict=True))
    return {
        "style": style,
        "caption": _CAPTIONS[style],
        "axes": axes,
        "extent": np.column_stack([low - margin, high + margin]).tolist(),
        "centres": {axis: values[:k] for axis, values in coordinates.items()},
        "points": {axis: values[k:] for axis, values in coordinates.items()}
        | {"cluster": scene.labels[: len(rows)].tolist()},
        **_markers(layout.centres[:, :2] / margin),
    }


def _on_real_axes(scene: Scene, features: Json, with_rows: bool) -> Json:
    width = scene.matrix.shape[1]
    units = features.get("axes", {})
    offset, scale = np.array(units.get("offset", 0.0)), np.array(units.get("scale", 1.0))
    names = units.get("names") or features.get("names") or ["feature 1", "feature 2"][:width]
    rows, centres = (
        np.pad(values * scale + offset, ((0, 0), (0, 3 - width)))
        for values in (scene.matrix, scene.centres)
    )
    if width == 1:
        rows[:, 1] = np.random.default_rng(0).uniform(-1, 1, len(rows))
    axes = [*names, "spread out to show the rows"][:2]
    drawn = _map("axes", scene, Layout(rows, centres), axes, with_rows)
    grid = (_grid_over(drawn["extent"])[:, :width] - offset) / scale
    regions = _as_runs(scene.predict(grid.astype(scene.matrix.dtype)))
    shading = " The shading shows which cluster a new row would join."
    return drawn | {"regions": regions, "caption": drawn["caption"] + shading}


def _grid_over(extent: list[list[float]]) -> Array:
    """Return the middles of the cells of the regions, row by row from the bottom."""
    middles = (
        low + (high - low) * (np.arange(cells) + 0.5) / cells
        for (low, high), cells in zip(extent, _REGION_CELLS, strict=True)
    )
    return np.column_stack([axis.ravel() for axis in np.meshgrid(*middles)])


def _as_runs(labels: Array) -> Json:
    """Return the cells' labels as runs of one cluster. -1 marks the borders."""
    cells = labels.reshape(_REGION_CELLS[::-1])
    across, up = (np.diff(cells, axis=axis, prepend=cells.take([0], axis)) for axis in (1, 0))
    labels = np.where(across | up, -1, cells).ravel()
    starts = np.flatnonzero(np.diff(labels, prepend=-2))
    lengths = np.diff(starts, append=len(labels))
    return {"cells": _REGION_CELLS, "cluster": labels[starts].tolist(), "length": lengths.tolist()}


def _markers(places: Array) -> Json:
    """Give each cluster the colour that is farthest from it so far, so that neighbours differ.

    A colour takes the next shape each time that it is used again.
    """
    nearest_of_colour = np.full((len(PALETTE), len(places)), np.inf)
    colours, shapes, next_shape = [], [], list(_FIRST_SHAPES)
    for cluster, place in enumerate(places):
        colour = int(nearest_of_colour[:, cluster].argmax())
        gaps = np.hypot(*(places - place).T)
        np.minimum(nearest_of_colour[colour], gaps, out=nearest_of_colour[colour])
        colours.append(PALETTE[colour])
        shapes.append(SHAPES[next_shape[colour] % len(SHAPES)])
        next_shape[colour] += 1
    return {"colours": colours, "shapes": shapes}
