"""Places rows and centres in space: on principal components, or beside their nearest neighbours."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from daskcluster.decomposition.svd import randomized_svd
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.kernels.embedding import lay_out
from daskcluster.metrics.distances import squared_norms, unit_rows
from daskcluster.metrics.similarity import cosine_similarity
from daskcluster.report.geometry import Array, Scene

_NEIGHBOURS = 12
_ROUNDS = 120
_PROFILE_WIDTH = 64
_START_RADIUS = 3.0


class Layout(NamedTuple):
    """Three coordinates each. The first two make the map."""

    rows: Array
    centres: Array


def projection(scene: Scene) -> tuple[Layout, Array, float]:
    """Return principal components, their shares of variance, and how well they show centres."""
    rows, centres = scene.rows, scene.centres
    if not rows.shape[0]:  # `assign` could place no row, so the centres are drawn alone.
        layout, shares, in_plane = projection(replace(scene, matrix=centres))
        return Layout(layout.rows[:0], layout.centres), shares, in_plane
    mean = np.asarray(rows.mean(axis=0, dtype=np.float64)).ravel().astype(rows.dtype)
    if not sp.issparse(rows):  # Subtracting first keeps the digits of data far from the origin.
        rows, centres, mean = rows - mean, centres - mean, np.zeros_like(mean)
    axes = _leading_axes(rows, mean)
    layout = Layout(rows @ axes.T - mean @ axes.T, (centres - mean) @ axes.T)
    variance = squared_norms(rows).mean() - squared_norms(mean[None])[0]
    between = squared_norms(centres - mean).sum()
    in_plane = squared_norms(layout.centres[:, :2]).sum() / between if between else 1.0
    shares = layout.rows.var(axis=0, dtype=np.float64) / (variance if variance > 0 else 1)
    return layout, shares, float(in_plane)


def _leading_axes(matrix: Matrix, mean: Array | None = None, count: int = 3) -> Array:
    """Return `count` axes, with zeros for any that the matrix is too narrow to have."""
    axes = randomized_svd(Rows.of(matrix), count, 0, mean=mean, n_iter=3)[1]
    return np.pad(axes, ((0, count - len(axes)), (0, 0)))


def neighbour_map(scene: Scene) -> Layout:
    """Put each row beside those whose distances to all the centres are most like its own.

    In many dimensions every linear projection piles clusters on top of each other. This one does
    not look at the labels to place a row, so clusters that shade into each other still do.
    """
    profiles = np.vstack(scene.squares)
    profiles -= profiles.mean(axis=1, keepdims=True)
    profiles -= profiles.mean(axis=0)
    if profiles.shape[1] > _PROFILE_WIDTH:
        profiles = profiles @ _leading_axes(profiles, count=_PROFILE_WIDTH).T
    profiles = unit_rows(profiles)
    graph = cosine_similarity(profiles, top_n=_NEIGHBOURS, include_self=False)
    places = np.ascontiguousarray(profiles @ _leading_axes(profiles).T, np.float32)
    places *= _START_RADIUS / (places.std() or 1)
    lay_out(graph.indptr, graph.indices, _ROUNDS, places)
    # Each centre is a point too, so a cluster with no row in the sample has a place.
    labels = np.concatenate([scene.labels, np.arange(len(scene.centres))])
    clusters = np.split(places[labels.argsort()], np.bincount(labels).cumsum()[:-1])
    return Layout(places[: len(scene.labels)], np.array([np.median(own, 0) for own in clusters]))
