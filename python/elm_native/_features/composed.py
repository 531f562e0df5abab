"""Built layers that pass values on, or are made of others."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._base.arrays import Array
from .._base.penalty import Penalty
from .._data.blocks import Block, dense_columns
from .._data.images import ImageLayout
from .base import Neurons
from .products import JoinedProducts, Products

_NOUNS = {"direct": "direct links", "ramps": "ramps", "boxes": "boxes", "effects": "effects"}


@dataclass(frozen=True, eq=False)
class DirectLinks(Neurons):
    """Some of the inputs, unchanged."""

    n_inputs: int
    columns: Array

    def _is_consistent(self) -> bool:
        columns = self.columns
        is_list = columns.dtype.kind == "i" and columns.ndim == 1
        return is_list and bool(0 <= columns.min() <= columns.max() < self.n_inputs)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_inputs, len(self.columns)

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        if isinstance(inputs, np.ndarray) and self._run is not None:
            out[:] = inputs[:, self._run]
        else:
            out[:] = dense_columns(inputs, self.columns)

    @cached_property
    def _run(self) -> slice | None:
        """The columns as a slice, or None if they are not consecutive."""
        is_run = (np.diff(self.columns) == 1).all()
        return slice(self.columns[0], self.columns[-1] + 1) if is_run else None

    def output_layout(self, layout: ImageLayout | None) -> ImageLayout | None:
        return layout if np.array_equal(self.columns, np.arange(self.n_inputs)) else None

    def connections(self) -> tuple[int, int]:
        return 0, 0

    def take(self, indices: Array) -> "DirectLinks":
        return DirectLinks(self.n_inputs, self.columns[indices])

    def describe(self) -> str:
        return f"{len(self.columns)} direct"


@dataclass(frozen=True, eq=False)
class Rescaled(Neurons):
    """Other neurons' outputs times a factor. Only models of format version 1 have these."""

    neurons: Neurons
    factor: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.neurons.shape

    @property
    def widest(self) -> int:
        return self.neurons.widest

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        self.neurons.apply(inputs, out, threads)
        out *= self.factor

    def connections(self) -> tuple[int, int]:
        return self.neurons.connections()

    def take(self, indices: Array) -> "Rescaled":
        return Rescaled(self.neurons.take(indices), self.factor)

    def describe(self) -> str:
        return self.neurons.describe()


@dataclass(frozen=True, eq=False)
class Penalised(Neurons):
    """Other neurons, whose readout weights are penalised by `factor` times alpha."""

    neurons: Neurons
    factor: float
    sign: int = 0  # 1 or -1, if those weights must keep that sign.

    def _is_consistent(self) -> bool:
        return 0 < self.factor < np.inf and self.sign in (-1, 0, 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.neurons.shape

    @property
    def widest(self) -> int:
        return self.neurons.widest

    def penalty(self, threads: int) -> Penalty:
        penalty = self.neurons.penalty(threads).scaled(self.factor)
        return replace(penalty, signs=np.full(self.shape[1], self.sign)) if self.sign else penalty

    def output_layout(self, layout: ImageLayout | None) -> ImageLayout | None:
        return self.neurons.output_layout(layout)

    @property
    def widest_in_products(self) -> int:
        return self.neurons.widest_in_products

    def products(self, inputs: Block, dtype: np.dtype, threads: int) -> Products:
        return self.neurons.products(inputs, dtype, threads)

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        self.neurons.apply(inputs, out, threads)

    def connections(self) -> tuple[int, int]:
        return self.neurons.connections()

    def take(self, indices: Array) -> "Penalised":
        return replace(self, neurons=self.neurons.take(indices))

    def describe(self) -> str:
        return _bracketed(self.neurons)


def penalised(neurons: Neurons, factor: float) -> Neurons:
    return neurons if factor == 1 else Penalised(neurons, float(factor))


@dataclass(frozen=True, eq=False)
class SideBySide(Neurons):
    parts: tuple[Neurons, ...]

    def _is_consistent(self) -> bool:
        return len({part.shape[0] for part in self.parts}) == 1

    @cached_property
    def spans(self) -> list[slice]:
        """The outputs of each part."""
        stops = np.cumsum([part.shape[1] for part in self.parts]).tolist()
        return [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]

    @property
    def shape(self) -> tuple[int, int]:
        return self.parts[0].shape[0], self.spans[-1].stop

    @cached_property
    def widest(self) -> int:
        return max(self.shape[1], *(part.widest for part in self.parts))

    def penalty(self, threads: int) -> Penalty:
        return Penalty.joined([part.penalty(threads) for part in self.parts])

    @cached_property
    def widest_in_products(self) -> int:
        return sum(part.widest_in_products for part in self.parts)

    def products(self, inputs: Block, dtype: np.dtype, threads: int) -> Products:
        parts = (part.products(inputs, dtype, threads) for part in self.parts)
        return JoinedProducts(list(zip(parts, self.spans, strict=True)))

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        for part, span in zip(self.parts, self.spans, strict=True):
            part.apply(inputs, out[:, span], threads)

    @property
    def last_part_start(self) -> int:
        return int(self.spans[-1].start) + self.parts[-1].last_part_start

    def connections(self) -> tuple[int, int]:
        return _all_connections(self.parts)

    def take(self, indices: Array) -> "SideBySide":
        parts = []
        for part, span in zip(self.parts, self.spans, strict=True):
            inside = indices[(span.start <= indices) & (indices < span.stop)]
            if len(inside):
                parts.append(part.take(inside - span.start))
        return SideBySide(tuple(parts))

    def describe(self) -> str:
        runs = [
            (text, len(list(run))) for text, run in itertools.groupby(map(_bracketed, self.parts))
        ]
        return " + ".join(text if count == 1 else f"{count} x {text}" for text, count in runs)


@dataclass(frozen=True, eq=False)
class InSequence(Neurons):
    stages: tuple[Neurons, ...]

    def _is_consistent(self) -> bool:
        pairs = zip(self.stages, self.stages[1:], strict=False)
        return bool(self.stages) and all(one.shape[1] == two.shape[0] for one, two in pairs)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.stages[0].shape[0], self.stages[-1].shape[1]

    @property
    def widest(self) -> int:
        return max(max(stage.widest, stage.shape[1]) for stage in self.stages)

    def penalty(self, threads: int) -> Penalty:
        return self.stages[-1].penalty(threads)

    @property
    def widest_in_products(self) -> int:
        earlier = (stage.widest for stage in self.stages[:-1])
        return max([self.stages[-1].widest_in_products, *earlier])

    def products(self, inputs: Block, dtype: np.dtype, threads: int) -> Products:
        for stage in self.stages[:-1]:
            inputs = stage.outputs(inputs, dtype, threads)
        return self.stages[-1].products(inputs, dtype, threads)

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        for stage in self.stages[:-1]:
            inputs = stage.outputs(inputs, out.dtype, threads)
        self.stages[-1].apply(inputs, out, threads)

    @property
    def last_part_start(self) -> int:
        return self.stages[-1].last_part_start

    def output_layout(self, layout: ImageLayout | None) -> ImageLayout | None:
        for stage in self.stages:
            layout = stage.output_layout(layout)
        return layout

    def connections(self) -> tuple[int, int]:
        return _all_connections(self.stages)

    def take(self, indices: Array) -> "InSequence":
        return InSequence((*self.stages[:-1], self.stages[-1].take(indices)))

    def describe(self) -> str:
        return " -> ".join(_bracketed(stage) for stage in self.stages)


def _last_layers(neurons: Neurons) -> Iterator[Neurons]:
    """Those whose outputs the readout sees."""
    if isinstance(neurons, SideBySide):
        for part in neurons.parts:
            yield from _last_layers(part)
    elif isinstance(neurons, InSequence | Penalised):
        yield from _last_layers(
            neurons.stages[-1] if isinstance(neurons, InSequence) else neurons.neurons
        )
    else:
        yield neurons


def in_words(neurons: Neurons) -> str:
    """How many neurons there are of each kind, for a layer that the user did not compose."""
    counts = Counter[str]()
    for layer in _last_layers(neurons):
        counts[layer.describe().partition(" ")[2]] += layer.shape[1]
    *others, last = (f"{n:,} {_NOUNS.get(kind, f'{kind} neurons')}" for kind, n in counts.items())
    return f"{', '.join(others)} and {last}" if others else last


def _all_connections(layers: tuple[Neurons, ...]) -> tuple[int, int]:
    fixed, trained = zip(*(layer.connections() for layer in layers), strict=True)
    return sum(fixed), sum(trained)


def _bracketed(neurons: Neurons) -> str:
    text = neurons.describe()
    return f"({text})" if isinstance(neurons, SideBySide | InSequence) else text
