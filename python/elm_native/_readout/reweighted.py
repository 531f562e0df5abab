"""A problem that the reweighting loop solves, for any alpha. Its judges are left out in folds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.deferred import Deferred
from .._base.penalty import Penalty
from .._data.training_set import TrainingSet
from .._features import Features
from .deviance import Deviance
from .loss import Loss
from .precision import Accuracy
from .problem import System
from .reweighting import Descent, Reweighting, sums_leading_to
from .solution import Nested, Solution
from .statistics import Statistics

UNFINISHED = "the readout was still improving after its last step; a larger alpha converges sooner"


def folds_of(sample: Array, n_rows: int) -> list[Array]:
    """Independent judges, in as few folds as leave each fit most of the rows."""
    count = int(np.ceil(len(sample) / n_rows * rules.Folds.MOST_FOLDS))
    return [sample[at::count] for at in range(min(count, len(sample)))]


def solution_of(
    final: Deferred[Descent], alpha: float, scores: Array, penalty: Penalty, loop: Reweighting
) -> Solution:
    """`scores` are the held-out ones, and `penalty` includes alpha."""

    def coefficients() -> tuple[Array, Array]:
        return final().readout[:-1].copy(), final().readout[-1].copy()

    def sums() -> Statistics:
        given = final().readout, penalty, loop.fit_intercept, loop.deviance.threads
        return sums_leading_to(final().hessian.sums, *given)

    return Solution(alpha, Accuracy.ACCURATE, lambda: scores, coefficients, sums=sums)


class Reweighted(System):
    """`judges` are the numbers of the rows that judge, with their (rows, neurons) `hidden` outputs.
    Each of the `folds` holds the numbers of rows that are left out together."""

    def __init__(
        self,
        rows: tuple[Features, TrainingSet, Loss, int],
        fit_intercept: bool,
        judges: Array,
        hidden: Array,
        folds: Sequence[Array],
    ) -> None:
        self._rows, self._judges, self._hidden, self._folds = rows, judges, hidden, folds
        deviance = Deviance(*rows)
        self._loop = Reweighting(deviance, fit_intercept, deviance.features.dtype)
        self._latest: dict[int, Descent] = {}
        start = self._loop.feasible(deviance.constant(deviance.weights), self._penalty(1))
        point = deviance.at(start, deviance.weights)
        self._start, self.trace = start, float(point.squares.sum())

    def _penalty(self, alpha: float) -> Penalty:
        deviance = self._loop.deviance
        return deviance.features.penalty(deviance.threads).scaled(alpha)

    def solve(self, alpha: float) -> Solution:
        loop, deviance, penalty = self._loop, self._loop.deviance, self._penalty(alpha)
        scores = np.full((len(self._judges), self._start.shape[1]), np.nan)
        start = self._start
        for at, fold in enumerate(self._folds):
            if not (weights := deviance.weights_without(fold)).any():
                continue
            # A fold starts from its own last solution, which has never seen its judges.
            latest, tolerance = self._latest.get(at), rules.Reweighting.TOLERANCE_OF_A_FOLD
            start = latest.readout if latest else deviance.constant(weights)
            hessian = latest.hessian if latest and len(self._folds) == 1 else None
            found = self._latest[at] = loop.minimise(start, weights, penalty, tolerance, hessian)
            own, start = np.isin(self._judges, fold), found.readout
            scores[own] = found.scores(self._hidden[own], deviance.threads)

        def finish() -> Descent:
            tolerance = rules.Reweighting.TOLERANCES[deviance.features.dtype]
            found = loop.minimise(start, deviance.weights, penalty, tolerance)
            self.notes = () if found.has_converged else (UNFINISHED,)
            return found

        solution = solution_of(Deferred(finish), alpha, scores, penalty, loop)
        nested = Nested(partial(self._prefixes, alpha), None, alpha, None)
        return replace(solution, nested=nested)

    def _prefixes(self, alpha: float, widths: Sequence[int]) -> list[Solution]:
        """No factor is shared between widths, since each has its own curvatures."""
        features, solutions = self._rows[0], []
        for width in widths:
            rows = features.take(np.arange(width)), *self._rows[1:]
            given = self._judges, self._hidden[:, :width], self._folds
            found = Reweighted(rows, self._loop.fit_intercept, *given).solve(alpha)
            coefficients = Deferred.done(found.coefficients())
            solutions.append(Solution(alpha, found.accuracy, found.scores, coefficients))
        return solutions
