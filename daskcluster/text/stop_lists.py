"""Tells a corpus's language by the stop list that it uses most, and settles its stop words."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from daskcluster.text.languages import require_stemmer, shipped_stop_lists
from daskcluster.text.rules import ANY_LANGUAGE, TextRules
from daskcluster.text.strings import StringTable, strings_of
from daskcluster.text.tokenizer import tokenize
from daskcluster.text.tokens import Tokens

_LEAST_SHARE = 0.01  # Of a corpus's words. Prose has twenty times that.
_COINCIDENCES = 2  # A list's commonest words prove nothing: "dog" and "men" are Danish too.


def _tokenized(lists: Iterable[Sequence[str]]) -> Tokens:
    """Read each stop list as a document, without its phrases: their parts may be content."""
    documents = (" ".join(entry for entry in words if len(entry.split()) == 1) for words in lists)
    return tokenize(strings_of(documents), TextRules(fold_variants=True))


@cache
def _listed_words() -> tuple[StringTable, NDArray[np.bool_]]:
    """Return all languages' stop words, and which language (row) lists which word (column)."""
    tokens = _tokenized(shipped_stop_lists().values())
    lengths = np.diff(tokens.offsets)
    listed = np.zeros((len(lengths), len(tokens.terms)), np.bool_)
    listed[np.repeat(np.arange(len(lengths)), lengths), tokens.ids] = True
    return StringTable.of(tokens.terms), listed


def language_votes(tokens: Tokens) -> tuple[NDArray[np.int64], int]:
    """Return the document frequency of each listed word, and the sum of that over all words."""
    table, _ = _listed_words()
    documents, _ = tokens.frequencies()
    ids = table.find(tokens.terms)
    votes = np.zeros(table.count, np.int64)
    votes[ids[ids >= 0]] = documents[ids >= 0]
    return votes, int(documents.sum())


def elected_language(votes: NDArray[np.int64], total: int) -> str | None:
    """Return the language whose stop words the corpus uses most, or None if it uses few."""
    languages, listed = shipped_stop_lists(), _listed_words()[1]
    used = {name: np.sort(votes[row]) for name, row in zip(languages, listed, strict=True)}
    support = {name: counts[:-_COINCIDENCES].sum() for name, counts in used.items()}
    winner = max(support, key=lambda name: (support[name], name == "english"))
    if support[winner] > _LEAST_SHARE * total:
        return winner
    return "english" if used["english"].sum() > _LEAST_SHARE * total else None


def settled(rules: TextRules, language: str | None) -> TextRules:
    """Return `rules` with their language and stop words fixed."""
    if rules.stem:
        require_stemmer(language)
    stop_words = set(rules.stop_words)
    if rules.stop_lists:
        entries = rules.stop_lists.get(language or "") or rules.stop_lists.get(ANY_LANGUAGE, ())
        stop_words.update(_tokenized([entries]).terms.to_pylist())
    return replace(
        rules,
        language=language,
        detect_language=False,
        stop_words=tuple(sorted(stop_words)),
        stop_lists=None,
    )
