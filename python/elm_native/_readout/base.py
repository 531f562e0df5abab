"""What every way of solving provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._data import TrainingSet
from .._features import Features
from .._linalg import multiply


@dataclass(frozen=True)
class Problem:
    data: TrainingSet
    features: Features
    fit_intercept: bool
    threads: int

    @property
    def is_wide(self) -> bool:
        return self.features.width >= self.data.n_rows


@dataclass(frozen=True)
class Solution(ABC):
    """The readout at one alpha."""

    alpha: float
    accurate: bool  # False where rounding in H'H may have spoilt it.
    rank: int | None

    @abstractmethod
    def coefficients(self) -> tuple[Array, Array]:
        """The coefficients and the intercept."""


class System(ABC):
    """The rows, reduced to a form that can be solved for any alpha."""

    solver: str

    @abstractmethod
    def solve(self, alpha: float) -> Solution | None:
        """None where the factorisation breaks down."""


def intercept_for(coef: Array, centre: Array, threads: int) -> Array:
    """`centre` is that of `[H | T]`: the mean, or zeros without an intercept."""
    hidden, targets = np.split(centre, [len(coef)])
    return targets - multiply(hidden[None], coef, threads)[0]  # type: ignore[no-any-return]
