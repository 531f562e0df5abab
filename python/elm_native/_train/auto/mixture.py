"""The family of layers that `hidden="auto"` chooses from."""

import math
from dataclasses import dataclass

import numpy as np

from ..._base.arrays import Array
from ..._base.triangle import Triangle, cholesky
from ..._data.blocks import moments
from ..._features import DenseNeurons, InSequence, Neurons, RadialNeurons, Rescaled, SideBySide
from ...layers import Layer
from ...layers._base import Size
from ...layers._dense import sized_to_data
from ...layers._radial import mean_distance, sampled_centres
from ...layers._source import Source

_STEP_ROWS = 512
_STEP_GAIN = 3.0
_STEP_SHARE = 0.3
# The chances that a step has a first, a second and a third input.
_STEP_INPUT_CHANCES = (1, 0.5, 0.25)
# Keeps the kernel matrix of the centres positive definite.
_JITTER = 1e-6


@dataclass(frozen=True, eq=False)
class Mixture(Layer):
    """Neurons of one main kind, beside steps: steep tanh neurons that see one to three inputs.

    kind: "gaussian" or "laplacian" radial neurons, or "relu".
    relevance: a weight for each input, with a mean of 1, or None for all alike.
    reach: the radial neurons' width over the mean distance between rows.
    whiten: whether to turn radial neurons into an orthonormal basis of their kernel's space,
        which makes the readout a kernel ridge regression.
    """

    kind: str
    n_main: int
    n_steps: int = 0
    relevance: Array | None = None
    reach: float = 1.0
    whiten: bool = False

    def _size(self, n_inputs: int) -> Size:
        width = self.n_main + self.n_steps
        return Size(width, width * n_inputs + self.whiten * self.n_main**2)

    def _is_built_from_rows(self) -> bool:
        # Kernel ridge regression without a row has no use for that row's centre.
        return self.relevance is not None or not (self.whiten or self.kind == "relu")

    def _build(self, source: Source) -> Neurons:
        stretch = np.sqrt(self._input_weights(source))
        main = (_rectifiers if self.kind == "relu" else self._radial)(self.n_main, stretch, source)
        return SideBySide((main, self._steps_beside(main, source))) if self.n_steps else main

    def _input_weights(self, source: Source) -> Array:
        return np.ones(source.n_inputs) if self.relevance is None else self.relevance

    def _steps_beside(self, main: Neurons, source: Source) -> Rescaled:
        """The steps, scaled to a share of the main neurons' variance: one alpha serves both."""
        steps = _steps(self.n_steps, self._input_weights(source), source.branch("steps"))
        sample, threads = source.inputs(source.split.order[: _STEP_ROWS // 2]), source.threads
        own, other = (
            moments(part.outputs(sample, np.float64, threads), None, threads)[1].sum()
            for part in (steps, main)
        )
        return Rescaled(steps, math.sqrt(_STEP_SHARE * other / own) if own > 0 and other > 0 else 1)

    def _radial(self, count: int, stretch: Array, source: Source) -> Neurons:
        centres = sampled_centres(count, source)
        stretch = stretch / (self.reach * mean_distance(source, stretch))
        radial = RadialNeurons(centres, stretch, self.kind)
        if not self.whiten:
            return radial
        kernel = radial.outputs(centres, np.float64, source.threads)
        jitter = _JITTER
        while not (factor := cholesky(Triangle.of(kernel), jitter, source.threads)):
            jitter *= 10
            if jitter > count:
                return radial
        inverse = factor.backward(np.eye(count), source.threads)
        return InSequence((radial, DenseNeurons(inverse, np.zeros(count), "identity")))


def _rectifiers(count: int, stretch: Array, source: Source) -> Neurons:
    directions = source.seed.stream("weights").standard_normal((count, source.n_inputs))
    directions *= stretch
    return DenseNeurons(*sized_to_data(directions.T, source), "relu")


def _steps(count: int, relevance: Array, source: Source) -> DenseNeurons:
    """Each rises through a training row, along a few inputs drawn by relevance."""
    rng, neurons = source.seed.stream("weights"), np.arange(count)
    weights = np.zeros((source.n_inputs, count))
    for chance in _STEP_INPUT_CHANCES:
        inputs = np.searchsorted(
            np.cumsum(relevance), rng.random(count) * relevance.sum() * (1 - 1e-9)
        )
        weights[inputs, neurons] += rng.standard_normal(count) * (rng.random(count) < chance)
    sample = source.inputs(source.split.order[:_STEP_ROWS])
    sums = DenseNeurons(weights, np.zeros(count), "identity").outputs(
        sample, np.float64, source.threads
    )
    spread = sums.std(axis=0)
    varies = spread > 1e-9 * np.abs(sums).max(axis=0)
    gain = np.divide(_STEP_GAIN, spread, out=np.zeros(count), where=varies)
    thresholds = sums[rng.integers(len(sums), size=count), neurons]
    return DenseNeurons(
        weights * gain, 0.15 * rng.standard_normal(count) - gain * thresholds, "tanh"
    )
