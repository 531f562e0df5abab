"""How an upper quantile of the sizes of residuals moves with one number for each row."""

import functools
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array, frozen
from .._base.immutable import Immutable, is_floats

N_FOLDS = 5
COVERAGE = 0.9  # What curves are judged at. Other coverages use the same ones.
# The mean of several quantiles is less noisy than one.
_LEVELS = np.array([0.78, 0.84, 0.88, 0.92, 0.95])
_ROWS_A_KNOT, _MOST_KNOTS, _N_BINS = 30, 24, 64
_SMOOTHINGS = np.array([0.01, 0.3, 3, 30])  # In knots' worth of rows.
_SLOPE_SHARE = 0.1
_LEAST_EVIDENCE = 1.0  # Standard errors by which a curve must beat a constant.


@dataclass(frozen=True, eq=False)
class Curve(Immutable):
    """Straight between its knots, and level beyond them."""

    knots: Array  # Rising.
    levels: Array

    def _is_consistent(self) -> bool:
        count = len(self.knots)
        return count > 0 and is_floats(self.knots, count) and is_floats(self.levels, count)

    def at(self, values: Array) -> Array:
        return np.asarray(np.interp(values, self.knots, self.levels))


def fit_curve(
    values: Array, sizes: Array, shares: Array, folds: Array
) -> tuple[Curve, Array] | None:
    """The logarithm of the quantile, and each row's own from a fit without its fold. None if a
    constant does as well. All are (rows,); sizes are above zero, and the shares sum to 1."""
    count = min(len(values) // _ROWS_A_KNOT, _MOST_KNOTS)
    even = np.linspace(0, 1, count)
    # Knots lie closer at the ends, where sizes change fastest.
    ranks = (even + np.sin(even * np.pi / 2) ** 2) / 2 * (len(values) - 1)
    knots = np.unique(np.sort(values)[ranks.round().astype(int)])
    if len(knots) < 2:
        return None
    places = np.interp(values, knots, np.arange(len(knots)))
    left = np.minimum(places.astype(int), len(knots) - 2)
    along, logs = places - left, np.log(sizes)

    def without_each_fold(logs: Array) -> tuple[Array, Array, Array]:
        """The quantile at each knot, that of all rows, and the weight of each knot. Each has an
        entry for the rows outside each fold, and then one for all rows."""
        low, step = logs.min(), (np.ptp(logs) + 1e-9) / _N_BINS
        cells = (folds * len(knots) + left) * _N_BINS + ((logs - low) / step).astype(int)
        shape, parts = (N_FOLDS + 1, len(knots), _N_BINS), shares * np.array([1 - along, along])
        counts = np.bincount(
            np.append(cells, cells + _N_BINS), parts.ravel(), np.prod(shape)
        ).reshape(shape)
        counts = counts.sum(axis=0) - counts
        raw, flat = (low + step * _upper_quantile(each) for each in (counts, counts.sum(axis=1)))
        return raw, flat, counts.sum(axis=2) * len(knots)

    raw, flat, weights = without_each_fold(logs)
    # On a steep stretch, a knot's quantile is that of its larger side. A pilot levels that out.
    pilot = _smoothed(raw[-1:], weights[-1:])[1, 0]
    raw = pilot + without_each_fold(logs - np.interp(values, knots, pilot))[0]
    levels = _smoothed(raw, weights)
    held_out = levels[:, folds, left] * (1 - along) + levels[:, folds, left + 1] * along
    gains = shares * (pinball(sizes, np.exp(flat[folds])) - pinball(sizes, np.exp(held_out)))
    best = gains.sum(axis=1).argmax()
    if not gains[best].sum() > _LEAST_EVIDENCE * gains[best].std() * np.sqrt(len(sizes)):
        return None
    return Curve(knots, levels[best, -1].copy()), held_out[best]


def pinball(sizes: Array, bounds: Array) -> Array:
    """The loss of each bound, which is least on average at the quantile `COVERAGE`."""
    return np.asarray(np.maximum(COVERAGE * (sizes - bounds), (1 - COVERAGE) * (bounds - sizes)))


def _upper_quantile(counts: Array) -> Array:
    """In bins, from histograms along the last axis."""
    shares = np.maximum(counts, 0) + 1e-12
    shares /= shares.sum(axis=-1, keepdims=True)
    below = shares.cumsum(axis=-1) - shares
    filled = np.clip((_LEVELS[:, None] - below[..., None, :]) / shares[..., None, :], 0, 1)
    return np.asarray(filled.sum(axis=-1).mean(axis=-1))


def _smoothed(raw: Array, weights: Array) -> Array:
    """(smoothings, fits, knots) from (fits, knots), by penalised least squares."""
    weights = np.maximum(weights, 1e-9)
    count = raw.shape[1]
    matrices = weights[:, None] * np.eye(count) + _roughness(count)[:, None]
    return np.asarray(np.linalg.solve(matrices, (weights * raw)[None, ..., None])[..., 0])


@functools.cache
def _roughness(count: int) -> Array:
    """(smoothings, knots, knots): penalties on the bends of a curve, and less on its slopes."""
    slopes, bends = np.diff(np.eye(count)), np.diff(np.eye(count), 2)
    return frozen(_SMOOTHINGS[:, None, None] * (bends @ bends.T + _SLOPE_SHARE * slopes @ slopes.T))
