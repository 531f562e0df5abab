"""What every built layer provides."""

from abc import ABC, abstractmethod

import numpy as np

from .._base.arrays import Array, empty_block
from .._base.immutable import Immutable
from .._base.penalty import Penalty
from .._data.blocks import Block
from .._data.images import ImageLayout
from .products import DenseProducts, Products


class Neurons(Immutable, ABC):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of inputs and of outputs."""

    @property
    def widest(self) -> int:
        """The most values that a row has at any stage after the inputs."""
        return self.shape[1]

    @property
    def last_part_start(self) -> int:
        """The index of the first output of the last part, or 0 if the layer has only one part."""
        return 0

    def penalty(self, threads: int) -> Penalty:
        """What a readout on these outputs pays for its weights."""
        return Penalty.plain(self.shape[1])

    def output_layout(self, layout: ImageLayout | None) -> ImageLayout | None:
        """How the outputs form an image, if they do. `layout` is that of the inputs."""
        return None

    @abstractmethod
    def connections(self) -> tuple[int, int]:
        """The numbers of fixed and of trained weights that are not zero."""

    @abstractmethod
    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        """Write the (rows, outputs) for (rows, inputs), in the precision of `out`."""

    @abstractmethod
    def take(self, indices: Array) -> "Neurons":
        """A layer of only these outputs. The indices must be sorted."""

    @abstractmethod
    def describe(self) -> str: ...

    @property
    def widest_in_products(self) -> int:
        """As `widest`, for `products`, where sparse neurons write no outputs."""
        return self.widest

    def products(self, inputs: Block, dtype: np.dtype, threads: int) -> Products:
        """With the outputs for (rows, inputs), as they are in `dtype`."""
        return DenseProducts(self.outputs(inputs, dtype, threads), threads)

    def outputs(self, inputs: Block, dtype: np.dtype | type, threads: int) -> Array:
        out = empty_block(len(inputs), self.shape[1], dtype)
        self.apply(inputs, out, threads)
        return out
