"""A penalty for each part of a layer, chosen by the error on rows that the sums leave out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array
from .._base.linalg import multiply
from .._base.penalty import Penalty
from .alpha import Criterion
from .equations import Equations
from .precision import FLOAT32_FLOOR

# The weights are searched in their logarithms, under a normal prior about the start. It is wider
# for a factor that they share, which stands for the amount of noise.
_PRIOR_PRECISION, _SHARED_PRECISION, _FIRST_REACH = 0.05, 0.005, 2.3
# A step that promises less than this share of the error is not checked.
_WORTHWHILE_STEP = 3e-3
_MOST_OUTPUTS = 12


@dataclass(frozen=True)
class Weighing:
    weights: Array  # (parts,)
    floors: Array  # (parts,): added to the diagonal of each part's penalty.
    penalty: Penalty  # Of all the parts, with both.
    floor_cost: float  # What the fit pays for those, over its squared error.
    n_choices: float  # The effective number of weights that were fitted to the sample.


def _bounded_step(hessian: Array, gradient: Array, reach: float) -> Array:
    """The minimum of a quadratic within a cube, a coordinate at a time."""
    rows, step = hessian.tolist(), [0.0] * len(gradient)
    for _ in range(30):
        for at, (row, slope) in enumerate(zip(rows, gradient.tolist(), strict=True)):
            slope += sum(entry * each for entry, each in zip(row, step, strict=True))
            step[at] = min(max(step[at] - slope / row[at], -reach), reach)
    return np.array(step)


def weigh_parts(
    equations: Equations,
    parts: Sequence[Penalty],
    start: Array,
    criterion: Criterion,
    floor: float,
    n_trials: int,
) -> Weighing | None:
    """Minimises the sample's squared error by Gauss-Newton steps, each one factorisation.

    The readout is `B = inv(H'H + sum_k w_k P_k) H'T`, so its derivative by `log w_k` is one more
    solve, for `-w_k P_k B`. Each part's penalty also gets the share `floor` of its neurons'
    sums of squares. None if the first factorisation breaks down.
    """
    sample, threads = equations.sample, equations.threads
    edges = np.cumsum([0, *(len(part.diagonal) for part in parts)])
    squares = np.split(equations.square.diagonal(), edges[1:-1])
    # A kernel's neurons are alike in size, and it needs its floor as low as can be.
    floors = floor * np.array(
        [
            each.mean() if part.corner else each.max()
            for part, each in zip(parts, squares, strict=True)
        ]
    )
    mix = np.diag(1 / criterion.units[: _MOST_OUTPUTS + 1])
    if (n_outputs := len(criterion.units)) > _MOST_OUTPUTS:
        mix = np.random.default_rng(0).standard_normal((n_outputs, _MOST_OUTPUTS))
        mix /= criterion.units[:, None] * np.sqrt(n_outputs)
    elif criterion.task == "classification" and n_outputs == 2:
        mix = mix[:, 1:]
    cross, targets = (multiply(each, mix, threads) for each in (equations.cross, sample.targets))
    roots = np.sqrt(sample.weights / sample.weights.sum())[:, None]
    caps = criterion.caps_for(targets)
    dtype = "float32" if floor >= FLOAT32_FLOOR else "float64"

    shifts = floors.repeat(np.diff(edges))

    def combined(weights: Array) -> tuple[Penalty, Penalty]:
        """Without the floors, and with them."""
        whole = Penalty.joined(
            [part.scaled(each) for part, each in zip(parts, weights, strict=True)]
        )
        return whole, Penalty(whole.diagonal + shifts, whole.corner, whole.weight)

    def errors(coef: Array) -> tuple[Array, Array]:
        """The weighted residuals, and their weights: zero where a wild one is capped."""
        residuals = targets - multiply(sample.hidden, coef, threads)
        return roots * np.clip(residuals, -caps, caps), roots * (np.abs(residuals) < caps)

    origin, count = np.log(start), len(targets)
    prior = _PRIOR_PRECISION * np.eye(len(parts)) - (_PRIOR_PRECISION - _SHARED_PRECISION) / len(
        parts
    )
    logs, reach, least = origin, _FIRST_REACH, np.inf
    for trial in range(n_trials):
        whole, penalty = combined(np.exp(logs))
        factor = penalty.factor(
            equations.square, 1, threads, extra_row=equations.extra_row, dtype=dtype
        )
        loss = np.inf
        if factor is not None:
            coef = factor.solve(cross, threads)
            residuals, kept = errors(coef)
            error = float(np.square(residuals).sum()) + 1e-30
            loss = count * np.log(error) + (logs - origin) @ prior @ (logs - origin)
        if factor is not None and loss < least:
            least, best = loss, logs
            paid = float((shifts[:, None] * np.square(coef)).sum())
            floor_cost = paid / (error * equations.statistics.weight)
            in_part = np.arange(len(parts)).repeat(np.diff(edges))[:, None] == np.arange(len(parts))
            pulls = in_part[:, None] * whole.times(coef, threads)[:, :, None]
            moves = factor.solve(pulls.reshape(len(coef), -1), threads)
            slopes = multiply(sample.hidden, moves, threads).reshape(-1, len(parts))
            slopes *= kept.reshape(-1, 1)
            curvature = count / error * np.einsum("ij,ik->jk", slopes, slopes)
            # An error near zero would make the prior vanish in the rounding of the curvature.
            hessian = curvature + prior + 1e-12 * curvature.trace() * np.eye(len(parts))
            gradient = count / error * np.einsum("ij,i->j", slopes, residuals.ravel())
            gradient += prior @ (logs - origin)
        elif least == np.inf:
            return None
        else:
            reach /= 2.5
        step = _bounded_step(hessian, gradient, reach)
        promised = -(2 * gradient + hessian @ step) @ step / count
        if promised < _WORTHWHILE_STEP or trial + 1 == n_trials:
            break
        logs = best + step
    # No trial checks the last step, so only half of it is taken.
    n_choices = float(np.trace(np.linalg.solve(hessian, curvature)))
    # Rounded, so that rounding errors in the targets do not reach the model.
    weights = np.exp(np.rint(16 * (best + step / 2)) / 16)
    return Weighing(weights, floors, combined(weights)[1], floor_cost, n_choices)
