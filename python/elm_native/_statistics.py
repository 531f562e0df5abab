"""What a readout needs to know of the rows: sums that do not grow with their number."""

import math

import numpy as np

from ._arrays import Array
from ._kernels import native
from ._linalg import column_means


class Statistics:
    """The weighted mean and the centred scatter of `[H | T]`.

    `matrix` is upper triangular. For the form "qr" it is a factor R of the scatter; otherwise it
    is the scatter itself, each block's share worked in the precision that the form names.
    """

    def __init__(self, n_hidden: int, n_outputs: int, form: str) -> None:
        self.n_hidden = n_hidden
        self.form = form
        self.n_rows = 0
        self.weight = 0.0
        self.mean = np.zeros(n_hidden + n_outputs)
        self.matrix = np.zeros((n_hidden + n_outputs,) * 2)

    def add(
        self, hidden: Array, targets: Array, weights: Array | None, threads: int, n_known: int = 0
    ) -> None:
        """The corner of `matrix` for the first `n_known` neurons is left for the caller to fill."""
        added = len(hidden) if weights is None else float(weights.sum())
        if added == 0:
            return
        centre = np.concatenate(
            [column_means(part, weights, threads) for part in (hidden, targets)]
        )
        check_hidden(centre)
        step, share = centre - self.mean, added / (self.weight + added)
        # The scatter of a union is that of its parts plus one row for the gap between their means.
        gap = step * math.sqrt(self.weight * share)
        self._fold(hidden, targets, centre, weights, gap, self.matrix, threads, n_known)
        self.mean += share * step
        self.weight += added
        self.n_rows += len(hidden) if weights is None else int(np.count_nonzero(weights))

    def merge(self, other: "Statistics", threads: int) -> None:
        """Adds the rows of `other`, which has the same form and some weight."""
        step, share = other.mean - self.mean, other.weight / (self.weight + other.weight)
        gap, zeros = step * math.sqrt(self.weight * share), np.zeros(len(step))
        if self.form == "qr":
            self._fold(
                other.matrix[:, : self.n_hidden],
                other.matrix[:, self.n_hidden :],
                zeros,
                None,
                gap,
                self.matrix,
                threads,
            )
        else:
            self.matrix += other.with_row(gap, threads)
        self.mean += share * step
        self.weight += other.weight
        self.n_rows += other.n_rows

    def decay(self, factor: float) -> None:
        """Multiplies the weight of every row so far."""
        self.weight *= factor
        self.matrix *= math.sqrt(factor) if self.form == "qr" else factor

    def with_row(self, row: Array, threads: int) -> Array:
        """`matrix` with one more row folded in as it is."""
        matrix, zeros = self.matrix.copy(), np.zeros(len(row))
        self._fold(
            zeros[None, : self.n_hidden],
            zeros[None, self.n_hidden :],
            zeros,
            None,
            row,
            matrix,
            threads,
        )
        return matrix

    def scatter(self, centred: bool, threads: int) -> Array:
        """`matrix`, about the mean or about zero."""
        return (
            self.matrix if centred else self.with_row(self.mean * math.sqrt(self.weight), threads)
        )

    def _fold(
        self,
        hidden: Array,
        targets: Array,
        centre: Array,
        weights: Array | None,
        gap: Array,
        matrix: Array,
        threads: int,
        n_known: int = 0,
    ) -> None:
        if self.form == "qr":
            native.accumulate_qr(hidden, targets, centre, weights, gap, matrix, threads)
        else:
            in_float64 = self.form == "float64"
            native.accumulate_gram(
                hidden, targets, centre, weights, gap, in_float64, matrix, threads, n_known
            )


def too_large_error() -> ValueError:
    return ValueError(
        "The hidden layer's outputs, y or the weights are too large to compute with. "
        "Use scale='auto', or bring them to a smaller range."
    )


def check_hidden(summary: Array) -> None:
    """Refuses sums over H that have overflowed."""
    if not np.isfinite(summary).all():
        raise too_large_error()
