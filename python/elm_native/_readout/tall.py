"""More rows than neurons: solve from the statistics."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._base.arrays import Array
from .._base.kernels import native
from .._base.linalg import multiply
from .equations import Equations, group_products
from .factor import Gram, solve_shifted
from .precision import Accuracy
from .problem import System
from .solution import Nested, Solution, rank_at, ridge_svd

# A smaller alpha, over the trace, leaves a singular triangle singular.
_LEAST_RELATIVE_PENALTY = 1e-24


class TallCholesky(System):
    """`(H'H + alpha I) B = H'T`. `narrower` may hold the factor's leading corner."""

    solver = "cholesky"
    equations: Equations

    def __init__(self, equations: Equations, nested: bool, narrower: Nested | None) -> None:
        statistics = equations.statistics
        self.equations, self._nested = equations, nested
        is_alike = narrower and narrower.statistics.precision == statistics.precision
        self._narrower = narrower if is_alike else None
        self._gram, self.trace = Gram.of(statistics, equations.square), statistics.trace

    def solve(self, alpha: float) -> Solution | None:
        equations, narrower = self.equations, self._narrower
        corner = narrower.factor if narrower and narrower.alpha == alpha else None
        solved = solve_shifted(self._gram, alpha, equations.cross, equations.threads, corner)
        if solved is None:
            return None
        leverage = equations.leverages(solved.factor)
        solution = equations.solution(alpha, solved.accuracy, solved.solution, leverage)
        if not self._nested:
            return solution
        prefixes = partial(equations.prefix_solutions, solution, solved.factor, solved.projected)
        return replace(
            solution, nested=Nested(prefixes, equations.statistics, alpha, solved.factor)
        )


class TallSvd(System):
    """`H = QR` and `R = U S V'`, so `B = V (S / (S^2 + alpha)) U' Q'T`."""

    solver = "svd"
    equations: Equations

    def __init__(self, equations: Equations) -> None:
        self.equations, threads = equations, equations.threads
        self._svd = svd = ridge_svd(equations.square)
        self._projected = multiply(svd.left.T, equations.cross, threads)
        self._whitened = multiply(equations.sample.hidden, svd.right, threads) / svd.values
        self.trace = equations.statistics.trace

    def solve(self, alpha: float) -> Solution:
        equations, threads = self.equations, self.equations.threads
        rank = rank_at(self._svd, alpha, max(equations.statistics.n_rows, len(equations.square)))
        values = self._svd.values[:rank, None]
        divisors = values + alpha / values
        coef = multiply(self._svd.right[:, :rank], self._projected[:rank] / divisors, threads)
        whitened, kept = self._whitened[:, :rank], values / divisors
        if equations.sample.group == 1:
            leverage = multiply(whitened**2, kept, threads)[:, 0]
        else:
            leverage = group_products(whitened.T * np.sqrt(kept), equations.sample.group)
        solution = replace(equations.solution(alpha, Accuracy.ACCURATE, coef, leverage), rank=rank)
        prefixes = partial(self._prefix_solutions, solution)
        return replace(solution, nested=Nested(prefixes, equations.statistics, alpha, None))

    def _prefix_solutions(self, whole: Solution, widths: Sequence[int]) -> list[Solution]:
        equations, width = self.equations, len(self.equations.square)
        if whole.rank != width and whole.alpha <= _LEAST_RELATIVE_PENALTY * self.trace:
            # A singular triangle has no inverse: each width needs its own pseudoinverse.
            return [TallSvd(equations.narrowed(each)).solve(whole.alpha) for each in widths]
        factor = _with_penalty_rows(equations, whole.alpha)
        return equations.prefix_solutions(whole, factor[:, :width], factor[:, width:], widths)


def tall_system(
    equations: Equations, nested: bool = False, narrower: Nested | None = None
) -> System:
    if equations.statistics.is_factor:
        return TallSvd(equations)
    return TallCholesky(equations, nested, narrower)


def penalised_factor(equations: Equations, alpha: float) -> Array | None:
    """`[R | Z]` with `R'R = H'H + alpha I` and `R'Z = H'T`, in any precision. None on breakdown."""
    if equations.statistics.is_factor:
        return _with_penalty_rows(equations, alpha)
    width = len(equations.square)
    factor = np.zeros((width, width + equations.cross.shape[1]))
    factor[:, width:] = equations.cross
    if not native.cholesky(equations.square, alpha, factor[:, :width], equations.threads):
        return None
    native.solve_forward(factor[:, :width], factor[:, width:], equations.threads)
    return np.triu(factor)


def _with_penalty_rows(equations: Equations, alpha: float) -> Array:
    """`[R | Q'T]` for H with `sqrt(alpha) I` below it."""
    width, n_outputs = equations.cross.shape
    factor, zeros = np.zeros((width + n_outputs,) * 2), np.zeros(width + n_outputs)
    factor[:width] = np.hstack([equations.square, equations.cross])
    if alpha > 0:
        rows, targets = math.sqrt(alpha) * np.eye(width), np.zeros((width, n_outputs))
        native.accumulate_qr(rows, targets, zeros, None, zeros, factor, equations.threads)
    return factor[:width]
