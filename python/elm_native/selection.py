"""Choosing how many neurons to have, and which."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import Array
from ._augment import Augment
from ._build import Built, build_features
from ._checks import as_count, as_number, check_choice
from ._features import Features
from ._kernels import native
from ._model import Model, check_model
from ._options import Options, read_options
from ._progress import Progress, ProgressOption, reporting
from ._readout.base import Problem
from ._readout.path import Criterion
from ._readout.reduced import reduce, sum_rows
from ._readout.route import Outcome, require_fit_memory, solve
from ._readout.tall import TallCholesky
from ._seeds import RandomState
from ._training import evidence_of, make_model, pose_problem, read_training_set
from ._validation import Validation, read_validation
from .layers import Layer

__all__ = ["grow", "prune"]

# Each pass over the rows adds at least this share of the neurons so far, to bound their number.
_LEAST_GROWTH = 0.5
# An automatic pruning may raise the held-out mean squared error by this share.
_PRUNING_ALLOWANCE = 0.03
_PRUNING_WIDTHS = 40


def grow(
    X: Any,
    y: ArrayLike,
    *,
    hidden: int | Layer | Features,
    step: int,
    validation: tuple[Any, ArrayLike] | None = None,
    patience: int = 3,
    tol: float = 1e-3,
    alpha: str | float | Sequence[float] | Array = "auto",
    task: str = "auto",
    scale: str | None = "auto",
    fit_intercept: bool = True,
    solver: str = "auto",
    sample_weight: ArrayLike | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    missing: str = "error",
    augment: Augment | None = None,
    dtype: DTypeLike | None = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
    progress: ProgressOption = "auto",
) -> Model:
    """Add the neurons of `hidden` in order, `step` at a time, while held-out error improves.

    Growth ends at the width of `hidden`, or after `patience` steps that do not lower the error by
    the share `tol`. The error is that on `validation`, a pair (X, y), or else the leave-one-out
    squared error. Returns the model of the last step that did. Other options are those of `fit`.
    """
    options = read_options(locals(), automatic_layer=False)
    step, patience = as_count("step", step), as_count("patience", patience)
    tol = as_number("tol", tol, allow_zero=True)
    notes: list[str] = []
    schema, data = read_training_set(X, y, sample_weight, options, notes, first_width=step)
    held_out = (
        None if validation is None else read_validation(validation, schema, data.targets.coding)
    )
    with reporting(progress) as whole:
        built = build_features(schema, data, options, Progress())
        problem = replace(pose_problem(built, options, Progress(), selecting=True), nested=True)
        width, outcome = _grow(problem, options, held_out, step, patience, tol, whole)
        notes.append(f"grown in steps of {step} to {width} of {built.features.width} neurons")
        features = built.features.take(np.arange(width))
        return make_model(features, outcome, evidence_of(problem, built), options, notes)


def _grow(
    problem: Problem,
    options: Options,
    held_out: Validation | None,
    step: int,
    patience: int,
    tol: float,
    progress: Progress,
) -> tuple[int, Outcome]:
    budget, criterion = problem.features, Criterion.of(problem)
    # A stall among mapped features or direct links says nothing about the neurons after them.
    settled = budget.neurons.last_part_start
    waiting = [*range(step, budget.width, step), budget.width]
    best: tuple[int, Outcome] | None = None
    least_error, stalls, reached, hint = np.inf, 0, 0, None
    while waiting:
        reach = max((1 + _LEAST_GROWTH) * reached, reached + patience * step)
        widths = [width for width in waiting if width <= reach]
        waiting, reached = waiting[len(widths) :], widths[-1]
        problem = replace(problem, features=budget.take(np.arange(reached)))
        outcome = solve(problem, options.solver, options.alphas, hint)
        solutions = outcome.prefixes(widths)
        if held_out is None:
            errors = [criterion.error(solution) for solution in solutions]
        else:
            errors = held_out.errors(problem.features, solutions, problem.threads).tolist()
        for width, solution, error in zip(widths, solutions, errors, strict=True):
            if best is None or error < (1 - tol) * least_error:
                best, least_error, stalls = (width, replace(outcome, solution=solution)), error, 0
            elif width > settled and (stalls := stalls + 1) == patience:
                return best
        problem, hint = replace(problem, narrower=outcome.solution.nested), outcome.relative_alpha
        progress.reach((reached / budget.width) ** 2)
    assert best is not None
    return best


def prune(
    model: Model,
    X: Any,
    y: ArrayLike,
    *,
    n_hidden: int | str = "auto",
    alpha: str | float | Sequence[float] | Array = "auto",
    sample_weight: ArrayLike | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    augment: Augment | None = None,
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: ProgressOption = "auto",
) -> Model:
    """A smaller model: the most useful neurons of `model`, with a readout fitted to X and y.

    Neurons are ranked greedily, each by what it adds to those before it. `n_hidden="auto"` keeps
    the fewest whose held-out squared error is within 3% of the least. `random_state` picks the
    rows that are held out of the ranking. The other options are those of `fit`. A model does not
    keep its `sample_weight`, `class_weight` or `augment`, so pass them again.
    """
    check_model(model)
    inherited = {
        "hidden": model.features,
        "task": model.task,
        "fit_intercept": model.report.fit_intercept,
    }
    options = read_options(locals() | inherited)
    if isinstance(n_hidden, str):
        check_choice("n_hidden", n_hidden, ("auto",))
    elif as_count("n_hidden", n_hidden) > model.n_hidden:
        raise ValueError(
            f"n_hidden is {n_hidden}, but the model has only {model.n_hidden} neurons."
        )
    schema, data = read_training_set(X, y, sample_weight, options, [])
    with reporting(progress) as whole:
        built = build_features(schema, data, options, Progress())
        count = None if isinstance(n_hidden, str) else int(n_hidden)
        kept = _most_useful(built, options, model.alpha, count, whole.part(0, 0.8))
        built = replace(built, features=built.features.take(np.sort(kept)), embeds_rows=True)
        problem = pose_problem(built, options, whole.part(0.8, 1))
        outcome = solve(problem, options.solver, options.alphas)
        notes = [f"pruned from {model.n_hidden} neurons"]
        return make_model(built.features, outcome, evidence_of(problem, built), options, notes)


def _most_useful(
    built: Built, options: Options, alpha: float, count: int | None, progress: Progress
) -> Array:
    width, threads = built.features.width, options.threads
    require_fit_memory(width + 1, width, built.data.targets.coding.n_outputs, "cholesky")
    reserved = built.plan.order[: max(built.plan.n_reserved, 1)]
    data = built.data.without(built.plan.order[: built.plan.n_reserved])
    problem = Problem(data, built.features, options.fit_intercept, reserved, threads, progress)
    reduced = reduce(*sum_rows(problem, "float64", None), options.fit_intercept, threads)
    criterion = Criterion(
        data.targets.block(reserved), np.ones(len(reserved)), data.targets.coding.task
    )
    alpha = max(alpha, 1e-12 * float(reduced.square.trace()), 1e-300)
    order = np.empty(count or width, np.int64)
    native.select_forward(reduced.square, reduced.cross / criterion.units, alpha, order, threads)
    if count:
        return order
    # The reserved rows have no weight here, so their residuals are those of new rows.
    ranked = TallCholesky(reduced.reordered(order), True, None).solve(alpha)
    assert ranked is not None
    assert ranked.nested is not None
    widths = np.unique(np.geomspace(1, len(order), _PRUNING_WIDTHS).round().astype(int)).tolist()
    errors = np.array([criterion.error(solution) for solution in ranked.nested.prefixes(widths)])
    return order[: widths[np.argmax(errors <= (1 + _PRUNING_ALLOWANCE) * errors.min())]]
