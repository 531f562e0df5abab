"""Conformal intervals, from the residuals of rows that the fit did not see."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable, is_floats
from .link import Link
from .quantile_curve import COVERAGE, N_FOLDS, pinball
from .ratios import Ratios, at_levels, conformal_rank, ranked
from .residual_scale import ResidualScale, fit_scale

_FEWEST_SCALED_ROWS = 100
_FEWEST_EFFECTIVE_ROWS = 100
_MOST_SCALES = 4  # More outputs share one.
_SIZE_RANGE = 1e3  # Sizes count as within this factor of the upper quartile.
# A scale is flattened while it widens the mean interval by more than this, unless its loss is
# below this share of a constant's.
_POWERS, _MOST_WIDENING, _CLEAR_GAIN = (1, 0.8, 0.6, 0.4), 1.03, 0.75
# Intervals are lopsided if that makes them narrower by this factor, or if one end lies so many
# times as far out as the other.
_NARROWER, _SKEW = 0.95, 1.6
_LEVELS = np.array([0.05, 0.1, 0.5, 0.9, 0.95])  # At which the shapes are compared.


@dataclass(frozen=True, eq=False)
class Intervals(Immutable):
    """A prediction, plus and minus its row's scale times a quantile of `sizes`. Where the held-out
    rows were better served by another shape, that takes over."""

    sizes: Array  # (rows, outputs): residuals over their scales, rising down each column.
    # One for each output, or one for all. None is a scale of 1.
    scales: tuple[ResidualScale | None, ...] = (None,)
    signed: Array | None = (
        None  # As `sizes`, with their signs. A model before version 0.3 has none.
    )
    is_lopsided: bool = False  # Whether intervals take each of their ends from those.
    ratios: tuple[Ratios | None, ...] = (None,)  # One for each output, or else just None.

    def _is_consistent(self) -> bool:
        is_table = self.sizes.ndim == 2 and is_floats(self.sizes, *self.sizes.shape)
        has_signs = (
            not self.is_lopsided
            if self.signed is None
            else is_floats(self.signed, *self.sizes.shape)
        )
        counts = (1, self.sizes.shape[1])
        return is_table and has_signs and len(self.scales) in counts and len(self.ratios) in counts

    def _scales(self, predictions: Array, hidden: Array, threads: int) -> Array:
        found = np.ones(predictions.shape)
        for scale, outputs in zip(self.scales, _sharers(len(self.scales)), strict=True):
            if scale is not None:
                found[:, outputs] = scale.of(predictions[:, outputs].mean(axis=1), hidden, threads)[
                    :, None
                ]
        return found

    def bounds(self, predictions: Array, hidden: Array, coverage: float, threads: int) -> Array:
        """(2, rows, outputs). Infinite where residuals are too few to promise the coverage."""
        count = len(self.sizes)
        rank, of_a_tail = conformal_rank(count, coverage), conformal_rank(count, (1 + coverage) / 2)
        ends = np.outer([-1, 1], self.sizes[rank - 1] if rank <= count else np.inf)
        if self.is_lopsided and self.signed is not None and of_a_tail <= count:
            ends = np.array(
                [np.minimum(self.signed[-of_a_tail], 0), np.maximum(self.signed[of_a_tail - 1], 0)]
            )
        bounds = predictions + ends[:, None] * self._scales(predictions, hidden, threads)
        for at, ratios in enumerate(self.ratios):
            if ratios and (own := ratios.bounds(predictions[:, at], coverage)) is not None:
                bounds[:, :, at] = own
            elif ratios:
                lowest, highest = ratios.quantiles(predictions[:, at], np.array([0.0, 1.0]))
                bounds[:, :, at] = (
                    np.minimum(bounds[0, :, at], lowest),
                    np.maximum(bounds[1, :, at], highest),
                )
        return np.asarray(bounds)

    def quantiles(self, predictions: Array, hidden: Array, levels: Array, threads: int) -> Array:
        """(levels, rows, outputs). They rise with the level."""
        if len(self.sizes) == 0:
            raise ValueError("The fit had too few rows to hold any out, so it has no quantiles.")
        signed = np.vstack([-self.sizes[::-1], self.sizes]) if self.signed is None else self.signed
        found = predictions + at_levels(signed, levels)[:, None] * self._scales(
            predictions, hidden, threads
        )
        for at, ratios in enumerate(self.ratios):
            if ratios:
                found[:, :, at] = ratios.quantiles(predictions[:, at], levels)
        return np.asarray(found)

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
    targets: Array,
    scores: Array,
    residuals: Array,
    weights: Array,
    hidden: Array | None,
    units: Array | None,
    link: Link,
    threads: int,
    *,
    is_forecast: bool = False,
) -> Intervals:
    """No residual is divided by a scale that was fitted to it, so they stand for new rows'."""
    sizes, n_outputs, weights = np.abs(residuals), residuals.shape[1], _tempered(weights)
    scales: list[ResidualScale | None] = [None] * (n_outputs if n_outputs <= _MOST_SCALES else 1)
    rising, folds = ranked(sizes, weights), _folds(len(sizes), units)
    if folds is None or not np.bincount(folds, weights, N_FOLDS).all():
        return Intervals(rising, tuple(scales), ranked(residuals, weights))
    usual = rising[3 * len(rising) // 4]
    usual = np.where(usual > 0, usual, rising[-1] + np.finfo(float).tiny)
    with np.errstate(over="ignore"):
        relative = np.minimum(sizes / usual, _SIZE_RANGE) + 1 / _SIZE_RANGE
    shares, own = weights / weights.sum(), np.ones(sizes.shape)
    for at, outputs in enumerate(_sharers(len(scales))):
        size, score = (each[:, outputs].mean(axis=1) for each in (relative, scores))
        found = fit_scale(size, score, hidden, shares, folds, threads)
        if found and (power := _power(size, found[1], shares)):
            scales[at], own[:, outputs] = found[0].to_power(power), found[1][:, None] ** power
            rising[:, outputs] = ranked(sizes[:, outputs] / own[:, outputs], shares)
    drift = _drift(sizes / own, shares, folds) if is_forecast else np.ones(n_outputs)
    rising, signed = rising * drift, ranked(residuals / own, shares) * drift
    intervals = Intervals(rising, tuple(scales), signed)
    if link.is_plain:
        return intervals
    tails = at_levels(signed, np.array([1 - COVERAGE, 1 + COVERAGE]) / 2)
    halves = at_levels(rising, np.array([COVERAGE]))[0]
    is_lopsided = bool((tails[1] - tails[0] < _NARROWER * 2 * halves).all())
    intervals = replace(intervals, is_lopsided=is_lopsided or _are_skewed(tails))
    if n_outputs > _MOST_SCALES:
        return intervals
    by_scale = link.clipped(scores + at_levels(signed, _LEVELS)[:, None] * own)
    has_floor = link.clipped(np.full(n_outputs, -1.0)) == 0
    columns = zip(targets.T, scores.T, by_scale.T, has_floor, strict=True)
    ratios = (
        _better_ratios(truth, predictions, rival.T, shares, folds) if is_floored else None
        for truth, predictions, rival, is_floored in columns
    )
    pairs = zip(ratios, drift.tolist(), strict=True)
    return replace(intervals, ratios=tuple(each and each.spread(by) for each, by in pairs))


def _drift(sizes: Array, shares: Array, folds: Array) -> Array:
    """(outputs,): how many times wider a forecast's intervals must be than its judges needed.

    Errors come in spells, so the next stretch of time differs from the last as the judges' own
    stretches differ from one another. `sizes` is (rows, outputs).
    """
    level, parts = np.array([COVERAGE]), [folds == fold for fold in range(N_FOLDS)]
    needed = np.vstack([at_levels(ranked(sizes[own], shares[own]), level) for own in parts])
    usual = at_levels(ranked(sizes, shares), level)[0]
    variances = np.square(needed / np.where(usual > 0, usual, np.inf) - (usual > 0)).mean(axis=0)
    # By chance alone, the relative variance of such a quantile is about 1 over its rows.
    return np.asarray(1 + np.minimum(np.sqrt(np.maximum(variances - N_FOLDS / len(sizes), 0)), 1))


def _are_skewed(tails: Array) -> bool:
    """From the (2, outputs) residuals at both ends of an interval."""
    sizes = np.abs(tails)
    return bool((sizes.max(axis=0) > _SKEW * sizes.min(axis=0)).all())


def _better_ratios(
    targets: Array, predictions: Array, rival: Array, shares: Array, folds: Array
) -> Ratios | None:
    """None if the (levels, rows) quantiles of the rival do better. The others are (rows,)."""
    if len(np.unique(folds[targets > 0])) < 2:
        return None
    found = np.empty(rival.shape)
    for fold in range(N_FOLDS):
        own = folds == fold
        ratios = Ratios.of(targets[~own], predictions[~own], shares[~own])
        found[:, own] = ratios.quantiles(predictions[own], _LEVELS)
    ours, theirs = (
        (shares * (targets - each) * (_LEVELS[:, None] - (targets < each))).sum()
        for each in (found, rival)
    )
    return Ratios.of(targets, predictions, shares) if ours < theirs else None


def _power(sizes: Array, scales: Array, shares: Array) -> float:
    """To which to raise the rows' scales. 0 makes them constant."""

    def width_and_loss(scales: Array) -> Array:
        bounds = scales * ranked((sizes / scales)[:, None], shares)[int(COVERAGE * len(sizes))]
        return np.asarray((shares * np.array([bounds, pinball(sizes, bounds)])).sum(axis=1))

    constant = width_and_loss(np.ones(len(sizes)))
    for power in _POWERS:
        width, loss = width_and_loss(scales**power)
        if width <= _MOST_WIDENING * constant[0] or loss <= _CLEAR_GAIN * constant[1]:
            return power
    return 0.0
