"""A fitted job: what `assign`, `--previous` and `load_model` take from a result."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from dask.base import is_dask_collection
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Assignment, Centres
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Matrix, block_spans, stack
from daskcluster.errors import InputError, nearest_names
from daskcluster.io.failures import redact
from daskcluster.io.store import has_state, load_state, save_state
from daskcluster.pipeline.clustering import Partition
from daskcluster.pipeline.kind import Encoder, Json, Placement, kind_named
from daskcluster.pipeline.redaction import Redaction
from daskcluster.pipeline.result import locate_result
from daskcluster.pipeline.tallies import Tallies

MODEL_FOLDER = "model"


@dataclass(frozen=True)
class Identities:
    """The id of each centre, within a line of runs in which no id is ever used again."""

    ids: NDArray[np.int32]
    next_id: int
    line: str


@dataclass(frozen=True)
class Model:
    """Labels new rows. Its arrays and lists have an entry for each centre, in the fit's order."""

    kind: str
    encoder: Encoder
    partition: Partition
    identities: Identities
    training: Tallies
    descriptions: list[Json]
    loaded_from: str | None = None  # Without credentials.
    redaction: Redaction | None = None  # Absent from older models.

    @property
    def ids(self) -> NDArray[np.int32]:
        """The cluster ids, rising."""
        return np.sort(self.identities.ids)

    @property
    def cluster_centers_(self) -> Centres:
        """The centres in the space that was clustered, in the order of `ids`."""
        return self.partition.centres[np.argsort(self.identities.ids)]

    @property
    def names(self) -> dict[int, str]:
        """Each cluster's name by its id."""
        names = (description["name"] for description in self.descriptions)
        return dict(sorted(zip(self.identities.ids.tolist(), names, strict=True)))

    @property
    def linkage(self) -> NDArray[np.float64] | None:
        """SciPy's linkage matrix of the leaves, if the clusters came from a hierarchy."""
        return None if self.partition.tree is None else self.partition.tree["linkage"]

    def nearest(self, matrix: Matrix) -> Assignment:
        """Return the centre's index and distance for each row of features."""
        return self.partition.nearest(matrix)

    def ids_of(self, centres: NDArray[np.int32]) -> NDArray[np.int32]:
        """Turn centres' indices into cluster ids, and keep -1."""
        return np.append(self.identities.ids, np.int32(-1))[centres]

    def predict(self, data: Any) -> Any:
        """Return each row's cluster id, or -1. Dask in gives lazy Dask out.

        `data` is a table with the fitted columns, a sequence of documents, or a matrix.
        """
        return self._for_each_row(_predict, data)

    def predict_leaves(self, data: Any) -> Any:
        """Return each row's nearest leaf of `linkage`, or -1, so that any cut of it labels rows."""
        if self.linkage is None or self.kind == "image":
            raise InputError(
                "Rows have leaves only in a hierarchy of text or a table. "
                "Fit one, as with --method ward."
            )
        return self._for_each_row(_predict_leaves, data)

    def _for_each_row(self, function: Callable[[Any, Model], NDArray[np.int32]], data: Any) -> Any:
        if is_dask_collection(data):
            data = data.rechunk({1: -1}) if getattr(data, "numblocks", ())[1:] else data
            labels = Blocks.from_dask(data).map(function, self)
            sizes = data.chunks[0] if hasattr(data, "chunks") else [np.nan] * len(labels)
            return labels.to_dask(sizes, np.empty(0, np.int32))
        table = self._as_table(data)
        spans = block_spans(len(table), table.get_total_buffer_size())
        parts = Blocks.of(table.slice(start, stop - start) for start, stop in spans)
        return stack(parts.map(function, self).gather())

    def _as_table(self, data: Any) -> pa.Table:
        if isinstance(data, str | bytes):
            raise InputError("predict takes many rows. Put a single one in a list.")
        if not (isinstance(data, dict) or hasattr(data, "columns")):
            return self.encoder.table_from(data)
        table = pa.table(data)
        table = table.rename_columns(self.encoder.respelt(table.column_names))
        for name in self.encoder.columns:
            if name not in table.column_names:
                hint = nearest_names(name, table.column_names)
                raise InputError(f"The model needs a column {name!r}. {hint}")
        return table

    def save(self, url: str) -> None:
        state = {
            "kind": self.kind,
            "encoder": self.encoder.to_state(),
            "partition": vars(self.partition),
            "identities": vars(self.identities),
            "training": self.training._asdict(),
            "descriptions": self.descriptions,
            "redaction": self.redaction and self.redaction._asdict(),
        }
        save_state(url, state)


def _predict(data: Any, model: Model) -> NDArray[np.int32]:
    return model.ids_of(model.encoder.place(model._as_table(data), model).centre)


def _predict_leaves(data: Any, model: Model) -> NDArray[np.int32]:
    encoded = model.encoder.encode(model._as_table(data))
    leaves = model.partition.nearest_leaves(encoded.matrix)
    return Placement.of(encoded.reasons, (leaves, np.zeros(len(leaves), np.float32))).centre


def load_model(path: str | os.PathLike[str]) -> Model:
    """Load the model of a result, given as OUT, OUT/model or a glob for the newest."""
    location = os.fspath(path).rstrip("/")
    is_model = location.endswith(f"/{MODEL_FOLDER}") and has_state(location)
    url = location if is_model else f"{locate_result(location)}/{MODEL_FOLDER}"
    return read_model(url)


def read_model(url: str) -> Model:
    """Load the model that is stored in the folder `url`."""
    state = load_state(url)
    try:
        return Model(
            state["kind"],
            kind_named(state["kind"]).encoder_type.from_state(state["encoder"]),
            Partition(**state["partition"]),
            Identities(**state["identities"]),
            Tallies(**state["training"]),
            state["descriptions"],
            redact(url),
            Redaction(**state["redaction"]) if state.get("redaction") else None,
        )
    except (KeyError, TypeError) as error:
        raise InputError(
            f"The model in {redact(url)} is damaged ({error!r}). Restore it, or fit it again."
        ) from None
