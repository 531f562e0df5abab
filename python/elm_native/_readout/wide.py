"""At least as many neurons as rows: solve in the space of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import EVERY_ROW, Array, block_rows, spans
from .._kernels import native
from .._linalg import EPSILON, column_means, multiply, truncated_svd
from .._statistics import check_hidden
from .base import Problem, Solution, System, intercept_for
from .factor import Gram, solve_shifted


class _WideSystem(System):
    """Works on `sqrt(weight) * ([H | T] - centre)`, a block of neurons at a time."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        data, width = problem.data, problem.features.width
        self.centre = np.zeros(width + data.targets.coding.n_outputs)
        self.targets = self._centred(data.targets.block(EVERY_ROW), slice(width, None))

    def _centred(self, columns: Array, span: slice) -> Array:
        weights, threads = self.problem.data.weights, self.problem.threads
        if self.problem.fit_intercept:
            self.centre[span] = column_means(columns, weights, threads)
        out = np.empty(columns.shape)
        native.write_centred(columns, out[:, :0], self.centre[span], weights, out, threads)
        return out

    def neuron_blocks(self) -> Iterator[tuple[slice, Array]]:
        data, features = self.problem.data, self.problem.features
        for span in spans(features.width, max(block_rows(data.n_rows), min(data.n_rows, 1024))):
            part = features
            if span.stop - span.start < features.width:
                neurons = features.neurons.take(np.arange(span.start, span.stop))
                part = replace(features, neurons=neurons)
            yield span, self._centred(part.transform(data.rows, self.problem.threads), span)

    def with_intercept(self, coef: Array) -> tuple[Array, Array]:
        return coef, intercept_for(coef, self.centre, self.problem.threads)


class WideCholesky(_WideSystem):
    """`(HH' + alpha I) A = T`, then `B = H'A`."""

    solver = "cholesky"

    def __init__(self, problem: Problem, precision: str) -> None:
        super().__init__(problem)
        n_rows, weights = problem.data.n_rows, problem.data.weights
        kernel, zeros = np.zeros((n_rows, n_rows)), np.zeros(n_rows)

        def add(columns: Array, in_float64: bool) -> None:
            none = np.empty((columns.shape[1], 0))
            native.accumulate_gram(
                columns.T, none, zeros, None, zeros, in_float64, kernel, problem.threads
            )

        for _, block in self.neuron_blocks():
            add(block.astype(precision, copy=False), False)
        diagonal = kernel.diagonal().copy()
        if problem.fit_intercept:
            # Centring leaves one null direction. T has no part along it, so giving it an
            # ordinary eigenvalue changes no solution and keeps the matrix well conditioned.
            shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
            add(np.sqrt(shares * diagonal.mean())[:, None], True)
        self._gram = Gram(kernel, precision, problem.features.width, diagonal)

    def solve(self, alpha: float) -> Solution | None:
        solved = solve_shifted(self._gram, alpha, self.targets, self.problem.threads)
        return solved and _DualSolution(alpha, solved.accurate, None, self, solved.solution)


@dataclass(frozen=True)
class _DualSolution(Solution):
    system: WideCholesky
    dual: Array

    def coefficients(self) -> tuple[Array, Array]:
        threads = self.system.problem.threads
        parts = [multiply(block.T, self.dual, threads) for _, block in self.system.neuron_blocks()]
        return self.system.with_intercept(np.concatenate(parts))


class WideSvd(_WideSystem):
    """`H' = QR` and `R' = U S V'`, so `B = Q V (S / (S^2 + alpha)) U'T`.

    The reflectors of Q take as much memory as H would. Without them, as `B = H'A`, the error
    grows with the square of the condition number.
    """

    solver = "svd"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        n_rows, width = problem.data.n_rows, problem.features.width
        self.reflectors = np.empty((n_rows, width))
        for span, block in self.neuron_blocks():
            self.reflectors[:, span] = block
        factor = np.empty((n_rows, n_rows))
        native.factor_wide(self.reflectors, factor, problem.threads)
        check_hidden(factor)
        self.svd = truncated_svd(factor.T, width * EPSILON)
        self.projected = multiply(self.svd.left.T, self.targets, problem.threads)

    def solve(self, alpha: float) -> Solution:
        return _WideSvdSolution(alpha, True, len(self.svd.values), self)


@dataclass(frozen=True)
class _WideSvdSolution(Solution):
    system: WideSvd

    def coefficients(self) -> tuple[Array, Array]:
        system, threads = self.system, self.system.problem.threads
        values = system.svd.values[:, None]
        small = multiply(
            system.svd.right, system.projected / (values + self.alpha / values), threads
        )
        coef = np.empty((system.reflectors.shape[1], small.shape[1]))
        native.apply_wide_q(system.reflectors, small, coef, threads)
        return system.with_intercept(coef)
