"""What every way of solving provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array
from .._base.linalg import EPSILON, Svd, multiply, truncated_svd
from .._base.triangle import Factor
from .precision import Accuracy
from .statistics import Statistics

# A row that the fit is bound to pass through says nothing about new rows.
_LEAST_SLACK = 1e-9


@dataclass(frozen=True)
class Solution:
    """The readout at one alpha."""

    alpha: float
    accuracy: Accuracy
    # Gives (held-out rows, outputs): the score that a fit without each row gives it, or NaN.
    scores: Callable[[], Array]
    # The (neurons, outputs) coefficients and the (outputs,) intercept, which may take another pass.
    coefficients: Callable[[], tuple[Array, Array]]
    rank: int | None = None
    nested: "Nested | None" = None
    # From the reweighting loop: sums whose ridge solution is this one, for a stream to go on from.
    sums: Callable[[], Statistics] | None = None


@dataclass(frozen=True)
class Nested:
    """What a solution keeps in order to solve for fewer neurons, or to be extended to more."""

    prefixes: Callable[[Sequence[int]], list[Solution]]
    statistics: Statistics | None  # None if the widths share no sums.
    alpha: float
    factor: Factor | None


def with_intercept(coef: Array, centre: Array, threads: int) -> tuple[Array, Array]:
    """`centre` is that of `[H | T]`: the mean, or zeros without an intercept."""
    hidden, targets = centre[: len(coef)], centre[len(coef) :]
    return coef, targets - multiply(hidden[None], coef, threads)[0]


def ridge_svd(matrix: Array) -> Svd:
    """Without the singular values that are rounding errors of the decomposition itself."""
    return truncated_svd(matrix, 4 * EPSILON)


def rank_at(svd: Svd, alpha: float, size: int) -> int:
    """How many singular values take part. A penalty makes the cut-off of `lstsq` needless."""
    rtol = size * EPSILON
    return len(svd.values) if alpha > (rtol * svd.values[:1].sum()) ** 2 else svd.rank(rtol)


def left_out(residuals: Array, slack: Array) -> Array:
    """Leave-one-out residuals, from the fit's (rows, outputs) ones and `slack = 1 - leverage`."""
    return residuals / np.where(slack > _LEAST_SLACK, slack, np.nan)[:, None]


def left_out_with_copies(residuals: Array, slack: Array) -> Array:
    """The same for a row that is left out together with its altered copies.

    `slack` is (rows, versions, versions): the identity less their block of the hat matrix.
    """
    values, vectors = np.linalg.eigh(slack)
    inverse_values = 1 / np.where(values > _LEAST_SLACK, values, np.nan)
    first_rows = np.einsum("gk,gjk->gj", vectors[:, 0] * inverse_values, vectors)
    return np.asarray(
        np.einsum("gj,gjt->gt", first_rows, residuals.reshape(*values.shape, residuals.shape[1]))
    )
