"""Documents to features: TF-IDF, or its projection for LSA and for the similarity route."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Metric
from daskcluster.decomposition.svd import project
from daskcluster.engine.rows import Matrix
from daskcluster.io.locations import InputFile
from daskcluster.io.tables import TableSource
from daskcluster.pipeline.assign_input import read_columns_as_text
from daskcluster.pipeline.kind import Encoded, Encoder, Json, Reasons
from daskcluster.pipeline.redaction import MIN_ROWS
from daskcluster.pipeline.settings import Settings
from daskcluster.pipeline.text.columns import documents_of, holds_text
from daskcluster.text.tfidf import TfidfModel

_QUOTED_CHARACTERS = 240


class TextEncoder(Encoder):
    reasons = ("no known term",)

    def __init__(
        self,
        columns: Sequence[str],
        tfidf: TfidfModel,
        space: str = "tfidf",
        axes: NDArray[np.float32] | None = None,
    ) -> None:
        self._columns, self.tfidf, self.space, self.axes = list(columns), tfidf, space, axes

    @property
    def columns(self) -> Sequence[str]:
        return self._columns

    @property
    def metric(self) -> Metric:
        return "euclidean" if self.space == "similarity" else "cosine"

    def open_source(self, settings: Settings, files: list[InputFile] | None = None) -> TableSource:
        """A few documents that all look like numbers are still documents."""
        source = super().open_source(settings, files)
        fields = (source.schema.field(source.resolve(name)) for name in self.columns)
        names = {f.name for f in fields if not (holds_text(f.type) or pa.types.is_nested(f.type))}
        return read_columns_as_text(source, names)

    def encode(self, table: pa.Table) -> Encoded:
        matrix, known, unknown = self.tfidf.transform_with_unknown(
            documents_of(table, self.columns)
        )
        features = self.reduced(without_empty_rows(matrix))
        return Encoded(features, reasons_for(matrix), None, (known, unknown))

    def reduced(self, tfidf: Matrix) -> Matrix:
        """Return TF-IDF rows in the space that is clustered."""
        return tfidf if self.axes is None else project(tfidf, self.axes)

    def quote(self, table: pa.Table) -> list[str]:
        documents = documents_of(table, self.columns).cast(pa.large_binary()).to_pylist()
        return [_opening(document or b"") for document in documents]

    def table_from(self, values: Any) -> pa.Table:
        documents = pa.array(values) if not hasattr(values, "type") else values
        absent = pa.nulls(len(documents), pa.string())
        return pa.table([documents, *[absent] * (len(self.columns) - 1)], names=self.columns)

    def to_state(self) -> Json:
        tfidf = self.tfidf.to_state()
        return {"columns": self._columns, "tfidf": tfidf, "space": self.space, "axes": self.axes}

    @classmethod
    def from_state(cls, state: Json) -> Self:
        return cls(**{**state, "tfidf": TfidfModel.from_state(state["tfidf"])})


def digest_rare_terms(encoder: Encoder, document_count: int) -> TextEncoder:
    """Replace each term of fewer than `MIN_ROWS` training documents with its digest.

    The IDF is `log((n + 1) / (frequency + 1)) + 1`. `document_count` is at most its `n`, so
    inverting it never overestimates a frequency.
    """
    assert isinstance(encoder, TextEncoder)
    frequencies = (document_count + 1) * np.exp(1 - encoder.tfidf.idf) - 1
    tfidf = encoder.tfidf.digest_terms(np.flatnonzero(frequencies.round() < MIN_ROWS))
    return TextEncoder(encoder.columns, tfidf, encoder.space, encoder.axes)


def reasons_for(tfidf: Matrix) -> Reasons:
    """Return 1 for each document with no term, else 0."""
    return np.asarray(np.diff(tfidf.indptr) == 0).view(np.int8)


def without_empty_rows(tfidf: Matrix) -> Matrix:
    """Return the documents that have a term, sharing their memory."""
    if np.diff(tfidf.indptr).all():
        return tfidf
    starts = tfidf.indptr[np.append(np.diff(tfidf.indptr) > 0, True)]
    shape = (len(starts) - 1, tfidf.shape[1])
    return sp.csr_matrix((tfidf.data, tfidf.indices, starts), shape=shape)


def _opening(document: bytes) -> str:
    text = " ".join(document[: 8 * _QUOTED_CHARACTERS].decode(errors="replace").split())
    return text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "…"
