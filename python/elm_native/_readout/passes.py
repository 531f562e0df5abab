"""Passes over all the rows of a training set that cost no more than predicting them does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base import rules
from .._base.arrays import Array, Selection, spans
from .._base.progress import SILENT, Progress
from .._data.blocks import Block
from .._data.targets import Coding
from .._data.training_set import TrainingSet
from .._features import Coordinates, Features
from .._features.products import Products
from .loss import SQUARED, Loss


class Passes:
    """The scaled inputs are kept from one pass to the next, within a bound on memory."""

    def __init__(
        self, features: Features, data: TrainingSet, threads: int, *, keeps_products: bool = False
    ) -> None:
        """With `keeps_products`, so are the outputs of the dense neurons."""
        self.features, self.data, self.threads = features, data, threads
        self._kept: list[Block] = []
        self._kept_products: list[Products] = []
        row_bytes = features.neurons.widest_in_products * features.precision.itemsize
        self._most_with_products = keeps_products * rules.Large.KEPT_BYTES // row_bytes

    def selection(self, span: slice) -> Selection:
        """The rows of the training set at this span of those with weight."""
        return span if self.data.n_weighted == self.data.n_rows else self.data.weighted_rows[span]

    def inputs(self, progress: Progress = SILENT) -> Iterator[tuple[slice, Block]]:
        """Yields spans of the rows with weight, and their scaled inputs."""
        features, rows, count = self.features, self.data.rows, self.data.n_weighted
        most_rows = rules.Large.KEPT_BYTES // (rows.shape[1] * features.precision.itemsize)
        for at, span in enumerate(spans(count, features.product_rows(rows))):
            if at < len(self._kept):
                block = self._kept[at]
            else:
                given = rows, self.selection(span), features.precision, self.threads
                block = features.scaling.apply(*given)
                self._kept += [block] * (span.stop <= most_rows)
            yield span, block
            progress.reach(span.stop / count)

    def products(self, progress: Progress = SILENT) -> Iterator[tuple[slice, Products]]:
        neurons, dtype = self.features.neurons, self.features.precision
        for at, (span, block) in enumerate(self.inputs(progress)):
            if at < len(self._kept_products):
                yield span, self._kept_products[at]
            else:
                yield span, (products := neurons.products(block, dtype, self.threads))
                self._kept_products += [products] * (span.stop <= self._most_with_products)

    def residuals(
        self, coef: Array, intercept: Array, loss: Loss, units: Array, progress: Progress
    ) -> "Residuals":
        """For (neurons, outputs) coefficients. `units` is (free outputs,)."""
        free, count = slice(-len(units), None), self.data.n_weighted
        values = np.empty((count, len(units)), np.float32)
        curvatures = None if loss is SQUARED else np.empty(count)
        for span, products in self.products(progress):
            targets = self.data.targets.block(self.selection(span))
            scores = np.tile(intercept[free], (len(targets), 1))
            products.add_scores(np.ascontiguousarray(coef[:, free]), scores)
            if curvatures is None:
                values[span] = (targets[:, free] - scores) / units
            else:
                terms = loss.terms(
                    targets, with_tied_output(scores, 0) if loss.sums_to_zero else scores
                )
                values[span], curvatures[span] = terms.steps()[:, free] / units, terms.weights
        return Residuals(self, values, units, curvatures)


@dataclass(frozen=True)
class Residuals:
    """What a readout leaves of the targets of all rows, as a pass has found it."""

    passes: Passes
    values: Array  # (rows with weight, free outputs), in float32 and in `units`.
    units: Array  # (free outputs,)
    # (rows with weight,). Under another loss, the values are Newton steps with these weights.
    curvatures: Array | None = None

    def points(self, coordinates: Coordinates, chosen: Array, out: Array) -> None:
        """Writes the (chosen, coordinates) points of some rising places among those rows."""
        for span, block in self.passes.inputs():
            start, stop = np.searchsorted(chosen, [span.start, span.stop])
            points = coordinates.of(block, np.float32)
            is_whole = stop - start == len(points)
            out[start:stop] = points if is_whole else points[chosen[start:stop] - span.start]


def n_tied_outputs(coding: Coding, fit_intercept: bool) -> int:
    """1 if the first output follows from the others, as the scores of classes sum to 1. Else 0."""
    return int(fit_intercept and coding.task == "classification" and coding.n_outputs > 1)


def with_tied_output(free: Array, total: float) -> Array:
    """(..., outputs), with a first output that brings the sum of (..., free outputs) to `total`."""
    return np.concatenate([total - free.sum(axis=-1, keepdims=True), free], axis=-1)


def target_units(targets: Array, task: str, loss: Loss = SQUARED) -> Array:
    """(outputs,): sizes that keep residuals in the range of float32, from (rows, outputs)."""
    has_units = task == "regression" and loss is SQUARED
    sizes = np.ptp(targets, axis=0) if has_units else np.ones(targets.shape[1])
    return np.where(sizes > 0, sizes, 1.0)
