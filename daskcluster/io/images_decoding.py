"""Decodes an image to the sRGB colours that a viewer shows, as codes, and to their alpha."""

from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from daskcluster.io.pixel_formats import (
    WIDE_GREY_MODES,
    PixelFormatError,
    correct_samples,
    get_grey_range,
    reject_unsupported_format,
    scale_grey,
)
from daskcluster.kernels.colours import TRANSPARENT, Codes

type Alpha = NDArray[np.uint8]

OPAQUE = 255
MOST_PIXELS = 2**27
NOT_READABLE = "not a readable image"
TOO_LARGE = f"over {MOST_PIXELS // 10**6} megapixels"
UNSUPPORTED = "in an unsupported pixel format"

# Pillow has more, but some run other programs. The first five need no further imports.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000", "ICO", "QOI")
FORMAT_NAMES = ", ".join(FORMATS)
_STRIP_PIXELS = 2**18  # Conversions go strip by strip, in cache and without whole copies.


class Pixels(NamedTuple):
    codes: Codes  # TRANSPARENT where alpha is 0.
    alpha: Alpha | None = None  # Of the same shape; None if every pixel with a colour is opaque.


class UnusableImageError(Exception):
    """`reason` is NOT_READABLE, TOO_LARGE or UNSUPPORTED. The message adds `pixel_format`."""

    def __init__(self, reason: str, pixel_format: str = "") -> None:
        super().__init__(f"{reason} ({pixel_format})" if pixel_format else reason)
        self.reason = reason


def suggest_remedy(message: str) -> str:
    """Return the sentence to follow the message of an `UnusableImageError`."""
    if message.startswith(UNSUPPORTED):
        return "Convert it to 8-bit or 16-bit PNG, choosing which values are black and white."
    if message == TOO_LARGE:
        return "Shrink it, or cut it into tiles."
    return f"Give whole files in a known format ({FORMAT_NAMES})."


def decode(content: bytes) -> Pixels:
    """Return the upright first frame of an image file's bytes."""
    try:
        with _open_image(content) as stored:
            if stored.width * stored.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            stored.load()
            image = correct_samples(stored, content)
            with suppress(Exception):  # Viewers ignore damaged EXIF data.
                ImageOps.exif_transpose(image, in_place=True)
            return extract_pixels(image)
    except PixelFormatError as error:
        raise UnusableImageError(UNSUPPORTED, str(error)) from None
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise UnusableImageError(TOO_LARGE) from None
    except MemoryError:
        raise
    except Exception:  # Pillow's decoders report damage with many kinds of error.
        raise UnusableImageError(NOT_READABLE) from None


def _open_image(content: bytes) -> Image.Image:
    try:
        return Image.open(BytesIO(content), formats=FORMATS)
    except UnidentifiedImageError:
        reject_unsupported_format(content)
        raise


def extract_pixels(image: Image.Image) -> Pixels:
    """Return the pixels of an open image, height by width, or raise PixelFormatError."""
    (width, height), grey_range = image.size, get_grey_range(image)
    if width * height <= _STRIP_PIXELS:
        return _convert_strip(image, grey_range)
    codes, step = np.empty((height, width), np.uint32), max(1, _STRIP_PIXELS // width)
    alpha = None
    for top in range(0, height, step):
        strip = _convert_strip(image.crop((0, top, width, min(top + step, height))), grey_range)
        codes[top : top + step] = strip.codes
        if strip.alpha is not None:
            alpha = np.full(codes.shape, OPAQUE, np.uint8) if alpha is None else alpha
            alpha[top : top + step] = strip.alpha
    return Pixels(codes, alpha)


def _convert_strip(image: Image.Image, grey_range: tuple[int, int]) -> Pixels:
    profile = image.info.get("icc_profile")
    plain, alpha = _split_alpha(image, grey_range)
    transform = _to_srgb(profile, plain.mode) if isinstance(profile, bytes) else None
    shown = transform.apply(plain) if transform else _in_mode(plain, "RGB")
    codes = np.frombuffer(shown.tobytes("raw", "BGRX"), "<u4").reshape(image.height, image.width)
    if alpha is None or alpha.min(initial=OPAQUE) == OPAQUE:
        return Pixels(codes)
    is_translucent = ((alpha > 0) & (alpha < OPAQUE)).any()
    codes = np.where(alpha == 0, np.uint32(TRANSPARENT), codes)
    return Pixels(codes, alpha if is_translucent else None)


def _split_alpha(
    image: Image.Image, grey_range: tuple[int, int]
) -> tuple[Image.Image, Alpha | None]:
    """Return the image as 8-bit grey, RGB or CMYK, and its alpha if it has any."""
    if image.mode in WIDE_GREY_MODES:
        samples, key = np.asarray(image), image.info.get("transparency")
        grey = Image.fromarray(scale_grey(samples, *grey_range))
        if key is None and image.mode != "F":
            return grey, None
        is_visible = ~np.isnan(samples) if key is None else samples != key  # NaN means no data.
        return grey, is_visible * np.uint8(OPAQUE)
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    if not image.has_transparency_data:
        return _in_mode(image, mode), None
    image = _in_mode(image, "RGBA")
    return image.convert(mode), np.asarray(image.getchannel("A"))


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> Any:
    """Return the transform from an ICC profile, or None if it is sRGB already or is unusable."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(
            BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:
        return None
    grid = np.moveaxis(np.indices((16, 16, 16), np.uint8) * 17, 0, -1).reshape(64, 64, 3)
    probe = Image.fromarray(grid).convert(mode)
    change = np.asarray(transform.apply(probe), np.int16) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None
