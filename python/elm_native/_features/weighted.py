"""Neurons with weights of their own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._base.arrays import Array, empty_block
from .._base.immutable import is_floats
from .._base.kernels import native
from .._base.linalg import multiply
from .._base.penalty import Penalty
from .._base.triangle import Triangle
from .._data.blocks import Block, SparseBlock, with_entries
from .._data.scaling import linear_table
from .base import Neurons

ACTIVATIONS = (
    "sigmoid",
    "tanh",
    "relu",
    "sin",
    "hardlim",
    "tribas",
    "gaussian",
    "softplus",
    "identity",
)
PROFILES = ("gaussian", "laplacian", "matern")


def activation_name(activation: str) -> str:
    return "linear" if activation == "identity" else activation


def _apply_sparse(
    block: SparseBlock, panels: Array, bias: Array, activation: str, out: Array, threads: int
) -> None:
    matrix, bias = block.matrix, bias.astype(out.dtype)
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    depth = len(block.baseline)
    native.sparse_layer(starts, columns, matrix.data, depth, panels, bias, activation, out, threads)


@dataclass(frozen=True, eq=False)
class DenseNeurons(Neurons):
    """`activation(inputs @ weights + bias)`."""

    weights: Array  # (inputs, neurons)
    bias: Array  # (neurons,)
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

    def connections(self) -> tuple[int, int]:
        return self._n_weights, 0

    @cached_property
    def _n_weights(self) -> int:
        return int(np.count_nonzero(self.weights != 0))

    def take(self, indices: Array) -> "DenseNeurons":
        return replace(self, weights=self.weights[:, indices], bias=self.bias[indices])

    def describe(self) -> str:
        return f"{len(self.bias)} {activation_name(self.activation)}"


class TrainedNeurons(DenseNeurons):
    """A readout inside the hidden layer."""

    def connections(self) -> tuple[int, int]:
        return 0, self.weights.size

    def describe(self) -> str:
        return f"{len(self.bias)} fitted"


@dataclass(frozen=True, eq=False)
class RadialNeurons(Neurons):
    """A profile of `r = |stretch * (inputs - centre)|`, as `layers.RBF` defines them."""

    centres: Array  # (neurons, inputs)
    stretch: Array  # (inputs,): one over each length scale.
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
        """The point that is subtracted from inputs and centres. Distances come from squared
        lengths, which would cancel badly far from the origin."""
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

    def connections(self) -> tuple[int, int]:
        return self.centres.size, 0

    def take(self, indices: Array) -> "RadialNeurons":
        return replace(self, centres=self.centres[indices])

    def describe(self) -> str:
        profile = "" if self.profile == "gaussian" else f"{self.profile.capitalize()} "
        return f"{len(self.centres)} {profile}RBF"


@dataclass(frozen=True, eq=False)
class KernelNeurons(RadialNeurons):
    """Radial neurons whose penalty is their kernel matrix, with `jitter` on its diagonal."""

    jitter: float

    def _is_consistent(self) -> bool:
        return super()._is_consistent() and 0 < self.jitter < np.inf

    def penalty(self, threads: int) -> Penalty:
        matrix = self.outputs(self.centres, np.float64, threads)
        np.fill_diagonal(matrix, 1)
        return Penalty(np.full(len(matrix), self.jitter), Triangle.of(matrix))

    def describe(self) -> str:
        return f"{len(self.centres)} {self.profile.capitalize()} kernel"
