"""Fits `--pca` or `--factors` to the scaled rows, and reports what the new axes are made of."""

from dataclasses import replace

import numpy as np

from daskcluster.decomposition.factors import fit_factors, require_factor_width
from daskcluster.decomposition.moments import Floats
from daskcluster.decomposition.pca import Components, fit_pca, principal_components
from daskcluster.decomposition.spread import EXACT_COLUMNS, Spread, rescaled
from daskcluster.errors import InputError
from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.settings import TableSettings
from daskcluster.pipeline.tables.encoder import TableEncoder
from daskcluster.pipeline.tables.scaling import with_scaling
from daskcluster.pipeline.tables.training import Training

_AXES_SHOWN = 20
_LOADINGS_SHOWN = 12


def check_reduction(settings: TableSettings, width: int) -> None:
    """Refuse a reduction that `width` features cannot give."""
    if settings.pca and settings.factors:
        raise InputError("--pca and --factors both reduce the features. Give only one.")
    if isinstance(settings.pca, float) and settings.pca > 1:
        raise InputError(
            f"--pca {settings.pca} is neither a count nor a fraction. Give 10 or 0.95."
        )
    if settings.pca and settings.pca > width:
        raise InputError(
            f"--pca {settings.pca} is more than the {width:,} features. Ask for {width:,} or fewer."
        )
    if settings.factors and settings.factors >= width:
        raise InputError(
            f"--factors {settings.factors} needs more features than factors, and there are "
            f"{width:,}. Ask for fewer, or leave it out."
        )
    if settings.factors:
        require_factor_width(width)


def with_components(
    encoder: TableEncoder, training: Training, settings: TableSettings
) -> tuple[TableEncoder, Json]:
    """Return the encoder that scales and then projects onto principal components."""
    wanted = None if isinstance(settings.pca, float) and settings.pca == 1 else settings.pca
    width = len(encoder.reader.plain)
    if width <= EXACT_COLUMNS:
        # Faint components hardly move a distance, so float32 products are precise enough.
        encoder, spread = _scaled_spread(encoder, training, settings, quick=True)
        components = principal_components(spread, wanted, width)
    else:
        encoder = with_scaling(encoder, training, settings.scale, None, settings.seed)
        components = _of_wide_rows(encoder, training, wanted, settings.seed)
    details = _details("PC", components.axes, components.variance_ratio, encoder)
    return _projecting(encoder, components.mean, components.axes), details


def _of_wide_rows(
    encoder: TableEncoder, training: Training, wanted: float | None, seed: int
) -> Components:
    """The randomised method takes several passes, so the scaled rows are held until it ends."""
    rows = training.features(replace(encoder, cosine=False)).rows
    return fit_pca(rows, min(wanted, rows.count) if wanted else None, seed)[1]


def with_factors(
    encoder: TableEncoder, training: Training, settings: TableSettings, count: int
) -> tuple[TableEncoder, Json]:
    """Return the encoder that scales and then gives the scores of varimax factors."""
    encoder, spread = _scaled_spread(encoder, training, settings, quick=False)
    factors = fit_factors(spread, count, rotation="varimax")
    explained = (factors.loadings**2).sum(axis=1) / (spread.moments.variance.sum() or 1)
    order = np.argsort(-explained, kind="stable")
    details = _details("factor ", factors.loadings[order], explained[order], encoder)
    return _projecting(encoder, factors.mean, factors.scoring_axes[order]), details


def _scaled_spread(
    encoder: TableEncoder, training: Training, settings: TableSettings, *, quick: bool
) -> tuple[TableEncoder, Spread]:
    """One pass serves both steps: scaling the rows only scales their scatter."""
    moments = training.scatter_moments(encoder, quick=quick)
    encoder = with_scaling(encoder, training, settings.scale, moments, settings.seed)
    origin, factor = encoder.scaling
    return encoder, rescaled(Spread(moments._replace(mean=moments.mean - origin)), factor)


def _projecting(encoder: TableEncoder, mean: Floats, axes: Floats) -> TableEncoder:
    """Fold a projection of the scaled rows, about their `mean`, into one step."""
    origin, factor = encoder.scaling
    return replace(encoder, origin=origin + mean / factor, factor=None, axes=axes * factor)


def _details(prefix: str, loadings: Floats, explained: Floats, encoder: TableEncoder) -> Json:
    names = encoder.reader.names
    strongest = np.argsort(-np.abs(loadings[:_AXES_SHOWN]), kind="stable")[:, :_LOADINGS_SHOWN]
    return {
        "names": [f"{prefix}{number + 1}" for number in range(len(loadings))],
        "explained_variance_ratio": explained.tolist(),
        "loadings": [
            {names[column]: float(loadings[axis, column]) for column in columns}
            for axis, columns in enumerate(strongest)
        ],
    }
