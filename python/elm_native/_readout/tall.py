"""More rows than neurons: solve from the statistics."""

import numpy as np

from .._arrays import Array
from .._kernels import native
from .._linalg import inverse_forms, multiply
from .._statistics import Statistics, check_hidden
from .base import Problem, Solution, System, Trust, left_out, rank_at, ridge_svd, with_intercept
from .factor import Gram, solve_shifted


class _TallSystem(System):
    def __init__(self, problem: Problem, form: str) -> None:
        data, features, threads = problem.data, problem.features, problem.threads
        width, sample = features.width, problem.sample
        statistics = Statistics(width, data.targets.coding.n_outputs, form)
        sampled = np.empty((len(sample), width), features.precision)
        # Each block reads and writes the whole matrix, so a wide layer needs rows to pay for that.
        for span, hidden in features.blocks(data.rows, threads, min(width // 2, 2048)):
            statistics.add(hidden, data.targets.block(span), data.weights_of(span), threads)
            inside = (span.start <= sample) & (sample < span.stop)
            sampled[inside] = hidden[sample[inside] - span.start]
            problem.progress.reach(span.stop / data.n_rows)

        scatter = statistics.scatter(problem.fit_intercept, threads)
        self._statistics, self._threads = statistics, threads
        self._square, self._cross = scatter[:width, :width], scatter[:width, width:]
        self._centre = statistics.mean if problem.fit_intercept else np.zeros(len(scatter))
        check_hidden(self._square.diagonal())
        centred = np.empty((len(sample), len(scatter)))
        targets = data.targets.block(sample)
        native.write_centred(sampled, targets, self._centre, None, centred, threads)
        self._hidden, self._targets = centred[:, :width], centred[:, width:]
        self._weights = problem.sample_weights
        self._mean_leverage = 1 / statistics.weight if problem.fit_intercept else 0

    def _solution(
        self, alpha: float, trust: Trust, rank: int | None, coef: Array, leverage: Array
    ) -> Solution:
        centre, threads = self._centre, self._threads
        residuals = self._targets - multiply(self._hidden, coef, threads)
        slack = 1 - self._weights * (leverage + self._mean_leverage)
        held_out = left_out(residuals, slack)
        return Solution(alpha, trust, rank, held_out, lambda: with_intercept(coef, centre, threads))


class TallCholesky(_TallSystem):
    """`(H'H + alpha I) B = H'T`."""

    solver = "cholesky"

    def __init__(self, problem: Problem, precision: str) -> None:
        super().__init__(problem, precision)
        centred = self._statistics.matrix.diagonal()[: len(self._square)]
        self._gram = Gram(self._square, precision, self._statistics.n_rows, centred, dual=False)
        self.trace = float(centred.sum())

    def solve(self, alpha: float) -> Solution | None:
        solved = solve_shifted(self._gram, alpha, self._cross, self._threads)
        if solved is None:
            return None
        leverage = inverse_forms(solved.factor, self._hidden, self._threads)
        return self._solution(alpha, solved.trust, None, solved.solution, leverage)


class TallSvd(_TallSystem):
    """`H = QR` and `R = U S V'`, so `B = V (S / (S^2 + alpha)) U' Q'T`."""

    solver = "svd"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, "qr")
        width = len(self._square)
        self._svd = ridge_svd(self._square)
        self._projected = multiply(self._svd.left.T, self._cross, self._threads)
        self._squares = (
            multiply(self._hidden, self._svd.right, self._threads) / self._svd.values
        ) ** 2
        self.trace = float(np.square(self._statistics.matrix[:width, :width]).sum())

    def solve(self, alpha: float) -> Solution:
        rank = rank_at(self._svd, alpha, max(self._statistics.n_rows, len(self._square)))
        values, threads = self._svd.values[:rank, None], self._threads
        divisors = values + alpha / values
        coef = multiply(self._svd.right[:, :rank], self._projected[:rank] / divisors, threads)
        leverage = multiply(self._squares[:, :rank], values / divisors, threads)[:, 0]
        return self._solution(alpha, Trust.ACCURATE, rank, coef, leverage)
