"""A line that shows a person one row of a table."""

import numpy as np
import pyarrow as pa

from daskcluster.pipeline.tables.numbers import holds_numbers
from daskcluster.pipeline.tables.reader import Reader
from daskcluster.pipeline.text.columns import holds_text
from daskcluster.report.numbers import readable

_LABELS = 3
_VALUES = 6
_CHARACTERS = 240


def quote_rows(table: pa.Table, reader: Reader) -> list[str]:
    """Return each row's first texts, or else its id, and then its first features."""
    feature_names = set(reader.columns)
    fields = [field for field in table.schema if field.name not in feature_names]
    texts = [_texts(table[field.name]) for field in fields if holds_text(field.type)]
    others = [field.name for field in fields if holds_numbers(field.type)]
    names, plain = reader.names, reader.plain
    lines = []
    for row, values in enumerate(reader.matrix(table)):
        parts = [own[row] for own in texts if own[row] and "://" not in own[row][:12]][:_LABELS]
        shown = np.flatnonzero(plain) if parts else np.arange(len(names))
        if not parts and others:
            parts = [f"{others[0]} {table[others[0]][row]}"]
        measures = ", ".join(f"{names[at]} {readable(values[at], 4)}" for at in shown[:_VALUES])
        line = " · ".join(filter(None, [*parts, measures]))
        lines.append(line if len(line) <= _CHARACTERS else line[:_CHARACTERS] + "…")
    return lines


def _texts(column: pa.ChunkedArray) -> list[str]:
    values = column.cast(pa.large_binary()).to_pylist()
    openings = ((value or b"")[: 8 * _CHARACTERS].decode(errors="replace") for value in values)
    return [" ".join(opening.split()) for opening in openings]
