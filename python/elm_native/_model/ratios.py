"""Quantiles of a count or an amount, from held-out targets over their predictions.

The shape of such a target changes with its mean: most rows with a small one are exactly zero. So
each stretch of the predictions has its own sample of those ratios.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable, is_floats

# A stretch holds this share of the rows, within these bounds. Each row is in about three of them.
_SHARE, _FEWEST_ROWS, _MOST_ROWS, _OVERLAP = 1 / 5, 100, 400, 3
_LEAST_SHARE_OF_THE_MEAN = 0.02  # A smaller prediction counts as this.


def ranked(values: Array, weights: Array) -> Array:
    """Each column in rising order. With unequal weights, evenly spaced weighted quantiles."""
    if len(values) == 0 or (weights == weights[0]).all():
        return np.sort(values, axis=0)
    levels = (np.arange(len(values)) + 0.5) / len(values) * weights.sum()
    orders = np.argsort(values, axis=0).T
    places = [order[np.searchsorted(np.cumsum(weights[order]), levels)] for order in orders]
    return np.take_along_axis(values, np.transpose(places), axis=0)


def at_levels(rising: Array, levels: Array) -> Array:
    """(levels, columns): quantiles of (rows, columns), which stay level beyond the extremes."""
    places = np.clip(levels * (len(rising) + 1) - 1, 0, len(rising) - 1)
    below, above = rising[places.astype(int)], rising[np.ceil(places).astype(int)]
    return np.asarray(np.minimum(below + (places % 1)[:, None] * (above - below), above))


def conformal_rank(count: int, share: float) -> int:
    """The rank, from 1, of the value among so many that a new one stays below with this chance."""
    return max(math.ceil((count + 1) * share - 1e-9), 1)


@dataclass(frozen=True, eq=False)
class Ratios(Immutable):
    knots: Array  # (stretches,): the logarithm of the middle prediction of each, rising.
    table: Array  # (rows, stretches), rising down each column.
    least: float  # Of a prediction.

    def _is_consistent(self) -> bool:
        count = len(self.knots)
        is_table = is_floats(self.knots, count) and is_floats(self.table, len(self.table), count)
        return is_table and self.table.size > 0 and self.least > 0

    @classmethod
    def of(cls, targets: Array, predictions: Array, weights: Array) -> "Ratios":
        """All three are (rows,), and some target is above zero."""
        least, count = _LEAST_SHARE_OF_THE_MEAN * float(targets.mean()), len(targets)
        predictions = np.maximum(predictions, least)
        order = np.argsort(predictions, kind="stable")
        size = min(int(np.clip(_SHARE * count, _FEWEST_ROWS, _MOST_ROWS)), count)
        starts = np.linspace(0, count - size, _OVERLAP * (count - size) // size + 1).astype(int)
        stretches, ratios = order[starts[:, None] + np.arange(size)], targets / predictions
        table = np.hstack([ranked(ratios[rows, None], weights[rows]) for rows in stretches])
        return cls(np.log(predictions[stretches[:, size // 2]]), table, least)

    def spread(self, factor: float) -> "Ratios":
        """With ratios so many times as far from 1."""
        return (
            self
            if factor == 1
            else replace(self, table=np.maximum(1 + factor * (self.table - 1), 0))
        )

    def _scaled(self, by_stretch: Array, predictions: Array) -> Array:
        """(n, rows), from (n, stretches) ratios and (rows,) predictions."""
        logs = np.log(predictions := np.maximum(predictions, self.least))
        return np.array([predictions * np.interp(logs, self.knots, each) for each in by_stretch])

    def quantiles(self, predictions: Array, levels: Array) -> Array:
        """(levels, rows)"""
        return self._scaled(at_levels(self.table, levels), predictions)

    def bounds(self, predictions: Array, coverage: float) -> Array | None:
        """(2, rows), around the predictions. None if the rows are too few for this coverage."""
        count = len(self.table)
        if (rank := conformal_rank(count, (1 + coverage) / 2)) > count:
            return None
        lower = self.table[count - rank]
        # No target lies below zero, so an interval from there may leave all the rest above it.
        upper = self.table[
            np.where(lower > 0, rank, conformal_rank(count, coverage)) - 1, np.arange(len(lower))
        ]
        lower, upper = self._scaled(np.array([lower, upper]), predictions)
        return np.array([np.minimum(lower, predictions), np.maximum(upper, predictions)])
