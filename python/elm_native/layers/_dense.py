"""Fully connected neurons."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array
from .._checks import as_count, as_finite, as_float_matrix, as_number, check_choice
from .._kernels import native
from .._linalg import column_means, multiply
from .._neurons import ACTIVATIONS, DenseNeurons
from ._base import Layer
from ._source import Source

_WEIGHTS = ("gaussian", "orthogonal", "uniform")
_MOMENT_ROWS = 1024
# Thresholds lie within this many standard deviations of the mean of a neuron's input.
_THRESHOLD_REACH = 1.5


@dataclass(frozen=True)
class Dense(Layer):
    """`n` neurons `activation(gain * (X @ W + b))`.

    activation: "relu", "sigmoid", "tanh", "sin", "hardlim" (1 from zero up, else 0),
        "gaussian" (`exp(-z**2)`), "softplus" or "identity".
    weights: "gaussian" and "orthogonal" give `X @ W` about unit variance on the training data,
        with thresholds inside the data. "uniform" is `W ~ U(-1, 1)`, `b ~ U(0, 1)`.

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
        return _GivenDense(DenseNeurons(weights, bias.astype(np.float64).ravel(), activation))

    def _build(self, source: Source) -> DenseNeurons:
        if self.weights == "uniform":
            weights, bias = _uniform(int(self.n), source)
        else:
            directions = source.seed.stream("weights").standard_normal((self.n, source.n_inputs))
            if self.weights == "orthogonal":
                native.orthogonalise_rows(directions, source.threads)
            weights, bias = _sized_to_data(directions.T, source)
        weights *= self.gain
        return DenseNeurons(weights, self.gain * bias, self.activation)


@dataclass(frozen=True, repr=False)
class _GivenDense(Layer):
    neurons: DenseNeurons

    def __repr__(self) -> str:
        shape, activation = self.neurons.weights.shape, self.neurons.activation
        return f"Dense.from_weights(<{shape[0]} x {shape[1]}>, activation={activation!r})"

    def _build(self, source: Source) -> DenseNeurons:
        if self.neurons.n_inputs != source.n_inputs:
            raise ValueError(
                f"W has {self.neurons.n_inputs} rows, but the layer gets {source.n_inputs} "
                "inputs. W must be inputs x neurons."
            )
        return self.neurons

    def _wants_raw_inputs(self) -> bool:
        return True


def _uniform(count: int, source: Source) -> tuple[Array, Array]:
    weights = source.seed.stream("weights").uniform(-1, 1, (count, source.n_inputs))
    return weights.T, source.seed.stream("bias").random(count)


def _sized_to_data(weights: Array, source: Source) -> tuple[Array, Array]:
    """Scales standard normal weights in place, and places the thresholds."""
    threads = source.threads
    inputs, row_weights = source.sample(_MOMENT_ROWS)
    mean = column_means(inputs, row_weights, threads)
    inputs -= mean
    variance = column_means(inputs * inputs, row_weights, threads).sum()
    weights /= np.sqrt(variance) if variance > 0 else 1
    spread = np.sqrt(column_means(multiply(inputs, weights, threads) ** 2, row_weights, threads))
    offsets = source.seed.stream("bias").uniform(-_THRESHOLD_REACH, _THRESHOLD_REACH, len(spread))
    return weights, offsets * spread - multiply(mean[None], weights, threads)[0]
