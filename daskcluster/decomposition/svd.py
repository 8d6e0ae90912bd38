"""The leading singular vectors of dense or sparse row blocks, by subspace iteration."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from daskcluster.decomposition.products import PanelProducts, products_of
from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.kernels.sparse_products import Floats, from_panels, times, to_panels


@one_blas_thread()
def randomized_svd(
    rows: Rows,
    rank: int,
    seed: int,
    *,
    mean: Floats | None = None,
    n_iter: int = 5,
    n_oversamples: int = 10,
) -> tuple[Floats, Floats]:
    """Return the largest singular values of `rows - mean` and the components, one to a row.

    It takes about `n_iter + 2` passes and ignores weights. There are `rank` components, or as
    many as there are columns if that is fewer. The largest entry of each is positive.
    """
    width = min(rank + n_oversamples, rows.columns)
    products = products_of(rows, mean)
    if isinstance(products, PanelProducts) and width < rows.count < rows.columns:
        left = _leading_basis(products.row_scatter, (rows.count, width), rows, seed, n_iter)
        basis = _orthonormal(products.transposed_times(left))[0]
    else:
        shape = (rows.columns, width)
        basis = _leading_basis(products.column_scatter, shape, rows, seed, n_iter + 1)
    # Rounding leaves the basis a little skew. Mending that in the small problem saves a product.
    mend = np.linalg.inv(np.linalg.cholesky((basis.T @ basis).astype(np.float64)))
    squares, rotation = np.linalg.eigh(mend @ products.gram(basis) @ mend.T)
    components = (rotation[:, ::-1][:, :rank].T @ mend).astype(rows.dtype) @ basis.T
    for component in components:
        if component.max() < -component.min():
            component *= -1
    return np.sqrt(squares[::-1][:rank].clip(0)).astype(rows.dtype), components


def project(block: Matrix, components: Floats) -> Floats:
    """Return `block @ components.T` as a dense block."""
    if not sp.issparse(block):
        return np.asarray(block @ components.T)
    panels = to_panels(components.T, np.result_type(block.dtype, components.dtype))
    return project_on_panels(block, panels, len(components))


def project_on_panels(block: Matrix, panels: Floats, rank: int) -> Floats:
    """As `project`, for many CSR blocks that share `to_panels(components.T)`."""
    return from_panels(times(block, panels), rank)


def _leading_basis(
    scatter: Callable[[Floats], Floats], shape: tuple[int, int], rows: Rows, seed: int, steps: int
) -> Floats:
    """Return a basis near the leading eigenvectors of the operator `scatter`.

    Each step subtracts half of the smallest eigenvalue seen. That leaves the eigenvectors as they
    are and speeds up flat spectra, such as those of text (Feng, Yu, Xie and Tang, 2024).
    """
    random = np.random.default_rng(seed).random(shape, np.float32) - 0.5
    basis, shift = random.astype(rows.dtype, copy=False), 0.0
    for step in range(steps):
        product = scatter(basis)
        if shift:
            basis *= shift
            product -= basis
        basis, smallest = _orthonormal(product)
        if step:  # The random start is not orthonormal, so it bounds no eigenvalue.
            shift = max(shift, (shift + smallest) / 2)
    return basis


def _orthonormal(vectors: Floats) -> tuple[Floats, float]:
    """Return an orthonormal basis of the columns, and at most their smallest singular value.

    Whitening by the Gram matrix is many times faster than QR, but squares the condition number
    and the magnitudes, so QR takes over where the float type cannot hold those.
    """
    limits = np.finfo(vectors.dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        gram = (vectors.T @ vectors).astype(np.float64)
    lengths = np.sqrt(gram.diagonal())
    if np.isfinite(gram).all() and lengths.min() ** 2 > limits.tiny / limits.eps:
        cosines = gram / np.outer(lengths, lengths)
        if np.linalg.eigvalsh(cosines)[0] > 100 * limits.eps:
            whitening = np.linalg.inv(np.linalg.cholesky(cosines)).T / lengths[:, None]
            smallest = 1 / np.linalg.norm(whitening, 2)
            return vectors @ whitening.astype(vectors.dtype), float(smallest)
    return np.ascontiguousarray(np.linalg.qr(vectors).Q), 0.0
