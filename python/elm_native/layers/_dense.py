"""Fully connected neurons."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array
from .._base.checks import as_count, as_finite, as_float_matrix, as_number, check_choice
from .._base.kernels import native
from .._base.linalg import multiply
from .._data.blocks import Block, moments
from .._features import ACTIVATIONS, DenseNeurons, HadamardNeurons, Neurons
from ._base import Layer, Size
from ._pairs import draw_pairs, weights_along
from ._source import Source

_WEIGHTS = ("gaussian", "orthogonal", "hadamard", "uniform", "pairs")
_MOMENT_ROWS = 1024
# Thresholds lie within this many standard deviations of the mean of a neuron's input.
_THRESHOLD_REACH = 1.5
_HADAMARD_ROUNDS = 3
# A shorter transform has too few different directions to pass for Gaussian.
_SHORTEST_TRANSFORM = 64


@dataclass(frozen=True)
class Dense(Layer):
    """`n` neurons `activation(gain * (X @ W + b))`.

    activation: "relu", "sigmoid", "tanh", "sin", "hardlim" (1 from zero up, else 0), "tribas"
        (`max(1 - |z|, 0)`), "gaussian" (`exp(-z**2)`), "softplus" or "identity".
    weights: "gaussian", "orthogonal" and "hadamard" give `X @ W` about unit variance on the
        training data, with thresholds inside the data; "hadamard" is a fast transform, for many
        inputs. "uniform" is `W ~ U(-1, 1)`, `b ~ U(0, 1)`.
        With "pairs", `X @ W + b` rises from -1 at one training row to 1 at another with a
        different target; close rows with far targets are the likeliest pairs.

    With the same seed, a wider layer starts with the neurons of a narrower one.
    """

    n: int
    _: KW_ONLY
    activation: str = "relu"
    weights: str = "gaussian"
    gain: float = 1.0

    def __post_init__(self) -> None:
        as_count("n", self.n)
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("weights", self.weights, _WEIGHTS)
        as_number("gain", self.gain)

    @staticmethod
    def from_weights(W: ArrayLike, b: ArrayLike, *, activation: str = "relu") -> Layer:
        """The neurons `activation(X @ W + b)` for your own `W` (inputs x neurons) and `b`.

        Both are copied. With `scale="auto"`, they see X unscaled.
        """
        check_choice("activation", activation, ACTIVATIONS)
        weights, bias = as_float_matrix("W", W), as_finite("b", b)
        if bias.shape not in ((weights.shape[1],), (1, weights.shape[1])):
            raise ValueError(
                f"b has shape {bias.shape}, but W has {weights.shape[1]} columns. "
                "W is inputs x neurons, and b has one value a neuron."
            )
        return GivenDense(DenseNeurons(weights, bias.astype(np.float64).ravel(), activation))

    def _size(self, n_inputs: int) -> Size:
        if self.weights == "hadamard":
            return Size(int(self.n), _HADAMARD_ROUNDS * (int(self.n) + _transform_length(n_inputs)))
        return Size(int(self.n), int(self.n) * n_inputs)

    def _widened(self, extra: int) -> Layer:
        return replace(self, n=self.n + extra)

    def _is_built_from_rows(self) -> bool:
        return self.weights == "pairs"

    def _stores_rows(self) -> bool:
        return self.weights == "pairs"

    def _uses_targets(self) -> bool:
        return self.weights == "pairs"

    def _build(self, source: Source) -> Neurons:
        if self.weights == "hadamard":
            sums = _hadamard(int(self.n), source)
            diagonals = sums.diagonals.copy()
            diagonals[:, 0] *= self.gain
            return replace(
                sums, diagonals=diagonals, bias=self.gain * sums.bias, activation=self.activation
            )
        if self.weights == "uniform":
            weights, bias = _uniform(int(self.n), source)
        elif self.weights == "pairs":
            weights, bias = weights_along(*draw_pairs(int(self.n), source))
        else:
            directions = source.seed.stream("weights").standard_normal((self.n, source.n_inputs))
            if self.weights == "orthogonal":
                native.orthogonalise_rows(directions, source.threads)
            weights, bias = sized_to_data(directions.T, source)
        weights *= self.gain
        return DenseNeurons(weights, self.gain * bias, self.activation)


@dataclass(frozen=True, repr=False)
class GivenDense(Layer):
    neurons: DenseNeurons

    def __repr__(self) -> str:
        shape, activation = self.neurons.weights.shape, self.neurons.activation
        return f"Dense.from_weights(<{shape[0]} x {shape[1]}>, activation={activation!r})"

    def _build(self, source: Source) -> DenseNeurons:
        if self.neurons.shape[0] != source.n_inputs:
            raise ValueError(
                f"W has {self.neurons.shape[0]} rows, but the layer gets {source.n_inputs} "
                "inputs. W must be inputs x neurons."
            )
        return self.neurons

    def _size(self, n_inputs: int) -> Size:
        return Size(self.neurons.shape[1], self.neurons.weights.size)

    def _wants_raw_inputs(self) -> bool:
        return True

    def _looks_at_rows(self) -> bool:
        return False


def _uniform(count: int, source: Source) -> tuple[Array, Array]:
    weights = source.seed.stream("weights").uniform(-1, 1, (count, source.n_inputs))
    return weights.T, source.seed.stream("bias").random(count)


def _input_moments(source: Source) -> tuple[Block, Array | None, Array, float]:
    """A sample with its weights, its mean, and the typical distance from that."""
    rows = source.split.order[:_MOMENT_ROWS]
    inputs, row_weights = source.inputs(rows), source.data.weights_of(rows)
    mean, variance = moments(inputs, row_weights, source.threads)
    return inputs, row_weights, mean, float(np.sqrt(variance.sum())) or 1.0


def _thresholds(
    centred: DenseNeurons | HadamardNeurons,
    inputs: Block,
    row_weights: Array | None,
    source: Source,
) -> Array:
    sums = centred.outputs(inputs, np.float64, source.threads)
    spread = np.sqrt(moments(sums, row_weights, source.threads)[1])
    offsets = source.seed.stream("bias").uniform(-_THRESHOLD_REACH, _THRESHOLD_REACH, len(spread))
    return np.asarray(centred.bias + offsets * spread)


def sized_to_data(weights: Array, source: Source) -> tuple[Array, Array]:
    """Scales normal weights in place to a unit variance of `X @ W`, and places the thresholds."""
    inputs, row_weights, mean, size = _input_moments(source)
    weights /= size
    centring = -multiply(weights.T, mean[:, None], source.threads)[:, 0]
    centred = DenseNeurons(weights[:], centring, "identity")
    return weights, _thresholds(centred, inputs, row_weights, source)


def _transform_length(n_inputs: int) -> int:
    return max(1 << (n_inputs - 1).bit_length(), _SHORTEST_TRANSFORM)


def _hadamard(count: int, source: Source) -> HadamardNeurons:
    """Linear neurons, sized and placed as Gaussian ones are."""
    length = _transform_length(source.n_inputs)
    draws = source.seed.stream("weights").random((-(-count // length), _HADAMARD_ROUNDS, length))
    diagonals = np.where(draws < 0.5, -1.0, 1.0)
    # The first round then acts as weights of unit size, and the others as rotations.
    diagonals[:, 1:] /= np.sqrt(length)
    inputs, row_weights, mean, size = _input_moments(source)
    diagonals[:, 0] /= size
    sums = HadamardNeurons(
        source.n_inputs, diagonals, np.arange(count, dtype=np.int64), np.zeros(count), "identity"
    )
    centring = -sums.outputs(mean[None], np.float64, source.threads)[0]
    return replace(
        sums, bias=_thresholds(replace(sums, bias=centring), inputs, row_weights, source)
    )
