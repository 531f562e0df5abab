"""Changes to the R factor of `[H | T]` other than adding rows. Factors are (size, size)."""

import numpy as np

from .._base.arrays import Array
from .._base.kernels import native
from .._base.linalg import EPSILON, multiply, truncated_svd

# A direction that keeps less of its weight than this has been removed altogether.
LEAST_SHARE_LEFT = 1e-9


def factor_of_scatter(scatter: Array, width: int, threads: int) -> Array:
    """From the upper triangle of a scatter whose first `width` columns are those of H."""
    upper, cross = np.hsplit(scatter[:width], [width])
    square = upper + np.triu(upper, 1).T
    rows = _root(square, cross, 4 * EPSILON * float(square.diagonal().max()), threads)
    return _factor_of(*rows, threads)


def downdated_factor(factor: Array, removed: Array, width: int, n_rows: int, threads: int) -> Array:
    """Subtracts in coordinates where H is orthonormal, which does not square its condition."""
    svd = truncated_svd(factor[:width, :width], max(n_rows, width) * EPSILON)
    if len(svd.values) == 0:
        return np.zeros_like(factor)
    gone = multiply(removed[:, :width], svd.right, threads) / svd.values
    square = np.eye(len(svd.values)) - multiply(gone.T, gone, threads)
    cross = multiply(svd.left.T, factor[:width, width:], threads)
    cross -= multiply(gone.T, removed[:, width:], threads)
    rows, targets = _root(square, cross, LEAST_SHARE_LEFT, threads)
    return _factor_of(multiply(rows * svd.values, svd.right.T, threads), targets, threads)


def _root(square: Array, cross: Array, least: float, threads: int) -> tuple[Array, Array]:
    """Rows H and T with `H'H == square` and `H'T == cross`, less the eigenvalues up to `least`."""
    svd = truncated_svd(square, 4 * EPSILON)
    kept = svd.values * np.einsum("ij,ij->j", svd.left, svd.right) > least
    roots, basis = np.sqrt(svd.values[kept])[:, None], svd.right[:, kept].T
    return roots * basis, multiply(basis, cross, threads) / roots


def _factor_of(hidden: Array, targets: Array, threads: int) -> Array:
    size = hidden.shape[1] + targets.shape[1]
    factor, zeros = np.zeros((size, size)), np.zeros(size)
    if len(hidden):
        native.accumulate_qr(hidden, targets, zeros, None, zeros, factor, threads)
    return factor
