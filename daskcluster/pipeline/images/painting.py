"""Draws an image in its palette: as a PNG for the result, and small for the report."""

import re
from base64 import b64encode
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from daskcluster.io.images_decoding import Pixels
from daskcluster.io.storage import make_folder, write_bytes
from daskcluster.kernels.colours import NO_COLOUR, Codes
from daskcluster.pipeline.images.counts import ColourIndex, count_colours, spread
from daskcluster.pipeline.images.palettes import Palette

_FOLDER = "recolored"
_LONGEST_STEM = 50  # Characters of up to 4 bytes, in a name of at most 255 bytes.
_PREVIEW_SIDE = 360


def painted(pixels: Pixels, palette: Palette) -> Image.Image:
    """Return the image with each pixel in its palette colour and at its own alpha."""
    rgba = np.zeros((len(palette.rgb) + 1, 4), np.uint8)
    rgba[:-1, :3], rgba[:-1, 3] = palette.rgb, 255
    index, shape = ColourIndex(pixels.codes), pixels.codes.shape
    hidden = len(index.distinct) - len(palette.labels)
    entries = np.pad(palette.labels, (0, hidden), constant_values=len(palette.rgb))
    if len(palette.rgb) + hidden > 256 or pixels.alpha is not None:
        packed = spread(rgba.view(np.uint32).ravel()[entries], index.positions())
        channels = packed.view(np.uint8).reshape(*shape, 4)
        if pixels.alpha is not None:
            np.minimum(channels[..., 3], pixels.alpha, out=channels[..., 3])
        return Image.fromarray(channels)
    image = Image.fromarray(spread(entries.astype(np.uint8), index.positions()).reshape(shape))
    image.putpalette(rgba[: len(palette.rgb) + hidden, :3].tobytes())
    if hidden:
        image.info["transparency"] = len(palette.rgb)
    return image


def save_recolored(image: Image.Image, out: str, row: int, name: str) -> str:
    """Write the PNG and return its path within `out`. The row keeps equal names apart."""
    stem = re.sub(r"[^\w-]+", "_", PurePosixPath(name).stem)[:_LONGEST_STEM]
    relative = f"{_FOLDER}/{row:06}-{stem or 'image'}.png"
    make_folder(f"{out}/{_FOLDER}")
    write_bytes(f"{out}/{relative}", _encoded(image, "png", compress_level=2))
    return relative


def before_and_after(pixels: Pixels, colours: Codes, palette: Palette) -> dict[str, str]:
    """Return both pictures small, as data URLs. `palette` labels the distinct `colours`."""
    step = -(-max(pixels.codes.shape) // _PREVIEW_SIDE)
    small = np.ascontiguousarray(pixels.codes[::step, ::step])
    alpha = None if pixels.alpha is None else pixels.alpha[::step, ::step]
    labels = palette.labels[colours.searchsorted(count_colours(small).codes)]
    after = painted(Pixels(small, alpha), Palette(palette.rgb, labels))
    on_white: NDArray[Any] = np.where(small < NO_COLOUR, small, 0xFFFFFF).astype("<u4")
    before = Image.frombytes("RGB", after.size, on_white.tobytes(), "raw", "BGRX")
    if alpha is not None:  # JPEG has no alpha.
        before.paste("white", mask=Image.fromarray(~alpha))
    return {"before": _data_url(before, "jpeg", quality=85), "after": _data_url(after, "png")}


def _encoded(image: Image.Image, kind: str, **options: Any) -> bytes:
    content = BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def _data_url(image: Image.Image, kind: str, **options: Any) -> str:
    return f"data:image/{kind};base64,{b64encode(_encoded(image, kind, **options)).decode()}"
