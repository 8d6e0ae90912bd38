"""Keeps the pandas and GeoParquet metadata of a schema true of the columns that it describes."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)


def merge_metadata(schemas: list[pa.Schema], merged: pa.Schema) -> dict[bytes, bytes]:
    """Return the metadata of `schemas` that is true of any rows of `merged`.

    `merged` may have fewer columns. Other entries are dropped: Spark's would hide new columns.
    """
    metadata = {}
    for key, merge in ((b"pandas", _merge_pandas), (b"geo", _merge_geoparquet)):
        with suppress(*_MALFORMED):  # The entry is absent from a file, or its writer's own.
            entries = [json.loads(schema.metadata[key]) for schema in schemas]
            if entry := merge(entries, schemas[0], merged):
                metadata[key] = json.dumps(entry).encode()
    return metadata


def _merge_pandas(entries: list[Any], first_schema: pa.Schema, merged: pa.Schema) -> Any:
    types = dict(zip(merged.names, merged.types, strict=True))
    unchanged = {field.name for field in first_schema if field.type == types.get(field.name)}
    columns = [column for column in entries[0]["columns"] if column["field_name"] in unchanged]
    # A RangeIndex is stored as a dict. It is true of a whole file, not of a part.
    index_columns = [
        name
        for name in entries[0]["index_columns"]
        if isinstance(name, str)
        and name in unchanged
        and all(name in entry["index_columns"] for entry in entries)
    ]
    return entries[0] | {"columns": columns, "index_columns": index_columns, "column_indexes": []}


def _merge_geoparquet(entries: list[Any], _first_schema: pa.Schema, merged: pa.Schema) -> Any:
    names, columns = set(merged.names), {}
    for name in entries[0]["columns"]:
        first, *others = (_generalize_geometry(entry["columns"][name], names) for entry in entries)
        if name in names and all(other == first for other in others):
            columns[name] = first
    if not columns:
        return None
    primary = entries[0]["primary_column"]
    primary = primary if primary in columns else next(iter(columns))
    return entries[0] | {"columns": columns, "primary_column": primary}


def _generalize_geometry(column: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """Drop the keys of a GeoParquet column that depend on one file's rows or on absent columns."""
    covering_columns = {path[0] for path in column.get("covering", {}).get("bbox", {}).values()}
    dropped = {"bbox"} if covering_columns <= names else {"bbox", "covering"}
    kept = {key: value for key, value in column.items() if key not in dropped}
    return kept | {"geometry_types": []}  # An empty list means that they are unknown.
