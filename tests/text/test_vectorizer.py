"""`TfidfVectorizer` against scikit-learn's."""

import pickle

import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from nltk.tokenize import WordPunctTokenizer
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_extraction.text import TfidfVectorizer as Oracle
from sklearn.pipeline import make_pipeline

from daskcluster import TfidfVectorizer
from daskcluster.errors import InputError
from tests.published import SIX_SENTENCES


def made_up_documents(count=150, seed=0):
    rng = np.random.default_rng(seed)
    words = [*" ".join(SIX_SENTENCES).split(), "Café", "naïve", "don’t", "x_1", "42", "a"]
    words += [f"word{number}" for number in range(400)]
    picks = (rng.zipf(1.2, rng.integers(0, 40)) % len(words) for _ in range(count))
    return [" ".join(words[pick] for pick in document) for document in picks]


DOCUMENTS, UNSEEN = made_up_documents(), made_up_documents(20, seed=1)


def bag(documents, partitions=4):
    return db.from_sequence(documents, npartitions=partitions)


def computed(matrix):
    return matrix.compute(scheduler="sync") if hasattr(matrix, "compute") else matrix


def assert_same(found, expected):
    found = computed(found)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert abs(found - expected).max() < (1e-6 if found.dtype == np.float32 else 1e-12)


@pytest.mark.parametrize("documents", [SIX_SENTENCES, bag(SIX_SENTENCES, 3)])
def test_the_published_weights_of_six_sentences(documents):
    vectorizer = TfidfVectorizer(stop_words="english")
    rows = computed(vectorizer.fit_transform(documents))
    names = vectorizer.get_feature_names_out()
    assert len(names) == 11
    for row, expected in {
        0: {"beautiful": 0.604749, "blue": 0.518224, "sky": 0.604749},
        4: {"beautiful": 0.357583, "blue": 0.306421, "sky": 0.715166, "today": 0.516505},
    }.items():
        found = dict(zip(names[rows[row].indices], rows[row].data, strict=True))
        assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_df": 3, "max_df": 0.3},
        {"min_df": 0.05, "max_df": 40},
        {"max_features": 5},
        {"max_features": 5, "binary": True},
        {"stop_words": "english", "ngram_range": (1, 2)},
        {"stop_words": ["sky", "café", "The"], "ngram_range": (2, 3), "min_df": 2},
        {"lowercase": False, "norm": "l1"},
        {"strip_accents": "unicode", "norm": None},
        {"strip_accents": "ascii", "smooth_idf": False},
        {"sublinear_tf": True, "dtype": np.float32},
        {"use_idf": False},
        {"vocabulary": ["sky", "absent", "blue sky", "café"], "ngram_range": (1, 2), "min_df": 99},
        {"vocabulary": {"fox": 1, "sky": 0}},
        {"token_pattern": r"[a-z]+", "stop_words": "english"},
        {"tokenizer": WordPunctTokenizer().tokenize, "ngram_range": (1, 2)},
        {"tokenizer": lambda text: text.split("e "), "ngram_range": (1, 2)},
        {"preprocessor": str.upper},
        {"analyzer": "char_wb", "ngram_range": (2, 3)},
    ],
)
@pytest.mark.parametrize("wrap", [list, bag])
def test_vocabulary_and_matrix_are_scikit_learns(settings, wrap):
    ours, oracle = TfidfVectorizer(**settings), Oracle(**settings)
    assert_same(ours.fit_transform(wrap(DOCUMENTS)), oracle.fit_transform(DOCUMENTS))
    assert ours.vocabulary_ == oracle.vocabulary_
    assert_same(ours.transform(wrap(UNSEEN)), oracle.transform(UNSEEN))
    if oracle.use_idf:
        np.testing.assert_allclose(ours.idf_, oracle.idf_, rtol=1e-6)


@pytest.mark.parametrize("name", ["bbc", "stackoverflow"])
def test_real_english_gives_scikit_learns_matrix(shared_data, name):
    texts = pq.read_table(shared_data / "text" / f"{name}.parquet")["text"]
    ours, oracle = TfidfVectorizer(), Oracle()
    assert_same(ours.fit_transform(texts), oracle.fit_transform(texts.to_pylist()))
    assert ours.vocabulary_ == oracle.vocabulary_


def test_columns_are_sorted_in_a_vocabulary_of_many_bit_trees():
    numbers = np.random.default_rng(0).permutation(600_000).reshape(-1, 200)
    rows = TfidfVectorizer().fit_transform([" ".join(f"{n:06}" for n in row) for row in numbers])
    np.testing.assert_array_equal(rows.indices, np.sort(numbers).ravel())


WITH_NULL = [*DOCUMENTS, None]


@pytest.mark.parametrize(
    "wrap",
    [
        iter,
        np.array,
        pd.Series,
        lambda texts: pd.Series(texts, dtype=object).fillna(np.nan),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: [text and text.encode() for text in texts],
        pa.array,
        lambda texts: pa.chunked_array([texts[:7], texts[7:]]),
        lambda texts: dd.from_pandas(pd.Series(texts), npartitions=3),
        lambda texts: da.from_array(np.array(texts), chunks=((0, 100, 51),)),
        lambda texts: bag(texts).filter(lambda _: True),
    ],
)
def test_any_kind_of_input_gives_the_same_rows(wrap):
    expected = Oracle().fit_transform([*DOCUMENTS, ""])
    vectorizer = TfidfVectorizer()
    rows = vectorizer.fit_transform(wrap(WITH_NULL))
    assert isinstance(rows, da.Array) == hasattr(wrap(WITH_NULL), "dask")
    assert_same(rows, expected)
    assert_same(vectorizer.transform(wrap(WITH_NULL)), expected)


def test_transforming_a_dask_collection_computes_nothing():
    failing = bag([0]).map(lambda zero: 1 / zero)
    rows = TfidfVectorizer().fit(SIX_SENTENCES).transform(failing)
    with pytest.raises(ZeroDivisionError):
        computed(rows)


def test_a_cluster_gives_the_same_rows(client):
    settings = {"ngram_range": (1, 2), "min_df": 2}
    vectorizer = TfidfVectorizer(**settings)
    expected = Oracle(**settings).fit_transform(DOCUMENTS)
    assert_same(vectorizer.fit_transform(bag(DOCUMENTS, 11)).compute(), expected)
    assert_same(vectorizer.transform(bag(DOCUMENTS)).compute(), expected)


def test_it_behaves_as_an_estimator():
    vectorizer = clone(TfidfVectorizer(min_df=2))
    with pytest.raises(NotFittedError):
        vectorizer.transform(SIX_SENTENCES)
    assert not hasattr(vectorizer, "vocabulary_")
    assert "word1" in vectorizer.fit(DOCUMENTS * 2).vocabulary_
    rows = make_pipeline(vectorizer, TfidfTransformer(use_idf=False)).fit_transform(SIX_SENTENCES)
    assert "word1" not in vectorizer.vocabulary_
    assert_same(pickle.loads(pickle.dumps(vectorizer)).transform(SIX_SENTENCES), rows)
    assert vectorizer.inverse_transform(rows)[1].tolist() == ["and", "beautiful", "blue", "sky"]
    assert vectorizer.transform([]).shape == (0, rows.shape[1])


def test_given_terms_are_found_in_any_spelling():
    vectorizer = TfidfVectorizer(vocabulary=["straße", "dass"], stop_words=["daß"], norm=None)
    assert vectorizer.fit_transform(["STRASSE dass \ud800Straße"]).toarray().tolist() == [[2, 0]]
    assert vectorizer.vocabulary_ == {"straße": 0, "dass": 1}
    assert list(TfidfVectorizer(stop_words="de").fit(["der Hund"]).vocabulary_) == ["hund"]


@pytest.mark.parametrize(
    ("settings", "documents", "message"),
    [
        ({}, "one string", "Put it in a list"),
        ({}, pd.DataFrame({"text": SIX_SENTENCES}), "Pick its text column"),
        ({}, ["text", 3], "must be strings"),
        ({}, [], "vocabulary is empty"),
        ({"stop_words": "english"}, ["the", None, ""], "vocabulary is empty"),
        ({"stop_words": "englsh"}, SIX_SENTENCES, "Did you mean 'english'"),
        ({"min_df": 7}, SIX_SENTENCES, "Lower min_df"),
        ({"min_df": 3, "max_df": 2}, SIX_SENTENCES, "below min_df"),
        ({"max_df": 1.5}, SIX_SENTENCES, "share"),
        ({"max_features": 0}, SIX_SENTENCES, "max_features"),
        ({"ngram_range": (2, 1)}, SIX_SENTENCES, "n-gram"),
        ({"norm": "max"}, SIX_SENTENCES, "norm"),
        ({"dtype": np.int64}, SIX_SENTENCES, "dtype"),
        ({"vocabulary": ["sky", "sky"]}, SIX_SENTENCES, "twice"),
        ({"vocabulary": {"sky": 1}}, SIX_SENTENCES, "gaps"),
    ],
)
def test_bad_input_is_refused(settings, documents, message):
    with pytest.raises(InputError, match=message):
        TfidfVectorizer(**settings).fit(documents)
