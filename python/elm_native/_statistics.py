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

    def scatter(self, centred: bool, threads: int) -> Array:
        """`matrix`, about the mean or about zero."""
        if centred:
            return self.matrix
        matrix = self.matrix.copy()
        hidden, targets = np.split(self.mean[None], [self.n_hidden], axis=1)
        gap = self.mean * math.sqrt(self.weight)
        self._fold(hidden, targets, self.mean, None, gap, matrix, threads)
        return matrix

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


def check_hidden(summary: Array) -> None:
    """Refuses sums over H that have overflowed."""
    if not np.isfinite(summary).all():
        raise ValueError(
            "The hidden layer's outputs, y or the weights are too large to compute with. "
            "Use scale='auto', or bring them to a smaller range."
        )
