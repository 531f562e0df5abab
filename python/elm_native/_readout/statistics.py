"""What a readout needs to know of the rows: sums that do not grow with their number."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from .._base.arrays import Array, Workspace
from .._base.checks import check_finite
from .._base.immutable import is_floats
from .._base.kernels import native
from .._base.linalg import column_means
from .._base.triangle import Triangle
from .factor_updates import LEAST_SHARE_LEFT, downdated_factor, factor_of_products, fold_rows
from .hidden_rows import HiddenRows
from .precision import PRECISIONS, highest


@dataclass(eq=False, kw_only=True)
class Statistics(ABC):
    """The weighted mean of `[H | T]`, and H'H and H'T about that mean, in one of two forms.

    `add` and `decay` work in place, on a `copy` where the original must last. The other methods
    leave the original as it is.
    """

    precision: str
    mean: Array  # (neurons + outputs,)
    n_rows: int = 0
    weight: float = 0.0

    @staticmethod
    def empty(n_hidden: int, n_outputs: int, precision: str) -> "Statistics":
        mean = np.zeros(n_hidden + n_outputs)
        if precision == "qr":
            return QrStatistics(mean=mean, factor=np.zeros((n_hidden, len(mean))))
        square, cross = Triangle.zeros(n_hidden), np.zeros((n_hidden, n_outputs))
        return GramStatistics(precision=precision, mean=mean, square=square, cross=cross)

    @property
    @abstractmethod
    def n_hidden(self) -> int: ...

    @property
    def n_outputs(self) -> int:
        return len(self.mean) - self.n_hidden

    @property
    @abstractmethod
    def trace(self) -> float:
        """The trace of the centred H'H."""

    @abstractmethod
    def check_finite(self) -> None: ...

    @abstractmethod
    def copy(self) -> Self: ...

    @abstractmethod
    def in_precision(self, precision: str, threads: int) -> "Statistics":
        """The same sums, to be continued in this precision. Their rounding errors so far remain."""

    @abstractmethod
    def _fold(
        self, rows: HiddenRows, centre: Array, gap: Array, threads: int, workspace: Workspace
    ) -> None:
        """Adds the products of the rows about `centre`, and those of one more row, `gap`."""

    @abstractmethod
    def _combine(self, other: Self, threads: int, *, subtract: bool) -> None:
        """Adds or subtracts the products that `other` holds."""

    @abstractmethod
    def _scale(self, factor: float) -> None: ...

    @abstractmethod
    def _place(self, other: Self, neurons: Array, outputs: Array) -> None:
        """Takes the products of `other`, with its neurons and its outputs at these places."""

    def emptied(self) -> "Statistics":
        return Statistics.empty(self.n_hidden, self.n_outputs, self.precision)

    def add(self, rows: HiddenRows, threads: int, workspace: Workspace) -> None:
        hidden, targets, weights, *_ = rows
        added = len(hidden) if weights is None else float(weights.sum())
        if added == 0:
            return
        centre = np.concatenate(
            [column_means(part, weights, threads) for part in (hidden, targets)]
        )
        check_finite(centre)
        self._fold(rows, centre, self._move_mean(centre, added), threads, workspace)
        self.n_rows += len(hidden) if weights is None else int(np.count_nonzero(weights))

    def decay(self, factor: float) -> None:
        """Multiplies the weight of every row so far."""
        self.weight *= factor
        self._scale(factor)

    def merged(self, other: "Statistics", threads: int) -> "Statistics":
        """The statistics of both sets of rows, in the higher of their precisions."""
        if other.weight == 0:
            return self
        precision = highest(self.precision, other.precision)
        union = self.in_precision(precision, threads).copy()
        union._fold_row(union._move_mean(other.mean, other.weight), threads)
        union._combine(other.in_precision(precision, threads), threads, subtract=False)
        union.n_rows += other.n_rows
        return union

    def without(self, part: "Statistics", threads: int) -> "Statistics":
        """The statistics without the rows of `part`, which must have the same precision."""
        weight = self.weight - part.weight
        if weight <= LEAST_SHARE_LEFT * self.weight:
            return self.emptied()
        mean = self.mean + (self.mean - part.mean) * (part.weight / weight)
        rest, removed = self.copy(), part.copy()
        removed._fold_row(
            (mean - part.mean) * math.sqrt(weight * part.weight / self.weight), threads
        )
        rest._combine(removed, threads, subtract=True)
        rest.n_rows, rest.weight, rest.mean = max(self.n_rows - part.n_rows, 1), weight, mean
        return rest

    def widened(self, neurons: Array, outputs: Array, shape: tuple[int, int]) -> "Statistics":
        """The statistics with `shape` = (neurons, outputs), where the new ones were zero in every
        row. The present ones go to the sorted indices `neurons` and `outputs`."""
        wider = Statistics.empty(*shape, self.precision)
        wider.mean[np.append(neurons, shape[0] + outputs)] = self.mean
        wider._place(self, neurons, outputs)
        return replace(wider, n_rows=self.n_rows, weight=self.weight)

    def _move_mean(self, mean: Array, weight: float) -> Array:
        """Takes in the mean and the weight of more rows. Returns the (neurons + outputs,) row whose
        outer product accounts for the gap between the two means."""
        step, share = mean - self.mean, weight / (self.weight + weight)
        # The scatter of a union is that of its parts plus one row for the gap between their means.
        gap = step * math.sqrt(self.weight * share)
        self.mean += share * step
        self.weight += weight
        return np.asarray(gap)

    def _fold_row(self, row: Array, threads: int) -> None:
        nothing = HiddenRows(
            np.zeros((1, self.n_hidden), np.float32), np.zeros((1, self.n_outputs)), None
        )
        self._fold(nothing, np.zeros(len(row)), row, threads, Workspace())


@dataclass(eq=False, kw_only=True)
class GramStatistics(Statistics):
    """Holds H'H and H'T themselves. Each block's products are computed in `precision`."""

    square: Triangle  # H'H
    cross: Array  # H'T, (neurons, outputs)
    n_known: int = 0  # So many columns of H'H were summed before, and `add` leaves them alone.
    # (2, neurons + outputs): each column's sum of squared rounding errors, and its sum of squares.
    # Only the precision "int16" fills it.
    rounding: Array = field(init=False)

    def __post_init__(self) -> None:
        shaped = is_floats(self.mean, len(self.mean)) and is_floats(
            self.cross, self.n_hidden, self.n_outputs
        )
        if not (shaped and self.precision in PRECISIONS[:-1]):
            raise ValueError("the parts of the statistics do not fit together")
        self.rounding = np.zeros((2, len(self.mean)))

    @property
    def n_hidden(self) -> int:
        return self.square.size

    @property
    def trace(self) -> float:
        return float(self.square.diagonal().sum())

    def check_finite(self) -> None:
        for sums in (self.square.diagonal(), self.cross, self.mean):
            check_finite(sums)

    def copy(self) -> Self:
        copy = replace(
            self, mean=self.mean.copy(), square=self.square.copy(), cross=self.cross.copy()
        )
        copy.rounding = self.rounding.copy()
        return copy

    def in_precision(self, precision: str, threads: int) -> Statistics:
        if precision == self.precision and not self.n_known:
            return self
        if precision != "qr":
            return replace(self, precision=precision, n_known=0)
        factor = factor_of_products(self.square.dense(), self.cross, threads)
        return QrStatistics(mean=self.mean, n_rows=self.n_rows, weight=self.weight, factor=factor)

    def add_uncentred(self, rows: Array, threads: int, workspace: Workspace) -> None:
        """Adds `rows.T @ rows` to `square`, for statistics without outputs."""
        zeros = np.zeros(self.n_hidden)
        self._fold(
            HiddenRows(rows, np.empty((len(rows), 0)), None), zeros, zeros, threads, workspace
        )

    def start_with(self, narrower: "GramStatistics") -> None:
        """Takes H'H of the first neurons from their own statistics, which are of the same rows."""
        self.n_known = self.square.start_with(narrower.square)

    def _fold(
        self, rows: HiddenRows, centre: Array, gap: Array, threads: int, workspace: Workspace
    ) -> None:
        block = rows.hidden, rows.targets, centre, rows.weights
        precision = "float64" if rows.waited else self.precision
        size = native.gram_workspace_bytes(
            len(rows.hidden), self.n_hidden, self.n_outputs, precision
        )
        sums = self.square.blocks, self.cross, self.rounding.ravel()
        native.accumulate_gram(
            *block, gap, precision, self.n_known, workspace.bytes(size), *sums, threads
        )
        if self.precision == "int16":
            # In sorted rows, much of the spread lies between the blocks.
            with np.errstate(over="ignore"):
                self.rounding[1] += np.square(gap)

    def _combine(self, other: Self, threads: int, *, subtract: bool) -> None:
        pairs = (self.square.blocks, other.square.blocks), (self.cross, other.cross)
        for ours, theirs in (*pairs, (self.rounding, other.rounding)):
            (np.subtract if subtract else np.add)(ours, theirs, out=ours)

    def _scale(self, factor: float) -> None:
        for sums in (self.square.blocks, self.cross):
            sums *= factor

    def _place(self, other: Self, neurons: Array, outputs: Array) -> None:
        self.cross[np.ix_(neurons, outputs)] = other.cross
        if other.n_hidden == self.n_hidden:
            self.square = other.square
        else:
            square = np.zeros((self.n_hidden, self.n_hidden))
            square[np.ix_(neurons, neurons)] = other.square.dense()
            self.square = Triangle.of(square)


@dataclass(eq=False, kw_only=True)
class QrStatistics(Statistics):
    """With H = QR, `factor` is `[R | Q'T]`. It does not square the condition number of H."""

    precision: str = "qr"
    factor: Array  # (neurons, neurons + outputs), upper triangular.

    def __post_init__(self) -> None:
        size = len(self.mean)
        if not (
            is_floats(self.mean, size)
            and is_floats(self.factor, self.n_hidden, size)
            and 0 < self.n_hidden < size
        ):
            raise ValueError("the parts of the statistics do not fit together")

    @property
    def n_hidden(self) -> int:
        return len(self.factor)

    @property
    def trace(self) -> float:
        corner = self.factor[:, : self.n_hidden]
        return float(np.einsum("ij,ij", corner, corner))

    def check_finite(self) -> None:
        for sums in (self.factor.diagonal(), self.factor[:, self.n_hidden :], self.mean):
            check_finite(sums)

    def copy(self) -> Self:
        return replace(self, mean=self.mean.copy(), factor=self.factor.copy())

    def in_precision(self, precision: str, threads: int) -> Statistics:
        return self

    def about_zero(self, threads: int) -> Array:
        """The factor of the rows without centring."""
        uncentred = self.copy()
        uncentred._fold_row(self.mean * math.sqrt(self.weight), threads)
        return uncentred.factor

    def _fold(
        self, rows: HiddenRows, centre: Array, gap: Array, threads: int, workspace: Workspace
    ) -> None:
        native.accumulate_qr(
            rows.hidden, rows.targets, centre, rows.weights, gap, self.factor, threads
        )

    def _combine(self, other: Self, threads: int, *, subtract: bool) -> None:
        if subtract:
            self.factor = downdated_factor(self.factor, other.factor, self.n_rows, threads)
        else:
            hidden, targets = np.hsplit(other.factor, [self.n_hidden])
            fold_rows(hidden, targets, self.factor, threads)

    def _scale(self, factor: float) -> None:
        self.factor *= math.sqrt(factor)

    def _place(self, other: Self, neurons: Array, outputs: Array) -> None:
        self.factor[np.ix_(neurons, np.append(neurons, self.n_hidden + outputs))] = other.factor
