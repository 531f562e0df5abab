"""A stream once its features are built."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.arrays import Array, Workspace
from .._base.immutable import Immutable
from .._base.progress import Progress
from .._data.augment import group_size
from .._data.rows import Rows, hash_rows
from .._data.targets import Coding
from .._data.training_set import TrainingSet
from .._features import Features
from .._model.assessment import Assessment
from .._model.model import Model
from .._readout.factor import is_accurate
from .._readout.hidden_rows import HiddenRows, training_blocks
from .._readout.memory import ProblemSize, require_fit_memory
from .._readout.precision import Policy, survives_removal
from .._readout.solve import solve
from .._readout.sources import StatisticsProblem
from .._readout.statistics import Statistics
from .._train.driver import make_model
from .._train.options import Options
from .drift import Drift
from .labels import notes_on_classes
from .late import grown
from .reservoir import Reservoir, random_keys

# Makes the blocks anew on each call, so that they can be read again in a higher precision.
Blocks = Callable[[], Iterable[HiddenRows]]

# Of a large batch, the filters of `Drift` follow only the latest quarter, or so many rows.
_MOST_FOLLOWED_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Choice(Immutable):
    """An automatic alpha, which serves until the rows have doubled.

    One that was chosen with `groups` or `ordered` comes with its assessment, and serves for good:
    sums cannot leave out a group.
    """

    alpha: float
    n_rows: int
    assessment: Assessment | None = None

    def _is_consistent(self) -> bool:
        return 0 <= self.alpha < math.inf

    def serves(self, n_rows: int) -> bool:
        return self.assessment is not None or n_rows < 2 * self.n_rows


@dataclass(frozen=True, eq=False)
class Accumulator(Immutable):
    """The statistics of every row so far, and a sample of those rows."""

    features: Features
    coding: Coding
    statistics: Statistics
    reservoir: Reservoir
    seen_rows: Array  # The numbers, in order of arrival, of rows that neurons may be built from.
    notes: tuple[str, ...] = ()
    n_arrived: int = 0
    checked_trace: float = 0.0  # The trace of H'H when its accuracy was last checked.
    choice: Choice | None = None
    drift: Drift | None = None

    def _is_consistent(self) -> bool:
        widths = {self.features.width, self.statistics.n_hidden, self.reservoir.hidden.shape[2]}
        outputs = {
            self.coding.n_outputs,
            self.statistics.n_outputs,
            self.reservoir.targets.shape[1],
        }
        return len(widths) == len(outputs) == 1 and 0 <= self.n_arrived < 2**62

    @classmethod
    def empty(cls, features: Features, coding: Coding, options: Options) -> "Accumulator":
        width, n_outputs, policy = features.width, coding.n_outputs, options.policy
        size = ProblemSize(0, width, n_outputs)
        require_fit_memory(size, policy.first_solver, stream=True)
        statistics = Statistics.empty(width, n_outputs, policy.stream_precision(features.dtype))
        reservoir = Reservoir.empty(group_size(options.augment), width, n_outputs, features.dtype)
        return cls(features, coding, statistics, reservoir, np.empty(0, int))

    def emptied(self, options: Options) -> "Accumulator":
        empty, drift = Accumulator.empty(self.features, self.coding, options), self.drift
        drift = drift and Drift.empty(self.features.width, self.coding.n_outputs, drift.reserve)
        return replace(empty, notes=self.notes, drift=drift)

    def recoded(self, coding: Coding) -> "Accumulator":
        """With more classes, as if they had been known from the start."""
        if coding.n_outputs == self.coding.n_outputs:
            return self
        assert coding.classes is not None
        assert self.coding.classes is not None
        places = coding.encode(self.coding.classes.astype(coding.classes.dtype)).values.astype(int)
        if (np.diff(places) < 0).any():
            raise TypeError("y has labels of another type than before. Use one type throughout.")
        return self._widened(self.features, np.arange(self.features.width), coding, places)

    def learning(self, rows: Rows, options: Options) -> "Accumulator":
        """With neurons for the late categories and columns of these rows."""
        if not (rows.unseen or len(self.features.ignored_columns)):
            return self
        alpha = options.policy.fixed_alpha or (self.choice.alpha if self.choice else 1)
        if (found := grown(self.features, rows, alpha)) is None:
            return self
        if found[0].width == self.features.width:
            return replace(self, features=found[0])
        return self._widened(*found, self.coding, np.arange(self.coding.n_outputs))

    def _widened(
        self, features: Features, neurons: Array, coding: Coding, outputs: Array
    ) -> "Accumulator":
        places, choice = (neurons, outputs, (features.width, coding.n_outputs)), self.choice
        if choice and choice.assessment:
            choice = replace(choice, assessment=choice.assessment.widened(neurons, features.width))
        return replace(
            self,
            features=features,
            coding=coding,
            statistics=self.statistics.widened(*places),
            reservoir=self.reservoir.widened(*places),
            choice=choice,
            drift=self.drift and self.drift.widened(*places),
        )

    def blocks_of(self, data: TrainingSet, threads: int, progress: Progress) -> Blocks:
        return lambda: (
            block for _, block in training_blocks(self.features, data, threads, progress)
        )

    def following(self, blocks: Blocks, n_rows: int, options: Options) -> "Accumulator":
        """As `plus` under automatic forgetting, for so many rows that the filters have not seen."""
        accumulator, group = self, self.reservoir.group
        n_early = n_rows - min(max(n_rows // 4, self.n_arrived), _MOST_FOLLOWED_ROWS)
        for block in blocks():
            while len(block.hidden):
                accumulator = accumulator if n_early > 0 else accumulator.refreshed(options)
                drift = accumulator.drift
                assert drift is not None
                count = n_early if n_early > 0 else drift.rows_until_due or n_rows
                part, block = block.split(count * group)
                drift = (
                    drift.skipping(part) if n_early > 0 else drift.following(part, options.threads)
                )
                accumulator = replace(accumulator, drift=drift).plus([part].copy, options, 1)
                n_early -= len(part.hidden) // group
        return accumulator.refreshed(options)

    def refreshed(self, options: Options) -> "Accumulator":
        """With the readouts of `drift` solved anew, if that is due."""
        if self.drift is None or self.drift.rows_until_due or self.statistics.weight == 0:
            return self
        accumulator, threads = self.with_alpha(options), options.threads
        penalty, alpha = self.features.penalty(threads), accumulator.alpha(options.policy)
        assert alpha is not None
        drift = self.drift.refreshed(
            self.statistics, penalty, alpha, options.fit_intercept, threads
        )
        return replace(accumulator, drift=drift)

    def plus(self, blocks: Blocks, options: Options, forgetting: float) -> "Accumulator":
        """Starts again in a higher precision, if alpha turns out too small for this one."""
        added = self._plus(blocks(), forgetting, options.threads)
        statistics, trace = added.statistics, added.statistics.trace
        due = options.policy.stream_check(statistics.precision, trace, self.checked_trace)
        if due is None:
            return added
        alpha, higher = due
        if is_accurate(statistics, self.features.penalty(options.threads), alpha, options.threads):
            return replace(added, checked_trace=trace)
        before = self.statistics.in_precision(higher, options.threads)
        return replace(self, statistics=before).plus(blocks, options, forgetting)

    def _plus(self, blocks: Iterable[HiddenRows], forgetting: float, threads: int) -> "Accumulator":
        statistics, workspace = self.statistics.copy(), Workspace()
        reservoir, n_arrived, group = self.reservoir, self.n_arrived, self.reservoir.group
        drift = self.drift
        for block in blocks:
            hidden, targets, weights, _, waited = block
            drift = drift and drift.summing(block, threads, workspace)
            count = len(hidden) // group
            numbers, n_arrived = n_arrived + np.arange(count), n_arrived + count
            if forgetting < 1:
                decay = forgetting ** (numbers[-1] - numbers).repeat(group)
                weights = decay if weights is None else decay * weights
                statistics.decay(forgetting**count)
                reservoir = reservoir.decayed(forgetting**count)
            statistics.add(HiddenRows(hidden, targets, weights, waited=waited), threads, workspace)
            # Under forgetting, the sample is the latest rows.
            keys = (
                numbers.astype(float) if forgetting < 1 else random_keys(numbers, hidden[::group])
            )
            may_be_seen = numbers[0] <= self.seen_rows.max(initial=-1)
            arrivals = Reservoir(
                hidden=hidden.reshape(count, group, -1),
                targets=targets[::group],
                weights=np.ones(count) if weights is None else weights[::group],
                keys=keys,
                seen=np.isin(numbers, self.seen_rows) if may_be_seen else np.zeros(count, bool),
            )
            reservoir = reservoir.merged(arrivals)
        statistics.check_finite()
        return replace(
            self, statistics=statistics, reservoir=reservoir, n_arrived=n_arrived, drift=drift
        )

    def minus(self, blocks: Blocks, threads: int, *, checks: bool = False) -> "Accumulator":
        """With `checks`, refuses rows so large that their rounding errors would drown the rest."""
        part, reservoir, workspace = self.statistics.emptied(), self.reservoir, Workspace()
        extremes = []
        for block in blocks():
            reservoir = reservoir.without(block, self.statistics.n_rows - part.n_rows, threads)
            part.add(block, threads, workspace)
            extremes.append(self.reservoir.excess_of(block) if checks else np.zeros(2))
        check_removal(part.weight, self.statistics.weight)
        rest = self.statistics.without(part, threads)
        if checks and part.n_rows < self.statistics.n_rows:
            sizes = np.max(extremes, axis=0) / math.sqrt(max(rest.weight, 1e-300))
            if rest.weight == 0 or not survives_removal(rest.precision, *sizes):
                raise ValueError(
                    "These rows, or their weights, are so much larger than the others that adding "
                    "them cost the sums their precision, and removing them cannot bring it back. "
                    "Nothing was removed. Train again without them."
                )
        return replace(self, statistics=rest, reservoir=reservoir)

    def built_from(self, X: Any, threads: int) -> "Accumulator":
        """For features built from a sample X that the rows did not arrive in the order of: finds
        the sample's `seen_rows` in the reservoir."""
        if len(self.seen_rows) == 0:
            return self
        blocks = self.features.blocks(self.features.schema.read(X).take(self.seen_rows), threads)
        hashes = np.concatenate([hash_rows(hidden, threads) for _, hidden in blocks])
        seen = np.isin(hash_rows(self.reservoir.hidden[:, 0], threads), hashes)
        return replace(
            self, reservoir=replace(self.reservoir, seen=seen), seen_rows=np.empty(0, int)
        )

    def check_not_empty(self) -> None:
        if self.statistics.weight == 0:
            raise ValueError("The trainer has no rows with weight. Call update first.")

    def alpha(self, policy: Policy, n_waiting: int = 0) -> float | None:
        """The alpha that needs no search, once so many more rows are in."""
        if not policy.selects_alpha:
            return policy.alphas[0] if policy.alphas else None
        choice = self.choice
        return choice.alpha if choice and choice.serves(self.n_arrived + n_waiting) else None

    def with_alpha(self, options: Options) -> "Accumulator":
        if self.alpha(options.policy) is not None:
            return self
        problem, trace = self._problem(options, self.n_arrived), self.statistics.trace
        hint = self.choice.alpha / trace if self.choice and trace > 0 else None
        alpha = solve(problem, options.policy, hint).best.alpha
        return replace(self, choice=Choice(alpha, self.n_arrived))

    def solve(
        self, options: Options, n_rows: int, assessment: Assessment | None, notes: list[str]
    ) -> Model:
        """`assessment` is from prequential errors, if there are enough."""
        problem, alpha, drift = (
            self._problem(options, n_rows),
            self.alpha(options.policy),
            self.drift,
        )
        path = solve(problem, options.policy if alpha is None else Policy(options.solver, (alpha,)))
        notes = [*self.notes, *notes, *notes_on_classes(self.coding, options)]
        if drift is not None:
            best = replace(path.best, coefficients=lambda: drift.coefficients(options.threads))
            path, notes = replace(path, best=best), [*notes, drift.describe()]
        assessment = assessment or (self.choice.assessment if self.choice else None)
        return make_model(problem, path, options, dict.fromkeys(notes), assessment)

    def _problem(self, options: Options, n_rows: int) -> StatisticsProblem:
        self.check_not_empty()
        unseen_first = np.argsort(self.reservoir.seen, kind="stable")
        weighted = unseen_first[self.reservoir.weights[unseen_first] > 0]
        sample = self.reservoir.take(weighted).with_duplicates_merged()
        if len(weighted) == 0 and self.alpha(options.policy) is None:
            raise ValueError(
                "Every sampled row has been removed, so alpha cannot be chosen. Add rows."
            )
        return StatisticsProblem(
            statistics=self.statistics,
            features=self.features,
            fit_intercept=options.fit_intercept,
            threads=options.threads,
            target_coding=self.coding,
            n_rows=n_rows,
            sample=sample.sampled(),
            n_unseen=int(np.count_nonzero(~sample.seen)),
            is_every_row=len(self.reservoir.keys) == n_rows,
        )


def check_removal(removed: float, present: float) -> None:
    if removed > present * (1 + 1e-9):
        raise ValueError(
            f"These rows weigh {removed:g}, but the trainer holds only {present:g}. "
            "Remove only rows that were added, with the weights that they had."
        )
