"""`--no-examples`: removes from a model whatever rests on fewer than `MIN_ROWS` rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.cluster.nearest import nearest_centres
from daskcluster.errors import InputError
from daskcluster.metrics.distances import unit_rows
from daskcluster.pipeline.clustering import Partition
from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.model import Model
from daskcluster.pipeline.redaction import MIN_ROWS, Redaction
from daskcluster.pipeline.tallies import Tallies

type Indices = NDArray[np.intp]

_BLANK_FIELDS: Json = {
    "terms": [],
    "term_scores": [],
    "distinctive": [],
    "rgb": [128, 128, 128],
    "hex": "#808080",
}


def get_support(model: Model) -> NDArray[np.int64]:
    """Return the number of rows, or pixels, that each centre was fitted to."""
    return model.redaction.support if model.redaction else model.training.sizes


def has_unknown_support(model: Model) -> bool:
    """Say whether a model was stored without the row counts behind its terms and means."""
    return model.redaction is None and model.kind != "image"


def check_redactable(model: Model) -> None:
    """Refuse a model of so few training rows that even its scaling reveals them."""
    if (row_count := get_support(model).sum()) < MIN_ROWS:
        raise InputError(
            f"--no-examples needs a model of at least {MIN_ROWS} usable rows, and this one has "
            f"{row_count}. Fit it to more rows, or leave the option out."
        )


def redact_descriptions(model: Model) -> list[Json]:
    """Return each centre's description as `--no-examples` shows it."""
    overrides = model.redaction.overrides if model.redaction else [{}] * len(model.descriptions)
    withheld = (get_support(model) < MIN_ROWS) | has_unknown_support(model)
    return [
        _blank_description(description, cluster_id) if is_withheld else description | override
        for description, override, cluster_id, is_withheld in zip(
            model.descriptions, overrides, model.identities.ids, withheld, strict=True
        )
    ]


def _blank_description(description: Json, cluster_id: int) -> Json:
    means = dict.fromkeys(description.get("means", ()))
    blank = _BLANK_FIELDS | {"name": f"cluster {cluster_id}", "means": means}
    return {key: blank[key] for key in description}


def redact_model(model: Model) -> Model:
    """Return the model without its small clusters, in the same feature space."""
    descriptions = redact_descriptions(model)
    if model.kind == "table":
        from daskcluster.pipeline.tables.redaction import ignore_sparse_features

        model = ignore_sparse_features(model, descriptions)
    partition, support = model.partition, get_support(model)
    kept = np.flatnonzero(support >= MIN_ROWS)
    centres = partition.centres[kept]
    if not len(kept):  # A model needs a centre, so the largest cluster takes the overall mean.
        kept = support.argmax(keepdims=True)
        centres = (support / support.sum()).astype(centres.dtype)[None] @ partition.centres
        centres = unit_rows(centres) if partition.metric == "cosine" else centres
    # Each removed centre maps to the kept one that will take its rows.
    removed = np.setdiff1d(np.arange(len(support)), kept)
    targets, distances = np.empty(len(support), np.intp), np.zeros(len(support))
    targets[kept] = np.arange(len(kept))
    if len(removed):
        nearest = nearest_centres(partition.centres[removed], centres, partition.metric)
        targets[removed], distances[removed] = nearest
    if tree := partition.tree:
        linkage = _redact_linkage(tree["linkage"], tree["leaf_weights"], int(support.sum()))
        tree = _pool_leaves(tree, targets, support >= MIN_ROWS) | {"linkage": linkage}
    return replace(
        model,
        partition=Partition(centres, partition.metric, tree),
        identities=replace(model.identities, ids=model.identities.ids[kept]),
        training=_merge_tallies(model.training, kept, targets, distances),
        descriptions=[descriptions[index] for index in kept],
        redaction=Redaction([{}] * len(kept), np.bincount(targets, support).astype(np.int64)),
    )


def redact_encoder(model: Model) -> Model:
    """Return the model without the cells that its encoder holds. Every row keeps its label."""
    if model.kind == "table":
        from daskcluster.pipeline.tables.redaction import recentre_features

        return recentre_features(model)
    if model.kind == "text":
        from daskcluster.pipeline.text.encoder import digest_rare_terms

        encoder = digest_rare_terms(model.encoder, int(model.training.rows.sum()))
        return replace(model, encoder=encoder)
    return model


def _merge_tallies(
    training: Tallies, kept: Indices, targets: Indices, distances: NDArray[np.float64]
) -> Tallies:
    """Count removed clusters' rows where they now go, so that they do not register as drift."""
    rows, sizes = (np.bincount(targets, counts).astype(np.int64) for counts in training[:2])
    totals = np.bincount(targets, training.sizes * np.maximum(training.mean_distance, distances))
    merged = Tallies._make(field[kept] for field in training)
    return merged._replace(rows=rows, sizes=sizes, mean_distance=totals / sizes.clip(1))


def _redact_linkage(
    linkage: NDArray[np.float64], leaf_weights: NDArray[np.float64], row_count: int
) -> NDArray[np.float64]:
    """Lower each merge with one or two rows to its higher child. Its height locates those rows."""
    is_exact = len(leaf_weights) >= row_count
    sizes = [1] * len(leaf_weights) if is_exact else leaf_weights.tolist()
    heights = [0.0] * len(leaf_weights)
    for (left, right), height in zip(linkage[:, :2].astype(int), linkage[:, 2], strict=True):
        is_small = min(sizes[left], sizes[right]) < MIN_ROWS
        heights.append(max(heights[left], heights[right]) if is_small else height)
        sizes.append(sizes[left] + sizes[right])
    return np.column_stack([linkage[:, :2], heights[len(leaf_weights) :], linkage[:, 3]])


def _pool_leaves(tree: Json, targets: Indices, is_kept: NDArray[np.bool_]) -> Json:
    """A hierarchy's leaves may be single rows. Replace each with the mean of a few neighbours."""
    leaves, clusters = tree["index"]["leaves"].copy(), tree["leaf_clusters"]
    new_clusters = targets[clusters].astype(clusters.dtype)
    for cluster in np.unique(new_clusters):
        members = np.flatnonzero(new_clusters == cluster)
        kept = members[is_kept[clusters[members]]]
        for group in _split_into_groups(leaves, kept if len(kept) else members):
            leaves[group] = leaves[group].mean(axis=0)
        if len(kept):  # The linkage refers to every leaf, so a removed one becomes a duplicate.
            leaves[np.setdiff1d(members, kept)] = leaves[kept[0]]
    return tree | {"index": tree["index"] | {"leaves": leaves}, "leaf_clusters": new_clusters}


def _split_into_groups(points: NDArray[Any], members: Indices) -> Iterator[Indices]:
    """Halve `members` along the column of highest variance, down to `MIN_ROWS` in a half."""
    if len(members) < 2 * MIN_ROWS:
        yield members
        return
    split_column = points[members].var(axis=0).argmax()
    for half in np.array_split(
        members[np.argsort(points[members, split_column], kind="stable")], 2
    ):
        yield from _split_into_groups(points, half)
