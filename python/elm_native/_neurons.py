"""Built layers: arrays plus a transform."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ._arrays import Array, empty_block
from ._inputs.blocks import Block, SparseBlock, dense_columns, with_entries
from ._inputs.scaling import linear_table
from ._kernels import native
from ._linalg import multiply
from ._state import Saveable, is_floats

ACTIVATIONS = ("sigmoid", "tanh", "relu", "sin", "hardlim", "gaussian", "softplus", "identity")
PROFILES = ("gaussian", "laplacian")


class Neurons(Saveable, ABC):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of inputs and of outputs."""

    @property
    def widest(self) -> int:
        """The most values that a row has at any stage after the inputs."""
        return self.shape[1]

    @abstractmethod
    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        """Write the outputs for a block of rows, in the precision of `out`."""

    @abstractmethod
    def take(self, indices: Array) -> "Neurons":
        """These outputs alone. The indices rise."""

    @abstractmethod
    def describe(self) -> str: ...

    def outputs(self, inputs: Block, dtype: np.dtype | type, threads: int) -> Array:
        out = empty_block(len(inputs), self.shape[1], dtype)
        self.apply(inputs, out, threads)
        return out


def _apply_sparse(
    block: SparseBlock, panels: Array, bias: Array, activation: str, out: Array, threads: int
) -> None:
    matrix, bias = block.matrix, bias.astype(out.dtype)
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    depth = len(block.baseline)
    native.sparse_layer(starts, columns, matrix.data, depth, panels, bias, activation, out, threads)


@dataclass(frozen=True, eq=False)
class DenseNeurons(Neurons, kind="dense"):
    """`activation(inputs @ weights + bias)`."""

    weights: Array
    bias: Array
    activation: str

    def _is_consistent(self) -> bool:
        return (
            is_floats(self.weights, *self.shape)
            and is_floats(self.bias, self.shape[1])
            and self.activation in ACTIVATIONS
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.weights), len(self.bias)

    @cached_property
    def _packed(self) -> dict[np.dtype, tuple[Array, Array]]:
        return {}

    @cached_property
    def _last_sparse_bias(self) -> list[tuple[Array, Array]]:
        return []

    def packed(self, dtype: np.dtype, threads: int) -> tuple[Array, Array]:
        """The weights as the kernels read them, and the bias."""
        if dtype not in self._packed:
            panels = native.pack_panels(self.weights.astype(dtype, copy=False), threads)
            self._packed[dtype] = panels, self.bias.astype(dtype)
        return self._packed[dtype]

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        panels, bias = self.packed(out.dtype, threads)
        if isinstance(inputs, np.ndarray):
            native.dense_layer(inputs, panels, bias, self.activation, out, threads)
        else:
            bias = self._bias_at(inputs.baseline, threads)
            _apply_sparse(inputs, panels, bias, self.activation, out, threads)

    def _bias_at(self, baseline: Array, threads: int) -> Array:
        for known, bias in self._last_sparse_bias:
            if known is baseline:
                return bias
        bias = self.bias + multiply(self.weights.T, baseline[:, None], threads)[:, 0]
        self._last_sparse_bias[:] = [(baseline, bias)]
        return bias

    def take(self, indices: Array) -> "DenseNeurons":
        return DenseNeurons(self.weights[:, indices], self.bias[indices], self.activation)

    def describe(self) -> str:
        return f"{len(self.bias)} {'linear' if self.activation == 'identity' else self.activation}"


@dataclass(frozen=True, eq=False)
class RadialNeurons(Neurons, kind="radial"):
    """`exp(-r**2)` or `exp(-r)`, where `r = |stretch * (inputs - centre)|`."""

    centres: Array
    stretch: Array
    profile: str

    def _is_consistent(self) -> bool:
        return (
            is_floats(self.centres, *self.shape[::-1])
            and is_floats(self.stretch, self.shape[0])
            and self.profile in PROFILES
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.stretch), len(self.centres)

    @cached_property
    def _origin(self) -> Array:
        """Distances come from squared lengths, which cancel badly far from the origin."""
        return np.asarray(self.centres.mean(axis=0))

    @cached_property
    def _packed(self) -> dict[tuple[np.dtype, bool], tuple[Array, Array, Array]]:
        return {}

    def _about(self, origin: Array, dtype: np.dtype, threads: int) -> tuple[Array, Array]:
        key = dtype, origin is self._origin
        packed = self._packed.get(key)
        if packed is None or packed[0] is not origin:
            centres = self.centres - origin
            centres *= self.stretch
            lengths = np.einsum("ij,ij->i", centres, centres).astype(dtype)
            centres *= -2
            panels = native.pack_panels(centres.T.astype(dtype, copy=False), threads)
            packed = self._packed[key] = origin, panels, lengths
        return packed[1:]

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        activation = f"radial {self.profile}"
        if isinstance(inputs, np.ndarray):
            moved = empty_block(len(inputs), self.shape[0], out.dtype)
            native.scale_rows(inputs, linear_table(self._origin, self.stretch), moved, threads)
            panels, lengths = self._about(self._origin, out.dtype, threads)
            native.dense_layer(moved, panels, lengths, activation, out, threads)
        else:
            matrix = inputs.matrix
            stretched = with_entries(matrix, matrix.data * self.stretch[matrix.indices])
            panels, lengths = self._about(inputs.baseline, out.dtype, threads)
            block = SparseBlock(stretched, inputs.baseline)
            _apply_sparse(block, panels, lengths, activation, out, threads)

    def take(self, indices: Array) -> "RadialNeurons":
        return RadialNeurons(self.centres[indices], self.stretch, self.profile)

    def describe(self) -> str:
        return f"{len(self.centres)} {'' if self.profile == 'gaussian' else 'Laplacian '}RBF"


@dataclass(frozen=True, eq=False)
class DirectLinks(Neurons, kind="links"):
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
        out[:] = dense_columns(inputs, self.columns)

    def take(self, indices: Array) -> "DirectLinks":
        return DirectLinks(self.n_inputs, self.columns[indices])

    def describe(self) -> str:
        return f"{len(self.columns)} direct"


@dataclass(frozen=True, eq=False)
class Rescaled(Neurons, kind="rescaled"):
    """Other neurons' outputs times a factor, which changes how hard alpha bears on them."""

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

    def take(self, indices: Array) -> "Rescaled":
        return Rescaled(self.neurons.take(indices), self.factor)

    def describe(self) -> str:
        return self.neurons.describe()


@dataclass(frozen=True, eq=False)
class SideBySide(Neurons, kind="concat"):
    parts: tuple[Neurons, ...]

    def _is_consistent(self) -> bool:
        return len({part.shape[0] for part in self.parts}) == 1

    @cached_property
    def _spans(self) -> list[slice]:
        stops = np.cumsum([part.shape[1] for part in self.parts]).tolist()
        return [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]

    @property
    def shape(self) -> tuple[int, int]:
        return self.parts[0].shape[0], self._spans[-1].stop

    @property
    def widest(self) -> int:
        return max(self.shape[1], *(part.widest for part in self.parts))

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        for part, span in zip(self.parts, self._spans, strict=True):
            part.apply(inputs, out[:, span], threads)

    def take(self, indices: Array) -> "SideBySide":
        parts = []
        for part, span in zip(self.parts, self._spans, strict=True):
            inside = indices[(span.start <= indices) & (indices < span.stop)]
            if len(inside):
                parts.append(part.take(inside - span.start))
        return SideBySide(tuple(parts))

    def describe(self) -> str:
        return " + ".join(_bracketed(part) for part in self.parts)


@dataclass(frozen=True, eq=False)
class InSequence(Neurons, kind="chain"):
    stages: tuple[Neurons, ...]

    def _is_consistent(self) -> bool:
        pairs = zip(self.stages, self.stages[1:], strict=False)
        return bool(self.stages) and all(one.shape[1] == two.shape[0] for one, two in pairs)

    @property
    def shape(self) -> tuple[int, int]:
        return self.stages[0].shape[0], self.stages[-1].shape[1]

    @property
    def widest(self) -> int:
        return max(stage.widest for stage in self.stages)

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        for stage in self.stages[:-1]:
            inputs = stage.outputs(inputs, out.dtype, threads)
        self.stages[-1].apply(inputs, out, threads)

    def take(self, indices: Array) -> "InSequence":
        return InSequence((*self.stages[:-1], self.stages[-1].take(indices)))

    def describe(self) -> str:
        return " -> ".join(_bracketed(stage) for stage in self.stages)


def _bracketed(neurons: Neurons) -> str:
    text = neurons.describe()
    return f"({text})" if isinstance(neurons, SideBySide | InSequence) else text
