"""`dominant_colors`: the palette of one image, without a job."""

import os
from numbers import Integral
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from dask.base import is_dask_collection
from numpy.typing import NDArray
from PIL import Image

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.inputs import as_dask_array
from daskcluster.engine.rows import block_spans
from daskcluster.errors import InputError, nearest_names
from daskcluster.io.failures import redact
from daskcluster.io.images_decoding import (
    UNSUPPORTED,
    Pixels,
    UnusableImageError,
    decode,
    extract_pixels,
    suggest_remedy,
)
from daskcluster.io.pixel_formats import PixelFormatError
from daskcluster.io.storage import read_bytes
from daskcluster.pipeline.images.channels import (
    Channels,
    apply_alpha,
    channel_names,
    count_pixels,
    find_alpha_name,
    storage_of,
)
from daskcluster.pipeline.images.counts import Counts, count_colours, merge_counts
from daskcluster.pipeline.images.palettes import Color, own_palette
from daskcluster.pipeline.images.spaces import AXES


def dominant_colors(
    image: Any, k: int = 8, *, space: str = "rgb", value_range: int | None = None, seed: int = 0
) -> list[Color]:
    """Return the `k` colours that best stand for an image, largest share first.

    `image` is a path or URL, a file's bytes, a Pillow image, a table with r, g and b, or an array:
    height by width by 3 or 4 channels, a row of channels for each pixel, or height by width (grey).
    `value_range` is an array's value for a full channel. An image of fewer colours gives fewer.
    Pixels are weighted by their alpha.
    """
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"k={k!r} is not a number of colours. Give a whole number from 1.")
    if space not in AXES:
        raise InputError(f"Unknown space {space!r}. {nearest_names(str(space), AXES)}")
    if value_range not in (None, 1, 255, 65535):
        raise InputError(f"value_range cannot be {value_range!r}. Give 1, 255 or 65535.")
    counts = _counts_of(image, value_range)
    if not len(counts.codes):
        raise InputError("The image has no pixel with a colour. Transparent ones do not count.")
    return own_palette(counts, int(k), space, seed).colors(counts)


def _counts_of(image: Any, value_range: int | None) -> Counts:
    if isinstance(image, Image.Image) and image.mode in ("I", "F") and not image.format:
        return _counts_of_array(np.asarray(image)[..., None], value_range)  # No file gives a range.
    if not isinstance(image, Image.Image | str | bytes | os.PathLike):
        return _counts_of_array(_rgb_of(image) if hasattr(image, "columns") else image, value_range)
    codes, alpha = _load_pixels(image)
    if alpha is not None:
        return count_colours(codes, alpha)
    return _in_blocks(codes.ravel()).map(count_colours).reduce(merge_counts)


def _load_pixels(image: Image.Image | str | bytes | os.PathLike[str]) -> Pixels:
    name = "The image" if isinstance(image, Image.Image | bytes) else redact(os.fspath(image))
    try:
        if isinstance(image, Image.Image):
            return extract_pixels(image)
        return decode(image if isinstance(image, bytes) else read_bytes(os.fspath(image)))
    except PixelFormatError as error:
        message = str(UnusableImageError(UNSUPPORTED, str(error)))
    except UnusableImageError as error:
        message = str(error)
    raise InputError(f"{name} is {message}. {suggest_remedy(message)}")


def _rgb_of(table: Any) -> Any:
    """Return only the channels of a table of pixels."""
    arrow = hasattr(table, "column_names")
    columns = table.column_names if arrow else table.columns
    choices = channel_names(columns)
    if len(choices) != 1:
        raise InputError(
            "A table of pixels needs either r, g, b or red, green, blue among its columns. "
            "Rename them, or give the three as an array."
        )
    select = table.select if arrow else table.__getitem__
    alpha_names = find_alpha_name(columns, choices[0])
    has_alpha = alpha_names and _as_array(select(alpha_names)).dtype.kind in "uif"
    return select(choices[0] + alpha_names if has_alpha else choices[0])


def _as_array(values: Any) -> Any:
    return as_dask_array(values) if is_dask_collection(values) else np.asarray(values)


def _in_blocks(array: NDArray[Any]) -> Blocks[NDArray[Any]]:
    return Blocks.of(array[start:stop] for start, stop in block_spans(len(array), array.nbytes))


def _counts_of_array(values: Any, value_range: int | None) -> Counts:
    array = _as_array(values)
    has_channels = array.ndim > 2 or (array.ndim == 2 and array.shape[1] in (3, 4))
    width = array.shape[-1] if has_channels else 1
    if array.ndim < 2 or not 1 <= width <= 4 or array.dtype.kind not in "buif":
        raise InputError(
            f"An array of {array.dtype} with shape {array.shape} is no image. Give numbers, with "
            "red, green and blue along the last axis."
        )
    if is_dask_collection(array):
        blocks = Blocks.from_dask(array.rechunk({array.ndim - 1: -1}) if has_channels else array)
    else:
        blocks = _in_blocks(array)
    storage = storage_of([pa.from_numpy_dtype(array.dtype.newbyteorder("="))])
    channels = blocks.map(_channels, width)
    if width % 2 == 0:
        channels = apply_alpha(channels, blocks.map(itemgetter((..., -1))), storage)
    return count_pixels(channels, storage, value_range)[0]


def _channels(block: NDArray[Any], width: int) -> Channels:
    """One channel is grey; a second or a fourth is alpha."""
    pixels = block.reshape(-1, width)
    rgb = [pixels[:, index if width > 2 else 0] for index in range(3)]
    if pixels.dtype != np.uint8:
        rgb = [channel.astype(np.float32) for channel in rgb]
    return [rgb if width % 2 else [*rgb, pixels[:, -1]]]
