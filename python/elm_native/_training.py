"""The steps that `fit` shares with the other ways of making a model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import Array
from ._build import Built, expected_size, read_rows, weight_bytes
from ._data import TrainingSet, read_weights, weigh_classes
from ._features import Features
from ._inputs.schema import Schema
from ._model import Model
from ._neurons import DenseNeurons
from ._options import Options
from ._progress import Progress
from ._readout.base import Problem
from ._readout.reduced import most_groups
from ._readout.route import Outcome, first_solver, require_fit_memory
from ._report import Report
from ._statistics import check_hidden
from ._targets import Coding, read_targets
from ._uncertainty import judge

# How many rows are left out in turn: to calibrate, and to choose alpha as well.
_CALIBRATION_ROWS, _SELECTION_ROWS = 1000, 2000
# Every row is left out in turn while that costs no more multiply-adds an alpha than this.
_CHEAP_LEAVE_ONE_OUT = 2e9
# With fewer residuals, common intervals would be infinite.
_FEWEST_CALIBRATION_ROWS, _MOST_CALIBRATION_ROWS = 39, 4000


def read_training_set(
    X: Any,
    y: Any,
    sample_weight: Any,
    options: Options,
    notes: list[str],
    first_width: int | None = None,
) -> tuple[Schema, TrainingSet]:
    """Also refuses, before any long work, a fit that cannot have the memory it needs."""
    schema, rows = read_rows(X, options, notes)
    n_rows = rows.shape[0]
    targets = read_targets(y, options.task, n_rows)
    weights = weigh_classes(options.class_weight, targets, read_weights(sample_weight, n_rows))
    size, solver = (
        expected_size(options, schema.n_inputs),
        first_solver(options.solver, options.alphas),
    )
    width = first_width or size.width
    require_fit_memory(
        max(n_rows, width + 1) if options.augment else n_rows,
        width,
        targets.coding.n_outputs,
        solver,
        weight_bytes(size),
    )
    return schema, TrainingSet(rows, targets, weights, options.augment)


def pose_problem(
    built: Built, options: Options, progress: Progress, *, selecting: bool = False
) -> Problem:
    """`selecting` asks for enough left-out rows to choose by, even where alpha is given."""
    order, count = built.plan.order, _CALIBRATION_ROWS
    if selecting or options.selects_alpha:
        side = min(built.features.width, built.data.n_rows)
        cheap = len(order) * side**2 / 2 <= _CHEAP_LEAVE_ONE_OUT
        count = len(order) if cheap else _SELECTION_ROWS
    count = most_groups(count, built.data.group)
    return Problem(
        built.data, built.features, options.fit_intercept, order[:count], options.threads, progress
    )


@dataclass(frozen=True)
class Evidence:
    """What a model is made from, beside its features and its solution."""

    coding: Coding
    n_rows: int
    # Of the rows left out in turn, the first ones, as far as no neuron was made from them.
    targets: Array
    weights: Array
    every_row_left_out: bool
    dual: bool


def evidence_of(problem: Problem, built: Built) -> Evidence:
    data = problem.data
    trusted = slice(
        max(built.plan.n_reserved, _FEWEST_CALIBRATION_ROWS)
        if built.embeds_rows
        else _MOST_CALIBRATION_ROWS
    )
    weighted = data.n_rows if data.weights is None else np.count_nonzero(data.weights)
    return Evidence(
        coding=data.targets.coding,
        n_rows=data.n_rows,
        targets=data.targets.block(problem.sample[trusted]),
        weights=problem.sample_weights[trusted],
        every_row_left_out=bool(len(problem.sample) == weighted),
        dual=problem.is_wide,
    )


def make_model(
    features: Features, outcome: Outcome, evidence: Evidence, options: Options, notes: Iterable[str]
) -> Model:
    solution, coding = outcome.solution, evidence.coding
    coef, intercept = solution.coefficients()
    check_hidden(intercept)
    residuals = solution.residuals[: len(evidence.targets)]
    known = np.isfinite(residuals).all(axis=1)
    uncertainty, error = judge(
        coding, evidence.targets[known], residuals[known], evidence.weights[known]
    )
    path = sorted(item for item in outcome.errors.items() if math.isfinite(item[1]))
    criterion = "leave-one-out" if evidence.every_row_left_out else "sampled leave-one-out"
    fixed, trained = features.neurons.connections()
    report = Report(
        task=coding.task,
        n_samples=evidence.n_rows,
        n_columns=features.schema.n_columns,
        scale=features.scaling.method,
        hidden=features.neurons.describe(),
        dtype=features.dtype,
        fixed_connections=fixed,
        trained_connections=trained + coef.size,
        fit_intercept=options.fit_intercept,
        solver=outcome.solver,
        dual=evidence.dual,
        rank=solution.rank,
        alpha=solution.alpha,
        criterion=criterion if options.selects_alpha else None,
        alpha_path=tuple(alpha for alpha, _ in path),
        error_path=tuple(value for _, value in path),
        estimated_error=error,
        n_held_out=int(known.sum()),
        notes=(*notes, *outcome.notes),
    )
    return Model(features, report, DenseNeurons(coef, intercept, "identity"), coding, uncertainty)
