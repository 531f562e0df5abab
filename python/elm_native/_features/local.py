"""Radial neurons that each act inside one cell of a partition. cpp/local/ defines them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.immutable import Immutable, is_floats
from .._base.kernels import native
from .._data.blocks import Block, dense_columns
from .base import Neurons
from .composed import DirectLinks, InSequence
from .products import Products

# The points, their weights, and the two arrays of `sort_into_cells`.
CellRows: TypeAlias = tuple[Array, Array, Array, Array]


@dataclass(frozen=True, eq=False)
class Coordinates(Immutable):
    """The space that the cells divide: some of the scaled inputs, each times its weight."""

    columns: Array  # (coordinates,), a multiple of `native.point_step`.
    weights: Array  # (coordinates,). Zero for those that are padding.

    def _is_consistent(self) -> bool:
        count = len(self.columns)
        is_list = self.columns.dtype.kind == "i" and self.columns.ndim == 1
        return is_list and is_floats(self.weights, count) and count % native.point_step == 0

    def of(self, inputs: Block, dtype: np.dtype | type) -> Array:
        """The (rows, coordinates) points."""
        points = np.ascontiguousarray(dense_columns(inputs, self.columns), dtype)
        points *= self.weights.astype(dtype)
        return points


class Partition(NamedTuple):
    """One partition with the neurons of all its cells. A cell whose scale is zero has none."""

    planes: Array  # (cells, coordinates + 1)
    frames: Array  # (cells, coordinates + 2)
    centres: Array  # (cells, coordinates * neurons)


@dataclass(frozen=True, eq=False)
class LocalNeurons(Neurons):
    n_inputs: int
    coordinates: Coordinates
    planes: Array  # (partitions * cells, coordinates + 1)
    slots: Array  # (partitions, cells): each one's place in the next two arrays, or -1.
    frames: Array  # (cells with neurons, coordinates + 2)
    centres: Array  # (cells with neurons, coordinates * neurons)
    width: int  # The last cell may have fewer neurons than the others.
    # Whether they are fitted cell by cell, to the residuals of the other neurons.
    is_staged: bool

    def _is_consistent(self) -> bool:
        size, columns = len(self.coordinates.columns), self.coordinates.columns
        return (
            bool(0 <= columns.min() <= columns.max() < self.n_inputs)
            and self.slots.ndim == self.centres.ndim == 2
            and self.planes.shape == (self.slots.size, size + 1)
            and self.frames.shape == (len(self.centres), size + 2)
            and bool(-1 <= self.slots.min() <= self.slots.max() < len(self.frames))
            and self.cell_width > 0
            and -(-self.width // self.cell_width) == len(self.frames)
        )

    @classmethod
    def of(
        cls,
        n_inputs: int,
        coordinates: Coordinates,
        partitions: Sequence[Partition],
        is_kept: Array,
        *,
        is_staged: bool,
    ) -> "LocalNeurons":
        """With the neurons of the (partitions, cells) that are kept."""
        slots = np.where(is_kept, is_kept.cumsum().reshape(is_kept.shape) - 1, -1)
        pairs = list(zip(partitions, is_kept, strict=True))
        planes = np.concatenate([each.planes for each in partitions])
        frames = np.concatenate([each.frames[kept] for each, kept in pairs])
        centres = np.concatenate([each.centres[kept] for each, kept in pairs])
        width = centres.size // len(coordinates.columns)
        return cls(n_inputs, coordinates, planes, slots, frames, centres, width, is_staged)

    def partition(self, number: int) -> Partition:
        slots = self.slots[number]
        planes = self.planes[number * len(slots) : (number + 1) * len(slots)]
        return Partition(planes, self.frames[slots] * (slots[:, None] >= 0), self.centres[slots])

    @property
    def cell_width(self) -> int:
        return int(self.centres.shape[1] // len(self.coordinates.columns))

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_inputs, self.width

    @property
    def widest(self) -> int:
        return len(self.coordinates.columns)

    @property
    def widest_in_products(self) -> int:
        return self.widest

    @property
    def _layer(self) -> tuple[Array, Array, Array, Array]:
        return self.planes, self.slots, self.frames, self.centres

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        native.local_layer(self.coordinates.of(inputs, out.dtype), *self._layer, out, threads)

    def products(self, inputs: Block, dtype: np.dtype, threads: int) -> Products:
        return _LocalProducts(self.coordinates.of(inputs, dtype), self._layer, threads)

    def connections(self) -> tuple[int, int]:
        return self.width * int(np.count_nonzero(self.coordinates.weights)), 0

    def take(self, indices: Array) -> Neurons:
        return InSequence((self, DirectLinks(self.width, indices)))

    def describe(self) -> str:
        return f"{self.width} local"


@dataclass(frozen=True)
class _LocalProducts(Products):
    points: Array
    layer: tuple[Array, Array, Array, Array]
    threads: int

    def add_scores(self, coef: Array, out: Array) -> None:
        coef = np.ascontiguousarray(coef)
        native.add_local_scores(self.points, *self.layer, coef, out, self.threads)


def draw_partition(points: Array, n_cells: int, rng: np.random.Generator, threads: int) -> Array:
    """The planes of a partition of (rows, coordinates) points into cells of about equal size."""
    planes = np.empty((n_cells, points.shape[1] + 1), np.float32)
    count = min(rules.Local.SAMPLED_A_CELL * n_cells, len(points))
    some = points.take(rng.integers(len(points), size=count), axis=0)
    native.grow_partition(some, int(rng.integers(2**63)), planes, threads)
    return planes


def sort_into_cells(points: Array, planes: Array, threads: int) -> tuple[Array, Array]:
    """The (rows,) numbers cell by cell, and where each of (cells + 1,) starts among them."""
    order, starts = np.empty(len(points), np.int64), np.empty(len(planes) + 1, np.int64)
    native.sort_into_cells(points, planes, order, starts, threads)
    return order, starts


def place_neurons(
    rows: CellRows,
    residuals: Array,
    cell_width: int,
    rng: np.random.Generator,
    threads: int,
) -> tuple[Array, Array]:
    """The frames and the centres of a `Partition`, near rows with large (rows, n) residuals."""
    n_cells, size = len(rows[3]) - 1, rows[0].shape[1]
    frames = np.empty((n_cells, size + 2), np.float32)
    centres = np.empty((n_cells, size * cell_width), np.int8)
    seed = int(rng.integers(2**63))
    native.place_neurons(*rows, residuals, rules.Local.WIDTH, seed, frames, centres, threads)
    return frames, centres
