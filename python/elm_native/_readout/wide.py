"""At least as many neurons as rows: solve in the space of the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from .._base.arrays import EVERY_ROW, Array, Workspace, block_rows, spans
from .._base.checks import check_finite
from .._base.kernels import native
from .._base.linalg import column_means, multiply
from .._base.penalty import Penalty
from .._base.progress import Progress
from .._base.triangle import Factor, Triangle, cholesky
from .._data.training_set import TrainingSet
from .._features import Features
from .factor import Gram
from .precision import Accuracy
from .problem import System
from .solution import Solution, left_out, rank_at, ridge_svd, with_intercept
from .statistics import GramStatistics, Statistics

# So much of H is kept from the pass for HH' to the pass for the coefficients.
_MOST_KEPT_ENTRIES = 2**25


@dataclass(frozen=True)
class DualRows:
    """What a solve in the space of the rows reads. `sample` numbers the rows to leave out."""

    data: TrainingSet
    features: Features
    fit_intercept: bool
    sample: Array
    threads: int
    progress: Progress
    folds: tuple[Array, ...] = ()  # If there are any, a row is left out with its fold.


class WideSystem(System):
    """Works on `sqrt(weight) * ([H | T] - centre)`, a block of neurons at a time.

    Under a penalty with the root W, it works on `H inv(W)`, all at once.
    """

    def __init__(self, problem: DualRows, dtype: str = "float64") -> None:
        self._problem, self._dtype = problem, dtype
        data, width = problem.data, problem.features.width
        self._centre = np.zeros(width + data.targets.coding.n_outputs)
        self._targets = self._centred(data.targets.block(EVERY_ROW), slice(width, None))
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        self._root_weights = np.sqrt(weights[problem.sample])[:, None]
        # Each row's leverage on the intercept.
        self._shares = weights / weights.sum() * problem.fit_intercept
        self._only_block: list[tuple[slice, Array]] = []
        self._kept: dict[int, Array] = {}
        penalty = problem.features.penalty(problem.threads)
        self._root = None if penalty.is_plain else penalty.root(problem.threads)

    def _readout(self, coef: Array) -> tuple[Array, Array]:
        threads = self._problem.threads
        coef = self._root.solve(coef, threads) if self._root else coef
        return with_intercept(coef, self._centre, threads)

    def _scores(self, residuals: Array) -> Callable[[], Array]:
        """Of the sample, from its (rows, outputs) residuals when left out."""
        scores: Array = self._problem.data.targets.block(self._problem.sample) - residuals
        return lambda: scores

    def _centred(self, columns: Array, span: slice) -> Array:
        weights, threads = self._problem.data.weights, self._problem.threads
        if self._problem.fit_intercept:
            self._centre[span] = column_means(columns, weights, threads)
        out = np.empty(columns.shape, columns.dtype if self._dtype == "float32" else np.float64)
        native.write_centred(
            columns, np.empty((len(out), 0)), self._centre[span], weights, out, threads
        )
        return out

    def _neuron_blocks(self) -> Iterator[tuple[slice, Array]]:
        problem, features = self._problem, self._problem.features
        rows, n_rows = problem.data.rows, problem.data.n_rows
        step = max(block_rows(n_rows), min(n_rows, 1024))
        if step >= features.width or self._root:
            if not self._only_block:
                span = slice(0, features.width)
                block = self._centred(features.transform(rows, problem.threads), span)
                if self._root:
                    block[:] = self._root.solve(block.T, problem.threads, transposed=True).T
                self._only_block = [(span, block)]
            yield from self._only_block
            return
        for span in spans(features.width, step):
            if span.start in self._kept:
                block = self._kept[span.start]
            else:
                part = features.take(np.arange(span.start, span.stop))
                block = self._centred(part.transform(rows, problem.threads), span)
                if n_rows * span.stop <= _MOST_KEPT_ENTRIES:
                    self._kept[span.start] = block
            yield span, block
            problem.progress.reach(span.stop / features.width)

    def _hidden_matrix(self, spare_columns: int = 0) -> Array:
        problem = self._problem
        matrix = np.empty((problem.data.n_rows, problem.features.width + spare_columns))
        for span, block in self._neuron_blocks():
            matrix[:, span] = block
        return matrix

    @property
    def _lift(self) -> float:
        return self.trace / self._problem.data.n_rows

    def _lifting_neuron(self) -> Array:
        """Centring leaves one null direction, and this gives it an ordinary eigenvalue.

        T has no part along it, so no solution changes, and the matrix is well conditioned.
        """
        return np.asarray(np.sqrt(self._shares * self._lift)[:, None])

    def _dual_residuals(
        self, dual: Array, factor: Factor, alpha: float, diagonal: Array | None = None
    ) -> Array:
        """Those of the sample when left out. `diagonal` is its part of that of the inverse."""
        sample, threads = self._problem.sample, self._problem.threads
        # The residuals and 1 - leverage, both over alpha, so that this holds down to alpha = 0.
        shares = self._shares / (self._lift + alpha)

        def slack_of(rows: Array) -> Array:
            units = np.zeros((len(dual), len(rows)))
            units[rows, np.arange(len(rows))] = 1
            whitened, roots = factor.forward(units, threads), np.sqrt(shares[rows])
            return np.asarray(multiply(whitened.T, whitened, threads) - np.outer(roots, roots))

        if self._problem.folds:
            return self._fold_residuals(dual, slack_of)
        diagonal = factor.inverse_diagonal(sample, threads) if diagonal is None else diagonal
        slack = 1 - shares[sample] / diagonal
        return left_out(dual[sample] / diagonal[:, None] / self._root_weights, slack)

    def _fold_residuals(self, residuals: Array, slack_of: Callable[[Array], Array]) -> Array:
        """The block form of the leave-one-out identity, from the fit's (rows, outputs) residuals.

        `slack_of` gives the identity less the hat matrix, for a fold's rows and columns.
        """
        problem, left = self._problem, np.full(residuals.shape, np.nan)
        for rows in problem.folds:
            if factor := cholesky(Triangle.of(slack_of(rows)), 0.0, problem.threads):
                left[rows] = factor.solve(residuals[rows], problem.threads)
        return np.asarray(left[problem.sample] / self._root_weights)


class WideCholesky(WideSystem):
    """`(HH' + alpha I) A = T`, then `B = H'A`."""

    def __init__(self, problem: DualRows, precision: str) -> None:
        super().__init__(problem, precision)
        n_rows, threads, workspace = problem.data.n_rows, problem.threads, Workspace()
        products = Statistics.empty(n_rows, 0, precision)
        assert isinstance(products, GramStatistics)
        for _, block in self._neuron_blocks():
            products.add_uncentred(block.T, threads, workspace)
        products.check_finite()
        self.trace = products.trace
        lifting = self._lifting_neuron()

        def times(dual: Array, hidden: Array) -> Array:
            along = lifting * multiply(lifting.T, dual, threads)
            return np.asarray(multiply(hidden, multiply(hidden.T, dual, threads), threads) + along)

        self._gram = Gram(
            products.square,
            precision,
            problem.features.width,
            Penalty.plain(n_rows),
            lifting[:, 0],
            dual=True,
        )
        if self._only_block and precision == "float32":
            self._gram.exact_product = partial(times, hidden=self._only_block[0][1])

    def solve(self, alpha: float) -> Solution | None:
        threads = self._problem.threads
        solved = self._gram.solve(alpha, self._targets, threads)
        if solved is None:
            return None
        dual = solved.solution
        residuals = self._dual_residuals(dual, solved.factor, alpha)

        @cache
        def coefficients() -> tuple[Array, Array]:
            parts = [multiply(block.T, dual, threads) for _, block in self._neuron_blocks()]
            return self._readout(np.concatenate(parts))

        return Solution(alpha, solved.accuracy, self._scores(residuals), coefficients)


class WideSvd(WideSystem):
    """`H' = QR` and `R' = U S V'`, so `B = Q V (S / (S^2 + alpha)) U'T`.

    The reflectors of Q take as much memory as H would. Without them, as `B = H'A`, the error
    grows with the square of the condition number.
    """

    def __init__(self, problem: DualRows) -> None:
        super().__init__(problem)
        self._reflectors = self._hidden_matrix()
        factor = np.empty((problem.data.n_rows,) * 2)
        native.factor_wide(self._reflectors, factor, problem.threads)
        check_finite(factor)
        self._svd = ridge_svd(factor.T)
        self._projected = multiply(self._svd.left.T, self._targets, problem.threads)
        self.trace = float(np.square(self._svd.values).sum())

    def _residuals(self, alpha: float, rank: int) -> Array:
        problem, threads, weights = self._problem, self._problem.threads, self._problem.data.weights
        left, squares = self._svd.left[:, :rank], self._svd.values[:rank, None] ** 2
        n_rows = problem.data.n_rows if weights is None else np.count_nonzero(weights)
        # If the fit can pass through every row, alpha cancels, as in the dual form.
        is_exact = rank >= max(n_rows - problem.fit_intercept, 1)
        gains = 1 / (squares + alpha) if is_exact else -squares / (squares + alpha)
        residuals = multiply(left, gains * self._projected[:rank], threads)
        residuals += 0 if is_exact else self._targets

        def slack_of(rows: Array) -> Array:
            slack, roots = (
                multiply(left[rows], gains * left[rows].T, threads),
                self._shares[rows] ** 0.5,
            )
            return slack if is_exact else slack + np.eye(len(rows)) - np.outer(roots, roots)

        if problem.folds:
            return self._fold_residuals(residuals, slack_of)
        sample = problem.sample
        slack = multiply(left[sample] ** 2, gains, threads)
        if is_exact:
            return np.asarray(residuals[sample] / slack / self._root_weights)
        slack = 1 - self._shares[sample] + slack[:, 0]
        return np.asarray(left_out(residuals[sample], slack) / self._root_weights)

    def solve(self, alpha: float) -> Solution:
        rank = rank_at(self._svd, alpha, self._reflectors.shape[1])
        values, threads = self._svd.values[:rank, None], self._problem.threads

        def coefficients() -> tuple[Array, Array]:
            shrunk = self._projected[:rank] / (values + alpha / values)
            small = multiply(self._svd.right[:, :rank], shrunk, threads)
            coef = np.empty((self._reflectors.shape[1], small.shape[1]))
            native.apply_wide_q(self._reflectors, small, coef, threads)
            return self._readout(coef)

        scores = self._scores(self._residuals(alpha, rank))
        return Solution(alpha, Accuracy.ACCURATE, scores, coefficients, rank)
