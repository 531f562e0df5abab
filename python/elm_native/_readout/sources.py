"""The two kinds of problem: rows that can be read again, and statistics of rows that are gone."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from .._base import rules
from .._base.arrays import Array, Workspace, spread_places
from .._base.kernels import native
from .._base.progress import Progress
from .._data.rows import Rows
from .._data.split import Folds
from .._data.targets import Coding
from .._data.training_set import TrainingSet
from .._features import Features
from .equations import Equations, Sample, equations_of
from .folded import Folded
from .full_rank import TallFullRank, WideFullRank
from .hidden_rows import training_blocks
from .loss import SQUARED, Loss
from .memory import ProblemSize, require_fit_memory
from .precision import Ladder, Policy, Rung, solver_of
from .problem import IN_FOLDS, LEAVE_ONE_OUT, HeldOut, Problem, System
from .reweighted import Reweighted, folds_of
from .signs import SignedSystem, signs_by_output
from .solution import Nested
from .statistics import GramStatistics, Statistics
from .tall import tall_system
from .wide import DualRows, WideCholesky, WideSvd

# So much of the sample's H is kept for the intervals. More is cheaper to make again than to hold.
_MOST_KEPT_ENTRIES = 2**20


@dataclass(frozen=True)
class OpenPenalties:
    """Says that the penalties of a layer's parts are first guesses, and how to tune them."""

    held_out: Array  # The rows that choose them. The problem's sample is the first of these.
    asked_dtype: str | None
    is_thorough: bool
    pool: Array  # Rows that are not held out, in random order, for a sample of a large table.
    scores: Array | None = None  # (rows, outputs): those of the trees, for the first of the pool.
    noise: float = 1.0  # The first guess at the penalties, over that for the squared loss.


@dataclass(frozen=True)
class RowsProblem(Problem):
    data: TrainingSet
    features: Features
    fit_intercept: bool
    threads: int
    sample: Array  # The numbers of the rows, all with weight, that judge the fit.
    nested: bool = False  # Whether the readouts of the first neurons are wanted too.
    narrower: Nested | None = None  # Work already done on the first neurons.
    folds: Folds | None = None  # A row of the sample is left out with its fold, or else alone.
    is_stratified: bool = False  # Whether each class of the sample stands for all its rows.
    open_penalties: OpenPenalties | None = None
    loss: Loss = SQUARED

    @property
    def coding(self) -> Coding:
        return self.data.targets.coding

    @property
    def size(self) -> ProblemSize:
        size = ProblemSize.of(
            self.data, self.features.width, nested=self.nested or not self.is_linear
        )
        return size._replace(n_folds=len(self.folds.parts)) if self.folds else size

    @cached_property
    def _known_hidden(self) -> list[Array]:
        """H of the sample, once a pass over the rows has come by it."""
        return []

    @property
    def mean_weight(self) -> float:
        return 1.0 if self.data.weights is None else float(self.data.weights.mean())

    @property
    def sample_weights(self) -> Array:
        weights = self.data.weights_of(self.sample)
        return np.ones(len(self.sample)) if weights is None else weights

    @cached_property
    def held_out(self) -> HeldOut:
        data, units = self.data, self.data.times if self.data.groups is None else self.data.groups
        held_out = HeldOut(
            targets=data.targets.block(self.sample),
            weights=self.sample_weights,
            is_every_row=len(self.sample) == data.n_weighted,
            kind=self.folds.kind if self.folds else LEAVE_ONE_OUT if self.is_linear else IN_FOLDS,
            units=units[self.sample] if self.folds and units is not None else None,
            is_unlearnt=self._is_unlearnt(),
        )
        if self.is_stratified and self.coding.task == "classification":
            return held_out.stratified(data.targets.class_weights(data.weights))
        return held_out

    def _is_unlearnt(self) -> Array | None:
        if self.folds is None or self.coding.task != "classification":
            return None
        labels, weights = self.data.targets.values, self.data.weights
        count = self.coding.n_outputs
        totals = np.bincount(labels if weights is None else labels[weights > 0], minlength=count)
        found = np.zeros(len(labels), bool)
        for part in self.folds.parts:
            found[part] = (np.bincount(labels[part], minlength=count) >= totals)[labels[part]]
        return np.asarray(found[self.sample])

    def held_out_hidden(self, count: int) -> Array:
        if self._known_hidden:
            return self._known_hidden[0][:: self.data.n_versions][:count]
        rows = self.data.judged_rows or self.data.rows
        return self.features.transform(rows, self.threads, self.sample[:count])

    def sampled_inputs(self) -> Rows:
        rule, data = rules.Novelty, self.data
        count = rule.ROWS if self.features.domain else rules.HeldOut.CALIBRATION_ROWS
        if not data.rows.is_sparse:
            count = max(
                min(count, rule.MOST_CELLS // data.rows.shape[1]), rules.InputEffects.FEWEST_ROWS
            )
        rows = spread_places(data.n_weighted, count)
        return data.rows.plain.take(rows if data.weights is None else data.weighted_rows[rows])

    def precisions(self, policy: Policy) -> Ladder:
        if not self.is_linear:
            return Ladder((Rung(self.features.dtype),))
        return policy.for_rows(self.features.dtype, self.size, self.data.n_to_fit, self.penalty)

    def system(self, precision: str, policy: Policy, progress: Progress) -> System:
        if not self.is_linear:
            require_fit_memory(self.size, "cholesky")
            folds = self.folds.parts if self.folds else folds_of(self.sample, self.data.n_weighted)
            fitted = self.features, self.data, self.loss, self.threads
            hidden = self.held_out_hidden(len(self.sample))
            return Reweighted(fitted, self.fit_intercept, self.sample, hidden, folds)
        if not self.size.dual:
            if self.folds:
                return self._folded(self.folds, precision, policy, progress)
            return self._tall(self.equations(precision, progress), policy, self.narrower)
        require_fit_memory(self.size, solver_of(precision))
        given = self.data, self.features, self.fit_intercept, self.sample
        rows = DualRows(*given, self.threads, progress, self.folds.parts if self.folds else ())
        if policy.may_skip_svd:
            if (wide := WideFullRank(rows)).is_usable:
                return wide
            del wide  # It is as large as H.
        return WideSvd(rows) if precision == "qr" else WideCholesky(rows, precision)

    def _tall(self, equations: Equations, policy: Policy, narrower: Nested | None = None) -> System:
        if policy.may_skip_svd and (tall := TallFullRank(equations)).is_usable:
            return tall
        return tall_system(equations, self.nested, narrower)

    def equations(self, precision: str, progress: Progress) -> Equations:
        """One pass over the rows. Sums of the first neurons that `narrower` has are not redone."""
        statistics, sample = self._empty(precision), self._empty_sample()
        known = self.narrower and self.narrower.statistics
        if isinstance(known, GramStatistics) and known.precision == precision:
            assert isinstance(statistics, GramStatistics)
            statistics.start_with(known)
        self._sum(statistics, sample, progress)
        if sample.hidden.size <= _MOST_KEPT_ENTRIES:
            self._known_hidden[:] = [sample.hidden]
        return self._equations(statistics, sample)

    def _folded(self, folds: Folds, precision: str, policy: Policy, progress: Progress) -> System:
        """One pass too, with sums for each fold and for the rows in none."""
        rest = np.delete(np.arange(self.data.n_rows), np.concatenate(folds.parts))
        pieces, sample = [*folds.parts, rest], self._empty_sample()
        ends = np.cumsum([0, *map(len, pieces)]) / self.data.n_rows
        sums = [
            self._sum(self._empty(precision), sample, progress.part(*ends[at : at + 2]), rows)
            for at, rows in enumerate(pieces)
        ]

        if self.data.judged_rows and self.data.n_versions == 1:
            sample.hidden[:] = self.held_out_hidden(len(self.sample))

        def union(parts: list[Statistics]) -> Statistics:
            return reduce(lambda first, second: first.merged(second, self.threads), parts)

        others = []
        for at, rows in enumerate(folds.parts):
            places = np.flatnonzero(np.isin(self.sample, rows))
            equations = self._equations(union(sums[:at] + sums[at + 1 :]), sample.as_new(places))
            others.append((self._tall(equations, policy), places))
        whole = self._equations(union(sums), sample)
        unjudged = replace(whole, sample=whole.sample.as_new(np.arange(0)))
        return Folded(self._tall(unjudged, policy), others, whole)

    def _empty(self, precision: str) -> Statistics:
        require_fit_memory(self.size._replace(dual=False), solver_of(precision))
        return Statistics.empty(self.features.width, self.coding.n_outputs, precision)

    def _empty_sample(self) -> Sample:
        """Its H is still to be written."""
        rows, features = self.sample.repeat(self.data.n_versions), self.features
        hidden = np.empty((len(rows), features.width), features.precision)
        return Sample(hidden, self.data.targets.block(rows), self.sample_weights)

    def _equations(self, statistics: Statistics, sample: Sample) -> Equations:
        return equations_of(statistics, sample, self.penalty, self.fit_intercept, self.threads)

    def _sum(
        self, statistics: Statistics, sample: Sample, progress: Progress, rows: Array | None = None
    ) -> Statistics:
        """Adds all rows, or these rising ones. Writes H of those that are in the sample there."""
        versions, workspace, threads = self.data.n_versions, Workspace(), self.threads
        at = self.sample
        if rows is not None:
            at = np.where(np.isin(at, rows), np.searchsorted(rows, at), -1)
        wanted = (at[:, None] * versions + np.arange(versions)).ravel()
        for span, block in training_blocks(self.features, self.data, threads, progress, rows):
            statistics.add(block, threads, workspace)
            first = span.start * versions
            places = np.flatnonzero((first <= wanted) & (wanted < span.stop * versions))
            native.copy_rows(block.hidden, wanted[places] - first, places, sample.hidden, threads)
        return statistics


@dataclass(frozen=True)
class StatisticsProblem(Problem):
    statistics: Statistics
    features: Features
    fit_intercept: bool
    threads: int
    target_coding: Coding
    n_rows: int
    sample: Sample
    is_every_row: bool
    inputs: Array  # (sampled rows, kept inputs)
    loss: Loss = SQUARED  # Under another, the sums are those of its Newton steps.
    judges: HeldOut | None = None  # The sample with its true targets, under such a loss.

    @property
    def coding(self) -> Coding:
        return self.target_coding

    @property
    def size(self) -> ProblemSize:
        return ProblemSize(self.n_rows, self.features.width, self.coding.n_outputs)

    @cached_property
    def held_out(self) -> HeldOut:
        if self.judges is not None:
            return self.judges
        targets = self.sample.targets[:: self.sample.n_versions]
        held_out = HeldOut(targets, self.sample.weights, self.is_every_row)
        if self.coding.task != "classification":
            return held_out
        return held_out.stratified(self.statistics.mean[self.features.width :])

    @property
    def mean_weight(self) -> float:
        return self.statistics.weight / max(self.statistics.n_rows, 1)

    def held_out_hidden(self, count: int) -> Array:
        return self.sample.hidden[:: self.sample.n_versions][:count]

    def sampled_inputs(self) -> Rows:
        return Rows(self.inputs)

    def precisions(self, policy: Policy) -> Ladder:
        return policy.for_statistics(self.statistics.precision)

    def system(self, precision: str, policy: Policy, progress: Progress) -> System:
        statistics = self.statistics.in_precision(precision, self.threads)
        given = self.sample, self.penalty, self.fit_intercept, self.threads
        if (signs := self.penalty.signs) is None:
            return tall_system(equations_of(statistics, *given))
        return SignedSystem(equations_of(statistics, *given), signs_by_output(signs, self.coding))
