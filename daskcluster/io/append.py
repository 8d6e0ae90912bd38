"""Adds one part to `labels/` for each input file that is new, exactly once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, groupby
from uuid import uuid4

import pyarrow as pa

from daskcluster.errors import InputError
from daskcluster.io.append_inputs import InputIndex
from daskcluster.io.append_schema import merge_schemas, open_each_file, read_as_schema
from daskcluster.io.append_sources import PART_NAME
from daskcluster.io.append_undigested import FileOpener
from daskcluster.io.commit import Journal, commit_journal
from daskcluster.io.failures import redact
from daskcluster.io.locations import InputFile, list_files
from daskcluster.io.pieces import Piece
from daskcluster.io.results import (
    SUCCESS,
    check_place,
    own_files,
    read_marker,
    resolved,
    write_marker,
)
from daskcluster.io.stage import Stage, open_staging_directory
from daskcluster.io.tables import TableSource, open_table
from daskcluster.io.writing import write_tables

_PIECES = "pieces"


class AppendLog(Stage):
    """A stage whose files are added to OUT, or replace their namesakes there."""

    def __init__(
        self, out: str, root: str, inputs: Sequence[InputFile], open_file: FileOpener
    ) -> None:
        super().__init__(out, root)
        self._marker = marker = read_marker(out)
        present = own_files(out)
        names = [name for name in present if PART_NAME.fullmatch(name)]
        if (marker and not marker.appended) or (present and not marker and not names):
            raise InputError(
                f"{redact(out)} holds files that --append did not write, so it cannot tell which "
                "rows are already there. Append to a new directory."
            )
        self._earlier_parts = _open_directory(out, "labels", names)
        self._piece_names: dict[InputFile | None, list[str]] = {}
        record = (marker and marker.inputs) or {}
        self._index = InputIndex(out, self._earlier_parts, record, inputs, open_file)
        self.new_files = list(self._index.new_files)
        self.seen_files = [file for file in inputs if file not in self._index.new_files]
        self.duplicates = self._index.duplicates
        self.earlier_pieces = [*chain.from_iterable(self._earlier_parts.values())]
        self.earlier_rows = sum(piece.rows for piece in self.earlier_pieces)

    def part_urls(self, pieces: Sequence[Piece]) -> list[str]:
        """Return where to write each piece's labels. Open the table with `span_files=False`."""
        names = [f"{_PIECES}/{index}.parquet" for index in range(len(pieces))]
        self._piece_names = {}
        for piece, name in zip(pieces, names, strict=True):
            files = {segment.file for segment in piece.segments}
            if len(files) > 1:
                raise ValueError("a piece spans files: open the table with span_files=False")
            self._piece_names.setdefault(next(iter(files), None), []).append(name)
        return [self.url(name) for name in names]

    def commit(self, confirm_lock: Callable[[], None]) -> None:
        """Publish the new parts, the earlier ones in any wider schema, and the other files."""
        confirm_lock()  # A run that took over has deleted the staged files.
        others = [name for name in self.list_files() if not name.startswith(f"{_PIECES}/")]
        staged = _open_directory(self.root, _PIECES, [*chain(*self._piece_names.values())])
        if not (staged or self._earlier_parts):
            return
        schema = merge_schemas([*self.earlier_pieces, *chain(*staged.values())])
        widened = [
            (name, self._write_part(pieces, schema))
            for name, pieces in self._earlier_parts.items()
            if pieces[0].schema != schema
        ]
        added = []
        # A file with no rows has a part too, or it would be new to every run.
        for file, part_name in self._index.new_files.items():
            names = self._piece_names.get(file, [])
            pieces = [piece for name in names for piece in staged[name]]
            is_ready = len(names) == 1 and pieces[0].schema == schema
            added.append((part_name, names[0] if is_ready else self._write_part(pieces, schema)))
        listed = self._marker.files if self._marker else []
        earlier_others = [name for name in listed if not PART_NAME.fullmatch(name)]
        others.sort(key=_get_commit_order)
        phases = [
            widened[:1],  # pandas and DuckDB cast the other parts to the first one's schema.
            widened[1:],
            added,
            *([(name, name) for name in group] for _, group in groupby(others, _get_commit_order)),
        ]
        files = {*self._earlier_parts, *dict(added), *(others or earlier_others)}
        write_marker(self.root, sorted(files), appended=True, inputs=self._index.to_record())
        self.finalize_files([SUCCESS, *(source for _, source in chain(*phases))])
        deletions = dict.fromkeys(set(earlier_others) - files)
        confirm_lock()
        commit_journal(
            Journal([*map(dict, phases), deletions], roll_forward=True), self.root, self.out
        )

    def _write_part(self, pieces: list[Piece], schema: pa.Schema) -> str:
        """Stage the rows of `pieces` as one file of `schema`, and return its relative path."""
        name = f"{_PIECES}/{uuid4().hex}.parquet"
        read = partial(read_as_schema, schema=schema)
        write_tables(lambda: map(read, pieces or [Piece((), schema)]), self.url(name))
        return name


def _get_commit_order(name: str) -> tuple[bool, bool]:
    """JSON names the files around it, so it follows them, and the summary comes last of all."""
    return name.endswith(".json"), "/" not in name


def _open_directory(root: str, directory: str, names: list[str]) -> dict[str, list[Piece]]:
    """Open the Parquet files `names`, which are relative to `root` and lie in its `directory`."""
    listed = list_files([f"{root}/{directory}"], None) if names else []
    files = {f"{directory}/{file.relative}": file for file in listed}
    pieces = open_each_file([files[name] for name in names])
    return {name: pieces[files[name]] for name in names}


def _open_with_defaults(file: InputFile) -> TableSource:
    return open_table([], files=[file])


@contextmanager
def appending(
    out: str,
    inputs: Sequence[InputFile],
    dry_run: bool = False,
    open_file: FileOpener = _open_with_defaults,
) -> Iterator[AppendLog]:
    """Lock OUT, yield a log that knows the new files, and add their parts if all goes well.

    A dry run only checks OUT and sorts the inputs.
    """
    out = resolved(out)
    check_place(out, inputs)
    if dry_run:
        yield AppendLog(out, out, inputs, open_file)
        return
    with open_staging_directory(out) as (staging_directory, confirm_lock):
        log = AppendLog(out, staging_directory, inputs, open_file)
        yield log
        log.commit(confirm_lock)
