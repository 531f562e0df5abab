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

# Under forgetting the penalty decays with the rows. The recursion restarts at this share of alpha.
_LEAST_PENALTY_SHARE = 0.5
# Restarts also keep rounding errors from building up. A removal adds more error than a new row.
_MOST_ROWS, _MOST_REMOVALS = 2**16, 256
# Up to this many rows are scored on one thread, since calls then cost more than arithmetic.
FEW_ROWS = 32
# The fixed cost of a restart in multiply-adds, and that of following a row as so many more neurons.
_RESTART_WORK, _ROW_OVERHEAD = 4_000_000, 32


def packed_roots(lower: Array) -> Array:
    """Packs an (n, n) lower triangular matrix for the kernel: row after row, each padded with zeros
    to a multiple of `native.root_padding`."""
    step = native.root_padding
    lengths = np.arange(len(lower)) // step * step + step
    roots = aligned_bytes(8 * int(lengths.sum())).view(np.float64)
    roots[:] = np.pad(lower, ((0, 0), (0, -len(lower) % step)))[
        np.arange(lengths[-1]) < lengths[:, None]
    ]
    return roots


class OnlineReadout:
    """Recursive least squares, started from a factor of the statistics.

    It is only a cache, and can always be made again from them. It must be dropped once a call has
    failed or returned False.
    """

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
        self._constant_input = float(fit_intercept)
        self._forgetting = forgetting
        # Following this many rows costs about as much as a restart.
        self._most_rows_at_once = width // 2 + _RESTART_WORK // (width + _ROW_OVERHEAD) ** 2
        rows_to_least_penalty = (
            math.log(_LEAST_PENALTY_SHARE) / math.log(forgetting) if forgetting < 1 else math.inf
        )
        self._rows_left = max(min(rows_to_least_penalty, _MOST_ROWS), math.ceil(width / 8))
        self._removals_left = max(_MOST_REMOVALS, width)

    @classmethod
    def of(
        cls, equations: Equations, alpha: float, fit_intercept: bool, forgetting: float
    ) -> "OnlineReadout | None":
        factor = penalised_factor(equations, alpha)
        return None if factor is None else cls(*factor, equations, fit_intercept, forgetting)

    def follow(self, blocks: list[HiddenRows]) -> bool:
        """Learns the blocks. Returns False if a restart is due, or would be faster."""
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
                self._constant_input,
                self._forgetting,
                remove,
                self._roots,
                self._scales,
                self._coef,
            ):
                return False
        return True

    def scores(self, hidden: Array, threads: int) -> Array:
        """The (rows, outputs) scores of a (rows, neurons) H."""
        if len(hidden) <= FEW_ROWS:
            scores = np.empty((len(hidden), len(self._coef)))
            native.score_followed(hidden, self._centre, self._coef, scores)
            return scores
        width = hidden.shape[1]
        intercept = self._coef[:, 0] + self._centre[width:]
        return np.asarray(
            multiply(hidden - self._centre[:width], self._coef[:, 1:].T, threads) + intercept
        )
