"""Finds the commonest real word behind each stem, so that clusters are named in words."""

import numpy as np
import pyarrow.compute as pc

from daskcluster.engine.blocks import Blocks
from daskcluster.text.rules import TextRules
from daskcluster.text.strings import Strings, StringTable, strings_of
from daskcluster.text.terms import stems_of
from daskcluster.text.tokens import Tokens, joined
from daskcluster.text.vocabulary import TermCounts, merge_counts


def count_spellings(words: Tokens, rules: TextRules) -> TermCounts:
    """Count a block's words, each as "stem word"."""
    return TermCounts(joined([stems_of(words.terms, rules), words.terms]), *words.frequencies())


def real_words(terms: Strings, spellings: Blocks[TermCounts]) -> Strings:
    """Return `terms` with each stem replaced by its commonest word, or the first of equals."""
    stems = pc.unique(pc.split_pattern(terms, " ").flatten())
    counts = spellings.map(_of_stems, stems).reduce(merge_counts).sorted()
    ranked = counts.take(np.argsort(-counts.occurrences, kind="stable")[::-1])
    word_of = dict(pair.split(" ") for pair in ranked.terms.to_pylist())
    return strings_of(
        " ".join(word_of[stem] for stem in term.split(" ")) for term in terms.to_pylist()
    )


def _of_stems(spellings: TermCounts, stems: Strings) -> TermCounts:
    halves = pc.split_pattern(spellings.terms, " ").flatten()
    return spellings.take(np.flatnonzero(StringTable.of(stems).find(halves)[::2] >= 0))
