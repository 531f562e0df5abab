"""The normal equations of a problem with more rows than neurons, or their QR form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Array, spans
from .._base.checks import check_finite
from .._base.kernels import native
from .._base.linalg import inverse_forms, multiply
from .precision import Accuracy
from .solution import Solution, left_out, left_out_with_copies, with_intercept
from .statistics import Statistics

_WHITENED_ROWS = 1024


@dataclass(frozen=True)
class Sample:
    """The rows that are left out in turn, each followed by its copies, which share its weight."""

    hidden: Array  # (rows * group, neurons)
    targets: Array  # (rows * group, outputs)
    weights: Array  # (rows,)

    @property
    def group(self) -> int:
        return len(self.hidden) // len(self.weights) if len(self.weights) else 1


def group_products(whitened: Array, group: int) -> Array:
    """From (neurons, rows * group), the (rows, group, group) products within each group."""
    columns = whitened.T.copy().reshape(whitened.shape[1] // group, group, len(whitened))
    return np.asarray(np.einsum("gik,gjk->gij", columns, columns))


@dataclass(frozen=True)
class Equations:
    """`square` and `cross` are H'H and H'T, or R and Q'T, about `centre`. So is the sample."""

    statistics: Statistics
    square: Array  # (neurons, neurons), upper triangular.
    cross: Array  # (neurons, outputs)
    centre: Array  # (neurons + outputs,)
    sample: Sample
    mean_leverage: float
    threads: int

    def narrowed(self, width: int) -> "Equations":
        """The same problem on the first neurons."""
        return replace(
            self,
            square=self.square[:width, :width],
            cross=self.cross[:width],
            centre=np.delete(self.centre, slice(width, len(self.square))),
            sample=replace(self.sample, hidden=self.sample.hidden[:, :width]),
        )

    def reordered(self, order: Array) -> "Equations":
        """The same problem on some neurons, in this order. Not for an R factor."""
        square = self.square[np.minimum.outer(order, order), np.maximum.outer(order, order)]
        return replace(
            self,
            square=square,
            cross=self.cross[order],
            centre=np.append(self.centre[order], self.centre[len(self.square) :]),
            sample=replace(self.sample, hidden=self.sample.hidden[:, order]),
        )

    def leverages(self, factor: Array) -> Array:
        """(rows,), or (rows, group, group) with copies, from the factor of H'H + alpha I."""
        hidden, group = self.sample.hidden, self.sample.group
        if group == 1:
            return inverse_forms(factor, hidden, self.threads)
        parts = []
        for span in spans(len(hidden), _WHITENED_ROWS // group * group):
            whitened = hidden[span].T.copy()
            native.solve_forward(factor, whitened, self.threads)
            parts.append(group_products(whitened, group))
        return np.concatenate(parts)

    def solution(self, alpha: float, accuracy: Accuracy, coef: Array, leverage: Array) -> Solution:
        centre, sample, threads = self.centre, self.sample, self.threads
        residuals = sample.targets - multiply(sample.hidden, coef, threads)
        # Transposed, so that the weights meet the first axis.
        hat = (sample.weights * (leverage + self.mean_leverage).T).T
        if sample.group == 1:
            held_out = left_out(residuals, 1 - hat)
        else:
            held_out = left_out_with_copies(residuals, np.eye(sample.group) - hat)
        return Solution(alpha, accuracy, held_out, lambda: with_intercept(coef, centre, threads))

    def prefix_solutions(
        self, whole: Solution, factor: Array, projected: Array, widths: Sequence[int]
    ) -> list[Solution]:
        """The leading corner of a triangular factor is the factor of the first neurons.

        `factor.T @ factor` is `H'H + alpha I`, and `factor.T @ projected` is `H'T`.
        """
        kept = np.arange(len(factor))[:, None, None] < np.array(widths)[:, None]
        coefs = np.ascontiguousarray(kept * projected[:, None])
        native.solve_backward(factor, coefs.reshape(len(factor), -1), self.threads)
        whitened = self.sample.hidden.T.copy()
        native.solve_forward(factor, whitened, self.threads)
        if (group := self.sample.group) == 1:
            sums = np.cumsum(np.square(whitened, out=whitened), axis=0, out=whitened)
            leverages = [sums[width - 1] for width in widths]
        else:
            leverages = [group_products(whitened[:width], group) for width in widths]
        return [
            self.narrowed(width).solution(
                whole.alpha, whole.accuracy, coefs[:width, at].copy(), leverages[at]
            )
            for at, width in enumerate(widths)
        ]


def equations_of(
    statistics: Statistics, sample: Sample, fit_intercept: bool, threads: int
) -> Equations:
    width, scatter = statistics.n_hidden, statistics.scatter(fit_intercept, threads)
    check_finite(scatter.diagonal()[:width])
    centre = statistics.mean.copy() if fit_intercept else np.zeros(len(scatter))
    centred = np.empty((len(sample.hidden), len(scatter)))
    if len(centred):
        native.write_centred(sample.hidden, sample.targets, centre, None, centred, threads)
    return Equations(
        statistics=statistics,
        square=scatter[:width, :width],
        cross=scatter[:width, width:],
        centre=centre,
        sample=Sample(centred[:, :width], centred[:, width:], sample.weights),
        mean_leverage=1 / statistics.weight if fit_intercept else 0,
        threads=threads,
    )
