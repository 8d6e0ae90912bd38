"""From pixel tables or images to distinct colours, and from their labels back to rows."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.cluster.block_kernel import Metric
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import Rows
from daskcluster.errors import InputError
from daskcluster.io.images import binary_array
from daskcluster.io.locations import FileListing, InputFile
from daskcluster.io.storage import read_bytes
from daskcluster.io.tables import Piece, TableSource
from daskcluster.kernels.colours import NO_COLOUR
from daskcluster.pipeline.images.channels import (
    Channels,
    Depth,
    apply_alpha,
    channels_of,
    codes_from,
    count_pixels,
    storage_of,
)
from daskcluster.pipeline.images.counts import ColourIndex, Counts
from daskcluster.pipeline.images.labelled import Wanted, label_images
from daskcluster.pipeline.images.labelling import REASONS, label_colours, per_pixel
from daskcluster.pipeline.images.outputs import image_rows, pixel_rows
from daskcluster.pipeline.images.sources import colour_columns, list_input, open_colours
from daskcluster.pipeline.images.spaces import AXES, Space
from daskcluster.pipeline.images.survey import survey_images
from daskcluster.pipeline.kind import Destination, Encoded, Encoder, Features, Json, Placement
from daskcluster.pipeline.settings import Settings

if TYPE_CHECKING:
    from daskcluster.pipeline.model import Model

_BATCH_BYTES = 2**25  # Of rows for pixels, each of which repeats its image's kept columns.
_ADDED_BYTES = 32
_BYTES_PER_COLOUR = 32  # Its code, count, place and weight.


@dataclass(frozen=True)
class ColourEncoder(Encoder):
    """A palette serves any form of input, so `features` adapts the columns and their range."""

    reasons = REASONS

    names: list[str]  # One column of images, or red, green, blue and any alpha.
    depth: Depth | None  # If there are channels.
    space: Space
    wanted: Wanted

    @property
    def columns(self) -> Sequence[str]:
        return self.names

    @property
    def metric(self) -> Metric:
        return "euclidean"

    def encode(self, table: pa.Table) -> Encoded:
        raise TypeError("colours are counted and placed, not encoded row by row")

    def quote(self, table: pa.Table) -> list[str]:
        raise TypeError("distinct colours are not rows of the input")

    def to_state(self) -> Json:
        return asdict(self)

    @classmethod
    def from_state(cls, state: Json) -> Self:
        depth = state["depth"] and Depth(**state["depth"])
        return cls(state["names"], depth, Space(**state["space"]), Wanted(**state["wanted"]))

    def table_from(self, values: Any) -> pa.Table:
        if self.depth:
            if len(self.names) == 4 and np.shape(values)[1:] == (3,):  # Opaque pixels.
                values = np.column_stack([values, np.ones(len(values), np.uint8)])
            return super().table_from(values)
        if not all(isinstance(one, str | bytes | os.PathLike) for one in values):
            raise InputError(
                "A model of images predicts from a list of their paths or bytes. "
                "To label a table of pixels with it, use assign."
            )
        contents = [one if isinstance(one, bytes) else read_bytes(os.fspath(one)) for one in values]
        return pa.Table.from_arrays([binary_array(contents)], self.names)

    def list_files(self, settings: Settings) -> FileListing:
        return list_input(settings)

    def open_source(self, settings: Settings, files: list[InputFile] | None = None) -> TableSource:
        listed = FileListing(files) if files else self.list_files(settings)
        pixels, apart = self.wanted.pixels, files is not None
        source, _ = open_colours(settings, listed, self.names, pixels, apart, firm=False)
        return replace(source, skipped=listed.skipped)

    def feature_bytes(self, source: TableSource) -> int:
        return bytes_of_colours(source)

    def features(self, pieces: Blocks[Piece]) -> Features:
        [schema] = pieces.take([0]).map(attrgetter("schema")).gather()
        names = colour_columns(schema, self.names, firm=False)
        counts, depth, _ = count_input(pieces, schema, names, None, self.depth)
        return replace(self, names=names, depth=depth).features_of(counts)

    def features_of(self, counts: Counts) -> Features:
        """Return the distinct colours as rows. There are at most 2^24, so this process has them."""
        rows = Rows.of(self.space.points(counts.codes), counts.weights)
        details = {
            "space": self.space.name,
            "names": AXES[self.space.name],
            "pixels": round(float(counts.weights.sum())),
            "distinct_colors": len(counts.codes),
            "row_unit": "pixel" if self.depth or self.wanted.pixels else "image",
        }
        if self.depth:
            details |= {"columns": self.names, "value_range": self.depth.full}
        else:
            details["per_image"] = self.wanted.per_image
        return Features(self, rows, None, details)

    def place(self, table: pa.Table, model: Model) -> Placement:
        if not self.depth:
            nowhere = Destination(None, 0, previews=False)
            return next(replace(self, wanted=Wanted()).outputs(table, model, nowhere))
        index = ColourIndex(codes_from(channels_of(table.select(self.names)), self.depth.full))
        return per_pixel(label_colours(index.distinct, self.space, model), index.positions())

    def outputs(self, table: pa.Table, model: Model, to: Destination) -> Iterator[Placement]:
        if self.depth:
            yield self.place(table, model)
            return
        images = label_images(table, self.names[0], self.space, model, self.wanted, to)
        if self.wanted.pixels and len(table):
            row_bytes = table.drop_columns(self.names).nbytes // len(table) + _ADDED_BYTES
            yield from pixel_rows(images, self.wanted, _BATCH_BYTES // row_bytes + 1)
        else:
            yield image_rows(images, model, self.wanted)


def bytes_of_colours(source: TableSource) -> int:
    """Images are dropped once counted, and input seldom holds more colours than bytes."""
    return min(source.size_in_bytes(), NO_COLOUR) * _BYTES_PER_COLOUR


def count_input(
    pieces: Blocks[Piece],
    schema: pa.Schema,
    names: list[str],
    stated: int | None,
    fitted: Depth | None,
) -> tuple[Counts, Depth | None, dict[str, str]]:
    """Return the colours, the channels' depth, and why the first few images were unused.

    The `fitted` range holds for channels of its storage, and for any whose own is unclear.
    """
    if len(names) == 1:
        counts, faults = survey_images(pieces, names[0])
        return counts, None, faults
    storage = storage_of([schema.field(name).type for name in names[:3]])
    usual = fitted.full if fitted else None
    stated = usual if fitted and fitted.storage == storage else stated
    blocks = pieces.map(_read_channels, names)
    for alpha_name in names[3:]:
        alpha_storage = storage_of([schema.field(alpha_name).type])
        blocks = apply_alpha(blocks, pieces.map(_read_alpha, alpha_name), alpha_storage)
    counts, full = count_pixels(blocks, storage, stated, usual)
    return counts, Depth(storage, full), {}


def _read_alpha(piece: Piece, name: str) -> NDArray[Any]:
    return np.concatenate([np.empty(0, np.float32), *(a for (a,) in _read_channels(piece, [name]))])


def _read_channels(piece: Piece, names: list[str]) -> Channels:
    return channels_of(piece.read(list(dict.fromkeys(names))).select(names))
