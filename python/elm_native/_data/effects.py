"""Sparse neurons for categories, for pairs of them, and for their slopes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable, is_floats
from .._base.sparse import SparseMatrix
from .columns import MISSING

# Gives the (rows,) values at a position: a category's place, or a number.
Values: TypeAlias = Callable[[int], Array]
_MOST_TABULATED_KEYS = 2**20


def keys_of(first: Array, second: Array | None, stride: int) -> Array:
    """(rows,) whole numbers from 0, one for each category or pair. `stride` counts the values that
    the second can have."""
    keys = first.astype(np.int64) - MISSING
    return keys if second is None else keys * stride + (second.astype(np.int64) - MISSING)


@dataclass(frozen=True, eq=False)
class Effect(Immutable):
    """Neurons of which a row meets one at most. It gives 1, or else the row's second value."""

    first: int  # The position of a category.
    second: int  # That of another category or of a number, or else -1.
    stride: int  # As in `keys_of`, or 0 unless the second is a category.
    keys: Array  # (neurons,), rising.
    slope: Array | None = (
        None  # A number is clipped to the first two, less the third, times the last.
    )

    def _is_consistent(self) -> bool:
        keys = self.keys
        is_rising = keys.dtype == np.int64 and keys.ndim == 1 and bool((np.diff(keys) > 0).all())
        is_slope = self.second >= 0 and not self.stride
        fits = is_floats(self.slope, 4) if is_slope else self.slope is None
        fits &= self.second >= 0 or not self.stride
        return is_rising and len(keys) > 0 and keys[0] >= 0 and self.first >= 0 and fits

    @property
    def positions(self) -> tuple[int, ...]:
        return (self.first,) if self.second < 0 else (self.first, self.second)

    @cached_property
    def _places(self) -> Array | None:
        """For each key its neuron, or -1. None if there are too many keys to list."""
        if self.keys[-1] >= _MOST_TABULATED_KEYS:
            return None
        places = np.full(self.keys[-1] + 2, -1, np.int32)
        places[self.keys] = np.arange(len(self.keys))
        return places

    def entries(self, values: Values) -> tuple[Array, Array]:
        """Two of (rows,): each row's neuron, and its output, which is 0 if the row meets none."""
        keys = keys_of(
            values(self.first), values(self.second) if self.stride else None, self.stride
        )
        if self._places is not None:
            places = self._places.take(keys, mode="clip")
            places, outputs = np.maximum(places, 0), places >= 0
        else:
            places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
            outputs = self.keys[places] == keys
        if self.slope is None:
            return places, outputs
        return places, outputs * sloped(values(self.second), self.slope)


def sloped(numbers: Array, slope: Array) -> Array:
    low, high, centre, factor = slope
    return np.asarray(np.nan_to_num((np.clip(numbers, low, high) - centre) * factor))


def entries_of(effects: Sequence[Effect], values: Values) -> tuple[Array, Array, int]:
    """Two of (rows, effects), with the neurons of all effects counted in turn; and their number."""
    found = [each.entries(values) for each in effects]
    firsts = np.cumsum([0, *(len(each.keys) for each in effects)])
    places, outputs = (np.array(each).T for each in zip(*found, strict=True))
    return places + firsts[:-1], outputs, int(firsts[-1])


@dataclass(frozen=True, eq=False)
class JointScores(Immutable):
    """A readout of very many sparse neurons, whose scores are inputs. They include those of the
    table's words. The positions of its effects are columns."""

    effects: tuple[Effect, ...]
    coef: Array  # (neurons, outputs), in float32.
    shares: Array  # (columns,): about how much of the scores' variance comes from each.

    def _is_consistent(self) -> bool:
        width = sum(len(each.keys) for each in self.effects)
        is_inside = all(max(each.positions) < len(self.shares) for each in self.effects)
        return self.coef.dtype == np.float32 and self.coef.shape[:-1] == (width,) and is_inside

    def scores(self, cells: Mapping[int, Array]) -> Array:
        """(rows, outputs), from `FrameRows.joint_cells`."""
        matrix = SparseMatrix.of(*entries_of(self.effects, lambda at: cells[at][:, 0]))
        scores = matrix.times(self.coef, 1)
        for each in cells.values():
            scores += each[:, 1:].astype(np.float32) if each.shape[1] > 1 else 0
        return scores
