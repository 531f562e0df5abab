"""Neurons whose weights are never written out: a fast transform stands in for the product."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._arrays import Array, block_rows, spans
from .._inputs.blocks import Block, dense_rows
from .._kernels import native
from .._state import is_floats
from .base import Neurons
from .weighted import ACTIVATIONS, activation_name

ROUNDS = 3
# A shorter transform has too few different directions to pass for Gaussian.
_SHORTEST = 64


def transform_length(n_inputs: int) -> int:
    return max(1 << (n_inputs - 1).bit_length(), _SHORTEST)


@dataclass(frozen=True, eq=False)
class HadamardNeurons(Neurons, kind="hadamard"):
    """`activation(sums[picks] + bias)`. cpp/hadamard.hpp defines the sums."""

    n_inputs: int
    diagonals: Array  # Blocks x rounds x length.
    picks: Array
    bias: Array
    activation: str

    def _is_consistent(self) -> bool:
        blocks, length, picks = len(self.diagonals), transform_length(self.n_inputs), self.picks
        return (
            is_floats(self.diagonals, blocks, ROUNDS, length)
            and is_floats(self.bias, len(picks))
            and picks.dtype == np.int64
            and bool((np.diff(picks, prepend=-1, append=blocks * length) > 0).all())
            and self.activation in ACTIVATIONS
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_inputs, len(self.picks)

    @cached_property
    def _converted(self) -> dict[np.dtype, tuple[Array, Array]]:
        return {}

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        if not isinstance(inputs, np.ndarray):
            for span in spans(len(inputs), block_rows(self.n_inputs)):
                rows = dense_rows(inputs, np.arange(span.start, span.stop))
                self.apply(rows.astype(out.dtype, copy=False), out[span], threads)
            return
        if out.dtype not in self._converted:
            diagonals = self.diagonals.reshape(-1, self.diagonals.shape[2])
            self._converted[out.dtype] = (
                diagonals.astype(out.dtype, "C"),
                self.bias.astype(out.dtype),
            )
        diagonals, bias = self._converted[out.dtype]
        native.hadamard_layer(inputs, diagonals, self.picks, bias, self.activation, out, threads)

    def connections(self) -> tuple[int, int]:
        return self.diagonals.size, 0

    def take(self, indices: Array) -> "HadamardNeurons":
        length = self.diagonals.shape[2]
        used, places = np.unique(self.picks[indices] // length, return_inverse=True)
        picks = places * length + self.picks[indices] % length
        return replace(self, diagonals=self.diagonals[used], picks=picks, bias=self.bias[indices])

    def describe(self) -> str:
        return f"{len(self.picks)} Hadamard {activation_name(self.activation)}"
