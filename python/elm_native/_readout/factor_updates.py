"""Making and changing a factor `[R | Q'T]`, which is (neurons, neurons + outputs)."""

import numpy as np

from .._base.arrays import Array
from .._base.kernels import native
from .._base.linalg import EPSILON, multiply, truncated_svd

# A direction that keeps less of its weight than this has been removed altogether.
LEAST_SHARE_LEFT = 1e-9


def fold_rows(hidden: Array, targets: Array, factor: Array, threads: int) -> None:
    """Adds (rows, neurons) of H and (rows, outputs) of T to the factor in place, without centring
    or weights."""
    zeros = np.zeros(factor.shape[1])
    if len(hidden):
        native.accumulate_qr(hidden, targets, zeros, None, zeros, factor, threads)


def factor_of_products(upper: Array, cross: Array, threads: int) -> Array:
    """From the (neurons, neurons) upper triangle of H'H, and the (neurons, outputs) H'T."""
    square = upper + np.triu(upper, 1).T
    rows = _root(square, cross, 4 * EPSILON * float(square.diagonal().max()), threads)
    return _factor_of(*rows, threads)


def downdated_factor(factor: Array, removed: Array, n_rows: int, threads: int) -> Array:
    """The factor without the rows whose own factor is `removed`.

    It subtracts in coordinates where H is orthonormal, which avoids squaring the condition number.
    """
    width = len(factor)
    svd = truncated_svd(factor[:, :width], max(n_rows, width) * EPSILON)
    if len(svd.values) == 0:
        return np.zeros_like(factor)
    whitened = multiply(removed[:, :width], svd.right, threads) / svd.values
    square = np.eye(len(svd.values)) - multiply(whitened.T, whitened, threads)
    cross = multiply(svd.left.T, factor[:, width:], threads)
    cross -= multiply(whitened.T, removed[:, width:], threads)
    rows, targets = _root(square, cross, LEAST_SHARE_LEFT, threads)
    return _factor_of(multiply(rows * svd.values, svd.right.T, threads), targets, threads)


def _root(square: Array, cross: Array, least: float, threads: int) -> tuple[Array, Array]:
    """Rows H and T with `H'H == square` and `H'T == cross`, less the eigenvalues up to `least`."""
    svd = truncated_svd(square, 4 * EPSILON)
    kept = svd.values * np.einsum("ij,ij->j", svd.left, svd.right) > least
    roots, basis = np.sqrt(svd.values[kept])[:, None], svd.right[:, kept].T
    return roots * basis, multiply(basis, cross, threads) / roots


def _factor_of(hidden: Array, targets: Array, threads: int) -> Array:
    factor = np.zeros((hidden.shape[1], hidden.shape[1] + targets.shape[1]))
    fold_rows(hidden, targets, factor, threads)
    return factor
