"""Built neurons for categories, for pairs of them, and for their slopes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._base.arrays import Array
from .._data.blocks import Block, dense_columns
from .._data.columns.category import CODE_UNIT
from .._data.effects import Effect, entries_of
from .base import Neurons
from .products import Products


@dataclass(frozen=True)
class _SparseProducts(Products):
    places: Array  # (rows, effects), as are the outputs.
    outputs: Array
    width: int

    def add_scores(self, coef: Array, out: Array) -> None:
        out += np.einsum("ij,ijk->ik", self.outputs, coef[self.places])

    def add_sums(self, values: Array, out: Array, *, squares: bool = False) -> None:
        for at, column in enumerate(values.T):
            is_squared = squares and at == values.shape[1] - 1
            terms = self.outputs ** (1 + is_squared) * column[:, None]
            out[:, at] += np.bincount(self.places.ravel(), terms.ravel(), self.width)


@dataclass(frozen=True, eq=False)
class EffectNeurons(Neurons):
    """The positions of the effects are inputs. That of a category holds its code."""

    n_inputs: int
    effects: tuple[Effect, ...]

    def _is_consistent(self) -> bool:
        return bool(self.effects) and max(self.inputs) < self.n_inputs

    @cached_property
    def inputs(self) -> list[int]:
        return sorted({at for each in self.effects for at in each.positions})

    @cached_property
    def codes(self) -> set[int]:
        """The inputs that hold a category."""
        return {at for each in self.effects for at in each.positions[: 1 + bool(each.stride)]}

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.n_inputs, sum(len(each.keys) for each in self.effects)

    @property
    def widest_in_products(self) -> int:
        return len(self.effects)

    def products(self, inputs: Block, dtype: np.dtype, threads: int) -> _SparseProducts:
        columns = dense_columns(inputs, np.array(self.inputs)).T
        values = {
            at: np.rint(each / CODE_UNIT) if at in self.codes else each
            for at, each in zip(self.inputs, columns, strict=True)
        }
        places, outputs, width = entries_of(self.effects, values.__getitem__)
        return _SparseProducts(places, outputs.astype(dtype), width)

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        found, out[:] = self.products(inputs, out.dtype, threads), 0
        np.put_along_axis(out, found.places, found.outputs, axis=1)

    def connections(self) -> tuple[int, int]:
        return 0, 0

    def take(self, indices: Array) -> "EffectNeurons":
        stops = np.cumsum([len(each.keys) for each in self.effects])
        parts = zip(
            self.effects,
            stops,
            np.split(indices, np.searchsorted(indices, stops[:-1])),
            strict=True,
        )
        kept = (replace(each, keys=each.keys[own - stop]) for each, stop, own in parts if len(own))
        return EffectNeurons(self.n_inputs, tuple(kept))

    def describe(self) -> str:
        return f"{self.shape[1]} effects"
