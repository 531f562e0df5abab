"""A batch fit that a stream can go on from."""

from dataclasses import replace
from typing import Any

from .._base.arrays import Array
from .._base.progress import Progress
from .._data.duplicates import recur_by_nature
from .._model.model import Model
from .._readout.precision import highest
from .._train.driver import train
from .._train.held_out import sample_size
from .._train.options import Options
from .._train.training import read_training
from .accumulator import Accumulator
from .chosen_alpha import ChosenAlpha
from .linearised import Linearisation
from .raw_rows import RawRows
from .reservoir import Reservoir
from .state import TrainerState


def rows_are_smaller(n_rows: int, model: Model) -> bool:
    """Whether the raw rows take less room than the triangle of sums and the sample of H."""
    n_cells = n_rows * (model.features.schema.n_columns + 2)
    width = model.features.dense.width
    return n_cells < width * (width / 2 + min(n_rows, sample_size(1)))


def train_resumably(
    X: Any,
    y: Array,
    weights: Array | None,
    options: Options,
    progress: Progress,
    *,
    groups: Any = None,
    smallest: bool = False,
) -> tuple[Model, TrainerState]:
    """The model of `fit`, and a state from which a trainer can go on.

    The state keeps the fit's statistics, or the raw rows if the fit formed no statistics. With
    `smallest`, it keeps the raw rows whenever they take less room.
    """
    training = read_training(X, y, weights, groups, options)
    model, solved = train(training, progress)
    n_rows, equations, data = len(y), solved.path.equations, solved.design.data
    state = TrainerState.new(training.options, model.task)
    # A loss that was chosen stays open, since later targets need not suit it.
    options = replace(
        state.options,
        hidden=model.features,
        loss=state.options.loss if model._loss.name != "squared" else "squared",
    )
    state = replace(state, options=options, n_samples=n_rows)
    chosen = None
    linearisation, sums = Linearisation.of(model), solved.path.best.sums
    # A stream's sample cannot judge groups, local neurons or another loss, so their estimates stay.
    if not data.is_independent or model._local or linearisation:
        chosen = ChosenAlpha(model.alpha, n_rows, model._assessment)
    elif solved.design.pool_built_neurons:
        chosen = ChosenAlpha(model.alpha, n_rows)
    statistics = equations.statistics if equations else sums() if sums and linearisation else None
    prefers_rows = (
        smallest and not (model._local or linearisation) and rows_are_smaller(n_rows, model)
    )
    if statistics is None or prefers_rows:
        raw_rows = (RawRows.of(X, y, weights),)
        return model, replace(state, raw_rows=raw_rows, n_building_rows=n_rows, chosen_alpha=chosen)
    features, dtype, threads = model.features.dense, model.features.dtype, options.threads
    state = replace(state, options=replace(options, hidden=features))
    precision = highest(statistics.precision, options.policy.stream_precision(dtype))
    accumulator = Accumulator(
        features,
        model._coding,
        statistics.in_precision(precision, options.threads),
        Reservoir.empty(data.n_versions, features, data.targets.coding.n_outputs),
        n_arrived=n_rows,
        chosen_alpha=chosen,
        limits=training.limits,
        notes=solved.notes,
        local=model._local,
        linearisation=linearisation,
        merges_copies=not recur_by_nature(data, solved.design.split.order, threads),
    )
    return model, replace(state, accumulator=accumulator.with_sample_of(data, threads))
