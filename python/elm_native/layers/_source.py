"""The training rows as a layer sees them while it is built."""

from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from .._data import TrainingSet
from .._inputs.blocks import Block, dense_rows
from .._inputs.images import ImageLayout
from .._inputs.scaling import Scaling
from .._inputs.schema import Schema
from .._neurons import Neurons
from .._row_plan import RowPlan
from .._seeds import Seed


@dataclass(frozen=True)
class Source:
    data: TrainingSet
    plan: RowPlan
    schema: Schema
    scaling: Scaling
    seed: Seed
    dtype: str  # Of the finished features.
    threads: int
    earlier_stages: tuple[Neurons, ...] = ()

    @property
    def n_inputs(self) -> int:
        return self.earlier_stages[-1].shape[1] if self.earlier_stages else self.scaling.n_inputs

    def image_for(self, layer: str) -> ImageLayout:
        """The layout of the inputs, which the named layer needs to be images."""
        layout = self.schema.image
        if layout is None:
            raise ValueError(
                f"{layer} needs images, but X is rows of {self.schema.n_columns} columns. "
                "Pass X as (N, H, W) or (N, H, W, C)."
            )
        for stage in self.earlier_stages:
            layout = stage.output_layout(layout)
        if layout is None:
            raise ValueError(f"{layer} needs images, so in a Chain it comes first or after a Conv.")
        return layout

    def inputs(self, rows: Array) -> Block:
        """What the layer gets for these rows, in float64."""
        block = self.scaling.apply(self.data.rows, rows, np.dtype(np.float64), self.threads)
        for stage in self.earlier_stages:
            block = stage.outputs(block, np.float64, self.threads)
        return block

    def dense_inputs(self, rows: Array) -> Array:
        return dense_rows(self.inputs(rows), np.arange(len(rows)))

    def branch(self, name: str) -> "Source":
        """The same rows with independent random streams."""
        return replace(self, seed=self.seed.child(name))

    def after(self, stage: Neurons) -> "Source":
        return replace(self, earlier_stages=(*self.earlier_stages, stage))
