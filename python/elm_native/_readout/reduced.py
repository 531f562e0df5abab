"""A tall problem once its rows have been read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from .._features import Features
from .._inputs.rows import Rows
from .._kernels import native
from .._linalg import multiply
from .._progress import Progress
from .._statistics import Statistics, check_hidden
from .base import Problem, Solution, Trust, left_out, with_intercept


@dataclass(frozen=True)
class Sampled:
    """The rows that are left out in turn."""

    hidden: Array
    targets: Array
    weights: Array


def training_blocks(
    features: Features, rows: Rows, threads: int, progress: Progress
) -> Iterator[tuple[slice, Array]]:
    # Each block reads and writes the whole matrix, so a wide layer needs rows to pay for that.
    for span, hidden in features.blocks(rows, threads, min(features.width // 2, 2048)):
        yield span, hidden
        progress.reach(span.stop / rows.shape[0])


def read_rows(problem: Problem, form: str, known: Statistics | None) -> tuple[Statistics, Sampled]:
    """One pass. `known` holds the statistics of the first neurons, which are not summed again."""
    data, features, threads = problem.data, problem.features, problem.threads
    width, sample = features.width, problem.sample
    statistics = Statistics(width, data.targets.coding.n_outputs, form)
    n_known = known.n_hidden if known and known.form == form != "qr" else 0
    sampled = np.empty((len(sample), width), features.precision)
    for span, hidden in training_blocks(features, data.rows, threads, problem.progress):
        statistics.add(hidden, data.targets.block(span), data.weights_of(span), threads, n_known)
        inside = (span.start <= sample) & (sample < span.stop)
        sampled[inside] = hidden[sample[inside] - span.start]
    if known:
        statistics.matrix[:n_known, :n_known] = known.matrix[:n_known, :n_known]
    return statistics, Sampled(sampled, data.targets.block(sample), problem.sample_weights)


@dataclass(frozen=True)
class Reduced:
    """`square` and `cross` are H'H and H'T, or R and Q'T, about `centre`. So is the sample."""

    statistics: Statistics
    square: Array
    cross: Array
    centre: Array
    sample: Sampled
    mean_leverage: float
    threads: int

    def narrowed(self, width: int) -> "Reduced":
        """The same problem on the first neurons."""
        return replace(
            self,
            square=self.square[:width, :width],
            cross=self.cross[:width],
            centre=np.delete(self.centre, slice(width, len(self.square))),
            sample=replace(self.sample, hidden=self.sample.hidden[:, :width]),
        )

    def reordered(self, order: Array) -> "Reduced":
        """The same problem on some neurons, in this order. Not for an R factor."""
        square = self.square[np.minimum.outer(order, order), np.maximum.outer(order, order)]
        return replace(
            self,
            square=square,
            cross=self.cross[order],
            centre=np.append(self.centre[order], self.centre[len(self.square) :]),
            sample=replace(self.sample, hidden=self.sample.hidden[:, order]),
        )

    def solution(self, alpha: float, trust: Trust, coef: Array, leverage: Array) -> Solution:
        centre, sample, threads = self.centre, self.sample, self.threads
        residuals = sample.targets - multiply(sample.hidden, coef, threads)
        held_out = left_out(residuals, 1 - sample.weights * (leverage + self.mean_leverage))
        return Solution(alpha, trust, held_out, lambda: with_intercept(coef, centre, threads))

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
        leverages = np.cumsum(np.square(whitened, out=whitened), axis=0, out=whitened)
        return [
            self.narrowed(width).solution(
                whole.alpha, whole.trust, coefs[:width, at].copy(), leverages[width - 1]
            )
            for at, width in enumerate(widths)
        ]


def reduce(statistics: Statistics, sample: Sampled, fit_intercept: bool, threads: int) -> Reduced:
    width, scatter = statistics.n_hidden, statistics.scatter(fit_intercept, threads)
    check_hidden(scatter.diagonal()[:width])
    centre = statistics.mean.copy() if fit_intercept else np.zeros(len(scatter))
    centred = np.empty((len(sample.hidden), len(scatter)))
    if len(centred):
        native.write_centred(sample.hidden, sample.targets, centre, None, centred, threads)
    return Reduced(
        statistics=statistics,
        square=scatter[:width, :width],
        cross=scatter[:width, width:],
        centre=centre,
        sample=Sampled(centred[:, :width], centred[:, width:], sample.weights),
        mean_leverage=1 / statistics.weight if fit_intercept else 0,
        threads=threads,
    )
