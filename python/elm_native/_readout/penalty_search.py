"""A penalty for each part of a layer, chosen by the error on rows that the sums leave out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.linalg import multiply
from .._base.penalty import Penalty
from .alpha import Criterion
from .equations import Equations
from .loss import SQUARED

_SWEEPS = 30
# Weights are rounded to this many steps for each factor of e, so that rounding errors in the
# targets do not reach the model.
_STEPS_OF_A_WEIGHT = 16


@dataclass(frozen=True)
class PartPenalties:
    weights: Array  # (parts,)
    floors: Array  # (parts,): added to the diagonal of each part's penalty.
    penalty: Penalty  # Of all the parts, with both.
    floor_cost: float  # What the fit pays for the floors, over its squared error.
    n_choices: float  # The effective number of weights that were fitted to the sample.


def _bounded_step(hessian: Array, gradient: Array, reach: float) -> Array:
    """The minimum of a quadratic within a cube, found a coordinate at a time."""
    rows, step = hessian.tolist(), [0.0] * len(gradient)
    for _ in range(_SWEEPS):
        for at, (row, slope) in enumerate(zip(rows, gradient.tolist(), strict=True)):
            slope += sum(entry * each for entry, each in zip(row, step, strict=True))
            step[at] = min(max(step[at] - slope / row[at], -reach), reach)
    return np.array(step)


def _output_mix(criterion: Criterion) -> Array:
    """(outputs, fewer): brings the outputs to one unit, and leaves only a few of them."""
    units, most = criterion.units, rules.Penalties.MOST_OUTPUTS
    if len(units) > most:
        mix = np.random.default_rng(0).standard_normal((len(units), most))
        return np.asarray(mix / (units[:, None] * np.sqrt(len(units))))
    is_binary = criterion.task == "classification" and len(units) == 2
    return np.diag(1 / units)[:, 1:] if is_binary else np.diag(1 / units)


class _Misfit(NamedTuple):
    """Near some scores, the error changes as the sum of squares of `residuals - roots * step`."""

    error: float
    residuals: Array  # (rows, mixed outputs), as are the roots.
    roots: Array


class _Judge:
    """The error of the held-out rows, from their scores less the centre of the equations."""

    def __init__(self, equations: Equations, criterion: Criterion) -> None:
        sample, self._criterion = equations.sample, criterion
        self._is_squared, self._level = (
            criterion.loss is SQUARED,
            equations.centre[equations.width :],
        )
        self.mix = _output_mix(criterion) if self._is_squared else np.eye(len(self._level))
        self._targets = multiply(sample.targets, self.mix, equations.threads)
        self._roots = np.sqrt(sample.weights / sample.weights.sum())[:, None]
        # How many rows of a regression would tell as much. The first scores settle it.
        self.count: float = len(self._targets) if self._is_squared else 0

    def misfit(self, scores: Array) -> _Misfit:
        criterion, roots = self._criterion, self._roots
        if self._is_squared:
            raw, caps = self._targets - scores, criterion.caps_for(self._targets)
            residuals = roots * np.clip(raw, -caps, caps)
            error = float(np.square(residuals).sum()) + 1e-30
            return _Misfit(error, residuals, roots * (np.abs(raw) < caps))
        terms = criterion.loss.terms(criterion.targets, scores + self._level)
        error, sizes = (
            float((roots.ravel() ** 2 * terms.deviances).sum()),
            np.sqrt(terms.curvatures),
        )
        if not self.count:
            dispersion = np.square(roots * terms.pulls).sum() / np.square(roots * sizes).sum()
            self.count = len(roots) * min(error / (dispersion + 1e-300), 1) or 1
        return _Misfit(max(error, 1e-30), roots * terms.pulls / sizes, roots * sizes)


@np.errstate(over="ignore", invalid="ignore")
def search_penalties(
    equations: Equations,
    parts: Sequence[Penalty],
    guess: Array,
    start: Array,
    criterion: Criterion,
    floor: float,
    n_trials: int,
) -> PartPenalties | None:
    """Minimises the sample's error by Gauss-Newton steps, each one factorisation.

    The readout is `B = inv(H'H + sum_k w_k P_k) H'T`, so its derivative by `log w_k` is one more
    solve, for `-w_k P_k B`. Each part's penalty also gets the share `floor` of its neurons'
    sums of squares, which outweighs the rounding errors. None if the first factorisation breaks
    down all the same.
    """
    rule, sample, threads = rules.Penalties, equations.sample, equations.threads
    n_parts, widths = len(parts), [len(part.diagonal) for part in parts]
    squares = np.split(equations.square.diagonal(), np.cumsum(widths)[:-1])
    # A kernel's neurons are alike in size, and it needs its floor as low as can be. Its own
    # matrix has rounding errors too, in proportion to its weight.
    floors = floor * np.array(
        [
            each.mean() + weight if part.corner else each.max()
            for part, each, weight in zip(parts, squares, start, strict=True)
        ]
    )
    shifts = floors.repeat(widths)
    in_part = np.arange(n_parts).repeat(widths)[:, None] == np.arange(n_parts)
    judge = _Judge(equations, criterion)
    cross = multiply(equations.cross, judge.mix, threads)

    def combined(weights: Array) -> tuple[Penalty, Penalty]:
        """Without the floors, and with them."""
        whole = Penalty.joined(list(map(Penalty.scaled, parts, weights)))
        return whole, replace(whole, diagonal=whole.diagonal + shifts)

    origin = np.log(guess)
    firmness = rule if criterion.loss is SQUARED else rules.Losses
    own, shared = firmness.PRIOR_PRECISION, firmness.SHARED_PRECISION
    prior = own * np.eye(n_parts) - (own - shared) / n_parts
    given = equations.square, equations.statistics.precision, threads, equations.extra_row
    logs, reach, least = np.log(start), rule.LONGEST_STEP, np.inf
    for trial in range(n_trials):
        whole, penalty = combined(np.exp(logs))
        loss = np.inf
        if factor := penalty.quick_factor(*given):
            coef = factor.solve(cross, threads)
            error, residuals, roots = judge.misfit(multiply(sample.hidden, coef, threads))
            count = judge.count
            loss = count * np.log(error) + (logs - origin) @ prior @ (logs - origin)
        if factor and loss < least:
            least, best = loss, logs
            paid = float((shifts[:, None] * np.square(coef)).sum())
            floor_cost = paid / (error * equations.statistics.weight)
            pulls = in_part[:, None] * whole.times(coef, threads)[:, :, None]
            moves = factor.solve(pulls.reshape(len(coef), -1), threads)
            slopes = multiply(sample.hidden, moves, threads).reshape(-1, n_parts)
            slopes *= roots.reshape(-1, 1)
            curvature = count / error * np.einsum("ij,ik->jk", slopes, slopes)
            # An error near zero would make the prior vanish in the rounding of the curvature.
            hessian = curvature + prior + 1e-12 * curvature.trace() * np.eye(n_parts)
            gradient = count / error * np.einsum("ij,i->j", slopes, residuals.ravel())
            gradient += prior @ (logs - origin)
        elif least == np.inf:
            return None
        else:
            reach /= rule.STEP_SHRINKAGE
        step = _bounded_step(hessian, gradient, reach)
        promised = -(2 * gradient + hessian @ step) @ step / count
        if promised < rule.WORTHWHILE_STEP or trial + 1 == n_trials:
            break
        logs = best + step
    n_choices = max(float(np.trace(np.linalg.solve(hessian, curvature))), 0.0)
    # No trial checks the last step, so only half of it is taken.
    weights = np.exp(np.rint(_STEPS_OF_A_WEIGHT * (best + step / 2)) / _STEPS_OF_A_WEIGHT)
    return PartPenalties(weights, floors, combined(weights)[1], floor_cost, n_choices)
