"""Reads `labels/` with each library that users read it with."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq

from tests.io.crashes import append


def read_with_every_library(output_directory):
    """Return the rows of `labels/` sorted by `id`, after checking that all readers agree."""
    directory = output_directory / "labels"
    table = pq.read_table(directory).sort_by("id")
    assert all(pq.read_schema(part) == table.schema for part in directory.iterdir())
    frame = pd.read_parquet(directory)
    assert (list(frame.columns), len(frame)) == (table.column_names, len(table))
    rows = table.to_pylist()
    assert pl.read_parquet(directory).sort("id").to_dicts() == rows
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        relation = connection.read_parquet(f"{directory}/*.parquet").order("id")
        assert relation.fetchall() == [tuple(row.values()) for row in rows]
    return rows


def append_and_read_ids(root, location):
    """Append `location` to `root/out`, and return the sorted ids of all its rows."""
    append(str(root / "out"), str(location))
    return sorted(pq.read_table(root / "out/labels")["id"].to_pylist())
