"""Solves for the automatic layer of a table, and gives each of its parts a penalty on the way."""

from dataclasses import replace

import numpy as np

from ..._base.arrays import Array, Workspace
from ..._base.checks import check_finite
from ..._base.progress import Progress
from ..._data.split import RowSplit
from ..._data.training_set import TrainingSet
from ..._features import (
    Features,
    InSequence,
    KernelNeurons,
    Neurons,
    Penalised,
    SideBySide,
    penalised,
)
from ..._model.assessment import akaike_allowance
from ..._readout.alpha import Criterion
from ..._readout.equations import Equations, Sample, equations_of
from ..._readout.hidden_rows import HiddenRows, training_blocks
from ..._readout.memory import require_fit_memory
from ..._readout.precision import LARGEST_FLOOR_COST, Accuracy, for_automatic_layer
from ..._readout.solution import Solution
from ..._readout.solve import RidgePath
from ..._readout.sources import RowsProblem
from ..._readout.statistics import Statistics
from ..._readout.tall import TallCholesky
from ..._readout.weighing import Weighing, weigh_parts
from ..held_out import CALIBRATION_ROWS
from ..options import Options

_FIRST_ALPHA = 0.03
_TRIALS = (4, 8)  # In the first precision, and in the last.


def _reweighed(neurons: Neurons, factor: float, floor: float) -> Neurons:
    """With its penalty multiplied by `factor`, and then raised by `floor` on the diagonal."""
    match neurons:
        case Penalised():
            return _reweighed(neurons.neurons, factor * neurons.factor, floor)
        case InSequence():
            return InSequence((*neurons.stages[:-1], _reweighed(neurons.stages[-1], factor, floor)))
        case KernelNeurons():
            return penalised(replace(neurons, jitter=neurons.jitter + floor / factor), factor)
    return penalised(neurons, factor + floor)


def solve_with_penalties(
    features: Features, data: TrainingSet, split: RowSplit, options: Options, progress: Progress
) -> tuple[RowsProblem, RidgePath]:
    """The problem with the penalties set, and its solution, from one pass over the rows.

    The neurons are side by side, and alpha is the penalty of the first part.
    The sums first leave out the held-out rows, which choose the penalties, and then take them in.
    """
    data, threads = replace(data, augment=None), options.threads
    folds = split.folds and replace(split.folds, parts=split.folds.parts[:1])
    judges = split.held_out if folds else split.held_out[:CALIBRATION_ROWS]
    problem = RowsProblem(
        data, features, options.fit_intercept, threads, judges, nested=True, folds=folds
    )
    assert isinstance(features.neurons, SideBySide)
    require_fit_memory(problem.size, "cholesky")
    parts, held = features.neurons.parts, split.held_out
    penalties = [part.penalty(threads) for part in parts]
    is_summed = np.ones(data.n_rows, bool) if data.weights is None else data.weights > 0
    start = np.full(len(parts), _FIRST_ALPHA * data.usual_weight)
    is_summed[split.aside] = False
    targets, weights = data.targets.block(held), data.weights_of(held)
    shares = np.ones(len(held)) if weights is None else weights
    criterion = Criterion(targets, shares, problem.coding.task)
    steps, workspace = for_automatic_layer(options.dtype, problem.size), Workspace()

    def add(statistics: Statistics, layer: Features, rows: Array, part: Progress) -> None:
        for _, block in training_blocks(layer, data, threads, part, rows):
            statistics.add(block, threads, workspace)

    for precision, floor in steps:
        cheap = replace(features, dtype="float32") if precision == "int16" else features
        statistics = Statistics.empty(features.width, targets.shape[1], precision)
        add(statistics, cheap, np.flatnonzero(is_summed), progress.part(0, 0.8))
        hidden, is_last = cheap.transform(data.rows, threads, held), floor == steps[-1][1]
        equations = equations_of(
            statistics,
            Sample(hidden, targets, shares),
            penalties[0],
            problem.fit_intercept,
            threads,
        )
        n_trials = _TRIALS[is_last] + 3 * (options.effort == "high")
        with np.errstate(over="ignore", invalid="ignore"):
            found = weigh_parts(equations, penalties, start, criterion, floor, n_trials)
            if found is None:
                found = weigh_parts(equations, penalties, start, criterion, 10 * floor, n_trials)
            while found is None and is_last:
                check_finite(start := 10 * start)
                floor *= 10
                found = weigh_parts(equations, penalties, start, criterion, floor, n_trials)
        if found is None:
            continue
        start = found.weights
        progress.reach(0.9)
        if found.floor_cost > LARGEST_FLOOR_COST and not is_last:
            continue
        tuned, alpha = _with_penalties(problem, parts, found)
        penalty = found.penalty.scaled(1 / alpha)
        as_new = equations.sample.as_new(np.arange(len(held) if folds else 0))
        # Left out with their fold, the held-out rows are judged by the sums as they are now.
        unseen = replace(equations, penalty=penalty, sample=as_new)
        judged = _solved(unseen, alpha, insists=is_last) if folds else None
        if folds and judged is None:
            continue
        add(statistics, cheap, np.setdiff1d(split.aside, held), progress.part(0.9, 1))
        statistics.add(HiddenRows(hidden, targets, weights), threads, workspace)
        sample = Sample(hidden[: len(judges)], tuned.held_out.targets, tuned.held_out.weights)
        equations = equations_of(statistics, sample, penalty, problem.fit_intercept, threads)
        final = replace(equations, sample=as_new) if folds else equations
        solution = _solved(final, alpha, insists=is_last)
        if solution and (is_last or solution.accuracy >= Accuracy.USABLE):
            break
    assert solution is not None
    assert found is not None
    allowance = akaike_allowance(found.n_choices, len(held))
    solution = replace(solution, residuals=allowance * (judged or solution).residuals)
    errors = {solution.alpha: Criterion.of(tuned).error(solution)}
    return tuned, RidgePath(solution, errors, precision, statistics.trace, equations, ())


def _solved(equations: Equations, alpha: float, *, insists: bool) -> Solution | None:
    """With `insists`, alpha is raised until the factorisation holds."""
    system = TallCholesky(equations, False, None)
    while (solution := system.solve(alpha)) is None and insists:
        alpha *= 10
    return solution


def averaged(fits: list[tuple[RowsProblem, RidgePath]]) -> tuple[RowsProblem, RidgePath]:
    """The mean of fits that hold out the same rows, as one readout on their layers side by side."""
    problem, path = fits[0]
    if len(fits) == 1:
        return problem, path
    alpha, solutions = path.best.alpha, [each.best for _, each in fits]
    # Each layer keeps its penalty, should the features be fitted again.
    layers = (
        penalised(each.features.neurons, len(fits) * found.best.alpha / alpha)
        for each, found in fits
    )
    problem = replace(
        problem, features=replace(problem.features, neurons=SideBySide(tuple(layers)))
    )
    coefs, intercepts = zip(*(each.coefficients() for each in solutions), strict=True)
    best = replace(
        path.best,
        residuals=np.mean([each.residuals for each in solutions], axis=0),
        coefficients=lambda: (np.concatenate(coefs) / len(fits), np.mean(intercepts, axis=0)),
    )
    errors, note = {alpha: Criterion.of(problem).error(best)}, f"the mean of {len(fits)} fits"
    return problem, replace(path, best=best, errors=errors, equations=None, notes=(note,))


def _with_penalties(
    problem: RowsProblem, parts: tuple[Neurons, ...], found: Weighing
) -> tuple[RowsProblem, float]:
    alpha = float(found.weights[0])
    factors = zip((found.weights / alpha).tolist(), (found.floors / alpha).tolist(), strict=True)
    neurons = [_reweighed(part, *each) for part, each in zip(parts, factors, strict=True)]
    return replace(
        problem, features=replace(problem.features, neurons=SideBySide(tuple(neurons)))
    ), alpha
