"""Choosing how many neurons to have, and which."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._base.arrays import Array
from ._base.checks import as_count, as_number, check_choice
from ._base.kernels import native
from ._base.progress import Progress, ProgressOption, reporting
from ._base.seeds import RandomState
from ._data.augment import Augment
from ._data.provenance import Provenance
from ._data.targets import Coding, Targets
from ._data.training_set import TrainingSet
from ._features import Features
from ._model.model import Model, check_model
from ._readout.alpha import Criterion
from ._readout.loss import SQUARED
from ._readout.precision import Accuracy
from ._readout.solve import RidgePath, solve
from ._readout.sources import RowsProblem
from ._readout.tall import definite_factor
from ._train.build import Design, build_design
from ._train.driver import with_order_settled
from ._train.held_out import held_out_count, set_aside
from ._train.local_stage import with_local_neurons
from ._train.make_model import make_model
from ._train.options import Options, read_options
from ._train.training import read_training
from ._train.validation import Validation, read_validation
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
    loss: str = "auto",
    scale: str | None = "auto",
    fit_intercept: bool = True,
    solver: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    ordered: bool | str = "auto",
    class_weight: str | Mapping[Any, float] | None = None,
    missing: str = "auto",
    augment: Augment | None = None,
    dtype: DTypeLike | None = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
    progress: ProgressOption = "auto",
) -> Model:
    """Add the neurons of `hidden` in order, `step` at a time, while held-out error improves.

    Growth ends at the width of `hidden`, or after `patience` steps that do not lower the error by
    the share `tol`. The error is that on `validation`, a pair (X, y), or else the squared error
    on rows that are left out. Returns the model of the last step that did. Other options are those
    of `fit`.
    """
    options = read_options(
        hidden=hidden,
        alpha=alpha,
        task=task,
        loss=loss,
        scale=scale,
        fit_intercept=fit_intercept,
        solver=solver,
        class_weight=class_weight,
        missing=missing,
        augment=augment,
        dtype=dtype,
        ordered=ordered,
        random_state=random_state,
        n_threads=n_threads,
    ).require_layer()
    step, patience = as_count("step", step), as_count("patience", patience)
    tol = as_number("tol", tol, allow_zero=True)
    training = read_training(X, y, sample_weight, groups, options, first_width=step)
    coding = training.data.targets.coding
    held_out = None if validation is None else read_validation(validation, training.schema, coding)
    with reporting(progress) as whole:
        design = build_design(training.schema, with_order_settled(training).data, options)
        problem = replace(design.problem(options, selecting=True), nested=True)
        width, path = _grow(problem, options, held_out, step, patience, tol, whole)
        note = f"grown in steps of {step} to {width} of {problem.features.width} neurons"
        problem = replace(problem, features=problem.features.take(np.arange(width)))
        return make_model(replace(path, problem=problem), options, (*training.notes, note))


def _grow(
    problem: RowsProblem,
    options: Options,
    held_out: Validation | None,
    step: int,
    patience: int,
    tol: float,
    progress: Progress,
) -> tuple[int, RidgePath]:
    budget, criterion = problem.features, Criterion.of(problem)
    # A stall among mapped features or direct links says nothing about the neurons after them.
    settled = budget.neurons.last_part_start
    waiting = [*range(step, budget.width, step), budget.width]
    best: tuple[int, RidgePath] | None = None
    least_error, stalls, reached, hint = np.inf, 0, 0, None
    while waiting:
        reach = max((1 + _LEAST_GROWTH) * reached, reached + patience * step)
        widths = [width for width in waiting if width <= reach]
        waiting, reached = waiting[len(widths) :], widths[-1]
        problem = replace(problem, features=budget.take(np.arange(reached)))
        path = solve(problem, options.policy, hint)
        solutions = path.prefixes(widths)
        if held_out is None:
            errors = [criterion.error(solution.scores()) for solution in solutions]
        else:
            errors = held_out.errors(problem, solutions).tolist()
        for width, solution, error in zip(widths, solutions, errors, strict=True):
            if best is None or error < (1 - tol) * least_error:
                best, least_error, stalls = (width, replace(path, best=solution)), error, 0
            elif width > settled and (stalls := stalls + 1) == patience:
                return best
        problem, hint = replace(problem, narrower=path.best.nested), path.relative_alpha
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
    groups: ArrayLike | None = None,
    ordered: bool | str = "auto",
    class_weight: str | Mapping[Any, float] | None = None,
    augment: Augment | None = None,
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: ProgressOption = "auto",
) -> Model:
    """A smaller model: the most useful neurons of `model`, with a readout fitted to X and y.

    Neurons are ranked greedily, each by what it adds to those before it. `n_hidden="auto"` keeps
    the fewest whose held-out squared error is within 3% of the least, and any local neurons, which
    a number drops. `random_state` picks the rows that are held out of the ranking. The other
    options are those of `fit`. A model does not keep its weights, `groups`, `ordered=True` or
    `augment`, so pass them again.
    """
    check_model(model)
    options = read_options(
        hidden=model.features,
        alpha=alpha,
        task=model.task,
        loss=model._loss.name,
        fit_intercept=model.report.fit_intercept,
        class_weight=class_weight,
        augment=augment,
        ordered=ordered,
        random_state=random_state,
        n_threads=n_threads,
    )
    if isinstance(n_hidden, str):
        check_choice("n_hidden", n_hidden, ("auto",))
    elif as_count("n_hidden", n_hidden) > (width := model.features.dense.width):
        kind = "neurons" if model.features.local is None else "neurons that are not local"
        raise ValueError(f"n_hidden is {n_hidden}, but the model has only {width} {kind}.")
    training = read_training(X, y, sample_weight, groups, options)
    with reporting(progress) as whole:
        design = build_design(training.schema, with_order_settled(training).data, options)
        if not (split := design.split).folds:
            # Rows that built no neuron may rank them, as long as enough are left to judge.
            held_out = split.held_out[: held_out_count(len(split.order))]
            design = replace(design, split=split.holding_out(held_out))
        count = None if isinstance(n_hidden, str) else int(n_hidden)
        kept = np.sort(_most_useful(design, options, model, count, whole.part(0, 0.8)))
        features = replace(design.features.take(kept), provenance=_after_ranking(design, options))
        problem = replace(design, features=features, pool_built_neurons=True).problem(options)
        path = solve(problem, options.policy, progress=whole.part(0.8, 0.9))
        if design.local is not None and count is None:
            path = with_local_neurons(path, design.local, options, whole.part(0.9, 1))
        notes = training.limits.notes() if training.limits else []
        return make_model(path, options, [f"pruned from {model.n_hidden} neurons", *notes])


def _after_ranking(design: Design, options: Options) -> Provenance:
    """The rows that ranked the neurons have helped to make the pruned layer."""
    ranked = Provenance.of(design.data, design.split, options.threads, built_neurons=True)
    assert ranked is not None
    earlier = design.features.provenance
    return ranked if earlier is None else earlier.followed_by(ranked)


def _as_newton_step(data: TrainingSet, design: Design, model: Model, threads: int) -> TrainingSet:
    """The least-squares problem that the model's loss poses near its own scores."""
    aims, weights = np.empty((data.n_rows, len(model.intercept))), np.empty(data.n_rows)
    for span, hidden in design.features.blocks(data.rows, threads):
        scores = model._dense_readout.outputs(hidden, np.float64, threads)
        terms = design.loss.terms(data.targets.block(span), scores)
        aims[span], weights[span] = scores + terms.steps(), terms.weights
    targets = Targets(Coding("regression", aims.shape[1]), aims)
    assert data.weights is not None  # The held-out rows have none.
    return replace(data, targets=targets, weights=weights * data.weights)


def _most_useful(
    design: Design, options: Options, model: Model, count: int | None, progress: Progress
) -> Array:
    """The numbers of the neurons to keep, the most useful first."""
    width, threads = design.features.width, options.threads
    data, sample = set_aside(design.data, design.split)
    if design.loss is not SQUARED:
        data = _as_newton_step(data, design, model, threads)
    problem = RowsProblem(data, design.features, options.fit_intercept, threads, sample)
    equations = problem.equations("float64", progress)
    criterion = replace(Criterion.of(problem), weights=np.ones(len(sample)))
    square = equations.dense_gram()
    least = max(1e-12 * float(square.trace()), 1e-300)
    alpha = max(model.alpha, least)
    order = np.empty(count or width, np.int64)
    if not (penalty := equations.penalty).is_plain:
        square += alpha * (penalty.off_diagonal() + np.diag(penalty.diagonal))
    shift = alpha if penalty.is_plain else least
    native.select_forward(square, equations.cross / criterion.units, shift, order, threads)
    if count:
        return order
    # The held-out rows have no weight here, so their residuals are those of new rows.
    ranked = equations.reordered(order)
    widths = np.unique(np.geomspace(1, len(order), _PRUNING_WIDTHS).round().astype(int)).tolist()
    solutions = ranked.prefix_solutions(
        alpha, Accuracy.USABLE, *definite_factor(ranked, alpha), widths
    )
    errors = np.array([criterion.error(solution.scores()) for solution in solutions])
    return order[: widths[np.argmax(errors <= (1 + _PRUNING_ALLOWANCE) * errors.min())]]
