"""Built layers: arrays plus a transform."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ._arrays import Array
from ._kernels import native
from ._state import Saveable, is_floats

ACTIVATIONS = ("sigmoid", "tanh", "relu", "sin", "hardlim", "gaussian", "softplus", "identity")


class Neurons(Saveable, ABC):
    @property
    @abstractmethod
    def n_inputs(self) -> int: ...

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @abstractmethod
    def apply(self, inputs: Array, out: Array, threads: int) -> None:
        """Write the outputs for a block of rows, in the precision of `out`."""

    @abstractmethod
    def take(self, indices: Array) -> "Neurons":
        """These outputs alone. The indices rise."""

    @abstractmethod
    def describe(self) -> str: ...


@dataclass(frozen=True, eq=False)
class DenseNeurons(Neurons, kind="dense"):
    """`activation(inputs @ weights + bias)`."""

    weights: Array
    bias: Array
    activation: str

    def _is_consistent(self) -> bool:
        return (
            is_floats(self.weights, self.n_inputs, self.n_outputs)
            and is_floats(self.bias, self.n_outputs)
            and self.activation in ACTIVATIONS
        )

    @property
    def n_inputs(self) -> int:
        return len(self.weights)

    @property
    def n_outputs(self) -> int:
        return len(self.bias)

    @cached_property
    def _packed(self) -> dict[np.dtype, tuple[Array, Array]]:
        return {}

    def apply(self, inputs: Array, out: Array, threads: int) -> None:
        packed = self._packed.get(out.dtype)
        if packed is None:
            panels = native.pack_panels(self.weights.astype(out.dtype, copy=False), threads)
            packed = self._packed[out.dtype] = panels, self.bias.astype(out.dtype)
        native.dense_layer(inputs, packed[0], packed[1], self.activation, out, threads)

    def take(self, indices: Array) -> "DenseNeurons":
        return DenseNeurons(self.weights[:, indices], self.bias[indices], self.activation)

    def describe(self) -> str:
        return f"{self.n_outputs} {self.activation}"
