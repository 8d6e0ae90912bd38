"""Small images whose colours are known, and plain ways to measure a palette."""

import struct
import zlib
from io import BytesIO

import numpy as np
from PIL import Image
from scipy.cluster.vq import vq

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 128, 0), (0, 0, 255), (255, 255, 255)


def stripes(widths, height=4):
    """Return upright bands: `widths` gives each colour's number of columns."""
    row = np.repeat(np.array(list(widths), np.uint8), list(widths.values()), axis=0)
    return np.tile(row, (height, 1, 1))


def speckled(widths, height=20, seed=0):
    """Return stripes in which each pixel is a little off its colour."""
    clean = stripes(widths, height)
    noise = np.random.default_rng(seed).normal(0, 4, clean.shape)
    return np.clip(clean + noise, 0, 255).astype(np.uint8)


def encoded(image, kind="png", **options):
    content = BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        content, kind, **options
    )
    return content.getvalue()


def png_claiming(width, height):
    """Return a tiny PNG whose header states another size."""
    content = encoded(stripes({RED: 1}))
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


def squared_error(pixels, palette):
    """Return the mean squared distance from each pixel to the nearest colour of `palette`."""
    return np.mean(vq(pixels.reshape(-1, 3).astype(float), np.array(palette, float))[1] ** 2)
