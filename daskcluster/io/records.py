"""Cuts CSV and JSON Lines into runs of whole records, which are parsed independently."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched

import pyarrow as pa

from daskcluster.engine.blocks import Blocks
from daskcluster.errors import Excerpt, InputError
from daskcluster.io.decoding import TextFile
from daskcluster.io.locations import InputFile
from daskcluster.io.pieces import MIN_BYTES_PER_COLUMN, Segment, row_spans

LONGEST_RECORD_BYTES = 2**28

_SMALLEST_RUN_BYTES = 2**17
_LARGEST_RUN_BYTES = 2**22
_FEW_COLUMNS = 64
_WIDEST_RUN_BYTES = 2**26
_RUNS_AT_ONCE = 8

type Parser = Callable[[bytes, pa.Schema], pa.Table]


class DialectError(InputError):
    """The file does not follow the dialect in which it was read."""


def build_quoting_error(source: object, record: bytes) -> DialectError:
    """Return the refusal of a quoted field in `record` that does not end as the dialect says."""
    return DialectError(
        f"{source} has a quoted field that does not end properly, in a row",
        quote_record(record),
        ". Close it and double any quotes inside it, set --delimiter, or add --quote-char none if "
        "quotes are plain text.",
    )


@dataclass(frozen=True)
class Records:
    """Rows `start` to `stop` of the records in a range of bytes."""

    text: TextFile
    span: tuple[int, int, int]  # The first byte, the one after the last, and the file's length.
    parse: Parser
    start: int
    stop: int
    size: int

    @property
    def file(self) -> InputFile:
        return self.text.file

    @property
    def rows(self) -> int:
        return self.stop - self.start

    def first(self, rows: int) -> Segment:
        return replace(self, stop=self.start + rows)

    def cut(self, block_size: int) -> Sequence[Segment]:
        spans = row_spans(self.rows, self.size, block_size)
        return [replace(self, start=a, stop=b, size=self.size // len(spans)) for a, b in spans]

    def read(self, schema: pa.Schema) -> pa.Table:
        return self.parse(self.text.read(*self.span), schema)[self.start : self.stop]


def scanned[T](
    text: TextFile,
    skip: int,
    columns: int,
    whole_length: Callable[[bytes], int],
    scan: Callable[[bytes], T],
) -> list[tuple[int, int, T]]:
    """Return the byte range of each run after the first `skip` bytes, with `scan` of the run.

    `whole_length` says how many of some bytes are whole records.
    """

    def scan_valid(run: bytes) -> T:
        try:
            run.decode()
        except UnicodeError:
            raise text.wrong_encoding() from None
        return scan(run)

    target = min(max(text.file.size // 16, _SMALLEST_RUN_BYTES), _LARGEST_RUN_BYTES)
    if columns > _FEW_COLUMNS:
        target = max(target, min(columns * MIN_BYTES_PER_COLUMN, _WIDEST_RUN_BYTES))
    runs, results = _runs(text, skip, target, whole_length), []
    for batch in batched(runs, _RUNS_AT_ONCE, strict=False):
        findings = Blocks.of(run for _, _, run in batch).map(scan_valid).gather()
        results += [(a, b, found) for (a, b, _), found in zip(batch, findings, strict=True)]
    return results


def _runs(
    text: TextFile, skip: int, target: int, whole_length: Callable[[bytes], int]
) -> Iterator[tuple[int, int, bytes]]:
    position, wanted, pending = skip, target, bytearray()
    for chunk in text.chunks():
        pending += chunk[skip:]
        skip = max(0, skip - len(chunk))
        while len(pending) >= wanted:
            window = bytes(memoryview(pending)[:wanted])
            if length := whole_length(window):
                yield position, position + length, window[:length]
                del pending[:length]
                position, wanted = position + length, target
            elif wanted >= LONGEST_RECORD_BYTES:
                raise InputError(
                    f"{text.file} has a row",
                    quote_record(window),
                    f" of over {LONGEST_RECORD_BYTES // 2**20} MiB, which is the limit. Split it, "
                    "or close its quotes.",
                )
            else:
                wanted = min(2 * wanted, LONGEST_RECORD_BYTES)
    if pending:
        if (length := whole_length(bytes(pending) + b"\n")) <= len(pending):
            raise build_quoting_error(text.file, bytes(pending[length:]))
        yield position, position + len(pending), bytes(pending)


def quote_record(record: bytes) -> Excerpt:
    """Return the start of `record`, to follow "a row" in a message."""
    return Excerpt(f" that starts {record[:80].decode(errors='replace')!r}")
