"""Tunes the penalty of each part of a layer inside the reweighting loop."""

from dataclasses import replace

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.deferred import Deferred
from .._base.linalg import multiply
from .._base.penalty import Penalty
from .._base.progress import Progress
from .._data.targets import Coding, Targets
from .._data.weights import class_factors
from .deviance import Deviance
from .equations import Sample, equations_of
from .loss import SQUARED
from .passes import Residuals
from .penalty_search import PartPenalties
from .precision import Rung
from .problem import System
from .reweighted import solution_of
from .reweighting import Descent, Reweighting, sums_leading_to
from .solution import Solution
from .statistics import GramStatistics
from .tuning import PenaltyTuner, Tuned


class _Finished(System):
    """The readout that the loop found, at the one alpha that it was run for."""

    def __init__(self, solution: Solution, trace: float) -> None:
        self._solution, self.trace = solution, trace

    def solve(self, alpha: float) -> Solution:
        return self._solution


def _with_rows(descent: Descent, rows: Sample, penalty: Penalty, loop: Reweighting) -> Descent:
    """One Newton step takes in a few more rows, and needs no pass over the others."""
    threads = loop.deviance.threads
    terms = loop.deviance.loss.terms(rows.targets, descent.scores(rows.hidden, threads))
    pulls = terms.pulls * rows.weights[:, None]
    gap = np.vstack([multiply(rows.hidden.T, pulls, threads), pulls.sum(axis=0)])
    step = descent.hessian.step(gap, penalty, descent.readout)
    return replace(descent, readout=loop.feasible(descent.readout + step, penalty))


class ReweightedTuner(PenaltyTuner):
    """The first Newton step starts from the scores of the trees, and the second from the readout
    that it gives. Each is a weighted least-squares problem, whose penalties the held-out rows
    choose by their true deviance. The loop then ends without those rows, and again with them."""

    def tune(self, rung: Rung, progress: Progress, *, is_last: bool) -> Tuned | None:
        problem, held, rule = self._problem, self._open.held_out, rules.Reweighting
        data, features, threads = problem.data, problem.features, problem.threads
        if rung.precision == "int16":
            features = replace(features, dtype="float32")
        deviance = Deviance(features, data, problem.loss, threads)
        loop = Reweighting(deviance, problem.fit_intercept, rung.precision)
        weights = deviance.weights_without(problem.folds.parts[0] if problem.folds else held)
        if problem.is_stratified and problem.coding.task == "classification":
            # More of a rare class is held out, which must not make it seem rarer.
            labels = data.targets.values[data.weighted_rows]
            weights *= class_factors(labels, deviance.weights, weights > 0)
        judges = replace(problem, sample=held).held_out
        hidden = features.transform(data.judged_rows or data.rows, threads, held)
        unseen = Sample(hidden, judges.targets, judges.weights)

        def search(sums: GramStatistics) -> tuple[PartPenalties, Array] | None:
            equations = equations_of(sums, unseen, self._penalties[0], loop.fit_intercept, threads)
            found = self._search(equations, judges, rung, rule.TRIALS)
            given = equations.square, rung.precision, threads, equations.extra_row
            factor = found.penalty.quick_factor(*given) if found else None
            if found is None or factor is None:
                return None
            coef, (centre, level) = (
                factor.solve(equations.cross, threads),
                np.split(equations.centre, [features.width]),
            )
            readout = np.vstack([coef, level - multiply(centre[None], coef, 1)])
            return found, loop.feasible(readout, found.penalty)

        if (first := search(self._first_sums(deviance, weights, rung.precision))) is None:
            return None
        progress.reach(0.3)
        (found, readout), point = first, deviance.at(first[1], weights)
        hessian = loop.hessian(point)
        # With these sums, a ridge solve is the Newton step from that readout.
        aim = readout + hessian.step(loop.gap(point, found.penalty), found.penalty)
        sums = sums_leading_to(hessian.sums, aim, found.penalty, loop.fit_intercept, threads)
        if (second := search(sums)) is None:
            return None
        progress.reach(0.6)
        found, readout = second
        without = loop.minimise(readout, weights, found.penalty, rule.TOLERANCE, hessian)
        progress.reach(0.8)
        if problem.folds or len(held) > rules.Local.NEGLIGIBLE_SHARE * data.n_weighted:
            given = found.penalty, rule.TOLERANCE, without.hessian
            final = loop.minimise(without.readout, deviance.weights, *given)
        else:
            final = _with_rows(without, unseen, found.penalty, loop)
        progress.reach(1)

        alpha, scores = (
            float(found.weights[0]),
            without.scores(hidden[: len(problem.sample)], threads),
        )
        solution = solution_of(Deferred.done(final), alpha, scores, found.penalty, loop)
        steps, residuals = final.point.steps, None
        if problem.loss is not SQUARED:
            residuals = Residuals(
                deviance.passes, steps, np.ones(steps.shape[1]), final.point.curvatures
            )
        system = _Finished(solution, final.hessian.sums.trace)
        return self._tuned(found, found.floors, system, residuals)

    def _first_sums(self, deviance: Deviance, weights: Array, precision: str) -> GramStatistics:
        """Of the rows that the trees were grown on, scaled up to stand for all."""
        data, loss, rows = deviance.data, deviance.loss, self._open.pool
        scores = self._open.scores
        if scores is None:
            scores = np.tile(deviance.constant(weights)[-1], (len(rows), 1))
        rows = rows[: len(scores)]
        terms, places = (
            loss.terms(data.targets.block(rows), scores),
            np.searchsorted(data.weighted_rows, rows),
        )
        curvatures = np.bincount(places, weights[places] * terms.weights, len(weights))
        curvatures *= weights.sum() / weights[places].sum()
        aims = np.zeros((data.n_rows, scores.shape[1]))
        aims[rows] = scores + terms.steps()
        working = replace(data, targets=Targets(Coding("regression", aims.shape[1]), aims))
        return deviance.sums(curvatures, precision, working)
