"""What a user may state about text input, where the files leave it open."""

import codecs
from dataclasses import dataclass

from daskcluster.errors import InputError


@dataclass(frozen=True)
class CsvOptions:
    """`header_row` is a line number from 1, or 0 for none. `encoding` serves all text formats."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    quote_char: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f"--delimiter is {mark!r}. Give one character, such as ';', or tab.")
        if self.quote_char not in (None, '"', "'", "none"):
            raise InputError(f"--quote-char is {self.quote_char!r}. Give \" or ', or none.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is {self.decimal!r}. Give '.' or ','.")
        if self.header_row is not None and self.header_row < 0:
            raise InputError("--header-row is negative. Give a line number, or 0 for no header.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding!r} is unknown. Give a name such as utf-8 or cp1252."
            ) from None
