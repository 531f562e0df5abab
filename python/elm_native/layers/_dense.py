"""Fully connected neurons."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array
from .._checks import as_count, as_finite, as_float_matrix, as_number, check_choice
from .._inputs.blocks import dense_rows, moments, squared_distances
from .._kernels import native
from .._linalg import multiply
from .._neurons import ACTIVATIONS, DenseNeurons
from ._base import Layer, Size
from ._source import Source

_WEIGHTS = ("gaussian", "orthogonal", "uniform", "pairs")
_MOMENT_ROWS = 1024
# Thresholds lie within this many standard deviations of the mean of a neuron's input.
_THRESHOLD_REACH = 1.5
_PAIR_ROWS = 4096
_PAIRS_A_NEURON = 16


@dataclass(frozen=True)
class Dense(Layer, kind="dense recipe"):
    """`n` neurons `activation(gain * (X @ W + b))`.

    activation: "relu", "sigmoid", "tanh", "sin", "hardlim" (1 from zero up, else 0),
        "gaussian" (`exp(-z**2)`), "softplus" or "identity".
    weights: "gaussian" and "orthogonal" give `X @ W` about unit variance on the training data,
        with thresholds inside the data. "uniform" is `W ~ U(-1, 1)`, `b ~ U(0, 1)`.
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
        return _GivenDense(DenseNeurons(weights, bias.astype(np.float64).ravel(), activation))

    def _size(self, n_inputs: int) -> Size:
        return Size(int(self.n), int(self.n) * n_inputs)

    def _widened(self, extra: int) -> Layer:
        return replace(self, n=self.n + extra)

    def _embeds_rows(self) -> bool:
        return self.weights == "pairs"

    def _uses_targets(self) -> bool:
        return self.weights == "pairs"

    def _build(self, source: Source) -> DenseNeurons:
        if self.weights == "uniform":
            weights, bias = _uniform(int(self.n), source)
        elif self.weights == "pairs":
            weights, bias = _pairs(int(self.n), source)
        else:
            directions = source.seed.stream("weights").standard_normal((self.n, source.n_inputs))
            if self.weights == "orthogonal":
                native.orthogonalise_rows(directions, source.threads)
            weights, bias = sized_to_data(directions.T, source)
        weights *= self.gain
        return DenseNeurons(weights, self.gain * bias, self.activation)


@dataclass(frozen=True, repr=False)
class _GivenDense(Layer, kind="given recipe"):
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


def _uniform(count: int, source: Source) -> tuple[Array, Array]:
    weights = source.seed.stream("weights").uniform(-1, 1, (count, source.n_inputs))
    return weights.T, source.seed.stream("bias").random(count)


def sized_to_data(weights: Array, source: Source) -> tuple[Array, Array]:
    """Scales normal weights in place to a unit variance of `X @ W`, and places the thresholds."""
    threads, rows = source.threads, source.plan.order[:_MOMENT_ROWS]
    inputs, row_weights = source.inputs(rows), source.data.weights_of(rows)
    mean, variance = moments(inputs, row_weights, threads)
    weights /= np.sqrt(variance.sum()) if variance.any() else 1
    centring = -multiply(weights.T, mean[:, None], threads)[:, 0]
    sums = DenseNeurons(weights[:], centring, "identity").outputs(inputs, np.float64, threads)
    spread = np.sqrt(moments(sums, row_weights, threads)[1])
    offsets = source.seed.stream("bias").uniform(-_THRESHOLD_REACH, _THRESHOLD_REACH, len(spread))
    return weights, centring + offsets * spread


def _pairs(count: int, source: Source) -> tuple[Array, Array]:
    """Each neuron draws some pairs of rows, and keeps one in proportion to |dy| / |dx|."""
    rows = source.plan.pool[:_PAIR_ROWS]
    inputs, targets = source.inputs(rows), source.data.targets.block(rows)
    draws = source.seed.stream("pairs").random((count, _PAIRS_A_NEURON, 3))
    ends = (draws[..., :2] * len(rows)).astype(int)
    merits = np.empty((count, _PAIRS_A_NEURON))
    for candidate, (first, second) in enumerate(ends.transpose(1, 2, 0)):
        run = np.sqrt(squared_distances(inputs, first, second))
        # The floor lets a neuron fall back on equal targets when it drew no better pair.
        rise = np.maximum(np.abs(targets[first] - targets[second]).max(axis=1), 1e-200)
        merits[:, candidate] = np.divide(rise, run, out=np.zeros(count), where=run > 0)
    # The largest merit over an exponential variable is a draw in proportion to merit.
    chosen = (merits / -np.log(draws[..., 2] + 1e-300)).argmax(axis=1)
    start, step = (dense_rows(inputs, end) for end in ends[np.arange(count), chosen].T)
    step -= start
    squares = np.einsum("ij,ij->i", step, step)
    step *= np.divide(2, squares, out=np.zeros(count), where=squares > 0)[:, None]
    return step.T, -np.einsum("ij,ij->i", step, start) - 1
