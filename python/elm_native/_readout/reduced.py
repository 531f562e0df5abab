"""A tall problem once its rows have been read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._arrays import EVERY_ROW, Array, empty_block, spans
from .._data import TrainingSet
from .._features import Features
from .._inputs.rows import Rows
from .._kernels import native
from .._linalg import inverse_forms, multiply
from .._progress import Progress
from .._statistics import Statistics, check_hidden
from .base import Problem, Solution, Trust, left_out, left_out_with_copies, with_intercept

_USUAL_GROUPS, _SAMPLED_ROWS_WITH_COPIES = 400, (4000, 10_000)
_WHITENED_ROWS = 1024


class HiddenBlock(NamedTuple):
    """Rows of H and T. With augmentation, each training row is followed by its copies."""

    hidden: Array
    targets: Array
    weights: Array | None
    remove: bool = False


@dataclass(frozen=True)
class Sampled:
    """The rows that are left out in turn, each followed by its copies, which share its weight."""

    hidden: Array
    targets: Array
    weights: Array

    @property
    def group(self) -> int:
        return len(self.hidden) // len(self.weights) if len(self.weights) else 1


def most_groups(count: int, group: int) -> int:
    """Fewer rows are sampled where each brings its copies."""
    fewest, most = (rows // group for rows in _SAMPLED_ROWS_WITH_COPIES)
    return count if group == 1 else min(count, max(fewest, _USUAL_GROUPS), most)


def training_blocks(
    features: Features, data: TrainingSet, threads: int, progress: Progress
) -> Iterator[tuple[slice, HiddenBlock]]:
    """Each block overwrites the one before."""
    rows, group, image = data.rows, data.group, features.schema.image
    # Each block reads and writes the whole matrix, so a wide layer needs rows to pay for that.
    step = max(max(features.block_rows(rows), min(features.width // 2, 2048)) // group, 1)
    buffer = empty_block(min(step, data.n_rows) * group, features.width, features.precision)
    for span in spans(data.n_rows, step):
        hidden = buffer[: (span.stop - span.start) * group]
        targets, weights = data.targets.block(span), data.weights_of(span)
        if data.augment is None or image is None:
            features.fill(rows, span, hidden, threads)
        else:
            # Unusable values are reported here, by their row in X.
            features.scaling.apply(rows, span, features.precision, threads)
            copies = Rows(data.augment._with_copies(rows.block(span), image, threads))
            features.fill(copies, EVERY_ROW, hidden, threads)
            targets = targets.repeat(group, axis=0)
            weights = None if weights is None else weights.repeat(group)
        yield span, HiddenBlock(hidden, targets, weights)
        progress.reach(span.stop / data.n_rows)


def sum_rows(problem: Problem, form: str, known: Statistics | None) -> tuple[Statistics, Sampled]:
    """One pass. `known` holds the statistics of the first neurons, which are not summed again."""
    data, features, threads = problem.data, problem.features, problem.threads
    width, sample, group = features.width, problem.sample, data.group
    statistics = Statistics(width, data.targets.coding.n_outputs, form)
    n_known = known.n_hidden if known and known.form == form != "qr" else 0
    sampled = np.empty((len(sample), group, width), features.precision)
    for span, block in training_blocks(features, data, threads, problem.progress):
        statistics.add(block.hidden, block.targets, block.weights, threads, n_known)
        inside = (span.start <= sample) & (sample < span.stop)
        sampled[inside] = block.hidden.reshape(-1, group, width)[sample[inside] - span.start]
    if known:
        statistics.matrix[:n_known, :n_known] = known.matrix[:n_known, :n_known]
    targets = data.targets.block(sample.repeat(group))
    return statistics, Sampled(sampled.reshape(-1, width), targets, problem.sample_weights)


def group_products(whitened: Array, group: int) -> Array:
    """The products of the columns within each group of them: groups x group x group."""
    columns = whitened.T.copy().reshape(whitened.shape[1] // group, group, len(whitened))
    return np.asarray(np.einsum("gik,gjk->gij", columns, columns))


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

    def trace_of_factor(self) -> float:
        """The trace of the centred H'H, where the statistics are an R factor."""
        corner = self.statistics.matrix[: len(self.square), : len(self.square)]
        return float(np.einsum("ij,ij", corner, corner))

    def leverages(self, factor: Array) -> Array:
        """For each sampled row, or a matrix for each group, from the factor of H'H + alpha I."""
        hidden, group = self.sample.hidden, self.sample.group
        if group == 1:
            return inverse_forms(factor, hidden, self.threads)
        parts = []
        for span in spans(len(hidden), _WHITENED_ROWS // group * group):
            whitened = hidden[span].T.copy()
            native.solve_forward(factor, whitened, self.threads)
            parts.append(group_products(whitened, group))
        return np.concatenate(parts)

    def solution(self, alpha: float, trust: Trust, coef: Array, leverage: Array) -> Solution:
        centre, sample, threads = self.centre, self.sample, self.threads
        residuals = sample.targets - multiply(sample.hidden, coef, threads)
        # Transposed, so that the weights meet the first axis.
        hat = (sample.weights * (leverage + self.mean_leverage).T).T
        if sample.group == 1:
            held_out = left_out(residuals, 1 - hat)
        else:
            held_out = left_out_with_copies(residuals, np.eye(sample.group) - hat)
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
        if (group := self.sample.group) == 1:
            sums = np.cumsum(np.square(whitened, out=whitened), axis=0, out=whitened)
            leverages = [sums[width - 1] for width in widths]
        else:
            leverages = [group_products(whitened[:width], group) for width in widths]
        return [
            self.narrowed(width).solution(
                whole.alpha, whole.trust, coefs[:width, at].copy(), leverages[at]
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
