"""What every way of solving provides."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._arrays import Array
from .._data import TrainingSet
from .._features import Features
from .._linalg import EPSILON, Svd, multiply, truncated_svd
from .._progress import Progress
from .._statistics import Statistics

# A row that the fit is bound to pass through says nothing about new rows.
_LEAST_SLACK = 1e-9


@dataclass(frozen=True)
class Problem:
    data: TrainingSet
    features: Features
    fit_intercept: bool
    sample: Array  # The rows, all with weight, that are left out one at a time.
    threads: int
    progress: Progress = field(default_factory=Progress)
    nested: bool = False  # Whether the readouts of the first neurons are wanted too.
    narrower: "Nested | None" = None  # Work already done on the first neurons.

    @property
    def is_wide(self) -> bool:
        return self.features.width >= self.data.n_rows and not (self.nested or self.data.augment)

    @property
    def sample_weights(self) -> Array:
        weights = self.data.weights_of(self.sample)
        return np.ones(len(self.sample)) if weights is None else weights


class Trust(enum.IntEnum):
    """How much rounding in H'H may have changed a solution."""

    SPOILT = 0
    USABLE = 1  # Far less than the data's own noise does: enough for an automatic alpha.
    ACCURATE = 2


@dataclass(frozen=True)
class Solution:
    """The readout at one alpha."""

    alpha: float
    trust: Trust
    # For each row of the sample, its target less the score of a fit without it; NaN if unknown.
    residuals: Array
    # Gives the coefficients and the intercept, which may take another pass over the rows.
    coefficients: Callable[[], tuple[Array, Array]]
    rank: int | None = None
    nested: "Nested | None" = None


@dataclass(frozen=True)
class Nested:
    """What a solution keeps in order to solve for fewer neurons, or to be extended to more."""

    prefixes: Callable[[Sequence[int]], list[Solution]]
    statistics: Statistics
    alpha: float
    factor: Array | None


class System(ABC):
    """The rows, reduced to a form that can be solved for any alpha."""

    solver: str
    notes: tuple[str, ...] = ()
    reduced: Any = None  # What a tall system was made from.
    trace: float  # Of the centred H'H: the scale of useful alphas.

    @abstractmethod
    def solve(self, alpha: float) -> Solution | None:
        """None where the factorisation breaks down."""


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
    """Leave-one-out residuals, from those of the full fit and `1 - leverage`."""
    return residuals / np.where(slack > _LEAST_SLACK, slack, np.nan)[:, None]


def left_out_with_copies(residuals: Array, slack: Array) -> Array:
    """The same for the first row of each group, with the whole group left out.

    `slack` is groups x size x size: the identity less the group's block of the hat matrix.
    """
    values, vectors = np.linalg.eigh(slack)
    inverse_values = 1 / np.where(values > _LEAST_SLACK, values, np.nan)
    first_rows = np.einsum("gk,gjk->gj", vectors[:, 0] * inverse_values, vectors)
    return np.asarray(
        np.einsum("gj,gjt->gt", first_rows, residuals.reshape(*values.shape, residuals.shape[1]))
    )
