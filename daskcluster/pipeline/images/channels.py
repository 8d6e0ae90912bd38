"""Pixels given as numbers: deciding the value of a full channel, and counting their colours."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks
from daskcluster.engine.rows import read_only
from daskcluster.errors import Excerpt, InputError
from daskcluster.io.images_decoding import OPAQUE
from daskcluster.io.tables import fold_name
from daskcluster.kernels.colours import (
    MISSING,
    OUT_OF_RANGE,
    TRANSPARENT,
    Codes,
    pack_bytes,
    pack_floats,
)
from daskcluster.pipeline.images.counts import Counts, count_colours, merge_counts
from daskcluster.pipeline.tables.numbers import floats

# Runs of pixels, each as its red, green and blue: all uint8, or all float32 with NaN for null.
# A fourth array, if there is one, is their alpha.
type Channels = list[list[NDArray[Any]]]

_NAMES = (("r", "g", "b"), ("red", "green", "blue"))
_ALPHA_NAMES = ("alpha", "a")
_HIGHEST_12_BIT = 4095


@dataclass(frozen=True)
class Depth:
    storage: str  # As `storage_of` gives it.
    full: int  # The value of a full channel.


class _Extent(NamedTuple):
    low: float
    high: float
    whole: bool  # Whether all values are whole numbers.


def channel_names(columns: Iterable[Any]) -> list[list[str]]:
    """Return each set of columns that are named as red, green and blue."""
    spelt = {fold_name(str(name)): name for name in columns}
    return [[spelt[name] for name in names] for names in _NAMES if set(names) <= set(spelt)]


def find_alpha_name(columns: Iterable[Any], rgb_names: list[str]) -> list[str]:
    """Return the name of the alpha column, if there is one. `a` goes only with `r`, `g` and `b`."""
    by_folded_name = {fold_name(str(name)): name for name in columns}
    candidates = _ALPHA_NAMES if len(rgb_names[0].strip()) == 1 else _ALPHA_NAMES[:1]
    return [by_folded_name[name] for name in candidates if name in by_folded_name][:1]


def storage_of(types: list[pa.DataType]) -> str:
    """Return what the channels' types say of their range: uint8, uint16, integer or float."""
    types = [getattr(kind, "value_type", kind) for kind in types]
    if set(types) in ({pa.uint8()}, {pa.uint16()}):
        return str(types[0])
    return "integer" if all(map(pa.types.is_integer, types)) else "float"


def channels_of(table: pa.Table) -> Channels:
    """Return the runs of a table of three or four numeric columns."""
    runs = []
    for batch in table.to_batches():
        plain = all(one.type == pa.uint8() and not one.null_count for one in batch.columns)
        runs.append([np.from_dlpack(c) if plain else floats(c, "float32") for c in batch.columns])
    return runs


def codes_from(channels: Channels, full: int) -> Codes:
    """Return each pixel's code, rounded to 8 bits for each channel."""
    codes, start = np.empty(sum(len(run[0]) for run in channels), np.uint32), 0
    for run in channels:
        out, start = codes[start : start + len(run[0])], start + len(run[0])
        if run[0].dtype == np.uint8 and full == 255:
            red, green, blue = map(read_only, run[:3])
            pack_bytes(red, green, blue, out)
        else:
            red, green, blue = (read_only(np.ascontiguousarray(c, np.float32)) for c in run[:3])
            pack_floats(red, green, blue, float(full), out)
        for alpha in run[3:]:
            out[(alpha < 0) | np.isinf(alpha)] = OUT_OF_RANGE
            out[np.isnan(alpha)] = MISSING
            out[alpha == 0] = TRANSPARENT
    return codes


def apply_alpha(blocks: Blocks[Channels], alphas: Blocks[Any], storage: str) -> Blocks[Channels]:
    """Return the visible pixels of `blocks`, with alpha as uint8 if any in a block is translucent.

    `alphas` are the blocks' fourth channels, of type `storage`. Their scale can differ from the
    colours', as in CSS, and does not affect shares, so their maximum counts as opaque.
    """
    opaque = OPAQUE if storage == "uint8" else alphas.map(_find_opaque_value).reduce(max)
    return blocks.map(_quantize_alpha, opaque)


def _find_opaque_value(alpha: NDArray[Any]) -> float:
    maximum = float(np.fmax.reduce(alpha, axis=None, initial=1))
    return maximum if maximum < np.inf else float(alpha[alpha < np.inf].max(initial=1))


def _quantize_alpha(channels: Channels, opaque: float) -> Channels:
    if all((run[3] == opaque).all() for run in channels):
        return [run[:3] for run in channels]
    runs = []
    for *rgb, alpha in channels:
        is_visible = (alpha > 0) & (alpha <= opaque)
        levels = np.rint(alpha[is_visible] * np.float32(OPAQUE / opaque)).clip(1, OPAQUE)
        runs.append([*(channel[is_visible] for channel in rgb), levels.astype(np.uint8)])
    return runs


def count_pixels(
    blocks: Blocks[Channels], storage: str, stated: int | None, usual: int | None = None
) -> tuple[Counts, int]:
    """Return the colours and the value of a full channel. `usual` settles an ambiguous one.

    Blocks with alpha must come from `apply_alpha`.
    """
    full = stated or (255 if storage == "uint8" else None)
    if full is None:
        # Each block counts by its own guess, which spares a second reading if all guess right.
        counts, extents = blocks.map(_count_by_guess, storage).reduce(_merge_guessed)
        lows, highs, wholes = zip(*extents, strict=True)
        overall = _Extent(min(lows), max(highs), all(wholes))
        full = _certain_range(overall, storage) or usual or _refuse(overall, storage)
        if all(not one.high or _guess(one, storage) == full for one in extents):
            return counts, full
    return blocks.map(_count, full).reduce(merge_counts), full


def _count(channels: Channels, full: int) -> Counts:
    alphas = [alpha for run in channels for alpha in run[3:]]
    codes = codes_from([run[:3] for run in channels], full)
    return count_colours(codes, np.concatenate(alphas) if alphas else None)


def _count_by_guess(channels: Channels, storage: str) -> tuple[Counts, list[_Extent]]:
    values = [channel for run in channels for channel in run[:3]]
    low = float(min((np.fmin.reduce(one, initial=0) for one in values), default=0))
    high = float(max((np.fmax.reduce(one, initial=0) for one in values), default=0))
    whole = storage != "float" or not any((np.trunc(one) < one).any() for one in values)
    extent = _Extent(low, high, whole)
    return _count(channels, _guess(extent, storage)), [extent]


def _merge_guessed(parts: list[tuple[Counts, list[_Extent]]]) -> tuple[Counts, list[_Extent]]:
    counts = merge_counts([counts for counts, _ in parts])
    return counts, [extent for _, extents in parts for extent in extents]


def _guess(extent: _Extent, storage: str) -> int:
    if storage == "uint16" or extent.high > 255:
        return 65535
    return 1 if storage == "float" and extent.high <= 1 else 255


def _certain_range(extent: _Extent, storage: str) -> int | None:
    """Return the one range that fits. Small values could be dark, or of fewer bits."""
    full = _guess(extent, storage)
    too_small = {1: 0, 255: 1, 65535: _HIGHEST_12_BIT}[full]
    fits = extent.low >= 0 and (extent.high == 0 or too_small < extent.high <= full)
    return full if fits and (full == 1 or extent.whole) else None


def _refuse(extent: _Extent, storage: str) -> int:
    reach = f"run from {extent.low:g} to" if extent.low < 0 else "reach"
    raise InputError(
        f"The channels hold {storage} values",
        Excerpt(f" that {reach} {extent.high:g}"),
        ", which leaves the value of a full channel unclear. Give --value-range 1, 255 or 65535 "
        "(value_range in Python); pixels outside it are then left out.",
    )
