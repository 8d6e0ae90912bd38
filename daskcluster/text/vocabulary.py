"""Merges the blocks' term counts exactly, and chooses the vocabulary by global limits."""

from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.partitioned import reduce_partitioned
from daskcluster.errors import InputError
from daskcluster.text.rules import TextRules
from daskcluster.text.strings import Strings, StringTable, hashes_of, numbers_of, taken

TERMS_PER_TASK = 500_000  # A task reads eight parts of this size, about 150 MB.
_SMALL_CORPUS = 100  # Documents. In fewer, even a topic's own words may each occur just once.


class TermCounts(NamedTuple):
    """Distinct terms, with the documents that each is in and the times that it occurs."""

    terms: Strings
    documents: NDArray[np.int64]
    occurrences: NDArray[np.int64]

    def take(self, indices: NDArray[np.integer]) -> TermCounts:
        return TermCounts(
            taken(self.terms, indices), self.documents[indices], self.occurrences[indices]
        )

    def sorted(self) -> TermCounts:
        """Return the terms in order of code points, which is that of their UTF-8 bytes."""
        return self.take(numbers_of(pc.array_sort_indices(self.terms)))


def merge_counts(parts: list[TermCounts]) -> TermCounts:
    """Add up the counts of equal terms."""
    table = StringTable(sum(len(part.terms) for part in parts) // 2)
    places = [table.add(part.terms) for part in parts]
    documents, occurrences = np.zeros((2, table.count), np.int64)
    for part, place in zip(parts, places, strict=True):
        documents[place] += part.documents
        occurrences[place] += part.occurrences
    return TermCounts(table.strings(), documents, occurrences)


def _merge_partition(
    parts: list[TermCounts], partition: int, partitions: int
) -> tuple[TermCounts, int]:
    if partitions > 1:
        parts = [
            part.take(np.flatnonzero(hashes_of(part.terms) % partitions == partition))
            for part in parts
        ]
    merged = merge_counts(parts)
    return merged, len(merged.terms)


def choose_vocabulary(
    counts: Blocks[TermCounts], sizes: list[int], documents: int, rules: TextRules
) -> TermCounts:
    """Return the sorted terms within the limits, from held counts of `sizes` terms each.

    Only terms that may be kept ever meet in one task.
    """
    if not any(sizes):
        raise InputError(
            "The vocabulary is empty: every document is null, empty or only stop words. "
            "Check that this is the right text, or use no stop words."
        )
    partitions = reduce_partitioned(counts, sizes, _merge_partition, TERMS_PER_TASK)
    most = _in_documents(rules.max_df, documents)
    if rules.min_df is not None:
        floors = [_in_documents(rules.min_df, documents)]
    else:  # A term of one document links it to no other, but may be all there is.
        floors = [1] if documents < _SMALL_CORPUS else [2, 1]
    for fewest in floors:
        candidates = partitions.map(_within_limits, fewest, most, rules)
        chosen = candidates.reduce(partial(_commonest, rules=rules))
        if len(chosen.terms):
            return chosen.sorted()
    raise InputError(
        f"No term is in at least {fewest:g} and at most {most:g} of the {documents:,} documents. "
        "Lower min_df or raise max_df."
    )


def _in_documents(limit: float, documents: int) -> float:
    return limit if isinstance(limit, Integral) else limit * documents


def _within_limits(counts: TermCounts, fewest: float, most: float, rules: TextRules) -> TermCounts:
    allowed = (counts.documents >= fewest) & (counts.documents <= most)
    return _commonest([counts.take(np.flatnonzero(allowed))], rules)


def _commonest(parts: list[TermCounts], rules: TextRules) -> TermCounts:
    """Keep `max_features` of terms that are all distinct. Ties go to the first in sorted order."""
    terms, documents, occurrences = zip(*parts, strict=True)
    counts = TermCounts(
        pa.concat_arrays(terms), np.concatenate(documents), np.concatenate(occurrences)
    )
    if rules.max_features is None or len(counts.terms) <= rules.max_features:
        return counts
    frequency = counts.documents if rules.binary else counts.occurrences
    cut = np.partition(frequency, -rules.max_features)[-rules.max_features]
    above, tied = np.flatnonzero(frequency > cut), np.flatnonzero(frequency == cut)
    tied = tied[numbers_of(pc.array_sort_indices(taken(counts.terms, tied)))]
    return counts.take(np.concatenate([above, tied])[: rules.max_features])
