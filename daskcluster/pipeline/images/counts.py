"""The distinct colours among pixels, and how many pixels have each, weighted by alpha."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.engine.rows import read_only
from daskcluster.io.images_decoding import OPAQUE, Alpha
from daskcluster.kernels import colours as kernels
from daskcluster.kernels.colours import NO_COLOUR, Codes

_QUICKER_TO_SORT = 2**18  # So few pixels do not repay clearing a bit for every colour.
_BATCH_PIXELS = 2**18


class Counts(NamedTuple):
    codes: Codes  # Distinct and rising.
    alpha_sums: NDArray[np.int64]  # Integers, so that the order of merging changes nothing.

    @property
    def weights(self) -> NDArray[np.float64]:
        """The pixels of each code, of which one that is half opaque counts as a half."""
        return self.alpha_sums / OPAQUE

    def coloured(self) -> Counts:
        """Leave out the codes that stand for no colour."""
        codes = colours_among(self.codes)
        return Counts(codes, self.alpha_sums[: len(codes)])


def colours_among(distinct: Codes) -> Codes:
    """Codes that stand for no colour come last."""
    return distinct[: distinct.searchsorted(np.uint32(NO_COLOUR))]


class ColourIndex:
    """Lets work on pixels be done once for each distinct colour."""

    def __init__(self, codes: Codes) -> None:
        self._codes = read_only(codes.ravel())
        self._ranks = np.zeros(kernels.WORDS, np.uint64), np.empty(kernels.WORDS, np.uint32)
        room = np.empty(min(codes.size, 64 * kernels.WORDS), np.uint32)
        self.distinct = room[: kernels.mark_present(self._codes, *self._ranks, room)].copy()

    def counts(self, alpha: Alpha | None = None) -> Counts:
        """`alpha` has a value for each pixel. None means that all are opaque."""
        sums = np.zeros(len(self.distinct), np.int64)
        if alpha is None:
            kernels.add_counts(self._codes, *self._ranks, sums)
            sums *= OPAQUE
        else:
            for start in range(0, alpha.size, _BATCH_PIXELS):
                span = slice(start, start + _BATCH_PIXELS)
                np.add.at(sums, self.positions(span), alpha.reshape(-1)[span].astype(np.int64))
        return Counts(self.distinct, sums)

    def positions(self, span: slice = slice(None)) -> Codes:
        """Return where in `distinct` the code of each of these pixels is."""
        codes = self._codes[span]
        positions = np.empty(len(codes), np.uint32)
        kernels.fill_positions(codes, *self._ranks, positions)
        return positions


def spread(values: NDArray[Any], positions: Codes) -> NDArray[Any]:
    """Return for each pixel the value of its distinct code."""
    out = np.empty(len(positions), values.dtype)
    kernels.gather(values, positions, out)
    return out


def count_codes(codes: Codes, alpha: Alpha | None = None) -> Counts:
    if codes.size > _QUICKER_TO_SORT or alpha is not None:
        return ColourIndex(codes).counts(alpha)
    distinct, pixel_counts = np.unique(codes, return_counts=True)
    return Counts(distinct, pixel_counts * OPAQUE)


def count_colours(codes: Codes, alpha: Alpha | None = None) -> Counts:
    return count_codes(codes, alpha).coloured()


def merge_counts(parts: list[Counts]) -> Counts:
    if len(parts) == 1:
        return parts[0]
    index = ColourIndex(np.concatenate([part.codes for part in parts]))
    sums = np.zeros(len(index.distinct), np.int64)
    np.add.at(sums, index.positions(), np.concatenate([part.alpha_sums for part in parts]))
    return Counts(index.distinct, sums)
