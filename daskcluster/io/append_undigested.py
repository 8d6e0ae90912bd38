"""Matches an input with a part for which `_SUCCESS` records no content digest, by its rows."""

from collections.abc import Callable, Iterator, Mapping
from operator import eq

import pyarrow as pa

from daskcluster.io.append_schema import read_as_schema, suppress_cast_errors
from daskcluster.io.append_sources import get_part_label, parse_part_name
from daskcluster.io.locations import InputFile
from daskcluster.io.pieces import Piece
from daskcluster.io.storage import is_local
from daskcluster.io.tables import TableSource

type FileOpener = Callable[[InputFile], TableSource]


class UndigestedParts:
    """The parts `names`, whose files are no longer at their recorded paths and versions."""

    def __init__(
        self, parts: Mapping[str, list[Piece]], names: list[str], open_file: FileOpener
    ) -> None:
        self._parts, self._open_file = parts, open_file
        self._by_row_count: dict[int, list[str]] = {}
        self._by_version: dict[str, list[str]] = {}
        self._unmatched = set(names)
        for name in names:
            row_count = sum(piece.rows for piece in parts[name])
            if row_count:
                self._by_version.setdefault(parse_part_name(name)[1], []).append(name)
            if row_count > 1:
                self._by_row_count.setdefault(row_count, []).append(name)

    def pop_match(self, file: InputFile, version_hash: str) -> str | None:
        """Return the part that was made from the content of `file`, at most once."""
        same_version = self._by_version.get(version_hash, [])
        if not (file.size and (same_version or self._by_row_count)):
            return None
        source = self._open_file(file)
        for name in dict.fromkeys([*same_version, *self._by_row_count.get(source.rows, ())]):
            pieces = self._parts[name]
            # Equal documents have equal ETags, so only an equal name or mtime implies a move.
            has_same_label = name.rsplit("-", 2)[0] == f"labels/{get_part_label(file)}"
            if source.rows == 1 and not (has_same_label or is_local(file.url)):
                continue
            # A document's or an image's `path` changes with its name.
            columns = set(source.schema.names) - ({"path"} if source.rows == 1 else set())
            schema = pa.schema(field for field in pieces[0].schema if field.name in columns)
            # Equal values in only some columns prove nothing without an equal version.
            is_comparable = name in same_version or len(schema) == len(columns)
            if (
                name in self._unmatched
                and is_comparable
                and _have_equal_rows(pieces, source.pieces, schema)
            ):
                self._unmatched.remove(name)
                return name
        return None


def _have_equal_rows(left: list[Piece], right: list[Piece], schema: pa.Schema) -> bool:
    def iterate_rows(pieces: list[Piece]) -> Iterator[str]:
        # The first row alone tells most files apart. `repr` makes NaN equal to itself.
        for piece in (Piece((pieces[0].segments[0].first(1),), pieces[0].schema), *pieces):
            yield from map(repr, read_as_schema(piece, schema).to_pylist())

    if sum(piece.rows for piece in left) != sum(piece.rows for piece in right):
        return False
    with suppress_cast_errors():
        return not schema.names or all(
            map(eq, iterate_rows(left), iterate_rows(right), strict=True)
        )
    return False
