"""Local neurons for a large file or a cluster: one more pass gathers what the readout has left.

It is made only where local neurons gained on the sample that the features were built from.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._base import rules
from .._base.arrays import Array, spread_places
from .._base.progress import SILENT, Progress
from .._data.targets import Coding, Targets, target_array
from .._data.weights import read_weights
from .._data.wild_targets import TargetLimits
from .._features import Coordinates, DenseNeurons, Features
from .._model.assessment import assess
from .._readout.local import LocalPlan, LocalRows, fit_local, in_target_units
from .._readout.loss import Loss
from .._readout.passes import Passes, n_tied_outputs, target_units, with_tied_output
from .._readout.problem import LEAVE_ONE_OUT
from .._train.held_out import held_out_count, n_tuned_judges
from .._train.options import Options
from .._train.training import training_set
from .accumulator import Accumulator
from .state import TrainerState


class Leftovers(NamedTuple):
    """Of some rows."""

    points: Array  # (rows, coordinates)
    residuals: Array  # (rows, free outputs), in the units of the pass.
    weights: Array  # (rows,)
    keys: Array  # (rows,)
    may_judge: Array  # (rows,): False if the row helped to build a neuron.
    values: Array  # (rows,) or (rows, outputs): the targets, as `Targets` holds them.


@dataclass(frozen=True)
class LocalPass:
    """All that a task needs. It holds no sums."""

    features: Features
    coding: Coding
    limits: TargetLimits | None
    loss: Loss
    options: Options
    coordinates: Coordinates
    readout: DenseNeurons  # Of the dense neurons.
    units: Array  # (free outputs,)
    share: float  # Of the rows that are kept, so that memory stays bounded.

    @classmethod
    def of(cls, state: TrainerState) -> "LocalPass | None":
        accumulator, options = state.accumulator, replace(state.options, hidden=None)
        if accumulator is None or accumulator.local is None:
            return None
        model, coordinates = state.solve(), accumulator.local.neurons.coordinates
        free = slice(
            n_tied_outputs(
                accumulator.coding, options.fit_intercept or accumulator.loss.sums_to_zero
            ),
            None,
        )
        return cls(
            accumulator.features,
            accumulator.coding,
            accumulator.limits and accumulator.limits.without_rows(),
            accumulator.loss,
            options,
            coordinates,
            model._dense_readout,
            target_units(
                accumulator.reservoir.targets[:, free], accumulator.coding.task, accumulator.loss
            ),
            min(rules.Local.MOST_GATHERED_CELLS / len(coordinates.columns) / state.n_samples, 1),
        )

    def leftovers(self, X: Any, y: Any, sample_weight: Any, threads: int) -> Leftovers:
        options = replace(self.options, threads=threads)
        accumulator = replace(
            Accumulator.empty(self.features, self.coding, options), limits=self.limits
        )
        rows = accumulator.features.schema.read(X)
        targets = accumulator.coding.encode(target_array(y, rows.shape[0]))
        weights = read_weights(sample_weight, rows.shape[0], allow_all_zero=True)
        data = accumulator.screened(training_set(rows, targets, weights, options), options)[1]
        data = accumulator.with_own_means(data, threads)
        places = spread_places(data.n_weighted, int(self.share * data.n_weighted))
        passes, rows_kept = Passes(accumulator.features, data, threads), data.weighted_rows[places]
        found = passes.residuals(
            self.readout.weights, self.readout.bias, self.loss, self.units, SILENT
        )
        points = np.empty((len(places), len(self.coordinates.columns)), np.float32)
        found.points(self.coordinates, places, points)
        keys, provenance = data.keys(rows_kept, threads), accumulator.features.provenance
        built = provenance.built_neurons(keys) if provenance else np.zeros(len(keys), bool)
        weights = np.ones(len(keys)) if data.weights is None else data.weights[rows_kept]
        weights = weights if found.curvatures is None else weights * found.curvatures[places]
        values = data.targets.values[rows_kept]
        return Leftovers(points, found.values[places], weights, keys, ~built, values)

    def finished(
        self, state: TrainerState, parts: list[Leftovers], progress: Progress
    ) -> TrainerState:
        """The state with local neurons of all these rows, in place of those of the sample."""
        accumulator, options = state.accumulator, state.options
        assert accumulator is not None
        assert accumulator.local is not None
        assert accumulator.chosen_alpha is not None
        assert accumulator.chosen_alpha.assessment is not None
        found = Leftovers(*map(np.concatenate, zip(*parts, strict=True)))
        parts.clear()
        candidates = np.flatnonzero(found.may_judge)
        count = min(n_tuned_judges(len(found.keys)), held_out_count(len(found.keys)))
        judges = candidates[spread_places(len(candidates), count)]
        is_aside = np.zeros(len(found.keys), bool)
        is_aside[judges] = True
        if accumulator.merges_copies:
            is_aside = np.isin(found.keys, found.keys[judges])
        shares = found.weights / found.weights.mean()
        points, residuals = (np.concatenate([each[judges], each]) for each in found[:2])
        rows = LocalRows.of(points, residuals, found.weights[judges], shares, is_aside)
        before, of_sample = found.residuals[judges], accumulator.chosen_alpha.assessment
        # Rows of one group or time would flatter these judges, and the steps of another loss are no
        # residuals. The sample's verdict then stands.
        is_judged = of_sample.validation == LEAVE_ONE_OUT
        plan = LocalPlan(accumulator.features.scaling.n_inputs, self.coordinates, is_required=True)
        plan = plan if is_judged else replace(plan, most_trust=accumulator.local.trust)
        targets = Targets(accumulator.coding, found.values).block(judges)
        del found
        result = fit_local(plan, rows, options.seed.stream("cells"), options.threads, progress)
        if result is None or len(judges) < rules.HeldOut.ENOUGH_ROWS:
            return state
        is_tied, left = (
            len(self.units) < accumulator.coding.n_outputs,
            (before - result[1]) * self.units,
        )
        chosen, link = accumulator.chosen_alpha, accumulator.link
        if is_judged:
            expected = link.expected(targets - (with_tied_output(left, 0) if is_tied else left))
            given = (
                accumulator.coding,
                targets,
                targets - expected,
                rows.judge_weights,
                LEAVE_ONE_OUT,
            )
            chosen = replace(chosen, assessment=assess(*given, hidden=None, units=None, link=link))
        local = in_target_units(result[0], self.units, has_tied_output=is_tied)
        return replace(state, accumulator=replace(accumulator, local=local, chosen_alpha=chosen))
