"""From a block's words to its terms: stop words, stems and n-grams, in that order."""

from daskcluster.text.languages import require_stemmer, stemmer_for
from daskcluster.text.rules import TextRules
from daskcluster.text.strings import Strings, StringTable, strings_of
from daskcluster.text.tokens import Tokens


def without_stop_words(words: Tokens, rules: TextRules) -> Tokens:
    """Drop the stop words, before n-grams are made, as scikit-learn does."""
    if not rules.stop_words:
        return words
    return words.only(StringTable.of(strings_of(rules.stop_words)).find(words.terms) < 0)


def stems_of(words: Strings, rules: TextRules) -> Strings:
    """Return the stem of each word."""
    return strings_of(map(stemmer_for(require_stemmer(rules.language)), words.to_pylist()))


def terms_of(words: Tokens, rules: TextRules) -> Tokens:
    """Return the terms of tokenised documents."""
    terms = without_stop_words(words, rules)
    if rules.stem:
        terms = terms.renamed(stems_of(terms.terms, rules))
    if rules.ngram_range == (1, 1):
        return terms
    terms = terms.ngrams(*rules.ngram_range)
    # A user's tokens may hold spaces, and then different runs can spell the same term.
    return terms.renamed(terms.terms) if rules.splitter else terms
