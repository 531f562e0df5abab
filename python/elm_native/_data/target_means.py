"""The mean target of each category, as an input that never shows a row its own target."""

from dataclasses import dataclass

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.seeds import Seed
from .rows import Rows, WithOwnMeans
from .training_set import TrainingSet
from .weights import class_factors


@dataclass(frozen=True)
class ColumnMeans:
    """Shrunken means of the centred targets, for one column."""

    table: Array  # (levels, outputs): from all the rows. New rows get these.
    own: Array  # (rows, outputs): for each contributing row, from the other folds.
    judged: Array  # The same, but a row that is set aside gets the means of the pool alone.


class MeanMaker:
    """The rows that contribute to the means, each dealt into a fold.

    A row of the pool gets the means of the pool's other folds, so no neuron learns of a row that
    is set aside. A row that is set aside gets those of every row outside its own fold.
    """

    def __init__(self, data: TrainingSet, aside: Array, n_inputs: int, seed: Seed) -> None:
        rule, rng, rows = rules.Categories, seed.stream("folds"), data.weighted_rows
        if len(rows) > (most := rule.MOST_KEPT_MEANS // n_inputs):
            rows = np.sort(rng.choice(rows, most, replace=False))
        # The rows of a group share a fold, or each would learn of its target from the others.
        units = np.arange(len(rows)) if data.groups is None else data.groups[rows]
        self._folds = rng.integers(rule.FOLDS, size=units.max() + 1)[units]
        self.is_aside = np.isin(rows, aside)
        self.rows, self._n_rows = rows, data.n_rows
        self._targets = data.condensed_targets(rows, rule.MOST_MEANS)
        self._shares, self._pool_factors = data.shares_of(rows), None
        if data.targets.coding.task == "classification" and data.is_independent:
            # More of a rare class is set aside. The pool's means must not be smaller for that.
            self._pool_factors = class_factors(
                data.targets.values[rows], self._shares, ~self.is_aside
            )

    def means(self, levels: Array, n_levels: int) -> ColumnMeans:
        """`levels` is each row's place among the column's `n_levels`."""
        n_folds, levels, shares = rules.Categories.FOLDS, levels[self.rows], self._shares
        sets = self.is_aside * n_folds + self._folds

        # The first entry of the last axis is the weight, and the others are sums of targets.
        def summed(shares: Array) -> Array:
            cells, count = sets * n_levels + levels, 2 * n_folds * n_levels
            columns = [
                np.bincount(cells, each, count) for each in (shares, *(shares * self._targets.T))
            ]
            return np.stack(columns, axis=1).reshape(2, n_folds, n_levels, -1)

        sums = summed(shares)
        every = sums.sum(axis=(0, 1))
        if self._pool_factors is not None:
            sums[0] = summed(shares * self._pool_factors)[0]
        pool = sums[0].sum(axis=0)
        in_pool = shares * ~self.is_aside
        prior = _prior_weight(pool, float(np.einsum("i,ij,ij", in_pool, *[self._targets] * 2)))
        tables = _shrunken(np.concatenate([pool - sums[0], every - sums[1], [pool, every]]), prior)
        # A large level has one mean for all its rows, from the pool. No row has much say in it, and
        # neurons would otherwise learn the chance differences between its folds.
        is_large = pool[:, 0] > max(
            rules.Categories.LARGE_ROWS, rules.Categories.LARGE_PRIORS * prior
        )
        tables[:, is_large] = tables[-2, is_large]
        judged = np.where(self.is_aside, 2 * n_folds, sets)
        own, of_judges = (tables[each, levels].astype(np.float32) for each in (sets, judged))
        # Means that do not foretell the other folds would only tell the folds apart.
        products = shares * np.einsum("ij,ij->i", own, self._targets)
        by_chance = rules.Categories.LEAST_EVIDENCE * np.sqrt(np.square(products).sum())
        is_kept = bool(products.sum() > by_chance)
        return ColumnMeans(is_kept * tables[-1], is_kept * own, is_kept * of_judges)

    def rows_with(self, rows: Rows, inputs: Array, values: Array) -> Rows:
        """`values` is (contributing rows, inputs)."""
        places = np.full(self._n_rows, -1)
        places[self.rows] = np.arange(len(self.rows))
        return WithOwnMeans(rows, inputs, values, places)


def _prior_weight(sums: Array, squares: float) -> float:
    """The variance within levels over that between them: how many rows the overall mean is worth.

    `sums` is (levels, 1 + outputs), and `squares` is the sum of the squared targets.
    """
    totals, of_targets = sums[sums[:, 0] > 0, 0], sums[sums[:, 0] > 0, 1:]
    whole, n_levels = totals.sum(), len(totals)
    offset = float(np.square(of_targets.sum(axis=0)).sum() / whole)
    explained = float((np.square(of_targets).sum(axis=1) / totals).sum()) - offset
    within = (squares - offset - explained) / max(whole - n_levels, 1)
    spread_of_sizes = max(whole - np.square(totals).sum() / whole, 1)
    between = (explained - (n_levels - 1) * within) / spread_of_sizes
    rule = rules.Categories
    return float(np.clip(within / max(between, 1e-9), rule.LEAST_PRIOR, rule.MOST_PRIOR))


def _shrunken(sums: Array, prior: float) -> Array:
    """(sets, levels, outputs), from (sets, levels, 1 + outputs)."""
    totals, of_targets = sums[:, :, :1], sums[:, :, 1:]
    # Each set is centred on its own overall mean, which would otherwise tell the folds apart.
    overall = of_targets.sum(axis=1) / np.maximum(totals.sum(axis=1), 1e-9)
    return np.asarray((of_targets - totals * overall[:, None]) / (totals + prior))
