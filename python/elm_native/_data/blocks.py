"""A block of scaled rows, dense or sparse, and the few things that layers ask of one."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._base.arrays import Array
from .._base.linalg import column_means

DISTANCE_ROWS = 512


@dataclass(frozen=True)
class SparseBlock:
    """The rows `baseline + matrix`. Scaling moves the zeros; the baseline holds where to."""

    matrix: Any  # SciPy CSR, (rows, inputs), float64.
    baseline: Array  # (inputs,)

    def __len__(self) -> int:
        return int(self.matrix.shape[0])


Block: TypeAlias = Array | SparseBlock


def with_entries(matrix: Any, values: Array) -> Any:
    """A CSR matrix with the pattern of `matrix`."""
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def dense_columns(block: Block, columns: Array) -> Array:
    if isinstance(block, SparseBlock):
        return np.asarray(block.matrix[:, columns].toarray() + block.baseline[columns])
    return block.take(columns, axis=1)


def dense_rows(block: Block, rows: Array) -> Array:
    if isinstance(block, SparseBlock):
        return np.asarray(block.matrix[rows].toarray() + block.baseline)
    return block.take(rows, axis=0)


def squared_distances(block: Block, first: Array, second: Array) -> Array:
    """Between the rows `first[i]` and `second[i]`."""
    if isinstance(block, SparseBlock):
        steps = block.matrix[first] - block.matrix[second]
        return np.asarray(steps.multiply(steps).sum(axis=1)).ravel()
    steps = block[first]
    steps -= block[second]
    return np.asarray(np.einsum("ij,ij->i", steps, steps))


def mean_distance(block: Block, stretch: Array) -> float:
    """Between rows, after each input is multiplied by its stretch. 1 if all rows are the same."""
    if isinstance(block, SparseBlock):
        matrix = block.matrix[:DISTANCE_ROWS]
        block = SparseBlock(
            with_entries(matrix, matrix.data * stretch[matrix.indices]), block.baseline
        )
    else:
        block = block[:DISTANCE_ROWS] * stretch
    rows = np.arange(len(block))
    squares = np.concatenate(
        [squared_distances(block, rows, np.roll(rows, by)) for by in (1, 2, 3)]
    )
    return float(np.sqrt(squares[squares > 0]).mean()) if squares.any() else 1.0


def moments(block: Block, weights: Array | None, threads: int) -> tuple[Array, Array]:
    """The (columns,) means and variances, under (rows,) weights."""
    if isinstance(block, SparseBlock):
        shares = np.full(len(block), 1 / len(block)) if weights is None else weights / weights.sum()
        mean = block.matrix.T @ shares
        squares = block.matrix.multiply(block.matrix).T @ shares
        return block.baseline + mean, np.maximum(squares - mean**2, 0)
    mean = column_means(block, weights, threads)
    with np.errstate(over="ignore"):
        return mean, column_means((block - mean) ** 2, weights, threads)
