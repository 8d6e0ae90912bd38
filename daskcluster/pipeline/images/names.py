"""The nearest CSS name of a colour, as the eye judges nearness."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from daskcluster.cluster.nearest import nearest_centres
from daskcluster.pipeline.images.spaces import Points, oklab

# CSS has many greys and few dull colours. At equal emphasis a sky blue would be named dark grey.
_EMPHASIS = np.array([1, 2.5, 2.5], np.float32)


def css_names(rgb: NDArray[np.uint8]) -> list[str]:
    names, places = _named_colours()
    return [names[at] for at in nearest_centres(_places(rgb), places)[0]]


def hex_codes(rgb: NDArray[np.uint8]) -> list[str]:
    return [f"#{colour.tobytes().hex()}" for colour in rgb]


@cache
def _named_colours() -> tuple[list[str], Points]:
    names = sorted(ImageColor.colormap)
    return names, _places(np.array([ImageColor.getrgb(name) for name in names], np.uint8))


def _places(rgb: NDArray[np.uint8]) -> Points:
    return oklab((rgb @ [1 << 16, 1 << 8, 1]).astype(np.uint32)) * _EMPHASIS
