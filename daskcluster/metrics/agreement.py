"""How well two labellings agree. Rows where either label is null or NaN are left out."""

from typing import Any

import numpy as np
from dask.base import is_dask_collection

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.inputs import aligned, as_dask_array
from daskcluster.engine.memory import fits_in_memory
from daskcluster.engine.rows import block_spans
from daskcluster.errors import InputError, nearest_names
from daskcluster.metrics.contingency import AVERAGES, Contingency, count_pairs, merge_contingencies
from daskcluster.metrics.labels import is_arrow, one_per_row


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """Return the adjusted Rand index: 1 for the same grouping, near 0 for chance."""
    return _contingency(labels_true, labels_pred).ari()


def normalized_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic"
) -> float:
    """Return normalised mutual information: 1 for the same grouping, 0 for independent ones."""
    if average_method not in AVERAGES:
        hint = nearest_names(str(average_method), AVERAGES)
        raise InputError(f"Unknown average_method {average_method!r}. {hint}")
    return _contingency(labels_true, labels_pred).nmi(average_method)


def crosstab(index: Any, columns: Any) -> Any:
    """Return a pandas frame that counts the rows with each pair of labels, paired by position."""
    import pandas as pd

    table = _contingency(index, columns)
    height, width = table.counts.shape
    if not fits_in_memory(8 * height * width):
        raise InputError(
            f"A table of {height:,} by {width:,} labels does not fit in memory. "
            "Group the labels, or use adjusted_rand_score, which needs no table."
        )
    return pd.DataFrame(
        table.counts.toarray(),
        index=pd.Index(table.row_labels.tolist(), name=_name_of(index)),
        columns=pd.Index(table.column_labels.tolist(), name=_name_of(columns)),
    )


def _name_of(column: Any) -> Any:
    return column.name if hasattr(column, "to_frame") else None  # A Dask array's is a task name.


def _contingency(first: Any, second: Any) -> Contingency:
    columns = [one_per_row(first, "The first labelling"), one_per_row(second, "The second")]
    columns = [_with_known_sizes(column) for column in columns]
    length, other_length = map(len, columns)
    if length != other_length:
        raise InputError(
            f"The labellings have {length:,} and {other_length:,} rows. "
            "Give two labels for each row."
        )
    if lazy := [column for column in columns if is_dask_collection(column)]:
        left, right = (aligned(column, lazy[0].chunks[0], "labels") for column in columns)
    else:
        spans = block_spans(length, length)  # Counting is quick: few blocks will do.
        left, right = (Blocks.of(column[a:b] for a, b in spans) for column in columns)
    table = left.map(_count_block, right).reduce(merge_contingencies)
    if not table.total:
        raise InputError("No row has both labels. Give at least one that is not null or NaN.")
    return table


def _with_known_sizes(column: Any) -> Any:
    if not is_dask_collection(column):
        return column
    array = as_dask_array(column)
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def _count_block(*columns: Any) -> Contingency:
    return count_pairs(*(column if is_arrow(column) else np.asarray(column) for column in columns))
