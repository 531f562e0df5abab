"""Duplicate rows, which would flatter a leave-one-out error."""

from dataclasses import replace

import numpy as np

from .._base import rules
from .._base.arrays import EVERY_ROW, Array
from .columns import Category, SetAside, Text
from .frame_rows import FrameRows
from .rows import Rows, hash_rows
from .training_set import TrainingSet


def _count(hashes: Array) -> int:
    rising = np.sort(hashes)
    return 1 + int(np.count_nonzero(rising[1:] != rising[:-1]))


def has_duplicates(data: TrainingSet, rows: Array, threads: int) -> bool:
    """Whether any two of these rows have the same inputs and target."""
    rows, glimpse = np.sort(rows), data.rows.glimpse()
    if glimpse is not None and _count(hash_rows(glimpse[rows], threads)) == len(rows):
        return False
    return _count(data.keys(rows, threads)) < len(rows)


def merge_duplicates(data: TrainingSet, threads: int, fewest_left: int = 0) -> TrainingSet:
    """Moves the weight of identical rows onto the first of them.

    The objective is the same, but leaving a row out no longer leaves its copy in. If fewer than
    `fewest_left` rows would remain, they are taken to recur by nature.
    """
    if not data.is_independent:  # A copy in another group, or at another time, is a row of its own.
        return data
    glimpse = data.rows.glimpse()
    if glimpse is not None and _count(hash_rows(glimpse, threads)) == data.n_rows:
        return data
    of_inputs = data.rows.hashes(threads)
    n_inputs = _count(of_inputs)
    if n_inputs == data.n_rows:
        return data
    targets = Rows(data.targets.values.reshape(data.n_rows, -1)).block(EVERY_ROW)
    hashes = of_inputs + np.uint64(3) * hash_rows(targets, threads)
    _, firsts, originals = np.unique(hashes, return_index=True, return_inverse=True)
    if not fewest_left <= len(firsts) < data.n_rows:
        return data
    counts = np.bincount(originals)
    is_stacked = np.gcd.reduce(counts) > 1 and counts.mean() <= rules.Duplicates.MOST_STACKED_COPIES
    if _inputs_recur(n_inputs, data, firsts) or (not is_stacked and _is_discrete(data, firsts)):
        return data
    weights = np.zeros(data.n_rows)
    weights[firsts] = np.bincount(originals, data.weights)
    return replace(data, weights=weights)


def recur_by_nature(data: TrainingSet, rows: Array, threads: int) -> bool:
    """Whether a sample shows that equal rows arise by themselves, so that new rows repeat old ones.

    Otherwise, rows that turn out to be equal are copies.
    """
    rows = np.sort(rows[: rules.Duplicates.SAMPLE_ROWS])
    firsts = np.unique(data.keys(rows, threads), return_index=True)[1]
    n_inputs = _count(data.rows.hashes(threads, rows))
    return _inputs_recur(n_inputs, data, rows[firsts]) or _is_discrete(data, rows[firsts])


def _inputs_recur(n_inputs: int, data: TrainingSet, distinct_rows: Array) -> bool:
    """Whether the same inputs often come with different targets. `n_inputs` counts distinct ones.

    Where one target is usual, only the rows with another can show this.
    """
    count, targets = len(distinct_rows), data.targets
    n_usual = np.unique(targets.coding.hashes(targets.values[distinct_rows]), return_counts=True)[1]
    n_telling = min(count, max(2 * (count - n_usual.max()), rules.Duplicates.FEWEST_TELLING_ROWS))
    return bool(count - n_inputs > rules.Duplicates.MOST_SHARED_INPUTS * n_telling)


def _is_discrete(data: TrainingSet, distinct_rows: Array) -> bool:
    """Whether even distinct rows share their values, in every column."""
    rows, table = np.sort(distinct_rows)[: rules.Duplicates.INSPECTED_ROWS], data.rows.table
    if table.is_sparse:
        return bool(len(np.unique(table.block(rows).data)) <= len(rows) / 2)
    if isinstance(table, FrameRows):
        kinds = table.schema.kinds
        numeric = np.flatnonzero(
            [isinstance(each, Text) or not isinstance(each, Category | SetAside) for each in kinds]
        )
        if len(numeric) == 0:
            return True
        block = table.values(rows)[:, numeric]
    else:
        block = table.block(rows).astype(np.float64)
    n_values = (np.diff(np.sort(block, axis=0), axis=0) > 0).sum(axis=0) + 1
    return bool(n_values.max() <= max(len(rows) / 2, 2))
