"""Duplicate rows, which would flatter a leave-one-out error."""

from dataclasses import replace

import numpy as np

from .._base.arrays import EVERY_ROW, Array
from .rows import Rows, hash_rows
from .schema import FrameRows
from .training_set import TrainingSet

# Below this share, the same inputs often come with different targets.
_LEAST_DISTINCT_INPUTS = 0.9
# Discrete rows that all recur alike, and no more often than this, are a table stacked on itself.
MOST_STACKED_COPIES = 4


def _count(hashes: Array) -> int:
    rising = np.sort(hashes)
    return 1 + int(np.count_nonzero(rising[1:] != rising[:-1]))


def merge_duplicates(data: TrainingSet, threads: int, fewest_left: int = 0) -> TrainingSet:
    """Moves the weight of identical rows onto the first of them.

    The objective is the same, but leaving a row out no longer leaves its copy in. If fewer than
    `fewest_left` rows would remain, they are taken to recur by nature.
    """
    if not data.is_independent:  # A copy in another group, or at another time, is a row of its own.
        return data
    if (glimpse := data.rows.glimpse()) is not None and _count(
        hash_rows(glimpse, threads)
    ) == data.n_rows:
        return data
    of_inputs = data.rows.hashes(threads)
    n_inputs = _count(of_inputs)
    if n_inputs == data.n_rows:
        return data
    targets = Rows(data.targets.values.reshape(data.n_rows, -1)).block(EVERY_ROW)
    hashes = of_inputs + np.uint64(3) * hash_rows(targets, threads)
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    if not fewest_left <= len(firsts) < data.n_rows or _recur_by_nature(
        data, n_inputs, firsts, np.bincount(groups)
    ):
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
    if isinstance(data.rows, FrameRows) and data.rows.schema.encodings:
        # These inputs only number the categories.
        block = block * np.array([table is None for table in data.rows.tables]).repeat(
            np.diff(data.rows.schema.starts)
        )
    n_values = (np.diff(np.sort(block.astype(np.float64), axis=0), axis=0) > 0).sum(axis=0) + 1
    return bool(n_values.max() <= max(len(distinct_rows) / 2, 2))
