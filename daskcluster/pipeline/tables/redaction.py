"""`--no-examples`: removes single cells from the encoder of a table's model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.metrics.distances import unit_rows
from daskcluster.pipeline.clustering import Partition
from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.model import Model
from daskcluster.pipeline.tables.encoder import TableEncoder

_NEGLIGIBLE_SHIFT = 1e-9  # In scaled units. The origin of `--scale standard` is the mean already.


def ignore_sparse_features(model: Model, redacted: list[Json]) -> Model:
    """Give weight 0 to each feature that `--missing mean` filled from fewer than `MIN_ROWS` cells.

    The fill value, the origin and every centre would hold those cells. `redacted` is the
    model's descriptions without examples.
    """
    encoder = model.encoder
    assert isinstance(encoder, TableEncoder)
    if (fill := encoder.reader.fill) is None:
        return model
    ignored = _find_sparse_features(encoder.reader.names, fill, model.descriptions, redacted)
    if ignored.all() or not ignored.any():
        return model
    origin, factor = encoder.scaling if encoder.axes is None else (encoder.origin, None)
    encoder = replace(
        encoder,
        reader=replace(encoder.reader, fill=np.where(ignored, 0, fill)),
        origin=None if origin is None else np.where(ignored, 0, origin),
        factor=None if factor is None else np.where(ignored, 0, factor),
        axes=None if encoder.axes is None else np.where(ignored, 0, encoder.axes),
    )
    if encoder.axes is not None:
        return replace(model, encoder=encoder)
    partition = _transform_points(model.partition, lambda points: np.where(ignored, 0, points))
    return replace(model, encoder=encoder, partition=partition)


def _find_sparse_features(
    names: list[str], fill: NDArray[np.float64], full: list[Json], redacted: list[Json]
) -> NDArray[np.bool_]:
    """Mark the features with no redacted mean. Elements of long vectors have no means at all."""
    has_means = np.isin(names, list(full[0]["means"]))
    means, published = (
        np.array([[own["means"].get(name) for name in names] for own in descriptions], float)
        for descriptions in (full, redacted)
    )
    if not np.isnan(published).all():
        return np.asarray(has_means & np.isnan(published).all(axis=0))
    # With every mean withheld: one or two cells give as few clusters a mean, averaging `fill`.
    counts = np.count_nonzero(~np.isnan(means), axis=0)
    is_few = (counts == 1) | ((counts == 2) & (len(full) > 2))
    return np.asarray(is_few & np.isclose(np.nansum(means, axis=0), counts * fill))


def recentre_features(model: Model) -> Model:
    """Move the origin to the mean of the centres. A minimum or a median is one row's cell.

    Euclidean distances do not depend on the origin; cosines do, so their origin stays.
    """
    encoder, sizes = model.encoder, model.training.sizes
    assert isinstance(encoder, TableEncoder)
    if encoder.cosine or encoder.factor is None:
        return model
    origin, factor = encoder.scaling
    shift = np.where(origin == 0, 0, sizes / sizes.sum() @ model.partition.centres)
    if np.abs(shift).max() < _NEGLIGIBLE_SHIFT:
        return model
    encoder = replace(encoder, origin=origin + shift / np.where(factor, factor, 1))
    partition = _transform_points(model.partition, lambda points: points - shift)
    return replace(model, encoder=encoder, partition=partition)


def _transform_points(
    partition: Partition, transform: Callable[[NDArray[Any]], NDArray[Any]]
) -> Partition:
    """Apply `transform` to the centres, and to the leaves of a hierarchy."""
    centres, tree = transform(partition.centres).astype(partition.centres.dtype), partition.tree
    if tree is not None:
        leaves = tree["index"]["leaves"]
        tree = tree | {"index": tree["index"] | {"leaves": transform(leaves).astype(leaves.dtype)}}
    centres = unit_rows(centres) if partition.metric == "cosine" else centres
    return replace(partition, centres=centres, tree=tree)
