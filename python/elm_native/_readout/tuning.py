"""Tunes a penalty for each part of a layer, in the same pass over the rows that solves it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import Array, Workspace, spread_places
from .._base.penalty import Penalty
from .._base.progress import SILENT, Progress
from .._features import InSequence, KernelNeurons, Neurons, Penalised, SideBySide, penalised
from .alpha import Criterion
from .equations import Equations, Sample, equations_of
from .folded import Folded
from .hidden_rows import HiddenRows, training_blocks
from .memory import ProblemSize, require_fit_memory
from .passes import Passes, Residuals
from .penalty_search import PartPenalties, search_penalties
from .precision import LARGEST_FLOOR_COST, Rung
from .problem import HeldOut, System
from .sampled import SampledSolver
from .sources import RowsProblem
from .statistics import GramStatistics, Statistics
from .tall import tall_system


@dataclass(frozen=True)
class Tuned:
    problem: RowsProblem  # Its features hold the penalties, relative to alpha.
    system: System
    alpha: float  # The penalty of the first part.
    n_penalties: float  # How many of them the held-out rows fitted, in effect.
    residuals: Residuals | None = None


class PenaltyTuner:
    """The sums first leave out the held-out rows, which choose the penalties, and then take them
    in. Each precision that is tried starts from the penalties that the last one found."""

    def __init__(self, problem: RowsProblem) -> None:
        neurons = problem.features.neurons
        assert isinstance(neurons, SideBySide)
        assert problem.open_penalties is not None
        self._open, self._parts = problem.open_penalties, neurons.parts
        # A nested problem stays in the space of the neurons, however few the rows are.
        self._problem = replace(
            problem, data=replace(problem.data, augment=None), nested=True, open_penalties=None
        )
        require_fit_memory(self.size, "cholesky")
        self._penalties = [part.penalty(problem.threads) for part in self._parts]
        first = rules.Penalties.FIRST_ALPHA * problem.data.usual_weight * self._open.noise
        self._guess = self._start = np.full(len(self._parts), first)

    @property
    def size(self) -> ProblemSize:
        return self._problem.size

    def tune(self, rung: Rung, progress: Progress, *, is_last: bool) -> Tuned | None:
        """None if this precision cannot bear the penalties that the rows call for."""
        problem, held, workspace = self._problem, self._open.held_out, Workspace()
        data, features, threads = problem.data, problem.features, problem.threads
        if rung.precision == "int16":
            features = replace(features, dtype="float32")
        statistics = Statistics.empty(features.width, problem.coding.n_outputs, rung.precision)

        def add(rows: Array, part: Progress) -> None:
            for _, block in training_blocks(features, data, threads, part, rows):
                statistics.add(block, threads, workspace)

        aside, sampled = problem.folds.parts[0] if problem.folds else held, self._sampled_rows()
        if sampled is None:
            add(np.setdiff1d(data.weighted_rows, aside, assume_unique=True), progress.part(0, 0.8))
        else:
            add(sampled, progress.part(0, 0.3))
        judges = replace(problem, sample=held).held_out
        hidden = features.transform(data.judged_rows or data.rows, threads, held)
        given = self._penalties[0], problem.fit_intercept, threads
        unseen = equations_of(statistics, Sample(hidden, judges.targets, judges.weights), *given)
        n_trials = rules.Penalties.LAST_TRIALS if is_last else rules.Penalties.CHEAP_TRIALS
        if (found := self._search(unseen, judges, rung, n_trials)) is None:
            return None
        if found.floor_cost > LARGEST_FLOOR_COST and not is_last:
            return None

        alpha, judged = float(found.weights[0]), np.arange(len(problem.sample))
        penalty = found.penalty.scaled(1 / alpha)
        given = penalty, problem.fit_intercept, threads
        sample = Sample(hidden[: len(judged)], judges.targets[judged], problem.sample_weights)
        system: System
        residuals, floors = None, found.floors
        if sampled is not None:
            assert isinstance(statistics, GramStatistics)
            factor = found.penalty.quick_factor(statistics.square, rung.precision, threads)
            if factor is None:
                return None
            start = factor.solve(statistics.cross, threads)
            floors = floors * self._scale_up(statistics, sampled, add)
            whole = _with_floors(found.penalty, floors - found.floors, self._penalties)
            fold, passes = aside if problem.folds else None, Passes(features, data, threads)
            solver = SampledSolver(passes, statistics, whole, fold)
            if (solved := solver.solve(start, sample, alpha, progress.part(0.3, 1))) is None:
                return None
            system, residuals = solved
        elif problem.folds:
            # Rows that are left out with their fold are judged by the sums as they are now.
            others = tall_system(equations_of(statistics.copy(), sample.as_new(judged), *given))
            add(aside, progress.part(0.9, 1))
            of_all = equations_of(statistics, sample.as_new(judged[:0]), *given)
            system = Folded(tall_system(of_all), [(others, judged)], of_all)
        else:
            rows = HiddenRows(hidden, judges.targets, data.weights_of(held))
            statistics.add(rows, threads, workspace)
            equations = equations_of(statistics, sample, *given)
            system = tall_system(replace(equations, has_rough_leverages=True))
        return self._tuned(found, floors, system, residuals)

    def _search(
        self, unseen: Equations, judges: HeldOut, rung: Rung, n_trials: int
    ) -> PartPenalties | None:
        """The sample of the equations is the judges, which their sums lack."""
        n_trials += rules.Penalties.HIGH_EFFORT_TRIALS if self._open.is_thorough else 0
        problem = self._problem
        criterion = Criterion(judges.targets, judges.weights, problem.coding.task, problem.loss)
        found = search_penalties(
            unseen,
            self._penalties,
            self._start if problem.is_linear else self._guess,
            self._start,
            criterion,
            rung.floor,
            n_trials,
        )
        self._start = found.weights if found else self._start
        return found

    def _tuned(
        self, found: PartPenalties, floors: Array, system: System, residuals: Residuals | None
    ) -> Tuned:
        problem, alpha = self._problem, float(found.weights[0])
        factors = (found.weights / alpha).tolist(), (floors / alpha).tolist()
        neurons = SideBySide(tuple(map(_with_penalty, self._parts, *factors)))
        tuned = replace(problem, features=replace(problem.features, neurons=neurons))
        return Tuned(tuned, system, alpha, found.n_choices, residuals)

    def _sampled_rows(self) -> Array | None:
        """The rising rows that H'H is formed on, or None if it is formed on all."""
        rule, problem = rules.Large, self._problem
        count = np.clip(
            rule.ROWS_A_NEURON * problem.features.width, rule.FEWEST_ROWS, rule.MOST_ROWS
        )
        is_large = problem.data.n_weighted > rule.LEAST_MULTIPLE * count
        if is_large and problem.fit_intercept and problem.coding.n_outputs <= rule.MOST_OUTPUTS:
            return np.sort(self._open.pool[:count])
        return None

    def _scale_up(
        self, statistics: GramStatistics, sampled: Array, add: Callable[[Array, Progress], None]
    ) -> float:
        """Makes the sums of the sample stand for all rows. Returns their growth in weight."""
        rule, problem, data = rules.Large, self._problem, self._problem.data
        before, heavy, total = statistics.weight, sampled[:0], float(data.n_rows)
        if problem.folds:
            fold = problem.folds.parts[0]
            count = len(fold) * len(sampled) // (data.n_weighted - len(fold))
            add(fold[spread_places(len(fold), count)], SILENT)
        if data.weights is not None:
            heavy = np.flatnonzero(data.weights > rule.HEAVY * data.usual_weight)
            heavy = np.sort(heavy[np.argsort(-data.weights[heavy])[: rule.MOST_HEAVY_ROWS]])
            total = float(data.weights.sum() - data.weights[heavy].sum())
        statistics.decay(total / statistics.weight)
        add(heavy, SILENT)
        statistics.n_rows = data.n_weighted
        return max(statistics.weight / before, 1)


def _with_floors(penalty: Penalty, floors: Array, parts: list[Penalty]) -> Penalty:
    """With (parts,) floors added to the diagonal."""
    shifts = floors.repeat([len(part.diagonal) for part in parts])
    return replace(penalty, diagonal=penalty.diagonal + shifts)


def _with_penalty(neurons: Neurons, factor: float, floor: float) -> Neurons:
    """With its penalty multiplied by `factor`, and then raised by `floor` on the diagonal."""
    match neurons:
        case Penalised():
            return _with_penalty(neurons.neurons, factor * neurons.factor, floor)
        case InSequence():
            last = _with_penalty(neurons.stages[-1], factor, floor)
            return InSequence((*neurons.stages[:-1], last))
        case KernelNeurons():
            return penalised(replace(neurons, jitter=neurons.jitter + floor / factor), factor)
    return penalised(neurons, factor + floor)
