"""One schema for many files, with nothing lost, within the limits on columns and nesting."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa

from daskcluster.errors import Excerpt, InputError
from daskcluster.io.logical_types import get_annotations
from daskcluster.io.metadata import merge_metadata

MOST_COLUMNS = 100_000
DEEPEST_NESTING = 32
INT96_MARK = b"daskcluster.int96"  # On a field whose timestamps are stored as Spark does.

_WIDEST_OF = {
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
}


def check_names(names: list[str], source: object) -> None:
    """Refuse too many columns, or two of one name."""
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"{source} has {len(names):,} columns and the limit is {MOST_COLUMNS:,}. "
            "Store long vectors as one list column."
        )
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise InputError(
            f"{source} repeats a column name",
            Excerpt(f": it has several columns called {repeated!r}"),
            ". Rename all but one or, if a CSV file has no header, add --header-row 0.",
        )


def too_deep(source: object) -> InputError:
    """Return the refusal of values that are nested past the limit."""
    return InputError(
        f"{source} has values nested more than {DEEPEST_NESTING} deep, which is the limit. "
        "Flatten or drop that column."
    )


def _check_nesting(schema: pa.Schema, source: object) -> None:
    level = schema.types
    for _ in range(DEEPEST_NESTING + 1):
        level = [kind.field(index).type for kind in level for index in range(kind.num_fields)]
    if level:
        raise too_deep(source)


def unified(schemas: Mapping[Any, pa.Schema]) -> pa.Schema:
    """Return the schema that holds every file's columns, given the schema of each file."""
    distinct: dict[Any, pa.Schema] = {}
    last = None
    for source, schema in schemas.items():
        if last is None or not schema.equals(last, check_metadata=True):
            check_names(schema.names, source)
            _check_nesting(schema, source)
            distinct[source] = pa.schema(map(_normalize_field, schema), schema.metadata)
            last = schema
    fields: dict[str, pa.Field] = {}
    first_source: dict[str, Any] = {}
    for source, schema in distinct.items():
        for field in schema:
            known = fields.setdefault(field.name, field)
            if known.type == pa.null() or field.name not in first_source:
                first_source[field.name] = source
            if (merged := common_field(known, field)) is None:
                raise InputError(
                    f"Column {field.name!r} is {_describe_type(known)} in "
                    f"{first_source[field.name]} but {_describe_type(field)} in {source}. Give it "
                    "one type, or leave one of the files out."
                )
            fields[field.name] = merged
    check_names(list(fields), "The input")
    presence = Counter(name for schema in distinct.values() for name in schema.names)
    merged_schema = pa.schema(
        field if presence[name] == len(distinct) else field.with_nullable(True)
        for name, field in fields.items()
    )
    return merged_schema.with_metadata(merge_metadata(list(distinct.values()), merged_schema))


def map_types(field: pa.Field, change: Callable[[pa.DataType], pa.DataType]) -> pa.Field:
    """Return `field` with `change` applied to its type and all nested types, innermost first."""
    data_type = field.type
    children = [data_type.field(index) for index in range(data_type.num_fields)]
    mapped = [map_types(child, change) for child in children]
    if mapped != children:
        if pa.types.is_struct(data_type):
            data_type = pa.struct(mapped)
        elif pa.types.is_map(data_type):
            data_type = pa.map_(*mapped[0].type)
        elif pa.types.is_large_list(data_type):
            data_type = pa.large_list(mapped[0])
        else:
            data_type = pa.list_(mapped[0], getattr(data_type, "list_size", -1))
    return field.with_type(change(data_type))


def _normalize_field(field: pa.Field) -> pa.Field:
    if field.type.num_fields:  # Arrow cannot write a slice of nested views, nor pandas read them.
        field = map_types(field, lambda data_type: _WIDEST_OF.get(data_type, data_type))
    return map_types(field, _widen_indices)


def _widen_indices(data_type: pa.DataType) -> pa.DataType:
    """Give a dictionary int32 indices, since readers join the dictionaries of all parts."""
    if not pa.types.is_dictionary(data_type):
        return data_type
    return pa.dictionary(pa.int32(), data_type.value_type, data_type.ordered)


def _describe_type(field: pa.Field) -> str:
    return f"{field.type}{' with a Parquet logical type' if get_annotations(field) else ''}"


def common_field(first: pa.Field, second: pa.Field) -> pa.Field | None:
    """Return a field that holds the values of both, if there is one."""
    if first.type == pa.null() or second.type == pa.null():
        return (first if second.type == pa.null() else second).with_nullable(True)
    if get_annotations(first) != get_annotations(second):
        return None
    if first.equals(second):
        return first
    kinds = (first.type, second.type)
    if any(map(pa.types.is_decimal, kinds)) and any(map(pa.types.is_floating, kinds)):
        return None  # Arrow would round the decimals.
    for pair in ((first, second), (_plain(first), _plain(second))):
        try:
            schemas = [pa.schema([field]) for field in pair]
            return pa.unify_schemas(schemas, promote_options="permissive").field(0)
        except pa.ArrowException:
            continue
    return None


def may_not_fit(own: pa.Schema, merged: pa.Schema) -> list[str]:
    """Return a file's columns whose common type holds only some of the values that theirs can."""
    if own.equals(merged):
        return []
    wide = [f for f in own if f.type in (pa.int64(), pa.uint64()) or pa.types.is_temporal(f.type)]
    return [field.name for field in wide if field.type != merged.field(field.name).type]


def _plain(field: pa.Field) -> pa.Field:
    def decode_type(data_type: pa.DataType) -> pa.DataType:
        value_type = data_type.value_type if pa.types.is_dictionary(data_type) else data_type
        return _WIDEST_OF.get(value_type, value_type)

    return map_types(field, decode_type)


def conformed(columns: Mapping[str, Any], rows: int, schema: pa.Schema, source: str) -> pa.Table:
    """Return columns as a table of `schema`, with nulls for those that are missing."""
    arrays = []
    for field in schema:
        column = columns[field.name] if field.name in columns else pa.nulls(rows, field.type)
        if column.type != field.type:
            try:
                if pa.types.is_dictionary(column.type) and not pa.types.is_dictionary(field.type):
                    column = column.cast(column.type.value_type)
                column = column.cast(field.type)
            except pa.ArrowException as error:
                raise InputError(
                    f"Column {field.name!r} of {source} does not fit {field.type}, which the "
                    "other files need",
                    Excerpt(f": {error}"),
                    ". Give it one type in all files.",
                ) from None
        arrays.append(column)
    return pa.Table.from_arrays(arrays, schema=schema)
