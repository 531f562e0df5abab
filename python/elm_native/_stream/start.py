"""Building a stream's features from its first rows, or from a sample of all its rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._data.duplicates import recur_by_nature
from .._data.groups import read_groups
from .._data.targets import Coding
from .._readout.loss import SQUARED
from .._train.build import build_design, read_rows, with_reserve
from .._train.driver import train
from .._train.options import Options
from .._train.training import Training, training_set
from .accumulator import Accumulator
from .chosen_alpha import ChosenAlpha
from .drift import Drift
from .linearised import Linearisation


@dataclass(frozen=True)
class BuildingRows:
    """The rows that a stream's features are built from."""

    X: Any
    y: Array
    weights: Array | None
    # For a sample: the number of rows in the whole table, and the sampled rows' places and groups.
    n_whole: int = 0
    positions: Array | None = None
    groups: Any = None


def empty_accumulator(
    rows: BuildingRows, coding: Coding, options: Options, *, forgets: bool, follows_drift: bool
) -> Accumulator:
    """An accumulator without rows, on features that are built and tuned as in `fit`."""
    training = read_building_rows(rows, coding, options)
    data, threads = training.data, options.threads
    design = build_design(training.schema, data, training.options)
    features, chosen, notes = design.features, None, training.notes
    local = linearisation = None
    if design.local and design.local.given and data.n_weighted < rules.Local.FEWEST_ROWS:
        notes += ("the local neurons are not used, since the first rows were too few to fit them",)
        design = replace(design, local=None)
    if (
        design.local
        or design.has_open_penalties
        or training.order_is_open
        or not data.is_independent
        or design.loss is not SQUARED
    ):
        # A Trainer's first rows only tune the penalties, so its alpha and solver do not apply.
        asked = options if rows.n_whole else replace(options, alphas=None, solver="auto")
        model, solved = train(replace(training, options=asked), design=design)
        design, features, notes = solved.design, model.features.dense, (*notes, *solved.notes)
        local, linearisation = solved.path.local, Linearisation.of(model, follows=False)
        if not design.data.is_independent:
            # Rows of the same groups add little that is new, so the penalty grows with the sums.
            alpha = model.alpha * rows.n_whole / data.n_rows
            chosen = ChosenAlpha(alpha, rows.n_whole, model._assessment)
        elif local is not None or linearisation is not None:
            chosen = ChosenAlpha(model.alpha, rows.n_whole or data.n_rows, model._assessment)
        elif design.has_open_penalties:
            chosen = ChosenAlpha(model.alpha, data.n_rows)
    reserve = 0, 0
    if forgets and design.has_open_penalties and chosen:
        n_built, alpha = features.width, options.policy.fixed_alpha or chosen.alpha
        features = with_reserve(design, features, alpha, options)
        reserve = n_built, features.width
    return replace(
        Accumulator.empty(features, coding, options),
        notes=notes,
        local=local,
        linearisation=linearisation,
        limits=training.limits and training.limits.without_rows(),
        chosen_alpha=chosen,
        drift=Drift.empty(features.width, coding.n_outputs, reserve) if follows_drift else None,
        merges_copies=not (forgets or recur_by_nature(data, design.split.order, threads)),
    )


def read_building_rows(rows: BuildingRows, coding: Coding, options: Options) -> Training:
    notes: list[str] = []
    schema, inputs = read_rows(rows.X, rows.y, options, notes, rows.n_whole)
    data = training_set(inputs, coding.encode(rows.y), rows.weights, options)
    if data.weights is not None and (np.all(data.weights == 1) or not data.weights.any()):
        data = replace(data, weights=None)
    data = replace(data, n_whole=rows.n_whole, is_stream=True)
    if not rows.n_whole:
        # A Trainer needs no time order here, since its own predictions test it on later rows.
        return Training.of(schema, data, replace(options, ordered=False), notes)
    data = replace(data, positions=rows.positions, groups=read_groups(rows.groups, data.n_rows))
    return Training.of(schema, data, options, notes)
