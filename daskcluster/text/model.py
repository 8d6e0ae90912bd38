"""A fitted vocabulary with its weights: turns any block of text into TF-IDF rows."""

from dataclasses import asdict
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.engine.rows import Matrix, read_only
from daskcluster.errors import InputError
from daskcluster.kernels.terms import weigh_rows
from daskcluster.text.rules import TextRules
from daskcluster.text.strings import Strings, StringTable, strings_of, taken
from daskcluster.text.terms import terms_of
from daskcluster.text.tokenizer import Texts, tokenize
from daskcluster.text.tokens import Tokens

_NORM_ORDER = {None: 0, "l1": 1, "l2": 2}
_DIGEST_PREFIX = "sha256:"


class TfidfModel:
    """Settled rules, the term of each column, and its inverse document frequency.

    With `has_digests`, a column's term may be stored as its digest.
    """

    def __init__(
        self,
        rules: TextRules,
        terms: Strings,
        idf: NDArray[np.float64],
        words: Strings = None,
        has_digests: bool = False,
    ) -> None:
        self.rules, self.idf, self.has_digests = rules, idf, has_digests
        self._terms, self._words = terms, words

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the cached lists and the table behind: they are quicker rebuilt than shipped."""
        return TfidfModel, (self.rules, self._terms, self.idf, self._words, self.has_digests)

    @property
    def language(self) -> str | None:
        """The language that was given or found; None if no stop list fits the corpus."""
        return self.rules.language

    @cached_property
    def terms(self) -> list[str]:
        """Each column's term: its stem, if the rules stem."""
        return list(self._terms.to_pylist())

    @cached_property
    def words(self) -> list[str]:
        """Each column's term in real words."""
        return self.terms if self._words is None else list(self._words.to_pylist())

    @cached_property
    def _columns(self) -> StringTable:
        return StringTable.of(self._terms)

    def transform_block(self, texts: Texts) -> Matrix:
        """Return a CSR row with sorted columns for each document, as the fit did."""
        return self.transform_with_unknown(texts)[0]

    def transform_with_unknown(self, texts: Texts) -> tuple[Matrix, int, int]:
        """Return the rows, and how many of their tokens are in the vocabulary and are not."""
        tokens = terms_of(tokenize(texts, self.rules), self.rules)
        known = self.in_columns(tokens)
        found = len(known.ids)
        return self.weigh(known), found, len(tokens.ids) - found

    def in_columns(self, tokens: Tokens) -> Tokens:
        """Return the tokens that are in the vocabulary, numbered by column."""
        columns = self._columns.find(tokens.terms)
        if self.has_digests:
            unknown = np.flatnonzero(columns < 0)
            digests = map(_digest_term, taken(tokens.terms, unknown).to_pylist())
            columns[unknown] = self._columns.find(strings_of(digests))
        return tokens.relabelled(columns, self._terms)

    def digest_terms(self, columns: NDArray[np.intp]) -> TfidfModel:
        """Return a model that gives the same rows, and holds these columns' terms as digests."""
        terms, words = [*self.terms], [*self.words]
        for column in columns:
            if not terms[column].startswith(_DIGEST_PREFIX):
                terms[column] = words[column] = _digest_term(terms[column])
        spellings = None if self._words is None else strings_of(words)
        has_digests = self.has_digests or len(columns) > 0
        return TfidfModel(self.rules, strings_of(terms), self.idf, spellings, has_digests)

    def weigh(self, known: Tokens) -> Matrix:
        """Return the CSR rows of tokens that are numbered by column, whose memory they take."""
        rules, columns = self.rules, len(self.idf)
        data, indices = np.empty(len(known.ids), rules.dtype), known.ids
        indptr = np.empty_like(known.offsets)
        weigh_rows(
            indices,
            known.offsets,
            read_only(self.idf),
            rules.binary,
            rules.sublinear_tf,
            _NORM_ORDER[rules.norm],
            np.zeros(columns, np.int32),
            np.zeros((3, columns // 64 + 1), np.uint64),
            np.empty(columns),
            data,
            indptr,
        )
        data.resize(indptr[-1], refcheck=False)
        indices.resize(indptr[-1], refcheck=False)
        rows = sp.csr_matrix((data, indices, indptr), shape=(len(indptr) - 1, columns))
        rows.has_canonical_format = True
        return rows

    def to_state(self) -> dict[str, Any]:
        """Return the model as JSON values and plain arrays."""
        words = None if self._words is None else self.words
        state = {"rules": asdict(self.rules), "terms": self.terms, "words": words, "idf": self.idf}
        return state | ({"has_digests": True} if self.has_digests else {})

    @staticmethod
    def from_state(state: dict[str, Any]) -> TfidfModel:
        """Return the model that `to_state` described."""
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in state["rules"].items()
        }
        words = None if state["words"] is None else strings_of(state["words"])
        idf = np.ascontiguousarray(state["idf"], np.float64)
        if idf.shape != (len(state["terms"]),):
            raise InputError("The model's terms and weights differ in number. Fit it again.")
        terms, has_digests = strings_of(state["terms"]), state.get("has_digests", False)
        return TfidfModel(TextRules(**fields), terms, idf, words, has_digests)


def _digest_term(term: str) -> str:
    return _DIGEST_PREFIX + sha256(term.encode()).hexdigest()[:16]
