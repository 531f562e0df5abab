"""Neurons that each see one rectangle of an image."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from .._base.arrays import Array
from .._base.checks import as_count, as_number, check_choice
from .._data.images import ImageLayout
from .._features import ACTIVATIONS, DenseNeurons
from ._base import Layer, Size
from ._pairs import draw_pairs, weights_along
from ._source import Source

# The shortest and longest sides of a rectangle, as shares of the image's.
_SIDES = 0.15, 0.5
_RECTANGLES_A_NEURON = 8
# A rectangle must hold this share of what its area leads one to expect of a pair's difference.
_LEAST_DIFFERENCE = 0.5


@dataclass(frozen=True)
class ReceptiveFields(Layer):
    """`n` neurons as in `Dense(n, weights="pairs")`, each confined to a random rectangle.

    After McDonnell et al., 2015.
    """

    n: int
    _: KW_ONLY
    activation: str = "relu"
    gain: float = 1.0

    def __post_init__(self) -> None:
        as_count("n", self.n)
        check_choice("activation", self.activation, ACTIVATIONS)
        as_number("gain", self.gain)

    def _size(self, n_inputs: int) -> Size:
        return Size(int(self.n), int(self.n) * n_inputs)

    def _widened(self, extra: int) -> Layer:
        return replace(self, n=self.n + extra)

    def _stores_rows(self) -> bool:
        return True

    def _is_built_from_rows(self) -> bool:
        return True

    def _uses_targets(self) -> bool:
        return True

    def _build(self, source: Source) -> DenseNeurons:
        image, count = source.image_for("ReceptiveFields"), int(self.n)
        start, step = draw_pairs(count, source)
        draws = source.seed.stream("rectangles").random((count, _RECTANGLES_A_NEURON, 4))
        energies = np.square(step)
        least = _LEAST_DIFFERENCE * energies.mean(axis=1)
        # The first rectangle in which the pair differs enough, or else the whole image.
        waiting = np.arange(count)
        for attempt in range(_RECTANGLES_A_NEURON):
            inside = _rectangles(draws[waiting, attempt], image)
            enough = (energies[waiting] * inside).sum(axis=1) >= least[waiting] * inside.sum(axis=1)
            step[waiting[enough]] *= inside[enough]
            waiting = waiting[~enough]
        weights, bias = weights_along(start, step)
        weights *= self.gain
        return DenseNeurons(weights, self.gain * bias, self.activation)


def _rectangles(draws: Array, image: ImageLayout) -> Array:
    """A row of booleans over the inputs for each four uniform numbers."""
    coordinates = np.unravel_index(np.argsort(image.places(), axis=None), image.places().shape)
    inside = np.ones((len(draws), image.size), bool)
    for axis, pixels in enumerate((image.height, image.width)):
        side = np.ceil(pixels * np.interp(draws[:, axis, None], (0, 1), _SIDES))
        first = np.floor(draws[:, 2 + axis, None] * (pixels - side + 1))
        inside &= (first <= coordinates[axis]) & (coordinates[axis] < first + side)
    return inside
