"""Conformal intervals, from the residuals of rows that the fit did not see."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable, is_floats
from .quantile_curve import COVERAGE, N_FOLDS, pinball
from .residual_scale import ResidualScale, fit_scale

_FEWEST_SCALED_ROWS = 100
_FEWEST_EFFECTIVE_ROWS = 100
_MOST_SCALES = 4  # More outputs share one.
_SIZE_RANGE = 1e3  # Sizes count as within this factor of the upper quartile.
# A scale is flattened while it widens the mean interval by more than this, unless its loss is
# below this share of a constant's.
_POWERS, _MOST_WIDENING, _CLEAR_GAIN = (1, 0.8, 0.6, 0.4), 1.03, 0.75


@dataclass(frozen=True, eq=False)
class Intervals(Immutable):
    """A prediction, plus and minus its row's scale times a quantile of `sizes`."""

    sizes: Array  # (rows, outputs): residuals over their scales, rising down each column.
    # One for each output, or one for all. None is a scale of 1.
    scales: tuple[ResidualScale | None, ...] = (None,)

    def _is_consistent(self) -> bool:
        is_table = self.sizes.ndim == 2 and is_floats(self.sizes, *self.sizes.shape)
        return is_table and len(self.scales) in (1, self.sizes.shape[1])

    def bounds(self, scores: Array, hidden: Array, coverage: float, threads: int) -> Array:
        """(2, rows, outputs). Infinite where residuals are too few to promise the coverage."""
        rank = max(math.ceil((len(self.sizes) + 1) * coverage - 1e-9), 1)
        half = np.full(scores.shape, self.sizes[rank - 1] if rank <= len(self.sizes) else np.inf)
        for scale, outputs in zip(self.scales, _sharers(len(self.scales)), strict=True):
            if scale is not None:
                half[:, outputs] *= scale.of(scores[:, outputs].mean(axis=1), hidden, threads)[
                    :, None
                ]
        return np.array([scores - half, scores + half])

    def widened(self, neurons: Array, width: int) -> "Intervals":
        return replace(
            self, scales=tuple(each and each.widened(neurons, width) for each in self.scales)
        )


def _sharers(n_scales: int) -> list[slice]:
    """The outputs of each scale."""
    return [slice(None)] if n_scales == 1 else [slice(at, at + 1) for at in range(n_scales)]


def _folds(count: int, units: Array | None) -> Array | None:
    """Runs of rising units, so that a group or a stretch of time stays together."""
    if count < _FEWEST_SCALED_ROWS:
        return None
    if units is None:
        return np.arange(count) % N_FOLDS
    distinct, ranks = np.unique(units, return_inverse=True)
    return ranks * N_FOLDS // len(distinct) if len(distinct) >= N_FOLDS else None


def _tempered(weights: Array) -> Array:
    """Nearer to equal, if a few heavy rows would otherwise set a quantile by themselves."""
    wanted = min(np.count_nonzero(weights) / 2, _FEWEST_EFFECTIVE_ROWS)
    shares = weights / (weights.max(initial=0) or 1)
    while shares.sum() ** 2 < wanted * np.square(shares).sum():
        weights = shares = shares**0.8
    return weights


def fit_intervals(
    scores: Array,
    residuals: Array,
    weights: Array,
    hidden: Array | None,
    units: Array | None,
    threads: int,
) -> Intervals:
    """No residual is divided by a scale that was fitted to it, so they stand for new rows'."""
    sizes, n_outputs, weights = np.abs(residuals), residuals.shape[1], _tempered(weights)
    scales: list[ResidualScale | None] = [None] * (n_outputs if n_outputs <= _MOST_SCALES else 1)
    ranked, folds = _ranked(sizes, weights), _folds(len(sizes), units)
    if folds is None or not np.bincount(folds, weights, N_FOLDS).all():
        return Intervals(ranked, tuple(scales))
    usual = ranked[3 * len(ranked) // 4]
    usual = np.where(usual > 0, usual, ranked[-1] + np.finfo(float).tiny)
    with np.errstate(over="ignore"):
        relative = np.minimum(sizes / usual, _SIZE_RANGE) + 1 / _SIZE_RANGE
    shares = weights / weights.sum()
    for at, outputs in enumerate(_sharers(len(scales))):
        size, score = (each[:, outputs].mean(axis=1) for each in (relative, scores))
        found = fit_scale(size, score, hidden, shares, folds, threads)
        if found and (power := _power(size, found[1], shares)):
            scales[at] = found[0].to_power(power)
            ranked[:, outputs] = _ranked(sizes[:, outputs] / found[1][:, None] ** power, shares)
    return Intervals(ranked, tuple(scales))


def _power(sizes: Array, scales: Array, shares: Array) -> float:
    """To which to raise the rows' scales. 0 makes them constant."""

    def width_and_loss(scales: Array) -> Array:
        bounds = scales * _ranked((sizes / scales)[:, None], shares)[int(COVERAGE * len(sizes))]
        return np.asarray((shares * np.array([bounds, pinball(sizes, bounds)])).sum(axis=1))

    constant = width_and_loss(np.ones(len(sizes)))
    for power in _POWERS:
        width, loss = width_and_loss(scales**power)
        if width <= _MOST_WIDENING * constant[0] or loss <= _CLEAR_GAIN * constant[1]:
            return power
    return 0.0


def _ranked(sizes: Array, weights: Array) -> Array:
    """Each column in rising order. With unequal weights, evenly spaced weighted quantiles."""
    if len(sizes) == 0 or (weights == weights[0]).all():
        return np.sort(sizes, axis=0)
    levels = (np.arange(len(sizes)) + 0.5) / len(sizes) * weights.sum()
    orders = np.argsort(sizes, axis=0).T
    places = [order[np.searchsorted(np.cumsum(weights[order]), levels)] for order in orders]
    return np.take_along_axis(sizes, np.transpose(places), axis=0)
