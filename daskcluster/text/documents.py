"""The public edge for text: users' lists, series and Dask collections to blocks of Arrow."""

from typing import Any

import numpy as np
import pyarrow as pa
from dask.base import is_dask_collection

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import block_spans
from daskcluster.errors import InputError
from daskcluster.text.tokenizer import Texts

_SIZED_DOCUMENTS = 256  # Enough to judge a list's size by. Results do not depend on the cuts.


def as_text_blocks(documents: Any) -> Blocks[Texts]:
    """Return documents as blocks, which turn into Arrow inside their tasks."""
    if isinstance(documents, str | bytes):
        raise InputError(
            "Iterable over raw text documents expected, string object received. Put it in a list."
        )
    if len(getattr(documents, "shape", (0,))) != 1:
        raise InputError("Expected one column of documents, got a table. Pick its text column.")
    if is_dask_collection(documents):
        return Blocks.from_dask(documents).map(_as_arrow)
    documents = _arrow_or_list(documents)
    if isinstance(documents, list):
        step = len(documents) // _SIZED_DOCUMENTS + 1
        size = step * sum(len(text) for text in documents[::step] if isinstance(text, str | bytes))
    else:
        size = documents.nbytes
    spans = block_spans(len(documents), size)
    return Blocks.of(documents[start:stop] for start, stop in spans).map(_as_arrow)


def _arrow_or_list(documents: Any) -> Any:
    if isinstance(documents, pa.Array | pa.ChunkedArray):
        return documents
    if hasattr(getattr(documents, "array", documents), "__arrow_array__"):  # pandas, with no copy.
        return pa.array(documents)
    return documents.tolist() if hasattr(documents, "tolist") else list(documents)


def _as_arrow(documents: Any) -> Texts:
    values = _arrow_or_list(documents)
    if not isinstance(values, list):
        return values
    # Left to Arrow, each string that is not ASCII would keep a UTF-8 copy of itself for good.
    encoded = [text.encode(errors="replace") if isinstance(text, str) else text for text in values]
    try:
        return pa.array(encoded, pa.large_binary(), from_pandas=True)
    except pa.ArrowTypeError as error:
        raise InputError(f"Documents must be strings, bytes or null: {error}.") from None


def block_sizes(collection: Any, blocks: int) -> tuple[float, ...]:
    """Return the rows in each block of a Dask collection, NaN where it does not know."""
    return tuple(collection.chunks[0]) if hasattr(collection, "chunks") else (np.nan,) * blocks
