"""The order in which training rows are used."""

from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array


@dataclass(frozen=True)
class Folds:
    """Rows that are not independent, and so are left out together."""

    parts: tuple[Array, ...]  # The rising numbers of each one's rows, all with weight.
    kind: str  # What a report calls this validation.


@dataclass(frozen=True)
class RowSplit:
    """Numbers of rows that have weight, shuffled. Of many rows, each array holds a sample."""

    order: Array
    held_out: Array  # These judge the fit. Neurons are built from them only if the pool runs out.
    pool: Array  # The rows that neurons are built from.
    folds: Folds | None = None  # The first holds the held-out rows, and none of the pool.

    @classmethod
    def of(cls, order: Array, n_held_out: int) -> "RowSplit":
        return cls(order, order[:n_held_out], order[n_held_out:])

    @property
    def aside(self) -> Array:
        """The rows that a fit must do without, if the held-out ones are to judge it."""
        return self.folds.parts[0] if self.folds else self.held_out

    @property
    def pool_first(self) -> Array:
        others = self.order[~np.isin(self.order, self.pool)] if self.folds else self.held_out
        return np.append(self.pool, others)

    def holding_out(self, rows: Array) -> "RowSplit":
        return RowSplit.of(np.append(rows, self.order[~np.isin(self.order, rows)]), len(rows))
