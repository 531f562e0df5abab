"""A batch fit that a stream can go on from."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.progress import Progress
from .._model.model import Model
from .._readout.precision import highest
from .._train.driver import read_training, train
from .._train.held_out import sample_size
from .._train.options import Options
from .accumulator import Accumulator, Choice
from .held import HeldRows
from .reservoir import Reservoir
from .state import State


def rows_are_smaller(n_rows: int, model: Model) -> bool:
    """Than the triangle of sums and the sample of hidden rows."""
    n_cells = n_rows * (model.features.schema.n_columns + 2)
    return n_cells < model.n_hidden * (model.n_hidden / 2 + min(n_rows, sample_size(1)))


def train_resumably(
    X: Any,
    y: Array,
    weights: Array | None,
    options: Options,
    progress: Progress,
    *,
    groups: Any = None,
    smallest: bool = False,
) -> tuple[Model, State]:
    """The model of `fit`, and a state that keeps its statistics, or its rows if those are fewer.

    With `smallest`, it keeps the rows whenever they take less room.
    """
    training = read_training(X, y, weights, groups, options)
    model, path = train(training, progress)
    n_rows, equations = len(y), path.equations
    state = State.new(training.options, model.task)
    options = replace(state.options, hidden=model.features)
    state = replace(state, options=options, n_samples=n_rows)
    choice = (
        None if training.data.is_independent else Choice(model.alpha, n_rows, model._assessment)
    )
    if equations is None or (smallest and rows_are_smaller(n_rows, model)):
        held = (HeldRows.of(X, y, weights),)
        return model, replace(state, held=held, n_basis=n_rows, choice=choice)
    width, sample, group = model.n_hidden, equations.sample, equations.sample.group
    count = min(len(sample.weights), sample_size(group))
    hidden = sample.hidden[: count * group] + equations.centre[:width]
    reservoir = Reservoir(
        hidden=hidden.astype(model.features.dtype).reshape(count, group, width),
        targets=sample.targets[::group][:count] + equations.centre[width:],
        weights=sample.weights[:count].copy(),
        # The keys that the highest of so many random ones would have.
        keys=2.0**64 * (1 - (np.arange(count) + 0.5) / n_rows),
        seen=np.arange(count) >= model.report.n_held_out,
    )
    statistics = equations.statistics
    precision = highest(statistics.precision, options.policy.stream_precision(model.features.dtype))
    accumulator = Accumulator(
        model.features,
        model._coding,
        statistics.in_precision(precision, options.threads),
        reservoir,
        seen_rows=np.empty(0, int),
        n_arrived=n_rows,
        choice=choice,
    )
    return model, replace(state, accumulator=accumulator)
