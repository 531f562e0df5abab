"""Neurons whose weights are never written out: a fast transform stands in for the product."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._base.arrays import Array, block_rows, spans
from .._base.immutable import is_floats
from .._base.kernels import native
from .._base.limits import require_memory
from .._data.blocks import Block, dense_rows
from .base import Neurons
from .weighted import ACTIVATIONS, DenseNeurons, activation_name


@dataclass(frozen=True, eq=False)
class HadamardNeurons(Neurons):
    """`activation(sums[picks] + bias)`. cpp/neurons/hadamard.hpp defines the sums."""

    n_inputs: int
    diagonals: Array  # (blocks, rounds, length)
    picks: Array  # (neurons,), rising.
    bias: Array  # (neurons,)
    activation: str

    def _is_consistent(self) -> bool:
        (blocks, rounds, length), picks = self.diagonals.shape, self.picks
        return (
            is_floats(self.diagonals, blocks, rounds, length)
            and rounds > 0
            and 0 < self.n_inputs <= length
            and length.bit_count() == 1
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
        rounds = self.diagonals.shape[1]
        native.hadamard_layer(
            inputs, diagonals, rounds, self.picks, bias, self.activation, out, threads
        )

    @cached_property
    def written_out(self) -> DenseNeurons:
        """The same neurons, with their weights as a matrix."""
        count = self.n_inputs
        require_memory(
            16 * count * len(self.bias), "The weights of this Hadamard layer", "Use fewer neurons."
        )
        sums = replace(self, bias=np.zeros(len(self.bias)), activation="identity")
        rows = [
            sums.outputs(np.eye(span.stop - span.start, count, span.start), np.float64, 1)
            for span in spans(count, block_rows(count))
        ]
        return DenseNeurons(np.concatenate(rows), self.bias, self.activation)

    def connections(self) -> tuple[int, int]:
        return self.diagonals.size, 0

    def take(self, indices: Array) -> "HadamardNeurons":
        length = self.diagonals.shape[2]
        used, places = np.unique(self.picks[indices] // length, return_inverse=True)
        picks = places * length + self.picks[indices] % length
        return replace(self, diagonals=self.diagonals[used], picks=picks, bias=self.bias[indices])

    def describe(self) -> str:
        return f"{len(self.picks)} Hadamard {activation_name(self.activation)}"
