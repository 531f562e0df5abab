"""Recipes that pass inputs on, and recipes made of other recipes."""

import numbers
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np

from .._base.checks import as_number
from .._data.schema import Schema
from .._features import DirectLinks, InSequence, Neurons, SideBySide, penalised
from ._base import Layer, Size
from ._source import Source

# Deeper layers would run out of stack when they are built, compared or saved.
DEEPEST = 150


@dataclass(frozen=True)
class Identity(Layer):
    """Direct links: the scaled inputs themselves.

    penalty: how many times as hard alpha bears on them.
    """

    _: KW_ONLY
    penalty: float = 1.0

    def __post_init__(self) -> None:
        as_number("penalty", self.penalty)

    def __repr__(self) -> str:
        return "Identity()" if self.penalty == 1 else f"Identity(penalty={self.penalty!r})"

    def _size(self, n_inputs: int) -> Size:
        return Size(n_inputs, 0)

    def _build(self, source: Source) -> Neurons:
        return penalised(DirectLinks(source.n_inputs, np.arange(source.n_inputs)), self.penalty)


@dataclass(frozen=True, init=False)
class Columns(Layer):
    """Some of the scaled inputs, by position or, for a frame, by name.

    A categorical column brings the inputs of all its categories. Later in a `Chain`, the positions
    are those of the previous stage's outputs.
    """

    indices: tuple[int | str, ...]

    def __init__(self, indices: Iterable[int | str]) -> None:
        if isinstance(indices, str) or not isinstance(indices, Iterable):
            raise TypeError(f"indices must be a list, as in Columns([{indices!r}]).")
        items = tuple(indices)
        for item in items:
            if isinstance(item, bool) or not isinstance(item, numbers.Integral | str):
                raise TypeError(f"indices must be positions or names, not {item!r}.")
        if not items:
            raise ValueError("indices is empty. Name at least one column.")
        plain = tuple(str(item) if isinstance(item, str) else int(item) for item in items)
        object.__setattr__(self, "indices", plain)

    def _size(self, n_inputs: int) -> Size:
        return Size(len(self.indices), 0)

    def _build(self, source: Source) -> Neurons:
        schema = Schema(source.n_inputs) if source.earlier_stages else source.schema
        positions = [_position(index, schema) for index in self.indices]
        owners = schema.owners if source.earlier_stages else source.owners
        inputs = np.concatenate([np.flatnonzero(owners == position) for position in positions])
        if len(inputs) == 0:
            raise ValueError(f"{self!r} has no input: its columns are monotone, or set aside.")
        return DirectLinks(source.n_inputs, inputs)


def _position(index: int | str, schema: Schema) -> int:
    if isinstance(index, int) and -schema.n_columns <= index < schema.n_columns:
        return index % schema.n_columns
    if isinstance(index, str) and schema.names and index in schema.names:
        return schema.names.index(index)
    raise ValueError(
        f"Columns asks for column {index!r}, which is not among the {schema.n_columns} it is given."
    )


@dataclass(frozen=True, init=False, repr=False)
class _Composite(Layer):
    layers: tuple[Layer, ...]

    def __init__(self, *layers: Layer) -> None:
        name = type(self).__name__
        if not layers:
            raise ValueError(f"{name} needs at least one layer.")
        for layer in layers:
            if not isinstance(layer, Layer):
                raise TypeError(
                    f"{name} takes layers as separate arguments, as in {name}(Dense(10), "
                    f"Identity()), not {layer!r}."
                )
        object.__setattr__(self, "layers", layers)
        if self._depth > DEEPEST:
            raise ValueError(
                f"Layers lie more than {DEEPEST} deep inside one another, which is the limit."
            )

    @cached_property
    def _depth(self) -> int:
        return 1 + max(layer._depth for layer in self.layers)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.layers))})"

    def _nests(self) -> bool:
        return self.layers[-1]._nests()

    def _widened(self, extra: int) -> Layer | None:
        last = self.layers[-1]._widened(extra)
        return last and type(self)(*self.layers[:-1], last)

    def _is_built_from_rows(self) -> bool:
        return any(layer._is_built_from_rows() for layer in self.layers)

    def _sparse_kinds(self) -> frozenset[str]:
        return frozenset().union(*(layer._sparse_kinds() for layer in self.layers))

    def _stores_rows(self) -> bool:
        return any(layer._stores_rows() for layer in self.layers)

    def _uses_targets(self) -> bool:
        return any(layer._uses_targets() for layer in self.layers)


class Concat(_Composite):
    """Layers side by side: each sees the same inputs, and their outputs are joined in order."""

    def _size(self, n_inputs: int) -> Size:
        sizes = [layer._size(n_inputs) for layer in self.layers]
        return Size(sum(size.width for size in sizes), sum(size.n_weights for size in sizes))

    def _wants_raw_inputs(self) -> bool:
        return any(layer._wants_raw_inputs() for layer in self.layers)

    def _reads_series(self) -> bool:
        return any(layer._reads_series() for layer in self.layers)

    def _build(self, source: Source) -> Neurons:
        layers = enumerate(self.layers)
        return SideBySide(tuple(layer._build(source.branch(f"part {at}")) for at, layer in layers))


class Chain(_Composite):
    """Layers in sequence: each sees the outputs of the one before."""

    def _size(self, n_inputs: int) -> Size:
        total = Size(n_inputs, 0)
        for layer in self.layers:
            size = layer._size(total.width)
            total = Size(size.width, total.n_weights + size.n_weights)
        return total

    def _wants_raw_inputs(self) -> bool:
        # `Columns` only passes inputs on, so the layer after it decides.
        first = (layer for layer in self.layers if not isinstance(layer, Columns))
        return next(first, self.layers[0])._wants_raw_inputs()

    def _reads_series(self) -> bool:
        return self.layers[0]._reads_series()

    def _build(self, source: Source) -> Neurons:
        stages = []
        for index, layer in enumerate(self.layers):
            stages.append(layer._build(source.branch(f"stage {index}")))
            source = source.after(stages[-1])
        return InSequence(tuple(stages))
