"""Opens the input of `assign`, which may have no rows, or files whose columns differ."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from daskcluster.errors import InputError
from daskcluster.io.append_schema import cast_columns, match_names, merge_schemas
from daskcluster.io.formats import is_delimited
from daskcluster.io.locations import FileListing, InputFile
from daskcluster.io.pieces import Segment
from daskcluster.io.suffixes import JSON_LINES, PARQUET, get_format
from daskcluster.io.tables import Piece, TableSource, fold_name
from daskcluster.pipeline.settings import Settings

type FilesOpener = Callable[[list[InputFile]], TableSource]


def open_assign_input(
    listing: FileListing,
    open_files: FilesOpener,
    feature_names: Sequence[str],
    settings: Settings,
    *,
    is_append: bool,
) -> TableSource:
    """Open `listing`. If it has no rows, it gets every column that the job names."""
    # Among files with content, Parquet of zero bytes is likely truncated. The reader refuses it,
    # except under --append, which labels it once it is whole.
    files = [file for file in listing if file.size or get_format(file) != PARQUET]
    if not files:
        source = TableSource(pa.schema([]), [], [], {})
    else:
        source = _open_merged(files if is_append else listing, open_files, may_widen=is_append)
    if not source.rows:
        truth = [settings.truth] if settings.truth else []
        names = [*(settings.keep or ()), *settings.describe, *truth, *feature_names]
        schema = _add_missing_columns(source.schema, names)
        source = replace(source, schema=schema, pieces=[Piece((), schema)])
    elif is_append and get_format(files[0]) == JSON_LINES:  # An omitted key is a null.
        source = _replace_schema(source, _add_missing_columns(source.schema, feature_names))
    return replace(source, files=listing, skipped=listing.skipped)


def read_columns_as_text(source: TableSource, names: Collection[str]) -> TableSource:
    """Return `source` with `names` as strings. CSV gives them as written, so 1.50 stays 1.50."""
    if not names:
        return source
    fields = (f.with_type(pa.string()) if f.name in names else f for f in source.schema)
    return _replace_schema(source, pa.schema(fields))


def _replace_schema(source: TableSource, schema: pa.Schema) -> TableSource:
    pieces = [replace(piece, schema=schema) for piece in source.pieces]
    return replace(source, schema=schema, pieces=pieces)


def _open_merged(
    files: list[InputFile], open_files: FilesOpener, *, may_widen: bool
) -> TableSource:
    """Read in one run what --append would read from the same files in one run each."""
    try:
        source = open_files(files)
    except InputError:
        if not may_widen or len(files) == 1 or get_format(files[0]) != PARQUET:
            raise
        return _open_separately(files, open_files)  # Any other error recurs here.
    column_count = len(source.schema)
    if len(files) == 1 or len(set(map(str.casefold, source.schema.names))) == column_count:
        return source
    merged = _open_separately(files, open_files)
    return merged if len(merged.schema) < column_count else source


def _open_separately(files: list[InputFile], open_files: FilesOpener) -> TableSource:
    sources = [open_files([file]) for file in files]
    schema = merge_schemas([piece for source in sources for piece in source.pieces])
    merged_names, pieces, sizes = set(schema.names), [], Counter[str]()
    for source in sources:
        names = match_names(source.schema.names, merged_names)
        fields = dict(zip(names, source.schema, strict=True))
        sizes.update({name: source.size_in_bytes([field.name]) for name, field in fields.items()})
        for piece in source.pieces:
            if segments := tuple(_MappedSegment(segment, fields) for segment in piece.segments):
                pieces.append(replace(piece, segments=segments, schema=schema))
    empty_row_count = sum(source.empty_row_count for source in sources)
    return TableSource(schema, files, pieces, sizes, empty_row_count=empty_row_count)


@dataclass(frozen=True, eq=False)
class _MappedSegment:
    """A segment whose columns are renamed and cast to those of a merged schema."""

    segment: Segment
    fields: dict[str, pa.Field]  # The file's fields, by their names in the merged schema.

    @property
    def file(self) -> InputFile:
        return self.segment.file

    @property
    def rows(self) -> int:
        return self.segment.rows

    @property
    def size(self) -> int:
        return self.segment.size

    def first(self, rows: int) -> Segment:
        return replace(self, segment=self.segment.first(rows))

    def cut(self, block_size: int) -> Sequence[Segment]:
        return [replace(self, segment=segment) for segment in self.segment.cut(block_size)]

    def read(self, schema: pa.Schema) -> pa.Table:
        fields = {f.name: self.fields[f.name] for f in schema if f.name in self.fields}
        if is_delimited(self.file):  # Text is read as written, not parsed and formatted again.
            text_names = (name for name in fields if schema.field(name).type == pa.string())
            fields |= {name: fields[name].with_type(pa.string()) for name in text_names}
        table = Piece((self.segment,), pa.schema(fields.values())).read()
        return cast_columns(dict(zip(fields, table.columns, strict=True)), self.rows, schema)


def _add_missing_columns(schema: pa.Schema, names: Sequence[str]) -> pa.Schema:
    present = set(map(fold_name, schema.names))
    missing = {key: name for name in names if (key := fold_name(name)) not in present}
    return pa.schema([*schema, *((name, pa.null()) for name in missing.values())], schema.metadata)
