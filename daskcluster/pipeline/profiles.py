"""`--describe`: each cluster's mean, commonest values or terms in columns that are not features."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.rows import block_spans
from daskcluster.engine.sampling import derive_seed, row_draws
from daskcluster.errors import InputError
from daskcluster.io.arrays import text_array
from daskcluster.io.tables import Piece, TableSource
from daskcluster.metrics.dispersion import block_sums, cluster_sums, cluster_weights
from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.redaction import (
    MIN_ROWS,
    attach_redacted,
    compute_means,
    compute_redacted_means,
)
from daskcluster.pipeline.tables.numbers import floats, holds_numbers
from daskcluster.pipeline.text.columns import holds_text
from daskcluster.pipeline.text.terms import distinctive_terms, find_shared_terms, name_from

type Labels = NDArray[np.int32]
type Floats = NDArray[np.float64]

_VALUES_SHOWN = 5
_VALUES_COUNTED = 20  # The commonest in a cluster's sample are then counted in all of its rows.
_SAMPLE_ROWS = 30_000
_LEAST_ROWS_PER_CLUSTER = 50
_MOST_SAMPLE_ROWS = 100_000
_VALUE_BYTES = 2000  # Longer values count by their opening.
_MOST_TERMS = 20_000


def check_describable(source: TableSource, names: Sequence[str]) -> None:
    """Refuse a column that has neither a mean nor values to count."""
    for name in names:
        held = source.schema.field(name).type
        if not (holds_numbers(held) or holds_text(held) or _casts_to_text(held)):
            raise InputError(
                f"Column {name!r} holds {held}, which has no profile. "
                "Give --describe columns of numbers, categories or text."
            )


def _casts_to_text(column_type: pa.DataType) -> bool:
    return bool(pa.types.is_temporal(column_type) or pa.types.is_null(column_type))


def describe_columns(
    source: TableSource,
    names: Sequence[str],
    pieces: Blocks[Piece],
    input_labels: Blocks[Labels],
    k: int,
) -> list[dict[str, Json]]:
    """Return for each centre a profile of each column: its `mean`, `values` or `terms`.

    Each profile has both variants; see `select_variant`.
    """
    names = list(dict.fromkeys(names))
    numeric = [name for name in names if holds_numbers(source.schema.field(name).type)]
    others = [name for name in names if name not in numeric]
    profiles = _means(numeric, pieces, input_labels, k) if numeric else {}
    if others:
        profiles |= _values_or_terms(source, others, pieces, input_labels, k)
    return [{name: profiles[name][centre] for name in names} for centre in range(k)]


def name_from_profiles(profiles: dict[str, Json]) -> str:
    """Name a cluster by its terms, or else its commonest values. Means give no name."""
    terms = [term for profile in profiles.values() for term in profile.get("terms", [])]
    values = [profile["values"][0] for profile in profiles.values() if profile.get("values")]
    return name_from(terms) or ", ".join(f"{v['value']} ({v['share']:.0%})" for v in values[:3])


def finite_sums(
    matrix: NDArray[Any], labels: Labels, weights: Floats | None, k: int
) -> tuple[Floats, Floats]:
    """Return the sum and the weight of the finite values in each cluster and column."""
    sums, totals = block_sums(matrix, labels, weights, k, False)
    if np.isfinite(sums).all():
        return sums, np.repeat(totals[:, None], matrix.shape[1], axis=1)
    finite = np.isfinite(matrix)
    sums, _ = block_sums(np.where(finite, matrix, 0), labels, weights, k, False)
    return sums, block_sums(finite.astype(matrix.dtype), labels, weights, k, False)[0]


def _means(
    names: list[str], pieces: Blocks[Piece], labels: Blocks[Labels], k: int
) -> dict[str, list[Json]]:
    sums, counts = pieces.map(_column_sums, labels, names, k).reduce(add_up)
    full, redacted = compute_means(sums, counts), compute_redacted_means(sums, counts, counts)
    return {
        name: list(map(attach_redacted, _profile_means(own), _profile_means(other), strict=True))
        for name, own, other in zip(names, full.T, redacted.T, strict=True)
    }


def _profile_means(column: Floats) -> list[Json]:
    *means, overall = (None if math.isnan(mean) else mean for mean in column.tolist())
    return [{"mean": mean, "overall": overall} for mean in means]


def _column_sums(piece: Piece, labels: Labels, names: list[str], k: int) -> tuple[Floats, Floats]:
    matrix = np.column_stack([floats(column) for column in piece.read(names).columns])
    return finite_sums(matrix, labels, None, k)


def _values_or_terms(
    source: TableSource, names: list[str], pieces: Blocks[Piece], labels: Blocks[Labels], k: int
) -> dict[str, list[Json]]:
    """Both start from a sample of each cluster, so memory does not follow the distinct values."""
    sizes = labels.map(cluster_weights, None, k).reduce(add_up)
    each = min(max(_SAMPLE_ROWS / k, _LEAST_ROWS_PER_CLUSTER), _MOST_SAMPLE_ROWS / k)
    starts = Blocks.of(accumulate((piece.rows for piece in source.pieces[:-1]), initial=0))
    centres, *columns = pieces.map(_sample, labels, starts, names, each / sizes.clip(1)).reduce(
        add_up
    )
    profiles, candidates = {}, {}
    for name, values in zip(names, columns, strict=True):
        if _is_prose(values):
            profiles[name] = _terms(values, np.array(centres, np.int32), sizes)
        else:
            candidates[name] = _commonest(values, centres, k)
    if candidates:
        counts = pieces.map(_count_candidates, labels, candidates).reduce(add_up)
        for (name, pairs), found in zip(candidates.items(), counts, strict=True):
            full, redacted = (_profile_values(pairs, found, sizes, n) for n in (0, MIN_ROWS))
            profiles[name] = list(map(attach_redacted, full, redacted, strict=True))
    return profiles


def _openings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    import pyarrow.compute as pc

    text = column if holds_text(column.type) else column.cast(pa.large_string())
    return pc.binary_slice(text.cast(pa.large_binary()), 0, _VALUE_BYTES)


def _sample(
    piece: Piece, labels: Labels, start: int, names: list[str], rates: Floats
) -> tuple[list[Any], ...]:
    draws = row_draws(derive_seed(0, "profiles"), start, len(labels))
    drawn = np.flatnonzero((labels >= 0) & (draws < rates[labels]))
    rows = pa.Array.from_buffers(pa.int64(), len(drawn), [None, pa.py_buffer(drawn)])
    values = (_openings(column).take(rows).to_pylist() for column in piece.read(names).columns)
    return labels[drawn].tolist(), *values


def _is_prose(values: list[bytes | None]) -> bool:
    """Sentences are prose, and so are shorter phrases that seldom repeat."""
    texts = [value for value in values if value]
    # In scripts that leave no spaces, a word takes about six bytes.
    words = sum(
        len(text.split()) if text.isascii() or b" " in text else len(text) / 6 for text in texts
    )
    seldom_repeated = 2 * len(set(texts)) > len(texts)
    return words > (2.5 if seldom_repeated else 6) * len(texts)


def _terms(values: list[bytes | None], centres: Labels, sizes: Floats) -> list[Json]:
    from daskcluster.text.rules import command_rules
    from daskcluster.text.tfidf import fit_tfidf

    documents = text_array([(value or b"").decode(errors="ignore") for value in values])
    spans = block_spans(len(documents), documents.nbytes)
    texts = Blocks.of(pa.chunked_array([documents[start:stop]]) for start, stop in spans)
    try:
        model, rows = fit_tfidf(texts, command_rules(max_features=_MOST_TERMS))
    except InputError:  # The column has no usable term, which is no fault of the clusters.
        return [{"terms": []} for _ in sizes]
    labels = Blocks.of(centres[start:stop] for start, stop in spans)
    sums, _ = cluster_sums(rows, labels, len(sizes))
    full, redacted = (
        [{"terms": list(terms)} for terms in distinctive_terms(sums, sizes, model.words, allowed)]
        for allowed in (None, find_shared_terms(rows, labels, np.ones(len(sizes))))
    )
    return list(map(attach_redacted, full, redacted, strict=True))


def _commonest(values: list[bytes | None], centres: list[int], k: int) -> list[tuple[int, bytes]]:
    counters: list[Counter[bytes]] = [Counter() for _ in range(k)]
    for centre, value in zip(centres, values, strict=True):
        if value:
            counters[centre][value] += 1
    return [
        (centre, value)
        for centre, counter in enumerate(counters)
        for value, _ in counter.most_common(_VALUES_COUNTED)
    ]


def _count_candidates(
    piece: Piece, labels: Labels, candidates: dict[str, list[tuple[int, bytes]]]
) -> tuple[NDArray[np.int64], ...]:
    table = piece.read(list(candidates))
    return tuple(_count_pairs(table[name], labels, pairs) for name, pairs in candidates.items())


def _count_pairs(
    column: pa.ChunkedArray, labels: Labels, pairs: list[tuple[int, bytes]]
) -> NDArray[np.int64]:
    """Count the rows that have each pair of a centre and a value."""
    coded = _openings(column).combine_chunks().dictionary_encode()
    code_of = {value: code for code, value in enumerate(coded.dictionary.to_pylist())}
    width = len(code_of) + 2  # The two last codes stand for null, and for a value not seen here.
    codes = np.nan_to_num(floats(coded.indices), nan=width - 2).astype(np.int64)
    found = np.sort(labels.astype(np.int64) * width + codes)
    wanted = [centre * width + code_of.get(value, width - 1) for centre, value in pairs]
    return np.searchsorted(found, wanted, side="right") - np.searchsorted(found, wanted)


def _profile_values(
    pairs: list[tuple[int, bytes]], counts: NDArray[np.int64], sizes: Floats, min_count: int
) -> list[Json]:
    profiles: list[Json] = [{"values": []} for _ in sizes]
    for index in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= min_count)]:
        centre, value = pairs[index]
        if len(shown := profiles[centre]["values"]) < _VALUES_SHOWN:
            share = float(counts[index] / sizes[centre])
            shown.append({"value": value.decode(errors="replace"), "share": share})
    return profiles
