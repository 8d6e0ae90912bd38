"""A sample of clustered rows, and how far its rows and centres lie from each other."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from daskcluster.engine.rows import Matrix
from daskcluster.metrics.distances import squared_norms, unit_rows

type Array = NDArray[Any]

_EXACT_CENTRE_VALUES = 2**22
_FAINT_ENTRY = 0.025  # Of a centre's length.


@dataclass(frozen=True)
class Scene:
    """What the pictures are drawn from. Clusters are numbered by their place in `centres`."""

    matrix: Matrix
    labels: Array
    centres: Array
    sizes: Array
    metric: str
    predict: Callable[[Array], Array]  # Labels any rows of features.

    @cached_property
    def rows(self) -> Matrix:
        """The rows in the centres' space, where Euclidean distance orders them as `metric` does."""
        return unit_rows(self.matrix) if self.metric == "cosine" else self.matrix

    @cached_property
    def squares(self) -> tuple[Array, Array]:
        """Squared distances to the centres in any one unit: from the rows, and from the centres."""
        rows: Matrix = self.rows
        centres: Matrix = self.centres
        if not sp.issparse(rows):
            rows, centres = _near_origin(rows, centres)
        lengths = squared_norms(centres)
        if sp.issparse(rows) and centres.size > _EXACT_CENTRE_VALUES:
            centres = _without_faint_entries(centres, lengths)
        across = centres.T.tocsr() if sp.issparse(centres) else np.ascontiguousarray(centres.T)
        between = _squares(centres @ across, lengths, lengths)
        np.fill_diagonal(between, 0)
        return _squares(rows @ across, squared_norms(rows), lengths), between

    @cached_property
    def neighbours(self) -> Array:
        """For each centre, the others from the nearest to the farthest."""
        return np.argsort(self.squares[1] - np.eye(len(self.centres), dtype=np.float32))[:, 1:]

    def rivals(self) -> tuple[Array, Array]:
        """Return each row's nearest other centre, and how much farther it is than its own."""
        squares, each = self.squares[0].copy(), np.arange(len(self.labels))
        own = squares[each, self.labels]
        squares[each, self.labels] = np.inf
        rival = squares.argmin(axis=1)
        return rival, np.sqrt(squares[each, rival]) - np.sqrt(own)


def _near_origin(rows: Array, centres: Array) -> tuple[Array, Array]:
    """Shift and scale, so that float32 products keep the differences of any data."""
    middle = centres.mean(axis=0)
    rows, centres = rows - middle, centres - middle
    reach = max(np.abs(rows).max(initial=0), np.abs(centres).max()) or 1
    return (rows / reach).astype(np.float32), (centres / reach).astype(np.float32)


def _without_faint_entries(centres: Array, squared_lengths: Array) -> Matrix:
    """Many centres over a large vocabulary are mostly near zero, and slow to multiply whole."""
    floors = (_FAINT_ENTRY * np.sqrt(squared_lengths)).astype(centres.dtype)
    kept = [np.flatnonzero(abs(row) > floor) for row, floor in zip(centres, floors, strict=True)]
    values = np.concatenate([row[at] for row, at in zip(centres, kept, strict=True)])
    starts = np.cumsum([0, *map(len, kept)])
    return sp.csr_matrix((values, np.concatenate(kept), starts), centres.shape)


def _squares(products: Matrix, left: Array, right: Array) -> Array:
    squares = np.asarray(products.toarray() if sp.issparse(products) else products, np.float32)
    squares *= -2
    squares += left.astype(np.float32)[:, None]
    squares += right.astype(np.float32)
    return np.maximum(squares, 0, out=squares)


def centre_table(centres: Array, metric: str) -> Array:
    """Return the exact cosine similarity, or Euclidean distance, between a few centres."""
    exact = centres.astype(np.float64)
    if metric == "cosine":
        return np.asarray(exact @ exact.T)
    exact -= exact.mean(axis=0)
    products = exact @ exact.T
    lengths = products.diagonal()
    return np.asarray(np.sqrt((lengths[:, None] + lengths - 2 * products).clip(0)))


def chain_order(distances: Array) -> list[int]:
    """Order items so that each is followed by its nearest one left: like ones then form blocks."""
    order = [int(distances.sum(axis=1).argmax())]
    left = set(range(len(distances))) - set(order)
    while left:
        order.append(min(sorted(left), key=distances[order[-1]].__getitem__))
        left.remove(order[-1])
    return order


def rounded(values: Array, digits: int = 4) -> Any:
    """Return lists of numbers with `digits` digits of their range, which keeps JSON short."""
    span = float(np.ptp(values)) if values.size else 0.0
    places = digits - int(np.floor(np.log10(span))) if 0 < span < np.inf else 12
    return values.astype(np.float64).round(places).tolist()
