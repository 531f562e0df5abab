"""Products with the outputs H of some neurons on one block of rows, in both directions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from .._base.arrays import Array
from .._base.kernels import native
from .._base.linalg import multiply

_FEW_OUTPUTS = 4  # With more, packing the operands pays.


class Products(ABC):
    """Sparse neurons give these without ever writing H."""

    @abstractmethod
    def add_scores(self, coef: Array, out: Array) -> None:
        """Adds H times (neurons, n) coefficients to (rows, n)."""

    def add_sums(self, values: Array, out: Array, *, squares: bool = False) -> None:
        """Adds H' times (rows, n) values to (neurons, n). With `squares`, the last column uses the
        squares of H's entries."""
        raise NotImplementedError


@dataclass(frozen=True)
class DenseProducts(Products):
    hidden: Array  # (rows, neurons)
    threads: int

    def add_scores(self, coef: Array, out: Array) -> None:
        if coef.shape[1] > _FEW_OUTPUTS:
            out += multiply(self.hidden, coef, self.threads)
        else:
            native.add_scores(self.hidden, coef, out, self.threads)

    def add_sums(self, values: Array, out: Array, *, squares: bool = False) -> None:
        native.add_sums(self.hidden, values, squares, out, self.threads)


@dataclass(frozen=True)
class JoinedProducts(Products):
    """Of neurons side by side, each part with its span of them."""

    parts: list[tuple[Products, slice]]

    def add_scores(self, coef: Array, out: Array) -> None:
        for part, span in self.parts:
            part.add_scores(coef[span], out)

    def add_sums(self, values: Array, out: Array, *, squares: bool = False) -> None:
        for part, span in self.parts:
            part.add_sums(values, out[span], squares=squares)
