"""Principal components from a `Spread`: exact up to `EXACT_COLUMNS`, randomised above."""

from numbers import Integral, Real
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from daskcluster.decomposition.moments import Floats, column_moments
from daskcluster.decomposition.spread import (
    EXACT_COLUMNS,
    Spread,
    exact_spread,
    has_exact_spread,
    leading_axes,
    merge_spreads,
    sketched_spread,
    with_fixed_signs,
)
from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.rows import Rows
from daskcluster.errors import InputError

type Wanted = int | float | None  # A count, a fraction of the variance, or every component.

_FIRST_RANK = 64
# Float32 products err by about 1e-7 of the columns' variances. A component with this share of
# the variance of the columns that it draws on is still right to five digits.
_SAFE_SHARE = 0.01


class Components(NamedTuple):
    """Principal axes as rows, and the scatter along each."""

    mean: Floats
    axes: Floats
    scatter: Floats
    total_scatter: float
    weight: float

    @property
    def variance(self) -> Floats:
        return self.scatter / max(self.weight - 1, 1)

    @property
    def variance_ratio(self) -> Floats:
        return self.scatter / (self.total_scatter or 1.0)

    @property
    def noise_variance(self) -> float:
        """The mean variance along the axes that were dropped."""
        dropped = min(self.weight, len(self.mean)) - len(self.axes)
        left = max(self.total_scatter - float(self.scatter.sum()), 0.0)
        return left / max(self.weight - 1, 1) / dropped if dropped > 0 else 0.0


def fit_pca(rows: Rows, wanted: Wanted, seed: int = 0) -> tuple[Spread, Components]:
    """Return the rows' spread and their principal components."""
    check_wanted(wanted, rows.columns, rows.count)
    if not has_exact_spread(rows):
        return _fit_sketch(rows, wanted, seed)
    spread = exact_spread(rows, quick=True)
    components = principal_components(spread, wanted, rows.count)
    if rows.dtype == np.float32 and not rows.sparse and _drowns_in_rounding(spread, components):
        spread = exact_spread(rows)
        components = principal_components(spread, wanted, rows.count)
    return spread, components


def _drowns_in_rounding(spread: Spread, components: Components) -> bool:
    variance = spread.moments.variance
    drawn_on = components.axes**2 @ variance * components.weight
    underflows = variance.max() < np.sqrt(np.finfo(np.float32).tiny)
    return spread.root is None and bool(
        underflows or (components.scatter < _SAFE_SHARE * drawn_on).any()
    )


def _fit_sketch(rows: Rows, wanted: Wanted, seed: int) -> tuple[Spread, Components]:
    moments, most = column_moments(rows), min(rows.count, rows.columns)
    rank = _FIRST_RANK if _is_fraction(wanted) else int(wanted or most)
    while True:
        spread = sketched_spread(rows, moments, rank, seed)
        components = principal_components(spread, wanted, rows.count)
        if not _is_fraction(wanted) or rank >= most or components.variance_ratio.sum() > wanted:
            return spread, components
        rank *= 2


def extend_spread(spread: Spread | None, rows: Rows, wanted: Wanted, seed: int = 0) -> Spread:
    """Return `spread` with more rows added. Wide data keeps a sketch of twice the wanted rank."""
    check_wanted(wanted, rows.columns)
    rank = None
    if rows.columns > EXACT_COLUMNS:
        if not isinstance(wanted, Integral):
            raise InputError(
                f"Above {EXACT_COLUMNS:,} columns, partial_fit keeps a sketch of a fixed size. "
                "Give n_components as a count, or use fit."
            )
        rank = 2 * int(wanted) + 10
    if rank is None or has_exact_spread(rows):
        added = exact_spread(rows)
    else:
        added = sketched_spread(rows, column_moments(rows), rank, seed)
    return added if spread is None else merge_spreads(spread, added, rank)


@one_blas_thread()
def principal_components(spread: Spread, wanted: Wanted, most: int) -> Components:
    """Return the wanted components, but no more than `most`."""
    moments = spread.moments
    most = min(most, len(moments.mean))
    if isinstance(wanted, Integral):
        most = min(most, int(wanted))
    scatter, axes = leading_axes(spread, most)
    total = float(moments.variance.sum() * moments.weight)
    if _is_fraction(wanted):
        enough = np.searchsorted(np.cumsum(scatter), wanted * total, side="right") + 1
        kept = enough if total else 1
        scatter, axes = scatter[:kept], axes[:kept]
    return Components(moments.mean, with_fixed_signs(axes), scatter, total, moments.weight)


def _is_fraction(wanted: Any) -> TypeGuard[float]:
    return isinstance(wanted, Real) and not isinstance(wanted, Integral)


def check_wanted(wanted: Any, columns: int, rows: int | None = None) -> None:
    """Refuse anything but None, a fraction, or a count that the data can give."""
    if wanted is None or (_is_fraction(wanted) and 0 < wanted < 1):
        return
    if not isinstance(wanted, Integral) or int(wanted) < 1:
        raise InputError(
            f"n_components={wanted!r} is not valid. Give a count of 1 or more, "
            "or a fraction of the variance between 0 and 1."
        )
    for limit, name in ((columns, "n_features"), (rows, "n_samples")):
        if limit is not None and int(wanted) > limit:
            raise InputError(
                f"n_components={wanted} is more than {name}={limit}. Ask for {limit} or fewer."
            )
