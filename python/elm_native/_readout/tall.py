"""More rows than neurons: solve from the statistics."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._linalg import EPSILON, multiply, truncated_svd
from .._statistics import Statistics, check_hidden
from .base import Problem, Solution, System, intercept_for
from .factor import Gram, solve_shifted


def gather_statistics(problem: Problem, form: str) -> Statistics:
    data, features, threads = problem.data, problem.features, problem.threads
    statistics = Statistics(features.width, data.targets.coding.n_outputs, form)
    # Each block reads and writes the whole matrix, so a wide layer needs enough rows to pay for it.
    step = min(features.width // 2, 2048)
    for span, hidden in features.blocks(data.rows, threads, step):
        statistics.add(hidden, data.targets.block(span), data.weights_of(span), threads)
    return statistics


class _TallSystem(System):
    def __init__(self, statistics: Statistics, fit_intercept: bool, threads: int) -> None:
        width = statistics.n_hidden
        scatter = statistics.scatter(fit_intercept, threads)
        self.square, self.cross = scatter[:width, :width], scatter[:width, width:]
        self.centre = statistics.mean if fit_intercept else np.zeros_like(statistics.mean)
        self.threads = threads


@dataclass(frozen=True)
class _TallSolution(Solution):
    system: _TallSystem
    coef: Array

    def coefficients(self) -> tuple[Array, Array]:
        return self.coef, intercept_for(self.coef, self.system.centre, self.system.threads)


class TallCholesky(_TallSystem):
    """`(H'H + alpha I) B = H'T`."""

    solver = "cholesky"

    def __init__(self, statistics: Statistics, fit_intercept: bool, threads: int) -> None:
        super().__init__(statistics, fit_intercept, threads)
        centred = statistics.matrix.diagonal()[: statistics.n_hidden]
        self._gram = Gram(self.square, statistics.form, statistics.n_rows, centred)

    def solve(self, alpha: float) -> Solution | None:
        solved = solve_shifted(self._gram, alpha, self.cross, self.threads)
        return solved and _TallSolution(alpha, solved.accurate, None, self, solved.solution)


class TallSvd(_TallSystem):
    """`H = QR` and `R = U S V'`, so `B = V (S / (S^2 + alpha)) U' Q'T`."""

    solver = "svd"

    def __init__(self, statistics: Statistics, fit_intercept: bool, threads: int) -> None:
        super().__init__(statistics, fit_intercept, threads)
        check_hidden(self.square)
        self._svd = truncated_svd(self.square, max(statistics.n_rows, len(self.square)) * EPSILON)
        self._projected = multiply(self._svd.left.T, self.cross, threads)

    def solve(self, alpha: float) -> Solution:
        values = self._svd.values[:, None]
        coef = multiply(self._svd.right, self._projected / (values + alpha / values), self.threads)
        return _TallSolution(alpha, True, len(values), self, coef)
