"""`alpha=0` where H has full rank: its QR factor gives the pseudoinverse's solution alone."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._base.arrays import Array
from .._base.checks import check_finite
from .._base.kernels import native
from .._base.linalg import EPSILON
from .._base.triangle import Factor, Triangle
from .equations import Equations
from .precision import Accuracy
from .problem import System
from .solution import Nested, Solution
from .wide import DualRows, WideSystem

_NOTE = "H has full rank, so its QR factor gave the solution and the SVD was left out"
# How far above the cut-off of `lstsq` the least singular value must surely be.
_MARGIN = 10


def _has_full_rank(factor: Triangle, diagonal: Array, size: int) -> bool:
    """The Frobenius norms of R and of its inverse bound the condition number from above.

    `factor` has zeros outside its triangle. `diagonal` is that of `inv(R'R)`, and `size` the
    longer side of H.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        bound = np.sqrt(np.einsum("i,i", factor.blocks, factor.blocks) * diagonal.sum())
    return bool(0 < _MARGIN * bound * size * EPSILON < 1)


class TallFullRank(System):
    """`H = QR`, so `R B = Q'T`."""

    notes = (_NOTE,)
    equations: Equations

    def __init__(self, equations: Equations) -> None:
        self.equations, self._factor = equations, Factor(equations.square)
        self.trace, width = equations.statistics.trace, equations.width
        diagonal = self._factor.inverse_diagonal(np.arange(width), equations.threads)
        self.is_usable = _has_full_rank(
            equations.square, diagonal, max(equations.statistics.n_rows, width)
        )

    def solve(self, alpha: float) -> Solution:
        equations, factor = self.equations, self._factor
        coef = factor.backward(equations.cross, equations.threads)
        solution = equations.solution(
            0.0, Accuracy.ACCURATE, coef, partial(equations.leverages, factor)
        )
        prefixes = partial(
            equations.prefix_solutions, 0.0, Accuracy.ACCURATE, factor, equations.cross
        )
        nested = Nested(prefixes, equations.statistics, 0.0, None)
        return replace(solution, rank=equations.width, nested=nested)


class WideFullRank(WideSystem):
    """`H' = QR`, so `B = Q R'^-1 T`."""

    notes = (_NOTE,)

    def __init__(self, problem: DualRows) -> None:
        super().__init__(problem)
        n_rows, width = problem.data.n_rows, problem.features.width
        self._reflectors = self._hidden_matrix(spare_columns=1)
        hidden = self._reflectors[:, :width]
        self.trace = float(np.einsum("ij,ij", hidden, hidden))
        check_finite(np.array(self.trace))
        self._reflectors[:, width:] = self._lifting_neuron()
        factor = np.empty((n_rows, n_rows))
        native.factor_wide(self._reflectors, factor, problem.threads)
        self._factor = Factor(Triangle.of(factor))
        self._diagonal = self._factor.inverse_diagonal(np.arange(n_rows), problem.threads)
        self.is_usable = _has_full_rank(self._factor.triangle, self._diagonal, width)

    def solve(self, alpha: float) -> Solution:
        problem, threads = self._problem, self._problem.threads
        projected = self._factor.forward(self._targets, threads)
        dual = self._factor.backward(projected, threads)
        residuals = self._dual_residuals(dual, self._factor, 0.0, self._diagonal[problem.sample])

        def coefficients() -> tuple[Array, Array]:
            coef = np.empty((self._reflectors.shape[1], projected.shape[1]))
            native.apply_wide_q(self._reflectors, projected.copy(), coef, threads)
            return self._readout(coef[:-1])

        rank = problem.data.n_rows - problem.fit_intercept
        return Solution(0.0, Accuracy.ACCURATE, self._scores(residuals), coefficients, rank)
