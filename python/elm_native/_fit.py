"""`fit`: from raw rows to a Model."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._checks import as_count, as_flag, as_number, check_choice
from ._data import TrainingSet, read_weights
from ._features import Features
from ._limits import thread_count
from ._model import Model
from ._neurons import DenseNeurons
from ._readout.base import Problem
from ._readout.route import SOLVERS, solve
from ._report import Report
from ._rows import array_rows
from ._scaling import SCALES, learn_scaling
from ._seeds import RandomState, read_seed
from ._statistics import check_hidden
from ._targets import TASKS, read_targets
from .layers import Dense, Layer
from .layers._source import Source


def _read_dtype(dtype: DTypeLike | None) -> str | None:
    if dtype is None:
        return None
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype)
    check_choice("dtype", name, ("float32", "float64", None))
    return name


def fit(
    X: Any,
    y: ArrayLike,
    *,
    hidden: int | Layer | Features = 1024,
    alpha: float = 1.0,
    task: str = "auto",
    scale: str | None = "auto",
    fit_intercept: bool = True,
    solver: str = "auto",
    sample_weight: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Model:
    """Minimise `sum_i w_i ||t_i - h_i B - c||^2 + alpha ||B||^2` over a fixed hidden layer."""
    alpha = as_number("alpha", alpha, allow_zero=True)
    check_choice("task", task, ("auto", *TASKS))
    check_choice("scale", scale, SCALES)
    check_choice("solver", solver, SOLVERS)
    threads, seed = thread_count(n_threads), read_seed(random_state)
    rows = hidden.read(X) if isinstance(hidden, Features) else array_rows(X)
    n_rows = rows.shape[0]
    data = TrainingSet(rows, read_targets(y, task, n_rows), read_weights(sample_weight, n_rows))
    precision = _read_dtype(dtype)
    if alpha == 0:
        precision = "float64"
    if isinstance(hidden, Features):
        features = replace(hidden, dtype=precision or hidden.dtype)
    else:
        layer = hidden if isinstance(hidden, Layer) else Dense(as_count("hidden", hidden))
        if scale == "auto" and layer._wants_raw_inputs():
            scale = None
        scaling = learn_scaling(scale, rows, data.weights, threads)
        neurons = layer._build(Source(data, scaling, seed, threads))
        natural = "float32" if rows.suits_float32() else "float64"
        features = Features(scaling, neurons, precision or natural)
    problem = Problem(data, features, as_flag("fit_intercept", fit_intercept), threads)
    outcome = solve(problem, solver, alpha)
    coef, intercept = outcome.solution.coefficients()
    check_hidden(intercept)
    report = Report(
        task=data.targets.coding.task,
        n_samples=n_rows,
        n_inputs=features.n_inputs,
        scale=features.scaling.method,
        hidden=features.neurons.describe(),
        dtype=features.dtype,
        alpha=alpha,
        solver=outcome.solver,
        dual=problem.is_wide,
        rank=outcome.solution.rank,
        notes=outcome.notes,
    )
    return Model(features, report, DenseNeurons(coef, intercept, "identity"), data.targets.coding)
