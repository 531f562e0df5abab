"""A readout that follows single rows at a cost of L^2 each, for a fixed alpha."""

import math

import numpy as np

from .._arrays import Array, empty_block
from .._kernels import native
from .._linalg import multiply
from .._readout.reduced import Reduced
from .._readout.tall import penalised_factor
from .engine import Block

# Under forgetting the penalty decays with the rows, until the factor is made afresh.
_LEAST_PENALTY_SHARE = 0.5
_ROWS_BETWEEN_REMOVAL_REFRESHES = 256


def rows_worth_a_refresh(width: int) -> int:
    """Rotating in this many rows costs about as much as a new factorisation."""
    return math.ceil(width / 16)


class OnlineReadout:
    """A cache: the totals stay the truth. Spoilt if a call fails or returns False."""

    def __init__(
        self, factor: Array, reduced: Reduced, fit_intercept: bool, forgetting: float
    ) -> None:
        width = len(factor)
        self._factor = empty_block(width + 1, factor.shape[1] + 1, np.float64)
        self._factor[0], self._factor[:, 0], self._factor[1:, 1:] = 0, 0, factor
        # About the mean, the column of ones is orthogonal to all the others.
        self._factor[0, 0] = math.sqrt(reduced.statistics.weight)
        self._centre, self._one, self._forgetting = reduced.centre, float(fit_intercept), forgetting
        self._solution = np.empty((factor.shape[1] - width, width + 1))
        self._rows_left = math.inf
        if forgetting < 1:
            halving = math.log(_LEAST_PENALTY_SHARE) / math.log(forgetting)
            self._rows_left = max(halving, rows_worth_a_refresh(width))
        self._removals_left = max(_ROWS_BETWEEN_REMOVAL_REFRESHES, width)
        self.follow([])

    @classmethod
    def of(
        cls, reduced: Reduced, alpha: float, fit_intercept: bool, forgetting: float
    ) -> "OnlineReadout | None":
        factor = penalised_factor(reduced, alpha)
        return None if factor is None else cls(factor, reduced, fit_intercept, forgetting)

    def follow(self, blocks: list[Block]) -> bool:
        """False if the factor should be made afresh instead."""
        for hidden, targets, weights, remove in blocks:
            self._rows_left -= len(hidden)
            self._removals_left -= len(hidden) * remove
            if self._rows_left < 0 or self._removals_left < 0:
                return False
            if not native.rotate_rows(
                hidden,
                targets,
                self._centre,
                weights,
                self._one,
                self._forgetting,
                remove,
                self._factor,
            ):
                return False
        native.solve_rotated(self._factor, self._solution)
        return True

    def scores(self, hidden: Array, threads: int) -> Array:
        width = hidden.shape[1]
        scores = multiply(hidden - self._centre[:width], self._solution[:, 1:].T, threads)
        scores += self._solution[:, 0] + self._centre[width:]
        return scores
