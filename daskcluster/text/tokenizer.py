"""Cuts Arrow text into words, straight from its UTF-8 buffers."""

import html
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from daskcluster.errors import InputError
from daskcluster.kernels.bits import PADDING
from daskcluster.kernels.noise import blank_noise
from daskcluster.kernels.words import MOST_GROWTH, find_words, fold_text
from daskcluster.text.alphabet import UNTIDY_WORD, Alphabet, alphabet_for
from daskcluster.text.rules import TextRules
from daskcluster.text.strings import (
    StringTable,
    buffers_of,
    numbers_of,
    padded,
    strings_of,
    taken,
)
from daskcluster.text.tokens import Tokens, byte_lengths

type Texts = Any  # An Arrow array or chunked array of any string, binary, view or dictionary type.
type Piece = tuple[NDArray[np.uint8], NDArray[np.int64]]  # Padded bytes, and documents' offsets.
type Numbered = tuple[NDArray[np.int32], NDArray[np.int64]]  # Tokens' ids, and documents' lengths.

LONGEST_DOCUMENT = 500_000_000  # Bytes.
_LONGEST_REAL_WORD = 64  # Characters. Longer ones are hashes, base64 and the like.
_PIECE_BYTES = 2**19  # Small enough for every step to find the last one's output in the cache.


def tokenize(texts: Texts, rules: TextRules) -> Tokens:
    """Return the words of each document. A null has none, and bad UTF-8 separates words."""
    table = StringTable()
    parts = [
        _split_in_python(piece, rules.splitter, table)
        if rules.splitter
        else _split(piece, rules, table)
        for piece in _pieces(texts)
    ]
    ids = np.concatenate([np.empty(0, np.int32), *(ids for ids, _ in parts)])
    offsets = np.cumsum(np.concatenate([[0], *(lengths for _, lengths in parts)]))
    del parts
    tokens = Tokens(table.strings(), ids, offsets)
    return tokens if rules.splitter else _tidied(tokens, rules)


def _pieces(texts: Texts) -> Iterator[Piece]:
    for chunk in texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]:
        data, offsets = buffers_of(_as_binary(chunk))
        if (longest := np.diff(offsets).max(initial=0)) > LONGEST_DOCUMENT:
            raise InputError(
                f"A document has {longest:,} bytes and the limit is {LONGEST_DOCUMENT:,}. "
                "Split it into several rows."
            )
        cuts = np.searchsorted(offsets, np.arange(offsets[0], offsets[-1], _PIECE_BYTES))
        for start, stop in pairwise(sorted({0, *cuts.tolist(), len(chunk)})):
            yield padded(data, offsets[start : stop + 1])


def _as_binary(chunk: Any) -> Any:
    if pa.types.is_dictionary(chunk.type):
        chunk = _as_binary(chunk.dictionary).take(chunk.indices)
    try:
        chunk = chunk.cast(pa.large_binary())
    except pa.ArrowNotImplementedError:
        raise InputError(f"Documents must be text, not {chunk.type}. Give strings.") from None
    # A null may still span bytes.
    return chunk.fill_null(strings_of([""]).cast(chunk.type)[0]) if chunk.null_count else chunk


def _split(piece: Piece, rules: TextRules, table: StringTable) -> Numbered:
    if rules.drop_noise and _remove_noise(*piece):
        _remove_noise(*piece)  # Feeds and dumps escape their markup once more: "&lt;b&gt;".
    folded, offsets = _fold(*piece, alphabet_for(rules))
    edges = np.empty((2, offsets[-1] // 2 + 1), np.int64)
    starts, ends = edges[:, : find_words(folded, offsets[-1], edges)]
    return table.number(folded, starts, ends), np.diff(np.searchsorted(starts, offsets))


def _fold(data: NDArray[np.uint8], offsets: NDArray[np.int64], alphabet: Alphabet) -> Piece:
    folded = np.empty(MOST_GROWTH * offsets[-1] + len(offsets) + PADDING, np.uint8)
    folded_offsets, missing = np.empty_like(offsets), np.empty(offsets[-1], np.int32)
    while unknown := fold_text(
        data, offsets, alphabet.entries, alphabet.lowercase, folded, folded_offsets, missing
    ):
        alphabet.learn(np.unique(missing[:unknown]).tolist())
    folded[folded_offsets[-1] :][:PADDING] = ord(" ")
    return folded, folded_offsets


def _remove_noise(data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> bool:
    """Blank out URLs, addresses and tags in place, and spell out character references.

    Returns whether those references may have spelt more markup.
    """
    spans = np.empty((2, offsets[-1] // 3), np.int64)
    starts, ends = spans[:, : blank_noise(data, offsets, spans)]
    if not len(starts):
        return False
    table = StringTable()
    ids = table.number(data, starts, ends)
    spelled, places = buffers_of(strings_of(map(_unescaped, table.strings().to_pylist())))
    lengths = ends - starts
    within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    data[np.repeat(starts, lengths) + within] = spelled[np.repeat(places[ids], lengths) + within]
    return bool(np.isin(spelled, list(b"<&")).any())


def _unescaped(reference: str) -> str:
    """Return what "&eacute;" stands for in as many bytes, filled up with invisible characters."""
    text = html.unescape(reference)
    if text == reference:  # Not a reference after all, as in "AT&T;".
        return text
    spare = len(reference) - len(text.encode())
    if spare < 2:
        return " " * len(reference)
    filler = "\u200d" * (spare % 2) + "\xad" * (spare // 2 - spare % 2)
    return text + filler if text == ">" else filler + text  # Never inside an escaped tag.


def _tidied(tokens: Tokens, rules: TextRules) -> Tokens:
    """Compose accents, and drop the words that are too short or are noise."""
    words = tokens.terms
    foreign = np.flatnonzero(~numbers_of(pc.string_is_ascii(words)))
    untidy = foreign[numbers_of(pc.match_substring_regex(taken(words, foreign), UNTIDY_WORD))]
    if len(untidy):
        tidy = alphabet_for(rules).tidy_word
        sources = np.arange(len(words))
        sources[untidy] = len(words) + np.arange(len(untidy))
        changed = strings_of(map(tidy, taken(words, untidy).to_pylist()))
        words = taken(pa.concat_arrays([words, changed]), sources)
    keep = byte_lengths(words) > 1
    if rules.drop_noise:
        keep &= numbers_of(pc.utf8_length(words)) <= _LONGEST_REAL_WORD
        bare = pc.ascii_trim(words, "_0123456789")
        keep &= (byte_lengths(bare) > 0) & ~numbers_of(pc.utf8_is_decimal(bare))
    if len(untidy):
        return tokens.renamed(words, keep, consume=True)
    return tokens.only(keep, consume=True)


def _split_in_python(
    piece: Piece, splitter: Callable[[str], Iterable[str]], table: StringTable
) -> Numbered:
    data = piece[0].tobytes()
    documents = [
        list(splitter(data[start:stop].decode(errors="replace")))
        for start, stop in pairwise(piece[1].tolist())
    ]
    tokens = pa.array(documents, pa.large_list(pa.large_string()))
    return table.add(tokens.flatten()), np.diff(numbers_of(tokens.offsets))
