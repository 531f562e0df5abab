"""One pass over the columns of X."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import Array, block_rows, spans
from .._base.kernels import native
from .blocks import with_entries
from .rows import Rows
from .scaling import refuse_unusable


@dataclass(frozen=True)
class ColumnSummary:
    """Weighted, and of the values present. A column with none counts as all zeros."""

    mean: Array
    deviation: Array
    low: Array
    high: Array
    weight: Array  # Of the rows that have a value.

    @property
    def varies(self) -> Array:
        """Whether a column is more than a constant with rounding errors."""
        size = np.maximum(np.abs(self.low), np.abs(self.high))
        return np.asarray(
            self.high / 2 - self.low / 2 > np.maximum(4 * np.spacing(size / 2), 1e-300)
        )


def _sum_dense(rows: Rows, weights: Array | None, sums: Array, threads: int) -> None:
    low, high = sums[3:]
    for span in spans(rows.shape[0], block_rows(rows.shape[1] // 2)):
        block = rows.block(span)
        native.summarise_columns(block, None if weights is None else weights[span], sums, threads)
        if (low == -np.inf).any() or (high == np.inf).any():
            refuse_unusable(rows, span, block, np.isinf(block))
        # A block keeps a store's chunks in memory, so it goes before the next one is read.
        del block


def _sum_sparse(rows: Rows, weights: Array | None, sums: Array) -> None:
    n_rows, n_columns = rows.shape
    weights = np.ones(n_rows) if weights is None else weights
    total, mean, squares, low, high = sums
    stored, stored_weight = np.zeros((2, n_columns))

    def entries(span: slice) -> tuple[Array, Array, Array]:
        block = rows.block(span)
        if np.isinf(block.data).any():
            refuse_unusable(rows, span, block, with_entries(block, np.isinf(block.data)))
        shares = weights[span].repeat(np.diff(block.indptr))
        return block.indices[shares > 0], block.data[shares > 0], shares[shares > 0]

    def by_column(columns: Array, values: Any) -> Array:
        return np.bincount(columns, values, n_columns)

    blocks = list(spans(n_rows, block_rows(1)))
    for columns, values, shares in map(entries, blocks):
        stored += by_column(columns, None)
        stored_weight += by_column(columns, shares)
        total += by_column(columns, shares * ~np.isnan(values))
        mean += by_column(columns, shares * np.nan_to_num(values))
        np.fmin.at(low, columns, values)
        np.fmax.at(high, columns, values)
    has_zeros = stored < np.count_nonzero(weights)
    zero_weight = np.where(has_zeros, weights.sum() - stored_weight, 0)
    total += zero_weight
    mean /= np.where(total > 0, total, 1)
    squares += zero_weight * mean**2
    for columns, values, shares in map(entries, blocks):
        squares += by_column(columns, shares * np.nan_to_num(values - mean[columns]) ** 2)
    low[has_zeros], high[has_zeros] = np.minimum(low[has_zeros], 0), np.maximum(high[has_zeros], 0)


def summarise_columns(rows: Rows, weights: Array | None, threads: int) -> ColumnSummary:
    sums = np.zeros((5, rows.shape[1]))
    total, mean, squares, low, high = sums
    low[:], high[:] = np.inf, -np.inf
    if rows.is_sparse:
        with np.errstate(over="ignore"):
            _sum_sparse(rows, weights, sums)
    else:
        _sum_dense(rows, weights, sums, threads)
    empty, weight = total == 0, total.copy()
    total[empty], low[empty], high[empty] = 1, 0, 0
    deviation = np.sqrt(np.maximum(squares, 0) / total)
    # Squares of extreme values overflow or vanish; the range still gives their size.
    usable = np.isfinite(deviation) & (deviation > 0)
    return ColumnSummary(mean, np.where(usable, deviation, high / 4 - low / 4), low, high, weight)
