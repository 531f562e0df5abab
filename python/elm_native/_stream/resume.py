"""Going on from a batch fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._arrays import Array
from .._data import balanced_weights
from .._model import Model
from .._options import Options
from .._readout.reduced import Reduced
from .._targets import class_numbers
from .engine import Engine
from .held import HeldRows
from .reservoir import SIZE, Reservoir
from .settings import Settings
from .state import State
from .totals import Totals


def state_after(
    model: Model, reduced: Reduced | None, options: Options, X: Any, y: Array, weights: Array | None
) -> State:
    """A trainer that has seen the rows of a fit. It keeps their sums, or the rows if too few."""
    if isinstance(options.class_weight, str) and model.classes is not None:
        balanced = balanced_weights(class_numbers(y, model.classes), weights, len(model.classes))
        options = replace(
            options, class_weight=dict(zip(model.classes.tolist(), balanced, strict=True))
        )
    settings = Settings.of(replace(options, hidden=model.features), 1.0)
    if reduced is None:
        return State(
            settings, model.task, len(y), held=(HeldRows.of(X, y, weights),), n_basis=len(y)
        )
    n_rows, width, sample = model.report.n_samples, model.n_hidden, reduced.sample
    count, group = min(len(sample.weights), SIZE), sample.group
    hidden = sample.hidden[: count * group] + reduced.centre[:width]
    # The keys that the highest of so many random ones would have.
    keys = 2.0**64 * (1 - (np.arange(count) + 0.5) / n_rows)
    reservoir = Reservoir(
        hidden=hidden.astype(model.features.dtype).reshape(count, group, width),
        targets=sample.targets[::group][:count] + reduced.centre[width:],
        weights=sample.weights[:count].copy(),
        keys=keys,
        embedded=np.arange(count) >= model.report.n_held_out,
    )
    totals = Totals.of(reduced.statistics)
    if settings.alphas is None and totals.form == "float32":
        totals = replace(totals, form="float64")
    engine = Engine(
        model.features, model._coding, totals, reservoir, np.empty(0, int), n_arrived=n_rows
    )
    return State(settings, model.task, n_rows, engine)
