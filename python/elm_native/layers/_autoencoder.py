"""Layers whose weights come from reconstructing their inputs."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from .._base.arrays import Array, block_rows, spans
from .._base.checks import as_count, as_number, check_choice, check_finite
from .._base.linalg import column_means, multiply
from .._base.triangle import Triangle, cholesky
from .._data.blocks import moments
from .._features import ACTIVATIONS, DenseNeurons, Neurons
from ._base import Layer, Size
from ._dense import Dense
from ._source import Source

_ROWS_A_NEURON, _FEWEST_ROWS = 10, 5000
# The alpha of the reconstruction, over the mean eigenvalue of H'H. So large a one leans the weights
# towards the directions in which X varies most.
_PENALTY = 4.0
_SPREAD = 0.5


@dataclass(frozen=True)
class Autoencoder(Layer):
    """`n` neurons `activation(gain * (X @ B.T + b))`, where `H @ B` is a least-squares fit of X.

    H is the output of `n` random orthogonal sigmoids, on a sample of the rows (Kasun et al., 2013).
    The sums are centred and given a standard deviation of about one half.
    """

    n: int
    _: KW_ONLY
    activation: str = "tanh"
    gain: float = 1.0

    def __post_init__(self) -> None:
        as_count("n", self.n)
        check_choice("activation", self.activation, ACTIVATIONS)
        as_number("gain", self.gain)

    def _size(self, n_inputs: int) -> Size:
        return Size(int(self.n), int(self.n) * (int(self.n) + n_inputs))

    def _nests(self) -> bool:
        return False

    def _build(self, source: Source) -> DenseNeurons:
        count, threads = int(self.n), source.threads
        encoder = Dense(count, activation="sigmoid", weights="orthogonal")._build(source)
        rows = source.split.order[: max(_ROWS_A_NEURON * count, _FEWEST_ROWS)]
        square, decoder = _scatter(encoder, rows, source)
        alpha = _PENALTY * square.trace() / count or 1.0
        while not (factor := cholesky(Triangle.of(square), alpha, threads)):
            alpha *= 10
        decoder = factor.solve(decoder, threads)

        sums = DenseNeurons(decoder.T, np.zeros(count), "identity")
        mean, variance = moments(
            sums.outputs(source.inputs(rows[:1024]), np.float64, threads), None, threads
        )
        gain = _SPREAD * self.gain / np.sqrt(variance.mean()) if variance.any() else 0
        return DenseNeurons(gain * decoder.T, -gain * mean, self.activation)


def _scatter(encoder: Neurons, rows: Array, source: Source) -> tuple[Array, Array]:
    """The centred H'H and H'X. `Statistics` would also sum X'X, which is far larger."""
    (n_inputs, count), threads = encoder.shape, source.threads
    products, sums, total = np.zeros((count, count + n_inputs)), np.zeros(count + n_inputs), 0.0
    origin = None
    for span in spans(len(rows), max(block_rows(count + n_inputs), 64)):
        inputs, weights = source.dense_inputs(rows[span]), source.data.weights_of(rows[span])
        weights = np.ones(len(inputs)) if weights is None else weights
        both = np.hstack([encoder.outputs(inputs, np.float64, threads), inputs])
        origin = column_means(both, weights, threads) if origin is None else origin
        both -= origin
        products += multiply(both[:, :count].T * weights, both, threads)
        sums += column_means(both, weights, threads) * weights.sum()
        total += weights.sum()
    products -= np.outer(sums[:count], sums / total)
    check_finite(products)
    return products[:, :count].copy(), products[:, count:].copy()
