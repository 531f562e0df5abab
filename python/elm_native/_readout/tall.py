"""More rows than neurons: solve from the statistics."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._base.arrays import Array
from .._base.checks import too_large_error
from .._base.linalg import multiply
from .._base.triangle import Factor, Triangle
from .equations import Equations, products_of_versions
from .factor import Gram
from .factor_updates import fold_rows
from .precision import Accuracy, rounding_bound
from .problem import System
from .solution import Nested, Solution, rank_at, ridge_svd
from .statistics import GramStatistics, QrStatistics

# A smaller alpha, over the trace, leaves a singular triangle singular.
_LEAST_RELATIVE_PENALTY = 1e-24


class TallCholesky(System):
    """`(H'H + alpha P) B = H'T`. `narrower` may hold the factor's leading corner."""

    equations: Equations

    def __init__(self, equations: Equations, nested: bool, narrower: Nested | None) -> None:
        statistics = equations.statistics
        self.equations, self._nested = equations, nested
        known = narrower and narrower.statistics
        is_alike = known and known.precision == statistics.precision
        self._narrower = narrower if is_alike else None
        assert isinstance(statistics, GramStatistics)
        self._gram = replace(
            Gram.of(statistics, equations.penalty),
            matrix=equations.square,
            extra_row=equations.extra_row,
        )
        self.trace = statistics.trace

    def solve(self, alpha: float) -> Solution | None:
        equations, narrower = self.equations, self._narrower
        corner = narrower.factor if narrower and narrower.alpha == alpha else None
        solved = self._gram.solve(
            alpha, equations.cross, equations.threads, nested=self._nested, corner=corner
        )
        if solved is None:
            return None
        leverages = partial(equations.leverages, solved.factor)
        solution = equations.solution(alpha, solved.accuracy, solved.solution, leverages)
        if not self._nested:
            return solution
        prefixes = partial(
            equations.prefix_solutions, alpha, solved.accuracy, solved.factor, solved.projected
        )
        return replace(
            solution, nested=Nested(prefixes, equations.statistics, alpha, solved.factor)
        )


class TallSvd(System):
    """`H = QR` and `R = U S V'`, so `B = V (S / (S^2 + alpha)) U' Q'T`.

    Under a penalty with the root W, that solves for `W B`, with `R inv(W)` in place of R.
    """

    equations: Equations

    def __init__(self, equations: Equations) -> None:
        self.equations, threads = equations, equations.threads
        root = equations.penalty.root(threads)
        svd = ridge_svd(root.solve(equations.square.dense().T, threads, transposed=True).T)
        self._svd = svd = replace(svd, right=root.solve(svd.right, threads))
        self._projected = multiply(svd.left.T, equations.cross, threads)
        self._whitened = multiply(equations.sample.hidden, svd.right, threads) / svd.values
        self.trace = equations.statistics.trace

    def solve(self, alpha: float) -> Solution:
        equations, threads = self.equations, self.equations.threads
        rank = rank_at(self._svd, alpha, max(equations.statistics.n_rows, equations.width))
        values = self._svd.values[:rank, None]
        divisors = values + alpha / values
        coef = multiply(self._svd.right[:, :rank], self._projected[:rank] / divisors, threads)
        whitened, kept = self._whitened[:, :rank], values / divisors
        if equations.sample.n_versions == 1:
            leverage = multiply(whitened**2, kept, threads)[:, 0]
        else:
            leverage = products_of_versions(whitened.T * np.sqrt(kept), equations.sample.n_versions)
        solution = replace(
            equations.solution(alpha, Accuracy.ACCURATE, coef, leverage.copy), rank=rank
        )
        prefixes = partial(self._prefix_solutions, solution)
        return replace(solution, nested=Nested(prefixes, equations.statistics, alpha, None))

    def _prefix_solutions(self, whole: Solution, widths: Sequence[int]) -> list[Solution]:
        equations, width = self.equations, self.equations.width
        if whole.rank != width and whole.alpha <= _LEAST_RELATIVE_PENALTY * self.trace:
            # A singular triangle has no inverse: each width needs its own pseudoinverse.
            return [TallSvd(equations.narrowed(each)).solve(whole.alpha) for each in widths]
        return equations.prefix_solutions(
            whole.alpha, whole.accuracy, *_with_penalty_rows(equations, whole.alpha), widths
        )


def tall_system(
    equations: Equations, nested: bool = False, narrower: Nested | None = None
) -> System:
    if isinstance(equations.statistics, QrStatistics):
        return TallSvd(equations)
    return TallCholesky(equations, nested, narrower)


def penalised_factor(equations: Equations, alpha: float) -> tuple[Factor, Array] | None:
    """R and Z in float64, with `R'R = H'H + alpha P` and `R'Z = H'T`. None on breakdown."""
    if isinstance(equations.statistics, QrStatistics):
        return _with_penalty_rows(equations, alpha)
    factor = equations.penalty.factor(
        equations.square, alpha, equations.threads, extra_row=equations.extra_row
    )
    return (factor, factor.forward(equations.cross, equations.threads)) if factor else None


def definite_factor(equations: Equations, alpha: float) -> tuple[Factor, Array]:
    """As `penalised_factor`, for callers that need an answer at any alpha above zero.

    Where rounding leaves the matrix indefinite, a bound on that rounding joins its diagonal.
    """
    if found := penalised_factor(equations, alpha):
        return found
    penalty, extra_row = equations.penalty, equations.extra_row
    sizes = equations.square.diagonal() + (0 if extra_row is None else extra_row**2)
    sizes = np.abs(sizes).max() + alpha * penalty.weight
    bound = rounding_bound(equations.statistics.precision, equations.width) * sizes
    raised = replace(penalty, diagonal=penalty.diagonal + bound / alpha)
    if found := penalised_factor(replace(equations, penalty=raised), alpha):
        return found
    raise too_large_error()


def _with_penalty_rows(equations: Equations, alpha: float) -> tuple[Factor, Array]:
    """R and Q'T for H with a root of `alpha P` below it."""
    width, factor = equations.width, np.hstack([equations.square.dense(), equations.cross])
    if alpha > 0:
        rows = math.sqrt(alpha) * equations.penalty.root(equations.threads).dense()
        fold_rows(rows, np.zeros(equations.cross.shape), factor, equations.threads)
    return Factor(Triangle.of(factor[:, :width])), factor[:, width:]
