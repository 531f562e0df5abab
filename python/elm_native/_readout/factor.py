"""A Cholesky factor that knows how accurate it is."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array, empty_block, frozen
from .._base.kernels import native
from .._base.linalg import EPSILON, multiply
from .precision import Accuracy
from .statistics import Statistics

_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_PROBES = 4
# Rounding errors of float32 sums are independent from one run of this many terms to the next.
_RUN_LENGTH = 512


@functools.lru_cache(maxsize=4)
def _probes(size: int) -> Array:
    return frozen(np.random.default_rng(0).standard_normal((size, _PROBES)))


@dataclass(frozen=True)
class Gram:
    """The upper triangle of a sum of `n_terms` outer products."""

    matrix: Array
    precision: str
    n_terms: int
    rounded_diagonal: Array  # The part of the diagonal that was summed in `precision`.
    dual: bool

    @classmethod
    def of(cls, statistics: Statistics, square: Array) -> "Gram":
        """`square` is the H'H of these statistics, about the mean or about zero."""
        centred = statistics.matrix.diagonal()[: len(square)]
        return cls(square, statistics.precision, statistics.n_rows, centred, dual=False)

    def rounding(self, alpha: float) -> Array:
        """A vector v such that entry (i, j) has a rounding error of about v[i] * v[j]."""
        variance = EPSILON * (self.matrix.diagonal() + alpha)
        if self.precision == "float32":
            runs = max(self.n_terms / _RUN_LENGTH, 1)
            variance = variance + _FLOAT32_EPSILON / math.sqrt(runs) * self.rounded_diagonal
        return np.sqrt(variance)


@dataclass(frozen=True)
class CholeskySolve:
    factor: Array  # (n, n), upper triangular.
    projected: Array  # (n, outputs): the right-hand side after the forward solve.
    solution: Array  # (n, outputs)
    accuracy: Accuracy


def _factorise(matrix: Array, alpha: float, corner: Array | None, out: Array, threads: int) -> bool:
    if corner is None:
        return native.cholesky(matrix, alpha, out, threads)
    known = len(corner)
    out[:known, :known], border = corner, out[:known, known:]
    border[:] = matrix[:known, known:]
    native.solve_forward(corner, border, threads)
    rest = matrix[known:, known:] - multiply(border.T, border, threads)
    return native.cholesky(rest, alpha, out[known:, known:], threads)


def solve_shifted(
    gram: Gram, alpha: float, rhs: Array, threads: int, corner: Array | None = None
) -> CholeskySolve | None:
    """Solves `(gram + alpha I) x = rhs`. `corner` is the factor of its leading part, if known.

    Beside `rhs` it solves for random vectors the size of the rounding errors in `gram`. What
    comes out estimates the relative error of x.
    """
    size = len(rhs)
    factor = empty_block(size, size, np.float64)
    if not _factorise(gram.matrix, alpha, corner, factor, threads):
        return None
    rounding = gram.rounding(alpha)[:, None]
    both = np.ascontiguousarray(np.concatenate([rhs, rounding * _probes(size)], axis=1))
    native.solve_forward(factor, both, threads)
    projected = both[:, :-_PROBES].copy()
    native.solve_backward(factor, both, threads)
    error = math.sqrt(np.square(rounding * both[:, -_PROBES:]).sum() / _PROBES)
    accuracy = Accuracy.of(error, gram.precision, gram.dual)
    return CholeskySolve(factor, projected, both[:, :-_PROBES].copy(), accuracy)


def is_accurate(statistics: Statistics, alpha: float, threads: int) -> bool:
    """Whether a Cholesky solve of these statistics is accurate at this alpha."""
    width = statistics.n_hidden
    gram = Gram.of(statistics, statistics.matrix[:width, :width])
    solved = solve_shifted(gram, alpha, np.empty((width, 0)), threads)
    return solved is not None and solved.accuracy == Accuracy.ACCURATE
