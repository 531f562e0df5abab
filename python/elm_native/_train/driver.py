"""The one way from rows to a Model: build the features, solve for the readout, and assess it.

`fit` takes these steps in turn. `grow`, `prune` and the curves vary the problem between them, and
a stream takes them on its first rows, and then poses its problems from statistics.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._base import rules
from .._base.arrays import Array, spans
from .._base.progress import SILENT, Progress
from .._data.learn_schema import notes_on_columns
from .._features import Features, SideBySide, penalised
from .._model.model import Model
from .._readout.alpha import Criterion
from .._readout.deviance import Deviance
from .._readout.problem import Problem
from .._readout.reweighting import sums_leading_to
from .._readout.solve import RidgePath, solve
from .._readout.sources import RowsProblem
from .._readout.statistics import Statistics
from ..layers import Dense
from .build import Design, build_design
from .held_out import judges_in
from .leaks import notes_on_leaks
from .local_stage import with_local_neurons
from .make_model import Judges, make_model
from .options import Options
from .time_order import residuals_are_alike
from .training import Training

# The share of a fit's time that goes to building, for its progress bar.
_BUILDING_A_TABLE, _BUILDING_OTHERWISE = 0.3, 0.02


@dataclass(frozen=True)
class Solved:
    design: Design
    path: RidgePath
    notes: tuple[str, ...] = ()  # What the fit found out about the columns.

    def scores(self, rows: Array) -> Array:
        """(rows, outputs), for some rows of the training set."""
        problem, (coef, intercept) = self.path.problem, self.path.best.coefficients()
        features, local, scores = (
            problem.features,
            self.path.local,
            np.tile(intercept, (len(rows), 1)),
        )
        if local is not None:
            features, coef = features.with_local(local.neurons), np.concatenate([coef, local.coef])
        table, dtype = self.design.data.rows, features.precision
        for span in spans(len(rows), features.product_rows(table)):
            inputs = features.scaling.apply(table, rows[span], dtype, problem.threads)
            features.neurons.products(inputs, dtype, problem.threads).add_scores(coef, scores[span])
        return scores

    def with_local_neurons(self, options: Options, progress: Progress) -> "Solved":
        if (plan := self.design.local) is None:
            return self
        return replace(self, path=with_local_neurons(self.path, plan, options, progress))

    def errs_alike_on_neighbours(self) -> bool:
        link = self.path.problem.loss.expected
        return residuals_are_alike(self.design.data, lambda rows: link(self.scores(rows)))


def train(
    training: Training, progress: Progress = SILENT, design: Design | None = None
) -> tuple[Model, Solved]:
    """`design` is that of this training, if it has been built already."""
    may_repeat = training.has_alike_targets or _has_few_groups(training)
    first_share = 0.35 if may_repeat else 0.7
    solved = _solve(training, progress.part(0, first_share), design)
    notes, assessment = training.notes, None
    progress.reach(first_share)
    # This test comes before the local neurons, which would absorb what it looks for.
    if training.order_is_open and solved.errs_alike_on_neighbours():
        del solved  # Frees its matrices before the next are made.
        solved = _solve(training.in_time_order(), progress.part(first_share, 0.8))
    refits = _has_few_groups(training) and solved.design.pool_built_neurons
    last_part = progress.part(*((first_share, 0.4) if refits else (0.8, 0.99)))
    solved = solved.with_local_neurons(training.options, last_part)
    if refits:
        problem, scores = _scores_of_refits(training, solved, progress.part(0.4, 1))
        judges = Judges.of(problem, has_hidden=False)
        assessment = judges.assess(scores)
        notes += tuple(judges.notes(assessment))
        solved = _with_optimism(solved, _mean_square(problem, scores))
    if training.options.hidden is None:
        unexplained = Criterion.of(solved.path.problem).error(solved.path.best.scores())
        leaks = notes_on_leaks(solved.design.features.schema, solved.design.data, unexplained)
        solved = replace(solved, notes=(*notes_on_columns(solved.design.features.schema), *leaks))
    notes += (*solved.notes, *(training.limits.notes() if training.limits else ()))
    return make_model(solved.path, training.options, notes, assessment), solved


def with_order_settled(training: Training) -> Training:
    """For `grow`, `prune` and the curves, which have no single fit whose residuals could tell."""
    if not training.order_is_open:
        return training
    options = replace(training.options, alphas=None, solver="auto")
    if not isinstance(options.hidden, Features):
        options = replace(options, hidden=Dense(rules.TimeOrder.PILOT_NEURONS))
    pilot = _solve(replace(training, options=options), SILENT)
    return training.in_time_order() if pilot.errs_alike_on_neighbours() else training


def _solve(training: Training, progress: Progress, design: Design | None = None) -> Solved:
    schema, data, options = training.schema, training.data, training.options
    is_table = options.hidden is None and schema.image is None
    building = _BUILDING_A_TABLE if is_table else _BUILDING_OTHERWISE
    # Sums that go on growing have one readout, and so does a given alpha or an SVD.
    may_average = options.alphas is None and options.solver != "svd" and not data.is_stream
    is_averaged = is_table and options.effort == "high" and may_average
    count, paths = rules.Width.AVERAGED_FITS if is_averaged else 1, []
    for draw in range(count):
        part = progress.part(draw / count, (draw + 1) / count)
        if draw or design is None:
            design = build_design(
                schema, data, options, part.part(0, building), draw, is_for_a_fit=True
            )
        paths.append(solve(design.problem(options), options.policy, None, part.part(building, 1)))
        if not design.has_open_penalties:
            break
        options = replace(options, loss=design.loss.name)  # Scores of two links have no mean.
    assert design is not None
    return Solved(design, paths[0] if len(paths) == 1 else _averaged(paths))


def _averaged(paths: list[RidgePath]) -> RidgePath:
    """The mean of fits that hold out the same rows, as one readout on their layers side by side."""
    first, count = paths[0], len(paths)
    assert isinstance(first.problem, RowsProblem)
    alpha = first.best.alpha
    # Each layer keeps its penalty, in case the features are fitted again.
    layers = (
        penalised(each.problem.features.neurons, count * each.best.alpha / alpha) for each in paths
    )
    features = replace(first.problem.features, neurons=SideBySide(tuple(layers)))
    problem = replace(first.problem, features=features)
    coefs, intercepts = zip(*(each.best.coefficients() for each in paths), strict=True)
    scores = np.mean([each.best.scores() for each in paths], axis=0)
    readout = np.vstack([np.concatenate(coefs) / count, np.mean(intercepts, axis=0)])
    best = replace(
        first.best,
        scores=lambda: scores,
        sums=None if first.best.sums is None else partial(_sums_of, problem, readout, alpha),
        coefficients=lambda: (readout[:-1].copy(), readout[-1].copy()),
    )
    notes = (f"the mean of {count} fits",)
    return replace(first, problem=problem, best=best, equations=None, notes=notes, residuals=None)


def _sums_of(problem: RowsProblem, readout: Array, alpha: float) -> Statistics:
    """As `Solution.sums`, for a (neurons + 1, outputs) readout that no loop has ended at."""
    deviance = Deviance(problem.features, problem.data, problem.loss, problem.threads)
    sums = deviance.sums(deviance.at(readout, deviance.weights).weighted_curvatures, "float64")
    given = problem.penalty.scaled(alpha), problem.fit_intercept, problem.threads
    return sums_leading_to(sums, readout, *given)


def _mean_square(problem: Problem, scores: Array) -> float:
    judges = problem.held_out
    squares = np.square(judges.targets - problem.loss.expected(scores)).sum(axis=1)
    return float(np.average(squares, weights=judges.weights))


def _with_optimism(solved: Solved, of_refits: float) -> Solved:
    """A later fit on these features cannot be refitted whole, so it needs to know by how much the
    held-out groups flatter them. `of_refits` is the mean squared error of the refits."""
    path, problem = solved.path, solved.path.problem
    assert isinstance(problem, RowsProblem)
    features, flattered = problem.features, _mean_square(problem, path.best.scores())
    if features.provenance is None or not 0 < flattered < of_refits < np.inf:
        return solved
    provenance = replace(features.provenance, optimism=(of_refits / flattered) ** 0.5)
    problem = replace(problem, features=replace(features, provenance=provenance))
    return replace(solved, path=replace(path, problem=problem))


def _has_few_groups(training: Training) -> bool:
    """Whether one fold has too few groups to judge by, in a fit that can be made without it."""
    data, rule = training.data, rules.Folds
    if data.groups is None or data.times is not None:
        return False
    n_groups = len(np.unique(data.groups[data.weighted_rows]))
    is_given = isinstance(training.options.hidden, Features)
    return not is_given and 2 < n_groups < rule.ENOUGH_GROUPS * rule.MOST_FOLDS


def _scores_of_refits(
    training: Training, solved: Solved, progress: Progress
) -> tuple[RowsProblem, Array]:
    """Judges from several folds, and each one's scores from a whole fit without its fold.

    Such a fit builds its own neurons and tunes its own penalties, so no group both tunes and
    judges.
    """
    data, split, problem = training.data, solved.design.split, solved.path.problem
    assert data.groups is not None
    assert split.folds is not None
    assert isinstance(problem, RowsProblem)
    sizes = np.array([len(np.unique(data.groups[part])) for part in split.folds.parts])
    count = np.searchsorted(sizes.cumsum(), rules.Folds.ENOUGH_GROUPS) + 1
    # A fit with groups needs two of them.
    parts = split.folds.parts[:count]
    parts = tuple(part for part, size in zip(parts, sizes, strict=False) if sizes.sum() - size > 1)
    judges = split.order[np.isin(split.order, np.concatenate(parts))]
    judges = judges_in(data, replace(split, held_out=judges), parts)
    scores = np.empty((len(judges), problem.coding.n_outputs))
    options = replace(training.options, effort="normal", loss=problem.loss.name)
    for at, part in enumerate(parts):
        # Beyond the split's sample, more rows would add time but hardly change the estimate.
        unused = np.append(part, np.delete(np.arange(data.n_rows), split.order))
        without = replace(training, data=data.without(unused), options=options)
        refit = _solve(without, progress.part(at / len(parts), (at + 1) / len(parts)))
        refit = refit.with_local_neurons(options, SILENT)
        places = np.flatnonzero(np.isin(judges, part))
        scores[places] = refit.scores(judges[places])
    return replace(problem, sample=judges, folds=replace(split.folds, parts=parts)), scores
