"""`fit`: from raw rows to a Model."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import Array
from ._build import Built, build_features, expected_size, read_rows, weight_bytes
from ._data import TrainingSet, read_weights, weigh_classes
from ._features import Features
from ._model import Model
from ._neurons import DenseNeurons
from ._options import Options, read_options
from ._progress import Progress, ProgressOption, reporting
from ._readout.base import Problem
from ._readout.route import Outcome, first_solver, require_fit_memory, solve
from ._report import Report
from ._seeds import RandomState
from ._statistics import check_hidden
from ._targets import Targets, read_targets
from ._uncertainty import Calibration, Misses, calibrate, rank_misses
from .layers import Layer

# How many rows are left out in turn: to calibrate, and to choose alpha as well.
_CALIBRATION_ROWS, _SELECTION_ROWS = 1000, 2000
# Every row is left out in turn while that costs no more multiply-adds an alpha than this.
_CHEAP_LEAVE_ONE_OUT = 2e9
_MOST_CALIBRATION_ROWS = 4000


def fit(
    X: Any,
    y: ArrayLike,
    *,
    hidden: str | int | Layer | Features = "auto",
    alpha: str | float | Sequence[float] | Array = "auto",
    task: str = "auto",
    scale: str | None = "auto",
    fit_intercept: bool = True,
    solver: str = "auto",
    sample_weight: ArrayLike | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    missing: str = "error",
    dtype: DTypeLike | None = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
    progress: ProgressOption = "auto",
) -> Model:
    """Minimise `sum_i w_i ||t_i - h_i B - c||^2 + alpha ||B||^2` over a fixed hidden layer.

    X: an array, a pandas or polars frame, or a SciPy sparse matrix; rows x columns.
    y: numbers (one or many outputs), labels, or a matrix of 0 and 1.
    hidden: "auto" chooses a layer from the data; a count n means `Dense(n)`; or a recipe from
        `elm_native.layers`; or `model.features`, used as they are, with their scaling.
    alpha: the penalty; 0 gives the minimum-norm solution. "auto" or a sequence selects one by
        leave-one-out error.
    task: "regression", "classification" or "multilabel". "auto" regresses on floats, classifies
        text, booleans and integer codes, and asks about other integers.
    scale: "auto", "standard", "minmax" (to [0, 1]) or None.
    fit_intercept: whether to fit the unpenalised `c`.
    solver: "cholesky", "svd", or "auto" for the fastest that is accurate.
    sample_weight: the `w_i`.
    class_weight: "balanced" or `{label: weight}`; multiplies `sample_weight`.
    missing: "error", or "impute" to fill NaN in X, now and at predict.
    dtype: the precision of the hidden layer. None means float32 for float32, float16 and 8-bit
        input, else float64. It is always float64 when alpha is 0.
    random_state: a seed, for the same model on every run.
    n_threads: None follows OMP_NUM_THREADS, threadpoolctl, CPU affinity and container quotas.
    progress: "auto" (a bar on long fits, if someone is watching), True, False or
        `callback(done, total)`.

    What "auto" picks may improve between releases. `model.report` says what it picked.
    """
    options = read_options(
        hidden=hidden,
        alpha=alpha,
        task=task,
        scale=scale,
        fit_intercept=fit_intercept,
        solver=solver,
        missing=missing,
        dtype=dtype,
        random_state=random_state,
        n_threads=n_threads,
    )
    notes: list[str] = []
    schema, rows = read_rows(X, options, notes)
    n_rows = rows.shape[0]
    targets = read_targets(y, options.task, n_rows)
    weights = weigh_classes(class_weight, targets, read_weights(sample_weight, n_rows))
    size = expected_size(options, schema.n_inputs)
    method = first_solver(options.solver, options.alphas)
    require_fit_memory(n_rows, size.width, targets.coding.n_outputs, method, weight_bytes(size))
    with reporting(progress) as whole:
        building = 0.3 if options.hidden is None else 0.02
        data = TrainingSet(rows, targets, weights)
        built = build_features(schema, data, options, whole.part(0, building))
        return _fit_readout(built, options, notes, whole.part(building, 1))


def _selects_alpha(options: Options) -> bool:
    return options.alphas is None or len(options.alphas) > 1


def _sample(built: Built, options: Options) -> Array:
    """The rows to leave out in turn. The reserved ones come first."""
    plan = built.plan
    if not _selects_alpha(options):
        return plan.order[:_CALIBRATION_ROWS]
    side = min(built.features.width, built.data.n_rows)
    cheap = len(plan.order) * side**2 / 2 <= _CHEAP_LEAVE_ONE_OUT
    return plan.order if cheap else plan.order[:_SELECTION_ROWS]


def _fit_readout(built: Built, options: Options, notes: list[str], progress: Progress) -> Model:
    data, features, sample = built.data, built.features, _sample(built, options)
    problem = Problem(data, features, options.fit_intercept, sample, options.threads, progress)
    outcome = solve(problem, options.solver, options.alphas, built.alpha_hint)
    coef, intercept = outcome.solution.coefficients()
    check_hidden(intercept)

    trusted = built.plan.n_reserved if built.embeds_rows else _MOST_CALIBRATION_ROWS
    residuals = outcome.solution.residuals[:trusted]
    known = np.flatnonzero(np.isfinite(residuals).all(axis=1))
    uncertainty, error = _judge(
        data.targets, sample[known], residuals[known], problem.sample_weights[known]
    )
    report = _report(problem, options, outcome, error, len(known), notes)
    readout = DenseNeurons(coef, intercept, "identity")
    return Model(features, report, readout, data.targets.coding, uncertainty)


def _judge(
    targets: Targets, rows: Array, residuals: Array, weights: Array
) -> tuple[Calibration | Misses, float | None]:
    """What held-out residuals say: how to state uncertainty, and the error to expect."""
    task = targets.coding.task
    if task == "regression":
        misses = rank_misses(residuals, weights)
        if len(rows) == 0:
            return misses, None
        unit = float(misses.sizes.max()) or 1.0
        mean_square = np.average(np.square(residuals / unit).mean(axis=1), weights=weights)
        return misses, unit * math.sqrt(mean_square)
    truth = targets.block(rows)
    scores = truth - residuals
    calibration = calibrate(scores, truth, weights, task == "multilabel")
    if len(rows) == 0:
        return calibration, None
    wrong = targets.coding.decode(scores) != targets.coding.decode(truth)
    return calibration, float(np.average(wrong.reshape(len(rows), -1).any(axis=1), weights=weights))


def _report(
    problem: Problem,
    options: Options,
    outcome: Outcome,
    error: float | None,
    n_held_out: int,
    notes: list[str],
) -> Report:
    data, features = problem.data, problem.features
    path = sorted(item for item in outcome.errors.items() if math.isfinite(item[1]))
    weighted = data.n_rows if data.weights is None else np.count_nonzero(data.weights)
    criterion = "leave-one-out" if len(problem.sample) == weighted else "sampled leave-one-out"
    return Report(
        task=data.targets.coding.task,
        n_samples=data.n_rows,
        n_columns=features.schema.n_columns,
        scale=features.scaling.method,
        hidden=features.neurons.describe(),
        dtype=features.dtype,
        solver=outcome.solver,
        dual=problem.is_wide,
        rank=outcome.solution.rank,
        alpha=outcome.solution.alpha,
        criterion=criterion if _selects_alpha(options) else None,
        alpha_path=tuple(alpha for alpha, _ in path),
        error_path=tuple(error for _, error in path),
        estimated_error=error,
        n_held_out=n_held_out,
        notes=(*notes, *outcome.notes),
    )
