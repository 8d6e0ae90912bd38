"""Interprets the sample depths and types that Pillow leaves unscaled, or rejects them by name."""

import re
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin

WIDE_GREY_MODES = ("I;16", "I;16L", "I;16B", "I;16N", "I", "F")

_FLOAT_OVERSHOOT = 0.05  # Resampling leaves samples slightly outside 0 to 1; viewers clip them.
_PNG_DEPTH_OFFSET = 24
_JPEG2000_SIZ_MARKER = b"\xff\x4f\xff\x51"
_JPEG2000_DEPTH_OFFSET = 42  # From the marker to the first component's 3-byte record.
_BITS_PER_SAMPLE, _PHOTOMETRIC, _COLOR_MAP, _SAMPLE_FORMAT = 258, 262, 320, 339  # TIFF tags.
_SAMPLE_TYPES = {1: "unsigned integer", 2: "signed integer", 3: "floating-point"}
_PHOTOMETRIC_NAMES = {0: "WhiteIsZero", 1: "BlackIsZero", 2: "RGB", 3: "palette", 5: "CMYK"}


class PixelFormatError(Exception):
    """The image's colours cannot be determined. The message names its pixel format."""


def correct_samples(image: Image.Image, content: bytes) -> Image.Image:
    """Return the loaded `image` of the file `content`, with its samples at their mode's depth."""
    if image.format == "PNG":
        _rescale_transparent_colour(image, content[_PNG_DEPTH_OFFSET])
    elif image.format == "JPEG2000" and image.mode not in (*WIDE_GREY_MODES, "P", "PA"):
        return _rescale_jpeg2000(image, content)
    elif image.format == "TIFF" and image.mode in ("P", "PA"):
        colour_map = _get_tiff_tags(image)[_COLOR_MAP]
        if max(colour_map) < 256:  # Entries should have 16 bits. libtiff accepts 8 in this way.
            image.putpalette(bytes(colour_map), "RGB;L")
    return image


def _rescale_transparent_colour(image: Image.Image, depth: int) -> None:
    """Pillow scales PNG pixels to 8 bits, but leaves the transparent colour at `depth` bits."""
    key = image.info.get("transparency")
    if key is not None and image.mode == "RGB" and depth == 16:
        image.info["transparency"] = tuple(channel >> 8 for channel in key)
    elif key is not None and image.mode == "L" and key < 2**depth:
        image.info["transparency"] = key * 255 // (2**depth - 1)


def _rescale_jpeg2000(image: Image.Image, content: bytes) -> Image.Image:
    """Pillow shifts samples to 8 bits: 4-bit white becomes 240, and 12-bit white overflows to 0."""
    start = content.index(_JPEG2000_SIZ_MARKER) + _JPEG2000_DEPTH_OFFSET
    depths = [(content[start + 3 * band] & 0x7F) + 1 for band in range(len(image.getbands()))]
    for band, depth in enumerate(depths):
        if depth > 8 and image.getchannel(band).getextrema()[0] == 0:  # Black, or an overflow.
            raise PixelFormatError(f"{depth}-bit {image.mode} JPEG 2000 with saturated samples")
    if min(depths) >= 8:
        return image
    maxima = [256 - 2 ** max(0, 8 - depth) for depth in depths]
    return image.point([min(255, round(n * 255 / high)) for high in maxima for n in range(256)])


def get_grey_range(image: Image.Image) -> tuple[int, int]:
    """Return the sample values of black and of white. Only `WIDE_GREY_MODES` need them."""
    tags = _get_tiff_tags(image)
    if tags.get(_SAMPLE_FORMAT, (1,))[0] == 2:  # Viewers offset, clip or stretch signed samples.
        raise PixelFormatError(_describe_tiff(tags))
    maximum = 1 if image.mode == "F" else 2 ** tags.get(_BITS_PER_SAMPLE, (16,))[0] - 1
    return (maximum, 0) if tags.get(_PHOTOMETRIC) == 0 else (0, maximum)


def scale_grey(samples: NDArray[Any], black: int, white: int) -> NDArray[np.uint8]:
    """Return `samples` from 0 for `black` to 255 for `white`. NaN becomes 0."""
    if samples.dtype == np.int32:
        samples = samples.view(np.uint32)  # Pillow's only 32-bit integer mode is signed.
    levels = (samples.astype(np.float32) - black) * np.float32(255 / (white - black))
    if samples.dtype.kind == "f":
        if (np.abs(levels - 127.5) > 255 * (0.5 + _FLOAT_OVERSHOOT)).any():
            raise PixelFormatError("32-bit floating-point with samples outside 0 to 1")
        levels = np.nan_to_num(levels)
    return np.asarray(np.rint(levels).clip(0, 255), np.uint8)


def reject_unsupported_format(content: bytes) -> None:
    """Raise PixelFormatError if Pillow cannot open `content` because of its sample type."""
    from PIL import TiffImagePlugin

    is_tiff = content.startswith(tuple(TiffImagePlugin.PREFIXES))
    stream = BytesIO(content)
    try:  # `Image.open` discards the plugin's message.
        (TiffImagePlugin.TiffImageFile if is_tiff else JpegImagePlugin.JpegImageFile)(stream)
    except SyntaxError as error:
        if depth := re.search(r"cannot handle (\d+-bit)", str(error)):
            raise PixelFormatError(f"{depth[1]} JPEG") from None
        if "unknown pixel mode" in str(error):
            is_big_tiff = b"+" in content[2:4]
            tags = TiffImagePlugin.ImageFileDirectory_v2(content[: 16 if is_big_tiff else 8])
            stream.seek(tags.next)
            tags.load(stream)
            raise PixelFormatError(_describe_tiff(tags)) from None


def _get_tiff_tags(image: Image.Image) -> Any:
    return getattr(image, "tag_v2", {})


def _describe_tiff(tags: Any) -> str:
    depths = tags.get(_BITS_PER_SAMPLE, (1,))
    sample_type = _SAMPLE_TYPES.get(tags.get(_SAMPLE_FORMAT, (1,))[0], "untyped")
    photometric = tags.get(_PHOTOMETRIC, 0)
    colour_model = _PHOTOMETRIC_NAMES.get(photometric, f"photometric {photometric}")
    channels = f" with {len(depths)} channels" if len(depths) > 1 else ""
    return f"{depths[0]}-bit {sample_type} {colour_model} TIFF{channels}"
