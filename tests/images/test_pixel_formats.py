"""Sample depths and types other than 8-bit unsigned: the right colours, or a refusal by name."""

import re
import struct
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from daskcluster import cluster_images, dominant_colors
from daskcluster.errors import InputError
from daskcluster.io.images_decoding import decode
from daskcluster.kernels.colours import TRANSPARENT
from tests.images.samples import RED, encoded, stripes

LEVELS = np.array([[0, 0.4, 0.6, 1]])
EXPECTED_CODES = [[0x000000, 0x666666, 0x999999, 0xFFFFFF]]
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, PALETTE = range(4)


def encode_tiff(samples, photometric=BLACK_IS_ZERO, depth=None, extra_tags=None):
    """Return an uncompressed TIFF 6.0 file. With `depth`, samples are packed in that many bits."""
    order = ">" if samples.dtype.byteorder == ">" else "<"
    data = samples.tobytes()
    if depth:
        bits = samples.reshape(len(samples), -1, 1) >> np.arange(depth)[::-1] & 1
        data = np.packbits(bits.reshape(len(samples), -1), axis=1).tobytes()
    height, width, channel_count = np.atleast_3d(samples).shape
    tags = {
        256: [width],
        257: [height],
        258: [depth or 8 * samples.itemsize] * channel_count,
        262: [photometric],
        273: [8],
        277: [channel_count],
        279: [len(data)],
        339: ["uif".index(samples.dtype.kind) + 1] * channel_count,
    } | (extra_tags or {})
    entries = b""
    for tag, values in sorted(tags.items()):
        code, field_type = ("I", 4) if tag == 279 else ("H", 3)
        value = struct.pack(f"{order}{len(values)}{code}", *values)
        if len(value) > 4:
            value, data = struct.pack(f"{order}I", 8 + len(data)), data + value
        entries += struct.pack(f"{order}HHI4s", tag, field_type, len(values), value)
    header = struct.pack(f"{order}2sHI", b"MM" if order == ">" else b"II", 42, 8 + len(data))
    return header + data + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


def encode_jpeg2000(pixels, depth, irreversible):
    """Return an 8-bit codestream whose SIZ segment states `depth` bits.

    By the standard, reversible samples then shift by 2^(depth-1) - 128; irreversible ones scale.
    """
    content = bytearray(encoded(pixels, "jpeg2000", no_jp2=True, irreversible=irreversible))
    content[42:51:3] = [depth - 1] * 3
    return bytes(content)


@pytest.mark.parametrize(
    ("dtype", "depth", "maximum", "photometric"),
    [
        ("<u2", 12, 4095, BLACK_IS_ZERO),
        ("<u2", None, 65535, WHITE_IS_ZERO),
        (">u2", None, 65535, WHITE_IS_ZERO),
        ("<u4", None, 2**32 - 1, BLACK_IS_ZERO),
        ("<f4", None, 1, BLACK_IS_ZERO),
        (">f4", None, 1, WHITE_IS_ZERO),
    ],
)
def test_grey_tiff_is_scaled_from_its_own_range(dtype, depth, maximum, photometric):
    values = maximum * (1 - LEVELS if photometric == WHITE_IS_ZERO else LEVELS)
    samples = (values if maximum == 1 else np.rint(values)).astype(dtype)
    content = encode_tiff(samples, photometric, depth)
    assert decode(content).codes.tolist() == EXPECTED_CODES
    actual = {colour.hex for colour in dominant_colors(Image.open(BytesIO(content)))}
    assert actual == {f"#{code:06x}" for code in EXPECTED_CODES[0]}


def test_the_depth_holds_for_every_strip_of_a_rotated_tiff():
    content = encode_tiff(np.full((600, 500), 4095, "u2"), depth=12, extra_tags={274: [6]})
    codes = decode(content).codes
    assert (codes.shape, np.unique(codes).tolist()) == ((500, 600), [0xFFFFFF])


def test_float_overshoot_is_clipped_and_nan_is_transparent():
    content = encode_tiff(np.array([[-0.01, 1.01, np.nan]], "f4"))
    assert decode(content).codes.tolist() == [[0, 0xFFFFFF, TRANSPARENT]]


@pytest.mark.parametrize("scale", [1, 257])
def test_a_tiff_colour_map_may_have_8_or_16_bits(scale):
    colour_map = np.zeros((3, 256), int)
    colour_map[:, 1] = 0x33, 0x66, 0xFF
    tags = {320: (colour_map.ravel() * scale).tolist()}
    content = encode_tiff(np.array([[0, 1]], "u1"), PALETTE, extra_tags=tags)
    assert decode(content).codes.tolist() == [[0, 0x3366FF]]


def test_jpeg2000_of_4_and_12_bits():
    four_bit = encode_jpeg2000(stripes({(120, 126, 135): 4}), 4, irreversible=False)
    assert np.unique(decode(four_bit).codes).tolist() == [0x0066FF]
    twelve_bit = encode_jpeg2000(stripes({(51, 102, 153): 4}), 12, irreversible=True)
    np.testing.assert_allclose(dominant_colors(twelve_bit, 1)[0].rgb, (51, 102, 153), atol=2)


def encode_12_bit_jpeg_header():
    return encoded(stripes({RED: 8}), "jpeg").replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        *[
            (encode_tiff(np.ones((2, 2), f"i{size}")), f"{8 * size}-bit signed integer")
            for size in (1, 2, 4)
        ],
        (encode_tiff((LEVELS * 255).astype("f4")), "floating-point with samples outside 0 to 1"),
        (encode_tiff(np.array([[0, np.inf]], "f4")), "floating-point with samples outside 0 to 1"),
        (encode_tiff(LEVELS), "64-bit floating-point BlackIsZero TIFF"),
        (encode_tiff(np.ones((2, 2, 3), "f4"), RGB), "32-bit floating-point RGB TIFF"),
        (encode_tiff(np.ones((2, 4), "u2"), depth=10), "10-bit unsigned integer"),
        (encode_12_bit_jpeg_header(), "12-bit JPEG"),
        (encode_jpeg2000(stripes({(0, 0, 0): 4}), 12, irreversible=True), "12-bit RGB JPEG 2000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsupported_pixel_format_is_named(content, expected):
    with pytest.raises(InputError, match=f"{re.escape(expected)}.*Convert it"):
        dominant_colors(content)


@pytest.mark.parametrize("pixels", [False, True])
def test_a_job_names_the_pixel_format_of_a_rejected_image(tmp_path, command, pixels):
    (directory := tmp_path / "images").mkdir()
    (directory / "a.tif").write_bytes(encode_tiff(np.ones((2, 2), "i4")))
    reason = "in an unsupported pixel format (32-bit signed integer BlackIsZero TIFF)"
    status, _, stderr = command("image", directory, "-k", 1, "-o", tmp_path / "out")
    assert status == 2
    assert reason in " ".join(stderr.split())
    (directory / "b.png").write_bytes(encoded(stripes({RED: 1}, 1)))
    result = cluster_images(directory, tmp_path / "out", 1, pixels=pixels, report=False)
    assert result.labels()["reason"].to_pylist() == [reason, None]
    assert result.summary["unassigned"] == {"in an unsupported pixel format": 1}


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_a_pillow_image_without_a_file_has_the_range_of_its_array(dtype):
    image = Image.fromarray(np.array([[102, 102, 255]], dtype))
    assert [colour.hex for colour in dominant_colors(image)] == ["#666666", "#ffffff"]
