"""`--no-examples`: the threshold, and how a description carries its redacted variant.

Every fit computes both variants, because a later `assign --no-examples` cannot count the
training rows behind a term or a mean.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from daskcluster.pipeline.kind import Json

MIN_ROWS = 3  # The fewest rows that a published term, value, mean or centre may rest on.

_REDACTED_KEY = "redacted"


class Redaction(NamedTuple):
    """What a model needs for `--no-examples`. Each field has an entry for each centre."""

    overrides: list[Json]  # The fields of its description that differ in the redacted variant.
    support: NDArray[np.int64]  # The rows of positive weight, or pixels, that it was fitted to.


def attach_redacted(full: Json, redacted: Json) -> Json:
    """Return `full` with its redacted variant, for `select_variant` to choose between."""
    return full | {_REDACTED_KEY: redacted}


def select_variant(record: Json, *, examples: bool) -> Json:
    """Return the full or the redacted variant of a record, which may have only one."""
    full = {key: value for key, value in record.items() if key != _REDACTED_KEY}
    return full if examples else full | record.get(_REDACTED_KEY, {})


def compute_means(sums: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.float64]:
    """Return a row of means for each cluster, then one for all clusters; NaN for weight 0."""
    with np.errstate(invalid="ignore"):
        return np.vstack([sums / weights, sums.sum(axis=0) / weights.sum(axis=0)])


def compute_redacted_means(
    sums: NDArray[Any], weights: NDArray[Any], counts: NDArray[Any]
) -> NDArray[np.float64]:
    """As `compute_means`, with NaN for a mean of fewer than `MIN_ROWS` cells.

    The overall mean includes the withheld cells only if they number `MIN_ROWS` together.
    Otherwise subtracting the published means from it would recover them.
    """
    published = counts >= MIN_ROWS
    included = published | (np.sum(counts, axis=0, where=~published) >= MIN_ROWS)
    means = compute_means(sums * included, weights * included)
    means[:-1][~published] = np.nan
    return means
