"""Choosing alpha by leave-one-out error."""

import math

import numpy as np

from .._arrays import Array
from .._progress import Progress
from .base import Problem, Solution, System, Trust

# The automatic grid is in half decades. Its start and ends are decades of the trace of H'H.
_START, _LOWEST, _HIGHEST = -5, -16, 2
# A smaller alpha must lower the error by this share: on a plateau, the larger one is safer.
_WORTHWHILE_STEP = 1e-3
# In standard deviations of the targets, beyond the miss of predicting their mean.
_WILD_MISS = 4
_USUAL_TRIALS = 7


class Path:
    """The alphas tried on one system, and the best of their solutions."""

    def __init__(self, system: System, problem: Problem, progress: Progress) -> None:
        self._system, self._progress = system, progress
        self._weights = problem.sample_weights
        self._targets = problem.data.targets.block(problem.sample)
        self._units = _output_units(self._targets, problem.data.targets.coding.task)
        self._largest_miss: Array | float = math.inf
        self.errors: dict[float, float] = {}
        self.best: Solution | None = None
        # Whether an alpha that might be best could not be solved accurately.
        self.limited = False

    def _error(self, solution: Solution) -> float:
        """The weighted mean square of the sample's residuals, over the variance of its targets."""
        with np.errstate(over="ignore"):
            misses = np.minimum(np.abs(solution.residuals) / self._units, self._largest_miss)
            squares = np.square(misses).mean(axis=1)
        if np.isnan(squares).any():
            return math.inf
        return float(np.average(squares, weights=self._weights))

    def _try(self, alpha: float, least: Trust) -> float | None:
        """The error at this alpha, or None if there is no solution good enough."""
        if alpha not in self.errors:
            solution = self._system.solve(alpha)
            if solution is None or solution.trust < least:
                return None
            self.errors[alpha] = self._error(solution)
            if self.best is None or self.errors[alpha] < self.errors[self.best.alpha]:
                self.best = solution
            self.limited |= solution.trust == Trust.SPOILT
            self._progress.reach(len(self.errors) / (len(self.errors) + _USUAL_TRIALS / 2))
        return self.errors[alpha]

    def try_each(self, alphas: tuple[float, ...]) -> None:
        for alpha in sorted(alphas, reverse=True):
            self.limited |= self._try(alpha, Trust.SPOILT) is None
        self.limited |= self.best is None or self.best.trust < Trust.ACCURATE

    def search(self, hint: float | None, steep_fall: float) -> None:
        """Walks downhill by decades from a guess, then tries the half decades on either side.

        `hint` is a guess at the best alpha over the trace. If the last accurate decade lowered
        the error by the share `steep_fall`, the search counts as limited.
        """
        # A wild prediction for one outlying row must not decide alpha for all the others.
        deviations = np.abs(self._targets - self._targets.mean(axis=0)) / self._units
        self._largest_miss = deviations + _WILD_MISS
        trace = self._system.trace if self._system.trace > 1e-290 else 1.0
        anchor = round(2 * math.log10(trace))
        lowest, highest = anchor + 2 * _LOWEST, anchor + 2 * _HIGHEST
        step = anchor + (2 * _START if hint is None else round(2 * math.log10(hint)))

        def error(at: int) -> float:
            found = self._try(10 ** (at / 2), Trust.USABLE) if lowest <= at <= highest else None
            return math.nan if found is None else found

        while math.isnan(error(step)) and step < highest:
            step += 2
        start = step
        while error(step + 2) <= error(step):
            step += 2
        if error(step) >= (1 - _WORTHWHILE_STEP) * error(start):
            step = start
            while (below := error(step - 2)) < (1 - _WORTHWHILE_STEP) * error(step):
                step -= 2
            falling = error(step) < (1 - steep_fall) * error(step + 2)
            self.limited = math.isnan(below) and step - 2 >= lowest and falling
        if self.best is not None:
            step = round(2 * math.log10(self.best.alpha))
            if not error(step - 1) < error(step):
                error(step + 1)


def _output_units(targets: Array, task: str) -> Array:
    """A regression's outputs count alike whatever their units; classes share one unit."""
    sizes = np.abs(targets).max(axis=0)
    sizes[sizes == 0] = 1
    variances = (targets / sizes).var(axis=0)
    if task != "regression":
        variances[:] = variances.mean()
    return np.asarray(sizes * np.sqrt(np.where(variances > 0, variances, 1)))
