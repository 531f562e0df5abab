"""What a stream needs in order to go on, without any of its rows: a fitted estimator's pickle."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import EVERY_ROW, Array, Workspace
from .._base.immutable import Immutable
from .._base.linalg import multiply
from .._base.progress import SILENT
from .._data.augment import n_versions
from .._data.rows import Rows
from .._data.wild_targets import TargetLimits
from .._model.model import Model
from .._readout.hidden_rows import HiddenRows, training_blocks
from .._readout.statistics import GramStatistics, Statistics
from .._train.training import training_set
from ..layers._centres import blended
from .accumulator import Accumulator
from .chosen_alpha import ChosenAlpha
from .linearised import Linearisation
from .raw_rows import joined
from .state import TrainerState


@dataclass(frozen=True, eq=False)
class FewRowSums(Immutable):
    """The sums of far fewer rows than neurons, as the triangular factor of their scatter. It says
    no more than H'H does, in much less room."""

    factor: Array  # (rows, neurons + outputs)
    mean: Array  # (neurons + outputs,)
    weight: float
    n_rows: int

    @classmethod
    def of(cls, state: TrainerState, model: Model) -> "FewRowSums":
        """From the raw rows of a state."""
        raw, features, options = joined(state.raw_rows), model.features, state.options
        targets = model._coding.encode(raw.y)
        data = training_set(features.schema.read(raw.X), targets, raw.weights, options)
        blocks = training_blocks(features, data, options.threads, SILENT)
        parts = [(np.hstack(block[:2]), block.weights) for _, block in blocks]
        rows, weights = map(np.concatenate, zip(*parts, strict=True))
        mean = np.average(rows, axis=0, weights=weights)
        factor = np.asarray(np.linalg.qr((rows - mean) * np.sqrt(weights)[:, None], mode="r"))
        return cls(factor, mean, float(weights.sum()), int(np.count_nonzero(weights)))

    def added_to(self, empty: Statistics, threads: int) -> Statistics:
        """Rows in pairs on both sides of the mean have the same mean and scatter."""
        steps = self.factor * math.sqrt(len(self.factor) / self.weight)
        rows = self.mean + np.concatenate([steps, -steps])
        hidden, targets = (each.copy() for each in np.hsplit(rows, [empty.n_hidden]))
        weights = np.full(len(rows), self.weight / len(rows))
        empty.add(HiddenRows(hidden, targets, weights, waited=True), threads, Workspace())
        return replace(empty, n_rows=self.n_rows)


def _sums_of_blends(accumulator: Accumulator, model: Model, threads: int) -> Statistics:
    """Sums that give the same readout, made of means of neighbouring rows and their predictions.

    With fewer rows than neurons, the true H'H has a null space, and the rows are the points whose H
    is orthogonal to it.
    """
    features, true, sample = accumulator.features, accumulator.statistics, accumulator.reservoir
    if sample.inputs.shape[1] < features.scaling.n_inputs or len(sample.inputs) == 0:
        return true  # The sample lacks what blends are made of.
    points = features.scaling.apply(Rows(sample.inputs), EVERY_ROW, np.dtype(float), threads)
    assert isinstance(points, np.ndarray)
    rng = np.random.default_rng(sample.priorities.view(np.uint64)[:4])
    blends = blended(points, true.n_rows, np.ones(points.shape[1]), rng, threads)
    hidden = features.neurons.outputs(
        blends.astype(features.precision), features.precision, threads
    )
    coef = model._dense_readout.weights
    targets = multiply(hidden, coef, threads) + model.intercept
    sums = Statistics.empty(true.n_hidden, true.n_outputs, "float64")
    weights = np.full(len(blends), true.weight / len(blends))
    sums.add(HiddenRows(hidden, targets, weights), threads, Workspace())
    assert isinstance(sums, GramStatistics)
    sums.cross += model.alpha * features.penalty(threads).times(coef, threads)
    return sums.in_precision(true.precision if true.precision == "qr" else "float64", threads)


@dataclass(frozen=True, eq=False)
class StateWithoutRows(Immutable):
    """A state without its sample. The alpha, the estimates and the profile of its last model stand
    in for that sample until a new one has grown."""

    state: TrainerState  # Its accumulator is left out, and made again from the other fields.
    model: Model  # With the accumulator's features.
    sums: Statistics | FewRowSums
    limits: TargetLimits | None
    keeps_alpha: bool  # Whether groups or time order chose alpha, which then stays for good.
    merges_copies: bool

    @classmethod
    def of(cls, state: TrainerState, model: Model) -> "StateWithoutRows":
        """`model` is that of the state. Features that were provisional are fixed by this."""
        options, chosen = state.options, state.chosen_alpha
        bare = replace(
            state,
            options=replace(options, hidden=model.features.dense.without_row_roles()),
            accumulator=None,
            raw_rows=(),
            n_building_rows=0,
            recent_errors=None,
            chosen_alpha=None,
        )
        width = model.features.dense.width
        has_few_rows = (
            2 * state.n_samples * n_versions(options.augment) < width and not model._local
        )
        if state.accumulator is None and has_few_rows and not options.is_automatic:
            keeps_alpha = bool(chosen and chosen.is_final)
            return cls(bare, model, FewRowSums.of(state, model), None, keeps_alpha, False)
        accumulator = state.with_accumulator().accumulator
        assert accumulator is not None
        if accumulator.features.width != width:
            model = replace(state, accumulator=accumulator).solve()
        limits, chosen = accumulator.limits, accumulator.chosen_alpha
        sums, fewest = accumulator.statistics, rules.Pickles.ROWS_A_NEURON * width
        if accumulator.features.domain is not None and 0 < sums.n_rows < fewest:
            sums = _sums_of_blends(accumulator, model, options.threads)
        return cls(
            bare,
            replace(model, features=accumulator.features.with_local(model.features.local)),
            sums,
            limits and limits.without_rows(),
            bool(chosen and chosen.is_final),
            accumulator.merges_copies,
        )

    def resumed(self) -> TrainerState:
        model, state, sums = self.model, self.state, self.sums
        empty = Accumulator.empty(model.features.dense, model._coding, state.options)
        if isinstance(sums, FewRowSums):
            sums = sums.added_to(empty.statistics, state.options.threads)
        count = state.n_samples
        accumulator = replace(
            empty,
            statistics=sums,
            n_arrived=count,
            chosen_alpha=ChosenAlpha(
                model.alpha, count, model._assessment, not self.keeps_alpha, model._profile
            ),
            merges_copies=self.merges_copies,
            limits=self.limits,
            local=model._local,
            linearisation=Linearisation.of(model),
        )
        return replace(state, accumulator=accumulator)
