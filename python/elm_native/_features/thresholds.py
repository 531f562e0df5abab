"""Neurons that compare single inputs with thresholds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.arrays import Array
from .._base.immutable import is_floats
from .._base.kernels import native
from .._data.blocks import Block, dense_columns
from .base import Neurons
from .products import Products


def _with_columns(inputs: Block, columns: Array, dtype: np.dtype) -> tuple[Array, Array]:
    """A dense block that holds these columns, and their indices in it. Negative indices are
    padding, and stay as they are."""
    if isinstance(inputs, np.ndarray):
        return inputs.astype(dtype, copy=False), columns
    used = np.unique(np.maximum(columns, 0))
    places = np.where(columns < 0, columns, np.searchsorted(used, columns))
    return dense_columns(inputs, used).astype(dtype), places


def _are_columns(columns: Array, n_inputs: int, least: int) -> bool:
    return columns.dtype == np.int64 and bool(least <= columns.min() <= columns.max() < n_inputs)


@dataclass(frozen=True, eq=False)
class RampNeurons(Neurons):
    """`clip((inputs[columns] - knots) * slopes, 0, caps)`. A hinge has an infinite cap."""

    n_inputs: int
    columns: Array  # (neurons,), as are the others.
    knots: Array
    slopes: Array
    caps: Array

    def _is_consistent(self) -> bool:
        shape, numbers = self.columns.shape, (self.knots, self.slopes, self.caps)
        is_list = len(shape) == 1 and _are_columns(self.columns, self.n_inputs, 0)
        return is_list and all(is_floats(each, *shape) for each in numbers)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_inputs, len(self.columns)

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        knots, slopes, caps = (a.astype(out.dtype) for a in (self.knots, self.slopes, self.caps))
        rows, columns = _with_columns(inputs, self.columns, out.dtype)
        native.ramp_layer(rows, columns, knots, slopes, caps, out, threads)

    def connections(self) -> tuple[int, int]:
        return len(self.columns), 0

    def take(self, indices: Array) -> "RampNeurons":
        arrays = self.columns, self.knots, self.slopes, self.caps
        return RampNeurons(self.n_inputs, *(each[indices] for each in arrays))

    def describe(self) -> str:
        return f"{len(self.columns)} ramps"


@dataclass(frozen=True, eq=False)
class BoxNeurons(Neurons):
    """A neuron is 1 where all its bounds `lows < inputs[columns] <= highs` hold, and else 0."""

    n_inputs: int
    columns: Array  # (neurons, bounds), as are the others. A row is padded with -1.
    lows: Array
    highs: Array

    def _is_consistent(self) -> bool:
        shape = self.columns.shape
        is_table = len(shape) == 2 and _are_columns(self.columns, self.n_inputs, -1)
        return is_table and is_floats(self.lows, *shape) and is_floats(self.highs, *shape)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_inputs, len(self.columns)

    @cached_property
    def _in_float32(self) -> tuple[Array, Array]:
        return self.lows.astype(np.float32), self.highs.astype(np.float32)

    def arguments(self, inputs: Block, dtype: np.dtype) -> tuple[Array, Array, Array, Array]:
        bounds = self._in_float32 if dtype == np.float32 else (self.lows, self.highs)
        return *_with_columns(inputs, self.columns, dtype), *bounds

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        native.box_layer(*self.arguments(inputs, out.dtype), out, threads)

    @property
    def widest_in_products(self) -> int:
        return 1

    def products(self, inputs: Block, dtype: np.dtype, threads: int) -> Products:
        return _BoxProducts(self.arguments(inputs, dtype), threads)

    def connections(self) -> tuple[int, int]:
        return int(np.count_nonzero(self.columns >= 0)), 0

    def take(self, indices: Array) -> "BoxNeurons":
        arrays = self.columns, self.lows, self.highs
        return BoxNeurons(self.n_inputs, *(each[indices] for each in arrays))

    def describe(self) -> str:
        return f"{len(self.columns)} boxes"


@dataclass(frozen=True)
class _BoxProducts(Products):
    boxes: tuple[Array, Array, Array, Array]  # The inputs, and then the bounds.
    threads: int

    def add_scores(self, coef: Array, out: Array) -> None:
        native.add_box_scores(*self.boxes, coef, out, self.threads)

    def add_sums(self, values: Array, out: Array, *, squares: bool = False) -> None:
        # An output of 0 or 1 is its own square.
        native.add_box_sums(*self.boxes, values, out, self.threads)
