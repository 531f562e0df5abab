"""The deviance of a readout on the training rows: its value, its gradient and its curvature."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import Array, Workspace, spread_places
from .._base.progress import SILENT
from .._data.training_set import TrainingSet
from .._features import Features
from .._features.products import DenseProducts, Products
from .hidden_rows import training_blocks
from .loss import Loss
from .passes import Passes, with_tied_output
from .statistics import GramStatistics, Statistics


@dataclass(frozen=True)
class Point:
    """What one pass over the rows finds. Here, the rows are those with weight."""

    readout: Array  # (neurons + 1, outputs): the coefficients, and then the intercept.
    deviance: float
    pulls: Array  # As the readout: half the fall in the deviance for a unit rise in each entry.
    curvatures: Array  # (rows,)
    weighted_curvatures: Array
    steps: Array  # (rows, free outputs), as in `Terms`.
    squares: Array  # (neurons,): the diagonal of H'H, under the latter.
    levels: Array  # (outputs,): the share of those curvatures that each output has by itself.


class Deviance:
    def __init__(self, features: Features, data: TrainingSet, loss: Loss, threads: int) -> None:
        self.features, self.data, self.loss, self.threads = features, data, loss, threads
        self.passes = Passes(features, data, threads, keeps_products=True)
        given = data.weights_of(data.weighted_rows)
        self.weights: Array = np.ones(data.n_weighted) if given is None else given

    def weights_without(self, rows: Array) -> Array:
        """For the rows with weight, as every `weights` here is."""
        return np.where(np.isin(self.data.weighted_rows, rows), 0, self.weights)

    def constant(self, weights: Array) -> Array:
        """The best readout without neurons."""
        data, targets = self.data, self.data.targets
        every = np.bincount(data.weighted_rows, weights / weights.sum(), data.n_rows)
        readout = np.zeros((self.features.width + 1, targets.coding.n_outputs))
        readout[-1] = self.loss.scores_of(targets.means(every))
        return readout

    def _products(self) -> Iterator[tuple[slice, Products]]:
        data = self.data
        if data.augment is None:
            yield from self.passes.products()
            return
        for span, block in training_blocks(
            self.features, data, self.threads, SILENT, data.weighted_rows
        ):
            yield span, DenseProducts(block.hidden, self.threads)

    @np.errstate(over="ignore", invalid="ignore")
    def at(self, readout: Array, weights: Array) -> Point:
        first, versions = int(self.loss.sums_to_zero), self.data.n_versions
        coef, intercept = readout[:-1, first:].copy(), readout[-1, first:]
        sums, totals = np.zeros((len(coef), len(intercept) + 1)), np.zeros(len(intercept))
        curvatures, steps = np.empty(len(weights)), np.empty((len(weights), len(totals)), "f")
        deviance, levels = 0.0, np.zeros(readout.shape[1])
        for span, products in self._products():
            targets, own = self.data.targets.block(self.passes.selection(span)), weights[span]
            if versions > 1:
                targets, own = targets.repeat(versions, axis=0), own.repeat(versions)
            products.add_scores(coef, scores := np.tile(intercept, (len(own), 1)))
            terms = self.loss.terms(targets, with_tied_output(scores, 0) if first else scores)
            pulls, shared = terms.pulls[:, first:], terms.weights
            values = np.column_stack([pulls * own[:, None], shared * own])
            products.add_sums(values, sums, squares=True)
            curvatures[span] = shared[::versions]
            steps[span] = (pulls / shared[:, None])[::versions]
            deviance += float(np.einsum("i,i", own, terms.deviances))
            totals += np.einsum("i,ij->j", own, pulls)
            levels += np.einsum("i,ij->j", own, terms.curvatures)
        pulls = np.vstack([sums[:, :-1], totals])
        pulls = with_tied_output(pulls, 0) if first else pulls
        return Point(
            readout,
            deviance,
            pulls,
            curvatures,
            curvatures * weights,
            steps,
            sums[:, -1],
            levels / levels.max(),
        )

    def sums(
        self, curvatures: Array, precision: str, data: TrainingSet | None = None
    ) -> GramStatistics:
        """H'H under these (rows with weight,) curvatures, from a sample that favours the large.

        H'T is that of `data`, which has the same rows with other targets.
        """
        rule, data, width = rules.Reweighting, data or self.data, self.features.width
        count = int(np.clip(rule.ROWS_A_NEURON * width, rule.FEWEST_ROWS, rules.Large.MOST_ROWS))
        # A row that is surely right has no curvature, but should still resist a large step.
        sizes = curvatures + rule.LEAST_CURVATURE * curvatures.mean() * (curvatures > 0)
        places, weights = _drawn_by_size(sizes, max(count, 2 * width))
        rows = self.data.weighted_rows[places]
        drawn = replace(data, weights=np.bincount(rows, weights, data.n_rows))
        sums, workspace = (
            Statistics.empty(width, data.targets.coding.n_outputs, precision),
            Workspace(),
        )
        for _, block in training_blocks(self.features, drawn, self.threads, SILENT, rows):
            sums.add(block, self.threads, workspace)
        assert isinstance(sums, GramStatistics)
        return replace(sums, n_rows=self.data.n_weighted)


def _drawn_by_size(sizes: Array, count: int) -> tuple[Array, Array]:
    """Up to so many rising places, and the weights with which they stand for all of the sizes."""
    if np.count_nonzero(sizes) <= count // 2:
        return np.flatnonzero(sizes), sizes[sizes > 0]
    step, fine = sizes.sum() / count, 2**10
    is_large = sizes >= step
    ends = np.cumsum(np.where(is_large, 0, sizes)) / step
    marks = spread_places(fine * int(ends[-1]), int(ends[-1])) / fine
    weights = step * np.bincount(np.searchsorted(ends, marks, "right"), minlength=len(sizes))
    weights[is_large] = sizes[is_large]
    return np.flatnonzero(weights), weights[weights > 0]
