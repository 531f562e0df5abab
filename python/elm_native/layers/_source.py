"""The training rows as a layer sees them while it is built."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.seeds import Seed
from .._data.blocks import Block, SparseBlock, dense_rows
from .._data.effects import Effect
from .._data.images import ImageLayout
from .._data.scaling import Scaling
from .._data.schema import Schema
from .._data.split import RowSplit
from .._data.training_set import TrainingSet
from .._features import BoxNeurons, DirectLinks, Features, InSequence, Neurons

MOST_DENSE_INPUTS = 2048


@dataclass(frozen=True)
class Forest:
    """What boosted trees found."""

    boxes: BoxNeurons | None  # The best first. None if no split helps.
    relevance: Array  # (inputs,): about how much of the squared error each one removes.
    is_graded: Array  # (inputs,): whether it has more than two values.
    noise: float  # The mean squared error on the held-out rows, in the units of the relevance.
    # (held-out rows,): the squared error of each, and that of a constant.
    errors: Array
    variances: Array
    scores: Array | None = None  # Under a link: (rows, outputs), for the first rows of the pool.

    @property
    def error(self) -> float:
        """As `Metric.error`, and on the same rows."""
        some = slice(rules.Metric.JUDGING_ROWS)
        return float(self.errors[some].sum() / (self.variances[some].sum() or 1))


@dataclass(frozen=True)
class Metric:
    """Distance is Euclidean after the inputs are multiplied by this, and about 1 on average."""

    transform: Array  # (inputs, directions), or (inputs,) for a diagonal matrix.
    error: float  # The share of the held-out rows' variance that a small radial network leaves.
    width: float = 1.0  # Of the neurons in that network, over their usual width.
    # (2, inputs), with a full matrix: each input stops there, so that neurons level off beyond
    # the data and do not fade.
    bounds: Array | None = None


@dataclass(frozen=True)
class Source:
    data: TrainingSet
    split: RowSplit
    schema: Schema
    scaling: Scaling
    seed: Seed
    dtype: str  # Of the finished features.
    threads: int
    # The (neurons, outputs) coefficients of a ridge fit on some neurons, without the held-out rows.
    fit_readout: Callable[["Source", Neurons], Array]
    earlier_stages: tuple[Neurons, ...] = ()
    # What has been learnt of the target already, for recipes that would learn it again.
    forest: Forest | None = None
    metric: Metric | None = None
    effects: tuple[Effect, ...] = ()  # Those that pay, and are few enough for an exact solve.
    visible: Array | None = None  # The only scaled inputs that the layer gets.

    @property
    def owners(self) -> Array:
        """(inputs,): the column that each input of the first stage comes from."""
        return self.schema.owners if self.visible is None else self.schema.owners[self.visible]

    @property
    def _stages(self) -> tuple[Neurons, ...]:
        if self.visible is None:
            return self.earlier_stages
        return DirectLinks(self.scaling.n_inputs, self.visible), *self.earlier_stages

    @property
    def n_inputs(self) -> int:
        return self._stages[-1].shape[1] if self._stages else self.scaling.n_inputs

    @property
    def layout(self) -> ImageLayout | None:
        """How the inputs form an image, if they do."""
        layout = self.schema.image
        for stage in self.earlier_stages:
            layout = stage.output_layout(layout)
        return layout

    def image_for(self, layer: str) -> ImageLayout:
        """The layout of the inputs, which the named layer needs to be images."""
        if self.schema.image is None:
            raise ValueError(
                f"{layer} needs images, but X is rows of {self.schema.n_columns} columns. "
                "Pass X as (N, H, W) or (N, H, W, C)."
            )
        if (layout := self.layout) is None:
            raise ValueError(f"{layer} needs images, so in a Chain it comes first or after a Conv.")
        return layout

    def inputs(self, rows: Array, dtype: type = np.float64) -> Block:
        """The (rows, n_inputs) that the layer gets for these row numbers."""
        block = self.scaling.apply(self.data.rows, rows, np.dtype(dtype), self.threads)
        for stage in self._stages:
            block = stage.outputs(block, dtype, self.threads)
        return block

    def rough_inputs(self, rows: Array) -> Block:
        """In float32, and dense unless they are very wide, so that the container hardly matters."""
        block = self.inputs(rows, np.float32)
        if self.effects and not self.earlier_stages:
            # The order of a category's codes means nothing, so no tree may split on it.
            assert isinstance(block, np.ndarray)
            block[:, self.places_of(self.schema.code_inputs)] = 0
        if isinstance(block, SparseBlock) and self.n_inputs <= MOST_DENSE_INPUTS:
            return dense_rows(block, np.arange(len(rows))).astype(np.float32)
        return block

    def places_of(self, inputs: Array) -> Array:
        """Those of some of the table's inputs, among the ones that the first stage gets."""
        return inputs if self.visible is None else np.searchsorted(self.visible, inputs)

    def dense_inputs(self, rows: Array) -> Array:
        return dense_rows(self.inputs(rows), np.arange(len(rows)))

    def features(self, neurons: Neurons, dtype: str | None = None) -> Features:
        """All that lies between X and the outputs of these neurons."""
        return Features(self.schema, self.scaling, self.from_inputs(neurons), dtype or self.dtype)

    def from_inputs(self, neurons: Neurons) -> Neurons:
        """With all the stages between the scaled inputs and these neurons."""
        return InSequence((*self._stages, neurons)) if self._stages else neurons

    def branch(self, name: str) -> "Source":
        """The same rows with independent random streams."""
        return replace(self, seed=self.seed.child(name))

    def after(self, stage: Neurons) -> "Source":
        return replace(self, earlier_stages=(*self.earlier_stages, stage), forest=None, metric=None)
