"""Reads image files as a table with one row for each: its `path` and its undecoded `image`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa

from daskcluster.errors import InputError
from daskcluster.io.arrays import text_array
from daskcluster.io.failures import attempt
from daskcluster.io.locations import FileListing, InputFile, list_files
from daskcluster.io.pieces import Piece, Segment, default_block_size, packed
from daskcluster.io.tables import TableSource

LARGEST_FILE_BYTES = 2**30
_SCHEMA = pa.schema([("path", pa.large_string()), ("image", pa.large_binary())])
_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".apng", ".gif", ".bmp", ".webp", ".tif", ".tiff"),
    *(".avif", ".jp2", ".j2k", ".ppm", ".pgm", ".pbm", ".pnm", ".ico", ".qoi"),
)
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF87a", b"GIF89a", b"RIFF", b"II*\0", b"MM\0*")
_DECODED_BYTES_PER_BYTE = 16  # About that of a JPEG photograph.


@dataclass(frozen=True)
class _ImageFile:
    file: InputFile
    path: str
    rows: int = 1

    @property
    def size(self) -> int:
        return self.file.size

    def first(self, rows: int) -> Segment:
        return self

    def cut(self, block_size: int) -> Sequence[Segment]:
        return [self]

    def read(self, schema: pa.Schema) -> pa.Table:
        columns = {"path": text_array([self.path])}
        if "image" in schema.names:
            with self.file.open() as opened:
                columns["image"] = binary_array([opened.read()])
        return pa.Table.from_arrays(list(columns.values()), list(columns))


def binary_array(contents: Sequence[bytes]) -> pa.Array:
    """Return files' contents as a column."""
    offsets = np.cumsum([0, *map(len, contents)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(contents))]
    return pa.Array.from_buffers(pa.large_binary(), len(contents), buffers)


def is_image(file: InputFile) -> bool:
    """Go by the name; for a file that was named outright, by its first bytes too."""
    if file.relative.lower().endswith(_SUFFIXES):
        return True

    def start() -> bytes:
        with file.open() as opened:
            return bytes(opened.read(8))

    return file.url == file.origin and attempt("read", file.url, start).startswith(_SIGNATURES)


def list_images(inputs: Sequence[str]) -> FileListing:
    """Return the inputs' images. Parquet with a few pictures has none."""
    files = list_files(inputs, None)
    images = list(filter(is_image, files))
    table_count = sum(".parquet" in file.relative.lower().rpartition("/")[2] for file in files)
    return files.select(images if len(images) > table_count else [], "not a known image format")


def images_block_size(encoded_bytes: int) -> int:
    """Return the block size for encoded images, whose work follows their decoded size."""
    decoded = default_block_size(encoded_bytes * _DECODED_BYTES_PER_BYTE)
    return max(1, decoded // _DECODED_BYTES_PER_BYTE)


def open_images(
    files: list[InputFile], block_size: int | None = None, *, span_files: bool = True
) -> TableSource:
    """Describe the files without opening them. Paths are relative if all share one input."""
    for file in files:
        if file.size > LARGEST_FILE_BYTES:
            raise InputError(
                f"{file} is over {LARGEST_FILE_BYTES // 2**30} GiB, which is the limit for one "
                "image. Shrink it, or cut it into tiles."
            )
    one_input = len({file.origin for file in files}) == 1
    segments = [_ImageFile(file, file.relative if one_input else str(file)) for file in files]
    sizes = {"path": sum(len(one.path) for one in segments), "image": sum(f.size for f in files)}
    block_size = block_size or images_block_size(sizes["image"])
    pieces = []
    for _, neighbours in groupby(segments, lambda segment: span_files or segment.file):
        run = tuple(neighbours)
        spans = packed((segment.size for segment in run), block_size)
        pieces += [Piece(run[span], _SCHEMA) for span in spans]
    return TableSource(_SCHEMA, files, pieces, sizes)
