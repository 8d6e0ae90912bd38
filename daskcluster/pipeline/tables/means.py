"""Each cluster's means in the original units, what sets it apart, and a name from that."""

from collections import Counter
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.decomposition.moments import Floats, Moments, block_column_moments, merge_moments
from daskcluster.engine.blocks import add_up
from daskcluster.io.tables import Piece
from daskcluster.pipeline.kind import Json, Labelled
from daskcluster.pipeline.profiles import finite_sums
from daskcluster.pipeline.redaction import attach_redacted, compute_means, compute_redacted_means
from daskcluster.pipeline.tables.encoder import TableEncoder
from daskcluster.pipeline.tables.reader import Reader, weights_of
from daskcluster.report.numbers import readable

_LONGEST_PROFILED_VECTOR = 32  # The single values of a longer one mean nothing to a reader.
_TRAITS_PER_SIDE = 4
_TRAITS_PER_NAME = 3
_NOTABLE = 0.3  # In deviations of the column over all rows.

# By cluster, the sums, weights and numbers of cells; and the moments of all rows.
type Totals = tuple[Floats, Floats, Floats, Moments]


def describe_means(labelled: Labelled, encoder: TableEncoder, weight: str | None) -> list[Json]:
    """Return each centre's `name`, `means` and `distinctive` features, in both variants."""
    k, reader = len(labelled.centres), _profiled(encoder.reader)
    if not reader.columns:
        return [{"name": "", "means": {}, "distinctive": []} for _ in range(k)]
    (means, redacted), deviation = _measure(labelled, encoder, reader, weight)
    full = _describe_clusters(means, deviation, reader.names)
    if np.array_equal(means, redacted, equal_nan=True):
        return full
    variants = _describe_clusters(redacted, deviation, reader.names)
    for index in np.flatnonzero(np.isnan(redacted[:-1]).all(axis=1)):
        variants[index]["name"] = ""  # With no mean to show, it is not known to be near average.
    return list(map(attach_redacted, full, variants, strict=True))


def _describe_clusters(all_means: Floats, deviation: Floats, names: list[str]) -> list[Json]:
    """`all_means` has a row for each cluster, then one for all rows."""
    means, overall = all_means[:-1], all_means[-1]
    scores = np.nan_to_num((means - overall) / deviation)
    traits = [
        [
            {
                "column": names[at],
                "mean": float(own[at]),
                "overall": float(overall[at]),
                "z": float(z[at]),
            }
            for at in _strongest(z)
        ]
        for own, z in zip(means, scores, strict=True)
    ]
    values = np.where(np.isnan(means), None, means).tolist()  # type: ignore[call-overload]
    return [
        {"name": name, "means": dict(zip(names, own, strict=True)), "distinctive": distinctive}
        for name, own, distinctive in zip(names_from(traits), values, traits, strict=True)
    ]


def _strongest(scores: Floats) -> list[int]:
    """Return the columns that lie furthest above and below the whole, furthest first."""
    scores = scores.round(9)  # So that equal scores keep their order in any layout.
    order = np.argsort(-np.abs(scores), kind="stable")
    above, below = (np.flatnonzero(sign * scores[order] > 0)[:_TRAITS_PER_SIDE] for sign in (1, -1))
    return list(order[np.union1d(above, below)])


def _profiled(reader: Reader) -> Reader:
    spans = [length or 1 for length in reader.lengths]
    kept = [span <= _LONGEST_PROFILED_VECTOR for span in spans]
    fill = None if reader.fill is None else reader.fill[np.repeat(kept, spans)]
    columns, lengths = compress(reader.columns, kept), compress(reader.lengths, kept)
    return Reader(list(columns), list(lengths), reader.dtype, fill)


def _measure(
    labelled: Labelled, encoder: TableEncoder, reader: Reader, weight: str | None
) -> tuple[Floats, Floats]:
    """Return the full and the redacted means, stacked, and the deviation over all rows."""
    k, rows = len(labelled.centres), labelled.features.rows
    origin: Any = 0.0
    factor: Any = 1.0
    if reverses := encoder.is_reversible and reader.columns == encoder.reader.columns:
        origin, factor = encoder.scaling
        parts = rows.blocks.map(_totals, labelled.labels, rows.weights_or_none, k, None)
    else:
        parts = labelled.pieces.map(_read_totals, labelled.input_labels, reader, weight, k)
    sums, weights, counts, moments = parts.reduce(_merge)
    deviation = moments.scale / factor
    variants = [compute_means(sums, weights), compute_redacted_means(sums, weights, counts)]
    means = np.stack(variants) / factor + origin
    if reverses and encoder.factor is not None:
        # Undoing the scaling leaves rounding error where a mean should be 0 or 3.
        step = 10.0 ** (13 - np.ceil(np.log10(deviation)))
        means = np.round(means * step) / step + 0.0
    return means, np.where(moments.constant, np.inf, deviation)


def _read_totals(
    piece: Piece, labels: NDArray[np.int32], reader: Reader, weight: str | None, k: int
) -> Totals:
    table = piece.read(list(dict.fromkeys([*reader.columns, *filter(None, [weight])])))
    placed = labels >= 0
    weights = None if weight is None else weights_of(table, weight)[placed]
    matrix = reader.matrix(table)
    return _totals(
        matrix if placed.all() else matrix[placed], labels[placed], weights, k, reader.fill
    )


def _totals(
    matrix: NDArray[Any],
    labels: NDArray[np.int32],
    weights: Floats | None,
    k: int,
    fill: Floats | None,
) -> Totals:
    """Means pass over the gaps that `fill` closed for the clustering."""
    sums, present = finite_sums(matrix, labels, weights, k)
    counts = present if weights is None else finite_sums(matrix, labels, np.sign(weights), k)[1]
    if fill is not None:
        matrix = np.where(np.isnan(matrix), fill, matrix)
    return sums, present, counts, block_column_moments(matrix, weights)


def _merge(parts: list[Totals]) -> Totals:
    sums, weights, counts = add_up([part[:3] for part in parts])
    return sums, weights, counts, merge_moments([part[3] for part in parts])


def names_from(traits: list[list[Json]]) -> list[str]:
    """Name each cluster by its strongest traits. Clusters that would share a name show values."""
    names = [_name(own, None) for own in traits]
    for digits in (3, 6, 12):
        uses = Counter(names)
        pairs = zip(names, traits, strict=True)
        names = [name if uses[name] == 1 else _name(own, digits) for name, own in pairs]
    return names


def _name(traits: list[Json], digits: int | None) -> str:
    """Say first what a cluster has much of, and then what it lacks."""
    least = max([_NOTABLE, *(abs(trait["z"]) / 2 for trait in traits)])
    high = [_label(trait, digits) for trait in traits if trait["z"] >= least]
    low = [_label(trait, digits) for trait in traits if trait["z"] <= -least]
    high = high[: _TRAITS_PER_NAME - bool(low)]
    sides = {"high": high, "low": low[: _TRAITS_PER_NAME - len(high)]}
    if high or low:
        return "; ".join(f"{side} {', '.join(labels)}" for side, labels in sides.items() if labels)
    return ", ".join(["near average", *(_label(trait, digits) for trait in traits[:2] if digits)])


def _label(trait: Json, digits: int | None) -> str:
    column = str(trait["column"])
    return f"{column} ({readable(trait['mean'], digits)})" if digits else column
