"""A text file as a stream of UTF-8, whatever its compression and encoding."""

import codecs
import lzma
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import eq
from typing import Any

import pyarrow as pa

from daskcluster.errors import Excerpt, InputError
from daskcluster.io.cursors import read_range
from daskcluster.io.failures import refusing_damage
from daskcluster.io.locations import InputFile

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz"}

_READ_BYTES = 2**20
_CLOSE_CONFIDENCE_RATIO = 0.9
# Below these, chardet takes a currency sign for a Greek or Hebrew letter.
_MIN_WINDOWS_CONFIDENCE, _MIN_OTHER_CONFIDENCE = 0.08, 0.15
_COMMON_ENCODINGS = ("cp1252", "cp1250")
_NON_LATIN_WORD = re.compile(rb"[\x80-\xff]{4}")
_MISPLACED_CP1252 = re.compile(rb"[a-z][\x82-\x84\x86-\x8a\x8e\x9f]")  # As in a Mac's fŸr.
_CONTROL_CHARACTER = re.compile(r"[\x80-\x9f]")


def compression_of(file: InputFile) -> str | None:
    """Return the compression that a file's name shows."""
    return COMPRESSIONS.get(os.path.splitext(file.relative)[1].lower())


@contextmanager
def decompressed(file: InputFile) -> Iterator[Any]:
    """Yield the file's content, to read as bytes."""
    compression = compression_of(file)
    with refusing_damage(file, compression or "text"), file.open() as raw:
        if compression == "xz":
            with lzma.open(raw) as content:
                yield content
        else:
            yield pa.CompressedInputStream(raw, compression) if compression else raw


def read_chunks(file: InputFile) -> Iterator[bytes]:
    """Yield the file's decompressed content."""
    with decompressed(file) as content:
        yield from iter(partial(content.read, _READ_BYTES), b"")


def list_likely_encodings(sample: bytes) -> list[str]:
    """Return chardet's best guess at the encoding of `sample`, then any that it cannot exclude."""
    import chardet

    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=len(sample) + 1,
        compat_names=False,
        exclude_encodings=["utf-7", "hz"],  # They would rewrite plain ASCII.
    )
    scores = {str(guess["encoding"] or "ascii"): guess["confidence"] for guess in guesses}
    if len(scores) == 1:
        return [name.replace("ascii", "utf-8") for name in scores]
    min_score = _CLOSE_CONFIDENCE_RATIO * max(scores.values())
    # Dozens of code pages tie on a few accents, so another must beat cp1252 to count.
    tie_score = 0 if _MISPLACED_CP1252.search(sample) else 1.05 * scores.get("cp1252", 0)
    names = [
        name
        for name, score in scores.items()
        if score >= min_score
        and (name in (*_COMMON_ENCODINGS, "iso8859-2") or score > tie_score)
        and not _CONTROL_CHARACTER.search(sample.decode(name, "replace"))
    ]
    best = names[0] if names else ""
    min_confidence = _MIN_WINDOWS_CONFIDENCE if best.startswith("cp125") else _MIN_OTHER_CONFIDENCE
    if scores.get(best, 0) < min_confidence and not _NON_LATIN_WORD.search(sample):
        names += [name for name in _COMMON_ENCODINGS if name in scores]
    return list(dict.fromkeys(names or scores))


def require_same_decoding(file: InputFile, encodings: list[str], chunks: Iterable[bytes]) -> str:
    """Return the first of `encodings`, or refuse `file` if they decode its `chunks` differently."""
    best, *others = encodings
    for chunk in chunks if others else ():
        best_text = chunk.decode(best, "replace")
        other = next((name for name in others if chunk.decode(name, "replace") != best_text), None)
        if other:
            texts = best_text, chunk.decode(other, "replace")
            start = max(0, [*map(eq, *texts, strict=False), False].index(False) - 20)
            first, second = (repr(text[start : start + 40]) for text in texts)
            raise InputError(
                f"The encoding of {file} may be {' or '.join(encodings)}",
                Excerpt(f": it says {first} in {best} and {second} in {other}"),
                ". Give its encoding with --encoding, or save it as UTF-8. If it is UTF-8 already, "
                "remove its invalid bytes.",
            )
    return best


@dataclass(frozen=True)
class TextFile:
    """A file and its encoding. Positions count bytes of its UTF-8 form."""

    file: InputFile
    encoding: str

    @staticmethod
    def of(file: InputFile, stated: str | None) -> TextFile:
        """Take the stated encoding, or the only likely one."""
        if stated is None:
            encodings = list_likely_encodings(next(read_chunks(file), b""))
            stated = require_same_decoding(file, encodings, read_chunks(file))
        return TextFile(file, codecs.lookup(stated).name.removesuffix("-sig"))

    def chunks(self) -> Iterator[bytes]:
        """Yield all the content."""
        chunks = read_chunks(self.file)
        if self.encoding != "utf-8":
            chunks = map(str.encode, codecs.iterdecode(chunks, self.encoding))
        try:
            yield from chunks
        except UnicodeError:
            raise self.wrong_encoding() from None

    def read(self, start: int, stop: int, end: int) -> bytes:
        """Return a range of the content, which is `end` bytes long."""
        if self.encoding != "utf-8" or compression_of(self.file):
            return b"".join(read_range(self, self.chunks, start, stop, end))
        with self.file.open() as content:
            content.seek(start)
            return bytes(content.read(stop - start))

    def wrong_encoding(self) -> InputError:
        """Return the refusal of bytes that the encoding does not have."""
        return InputError(
            f"{self.file} is not all {self.encoding} text. Name its encoding with --encoding, "
            "such as cp1252, or save it as UTF-8."
        )
