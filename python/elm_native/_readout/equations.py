"""The normal equations of a problem with more rows than neurons, or their QR form."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import Array, empty_block, spans
from .._base.checks import check_finite
from .._base.deferred import Deferred
from .._base.kernels import native
from .._base.linalg import multiply
from .._base.penalty import Penalty
from .._base.triangle import Factor, Triangle
from .precision import Accuracy
from .solution import Solution, left_out, left_out_with_copies, with_intercept
from .statistics import GramStatistics, QrStatistics, Statistics

_WHITENED_ROWS = 1024


@dataclass(frozen=True)
class Sample:
    """The rows that are left out in turn, each followed by its copies, which share its weight.

    Rows that are not in the sums have no weight, and so no leverage.
    """

    hidden: Array  # (rows * versions, neurons)
    targets: Array  # (rows * versions, outputs)
    weights: Array  # (rows,)

    @property
    def n_versions(self) -> int:
        return len(self.hidden) // len(self.weights) if len(self.weights) else 1

    def as_new(self, rows: Array) -> "Sample":
        """Some of the rows, without their copies, for sums that lack them."""
        places = rows * self.n_versions
        return Sample(self.hidden[places], self.targets[places], np.zeros(len(rows)))


def products_of_versions(whitened: Array, versions: int) -> Array:
    """From (neurons, rows * versions), the (rows, versions, versions) products within each row."""
    columns = whitened.T.copy().reshape(whitened.shape[1] // versions, versions, len(whitened))
    return np.asarray(np.einsum("gik,gjk->gij", columns, columns))


@dataclass(frozen=True)
class Equations:
    """`square` and `cross` are H'H and H'T, or R and Q'T, about `centre`. So is the sample."""

    statistics: Statistics
    square: Triangle
    extra_row: Array | None  # About zero, H'H is `square + outer(extra_row, extra_row)`.
    cross: Array  # (neurons, outputs)
    centre: Array  # (neurons + outputs,)
    sample: Sample
    mean_leverage: float
    penalty: Penalty
    threads: int
    has_rough_leverages: bool = False  # Whether the small ones may be estimated.

    @property
    def width(self) -> int:
        return self.square.size

    def narrowed(self, width: int) -> "Equations":
        """The same problem on the first neurons."""
        return replace(
            self,
            square=self.square.leading(width),
            extra_row=None if self.extra_row is None else self.extra_row[:width],
            cross=self.cross[:width],
            penalty=self.penalty.leading(width),
            centre=np.delete(self.centre, slice(width, self.width)),
            sample=replace(self.sample, hidden=self.sample.hidden[:, :width]),
        )

    def dense_gram(self) -> Array:
        """A (neurons, neurons) matrix whose upper triangle is H'H. Not for an R factor."""
        square = self.square.dense()
        return (
            square if self.extra_row is None else square + np.outer(self.extra_row, self.extra_row)
        )

    def reordered(self, order: Array) -> "Equations":
        """The same problem on some neurons, in this order. Not for an R factor."""
        return replace(
            self,
            square=self.square.reordered(order),
            extra_row=None if self.extra_row is None else self.extra_row[order],
            penalty=self.penalty.reordered(order),
            cross=self.cross[order],
            centre=np.append(self.centre[order], self.centre[self.width :]),
            sample=replace(self.sample, hidden=self.sample.hidden[:, order]),
        )

    def leverages(self, factor: Factor) -> Array:
        """(rows,), or (rows, versions, versions) with copies, from the factor of H'H + alpha P."""
        hidden, versions = self.sample.hidden, self.sample.n_versions
        if versions == 1:
            return (
                self._leverages_of_rows(factor)
                if self.sample.weights.any()
                else np.zeros(len(hidden))
            )
        parts = spans(len(hidden), _WHITENED_ROWS // versions * versions)
        return np.concatenate(
            [
                products_of_versions(factor.forward(hidden[part].T, self.threads), versions)
                for part in parts
            ]
        )

    def _leverages_of_rows(self, factor: Factor) -> Array:
        rule, hidden = rules.Leverages, self.sample.hidden
        if not self.has_rough_leverages or min(hidden.shape) < rule.FEWEST_ESTIMATED:
            return factor.inverse_forms(hidden, self.threads)
        # The mean square of random projections has no bias.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (self.width, rule.PROJECTIONS))
        projected = multiply(hidden, factor.backward(signs, self.threads), self.threads)
        leverages = np.square(projected, dtype=float).mean(axis=1)
        if len(large := np.flatnonzero(leverages * self.sample.weights > rule.LARGEST_ESTIMATE)):
            leverages[large] = factor.inverse_forms(hidden[large], self.threads)
        return np.asarray(leverages)

    def solution(
        self, alpha: float, accuracy: Accuracy, coef: Array, leverages: Callable[[], Array]
    ) -> Solution:
        centre, threads = self.centre, self.threads
        scores = Deferred(lambda: self._left_out_scores(coef, leverages()))
        return Solution(alpha, accuracy, scores, lambda: with_intercept(coef, centre, threads))

    def _left_out_scores(self, coef: Array, leverages: Array) -> Array:
        sample = self.sample
        residuals = sample.targets - multiply(sample.hidden, coef, self.threads)
        # Transposed, so that the weights meet the first axis.
        hat = (sample.weights * (leverages + self.mean_leverage).T).T
        if sample.n_versions == 1:
            held_out = left_out(residuals, 1 - hat)
        else:
            held_out = left_out_with_copies(residuals, np.eye(sample.n_versions) - hat)
        targets = sample.targets[:: sample.n_versions]
        return np.asarray(targets - held_out + self.centre[self.width :])

    def prefix_solutions(
        self,
        alpha: float,
        accuracy: Accuracy,
        factor: Factor,
        projected: Array,
        widths: Sequence[int],
    ) -> list[Solution]:
        """The leading corner of a triangular factor is the factor of the first neurons.

        `factor.T @ factor` is `H'H + alpha P`, and `factor.T @ projected` is `H'T`.
        """
        kept = np.arange(self.width)[:, None, None] < np.array(widths)[:, None]
        coefs = factor.backward((kept * projected[:, None]).reshape(self.width, -1), self.threads)
        coefs = coefs.reshape(self.width, len(widths), -1)
        whitened = factor.forward(self.sample.hidden.T, self.threads)
        if (versions := self.sample.n_versions) == 1:
            sums = np.cumsum(np.square(whitened, out=whitened), axis=0, out=whitened)
            leverages = [sums[width - 1] for width in widths]
        else:
            leverages = [products_of_versions(whitened[:width], versions) for width in widths]
        return [
            self.narrowed(width).solution(
                alpha, accuracy, coefs[:width, at].copy(), leverages[at].copy
            )
            for at, width in enumerate(widths)
        ]


def equations_of(
    statistics: Statistics, sample: Sample, penalty: Penalty, fit_intercept: bool, threads: int
) -> Equations:
    width, extra_row = statistics.n_hidden, None
    if isinstance(statistics, GramStatistics):
        square, cross = statistics.square, statistics.cross
        if not fit_intercept:
            extra_row, of_targets = np.split(
                statistics.mean * math.sqrt(statistics.weight), [width]
            )
            cross = cross + np.outer(extra_row, of_targets)
    else:
        assert isinstance(statistics, QrStatistics)
        factor = statistics.factor if fit_intercept else statistics.about_zero(threads)
        square, cross = Triangle.of(factor[:, :width]), factor[:, width:]
    check_finite(square.diagonal())
    centre = statistics.mean.copy() if fit_intercept else np.zeros(len(statistics.mean))
    hidden = sample.hidden
    dtype = hidden.dtype if statistics.precision in ("int16", "float32") else np.dtype(np.float64)
    if len(hidden) and (fit_intercept or dtype != hidden.dtype):
        hidden = empty_block(len(hidden), width, dtype)
        native.write_centred(
            sample.hidden, sample.targets[:, :0], centre[:width], None, hidden, threads
        )
    return Equations(
        statistics=statistics,
        square=square,
        extra_row=extra_row,
        cross=cross,
        centre=centre,
        sample=Sample(hidden, sample.targets - centre[width:], sample.weights),
        mean_leverage=1 / statistics.weight if fit_intercept and statistics.weight else 0,
        penalty=penalty,
        threads=threads,
    )
