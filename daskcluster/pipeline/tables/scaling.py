"""Fits `--scale`: an origin and a factor for each feature."""

import math
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.decomposition.moments import Floats, Moments
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.sampling import derive_seed, row_draws
from daskcluster.pipeline.kind import Encoded
from daskcluster.pipeline.tables.encoder import TableEncoder
from daskcluster.pipeline.tables.training import Training

_QUANTILE_ROWS = 100_000
_QUANTILE_VALUES = 2**23


def with_scaling(
    encoder: TableEncoder, training: Training, scale: str | None, moments: Moments | None, seed: int
) -> TableEncoder:
    """Return the encoder with a fitted origin and factor. `moments` saves a pass, if given.

    With no `scale`, plain columns are standardised and vectors are left as they are.
    """
    plain = encoder.reader.plain
    if scale in ("none", "unit") or (scale is None and not plain.any()):
        return encoder
    if scale == "minmax":
        origin, spread = _range(encoder, training)
    elif scale == "robust":
        origin, spread = _quartiles(encoder, training, derive_seed(seed, "scaling"))
    else:
        moments = moments or training.column_moments(encoder)
        origin, spread = moments.mean * (scale != "whiten"), moments.scale
    if scale is None:
        origin, spread = np.where(plain, origin, 0.0), np.where(plain, spread, 1.0)
    return replace(encoder, origin=origin, factor=1 / spread)


def _range(encoder: TableEncoder, training: Training) -> tuple[Floats, Floats]:
    from dask_ml.preprocessing import MinMaxScaler

    extremes = training.unscaled(encoder).map(_own_extremes).reduce(_extremes)
    training.require_rows(encoder, len(extremes))
    scaler = MinMaxScaler().fit(extremes.astype(np.float64))
    return scaler.data_min_, 1 / scaler.scale_


def _own_extremes(encoded: Encoded) -> NDArray[Any]:
    return _extremes([encoded.matrix])


def _extremes(parts: list[NDArray[Any]]) -> NDArray[Any]:
    rows = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return np.stack([rows.min(axis=0), rows.max(axis=0)]) if len(rows) else rows


def _quartiles(encoder: TableEncoder, training: Training, seed: int) -> tuple[Floats, Floats]:
    """Fit on a sample in memory, because Dask's quantiles depend on the chunking."""
    from sklearn.preprocessing import RobustScaler

    size = min(_QUANTILE_ROWS, math.ceil(_QUANTILE_VALUES / len(encoder.reader.plain)))
    starts = Blocks.of(accumulate(training.piece_rows[:-1], initial=0))
    unscaled = training.unscaled(encoder)
    usable = unscaled.map(_row_count).reduce(add_up)
    training.require_rows(encoder, usable)
    sample = np.concatenate(unscaled.map(_drawn_rows, starts, seed, size / usable).gather())
    scaler = RobustScaler().fit(sample.astype(np.float64))
    return scaler.center_, scaler.scale_


def _row_count(encoded: Encoded) -> int:
    return len(encoded.matrix)


def _drawn_rows(encoded: Encoded, start: int, seed: int, share: float) -> Any:
    draws = row_draws(seed, start, len(encoded.reasons))[encoded.reasons == 0]
    return encoded.matrix[draws < share]
