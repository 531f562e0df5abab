"""Going on from a batch fit."""

from dataclasses import replace

import numpy as np

from .._model import Model
from .._readout.reduced import Reduced
from .engine import Engine
from .reservoir import SIZE, Reservoir
from .settings import Settings
from .state import State
from .totals import Totals


def state_after(model: Model, reduced: Reduced, settings: Settings) -> State:
    """The state of a trainer that has seen the rows of a fit."""
    n_rows, width, sample = model.report.n_samples, model.n_hidden, reduced.sample
    count = min(len(sample.weights), SIZE)
    # The keys that the highest of so many random ones would have.
    keys = 2.0**64 * (1 - (np.arange(count) + 0.5) / n_rows)
    reservoir = Reservoir(
        hidden=(sample.hidden[:count] + reduced.centre[:width]).astype(model.features.dtype),
        targets=sample.targets[:count] + reduced.centre[width:],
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
