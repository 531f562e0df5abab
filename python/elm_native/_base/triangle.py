"""Upper triangles in half the memory of a square, and Cholesky factors."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .arrays import Array, aligned_bytes, frozen, spans
from .immutable import is_floats
from .kernels import native

SIDE = native.block_side


def _n_entries(size: int) -> int:
    count = -(-size // SIDE)
    return count * (count + 1) // 2 * SIDE**2


@functools.lru_cache(maxsize=8)
def _diagonal_places(size: int) -> Array:
    block, inside = np.divmod(np.arange(size), SIDE)
    return frozen((block * (block + 3) // 2 * SIDE + inside) * SIDE + inside)


def _upper(columns: slice) -> Array:
    """For each of these columns, which rows reach down to the diagonal."""
    return np.tri(columns.stop - columns.start, columns.stop, columns.start, bool)


@dataclass(frozen=True, eq=False)
class Triangle:
    """The upper triangle of a (size, size) matrix, laid out as cpp/linalg/triangle.hpp says."""

    blocks: Array
    size: int

    @classmethod
    def zeros(cls, size: int) -> "Triangle":
        return cls(aligned_bytes(8 * _n_entries(size), zeros=True).view(np.float64), size)

    @classmethod
    def empty(cls, size: int, dtype: DTypeLike) -> "Triangle":
        return cls(aligned_bytes(_n_entries(size) * np.dtype(dtype).itemsize).view(dtype), size)

    @classmethod
    def of(cls, square: Array) -> "Triangle":
        triangle = cls.zeros(len(square))
        for span, columns in triangle._columns():
            columns[:] = square[: span.stop, span]
        return triangle

    @classmethod
    def unpack(cls, packed: Array, size: int) -> "Triangle":
        if not is_floats(packed, size * (size + 1) // 2):
            raise ValueError("a packed triangle has the wrong size")
        triangle = cls.zeros(size)
        for span, columns in triangle._columns():
            entries = slice(span.start * (span.start + 1) // 2, span.stop * (span.stop + 1) // 2)
            columns.T[_upper(span)] = packed[entries]
        return triangle

    def packed(self) -> Array:
        """Each column down to the diagonal, one after another, as LAPACK packs a triangle."""
        return np.concatenate([columns.T[_upper(span)] for span, columns in self._columns()])

    def _columns(self) -> Iterator[tuple[slice, Array]]:
        """Views of a few columns at a time, each down to the last one's diagonal."""
        for span in spans(self.size, SIDE):
            rows = self.blocks[_n_entries(span.start) : _n_entries(span.stop)].reshape(-1, SIDE)
            yield span, rows[: span.stop, : span.stop - span.start]

    def dense(self) -> Array:
        """(size, size), with zeros below the diagonal."""
        square = np.zeros((self.size, self.size))
        for span, columns in self._columns():
            square[: span.stop, span] = np.triu(columns, -span.start)
        return square

    def diagonal(self) -> Array:
        return self.blocks.take(_diagonal_places(self.size))

    def add_to_diagonal(self, values: Array) -> None:
        self.blocks[_diagonal_places(self.size)] += values

    def leading(self, size: int) -> "Triangle":
        """A view of the first rows and columns."""
        return Triangle(self.blocks[: _n_entries(size)], size)

    def reordered(self, order: Array) -> "Triangle":
        """Some rows and columns of the symmetric matrix, in this order."""
        return Triangle.of(
            self.dense()[np.minimum.outer(order, order), np.maximum.outer(order, order)]
        )

    def copy(self) -> "Triangle":
        copy = Triangle.empty(self.size, self.blocks.dtype)
        copy.blocks[:] = self.blocks
        return copy

    def start_with(self, other: "Triangle") -> int:
        """Copies the columns of a smaller triangle that fill whole blocks, and counts them."""
        n_known = other.size // SIDE * SIDE
        self.blocks[: _n_entries(n_known)] = other.blocks[: _n_entries(n_known)]
        return n_known

    def times(self, right: Array, threads: int) -> Array:
        """The symmetric matrix that this is half of, times (size, n)."""
        out = np.empty(right.shape)
        native.multiply_symmetric(self.blocks, right, out, threads)
        return out


def _powers_of_two(sizes: Any) -> Any:
    """Just above each size. Dividing by one rounds nothing."""
    return np.ldexp(1.0, np.minimum(np.frexp(sizes)[1], 1000))


@dataclass(frozen=True, eq=False)
class Factor:
    """An upper triangular R, which is `unit` times `triangle`. Right-hand sides are (size, n)."""

    triangle: Triangle
    unit: float = 1.0

    def forward(self, rhs: Array, threads: int) -> Array:
        """`inv(R.T) @ rhs`"""
        return self._solve(rhs, True, threads)

    def backward(self, rhs: Array, threads: int) -> Array:
        """`inv(R) @ rhs`"""
        return self._solve(rhs, False, threads)

    def solve(self, rhs: Array, threads: int) -> Array:
        """`inv(R.T @ R) @ rhs`"""
        return self.backward(self.forward(rhs, threads), threads)

    def _solve(self, rhs: Array, forward: bool, threads: int) -> Array:
        blocks = self.triangle.blocks
        if blocks.dtype == np.float64:
            native.solve_triangular(
                blocks, forward, out := np.array(rhs, np.float64, order="C"), threads
            )
            return out
        units = _powers_of_two(np.abs(rhs).max(axis=0))  # Keeps float32 in range.
        native.solve_triangular(blocks, forward, out := np.divide(rhs, units, order="C"), threads)
        out *= units / self.unit
        return np.asarray(out)

    def inverse_forms(self, vectors: Array, threads: int) -> Array:
        """`v @ inv(R.T @ R) @ v` for each row v of (count, size) vectors."""
        forms = np.empty(len(vectors))
        native.inverse_forms(self.triangle.blocks, vectors, forms, threads)
        return forms / self.unit**2

    def inverse_diagonal(self, indices: Array, threads: int) -> Array:
        """Some entries on the diagonal of `inv(R.T @ R)`."""
        rising = np.argsort(indices)
        unit_vectors = np.zeros((self.triangle.size, len(indices)), np.float32).T
        unit_vectors[np.arange(len(indices)), indices[rising]] = 1
        entries = np.empty(len(indices))
        entries[rising] = self.inverse_forms(unit_vectors, threads)
        return entries


def cholesky(
    matrix: Triangle,
    shift: Array | float,
    threads: int,
    *,
    extra_row: Array | None = None,
    added: tuple[Triangle, float] | None = None,
    dtype: str = "float64",
    known: Factor | None = None,
) -> Factor | None:
    """The factor of `matrix + diag(shift) + outer(extra_row, extra_row)`, or None on breakdown.

    `added` is a smaller matrix that joins the leading corner, with its weight. `known` is the
    float64 factor of a leading part.
    """
    factor, unit = Triangle.empty(matrix.size, dtype), 1.0
    shifts = np.full(matrix.size, shift, np.float64)
    corner, weight = added or (Triangle(np.empty(0), 0), 0.0)
    if dtype == "float32":
        unit = float(_powers_of_two(math.sqrt(abs((matrix.diagonal() + shifts).max()) + weight)))
    n_known = factor.start_with(known.triangle) if known else 0
    terms = matrix.blocks, shifts, extra_row, corner.blocks if added else None, corner.size, weight
    is_definite = native.cholesky(*terms, 1 / unit / unit, n_known, factor.blocks, threads)
    return Factor(factor, unit) if is_definite else None
