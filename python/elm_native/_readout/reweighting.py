"""The reweighting loop: Newton's method on a fixed layer, for any loss and any signs.

H'H under the curvatures of the loss comes from a sample, and is formed anew only when those have
changed much. The gradient comes from all rows, and L-BFGS makes up for what that H'H gets wrong.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.checks import check_finite, too_large_error
from .._base.linalg import multiply
from .._base.penalty import Penalty
from .._base.triangle import Factor
from .deviance import Deviance, Point
from .precision import rounding_bound
from .signs import signs_by_output, with_signs
from .statistics import GramStatistics

_MEMORY, _MOST_HALVINGS, _ENOUGH_FALL = 20, 12, 1e-4
# Outputs whose curvatures are within this factor of each other share a factorisation.
_LEVEL_RATIO, _MOST_LEVELS = 4, 6


class Hessian:
    """An approximation of half the Hessian of the deviance plus the penalty."""

    def __init__(self, sums: GramStatistics, point: Point, loop: "Reweighting") -> None:
        self.sums, self.curvatures, self._loop = sums, point.weighted_curvatures, loop
        self.centre = sums.mean[: sums.n_hidden]
        sampled = sums.square.diagonal() + sums.weight * np.square(self.centre)
        # A neuron that is rare in the sample would step too far, so it gets its true size.
        is_rare = point.squares > rules.Large.RARE_IN_SAMPLE * sampled
        sums.square.add_to_diagonal(np.where(is_rare, point.squares - sampled, 0))
        powers = np.rint(np.log(np.maximum(point.levels, 1e-30)) / np.log(_LEVEL_RATIO))
        self._levels = float(_LEVEL_RATIO) ** np.maximum(powers, 1 - _MOST_LEVELS)
        self._factors: tuple[Penalty, dict[float, Factor]] | None = None

    def _factor(self, penalty: Penalty) -> Factor:
        """Rounding, or an alpha of zero, may leave the matrix singular. A floor outweighs that."""
        sums, threads = self.sums, self._loop.deviance.threads
        extra_row = None if self._loop.fit_intercept else self.centre * np.sqrt(sums.weight)
        sizes = sums.square.diagonal() + sums.weight * np.square(self.centre)
        sizes += penalty.weight * (penalty.corner is not None) + 1e-300
        is_exact = sums.precision == "float64"
        bound = rounding_bound("float64" if is_exact else "float32", len(sizes)) * sizes.max()
        for floor in (sizes * (1e-13 if is_exact else 1e-7) + 1e-6 * bound, bound):
            raised = replace(penalty, diagonal=penalty.diagonal + floor)
            if factor := raised.quick_factor(sums.square, sums.precision, threads, extra_row):
                return factor
        raise too_large_error()

    def step(self, gap: Array, penalty: Penalty, start: Array | None = None) -> Array:
        """The Newton step for `gap`. Taken from the readout `start`, it keeps the penalty's signs.

        All three are (neurons + 1, outputs).
        """
        deviance, step = self._loop.deviance, np.zeros(gap.shape)
        if self._factors is None or self._factors[0] is not penalty:
            levels = np.unique(self._levels).tolist()
            self._factors = penalty, {at: self._factor(penalty.scaled(1 / at)) for at in levels}
        centre = self.centre * self._loop.fit_intercept
        pulls = (gap[:-1] - np.outer(centre, gap[-1])) / self._levels
        for level, factor in self._factors[1].items():
            own = self._levels == level
            moves = factor.solve(pulls[:, own], deviance.threads)
            if start is not None and penalty.signs is not None:
                signs = signs_by_output(penalty.signs, deviance.data.targets.coding)[:, own]
                coef = start[:-1, own]
                moves = with_signs(coef + moves, signs, factor, deviance.threads) - coef
            step[:-1, own] = moves
        if self._loop.fit_intercept:
            step[-1] = gap[-1] / (self.sums.weight * self._levels)
            step[-1] -= multiply(centre[None], step[:-1], 1)[0]
        return step - step.mean(axis=1, keepdims=True) if deviance.loss.sums_to_zero else step


@dataclass(frozen=True)
class Descent:
    """Where the loop ended."""

    readout: Array  # (neurons + 1, outputs)
    point: Point  # That of the last pass, which is one small step before.
    hessian: Hessian
    has_converged: bool

    def scores(self, hidden: Array, threads: int) -> Array:
        """(rows, outputs), from (rows, neurons)."""
        return np.asarray(multiply(hidden, self.readout[:-1], threads) + self.readout[-1])


def sums_leading_to(
    sums: GramStatistics, readout: Array, penalty: Penalty, fit_intercept: bool, threads: int
) -> GramStatistics:
    """The same H'H, with the H'T and the mean under which this readout is the ridge solution."""
    coef, centre = readout[:-1], sums.mean[: sums.n_hidden]
    cross = sums.square.times(coef, threads) + penalty.times(coef, threads)
    level = multiply(centre[None], coef, 1)[0] + readout[-1] * fit_intercept
    return replace(sums, cross=cross, mean=np.append(centre, level))


@dataclass(frozen=True)
class Reweighting:
    deviance: Deviance
    fit_intercept: bool
    precision: str  # Of H'H.

    def hessian(self, point: Point) -> Hessian:
        check_finite(point.pulls)
        return Hessian(self.deviance.sums(point.weighted_curvatures, self.precision), point, self)

    def gap(self, point: Point, penalty: Penalty) -> Array:
        """Minus half the gradient of the deviance plus the penalty."""
        gap = point.pulls.copy()
        gap[:-1] -= penalty.times(point.readout[:-1], self.deviance.threads)
        gap[-1] *= self.fit_intercept
        return gap

    def _value(self, point: Point, penalty: Penalty) -> float:
        coef = point.readout[:-1]
        return point.deviance + float((coef * penalty.times(coef, self.deviance.threads)).sum())

    def feasible(self, readout: Array, penalty: Penalty) -> Array:
        readout = readout.copy()
        readout[-1] *= self.fit_intercept
        if penalty.signs is not None:
            signs = signs_by_output(penalty.signs, self.deviance.data.targets.coding)
            readout[:-1][signs * readout[:-1] < 0] = 0
        return readout

    def minimise(
        self,
        start: Array,
        weights: Array,
        penalty: Penalty,
        tolerance: float,
        hessian: Hessian | None = None,
    ) -> Descent:
        """From a readout, until a step promises less than the share `tolerance` of the objective.

        `penalty` includes alpha. `hessian` is that of a similar problem.
        """
        rule, point = rules.Reweighting, self.deviance.at(self.feasible(start, penalty), weights)
        value, gap = self._value(point, penalty), self.gap(point, penalty)
        # Separable classes have no least deviance, so a tiny one must also end the loop.
        scale, history = rule.LEAST_DEVIANCE * value, list[tuple[Array, Array]]()
        for _ in range(rule.MOST_STEPS):
            if (
                hessian is None
                or _change(hessian.curvatures, point.weighted_curvatures) > rule.STALE
            ):
                hessian, history = self.hessian(point), []
            if penalty.signs is None:
                step = _corrected(partial(hessian.step, penalty=penalty), gap, history)
            else:
                step = hessian.step(gap, penalty, point.readout)
            promise = float((gap * step).sum())
            if not promise > tolerance * (value + scale):
                return Descent(self.feasible(point.readout + step, penalty), point, hessian, True)
            for _ in range(_MOST_HALVINGS):
                trial = self.deviance.at(point.readout + step, weights)
                if (lower := self._value(trial, penalty)) <= value - _ENOUGH_FALL * promise:
                    break
                step, promise = step / 2, promise / 2
            else:
                # Rounding hides whatever is left to gain.
                return Descent(self.feasible(point.readout, penalty), point, hessian, True)
            earlier, point, value, gap = gap, trial, lower, self.gap(trial, penalty)
            if (step * (earlier - gap)).sum() > 0:
                history = [*history[1 - _MEMORY :], (step, earlier - gap)]
        assert hessian is not None
        return Descent(self.feasible(point.readout, penalty), point, hessian, False)


def _change(before: Array, now: Array) -> float:
    """How far the curvatures of the rows have moved, as a share of their sum."""
    return float(np.abs(now - before).sum() / now.sum())


def _corrected(
    newton_step: Callable[[Array], Array], gap: Array, history: list[tuple[Array, Array]]
) -> Array:
    """The two loops of L-BFGS. `history` has the latest steps, each with the fall in the gap."""
    shares = []
    for step, fall in reversed(history):
        shares.append((step * gap).sum() / (step * fall).sum())
        gap = gap - shares[-1] * fall
    direction = newton_step(gap)
    for (step, fall), share in zip(history, reversed(shares), strict=True):
        direction += (share - (fall * direction).sum() / (step * fall).sum()) * step
    return direction
