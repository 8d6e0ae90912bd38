"""Maximum-likelihood factor analysis from a `Spread`: the rows are read only once."""

from typing import NamedTuple

import numpy as np

from daskcluster.decomposition.moments import Floats
from daskcluster.decomposition.spread import (
    EXACT_COLUMNS,
    Spread,
    exact_spread,
    has_exact_spread,
    leading_axes,
    rescaled,
    with_fixed_signs,
)
from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.rows import Rows
from daskcluster.errors import InputError

ROTATIONS = {"varimax": 1.0, "quartimax": 0.0}  # Each one's weight in the orthomax family.

_LEAST_NOISE = 1e-12  # As a share of the column's variance.
_SPARE_AXES = 8


class Factors(NamedTuple):
    """A model of rows as `mean + scores @ loadings`, plus independent noise in each column."""

    mean: Floats
    loadings: Floats
    noise_variance: Floats
    log_likelihoods: list[float]
    converged: bool

    @property
    def scoring_axes(self) -> Floats:
        """The rows that turn a centred sample into its expected factor scores."""
        weighted = self.loadings / self.noise_variance
        precision = np.eye(len(weighted)) + weighted @ self.loadings.T
        return np.asarray(np.linalg.solve(precision, weighted), dtype=np.float64)


def factor_spread(rows: Rows) -> Spread:
    """Return the spread that `fit_factors` needs, or refuse data that is too wide for it."""
    if not has_exact_spread(rows):
        require_factor_width(rows.columns)
    return exact_spread(rows)


def require_factor_width(columns: int) -> None:
    """Refuse rows whose scatter matrix is too large to hold."""
    if columns > EXACT_COLUMNS:
        raise InputError(
            f"Factor analysis takes at most {EXACT_COLUMNS:,} columns, and the input has "
            f"{columns:,}. Choose fewer columns, or use PCA."
        )


@one_blas_thread()
def fit_factors(
    spread: Spread,
    count: int,
    *,
    rotation: str | None = None,
    tol: float = 1e-2,
    max_iter: int = 1000,
    noise_start: Floats | None = None,
) -> Factors:
    """Alternate between the best loadings for the noise, and the noise that they leave.

    This is algorithm 21.1 of Barber's "Bayesian Reasoning and Machine Learning". It runs on
    standardised columns, so that their units change neither its path nor its end.
    """
    weight, scale = spread.moments.weight, spread.moments.scale
    correlation = rescaled(spread, 1 / (scale * np.sqrt(weight)))
    variance = spread.moments.variance / scale**2
    noise = np.ones_like(scale) if noise_start is None else noise_start / scale**2
    constant = len(scale) * np.log(2 * np.pi) + 2 * np.log(scale).sum()
    history: list[float] = []
    axes = None
    while True:
        deviation = np.sqrt(noise)
        values, axes = _axes_over_noise(correlation, deviation, count, axes)
        strengths = np.maximum(values[:count], 1)
        loadings = np.sqrt(strengths - 1)[:, None] * axes[:count]
        misfit = (variance / noise).sum() + (np.log(strengths) + 1 - strengths).sum()
        history.append(float(-weight / 2 * (constant + np.log(noise).sum() + misfit)))
        converged = len(history) > 1 and history[-1] - history[-2] < tol
        if converged or len(history) == max_iter:
            break
        noise = np.maximum(variance - (loadings**2).sum(axis=0) * noise, _LEAST_NOISE)
    loadings = loadings * deviation * scale
    if rotation and count > 1:
        loadings = _rotated(loadings, ROTATIONS[rotation])
    return Factors(
        spread.moments.mean, with_fixed_signs(loadings), noise * scale**2, history, converged
    )


def _axes_over_noise(
    correlation: Spread, deviation: Floats, count: int, earlier: Floats | None
) -> tuple[Floats, Floats]:
    """Return the leading axes of the columns over their noise, as rows, with a few to spare."""
    rank = count + _SPARE_AXES
    matrix = correlation.moments.scatter
    if earlier is None or correlation.root is not None or 6 * rank > len(matrix):
        return leading_axes(rescaled(correlation, 1 / deviation), rank)
    # The axes move little in one iteration: search only where multiplication takes them.
    stepped = earlier / deviation @ matrix / deviation
    basis = np.linalg.qr(np.vstack([earlier, stepped]).T)[0].T
    over_noise = basis / deviation
    values, mixes = np.linalg.eigh(over_noise @ matrix @ over_noise.T)
    return values[::-1][:rank], mixes.T[::-1][:rank] @ basis


def _rotated(loadings: Floats, gamma: float) -> Floats:
    """Turn the factors so that each loads on few columns."""
    turned, best = loadings, 0.0
    for _ in range(100):
        gradient = turned**3 - gamma * turned * (turned**2).mean(axis=1, keepdims=True)
        left, strengths, right = np.linalg.svd(gradient @ loadings.T)
        turned = left @ right @ loadings
        if strengths.sum() <= best * (1 + 1e-6):
            break
        best = strengths.sum()
    return turned
