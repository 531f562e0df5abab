"""A readout of many rows from the H'H of a sample, which preconditions a few passes over them all.

This follows Falkon (Rudi, Carratino and Rosasco).
"""

from dataclasses import replace
from functools import partial

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.linalg import multiply
from .._base.penalty import Penalty
from .._base.progress import Progress
from .._base.triangle import Factor
from .equations import Equations, Sample, equations_of
from .folded import Folded
from .iterative import conjugate_gradients
from .passes import Passes, Residuals, n_tied_outputs, target_units, with_tied_output
from .precision import Accuracy
from .problem import System
from .solution import Solution
from .statistics import GramStatistics


class Iterated(System):
    """The readout that the passes found, at the one alpha that they were made for."""

    equations: Equations

    def __init__(self, equations: Equations, coef: Array, factor: Factor) -> None:
        self.equations, self._coef, self._factor = equations, coef, factor
        self.trace = equations.statistics.trace

    def solve(self, alpha: float) -> Solution:
        leverages = partial(self.equations.leverages, self._factor)
        return self.equations.solution(alpha, Accuracy.USABLE, self._coef, leverages)


class SampledSolver:
    """The unknowns of a column are the coefficients of the centred neurons, and then an intercept.

    Where a fold is to judge, a second set of columns is solved without it in the same passes.
    """

    def __init__(
        self, passes: Passes, sums: GramStatistics, penalty: Penalty, fold: Array | None
    ) -> None:
        """`sums` are a sample's, scaled up to stand for all rows. `penalty` includes alpha."""
        self._passes, self._sums, self._penalty = passes, sums, penalty
        data, self._threads = passes.data, passes.threads
        self._centre = sums.mean[: sums.n_hidden]
        self._first = n_tied_outputs(data.targets.coding, True)
        self._n_free = sums.n_outputs - self._first
        self._is_kept = None if fold is None else ~np.isin(data.weighted_rows, fold)

    def _repeated(self, columns: Array) -> Array:
        return columns if self._is_kept is None else np.hstack([columns, columns])

    def _weighted(self, span: slice, values: Array) -> Array:
        if (weights := self._passes.data.weights_of(self._passes.selection(span))) is not None:
            values = values * weights[:, None]
        if self._is_kept is not None:
            values = values.copy()
            values[:, self._n_free :] *= self._is_kept[span, None]
        return values

    def _scores(self, unknowns: Array) -> tuple[Array, Array]:
        """The coefficients, and the intercept of neurons that are not centred."""
        coef = unknowns[:-1]
        return coef, unknowns[-1] - multiply(self._centre[None], coef, 1)[0]

    def _pull(self, sums: Array, totals: Array, unknowns: Array, sign: int) -> Array:
        """From H' times some values, and their totals: the same for centred neurons, with the
        penalty's term added or taken off."""
        penalised = sign * self._penalty.times(unknowns[:-1], self._threads)
        return np.vstack([sums - np.outer(self._centre, totals) + penalised, totals])

    def _first_pass(self, start: Array, units: Array, progress: Progress) -> tuple[Array, ...]:
        """The gap at the start, each column's squared error, each neuron's sum of squares, and the
        (rows, free outputs) residuals."""
        data, (coef, intercept) = self._passes.data, self._scores(start)
        sums, (totals, errors) = np.zeros((len(coef), len(units) + 1)), np.zeros((2, len(units)))
        residuals = np.empty((data.n_weighted, self._n_free), np.float32)
        for span, products in self._passes.products(progress):
            rows = self._passes.selection(span)
            left = self._repeated(data.targets.block(rows)[:, self._first :]) / units - intercept
            products.add_scores(-coef, left)
            residuals[span], weights = left[:, : self._n_free], data.weights_of(rows)
            weighted = self._weighted(span, left)
            values = np.column_stack([weighted, np.ones(len(left)) if weights is None else weights])
            products.add_sums(values, sums, squares=True)
            totals += weighted.sum(axis=0)
            errors += np.einsum("ij,ij->j", weighted, left)
        return self._pull(sums[:, :-1], totals, start, -1), errors, sums[:, -1], residuals

    def _factor(self, squares: Array) -> Factor | None:
        """A neuron that is rare in the sample would step too far, so it gets its true size."""
        sums = self._sums
        sampled = sums.square.diagonal() + sums.weight * np.square(self._centre)
        is_rare = squares > rules.Large.RARE_IN_SAMPLE * sampled
        sums.square.add_to_diagonal(np.where(is_rare, squares - sampled, 0))
        return self._penalty.quick_factor(sums.square, sums.precision, self._threads)

    def solve(
        self, coef: Array, sample: Sample, alpha: float, progress: Progress
    ) -> tuple[System, Residuals] | None:
        """From the (neurons, outputs) solution of the sample. None if the factorisation fails."""
        rule, sums, threads = rules.Large, self._sums, self._threads
        free = slice(self._first, None)
        units = self._repeated(
            target_units(sample.targets[:, free], self._passes.data.targets.coding.task)
        )
        unknowns = self._repeated(np.vstack([coef, sums.mean[len(coef) :]])[:, free]) / units
        gap, errors, squares, residuals = self._first_pass(unknowns, units, progress.part(0, 0.4))
        if (factor := self._factor(squares)) is None:
            return None
        moves, rest = np.empty_like(residuals), progress.part(0.4, 1)

        def times(direction: Array) -> Array:
            coef, intercept = self._scores(direction)
            pulls, totals = np.zeros(coef.shape), np.zeros(len(units))
            for span, products in self._passes.products(rest.part(0, 0.5)):
                scores = np.tile(intercept, (span.stop - span.start, 1))
                products.add_scores(coef, scores)
                moves[span], weighted = scores[:, : self._n_free], self._weighted(span, scores)
                products.add_sums(weighted, pulls)
                totals += weighted.sum(axis=0)
            return self._pull(pulls, totals, direction, 1)

        def precondition(values: Array) -> Array:
            return np.vstack([factor.solve(values[:-1], threads), values[-1] / sums.weight])

        steps = conjugate_gradients(times, precondition, gap)
        for _, step in zip(range(rule.MOST_STEPS), steps, strict=False):
            unknowns, errors, rest = unknowns + step.change, errors - step.gains, rest.part(0.5, 1)
            moves *= step.lengths[: self._n_free].astype(np.float32)
            residuals -= moves
            # A regression's outputs each count alike, and classes count together.
            pooled = np.sum if self._first else np.asarray
            if np.all(pooled(step.promises) <= rule.WORTHWHILE_STEP * pooled(errors)):
                break
        found = Residuals(self._passes, residuals, units[: self._n_free])
        return self._system(unknowns * units, sample, alpha, factor), found

    def _system(self, unknowns: Array, sample: Sample, alpha: float, factor: Factor) -> System:
        """Its sums have the sample's H'H, and the H'T and the mean that lead to this readout."""

        def system(columns: Array, judges: Sample) -> Iterated:
            coef, level, sums, threads = columns[:-1], columns[-1], self._sums, self._threads
            if self._first:
                coef, level = with_tied_output(coef, 0), with_tied_output(level, 1)
            cross = sums.square.times(coef, threads) + self._penalty.times(coef, threads)
            sums = replace(sums, cross=cross, mean=np.append(self._centre, level))
            penalty = self._penalty.scaled(1 / alpha)
            equations = equations_of(sums, judges, penalty, True, threads)
            return Iterated(replace(equations, has_rough_leverages=True), coef, factor)

        if self._is_kept is None:
            return system(unknowns, sample)
        judged, (of_all, of_others) = np.arange(len(sample.weights)), np.hsplit(unknowns, 2)
        whole = system(of_all, sample.as_new(judged[:0]))
        return Folded(whole, [(system(of_others, sample.as_new(judged)), judged)], whole.equations)
