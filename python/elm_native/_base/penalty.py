"""The matrix P of a readout's penalty, `alpha * trace(B'PB)`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .arrays import Array
from .triangle import Factor, Triangle, cholesky

# The error in an entry of a kernel matrix: none; that of float64; and its root, since a Laplacian
# neuron takes the root of a squared distance.
_KERNEL_ROUNDING = (0, 2e-16, 2e-8)


@dataclass(frozen=True, eq=False)
class Root:
    """An upper triangular U with `U'U = P`: a factor for the first neurons, then a diagonal."""

    corner: Factor | None
    rest: Array

    def solve(self, rhs: Array, threads: int, *, transposed: bool = False) -> Array:
        """`inv(U) @ rhs` or `inv(U.T) @ rhs`, for (neurons, n)."""
        size = len(rhs) - len(self.rest)
        rest = rhs[size:] / self.rest[:, None]
        if self.corner is None:
            return np.asarray(rest)
        solve = self.corner.forward if transposed else self.corner.backward
        return np.concatenate([solve(rhs[:size], threads), rest])

    def dense(self) -> Array:
        size = self.corner.triangle.size if self.corner else 0
        root = np.diag(np.append(np.zeros(size), self.rest))
        if self.corner:
            root[:size, :size] = self.corner.triangle.dense()
        return root


@dataclass(frozen=True, eq=False)
class Penalty:
    """`diag(diagonal)`, with `weight * corner` added for the first neurons."""

    diagonal: Array  # (neurons,), above zero.
    corner: Triangle | None = None
    weight: float = 1.0
    signs: Array | None = None  # (neurons,): that each coefficient must keep, or 0 if it is free.

    @classmethod
    def plain(cls, width: int) -> "Penalty":
        return cls(np.ones(width))

    @classmethod
    def joined(cls, parts: Sequence["Penalty"]) -> "Penalty":
        """For neurons side by side."""
        diagonal = np.concatenate([part.diagonal for part in parts])
        signs = None
        if any(part.signs is not None for part in parts):
            own = [0 * part.diagonal if part.signs is None else part.signs for part in parts]
            signs = np.concatenate(own)
        if not any(part.corner for part in parts[1:]):
            return cls(diagonal, parts[0].corner, parts[0].weight, signs)
        starts = np.cumsum([0, *(len(part.diagonal) for part in parts)]).tolist()
        blocks = [
            (slice(start, start + part.corner.size), part.weight * part.corner.dense())
            for start, part in zip(starts, parts, strict=False)
            if part.corner
        ]
        corner = np.zeros((blocks[-1][0].stop,) * 2)
        for span, block in blocks:
            corner[span, span] = block
        return cls(diagonal, Triangle.of(corner), 1.0, signs)

    @cached_property
    def is_plain(self) -> bool:
        return self.corner is None and bool((self.diagonal == 1).all())

    def scaled(self, factor: float) -> "Penalty":
        return Penalty(factor * self.diagonal, self.corner, factor * self.weight, self.signs)

    def leading(self, width: int) -> "Penalty":
        """Without the signs, as is the next."""
        corner = self.corner and self.corner.leading(min(width, self.corner.size))
        return Penalty(self.diagonal[:width], corner, self.weight)

    def reordered(self, order: Array) -> "Penalty":
        if self.corner is None:
            return Penalty(self.diagonal[order])
        return Penalty(self.diagonal[order], Triangle.of(self.off_diagonal()).reordered(order))

    def off_diagonal(self) -> Array:
        """The upper triangle of `P - diag(diagonal)`, as (neurons, neurons)."""
        corner = self.weight * self.corner.dense() if self.corner else np.zeros((0, 0))
        return np.pad(corner, (0, len(self.diagonal) - len(corner)))

    def times(self, coef: Array, threads: int) -> Array:
        """`P @ coef`, for (neurons, outputs)."""
        product = self.diagonal[:, None] * coef
        if self.corner and coef.size:
            size = self.corner.size
            product[:size] += self.weight * self.corner.times(coef[:size], threads)
        return np.asarray(product)

    def factor(
        self,
        gram: Triangle,
        alpha: float,
        threads: int,
        *,
        extra_row: Array | None = None,
        dtype: str = "float64",
        known: Factor | None = None,
    ) -> Factor | None:
        """That of `gram + alpha P`. The options are those of `cholesky`."""
        added = (self.corner, alpha * self.weight) if self.corner else None
        shifts = alpha * self.diagonal
        return cholesky(
            gram, shifts, threads, extra_row=extra_row, added=added, dtype=dtype, known=known
        )

    def quick_factor(
        self, gram: Triangle, precision: str, threads: int, extra_row: Array | None = None
    ) -> Factor | None:
        """That of `gram + P`, for sums that were formed in this precision.

        Float32 is tried first only for 16-bit sums, whose own rounding outweighs the factor's.
        """
        factor = partial(self.factor, gram, 1, threads, extra_row=extra_row)
        return (factor(dtype="float32") if precision == "int16" else None) or factor()

    def root(self, threads: int) -> Root:
        if self.corner is None:
            return Root(None, np.sqrt(self.diagonal))
        size, nothing = self.corner.size, Triangle.zeros(self.corner.size)
        shifts, added = self.diagonal[:size], (self.corner, self.weight)
        # Rounding can leave the kernel matrix of near twins just short of positive definite.
        for rounding in _KERNEL_ROUNDING:
            raised = shifts + rounding * size * self.weight
            if factor := cholesky(nothing, raised, threads, added=added):
                return Root(factor, np.sqrt(self.diagonal[size:]))
        raise ValueError("The kernel matrix is not finite. Use scale='auto'.")
