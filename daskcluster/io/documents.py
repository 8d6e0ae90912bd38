"""Reads text files as a table with one row for each: its `path` and its `text`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from daskcluster.errors import InputError
from daskcluster.io.arrays import text_array
from daskcluster.io.decoding import (
    TextFile,
    compression_of,
    list_likely_encodings,
    read_chunks,
    require_same_decoding,
)
from daskcluster.io.emails import extract_email_text
from daskcluster.io.locations import InputFile
from daskcluster.io.options import CsvOptions
from daskcluster.io.pieces import Contents, Segment
from daskcluster.io.records import LONGEST_RECORD_BYTES

_SCHEMA = pa.schema([("path", pa.large_string()), ("text", pa.large_string())])
_USUAL_COMPRESSION_RATIO = 4
_EMAIL_NAME = re.compile(r"(?i)\.eml(\.\w+)?$")


@dataclass(frozen=True)
class _Document:
    file: InputFile
    path: str
    encoding: str | None
    rows: int = 1

    @property
    def size(self) -> int:
        return self.file.size * (_USUAL_COMPRESSION_RATIO if compression_of(self.file) else 1)

    def first(self, rows: int) -> Segment:
        return self

    def cut(self, block_size: int) -> Sequence[Segment]:
        return [self]

    def read(self, schema: pa.Schema) -> pa.Table:
        values = {
            "path": self.path,
            **({"text": self._read_text()} if "text" in schema.names else {}),
        }
        return pa.Table.from_arrays([text_array([text]) for text in values.values()], list(values))

    def _read_text(self) -> str:
        buffer = bytearray()
        for chunk in read_chunks(self.file):
            buffer += chunk
            _check_length(self.file, len(buffer))
        content = bytes(buffer)
        if _EMAIL_NAME.search(self.file.relative):
            return extract_email_text(content, self._decode_text)
        return self._decode_text(content)

    def _decode_text(self, content: bytes) -> str:
        encodings = list_likely_encodings(content)
        # A directory often mixes UTF-8 files with those for which --encoding is needed.
        if self.encoding and (content.isascii() or not encodings[0].startswith("utf")):
            return content.decode(self.encoding, errors="replace").removeprefix("\ufeff")
        text = TextFile(self.file, require_same_decoding(self.file, encodings, [content]))
        try:
            return content.decode(text.encoding).removeprefix("\ufeff")
        except UnicodeError:
            raise text.wrong_encoding() from None


def inspect_documents(files: list[InputFile], options: CsvOptions) -> Contents:
    """Describe the files without opening them. Paths are relative if all share one input."""
    for file in files:
        _check_length(file, file.size)
    one_input = len({file.origin for file in files}) == 1
    paths = [file.relative if one_input else str(file) for file in files]
    documents = [_Document(f, path, options.encoding) for f, path in zip(files, paths, strict=True)]
    sizes = {"path": sum(map(len, paths)), "text": sum(document.size for document in documents)}
    return Contents(dict.fromkeys(files, _SCHEMA), list(documents), sizes)


def _check_length(file: InputFile, length: int) -> None:
    if length > LONGEST_RECORD_BYTES:
        raise InputError(
            f"{file} is over {LONGEST_RECORD_BYTES // 2**20} MiB, which is the limit for one "
            "document. Split it, or give --delimiter if it is a table."
        )
