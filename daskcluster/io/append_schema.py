"""Finds one schema for the earlier and the new parts of `labels/`, in which no value changes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import chain, groupby

import pyarrow as pa

from daskcluster.errors import InputError
from daskcluster.io.locations import InputFile
from daskcluster.io.parquet import inspect_parquet
from daskcluster.io.pieces import Piece
from daskcluster.io.schemas import common_field, conformed, unified

_BLOCK_BYTES = 2**26


@dataclass(frozen=True, eq=False)
class _Column:
    """One column of consecutive pieces that share a schema."""

    name: str  # In the merged schema.
    field: pa.Field
    pieces: list[Piece]


def _find_columns(
    columns: Iterable[_Column],
    predicate: Callable[[_Column, pa.ChunkedArray], bool] = lambda _column, _chunk: True,
) -> set[_Column]:
    """Return the columns with a piece that has a value and meets `predicate`.

    Each piece is read at most once, since opening a wide file for each column would be quadratic.
    """
    groups: dict[int, list[_Column]] = {}
    for column in columns:
        groups.setdefault(id(column.pieces), []).append(column)
    found: set[_Column] = set()
    for pending in groups.values():
        for piece in pending[0].pieces:
            table = piece.read([column.field.name for column in pending])
            for column, chunk in zip(pending, table.columns, strict=True):
                if chunk.null_count < len(chunk) and predicate(column, chunk):
                    found.add(column)
            if not (pending := [column for column in pending if column not in found]):
                break
    return found


@contextmanager
def suppress_cast_errors() -> Iterator[None]:
    """Suppress the error of `conformed` for values that do not fit, and no error of storage."""
    try:
        yield
    except InputError as error:
        if not isinstance(error.__context__, pa.ArrowException):
            raise


def open_each_file(files: list[InputFile]) -> dict[InputFile, list[Piece]]:
    """Return the pieces of each Parquet file, in its own schema. An empty file has one piece."""
    contents = inspect_parquet(files)
    pieces: dict[InputFile, list[Piece]] = {}
    for segment in contents.segments:
        schema, blocks = contents.schemas[segment.file], segment.cut(_BLOCK_BYTES)
        pieces.setdefault(segment.file, []).extend(Piece((block,), schema) for block in blocks)
    return {file: pieces.get(file) or [Piece((), contents.schemas[file])] for file in files}


def match_names(names: Sequence[str], known_names: Collection[str]) -> list[str]:
    """Return `names`, with the known spelling of any that differ from one only in case."""
    present = set(names)
    absent = {name.casefold(): name for name in known_names if name not in present}
    return [name if name in known_names else absent.pop(name.casefold(), name) for name in names]


def merge_schemas(pieces: Sequence[Piece]) -> pa.Schema:
    """Return a schema that holds the rows of all `pieces`, with columns in order of appearance.

    Pieces without rows and columns without values do not count, since their types are arbitrary.
    Values are read only from columns whose types differ.
    """
    groups = _group_by_schema([piece for piece in pieces if piece.rows] or pieces[:1])
    columns: dict[str, list[_Column]] = {}
    for group in groups:
        schema = group[0].schema
        names = match_names(schema.names, columns)
        for name, field in zip(names, schema, strict=True):
            columns.setdefault(name, []).append(_Column(name, field, group))
    first_fields = {name: versions[0].field for name, versions in columns.items()}
    conflicts = {
        name: versions
        for name, versions in columns.items()
        if any(column.field.type != first_fields[name].type for column in versions)
    }
    fields = []
    for name, field in (first_fields | _resolve_conflicts(conflicts)).items():
        is_absent = len(columns[name]) < len(groups)
        is_nullable = is_absent or any(column.field.nullable for column in columns[name])
        fields.append(field.with_nullable(is_nullable))
    unchanged = [field for field in fields if field == first_fields[field.name]]
    metadata = unified({"": pa.schema(unchanged, groups[0][0].schema.metadata)}).metadata
    return pa.schema(fields, metadata)


def _resolve_conflicts(conflicts: dict[str, list[_Column]]) -> dict[str, pa.Field]:
    """Return for each name the first candidate field to which all its values can be cast."""
    # The earlier parts are the bulk of the data: read them only where later pieces have values.
    with_values = _find_columns(column for group in conflicts.values() for column in group[1:])
    names_with_values = {column.name for column in with_values}
    with_values |= _find_columns(conflicts[name][0] for name in names_with_values)
    pending = {
        name: [column for column in versions if column in with_values] or versions[:1]
        for name, versions in conflicts.items()
    }
    candidates = {name: _generate_candidates(versions) for name, versions in pending.items()}
    chosen: dict[str, pa.Field] = {}

    def fails_cast(column: _Column, chunk: pa.ChunkedArray) -> bool:
        with suppress_cast_errors():
            conformed({column.name: chunk}, len(chunk), pa.schema([chosen[column.name]]), "")
            return False
        return True

    while pending:
        chosen |= {name: next(candidates[name]) for name in pending}
        columns = chain.from_iterable(pending.values())
        to_cast = (column for column in columns if column.field.type != chosen[column.name].type)
        failed = _find_columns(to_cast, fails_cast)
        pending = {column.name: pending[column.name] for column in failed}
    return chosen


def _generate_candidates(versions: list[_Column]) -> Iterator[pa.Field]:
    """Yield fields that may hold the values of `versions`, the best first, and then raise."""
    name = versions[0].name
    fields = [column.field.with_name(name) for column in versions]
    if common := reduce(lambda left, right: left and common_field(left, right), fields):
        yield common
    if not any(pa.types.is_nested(field.type) for field in fields):
        # float64 would round 18-digit integers, and nanoseconds cannot reach the year 9999.
        yield from fields if common else ()
        if not any(pa.types.is_duration(field.type) for field in fields):  # Text has no unit.
            # The metadata of a CSV column of text holds its decimal mark.
            text_fields = (field for field in fields if field.type == pa.string())
            yield next(text_fields, pa.field(name, pa.string()))
    raise InputError(
        f"Column {name!r} is {fields[0].type} in earlier files and {fields[-1].type} in later "
        "ones, and no type holds both. Rename it in the new files, leave it out with --keep, "
        "or start a new output."
    )


def find_text_columns(pieces: Sequence[Piece], names: Collection[str]) -> set[str]:
    """Return those of `names` that hold text in `pieces`, and not just nulls."""
    columns = (
        _Column(field.name, field, group)
        for group in _group_by_schema(pieces)
        for field in group[0].schema
        if field.name in names and field.type == pa.string()
    )
    return {column.name for column in _find_columns(columns)}


def _group_by_schema(pieces: Sequence[Piece]) -> list[list[Piece]]:
    return [list(group) for _, group in groupby(pieces, lambda piece: piece.schema)]


def read_as_schema(piece: Piece, schema: pa.Schema) -> pa.Table:
    """Return the rows of `piece` in a schema from `merge_schemas`."""
    table = piece.read()
    names = match_names(table.column_names, set(schema.names))
    return cast_columns(dict(zip(names, table.columns, strict=True)), piece.rows, schema)


def cast_columns(
    columns: dict[str, pa.ChunkedArray], row_count: int, schema: pa.Schema
) -> pa.Table:
    """Return `columns` as a table of `schema`, which `merge_schemas` chose for them."""
    text_names = {field.name for field in schema if field.type == pa.string()}
    with_values = {
        name: _format_floats(column)
        if name in text_names and pa.types.is_floating(column.type)
        else column
        for name, column in columns.items()
        if column.null_count < len(column)
    }
    return conformed(with_values, row_count, schema, "the labelled rows")


def _format_floats(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Write integral values as digits. Arrow's cast uses an exponent from 1e10 upwards."""
    import pyarrow.compute as pc

    values = column.cast(pa.float64())
    is_integer = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
    integers = pc.if_else(is_integer, values, None).cast(pa.int64())
    return pc.coalesce(integers.cast(pa.string()), column.cast(pa.string()))
