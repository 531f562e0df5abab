"""A training set: rows, targets and weights that belong together."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Array, Selection
from .augment import Augment, group_size
from .rows import Rows
from .targets import Targets


@dataclass(frozen=True)
class TrainingSet:
    rows: Rows
    targets: Targets
    weights: Array | None  # (rows,), or None if all are 1.
    augment: Augment | None = None
    n_whole: int = 0  # If these rows are a sample, the size of the set that will be fitted.

    @property
    def n_rows(self) -> int:
        return self.rows.shape[0]

    @property
    def group(self) -> int:
        """A row and its altered copies count this many."""
        return group_size(self.augment)

    @property
    def n_to_fit(self) -> int:
        return max(self.n_rows, self.n_whole) * self.group

    def weights_of(self, selection: Selection) -> Array | None:
        return None if self.weights is None else self.weights[selection]

    def without(self, rows: Array) -> "TrainingSet":
        """The same set with no weight on these rows."""
        weights = np.ones(self.n_rows) if self.weights is None else self.weights.copy()
        weights[rows] = 0
        return replace(self, weights=weights)

    def take(self, rows: Array) -> "TrainingSet":
        targets = replace(self.targets, values=self.targets.values[rows])
        return TrainingSet(self.rows.take(rows), targets, self.weights_of(rows))
