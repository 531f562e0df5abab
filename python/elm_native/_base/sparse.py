"""Sparse matrices, in the layout of cpp/linalg/sparse_rows.hpp."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .arrays import Array
from .kernels import native


class SparseMatrix(NamedTuple):
    starts: Array  # (rows + 1,), in int64.
    columns: Array  # (entries,), in uint32.
    values: Array  # (entries,), in float32.
    width: int

    @classmethod
    def of(cls, columns: Array, values: Array, width: int) -> "SparseMatrix":
        """From two arrays of (rows, entries)."""
        starts = np.arange(len(columns) + 1, dtype=np.int64) * columns.shape[1]
        flat = columns.astype(np.uint32, "C").ravel(), values.astype(np.float32, "C").ravel()
        return cls(starts, *flat, width)

    @classmethod
    def identity(cls, size: int) -> "SparseMatrix":
        return cls.of(np.arange(size)[:, None], np.ones((size, 1)), size)

    @classmethod
    def along_the_diagonal(cls, parts: Sequence["SparseMatrix"]) -> "SparseMatrix":
        firsts = np.cumsum([0, *(each.width for each in parts)]).tolist()
        lengths = np.concatenate([np.diff(each.starts) for each in parts])
        columns = [each.columns + np.uint32(at) for each, at in zip(parts, firsts, strict=False)]
        values = np.concatenate([each.values for each in parts])
        return cls(np.append(0, lengths.cumsum()), np.concatenate(columns), values, firsts[-1])

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.starts, self.columns, self.values

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    def transposed(self) -> "SparseMatrix":
        return SparseMatrix(*native.transposed_rows(self.arrays, self.width), self.n_rows)

    def times(self, dense: Array, threads: int) -> Array:
        """(rows, n) in float32, for (width, n)."""
        out = np.empty((self.n_rows, dense.shape[1]), np.float32)
        native.sparse_times(self.arrays, np.ascontiguousarray(dense, np.float32), out, threads)
        return out
