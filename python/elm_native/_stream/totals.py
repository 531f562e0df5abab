"""Statistics at rest, and the ways to combine them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from .._kernels import native
from .._linalg import EPSILON, multiply, truncated_svd
from .._state import Saveable, is_floats
from .._statistics import Statistics

FORMS = ("float32", "float64", "qr")  # Each more accurate than the one before.
# A direction that keeps less of its weight than this has been removed altogether.
_LEAST_SHARE_LEFT = 1e-9


@dataclass(frozen=True, eq=False)
class Totals(Saveable, kind="totals"):
    """An immutable `Statistics`."""

    n_hidden: int
    form: str
    n_rows: int
    weight: float
    mean: Array
    matrix: Array

    def _is_consistent(self) -> bool:
        size = len(self.mean)
        shaped = is_floats(self.mean, size) and is_floats(self.matrix, size, size)
        return shaped and self.form in FORMS and 0 < self.n_hidden < size

    @classmethod
    def of(cls, statistics: Statistics) -> "Totals":
        return cls(**vars(statistics))

    def statistics(self, *, writable: bool) -> Statistics:
        statistics = Statistics(0, 0, self.form)
        vars(statistics).update(vars(self))
        if writable:
            statistics.mean, statistics.matrix = self.mean.copy(), self.matrix.copy()
        return statistics

    @property
    def trace(self) -> float:
        """Of the scatter of H, in the forms that hold it."""
        return float(self.matrix.diagonal()[: self.n_hidden].sum())

    def emptied(self) -> "Totals":
        return Totals.of(Statistics(self.n_hidden, len(self.mean) - self.n_hidden, self.form))

    def with_outputs(self, places: Array, n_outputs: int) -> "Totals":
        """Moves the outputs to `places`, which rise. The new ones have been zero in every row."""
        kept = np.append(np.arange(self.n_hidden), self.n_hidden + places)
        wider = Statistics(self.n_hidden, n_outputs, self.form)
        wider.mean[kept], wider.matrix[np.ix_(kept, kept)] = self.mean, self.matrix
        return replace(self, mean=wider.mean, matrix=wider.matrix)

    def in_form(self, form: str, threads: int) -> "Totals":
        """A more accurate form, which keeps the rounding errors made so far and adds no more."""
        if form != "qr" or self.form == "qr":
            return replace(self, form=form)
        upper, cross = np.hsplit(self.matrix[: self.n_hidden], [self.n_hidden])
        square = upper + np.triu(upper, 1).T
        rows = _root(square, cross, 4 * EPSILON * float(square.diagonal().max()), threads)
        return replace(self, form=form, matrix=_factor_of(*rows, threads))

    def merged(self, other: "Totals", threads: int) -> "Totals":
        if other.weight == 0:
            return self
        form = max(self.form, other.form, key=FORMS.index)
        statistics = self.in_form(form, threads).statistics(writable=True)
        statistics.merge(other.in_form(form, threads).statistics(writable=False), threads)
        return Totals.of(statistics)

    def less(self, part: "Totals", threads: int) -> "Totals":
        """Without some of the rows, whose totals have the same form."""
        weight, n_rows = self.weight - part.weight, self.n_rows - part.n_rows
        if weight <= _LEAST_SHARE_LEFT * self.weight:
            return self.emptied()
        mean = self.mean + (self.mean - part.mean) * (part.weight / weight)
        gap = (mean - part.mean) * math.sqrt(weight * part.weight / self.weight)
        removed = part.statistics(writable=False).with_row(gap, threads)
        matrix = self._downdated(removed, threads) if self.form == "qr" else self.matrix - removed
        return replace(self, n_rows=max(n_rows, 1), weight=weight, mean=mean, matrix=matrix)

    def _downdated(self, removed: Array, threads: int) -> Array:
        """Subtracts in coordinates where H is orthonormal, which does not square its condition."""
        width = self.n_hidden
        svd = truncated_svd(self.matrix[:width, :width], max(self.n_rows, width) * EPSILON)
        if len(svd.values) == 0:
            return np.zeros_like(self.matrix)
        gone = multiply(removed[:, :width], svd.right, threads) / svd.values
        square = np.eye(len(svd.values)) - multiply(gone.T, gone, threads)
        cross = multiply(svd.left.T, self.matrix[:width, width:], threads)
        cross -= multiply(gone.T, removed[:, width:], threads)
        rows, targets = _root(square, cross, _LEAST_SHARE_LEFT, threads)
        return _factor_of(multiply(rows * svd.values, svd.right.T, threads), targets, threads)


def _root(square: Array, cross: Array, least: float, threads: int) -> tuple[Array, Array]:
    """Rows H and T with `H'H == square` and `H'T == cross`, less the eigenvalues up to `least`."""
    svd = truncated_svd(square, 4 * EPSILON)
    kept = svd.values * np.einsum("ij,ij->j", svd.left, svd.right) > least
    roots, basis = np.sqrt(svd.values[kept])[:, None], svd.right[:, kept].T
    return roots * basis, multiply(basis, cross, threads) / roots


def _factor_of(hidden: Array, targets: Array, threads: int) -> Array:
    size = hidden.shape[1] + targets.shape[1]
    factor, zeros = np.zeros((size, size)), np.zeros(size)
    if len(hidden):
        native.accumulate_qr(hidden, targets, zeros, None, zeros, factor, threads)
    return factor
