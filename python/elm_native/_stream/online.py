"""A readout that follows single rows at a cost of L^2 each, for a fixed alpha."""

import math

import numpy as np

from .._base.arrays import Array, aligned_bytes
from .._base.kernels import native
from .._base.linalg import multiply
from .._base.triangle import Factor
from .._readout.equations import Equations
from .._readout.hidden_rows import HiddenRows
from .._readout.tall import penalised_factor

# Under forgetting the penalty decays with the rows, until the recursion is started afresh.
_LEAST_PENALTY_SHARE = 0.5
# Fresh starts also keep rounding errors from building up; removals make larger ones.
_MOST_ROWS, _MOST_REMOVALS = 2**16, 256
FEW_ROWS = 32
# What the calls of a fresh start cost, in the multiply-adds of following rows.
_FRESH_START_WORK = 4_000_000


def packed_roots(lower: Array) -> Array:
    """A lower triangular matrix as the kernel keeps it."""
    step = native.root_padding
    lengths = np.arange(len(lower)) // step * step + step
    roots = aligned_bytes(8 * int(lengths.sum())).view(np.float64)
    roots[:] = np.pad(lower, ((0, 0), (0, -len(lower) % step)))[
        np.arange(lengths[-1]) < lengths[:, None]
    ]
    return roots


class OnlineReadout:
    """A cache: the statistics stay the truth. Unusable once a call fails or returns False."""

    def __init__(
        self,
        factor: Factor,
        projected: Array,
        equations: Equations,
        fit_intercept: bool,
        forgetting: float,
    ) -> None:
        width = len(projected)
        solved = factor.backward(np.hstack([np.eye(width), projected]), equations.threads)
        roots = np.zeros((width + 1, width + 1))
        roots[1:, 1:] = solved[:, :width].T
        # About the mean, the column of ones is orthogonal to all the others.
        roots[0, 0] = 1 / math.sqrt(equations.statistics.weight)
        self._roots, self._scales = packed_roots(roots), np.ones(width + 1)
        self._coef = np.zeros((projected.shape[1], width + 1))
        self._coef[:, 1:] = solved[:, width:].T
        self._centre = equations.centre
        self._one = float(fit_intercept)
        self._forgetting = forgetting
        # Following this many rows costs about as much as a fresh start.
        self._most_rows_at_once = width // 2 + _FRESH_START_WORK // (width + 32) ** 2
        halving = (
            math.log(_LEAST_PENALTY_SHARE) / math.log(forgetting) if forgetting < 1 else math.inf
        )
        self._rows_left = max(min(halving, _MOST_ROWS), math.ceil(width / 8))
        self._removals_left = max(_MOST_REMOVALS, width)

    @classmethod
    def of(
        cls, equations: Equations, alpha: float, fit_intercept: bool, forgetting: float
    ) -> "OnlineReadout | None":
        factor = penalised_factor(equations, alpha)
        return None if factor is None else cls(*factor, equations, fit_intercept, forgetting)

    def follow(self, blocks: list[HiddenRows]) -> bool:
        """False if a fresh start is due, or would be faster."""
        if sum(len(block.hidden) for block in blocks) > self._most_rows_at_once:
            return False
        for hidden, targets, weights, remove, *_ in blocks:
            self._rows_left -= len(hidden)
            self._removals_left -= len(hidden) * remove
            if self._rows_left < 0 or self._removals_left < 0:
                return False
            if not native.follow_rows(
                hidden,
                targets,
                self._centre,
                weights,
                self._one,
                self._forgetting,
                remove,
                self._roots,
                self._scales,
                self._coef,
            ):
                return False
        return True

    def scores(self, hidden: Array, threads: int) -> Array:
        if len(hidden) <= FEW_ROWS:
            scores = np.empty((len(hidden), len(self._coef)))
            native.score_followed(hidden, self._centre, self._coef, scores)
            return scores
        width = hidden.shape[1]
        intercept = self._coef[:, 0] + self._centre[width:]
        return np.asarray(
            multiply(hidden - self._centre[:width], self._coef[:, 1:].T, threads) + intercept
        )
