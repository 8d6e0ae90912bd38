"""The spaces in which colours are clustered, and the way back from each to sRGB."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.colours import Codes, unpack
from daskcluster.pipeline.images.counts import Counts

type Points = NDArray[np.float32]

AXES = {
    "rgb": ["red", "green", "blue"],
    "whitened": ["red", "green", "blue"],
    "oklab": ["lightness", "green to red", "blue to yellow"],
}

# From Björn Ottosson's definition of Oklab.
_CONES_OF_LINEAR = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
)
_OKLAB_OF_ROOTS = np.array(
    [
        [0.2104542553, 0.7936177850, -0.0040720468],
        [1.9779984951, -2.4285922050, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.8086757660],
    ]
)
_LEVELS = np.arange(256) / 255
_LINEAR_OF_LEVEL = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)


@dataclass(frozen=True)
class Space:
    name: str
    deviations: NDArray[np.float32] | None = None  # Of the channels, if they are whitened.

    @classmethod
    def fitted(cls, name: str, counts: Counts) -> Self:
        if name != "whitened":
            return cls(name)
        rgb, shares = _channels(counts.codes), counts.alpha_sums / counts.alpha_sums.sum()
        spreads = [np.sqrt(shares @ (one - shares @ one) ** 2) for one in rgb.T]
        varies = rgb.min(axis=0) < rgb.max(axis=0)
        return cls(name, np.where(varies, spreads, 1).astype(np.float32))

    def points(self, codes: Codes) -> Points:
        """Return the colours' places in this space."""
        if self.name == "oklab":
            return oklab(codes)
        return _channels(codes) if self.deviations is None else _channels(codes) / self.deviations

    def rgb(self, points: Points) -> NDArray[np.uint8]:
        """Return the 8-bit colours nearest to these places."""
        levels: NDArray[Any]
        if self.name == "oklab":
            levels = _from_oklab(points)
        else:
            levels = points if self.deviations is None else points * self.deviations
        return np.asarray(np.rint(levels).clip(0, 255), np.uint8)


def _channels(codes: Codes) -> Points:
    rgb = np.empty((len(codes), 3), np.float32)
    unpack(codes, rgb)
    return rgb


def oklab(codes: Codes) -> Points:
    levels = _LINEAR_OF_LEVEL.astype(np.float32)
    linear = [levels.take(codes >> shift & 255) for shift in (16, 8, 0)]
    roots = [np.cbrt(cone) for cone in _mixed(_CONES_OF_LINEAR, linear)]
    return np.stack(_mixed(_OKLAB_OF_ROOTS, roots), axis=1)


def _mixed(matrix: NDArray[Any], channels: list[Points]) -> list[Points]:
    """Unlike BLAS, this gives a colour the same bits wherever it lies in a block."""
    return [a * channels[0] + b * channels[1] + c * channels[2] for a, b, c in matrix.tolist()]


def _from_oklab(points: Points) -> NDArray[np.float64]:
    cones = np.linalg.solve(_OKLAB_OF_ROOTS, points.T) ** 3
    return np.interp(np.linalg.solve(_CONES_OF_LINEAR, cones).T, _LINEAR_OF_LEVEL, np.arange(256))
