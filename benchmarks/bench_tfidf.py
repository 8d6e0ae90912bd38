"""`TfidfVectorizer.fit_transform` against scikit-learn's, on lists of strings."""

from string import ascii_letters

import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer as PeerVectorizer

from benchmarks.harness import SHARED, compare, corpus, report, timed
from daskcluster import TfidfVectorizer
from daskcluster.text.documents import as_text_blocks
from daskcluster.text.rules import command_rules
from daskcluster.text.tfidf import fit_tfidf

_CYRILLIC = "абцдефгхижклмнопщрстувшчыз"
_TO_CYRILLIC = str.maketrans(ascii_letters, _CYRILLIC + _CYRILLIC.upper())


def _documents(rows):
    return pq.read_table(corpus(), columns=["text"])["text"][:rows].to_pylist()


def _public(name):
    return pq.read_table(SHARED / "data" / "text" / f"{name}.parquet")["text"].to_pylist()


def _race(what, documents, target, peer_settings=None, **settings):
    TfidfVectorizer(**settings).fit_transform(documents[:1000])
    ours, matrix = timed(lambda: TfidfVectorizer(**settings).fit_transform(documents))
    peer = PeerVectorizer(**(peer_settings or settings))
    theirs, expected = timed(lambda: peer.fit_transform(documents))
    note = f"{matrix.shape[1]:,} terms against {expected.shape[1]:,}"
    compare(f"TF-IDF, {len(documents):,} {what}", ours, "scikit-learn", theirs, target, note)


def english(rows=400_000):
    _race("English documents", _documents(rows), "10x")


def cyrillic(rows=200_000):
    documents = [text.translate(_TO_CYRILLIC) for text in _documents(rows)]
    _race("documents transliterated to Cyrillic", documents, "6x")


def chinese(rows=100_000):
    """The peer needs character bigrams to find terms at all; by default it takes whole clauses."""
    titles = _public("chinese_news")
    documents = [
        "。".join(titles[(row * step) % len(titles)] for step in (1, 3, 7, 11, 13, 17))
        for row in range(rows)
    ]
    bigrams = {"analyzer": "char", "ngram_range": (2, 2)}
    _race("Chinese documents, as bigrams", documents, "6x", bigrams)


def bigrams(rows=100_000):
    _race("documents with word bigrams", _documents(rows), "2x", ngram_range=(1, 2), min_df=2)


def short_texts(rows=1_000_000):
    lines = [line for text in _documents(rows // 10) for line in text.splitlines()]
    _race("single lines", lines[:rows], "2x")


def stemming(rows=100_000):
    """The peer stems with the same stemmer, and remembers each word's stem as we do."""
    from functools import cache

    from nltk.stem.snowball import SnowballStemmer

    documents, rules = _documents(rows), command_rules(language="english", stem=True)
    fit_tfidf(as_text_blocks(documents[:10]), rules)
    ours, _ = timed(lambda: fit_tfidf(as_text_blocks(documents), rules))
    stem = cache(SnowballStemmer("english").stem)
    words = PeerVectorizer(stop_words="english").build_analyzer()
    peer = PeerVectorizer(analyzer=lambda text: map(stem, words(text)), min_df=2, sublinear_tf=True)
    theirs, _ = timed(lambda: peer.fit_transform(documents))
    compare(f"TF-IDF, {rows:,} documents, stemmed", ours, "scikit-learn", theirs, "2x")


def tiny(rows=6):
    documents = _public("stackoverflow")[:rows]
    ours, _ = timed(lambda: TfidfVectorizer().fit_transform(documents), repeat=20)
    theirs, _ = timed(lambda: PeerVectorizer().fit_transform(documents), repeat=20)
    figure = f"{ours * 1e3:.1f} ms against scikit-learn's {theirs * 1e3:.1f} ms"
    report(f"TF-IDF, {rows} titles", figure, "within 10 ms")


BENCHMARKS = [english, cyrillic, chinese, bigrams, short_texts, stemming, tiny]
