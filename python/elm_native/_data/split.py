"""The order in which training rows are used."""

from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array
from .training_set import TrainingSet


@dataclass(frozen=True)
class RowSplit:
    """`order` holds the numbers of rows that have weight, shuffled. The first `n_held_out` judge
    the fit, and neurons are built from them only when the others run out."""

    order: Array
    n_held_out: int

    @property
    def held_out(self) -> Array:
        return self.order[: self.n_held_out]

    @property
    def pool(self) -> Array:
        """The rows that neurons are built from."""
        return self.order[self.n_held_out :]

    @property
    def pool_first(self) -> Array:
        return np.roll(self.order, -self.n_held_out)

    def holding_out(self, rows: Array) -> "RowSplit":
        return RowSplit(np.append(rows, self.order[~np.isin(self.order, rows)]), len(rows))

    def with_weight_in(self, data: TrainingSet) -> "RowSplit":
        if data.weights is None:
            return self
        kept = data.weights[self.order] > 0
        return RowSplit(self.order[kept], int(kept[: self.n_held_out].sum()))
