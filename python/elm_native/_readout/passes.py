"""Passes over all the rows of a training set that cost no more than predicting them does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base import rules
from .._base.arrays import Array, spans
from .._base.progress import SILENT, Progress
from .._data.blocks import Block
from .._data.targets import Coding
from .._data.training_set import TrainingSet
from .._features import Features
from .._features.products import Products


class Passes:
    """The scaled inputs are kept from one pass to the next, within a bound on memory."""

    def __init__(self, features: Features, data: TrainingSet, threads: int) -> None:
        self.features, self.data, self.threads = features, data, threads
        self._kept: list[Block] = []

    def inputs(self, progress: Progress = SILENT) -> Iterator[tuple[slice, Block]]:
        features, rows = self.features, self.data.rows
        most_rows = rules.Large.KEPT_BYTES // (rows.shape[1] * features.precision.itemsize)
        for at, span in enumerate(spans(rows.shape[0], features.product_rows(rows))):
            if at < len(self._kept):
                block = self._kept[at]
            else:
                block = features.scaling.apply(rows, span, features.precision, self.threads)
                self._kept += [block] * (span.stop <= most_rows)
            yield span, block
            progress.reach(span.stop / rows.shape[0])

    def products(self, progress: Progress = SILENT) -> Iterator[tuple[slice, Products]]:
        for span, block in self.inputs(progress):
            yield span, self.features.neurons.products(block, self.features.precision, self.threads)


@dataclass(frozen=True)
class Residuals:
    """What a readout leaves of the targets of all rows, as a pass has found it."""

    passes: Passes
    values: Array  # (rows, free outputs), in float32 and in `units`.
    units: Array  # (free outputs,)


def n_tied_outputs(coding: Coding, fit_intercept: bool) -> int:
    """1 if the first output follows from the others, as the scores of classes sum to 1. Else 0."""
    return int(fit_intercept and coding.task == "classification" and coding.n_outputs > 1)


def with_tied_output(free: Array, total: float) -> Array:
    """(..., outputs), with a first output that brings the sum of (..., free outputs) to `total`."""
    return np.concatenate([total - free.sum(axis=-1, keepdims=True), free], axis=-1)


def target_units(targets: Array, task: str) -> Array:
    """(outputs,): sizes that keep residuals in the range of float32, from (rows, outputs)."""
    sizes = np.ptp(targets, axis=0) if task == "regression" else np.ones(targets.shape[1])
    return np.where(sizes > 0, sizes, 1.0)
