"""A CSV dialect: where its records end, and how to parse them into columns of text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, reduce
from io import BytesIO
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from daskcluster.errors import InputError
from daskcluster.io.records import DialectError, build_quoting_error, quote_record

_DELIMITERS = "\t,;|"
_QUOTED = rb'"(?:\\\\|\\"(?![\t,;|\r\n])|[^"])*+"'  # With either kind of escape.
_FIRST_RECORDS = rb'(?:(?:[^"\n]|%s)*+\n){,100}' % _QUOTED
_MAX_SCORED_FIELDS = 16  # Of each column in each run. Stray quotes make few.
_SEARCH_ROWS = 512
_MAX_SCORED_CHARACTERS = 2**14
_SNIFFER_OPTIONS = {"skiprows": 0, "header": True, "all_varchar": True}


@dataclass(frozen=True)
class Dialect:
    """RFC 4180 with any delimiter and `quote`, which is "" if quotes are plain text."""

    source: str
    delimiter: str
    quote: str
    has_backslash_escapes: bool = False
    allows_bare_quotes: bool = True  # Inside a field that is not quoted.

    def _build_patterns(self) -> tuple[bytes, bytes]:
        """Return the patterns of a record's text, and of a quoted field that is still open."""
        edge, quote = re.escape(self.delimiter) + r"\r\n", self.quote
        content = rf"[^{quote}\\]++|\\." if self.has_backslash_escapes else f"[^{quote}]++"
        opened = rf"(?<![^{edge}]){quote}(?:{content}|{quote}{quote})*+"
        bare = rf"|(?<=[^{edge}]){quote}" if self.allows_bare_quotes else ""
        text = rf"(?:[^{quote}\r\n]++|{opened}{quote}(?![^{edge}]){bare})*+"
        return b"(?s:%s)" % (text if quote else r"[^\r\n]*+").encode(), b"(?s:%s)" % opened.encode()

    def record_length(self, data: bytes) -> int:
        """Return the length of the first record, with its line end."""
        if not (match := re.match(rb"%s(?:\r\n?|\n|\Z)" % self._build_patterns()[0], data)):
            raise build_quoting_error(self.source, data)
        return match.end()

    def whole_length(self, data: bytes) -> int:
        """Return how many bytes are whole records. Arrow would let a stray quote swallow rows."""
        if not self.quote or self.quote.encode() not in data:
            return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        text, opened = self._build_patterns()
        match = re.match(rb"(?:%s[\r\n])*+" % text, data)
        rest = data[match.end() if match else 0 :]
        if not re.fullmatch(rb"%s(?:%s\\?)?" % (text, opened), rest):
            raise build_quoting_error(self.source, rest)
        return len(data) - len(rest)

    def normalize_escapes(self, data: bytes) -> bytes:
        """Rewrite backslash escapes as RFC 4180. Arrow would drop every backslash of a path."""
        if not self.has_backslash_escapes:
            return data
        quote, edge = self.quote.encode(), re.escape(self.delimiter).encode() + rb"\r\n"
        token = re.compile(rb"\\([\\\n%s])|(%s)%s?" % (quote, quote, quote))

        def unescape(match: re.Match[bytes]) -> bytes:
            return (match[1] or match[2]).replace(quote, 2 * quote)

        def rewrite_field(field: re.Match[bytes]) -> bytes:
            content = field[0][1:-1] if field[0].startswith(quote) else field[0]
            return quote + token.sub(unescape, content) + quote

        # Spark quotes every field that has an escape. pandas does not, so it writes bare quotes.
        unquoted = rb"|(?<![^%s])[^%s\\]*+\\[^%s]*+" % (edge, edge, edge)
        fields = self._build_patterns()[1] + quote + unquoted * self.allows_bare_quotes
        return re.sub(fields, rewrite_field, data)

    def score_stray_quotes(self, table: pa.Table) -> int:
        """Count the fields whose lines look like rows of `table`, less the other multiline ones."""
        score = 0
        for column in table.columns:
            for value in islice(_iterate_multiline_values(column), _MAX_SCORED_FIELDS):
                lines = re.split("\r\n?|\n", value[:_MAX_SCORED_CHARACTERS])
                # In prose, a space follows a comma.
                count = sum(line.replace(", ", "").count(self.delimiter) for line in lines)
                expected = (len(lines) - 1) * (table.num_columns - 1)
                has_rows = expected or (len(lines) > 3 and all(lines) and "," not in value)
                score += 1 if has_rows and abs(count - expected) <= expected / 4 else -1
        return score

    def parse(self, data: bytes, width: int) -> pa.Table:
        """Return records of `width` fields as text."""
        uneven: list[Any] = []

        def on_uneven(row: Any) -> str:
            if row.text.strip(f"{self.delimiter} \t\x1a"):
                uneven.append(row)
                return "error"
            return "skip"

        names = [str(index) for index in range(width)]
        data = self.normalize_escapes(data)
        padded = b"".join([b"\n", data, b"\n"])  # Arrow would strip a leading U+FEFF.
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(padded),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(padded) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    quote_char=self.quote or False,
                    newlines_in_values=bool(self.quote),
                    invalid_row_handler=on_uneven,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=width != 1,
                ),
            )
        except pa.ArrowInvalid:
            if not uneven:
                raise
            raise DialectError(
                f"{self.source} has {width} fields in its header, but "
                f"{uneven[0].actual_columns} fields in a row",
                quote_record(uneven[0].text.encode()),
                ". Give the header's line with --header-row if a title is above it, set "
                f"--delimiter if it is not {self.delimiter!r}, or correct that row.",
            ) from None


def _iterate_multiline_values(column: pa.ChunkedArray) -> Iterator[str]:
    for start in range(0, len(column), _SEARCH_ROWS):
        values = column.slice(start, _SEARCH_ROWS)
        for index in pc.indices_nonzero(pc.match_substring_regex(values, "[\r\n]")).to_pylist():
            yield values[index].as_py()


def drop_empty_rows(table: pa.Table) -> pa.Table:
    """Return `table` without the rows of nulls that spreadsheets write for blank rows."""
    if all(column.null_count for column in table.columns):
        return table.filter(reduce(pc.or_, map(pc.is_valid, table.columns)))
    return table


def list_dialects(source: str, delimiter: str, quote_char: str | None) -> list[Dialect]:
    """Return the dialects to try on a whole file, in order."""
    if quote_char == "none":
        return [Dialect(source, delimiter, "")]
    quote = quote_char or '"'
    standard, escaped = (Dialect(source, delimiter, quote, escapes) for escapes in (False, True))
    strict_escaped = replace(escaped, allows_bare_quotes=False)
    if delimiter != "\t" or quote_char:
        return [standard, strict_escaped, escaped]
    # Spreadsheets quote fields in TSV. Most other programs do not, which a bare quote shows.
    strict = replace(standard, allows_bare_quotes=False)
    return [strict, strict_escaped, replace(standard, quote=""), standard, escaped]


def detect_delimiter(source: str, head: bytes) -> str:
    """Return the delimiter of the file that starts with `head`: the one that gives most columns."""
    header = re.split(rb"[\r\n]", re.sub(_QUOTED, b"", head), maxsplit=1)[0]
    candidates = [mark for mark in _DELIMITERS if mark.encode() in header]
    if len(candidates) < 2:
        return (candidates or ["\t" if re.search(r"(?i)\.t(sv|ab)\b[^/]*$", source) else ","])[0]
    # The sniffer needs whole records, one kind of line ending and no blank lines.
    records = re.match(_FIRST_RECORDS, re.sub(rb"[\r\n][\r\n ]*", b"\n", head))
    sample = (records and records[0]) or head
    counts = {mark: _sniff_column_count(sample, mark) for mark in candidates}
    if max(counts.values()) < 2:  # The scan of the whole file will name any irregular row.
        counts = {mark: header.count(mark.encode()) for mark in candidates}
    best, *tied = (mark for mark in candidates if counts[mark] == max(counts.values()))
    if tied and best != "\t":  # A tab is never part of a column's name.
        raise InputError(
            f"The delimiter of {source} is ambiguous: it may be "
            f"{' or '.join(map(repr, [best, *tied]))}. Choose one with --delimiter."
        )
    return best


def _sniff_column_count(sample: bytes, delimiter: str) -> int:
    """Return how many columns DuckDB's sniffer finds, or 0 if `delimiter` does not fit."""
    import duckdb

    content = BytesIO(sample.decode(errors="ignore").encode())
    with suppress(duckdb.InvalidInputException), _connect_duckdb().cursor() as cursor:
        return len(cursor.read_csv(content, delimiter=delimiter, **_SNIFFER_OPTIONS).columns)
    return 0


@cache
def _connect_duckdb() -> Any:
    import duckdb

    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
