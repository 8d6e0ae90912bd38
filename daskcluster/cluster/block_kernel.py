"""What the K-Means driver asks of dense and of sparse blocks."""

from importlib import import_module
from typing import Any, Literal, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from daskcluster.engine.rows import Matrix

Metric = Literal["euclidean", "cosine"]  # Not a `type` statement, which get_args cannot read.
type Centres = NDArray[Any]  # k x columns, in the rows' float type.
type Weights = NDArray[np.float64] | None
type Assignment = tuple[NDArray[np.int32], NDArray[np.float32]]  # Labels and distances.
type Labelled = tuple[NDArray[np.int32], NDArray[Any]]  # The same, before rounding to float32.
type Model = Any  # The centres in the kernel's own layout, with how far each last moved.
type State = Any  # What a block remembers of its last pass: a tuple of labels and bounds.


class Tally(NamedTuple):
    """Totals over some rows, or the change in those totals since the last pass."""

    sums: Any  # Weighted sums of each cluster's rows, in the kernel's own layout.
    weights: NDArray[np.float64]  # For each cluster.
    counts: NDArray[np.int64]  # For each cluster, its rows of positive weight.
    inertia: float  # Weighted squared distance, or 1 - cosine, to the model's centres.
    moved: int  # Rows that changed cluster.


class Move(NamedTuple):
    """The centres after a pass."""

    model: Model
    totals: Tally  # With the inertia of the same labels against the new centres.
    shift: float  # The squared distances that the centres moved, added up.


class BlockKernel(Protocol):
    """A module of pure functions. For cosine, centres have length 1 and rows any length.

    A `Model`, `State` or `Tally` may be unpickled on another type of CPU, so its serialised form
    must not depend on the SIMD width.
    """

    def prepare(self, centres: Centres, metric: Metric) -> Model:
        """Lay out the centres for tasks. The model depends on nothing else."""

    def centres_of(self, model: Model) -> Centres:
        """Return the model's centres as a dense array."""

    def assign(
        self, block: Matrix, weights: Weights, state: State | None, model: Model
    ) -> tuple[State, Tally]:
        """Give each row its nearest centre.

        With no `state`, tally every row. Otherwise `state` comes from the model before this one:
        tally only what the rows that change cluster add and take away.
        """

    def merge(self, tallies: list[Tally]) -> Tally:
        """Add up the tallies of blocks, or running totals and their change."""

    def recentre(self, model: Model, totals: Tally) -> Move:
        """Move each centre to the mean of its rows. No cluster is empty."""

    def nearest(self, block: Matrix, model: Model) -> NDArray[np.int32]:
        """Return the labels alone."""

    def label(self, block: Matrix, state: State | None, model: Model) -> Labelled:
        """Return labels and distances. `state`, as for `assign`, can only save time."""


def kernel_for(sparse: bool) -> BlockKernel:
    """Return the kernel for CSR or for dense blocks."""
    name = "sparse_kernel" if sparse else "dense_kernel"
    return cast(BlockKernel, import_module(f"daskcluster.cluster.{name}"))
