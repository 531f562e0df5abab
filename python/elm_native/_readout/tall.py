"""More rows than neurons: solve from the statistics."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._arrays import Array
from .._kernels import native
from .._linalg import multiply
from .base import Nested, Solution, System, Trust, rank_at, ridge_svd
from .factor import Gram, solve_shifted
from .reduced import Reduced, group_products

# A smaller alpha, over the trace, leaves a singular triangle singular.
_LEAST_RELATIVE_PENALTY = 1e-24


class TallCholesky(System):
    """`(H'H + alpha I) B = H'T`. `narrower` may hold the factor's leading corner."""

    solver = "cholesky"
    reduced: Reduced

    def __init__(self, reduced: Reduced, nested: bool, narrower: Nested | None) -> None:
        statistics = reduced.statistics
        self.reduced, self._nested = reduced, nested
        self._narrower = (
            narrower if narrower and narrower.statistics.form == statistics.form else None
        )
        centred = statistics.matrix.diagonal()[: len(reduced.square)]
        self._gram = Gram(reduced.square, statistics.form, statistics.n_rows, centred, dual=False)
        self.trace = float(centred.sum())

    def solve(self, alpha: float) -> Solution | None:
        reduced, narrower = self.reduced, self._narrower
        corner = narrower.factor if narrower and narrower.alpha == alpha else None
        solved = solve_shifted(self._gram, alpha, reduced.cross, reduced.threads, corner)
        if solved is None:
            return None
        leverage = reduced.leverages(solved.factor)
        solution = reduced.solution(alpha, solved.trust, solved.solution, leverage)
        if not self._nested:
            return solution
        prefixes = partial(reduced.prefix_solutions, solution, solved.factor, solved.projected)
        return replace(solution, nested=Nested(prefixes, reduced.statistics, alpha, solved.factor))


class TallSvd(System):
    """`H = QR` and `R = U S V'`, so `B = V (S / (S^2 + alpha)) U' Q'T`."""

    solver = "svd"
    reduced: Reduced

    def __init__(self, reduced: Reduced) -> None:
        self.reduced, threads = reduced, reduced.threads
        self._svd = svd = ridge_svd(reduced.square)
        self._projected = multiply(svd.left.T, reduced.cross, threads)
        self._whitened = multiply(reduced.sample.hidden, svd.right, threads) / svd.values
        self.trace = reduced.trace_of_factor()

    def solve(self, alpha: float) -> Solution:
        reduced, threads = self.reduced, self.reduced.threads
        rank = rank_at(self._svd, alpha, max(reduced.statistics.n_rows, len(reduced.square)))
        values = self._svd.values[:rank, None]
        divisors = values + alpha / values
        coef = multiply(self._svd.right[:, :rank], self._projected[:rank] / divisors, threads)
        whitened, kept = self._whitened[:, :rank], values / divisors
        if reduced.sample.group == 1:
            leverage = multiply(whitened**2, kept, threads)[:, 0]
        else:
            leverage = group_products(whitened.T * np.sqrt(kept), reduced.sample.group)
        solution = replace(reduced.solution(alpha, Trust.ACCURATE, coef, leverage), rank=rank)
        prefixes = partial(self._prefix_solutions, solution)
        return replace(solution, nested=Nested(prefixes, reduced.statistics, alpha, None))

    def _prefix_solutions(self, whole: Solution, widths: Sequence[int]) -> list[Solution]:
        reduced, width = self.reduced, len(self.reduced.square)
        if whole.rank != width and whole.alpha <= _LEAST_RELATIVE_PENALTY * self.trace:
            # A singular triangle has no inverse: each width needs its own pseudoinverse.
            return [TallSvd(reduced.narrowed(each)).solve(whole.alpha) for each in widths]
        factor = _with_penalty_rows(reduced, whole.alpha)
        return reduced.prefix_solutions(whole, factor[:, :width], factor[:, width:], widths)


def penalised_factor(reduced: Reduced, alpha: float) -> Array | None:
    """`[R | Z]` with `R'R = H'H + alpha I` and `R'Z = H'T`, from either form. None on breakdown."""
    if reduced.statistics.form == "qr":
        return _with_penalty_rows(reduced, alpha)
    width = len(reduced.square)
    factor = np.zeros((width, width + reduced.cross.shape[1]))
    factor[:, width:] = reduced.cross
    if not native.cholesky(reduced.square, alpha, factor[:, :width], reduced.threads):
        return None
    native.solve_forward(factor[:, :width], factor[:, width:], reduced.threads)
    return np.triu(factor)


def _with_penalty_rows(reduced: Reduced, alpha: float) -> Array:
    """`[R | Q'T]` for H with `sqrt(alpha) I` below it."""
    width, n_outputs = reduced.cross.shape
    factor, zeros = np.zeros((width + n_outputs,) * 2), np.zeros(width + n_outputs)
    factor[:width] = np.hstack([reduced.square, reduced.cross])
    if alpha > 0:
        rows, targets = math.sqrt(alpha) * np.eye(width), np.zeros((width, n_outputs))
        native.accumulate_qr(rows, targets, zeros, None, zeros, factor, reduced.threads)
    return factor[:width]
