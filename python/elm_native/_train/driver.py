"""The one way from rows to a Model: read them, build features, solve, and assess the readout.

`fit` takes these steps in turn. `grow`, `prune` and the curves vary the problem between them, and
a stream poses its problem from statistics.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.checks import check_finite
from .._base.progress import SILENT, Progress
from .._data.frames import row_for_row
from .._data.groups import read_groups
from .._data.rows import Rows
from .._data.schema import Schema
from .._data.targets import Targets, read_targets
from .._data.training_set import TrainingSet
from .._data.weights import class_totals, misspelt_labels, read_weights, weigh_classes
from .._features import DenseNeurons
from .._model.assessment import Assessment, assess
from .._model.model import Model
from .._model.report import Report
from .._readout.memory import ProblemSize, require_fit_memory
from .._readout.precision import solver_of
from .._readout.problem import LEAVE_ONE_OUT, Problem
from .._readout.solve import RidgePath
from .build import Design, build_design, expected_size, read_rows
from .held_out import calibration_rows, notes_on_folds
from .neighbours import note_on_neighbours, notes_on_order
from .options import Options


@dataclass(frozen=True)
class Training:
    """The user's arguments, read and checked."""

    schema: Schema
    data: TrainingSet
    options: Options  # With class weights as numbers.
    notes: tuple[str, ...]

    def design(self, progress: Progress = SILENT) -> Design:
        return build_design(self.schema, self.data, self.options, progress, may_average=True)


def training_set(
    rows: Rows, targets: Targets, weights: Array | None, options: Options
) -> TrainingSet:
    weights = weigh_classes(options.listed_weights, targets, weights)
    return TrainingSet(rows, targets, weights, options.augment)


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    options: Options,
    first_width: int | None = None,
) -> Training:
    """Also refuses, before any long work, a fit that cannot have the memory it needs."""
    X, y, sample_weight, groups = row_for_row(X, y, sample_weight, groups)
    notes: list[str] = []
    schema, rows = read_rows(X, options, notes)
    targets = read_targets(y, options.task, rows.shape[0])
    weights = read_weights(sample_weight, rows.shape[0])
    options = options.balancing(targets.coding, lambda: class_totals(targets, weights))
    if complaint := misspelt_labels(options.listed_weights, targets.coding):
        raise ValueError(f"{complaint}.")
    data = training_set(rows, targets, weights, options)
    data = replace(data, groups=read_groups(groups, data.n_rows), ordered=options.ordered)
    if data.weights is not None and not data.weights.any():
        raise ValueError("class_weight leaves every row with zero weight.")
    notes += notes_on_order(rows) if options.ordered else []
    layer = expected_size(options, schema.n_inputs)
    size, solver = ProblemSize.of(data, first_width or layer.width), options.policy.first_solver
    require_fit_memory(size, solver, n_weights=layer.n_weights)
    return Training(schema, data, options, tuple(notes))


def train(training: Training, progress: Progress) -> tuple[Model, RidgePath]:
    options = training.options
    is_table = options.hidden is None and training.schema.image is None
    building = 0.9 if is_table and options.alphas is None else 0.4 if is_table else 0.02
    design = training.design(progress.part(0, building))
    problem, path = design.solution(options, progress.part(building, 1))
    model = make_model(problem, path, options, training.notes)
    if note := note_on_neighbours(model, problem, path.best.residuals):
        model = replace(model, report=replace(model.report, notes=(*model.report.notes, note)))
    return model, path


def _assessed(problem: Problem, residuals: Array, n_choices: int) -> Assessment:
    held_out, coding = problem.held_out, problem.coding
    rows = calibration_rows(held_out)
    rows = rows[np.isfinite(residuals[rows]).all(axis=1)]
    return assess(
        coding,
        held_out.targets[rows],
        residuals[rows],
        held_out.weights[rows],
        held_out.kind,
        hidden=problem.held_out_hidden(rows) if coding.task == "regression" else None,
        units=None if held_out.units is None else held_out.units[rows],
        threads=problem.threads,
        n_choices=n_choices,
    )


def make_model(
    problem: Problem,
    path: RidgePath,
    options: Options,
    notes: Iterable[str],
    assessment: Assessment | None = None,
) -> Model:
    """`assessment` takes the place of that from the problem's held-out rows."""
    features, coding, held_out, best = problem.features, problem.coding, problem.held_out, path.best
    coef, intercept = best.coefficients()
    check_finite(intercept)
    # The automatic layer allows for its choices. A given one reports the plain left-out error.
    n_choices = int(options.hidden is None and len(path.errors) > 1)
    assessment = assessment or _assessed(problem, best.residuals, n_choices)
    tried = sorted(item for item in path.errors.items() if math.isfinite(item[1]))
    is_sampled = held_out.kind == LEAVE_ONE_OUT and not held_out.is_every_row
    criterion = "sampled " * is_sampled + held_out.kind
    fixed, trained = features.neurons.connections()
    report = Report(
        task=coding.task,
        n_samples=problem.size.n_rows,
        n_columns=features.schema.n_columns,
        scale=features.scaling.method,
        hidden=features.neurons.describe(),
        dtype=features.dtype,
        fixed_connections=fixed,
        trained_connections=trained + coef.size,
        fit_intercept=options.fit_intercept,
        solver=solver_of(path.precision),
        dual=problem.size.dual,
        rank=best.rank,
        alpha=best.alpha,
        criterion=criterion if options.policy.selects_alpha else None,
        alpha_path=tuple(alpha for alpha, _ in tried),
        error_path=tuple(value for _, value in tried),
        estimated_error=assessment.error,
        n_held_out=assessment.n_rows,
        notes=(*notes, *path.notes, *notes_on_folds(held_out, coding)),
        precision=path.precision,
        validation=assessment.validation,
    )
    readout = DenseNeurons(coef, intercept, "identity")
    return Model(features, report, readout, coding, assessment.uncertainty)
