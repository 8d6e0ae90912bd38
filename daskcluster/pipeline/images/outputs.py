"""Turns labelled images into the rows of a result: one for each image, or for each pixel."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.io.arrays import number_array, text_array
from daskcluster.kernels.colours import Codes
from daskcluster.pipeline.images.counts import ColourIndex, spread
from daskcluster.pipeline.images.labelled import LabelledImage, Wanted
from daskcluster.pipeline.images.labelling import REASONS, per_pixel
from daskcluster.pipeline.images.names import css_names, hex_codes
from daskcluster.pipeline.images.palettes import largest_first
from daskcluster.pipeline.kind import Json, Placement, Reasons

if TYPE_CHECKING:
    from daskcluster.pipeline.model import Model

_REASON_TEXTS = (None, *REASONS)


class _Row(NamedTuple):
    centre: int
    distance: float
    reason: int
    size: tuple[int, ...]
    entries: NDArray[np.intp]  # Of its palette, largest first; and these entries' colours, shares.
    rgb: NDArray[np.uint8]
    shares: NDArray[np.float64]
    error: str | None
    recolored: str | None
    previews: tuple[Json, ...]


def image_rows(images: Iterable[LabelledImage], model: Model, wanted: Wanted) -> Placement:
    """Place each image at its commonest colour, and list its palette."""
    rows = [_row_of(image) for image in images]
    reasons = np.array([row.reason for row in rows], np.int8)
    heights, widths = np.array([row.size for row in rows], np.int32).reshape(-1, 2).T.copy()
    columns = {
        "width": number_array(widths, widths > 0),
        "height": number_array(heights, heights > 0),
        "palette": _palettes(rows, None if wanted.per_image else model),
        "reason": _texts([row.error or _REASON_TEXTS[row.reason] for row in rows]),
    }
    if wanted.recolor:
        columns["recolored"] = _texts([row.recolored for row in rows])
    return Placement(
        np.array([row.centre for row in rows], np.int32),
        np.array([row.distance for row in rows], np.float32),
        reasons,
        tuple(columns.items()),
        previews=tuple(preview for row in rows for preview in row.previews),
    )


def _row_of(image: LabelledImage) -> _Row:
    weights = image.counts.weights
    centres, distances, reasons = image.by_colour[:3]
    placed = -1, np.nan, reasons[0]
    if count := len(weights):
        error = np.square(distances[:count], dtype=np.float64) @ weights / weights.sum()
        placed = int(np.bincount(centres[:count], weights).argmax()), float(np.sqrt(error)), 0
    shares = image.palette.shares(image.counts)
    entries = largest_first(shares)
    palette = entries, image.palette.rgb[entries], shares[entries]
    size = image.shape or (0, 0)
    return _Row(*placed, size, *palette, image.error, image.recolored, image.previews)


def _palettes(rows: list[_Row], shared: Model | None) -> pa.Array:
    """Return for each row a list of its colours, with their ids if they are a model's."""
    entries = np.concatenate([np.empty(0, np.intp), *(row.entries for row in rows)])
    rgb = np.concatenate([np.empty((0, 3), np.uint8), *(row.rgb for row in rows)])
    fields = {
        **({"cluster": number_array(shared.identities.ids[entries])} if shared else {}),
        "rgb": _lists([3] * len(rgb), number_array(rgb.ravel().astype(np.int32))),
        "hex": text_array(hex_codes(rgb)),
        "name": text_array(css_names(rgb)),
        "share": number_array(np.concatenate([np.empty(0), *(row.shares for row in rows)])),
    }
    colours = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return _lists([len(row.entries) for row in rows], colours)


def _lists(lengths: list[int], values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(number_array(np.cumsum([0, *lengths], dtype=np.int32)), values)


def _texts(texts: Sequence[str | None]) -> pa.Array:
    given = np.array([text is not None for text in texts], bool)
    return text_array([text or "" for text in texts]).take(
        number_array(np.arange(len(texts)), given)
    )


def _in_words(reasons: Reasons) -> pa.Array:
    return text_array(["", *REASONS]).take(number_array(reasons, reasons > 0))


def pixel_rows(images: Iterable[LabelledImage], wanted: Wanted, batch: int) -> Iterator[Placement]:
    """Yield about `batch` pixels at a time, row by row of each upright image."""
    waiting: list[Placement] = []
    pixels = 0
    for row, image in enumerate(images):
        index = ColourIndex(image.codes)
        for start in range(0, image.codes.size, batch):
            if pixels >= batch:
                yield _joined(waiting)
                waiting, pixels = [], 0
            positions = index.positions(slice(start, start + batch))
            waiting.append(_pixels_of(image, row, start, positions, wanted))
            pixels += len(waiting[-1].centre)
    yield _joined(waiting)


def _pixels_of(
    image: LabelledImage, row: int, start: int, positions: Codes, wanted: Wanted
) -> Placement:
    placed, width = per_pixel(image.by_colour, positions), image.shape[1] if image.shape else 1
    y, x = np.divmod(np.arange(start, start + len(positions), dtype=np.int32), np.int32(width))
    known = None if image.shape else np.zeros(1, bool)
    columns = {"x": number_array(x, known), "y": number_array(y, known)}
    if wanted.per_image:
        entries = spread(np.append(image.palette.labels, np.int32(0)), positions)
        own = number_array(entries, placed.reasons == 0)
        columns["hex"] = text_array(hex_codes(image.palette.rgb)).take(own)
    columns["reason"] = _texts([image.error]) if image.error else _in_words(placed.reasons)
    return placed._replace(
        more_columns=tuple(columns.items()),
        input_rows=number_array(np.full(len(positions), row, np.int32)),
        previews=() if start else image.previews,
    )


def _joined(parts: list[Placement]) -> Placement:
    centre, distance, reasons, columns, input_rows, previews = zip(*parts, strict=True)
    named: Iterable[Any] = zip(*columns, strict=True)
    return Placement(
        np.concatenate(centre),
        np.concatenate(distance),
        np.concatenate(reasons),
        tuple((same[0][0], pa.chunked_array([array for _, array in same])) for same in named),
        pa.concat_arrays(input_rows),
        sum(previews, ()),
    )
