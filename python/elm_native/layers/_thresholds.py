"""Recipes for neurons that compare single inputs with thresholds."""

import functools
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from .._base.arrays import Array, frozen
from .._base.checks import as_count, as_flag, as_number
from .._data.blocks import dense_columns, moments
from .._features import BoxNeurons, Neurons, RampNeurons, penalised
from ._base import Layer, Size
from ._forest import grow_forest
from ._source import Source

_QUANTILE_ROWS, _ROUNDING = 1024, 1e-12


@dataclass(frozen=True)
class _Thresholds(Layer):
    n: int
    _: KW_ONLY
    penalty: float = 1.0

    def __post_init__(self) -> None:
        as_count("n", self.n)
        as_number("penalty", self.penalty)

    def _size(self, n_inputs: int) -> Size:
        return Size(int(self.n), 24 * int(self.n))

    def _widened(self, extra: int) -> Layer:
        return replace(self, n=self.n + extra)

    def _finished(self, found: RampNeurons | BoxNeurons) -> Neurons:
        """Neurons repeat where the data has too few different ones."""
        return penalised(found.take(np.arange(self.n) % found.shape[1]), self.penalty)


@dataclass(frozen=True)
class Ramps(_Thresholds):
    """`n` hinges and steps, each on one input, which together bend each input as it needs.

    The inputs take turns. Each first gets a hinge to either side of its median, which carry a trend
    beyond the data. Then come steps that rise from 0 at one quantile to 1 at another, ever finer.

    extrapolate: with False, the hinges level off at the ends of the data.
    penalty: how many times as hard alpha bears on these neurons.
    """

    extrapolate: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        as_flag("extrapolate", self.extrapolate)

    def _build(self, source: Source) -> Neurons:
        block = source.inputs(source.split.order[:_QUANTILE_ROWS])
        varying = np.flatnonzero(moments(block, None, source.threads)[1] > 0)[: self.n]
        rows = [np.zeros((1, 5))]
        if len(varying):
            sample = dense_columns(block, varying).T
            rows = [
                _ramps_of(_distinct(values), at, self.extrapolate)
                for at, values in zip(varying, sample, strict=True)
            ]
        table = np.concatenate(rows)
        _, columns, knots, slopes, caps = table[np.argsort(table[:, 0], kind="stable")].T
        return self._finished(
            RampNeurons(source.n_inputs, columns.astype(np.int64), knots, slopes, caps)
        )


def _distinct(values: Array) -> Array:
    """Rising. A step between values that only rounding parts would turn on that rounding."""
    rising = np.unique(values)
    sizes = np.minimum(np.abs(rising[1:]) + 1, rising[-1] - rising[0])
    return np.asarray(rising[np.append(True, np.diff(rising) > _ROUNDING * sizes)])


@functools.lru_cache(maxsize=64)
def _halvings(count: int) -> Array:
    """(count - 1, 2): the span of so many values, then the lower half of each span in turn."""
    level, spans = np.array([[0, count - 1]]), [np.array([[0, count - 1]])]
    while len(level := level[level[:, 1] - level[:, 0] > 1]):
        middles = level.sum(axis=1) // 2
        spans.append(np.column_stack([level[:, 0], middles]))
        level = np.column_stack([spans[-1], middles, level[:, 1]]).reshape(-1, 2)
    return frozen(np.concatenate(spans)[: count - 1])


def _ramps_of(values: Array, column: int, extrapolate: bool) -> Array:
    """A row for each ramp on these rising values: its turn, column, knot, slope and cap."""
    count = len(values)
    starts, stops = values[_halvings(count)].T
    table = np.ones((len(starts), 5))
    table[:, 0], table[:, 1] = np.arange(len(table)), column
    table[:, 2], table[:, 3] = starts, 1 / (stops - starts)
    if count > 2:
        # Inside the data, the hinges span the same as the first two steps, which they replace.
        slope = 1 / (values[-1 - count // 10] - values[count // 10])
        table[:2, 2:] = [stops[1], slope, np.inf], [stops[1], -slope, np.inf]
        if not extrapolate:
            table[:2, 4] = slope * np.abs(values[[-1, 0]] - stops[1])
    return table


@dataclass(frozen=True)
class Boxes(_Thresholds):
    """`n` neurons that are 1 inside a region that up to eight thresholds bound, and 0 outside it.

    The regions are nodes of small trees, which are boosted on the target.

    penalty: how many times as hard alpha bears on these neurons.
    """

    def _is_built_from_rows(self) -> bool:
        return True

    def _uses_targets(self) -> bool:
        return True

    def _build(self, source: Source) -> Neurons:
        boxes = (source.forest or grow_forest(source, int(self.n))).boxes
        if boxes and boxes.shape[1] < self.n:
            # Small trees, or trees that repeat one another, yield fewer boxes a round.
            boxes = grow_forest(source, 8 * int(self.n)).boxes
        bounds = np.full((1, 1), np.inf)
        return self._finished(
            boxes or BoxNeurons(source.n_inputs, np.full((1, 1), -1), -bounds, bounds)
        )
