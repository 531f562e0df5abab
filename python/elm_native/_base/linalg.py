"""Linear algebra on the kernels. NumPy's BLAS would tie results to its own thread count."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, aligned_bytes
from .checks import as_float_matrix, as_number
from .kernels import native
from .limits import thread_count
from .triangle import Triangle

EPSILON = float(np.finfo(np.float64).eps)


def multiply(left: Array, right: Array, threads: int) -> Array:
    """(m, k) times (k, n), in float64. `left` may be float32."""
    out = np.empty((left.shape[0], right.shape[1]))
    native.multiply(left, right, out, threads)
    return out


def column_means(matrix: Array, weights: Array | None, threads: int) -> Array:
    """The (columns,) means of a (rows, columns) matrix under (rows,) weights."""
    means = np.empty(matrix.shape[1])
    native.column_means(matrix, weights, means, threads)
    return means


def centred_products(
    hidden: Array, targets: Array, weights: Array, threads: int
) -> tuple[Triangle, Array, Array]:
    """H'H and H'T about the mean of `[H | T]`, and that mean. Roughly, for a float32 H."""
    width, precision = hidden.shape[1], "int16" if native.integer_instruction else "float64"
    mean = np.append(
        column_means(hidden, weights, threads), column_means(targets, weights, threads)
    )
    square, cross = Triangle.zeros(width), np.zeros((width, targets.shape[1]))
    workspace = aligned_bytes(
        native.gram_workspace_bytes(len(hidden), width, targets.shape[1], precision)
    )
    sums = square.blocks, cross, np.zeros(2 * len(mean))
    native.accumulate_gram(
        hidden, targets, mean, weights, 0 * mean, precision, 0, workspace, *sums, threads
    )
    return square, cross, mean


@dataclass(frozen=True)
class Svd:
    """`left @ diag(values) @ right.T`, without the values that count as zero."""

    left: Array
    values: Array
    right: Array

    def rank(self, rtol: float) -> int:
        return int(np.count_nonzero(self.values > rtol * self.values[:1]))


def truncated_svd(matrix: Array, rtol: float) -> Svd:
    rows, columns = matrix.shape
    count = min(rows, columns)
    left, values, right = np.empty((rows, count)), np.empty(count), np.empty((columns, count))
    if not native.thin_svd(matrix, left, values, right):
        raise np.linalg.LinAlgError("The SVD did not converge. Check for extreme values.")
    rank = Svd(left, values, right).rank(rtol)
    return Svd(left[:, :rank], values[:rank], right[:, :rank])


def pinv(A: ArrayLike, *, rtol: float | None = None) -> Array:
    """The Moore-Penrose inverse of a matrix, in float64, by Eigen's BDCSVD.

    Singular values up to `rtol` times the largest count as zero. The default is
    `max(A.shape) * eps`, as in `numpy.linalg.lstsq`.
    """
    matrix = as_float_matrix("A", A)
    if rtol is None:
        rtol = max(matrix.shape) * EPSILON
    svd = truncated_svd(matrix, as_number("rtol", rtol, allow_zero=True))
    return multiply(svd.right / svd.values, svd.left.T, thread_count(None))
