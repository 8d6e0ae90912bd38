"""Carries the Parquet logical types that Arrow drops, such as INTERVAL, from input to output.

Arrow keeps their values but cannot write their annotations. So an annotation travels in its
column's field metadata, and is put back into the footer, which is in Thrift's compact protocol.
"""

import json
import re
from collections.abc import Iterator
from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq

ANNOTATIONS_KEY = b"daskcluster.logical_types"

_DROPPED_BY_ARROW = re.compile(r"\((Interval|Time\(isAdjustedToUTC=true|Variant|Geo|BSON|Enum)")
_NAME, _CHILD_COUNT, _CONVERTED_TYPE, _LOGICAL_TYPE = 4, 5, 6, 10  # Field ids of SchemaElement.
_BYTE, _I16, _I32, _I64, _BINARY, _STRUCT = 3, 4, 5, 6, 8, 12  # Thrift type codes.
_DROPPED_CONVERTED_TYPES = {4, 20, 21}  # ENUM, BSON and INTERVAL.
_DROPPED_LOGICAL_TYPES = {4, 13, 16, 17, 18}  # ENUM, BSON, VARIANT, GEOMETRY and GEOGRAPHY.
_UTC_TIME = b"\x7c\x11"  # LogicalType's member TIME, then isAdjustedToUTC = true.

type _Fields = dict[int, tuple[int, bytes]]  # The type code and encoded value of each field id.
type _Element = tuple[list[str], _Fields, tuple[int, int]]  # Its path, fields and byte range.


def attach_annotations(schema: pa.Schema, parquet: pq.ParquetFile) -> pa.Schema:
    """Return `schema` with the annotations that Arrow drops from `parquet` as field metadata."""
    if not _DROPPED_BY_ARROW.search(str(parquet.schema)):
        return schema
    parquet.metadata.write_metadata_file(footer := BytesIO())
    by_column: dict[str, dict[str, list[tuple[int, int, str]]]] = {}
    for path, fields, _ in _read_schema_elements(footer.getvalue()):
        if _is_dropped(fields):
            ids = sorted(fields.keys() & {_CONVERTED_TYPE, _LOGICAL_TYPE})
            annotation = [(id_, fields[id_][0], fields[id_][1].hex()) for id_ in ids]
            by_column.setdefault(path[0], {})[".".join(path[1:])] = annotation
    annotated = (
        field.with_metadata(
            {**(field.metadata or {}), ANNOTATIONS_KEY: json.dumps(by_column[field.name])}
        )
        if field.name in by_column
        else field
        for field in schema
    )
    return pa.schema(annotated, schema.metadata)


def get_annotations(field: pa.Field) -> bytes | None:
    """Return what `attach_annotations` stored in `field`."""
    return dict(field.metadata or {}).get(ANNOTATIONS_KEY)


def restore_annotations(content: bytes, schema: pa.Schema) -> bytes:
    """Return the Parquet file `content` with the annotations of `schema` in its footer."""
    by_column = {field.name: json.loads(get_annotations(field) or "{}") for field in schema}
    parts, position = [], 0
    for path, fields, (start, stop) in _read_schema_elements(content):
        if annotation := by_column[path[0]].get(".".join(path[1:])):
            fields |= {id_: (code, bytes.fromhex(value)) for id_, code, value in annotation}
            # A header of the long form: the type code, then the id as a zigzag integer.
            encoded = [bytes([code, 2 * id_]) + value for id_, (code, value) in fields.items()]
            parts += [content[position:start], *encoded, b"\0"]
            position = stop
    body = b"".join([*parts, content[position:-8]])
    return body + (len(body) - _find_footer(content)).to_bytes(4, "little") + content[-4:]


def _is_dropped(fields: _Fields) -> bool:
    if _LOGICAL_TYPE not in fields:
        return _get_integer(fields, _CONVERTED_TYPE) in _DROPPED_CONVERTED_TYPES
    value = fields[_LOGICAL_TYPE][1]
    return (
        value.startswith(_UTC_TIME) or min(_read_struct(BytesIO(value))) in _DROPPED_LOGICAL_TYPES
    )


def _find_footer(content: bytes) -> int:
    return len(content) - 8 - int.from_bytes(content[-8:-4], "little")


def _read_schema_elements(content: bytes) -> Iterator[_Element]:
    """Yield each SchemaElement below the root, from the Parquet file `content`."""
    stream = BytesIO(content)
    stream.seek(_find_footer(content) + 1)
    _read_varint(stream)  # FileMetaData.version, which the list of elements follows.
    if stream.read(2)[1] >> 4 == 15:
        _read_varint(stream)  # The length of a long list.

    def read_children(parent: _Fields, parent_path: list[str]) -> Iterator[_Element]:
        for _ in range(_get_integer(parent, _CHILD_COUNT)):
            start, fields = stream.tell(), _read_struct(stream)
            name = BytesIO(fields[_NAME][1])
            path = [*parent_path, name.read(_read_varint(name)).decode()]
            yield path, fields, (start, stream.tell())
            yield from read_children(fields, path)

    yield from read_children(_read_struct(stream), [])


def _read_struct(stream: BytesIO) -> _Fields:
    fields, field_id = {}, 0
    while header := stream.read(1)[0]:
        field_id = field_id + (header >> 4) if header >> 4 else _read_varint(stream) // 2
        code, start = header & 15, stream.tell()
        if code in (_I16, _I32, _I64):
            _read_varint(stream)
        elif code in (_BYTE, _BINARY):
            stream.read(1 if code == _BYTE else _read_varint(stream))
        elif code == _STRUCT:
            _read_struct(stream)
        fields[field_id] = code, stream.getvalue()[start : stream.tell()]
    return fields


def _get_integer(fields: _Fields, field_id: int) -> int:
    return _read_varint(BytesIO(fields[field_id][1])) // 2 if field_id in fields else 0


def _read_varint(stream: BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (_read_varint(stream) << 7)
