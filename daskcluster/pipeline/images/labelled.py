"""The second pass over an image: its labels, its palette and its pictures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from daskcluster.io.images_decoding import Pixels, UnusableImageError, decode
from daskcluster.kernels.colours import NO_COLOUR, Codes
from daskcluster.pipeline.images.counts import Counts, count_codes
from daskcluster.pipeline.images.labelling import REASONS, label_colours
from daskcluster.pipeline.images.painting import before_and_after, painted, save_recolored
from daskcluster.pipeline.images.palettes import Palette, own_palette
from daskcluster.pipeline.images.sources import encoded_images
from daskcluster.pipeline.images.spaces import Space
from daskcluster.pipeline.kind import Destination, Json, Placement

if TYPE_CHECKING:
    from daskcluster.pipeline.model import Model

_PREVIEWS = 8


@dataclass(frozen=True)
class Wanted:
    """The settings that shape the output. A model keeps them for `assign`."""

    per_image: bool = False
    pixels: bool = False
    recolor: bool = False
    seed: int = 0


class LabelledImage(NamedTuple):
    """An unreadable image has no shape, and one pixel whose code gives the reason."""

    shape: tuple[int, ...] | None
    codes: Codes
    counts: Counts
    by_colour: Placement  # By the palette of all images.
    palette: Palette  # That one, or its own.
    error: str | None = None  # Why it is unreadable, in more detail than its code.
    recolored: str | None = None
    previews: tuple[Json, ...] = ()


def label_images(
    table: pa.Table, column: str, space: Space, model: Model, wanted: Wanted, to: Destination
) -> Iterator[LabelledImage]:
    """Decode and label a block's images, one at a time."""
    shared = space.rgb(model.partition.centres)
    for row, (name, content) in enumerate(encoded_images(table, column), to.start):
        try:
            pixels, message = decode(content), None
        except UnusableImageError as error:
            code = NO_COLOUR + REASONS.index(error.reason)
            pixels, message = Pixels(np.array([code], np.uint32)), str(error)
        shape, found = None if message else pixels.codes.shape, count_codes(*pixels)
        counts, by_colour = found.coloured(), label_colours(found.codes, space, model)
        palette = Palette(shared, by_colour.centre[: len(counts.codes)])
        if wanted.per_image and len(counts.codes):
            palette = own_palette(counts, len(shared), space.name, wanted.seed)
        image = LabelledImage(shape, pixels.codes, counts, by_colour, palette, message)
        if shape and wanted.recolor and to.folder:
            path = save_recolored(painted(pixels, palette), to.folder, row, name)
            image = image._replace(recolored=path)
        if to.previews and row < _PREVIEWS and len(counts.codes):
            pictures = before_and_after(pixels, counts.codes, palette)
            preview = {"name": name or f"row {row}", **pictures}
            image = image._replace(
                previews=(preview | _strip(image) if wanted.per_image else preview,)
            )
        yield image


def _strip(image: LabelledImage) -> Json:
    return {"palette": [colour._asdict() for colour in image.palette.colors(image.counts)]}
