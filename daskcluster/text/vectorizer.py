"""`TfidfVectorizer`: scikit-learn's interface to the partitioned TF-IDF."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from dask.base import is_dask_collection
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.utils.validation import check_is_fitted

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Matrix, Rows, stack
from daskcluster.errors import InputError
from daskcluster.text.alphabet import alphabet_for
from daskcluster.text.documents import as_text_blocks, block_sizes
from daskcluster.text.languages import language_named, shipped_stop_lists
from daskcluster.text.rules import TextRules
from daskcluster.text.strings import strings_of
from daskcluster.text.tfidf import TfidfModel, fit_lazily
from daskcluster.text.tokenizer import Texts

_WORDS = r"(?u)\b\w\w+\b"  # scikit-learn's default, which the fast tokeniser stands in for.


class TfidfVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn documents into TF-IDF rows on all cores, or on a cluster, with global limits.

    Parameters and fitted attributes are scikit-learn's. `stop_words` may name any shipped
    language. `tokenizer`, `token_pattern`, `preprocessor` and `analyzer` run in Python, and are
    slower. Documents are a list, a pandas or Arrow column, or a Dask series, bag or array; Dask
    input gives a lazy Dask array of CSR blocks. A null document gives an empty row.
    """

    def __init__(
        self,
        *,
        strip_accents: str | Callable[[str], str] | None = None,
        lowercase: bool = True,
        preprocessor: Callable[[str], str] | None = None,
        tokenizer: Callable[[str], Iterable[str]] | None = None,
        analyzer: str | Callable[[str], Iterable[str]] = "word",
        stop_words: str | Iterable[str] | None = None,
        token_pattern: str | None = _WORDS,
        ngram_range: tuple[int, int] = (1, 1),
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Mapping[str, int] | Iterable[str] | None = None,
        binary: bool = False,
        dtype: Any = np.float64,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
    ) -> None:
        self.strip_accents = strip_accents
        self.lowercase = lowercase
        self.preprocessor = preprocessor
        self.tokenizer = tokenizer
        self.analyzer = analyzer
        self.stop_words = stop_words
        self.token_pattern = token_pattern
        self.ngram_range = ngram_range
        self.max_df = max_df
        self.min_df = min_df
        self.max_features = max_features
        self.vocabulary = vocabulary
        self.binary = binary
        self.dtype = dtype
        self.norm = norm
        self.use_idf = use_idf
        self.smooth_idf = smooth_idf
        self.sublinear_tf = sublinear_tf

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary and its inverse document frequencies."""
        self._fit(raw_documents)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Fit, and return the documents' rows without tokenising them again."""
        rows = self._fit(raw_documents)
        if is_dask_collection(raw_documents):
            return self._lazy(rows.blocks, rows.sizes)
        return stack(rows.blocks.gather())

    def transform(self, raw_documents: Any) -> Any:
        """Return a sparse row for each document."""
        check_is_fitted(self)
        blocks = as_text_blocks(raw_documents).map(_transform, self._model)
        if is_dask_collection(raw_documents):
            return self._lazy(blocks, block_sizes(raw_documents, len(blocks)))
        return stack(blocks.gather())

    def inverse_transform(self, X: Any) -> list[NDArray[np.object_]]:
        """Return the terms of each row of a matrix in memory."""
        names, rows = self.get_feature_names_out(), sp.csr_matrix(X, copy=True)
        rows.eliminate_zeros()
        return [names[rows.indices[start:stop]] for start, stop in pairwise(rows.indptr)]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return each column's term."""
        check_is_fitted(self)
        return np.array(self._given_terms or self._model.terms, dtype=object)

    @cached_property
    def vocabulary_(self) -> dict[str, int]:
        """Each term's column. It is built on first use, as it may have millions of entries."""
        return {term: column for column, term in enumerate(self.get_feature_names_out())}

    @property
    def idf_(self) -> NDArray[np.floating]:
        """Each column's inverse document frequency."""
        check_is_fitted(self)
        return self._model.idf.astype(self._model.rules.dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _fit(self, documents: Any) -> Rows:
        rules = self._rules()
        given = None if self.vocabulary is None else _in_column_order(self.vocabulary)
        terms = None if given is None else _respelt(given, rules)
        if terms is not None and (not terms or len(set(terms)) < len(terms)):
            raise InputError(
                "The vocabulary is empty or has a term twice, perhaps in two spellings. "
                "Give each term once."
            )
        fixed = None if terms is None else strings_of(terms)
        self._model, rows = fit_lazily(as_text_blocks(documents), rules, fixed)
        self._given_terms, self.fixed_vocabulary_ = given, given is not None
        self.__dict__.pop("vocabulary_", None)
        return rows

    def _rules(self) -> TextRules:
        shared = ("lowercase", "min_df", "max_df", "max_features", "binary", "sublinear_tf", "norm")
        rules = TextRules(
            **{name: getattr(self, name) for name in (*shared, "use_idf", "smooth_idf")},
            strip_accents=None if callable(self.strip_accents) else self.strip_accents,
            splitter=self._splitter(),
            ngram_range=self.ngram_range,
            dtype=np.dtype(self.dtype).name,
        )
        if self.analyzer != "word":  # Other analyzers make their own n-grams.
            return replace(rules, ngram_range=(1, 1))
        return replace(rules, stop_words=tuple(_respelt(self._stop_words(), rules)))

    def _splitter(self) -> Callable[[str], Iterable[str]] | None:
        """Return scikit-learn's own analysis, if the fast tokeniser cannot do what is asked."""
        custom = self.tokenizer or self.preprocessor or callable(self.strip_accents)
        if not custom and self.analyzer == "word" and self.token_pattern == _WORDS:
            return None
        names = ("strip_accents", "lowercase", "preprocessor", "tokenizer", "token_pattern")
        analysis: Callable[[str], Iterable[str]] = CountVectorizer(
            **{name: getattr(self, name) for name in names},
            analyzer=self.analyzer,
            ngram_range=(1, 1) if self.analyzer == "word" else self.ngram_range,
        ).build_analyzer()
        return analysis

    def _stop_words(self) -> Iterable[str]:
        if not isinstance(self.stop_words, str):
            return () if self.stop_words is None else self.stop_words
        language = language_named(self.stop_words)
        return ENGLISH_STOP_WORDS if language == "english" else shipped_stop_lists()[language]

    def _lazy(self, blocks: Blocks[Matrix], sizes: Sequence[float]) -> Any:
        shape = (0, len(self._model.idf))
        return blocks.to_dask(sizes, sp.csr_matrix(shape, dtype=self._model.rules.dtype))


def _transform(texts: Texts, model: TfidfModel) -> Matrix:
    return model.transform_block(texts)


def _in_column_order(vocabulary: Mapping[str, int] | Iterable[str]) -> list[str]:
    if not isinstance(vocabulary, Mapping):
        return sorted(vocabulary) if isinstance(vocabulary, set) else list(vocabulary)
    if sorted(vocabulary.values()) != list(range(len(vocabulary))):
        raise InputError("The vocabulary's columns have gaps or repeats. Number them from 0.")
    return sorted(vocabulary, key=vocabulary.__getitem__)


def _respelt(terms: Iterable[str], rules: TextRules) -> list[str]:
    """Spell a user's terms as the fast tokeniser does, so that "straße" is still found."""
    if rules.splitter:
        return list(terms)
    return list(map(alphabet_for(rules).respell, terms))
