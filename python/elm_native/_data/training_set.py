"""A training set: rows, targets and weights that belong together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._base.arrays import Array, Selection
from .._base.linalg import column_means, multiply
from .augment import Augment, n_versions
from .rows import Rows
from .targets import Targets

_TARGET_STEPS = 2.0**14
# A row's key takes these bits from its target, and the others from its inputs.
TARGET_BITS = np.uint64(2**22 - 1)


def row_keys(of_inputs: Array, of_targets: Array) -> Array:
    """(rows,) keys by which rows are recognised, from the hashes of their two parts."""
    return np.asarray((of_inputs & ~TARGET_BITS) | (of_targets & TARGET_BITS))


@dataclass(frozen=True)
class TrainingSet:
    rows: Rows
    targets: Targets
    weights: Array | None  # (rows,), or None if all are 1.
    augment: Augment | None = None
    n_whole: int = 0  # If these rows are a sample, the size of the set that will be fitted.
    is_stream: bool = False  # Whether the fit will keep sums, to which more rows are added.
    groups: Array | None = None  # (rows,): numbers from 0. New rows will be of other groups.
    times: Array | None = None  # (rows,): distinct, and rising with time. New rows will be later.
    positions: Array | None = None  # (rows,): where the rows of a sample lie in their table.
    # The rows as a fit without the first fold would see them, if their target means then differ.
    judged_rows: Rows | None = None

    @property
    def n_rows(self) -> int:
        return self.rows.shape[0]

    @property
    def n_versions(self) -> int:
        """How many versions of each row are fitted: the row itself, and its altered copies."""
        return n_versions(self.augment)

    @property
    def is_independent(self) -> bool:
        """Whether a row that is left out alone stands for a new one."""
        return self.groups is None and self.times is None

    @property
    def n_to_fit(self) -> int:
        return max(self.n_rows, self.n_whole) * self.n_versions

    @property
    def keeps_up(self) -> bool:
        """Whether these are a Trainer's rows so far, so that each later one must be cheap."""
        return self.is_stream and not self.n_whole

    @property
    def usual_weight(self) -> float:
        return 1.0 if self.weights is None else float(self.weights[self.weights > 0].mean())

    @property
    def n_weighted(self) -> int:
        return self.n_rows if self.weights is None else len(self.weighted_rows)

    @cached_property
    def weighted_rows(self) -> Array:
        """The rising numbers of the rows that have weight."""
        return np.arange(self.n_rows) if self.weights is None else np.flatnonzero(self.weights)

    def keys(self, selection: Selection, threads: int) -> Array:
        of_targets = self.targets.coding.hashes(self.targets.values[selection])
        return row_keys(self.rows.hashes(threads, selection), of_targets)

    def weights_of(self, selection: Selection) -> Array | None:
        return None if self.weights is None else self.weights[selection]

    def shares_of(self, rows: Array) -> Array:
        """The weights of some rows, brought to a mean of 1."""
        if self.weights is None:
            return np.ones(len(rows))
        weights = self.weights[rows] / self.weights[rows].max()
        return np.asarray(weights / weights.mean())

    def condensed_targets(self, rows: Array, most: int) -> Array:
        """What neurons are built to explain: (rows, at most `most`), centred, with variances that
        sum to 1. More outputs are mixed at random, and two classes are one output."""
        coding, rng = self.targets.coding, np.random.default_rng(0)
        mix = rng.standard_normal((coding.n_outputs, most)) if coding.n_outputs > most else None
        shares = self.shares_of(rows)

        def standardised(values: Array, axis: int | None) -> Array:
            values = values / np.maximum(np.abs(values).max(axis=axis), 1e-300)
            values -= column_means(values, shares, 1)
            squares = column_means(np.square(values), shares, 1)
            spread = np.sqrt(squares.sum() if axis is None else squares)
            return np.asarray(values / np.where(spread > 1e-14, spread, np.inf))

        if coding.task == "classification" and mix is not None:
            values = mix[self.targets.values[rows]]
        else:
            values = self.targets.block(rows)
            if coding.task == "regression":
                values = standardised(values, 0)
            values = (
                values[:, 1:]
                if coding.task == "classification" and coding.n_outputs == 2
                else values
            )
            values = values if mix is None else multiply(values, mix, 1)
        # Rounded, so that a change of the targets' unit or origin cannot tip a tie.
        return np.asarray(np.rint(standardised(values, None) * _TARGET_STEPS) / _TARGET_STEPS)

    def without(self, rows: Array) -> "TrainingSet":
        """The same set with no weight on these rows."""
        weights = np.ones(self.n_rows) if self.weights is None else self.weights.copy()
        weights[rows] = 0
        return replace(self, weights=weights)

    def take(self, rows: Array) -> "TrainingSet":
        targets = replace(self.targets, values=self.targets.values[rows])
        return TrainingSet(self.rows.take(rows), targets, self.weights_of(rows))
