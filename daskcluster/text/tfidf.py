"""Fits TF-IDF to blocks of text. A block's text is let go as soon as it is tokenised."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.text.languages import STEMMED_LANGUAGES
from daskcluster.text.model import TfidfModel as TfidfModel
from daskcluster.text.real_words import count_spellings, real_words
from daskcluster.text.rules import TextRules
from daskcluster.text.stop_lists import elected_language, language_votes, settled
from daskcluster.text.strings import Strings, StringTable
from daskcluster.text.terms import terms_of, without_stop_words
from daskcluster.text.tokenizer import Texts, tokenize
from daskcluster.text.tokens import Tokens
from daskcluster.text.vocabulary import TermCounts, choose_vocabulary, merge_counts


class _Size(NamedTuple):
    rows: int
    documents: int
    terms: int
    language: str | None  # Whose stop words and stemmer it was counted with.


def fit_tfidf(texts: Blocks[Texts], rules: TextRules) -> tuple[TfidfModel, Rows]:
    """Return the model, and held CSR blocks with sorted columns and a row for each text."""
    model, rows = fit_lazily(texts, rules)
    return model, replace(rows, blocks=rows.blocks.hold())


def fit_lazily(
    texts: Blocks[Texts], rules: TextRules, vocabulary: Strings = None
) -> tuple[TfidfModel, Rows]:
    """Return the model, and rows that are weighed from the held tokens whenever they are used.

    A `vocabulary` fixes the columns, and the limits on terms are then ignored.
    """
    (tokens, counts, *spellings), sizes, rules = _counted(texts, rules)
    documents = sum(size.documents for size in sizes)
    if vocabulary is None:
        chosen = choose_vocabulary(counts, [size.terms for size in sizes], documents, rules)
        vocabulary, frequencies = chosen.terms, chosen.documents
    else:
        found = counts.map(_counts_within, vocabulary).reduce(merge_counts)
        frequencies = np.zeros(len(vocabulary), np.int64)
        frequencies[StringTable.of(vocabulary).find(found.terms)] = found.documents
    shown = real_words(vocabulary, spellings[0]) if rules.stem else None
    model = TfidfModel(rules, vocabulary, _idf(frequencies, documents, rules), shown)
    rows = tuple(size.rows for size in sizes)
    blocks = tokens.map(_weigh, model)
    return model, Rows(blocks, rows, len(vocabulary), np.dtype(rules.dtype), sparse=True)


def _counted(
    texts: Blocks[Texts], rules: TextRules
) -> tuple[list[Blocks[Any]], list[_Size], TextRules]:
    """Return the held items of `_count`, the blocks' sizes, and the settled rules.

    Each block takes its own language for the corpus's, and the few that are wrong are counted
    again. Holding all words until the votes are in would spill them, stop words and all.
    """
    words, items = texts.map(tokenize, replace(rules, stop_lists=None)), 2 + rules.stem
    if not rules.detect_language:
        rules = settled(rules, rules.language)
        held, (sizes,) = words.map(_count, rules).hold_items_and_reduce(items, add_up)
        return held, sizes, rules
    guessed = words.map(_count_in_own_language, rules)
    held, (sizes, *votes) = guessed.hold_items_and_reduce(items, add_up)
    rules = settled(rules, elected_language(*votes))
    if wrong := [at for at, size in enumerate(sizes) if size.language != rules.language]:
        again = words.take(wrong).map(_count, rules)
        mended, (new_sizes,) = again.hold_items_and_reduce(items, add_up)
        held = [old.replacing(wrong, new) for old, new in zip(held, mended, strict=True)]
        for at, size in zip(wrong, new_sizes, strict=True):
            sizes[at] = size
    return held, sizes, rules


def _count_in_own_language(words: Tokens, rules: TextRules) -> tuple[Any, ...]:
    votes = language_votes(words)
    language = elected_language(*votes)
    if rules.stem and language not in STEMMED_LANGUAGES:
        language = "english"  # Only the corpus's own language may be refused.
    *items, (sizes,) = _count(words, settled(rules, language))
    return *items, (sizes, *votes)


def _count(words: Tokens, rules: TextRules) -> tuple[Any, ...]:
    """Return the tokens, their counts, those of their spellings if stemming, and the sizes."""
    tokens = terms_of(words, rules)
    spellings = [count_spellings(without_stop_words(words, rules), rules)] if rules.stem else []
    lengths = np.diff(tokens.offsets)
    documents = len(lengths) if rules.count_empty else int(np.count_nonzero(lengths))
    counts = TermCounts(tokens.terms, *tokens.frequencies())
    size = _Size(len(lengths), documents, len(tokens.terms), rules.language)
    return tokens, counts, *spellings, ([size],)


def _counts_within(counts: TermCounts, vocabulary: Strings) -> TermCounts:
    places = StringTable.of(counts.terms).find(vocabulary)
    return counts.take(places[places >= 0])


def _idf(frequencies: NDArray[np.int64], documents: int, rules: TextRules) -> NDArray[np.float64]:
    if not rules.use_idf:
        return np.ones(len(frequencies))
    # A given term that no document has counts as rare, not as infinitely so.
    smoothed = np.maximum(frequencies + rules.smooth_idf, 1)
    idf: NDArray[np.float64] = np.log((documents + rules.smooth_idf) / smoothed) + 1
    return idf


def _weigh(tokens: Tokens, model: TfidfModel) -> Matrix:
    return model.weigh(model.in_columns(tokens))
