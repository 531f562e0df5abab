"""How large a row's residual is likely to be, from its prediction and its hidden outputs."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable, is_floats
from .._base.linalg import multiply
from .._data.rows import Rows
from .._data.summary import summarise_columns
from .quantile_curve import N_FOLDS, Curve, fit_curve

_LEADING_NEURONS, _RIDGE = 32, 0.3
# In standard errors: the correlation with the sizes that some neuron must have.
_LEAST_CORRELATION = 3.5


@dataclass(frozen=True, eq=False)
class ResidualScale(Immutable):
    """`exp(of_score(score) + of_neurons(h @ coef))`. Either term may be absent."""

    of_score: Curve | None
    of_neurons: Curve | None = None
    coef: Array | None = None  # (neurons,)

    def _is_consistent(self) -> bool:
        return (
            self.of_neurons is None if self.coef is None else is_floats(self.coef, len(self.coef))
        )

    def of(self, scores: Array, hidden: Array, threads: int) -> Array:
        """The (rows,) scales, for (rows,) scores and (rows, neurons) of H."""
        logs = self.of_score.at(scores) if self.of_score else np.zeros(len(scores))
        if self.of_neurons and self.coef is not None:
            logs += self.of_neurons.at(multiply(hidden, self.coef[:, None], threads)[:, 0])
        return np.asarray(np.exp(logs))

    def to_power(self, power: float) -> "ResidualScale":
        first, second = (
            each and Curve(each.knots, power * each.levels)
            for each in (self.of_score, self.of_neurons)
        )
        return ResidualScale(first, second, self.coef)

    def widened(self, neurons: Array, width: int) -> "ResidualScale":
        """For a wider layer, which has the present neurons at these places."""
        if self.coef is None:
            return self
        return replace(self, coef=np.bincount(neurons, self.coef, width))


def fit_scale(
    sizes: Array, scores: Array, hidden: Array | None, shares: Array, folds: Array, threads: int
) -> tuple[ResidualScale, Array] | None:
    """The scale, and each row's own from a fit without its fold. None if a constant does as well.

    All are (rows,) but `hidden`, which is (rows, neurons). Sizes are above zero.
    """
    of_score, logs = fit_curve(scores, sizes, shares, folds) or (None, np.zeros(len(sizes)))
    left = sizes / np.exp(logs)
    index = None if hidden is None else _index(left, hidden, shares, folds, threads)
    if index and (found := fit_curve(index[1], left, shares, folds)):
        return ResidualScale(of_score, found[0], index[0]), np.exp(logs + found[1])
    return (ResidualScale(of_score), np.exp(logs)) if of_score else None


def _index(
    sizes: Array, hidden: Array, shares: Array, folds: Array, threads: int
) -> tuple[Array, Array] | None:
    """The (neurons,) weights of a sum that rises with the sizes, and each row's sum under the
    weights made without its fold: a ridge regression on the neurons that correlate best."""
    ranks = np.square(np.searchsorted(np.sort(sizes), sizes) / len(sizes))
    seen = shares[:, None] * (folds[:, None] != np.arange(N_FOLDS))
    seen /= seen.sum(axis=0)
    pulls = seen * (ranks[:, None] - (seen * ranks[:, None]).sum(axis=0))
    summary = summarise_columns(Rows(hidden), None, threads)
    spreads = np.where(summary.varies, summary.deviation, np.inf)
    slopes = multiply(hidden.T, pulls, threads).T / spreads
    if not np.abs(slopes.mean(axis=0)).max() > _LEAST_CORRELATION * np.linalg.norm(
        pulls.mean(axis=1)
    ):
        return None
    count = min(_LEADING_NEURONS, len(spreads))
    leading = np.argpartition(-np.abs(slopes), count - 1)[:, :count]
    used = np.unique(leading)
    few = (hidden.take(used, axis=1) - summary.mean[used]) / spreads[used]
    # The neurons' correlations say nothing of the sizes, so all folds share them.
    square = multiply(few.T, few * shares[:, None], threads) + _RIDGE * np.eye(len(used))
    fits = np.zeros((len(used), N_FOLDS))
    for fold, places in enumerate(np.searchsorted(used, leading)):
        fits[places, fold] = np.linalg.solve(
            square[np.ix_(places, places)], slopes[fold, used[places]]
        )
    coef = np.bincount(used, fits.mean(axis=1) / spreads[used], len(spreads))
    return coef, multiply(few, fits, threads)[np.arange(len(folds)), folds] + (
        summary.mean * coef
    ).sum()
