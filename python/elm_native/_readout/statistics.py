"""What a readout needs to know of the rows: sums that do not grow with their number."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Array
from .._base.checks import check_finite
from .._base.immutable import is_floats
from .._base.kernels import native
from .._base.linalg import column_means
from .factor_updates import LEAST_SHARE_LEFT, downdated_factor, factor_of_scatter
from .hidden_rows import HiddenRows
from .precision import PRECISIONS, highest


@dataclass(eq=False)
class Statistics:
    """The weighted mean and the centred scatter of `[H | T]`, which has `size` columns.

    `add` and `decay` work in place, on a `copy` where the original must last. The other methods
    leave the original as it is.
    """

    n_hidden: int
    precision: str
    mean: Array  # (size,)
    # (size, size), upper triangular. In the precision "qr" it is a factor R of the scatter.
    # Otherwise it is the scatter itself, with each block's products in that precision.
    matrix: Array
    n_rows: int = 0
    weight: float = 0.0

    def __post_init__(self) -> None:
        size = len(self.mean)
        shaped = is_floats(self.mean, size) and is_floats(self.matrix, size, size)
        if not (shaped and self.precision in PRECISIONS and 0 < self.n_hidden < size):
            raise ValueError("the parts of the statistics do not fit together")

    @classmethod
    def empty(cls, n_hidden: int, n_outputs: int, precision: str) -> "Statistics":
        size = n_hidden + n_outputs
        return cls(n_hidden, precision, np.zeros(size), np.zeros((size, size)))

    @property
    def n_outputs(self) -> int:
        return len(self.mean) - self.n_hidden

    @property
    def trace(self) -> float:
        """Of the centred H'H."""
        corner = self.matrix[: self.n_hidden, : self.n_hidden]
        return float(np.einsum("ij,ij", corner, corner) if self.is_factor else corner.trace())

    @property
    def is_factor(self) -> bool:
        return self.precision == "qr"

    def copy(self) -> "Statistics":
        return replace(self, mean=self.mean.copy(), matrix=self.matrix.copy())

    def emptied(self) -> "Statistics":
        return Statistics.empty(self.n_hidden, self.n_outputs, self.precision)

    def add(self, rows: HiddenRows, threads: int, n_known: int = 0) -> None:
        """The corner of `matrix` for the first `n_known` neurons is left for the caller to fill."""
        hidden, targets, weights, _ = rows
        added = len(hidden) if weights is None else float(weights.sum())
        if added == 0:
            return
        centre = np.concatenate([column_means(part, weights, threads) for part in rows[:2]])
        check_finite(centre)
        gap = self._move_mean(centre, added)
        self._fold(HiddenRows(hidden, targets, weights), centre, gap, self.matrix, threads, n_known)
        self.n_rows += len(hidden) if weights is None else int(np.count_nonzero(weights))

    def decay(self, factor: float) -> None:
        """Multiplies the weight of every row so far."""
        self.weight *= factor
        self.matrix *= math.sqrt(factor) if self.is_factor else factor

    def merged(self, other: "Statistics", threads: int) -> "Statistics":
        """The statistics of both sets of rows, in the higher of their precisions."""
        if other.weight == 0:
            return self
        precision = highest(self.precision, other.precision)
        union = self.in_precision(precision, threads).copy()
        other = other.in_precision(precision, threads)
        gap = union._move_mean(other.mean, other.weight)
        if union.is_factor:
            union._fold(self._split(other.matrix), np.zeros(len(gap)), gap, union.matrix, threads)
        else:
            union.matrix += other._with_row(gap, threads)
        union.n_rows += other.n_rows
        return union

    def without(self, part: "Statistics", threads: int) -> "Statistics":
        """Less some of the rows, whose statistics have the same precision."""
        weight, n_rows = self.weight - part.weight, self.n_rows - part.n_rows
        if weight <= LEAST_SHARE_LEFT * self.weight:
            return self.emptied()
        mean = self.mean + (self.mean - part.mean) * (part.weight / weight)
        gap = (mean - part.mean) * math.sqrt(weight * part.weight / self.weight)
        removed = part._with_row(gap, threads)
        if self.is_factor:
            matrix = downdated_factor(self.matrix, removed, self.n_hidden, self.n_rows, threads)
        else:
            matrix = self.matrix - removed
        return replace(self, n_rows=max(n_rows, 1), weight=weight, mean=mean, matrix=matrix)

    def with_outputs(self, places: Array, n_outputs: int) -> "Statistics":
        """Moves the outputs to `places`, which rise. The new ones have been zero in every row."""
        kept = np.append(np.arange(self.n_hidden), self.n_hidden + places)
        wider = Statistics.empty(self.n_hidden, n_outputs, self.precision)
        wider.mean[kept], wider.matrix[np.ix_(kept, kept)] = self.mean, self.matrix
        return replace(self, mean=wider.mean, matrix=wider.matrix)

    def in_precision(self, precision: str, threads: int) -> "Statistics":
        """A higher precision keeps the rounding errors made so far, and adds no more."""
        if precision != "qr" or self.is_factor:
            return replace(self, precision=precision)
        factor = factor_of_scatter(self.matrix, self.n_hidden, threads)
        return replace(self, precision=precision, matrix=factor)

    def scatter(self, centred: bool, threads: int) -> Array:
        """`matrix`, about the mean or about zero."""
        return (
            self.matrix if centred else self._with_row(self.mean * math.sqrt(self.weight), threads)
        )

    def _move_mean(self, mean: Array, weight: float) -> Array:
        """Takes in the mean and the weight of more rows, and returns the row for the gap."""
        step, share = mean - self.mean, weight / (self.weight + weight)
        # The scatter of a union is that of its parts plus one row for the gap between their means.
        gap = step * math.sqrt(self.weight * share)
        self.mean += share * step
        self.weight += weight
        return np.asarray(gap)

    def _split(self, rows: Array) -> HiddenRows:
        return HiddenRows(rows[:, : self.n_hidden], rows[:, self.n_hidden :], None)

    def _with_row(self, row: Array, threads: int) -> Array:
        """`matrix` with one more row folded in as it is."""
        matrix, zeros = self.matrix.copy(), np.zeros(len(row))
        self._fold(self._split(zeros[None]), zeros, row, matrix, threads)
        return matrix

    def _fold(
        self,
        rows: HiddenRows,
        centre: Array,
        gap: Array,
        matrix: Array,
        threads: int,
        n_known: int = 0,
    ) -> None:
        block = rows.hidden, rows.targets, centre, rows.weights
        if self.is_factor:
            native.accumulate_qr(*block, gap, matrix, threads)
        else:
            in_float64 = self.precision == "float64"
            native.accumulate_gram(*block, gap, in_float64, matrix, threads, n_known)
