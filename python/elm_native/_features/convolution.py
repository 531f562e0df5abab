"""Built convolutional layers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._base.arrays import Array
from .._base.immutable import is_floats
from .._base.kernels import native
from .._data.blocks import Block
from .._data.images import ImageLayout
from .base import Neurons
from .composed import DirectLinks, InSequence


def count_patches(pixels: int, size: int, stride: int) -> int:
    return (pixels - size) // stride + 1


@dataclass(frozen=True, eq=False)
class ConvNeurons(Neurons):
    """Filters x 2 signs x grid x grid outputs. cpp/neurons/convolution.hpp defines them."""

    image: ImageLayout
    filters: Array  # (count, size, size, channels)
    stride: int
    grid: int
    floor: float
    threshold: float

    def _is_consistent(self) -> bool:
        side, size = min(self.image.height, self.image.width), self.size
        return (
            is_floats(self.filters, len(self.filters), size, size, self.image.channels)
            and 0 < size <= side
            and 0 < self.stride <= side
            and 0 < self.grid <= count_patches(side, size, self.stride)
            and self.floor > 0
            and self.threshold >= 0
        )

    @property
    def size(self) -> int:
        return int(self.filters.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.image.size, 2 * len(self.filters) * self.grid**2

    def output_layout(self, layout: ImageLayout | None) -> ImageLayout:
        return ImageLayout(self.grid, self.grid, 2 * len(self.filters), planar=True)

    @cached_property
    def _packed(self) -> dict[np.dtype, Array]:
        return {}

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        assert isinstance(inputs, np.ndarray)
        count = len(self.filters)
        if out.dtype not in self._packed:
            matrix = self.filters.reshape(count, -1).T.astype(out.dtype)
            self._packed[out.dtype] = native.pack_panels(matrix, threads)
        options = self.size, self.stride, self.grid, self.floor, self.threshold
        native.convolve(
            inputs, self.image.fields, self._packed[out.dtype], count, *options, out, threads
        )

    def connections(self) -> tuple[int, int]:
        return self.filters.size, 0

    def take(self, indices: Array) -> Neurons:
        each = 2 * self.grid**2
        used, places = np.unique(indices // each, return_inverse=True)
        fewer = replace(self, filters=self.filters[used])
        if len(indices) == fewer.shape[1]:
            return fewer
        return InSequence((fewer, DirectLinks(fewer.shape[1], places * each + indices % each)))

    def describe(self) -> str:
        return f"{self.shape[1]} conv ({len(self.filters)} filters of {self.size} x {self.size})"
