"""A block of documents as numbered tokens. Rules about words act on the distinct ones."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from daskcluster.engine.rows import read_only
from daskcluster.kernels.bits import PADDING
from daskcluster.kernels.terms import count_terms, relabel_tokens
from daskcluster.text.strings import Strings, StringTable, buffers_of, strings_of, taken


class Tokens(NamedTuple):
    """Document `r` is `terms[i]` for each `i` in `ids[offsets[r]:offsets[r + 1]]`."""

    terms: Strings  # Distinct.
    ids: NDArray[np.int32]
    offsets: NDArray[np.int64]

    def relabelled(
        self, new_id_of: NDArray[np.int32], terms: Strings, *, consume: bool = False
    ) -> Tokens:
        """Return the tokens as positions in `terms`, without those whose new id is -1.

        `consume` takes over the memory of `ids`, which nothing else may refer to: touching fresh
        pages costs more than the relabelling does.
        """
        ids = self.ids if consume else np.empty(len(self.ids), np.int32)
        offsets = np.empty(len(self.offsets), np.int64)
        relabel_tokens(read_only(self.ids), read_only(self.offsets), new_id_of, ids, offsets)
        ids.resize(offsets[-1], refcheck=False)
        return Tokens(terms, ids, offsets)

    def renamed(
        self, names: Strings, keep: NDArray[np.bool_] | None = None, *, consume: bool = False
    ) -> Tokens:
        """Give each term a name, joining those that share one, and drop all but `keep`."""
        kept = np.arange(len(names)) if keep is None else np.flatnonzero(keep)
        table, new_id_of = StringTable(len(kept)), np.full(len(names), -1, np.int32)
        new_id_of[kept] = table.add(taken(names, kept))
        return self.relabelled(new_id_of, table.strings(), consume=consume)

    def only(self, keep: NDArray[np.bool_], *, consume: bool = False) -> Tokens:
        """Drop every term but those to `keep`."""
        new_id_of = np.where(keep, np.cumsum(keep, dtype=np.int32) - 1, -1)
        return self.relabelled(new_id_of, taken(self.terms, np.flatnonzero(keep)), consume=consume)

    def frequencies(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return how many documents each term is in, and how often it occurs."""
        counts = np.zeros((len(self.terms), 3), np.int64)
        count_terms(read_only(self.ids), read_only(self.offsets), counts)
        return counts[:, 0].copy(), counts[:, 1].copy()

    def ngrams(self, shortest: int, longest: int) -> Tokens:
        """Return each run of `shortest` to `longest` tokens as one term, joined by spaces."""
        lengths = np.diff(self.offsets)
        longest = max(shortest, min(longest, lengths.max(initial=0)))
        tokens_left = np.repeat(self.offsets[1:], lengths) - np.arange(len(self.ids))
        # A run of ids is a string of bytes, so the same table numbers the distinct runs.
        id_bytes = np.concatenate([self.ids.view(np.uint8), np.zeros(PADDING, np.uint8)])
        names = [strings_of([""])]  # Id 0 stands for a run that would pass its document's end.
        width = longest - shortest + 1
        ids = np.zeros(len(self.ids) * width, np.int32)
        for column, size in enumerate(range(shortest, longest + 1)):
            first_id = sum(map(len, names))
            if size == 1:
                ids[column::width] = self.ids + first_id
                names.append(self.terms)
                continue
            starts = np.flatnonzero(tokens_left >= size)
            table = StringTable(len(starts) // 2)
            run_ids = table.number(id_bytes, 4 * starts, 4 * (starts + size))
            ids[column::width][starts] = run_ids + first_id
            runs = table.contents()[0].view(np.int32).reshape(-1, size)
            names.append(joined([taken(self.terms, words) for words in runs.T]))
        terms = pa.concat_arrays(names)
        grams = Tokens(terms, ids, self.offsets * width)
        return grams.only(np.arange(len(terms)) > 0, consume=True)


def joined(columns: list[Strings]) -> Strings:
    """Join arrays of strings item by item, with a space between."""
    return pc.binary_join_element_wise(*columns, strings_of([" "])[0])


def byte_lengths(strings: Strings) -> NDArray[np.int64]:
    """Return the length of each string in UTF-8."""
    return np.diff(buffers_of(strings)[1])
