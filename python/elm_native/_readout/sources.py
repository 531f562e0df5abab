"""The two kinds of problem: rows that can be read again, and statistics of rows that are gone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.arrays import Array, Workspace
from .._base.kernels import native
from .._base.progress import Progress
from .._data.targets import Coding
from .._data.training_set import TrainingSet
from .._features import Features
from .equations import Equations, Sample, equations_of
from .full_rank import TallFullRank, WideFullRank
from .hidden_rows import training_blocks
from .memory import ProblemSize, require_fit_memory
from .precision import Ladder, Policy, solver_of
from .problem import HeldOut, Problem, System
from .solution import Nested
from .statistics import GramStatistics, Statistics
from .tall import tall_system
from .wide import DualRows, WideCholesky, WideSvd


@dataclass(frozen=True)
class RowsProblem(Problem):
    data: TrainingSet
    features: Features
    fit_intercept: bool
    threads: int
    sample: Array  # The numbers of the rows, all with weight, that are left out one at a time.
    n_unseen: int | None = None  # As in `HeldOut`. None if no neuron was built from any row.
    nested: bool = False  # Whether the readouts of the first neurons are wanted too.
    narrower: Nested | None = None  # Work already done on the first neurons.

    @property
    def coding(self) -> Coding:
        return self.data.targets.coding

    @property
    def size(self) -> ProblemSize:
        return ProblemSize.of(self.data, self.features.width, nested=self.nested)

    @cached_property
    def held_out(self) -> HeldOut:
        data, count, weights = self.data, len(self.sample), self.data.weights_of(self.sample)
        n_weighted = data.n_rows if data.weights is None else np.count_nonzero(data.weights)
        return HeldOut(
            targets=data.targets.block(self.sample),
            weights=np.ones(count) if weights is None else weights,
            n_unseen=count if self.n_unseen is None else self.n_unseen,
            is_every_row=bool(count == n_weighted),
        )

    def precisions(self, policy: Policy) -> Ladder:
        return policy.for_rows(self.features.dtype, self.size, self.data.n_to_fit, self.penalty)

    def system(self, precision: str, policy: Policy, progress: Progress) -> System:
        if not self.size.dual:
            equations = self.equations(precision, progress)
            if policy.may_skip_svd and (tall := TallFullRank(equations)).is_usable:
                return tall
            return tall_system(equations, self.nested, self.narrower)
        require_fit_memory(self.size, solver_of(precision))
        rows = DualRows(
            self.data, self.features, self.fit_intercept, self.sample, self.threads, progress
        )
        if policy.may_skip_svd:
            if (wide := WideFullRank(rows)).is_usable:
                return wide
            del wide  # It is as large as H.
        return WideSvd(rows) if precision == "qr" else WideCholesky(rows, precision)

    def equations(self, precision: str, progress: Progress) -> Equations:
        """One pass over the rows. Sums of the first neurons that `narrower` has are not redone."""
        require_fit_memory(self.size._replace(dual=False), solver_of(precision))
        width, sample, group = self.features.width, self.sample, self.data.group
        statistics = Statistics.empty(width, self.coding.n_outputs, precision)
        known = self.narrower and self.narrower.statistics
        if isinstance(known, GramStatistics) and known.precision == precision:
            assert isinstance(statistics, GramStatistics)
            statistics.start_with(known)
        hidden = np.empty((len(sample) * group, width), self.features.precision)
        self._sum(statistics, hidden, progress)
        targets, weights = self.data.targets.block(sample.repeat(group)), self.held_out.weights
        sampled = Sample(hidden, targets, weights)
        return equations_of(statistics, sampled, self.penalty, self.fit_intercept, self.threads)

    def _sum(self, statistics: Statistics, sampled: Array, progress: Progress) -> None:
        """Also writes the sample's rows of H, each followed by its copies, to `sampled`."""
        group, workspace = self.data.group, Workspace()
        wanted = (self.sample[:, None] * group + np.arange(group)).ravel()
        for span, block in training_blocks(self.features, self.data, self.threads, progress):
            statistics.add(block, self.threads, workspace)
            first = span.start * group
            places = np.flatnonzero((first <= wanted) & (wanted < span.stop * group))
            native.copy_rows(block.hidden, wanted[places] - first, places, sampled, self.threads)


@dataclass(frozen=True)
class StatisticsProblem(Problem):
    statistics: Statistics
    features: Features
    fit_intercept: bool
    threads: int
    target_coding: Coding
    n_rows: int
    sample: Sample
    n_unseen: int  # As in `HeldOut`.
    is_every_row: bool

    @property
    def coding(self) -> Coding:
        return self.target_coding

    @property
    def size(self) -> ProblemSize:
        return ProblemSize(self.n_rows, self.features.width, self.coding.n_outputs)

    @cached_property
    def held_out(self) -> HeldOut:
        targets = self.sample.targets[:: self.sample.group]
        return HeldOut(targets, self.sample.weights, self.n_unseen, self.is_every_row)

    def precisions(self, policy: Policy) -> Ladder:
        return policy.for_statistics(self.statistics.precision)

    def system(self, precision: str, policy: Policy, progress: Progress) -> System:
        statistics = self.statistics.in_precision(precision, self.threads)
        return tall_system(
            equations_of(statistics, self.sample, self.penalty, self.fit_intercept, self.threads)
        )
