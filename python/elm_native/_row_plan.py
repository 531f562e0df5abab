"""Which rows may become neurons, and which are kept back to judge the fit."""

from dataclasses import dataclass, replace

import numpy as np

from ._arrays import Array, block_rows, spans
from ._data import TrainingSet
from ._inputs.rows import hash_rows
from ._seeds import Seed

_MOST_DRAWN_ROWS = 2**15
_MOST_RESERVED_ROWS = 2000
# Below this share, the same inputs often come with different targets.
_LEAST_DISTINCT_INPUTS = 0.9
# Discrete rows that all recur alike, and no more often than this, are a table stacked on itself.
MOST_STACKED_COPIES = 4


@dataclass(frozen=True)
class RowPlan:
    """Rows with weight, in random order. The first `n_reserved` are the last to make neurons."""

    order: Array
    n_reserved: int

    @property
    def pool(self) -> Array:
        return self.order[self.n_reserved :]

    @property
    def pool_first(self) -> Array:
        return np.roll(self.order, -self.n_reserved)

    def reserving(self, rows: Array) -> "RowPlan":
        return RowPlan(np.append(rows, self.order[~np.isin(self.order, rows)]), len(rows))

    def with_weight_in(self, data: TrainingSet) -> "RowPlan":
        if data.weights is None:
            return self
        kept = data.weights[self.order] > 0
        return RowPlan(self.order[kept], int(kept[: self.n_reserved].sum()))


def plan_rows(data: TrainingSet, seed: Seed) -> RowPlan:
    weighted = data.n_rows if data.weights is None else np.flatnonzero(data.weights)
    count = min(weighted if isinstance(weighted, int) else len(weighted), _MOST_DRAWN_ROWS)
    order = seed.stream("rows").choice(weighted, count, replace=False)
    return RowPlan(order, min(count // 4, _MOST_RESERVED_ROWS))


def merge_copies(data: TrainingSet, threads: int) -> TrainingSet:
    """Moves the weight of identical rows onto the first of them.

    The objective is the same, but leaving a row out no longer leaves its copy in.
    """
    of_inputs = data.rows.hashes(threads)
    n_inputs = 1 + int(np.count_nonzero(np.diff(np.sort(of_inputs))))
    if n_inputs == data.n_rows:
        return data
    blocks = spans(data.n_rows, block_rows(data.targets.coding.n_outputs))
    of_targets = np.concatenate([hash_rows(data.targets.block(span), threads) for span in blocks])
    hashes = of_inputs + np.uint64(3) * of_targets
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    if len(firsts) == data.n_rows or _recur_by_nature(data, n_inputs, firsts, np.bincount(groups)):
        return data
    weights = np.zeros(data.n_rows)
    weights[firsts] = np.bincount(groups, data.weights)
    return replace(data, weights=weights)


def _recur_by_nature(data: TrainingSet, n_inputs: int, firsts: Array, counts: Array) -> bool:
    """Whether new rows will repeat the training rows too, so that those are not mere copies."""
    if n_inputs < _LEAST_DISTINCT_INPUTS * len(firsts):
        return True
    stacked = np.gcd.reduce(counts) > 1 and counts.mean() <= MOST_STACKED_COPIES
    return not stacked and _is_discrete(data, np.sort(firsts)[:256])


def _is_discrete(data: TrainingSet, distinct_rows: Array) -> bool:
    """Whether even distinct rows share their values, in every column."""
    block = data.rows.block(distinct_rows)
    if data.rows.is_sparse:
        return bool(len(np.unique(block.data)) <= len(distinct_rows) / 2)
    n_values = (np.diff(np.sort(block.astype(np.float64), axis=0), axis=0) > 0).sum(axis=0) + 1
    return bool(n_values.max() <= max(len(distinct_rows) / 2, 2))
