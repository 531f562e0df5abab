"""Choosing alpha by leave-one-out error."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.progress import Progress
from .loss import SQUARED, Loss
from .precision import Accuracy
from .problem import EarlierAlpha, Problem, System
from .solution import Solution

_USUAL_TRIALS = 7


@dataclass(frozen=True)
class Criterion:
    """The weighted mean deviance of left-out scores, over that of a constant on those rows."""

    targets: Array  # (rows, outputs)
    weights: Array  # (rows,)
    task: str
    loss: Loss
    # Whether to cap a wild residual, so that one outlying row cannot decide for all the others.
    robust: bool = True

    @classmethod
    def of(cls, problem: Problem, *, robust: bool = True) -> "Criterion":
        held_out = problem.held_out
        return cls(held_out.targets, held_out.weights, problem.coding.task, problem.loss, robust)

    @cached_property
    def _deviations(self) -> tuple[Array, Array]:
        """The centred (outputs, rows) targets in their units, and those (outputs,) units.

        A regression's outputs count alike whatever their units; classes share one unit.
        """
        deviations = self.targets.T.copy()
        sizes = (
            np.abs(deviations).max(axis=1, keepdims=True)
            if self.task == "regression"
            else np.ones((1, 1))
        )
        sizes[sizes == 0] = 1
        deviations /= sizes
        deviations -= deviations.mean(axis=1, keepdims=True)
        variances = np.einsum("ij,ij->i", deviations, deviations)[:, None] / len(self.targets)
        if self.task != "regression":
            variances[:] = variances.mean()
        spreads = np.sqrt(np.where(variances > 0, variances, 1))
        deviations /= spreads
        return deviations, (sizes * spreads).ravel()

    @property
    def units(self) -> Array:
        """(outputs,)"""
        return self._deviations[1]

    @staticmethod
    def caps_for(deviations: Array) -> Array:
        """The largest residuals that count, for centred targets in `units`."""
        return np.asarray(np.abs(deviations, order="C") + rules.Alpha.WILD_RESIDUAL)

    @cached_property
    def _caps(self) -> Array:
        return self.caps_for(self._deviations[0].T)

    @np.errstate(over="ignore", invalid="ignore")
    def deviance(self, scores: Array) -> float:
        deviances = self.loss.terms(self.targets, scores).deviances
        return float(np.average(deviances, weights=self.weights))

    @cached_property
    def _null_deviance(self) -> float:
        constant = self.loss.scores_of(np.average(self.targets, axis=0, weights=self.weights))
        return max(self.deviance(np.broadcast_to(constant, self.targets.shape)), 1e-300)

    def error(self, scores: Array) -> float:
        if len(self.targets) == 0:
            return math.inf
        if self.loss is not SQUARED:
            error = self.deviance(scores) / self._null_deviance
            return math.inf if math.isnan(error) else error
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = (self.targets - scores) / self.units
            if self.robust:
                np.minimum(np.abs(sizes, out=sizes), self._caps, out=sizes)
            total = float((np.einsum("ij,ij->i", sizes, sizes) * self.weights).sum())
        return (
            math.inf if math.isnan(total) else total / float(self.weights.sum()) / len(self.units)
        )


class AlphaSearch:
    """The alphas tried on one system, and the best of their solutions."""

    def __init__(self, system: System, criterion: Criterion, progress: Progress) -> None:
        self._system, self._criterion, self._progress = system, criterion, progress
        self.errors: dict[float, float] = {}
        self.best: Solution | None = None
        # Whether an alpha that might be best could not be solved accurately.
        self.limited = False

    def _try(self, alpha: float, least: Accuracy) -> float | None:
        """The error at this alpha, or None if there is no solution good enough."""
        if alpha not in self.errors:
            solution = self._system.solve(alpha)
            if solution is None or solution.accuracy < least:
                return None
            self.errors[alpha] = self._criterion.error(solution.scores())
            if self.best is None or self.errors[alpha] < self.errors[self.best.alpha]:
                self.best = solution
            self.limited |= solution.accuracy == Accuracy.POOR
            self._progress.reach(len(self.errors) / (len(self.errors) + _USUAL_TRIALS / 2))
        return self.errors[alpha]

    def try_each(self, alphas: tuple[float, ...]) -> None:
        """A single alpha needs no judging, so it leaves `errors` empty."""
        if len(alphas) == 1:
            self.best = self._system.solve(alphas[0])
        else:
            for alpha in sorted(alphas, reverse=True):
                self.limited |= self._try(alpha, Accuracy.POOR) is None
        self.limited |= self.best is None or self.best.accuracy < Accuracy.ACCURATE

    def choose(self, hint: float | None, earlier: EarlierAlpha | None, steep_fall: float) -> None:
        """Searches for alpha. That of an earlier fit on the features stays unless it is beaten."""
        if earlier is None or self._try(earlier.alpha, Accuracy.USABLE) is None:
            self._walk(hint, 0, steep_fall)
            return
        kept, trace = self.best, max(self._system.trace, 1e-290)
        self._walk(earlier.alpha / trace, earlier.alpha if earlier.is_least else 0, steep_fall)
        gain = rules.Alpha.EVIDENCE_TO_CHANGE / max(len(self._criterion.targets), 1)
        if not min(self.errors.values()) < math.exp(-gain) * self.errors[earlier.alpha]:
            self.best, self.limited = kept, False

    def _walk(self, hint: float | None, least: float, steep_fall: float) -> None:
        """Walks downhill by decades from a guess, then tries the half decades on either side.

        `hint` is a guess at the best alpha over the trace, and no alpha below `least` is tried. If
        the last accurate decade lowered the error by the share `steep_fall`, the search counts as
        limited.
        """
        trace = self._system.trace if self._system.trace > 1e-290 else 1.0
        anchor = round(2 * math.log10(trace))
        lowest, highest = anchor + 2 * rules.Alpha.LOWEST, anchor + 2 * rules.Alpha.HIGHEST
        lowest = max(lowest, math.ceil(2 * math.log10(least))) if least else lowest
        step = anchor + (
            round(2 * math.log10(hint))
            if hint and hint < rules.Alpha.USELESS_HINT
            else 2 * rules.Alpha.START
        )

        def error(at: int) -> float:
            found = self._try(10 ** (at / 2), Accuracy.USABLE) if lowest <= at <= highest else None
            return math.nan if found is None else found

        while math.isnan(error(step)) and step < highest:
            step += 2
        start = step
        while error(step + 2) <= error(step):
            step += 2
        if error(step) >= (1 - rules.Alpha.WORTHWHILE_STEP) * error(start):
            step = start
            while (below := error(step - 2)) < (1 - rules.Alpha.WORTHWHILE_STEP) * error(step):
                step -= 2
            falling = error(step) < (1 - steep_fall) * error(step + 2)
            self.limited = math.isnan(below) and step - 2 >= lowest and falling
        if self.best is not None:
            step = round(2 * math.log10(self.best.alpha))
            if not error(step - 1) < error(step):
                error(step + 1)
