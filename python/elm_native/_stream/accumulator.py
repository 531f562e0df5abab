"""A stream once its features are built."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from .._base import rules
from .._base.arrays import EVERY_ROW, Array, Workspace
from .._base.immutable import Immutable
from .._base.progress import SILENT, Progress
from .._data.augment import n_versions
from .._data.rows import Rows
from .._data.targets import Coding, Targets
from .._data.training_set import TrainingSet, row_keys
from .._data.wild_targets import TargetLimits, first_limits, may_have_limits
from .._features import DenseNeurons, Features
from .._model.assessment import Assessment
from .._model.link import Link
from .._model.model import Model
from .._readout.equations import Sample
from .._readout.factor import is_accurate
from .._readout.hidden_rows import HiddenRows, training_blocks
from .._readout.local import LocalFit
from .._readout.loss import SQUARED, Loss, loss_for
from .._readout.memory import ProblemSize, require_fit_memory
from .._readout.precision import Policy, survives_removal
from .._readout.problem import IN_FOLDS, LEAVE_ONE_OUT, HeldOut
from .._readout.solve import solve
from .._readout.sources import StatisticsProblem
from .._readout.statistics import Statistics
from .._train.held_out import fewest_judges
from .._train.make_model import make_model
from .._train.options import Options
from .chosen_alpha import ChosenAlpha
from .drift import Drift
from .far_rows import FarRows, far_rows_of
from .labels import notes_on_classes
from .late_neurons import grown, late_blanks, late_labels
from .linearised import Linearisation
from .reservoir import Reservoir, Sampling, priorities

# Makes the blocks anew on each call, so that they can be read again in a higher precision.
Blocks = Callable[[], Iterable[HiddenRows]]

# The filters of `Drift` work row by row, so they follow only the end of a large batch: a quarter
# of it, or as many rows as came before it if those are more, and never more than this.
_MOST_FOLLOWED_ROWS = 1024
# Removed rows may outweigh the present ones by this share, which allows for rounding.
_WEIGHT_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Accumulator(Immutable):
    """The statistics of every row so far, and a sample of those rows."""

    features: Features
    coding: Coding
    statistics: Statistics
    reservoir: Reservoir
    notes: tuple[str, ...] = ()
    n_arrived: int = 0  # The rows that were ever added. Removals do not lower it.
    checked_trace: float = 0.0  # The trace of H'H when its accuracy was last checked.
    chosen_alpha: ChosenAlpha | None = None
    drift: Drift | None = None
    merges_copies: bool = False  # Whether equal rows are copies, and do not recur by nature.
    limits: TargetLimits | None = None  # Of a regression under the automatic layer.
    far_rows: FarRows | None = None
    # Local neurons stay as they were fitted, and their scores are added to those of the readout.
    local: LocalFit | None = None
    seen_once: Array | None = None  # Hashes of the latest unknown categories that came only once.
    linearisation: Linearisation | None = None  # None under the squared loss.

    def _is_consistent(self) -> bool:
        widths = {self.features.width, self.statistics.n_hidden, self.reservoir.hidden.shape[2]}
        outputs = {
            self.coding.n_outputs,
            self.statistics.n_outputs,
            self.reservoir.targets.shape[1],
        }
        return len(widths) == len(outputs) == 1 and 0 <= self.n_arrived < 2**62

    @property
    def loss(self) -> Loss:
        return loss_for(self.linearisation.loss, self.coding) if self.linearisation else SQUARED

    @cached_property
    def link(self) -> Link:
        return Link.of(self.loss, self.features)

    @classmethod
    def empty(cls, features: Features, coding: Coding, options: Options) -> "Accumulator":
        width, n_outputs, policy = features.width, coding.n_outputs, options.policy
        size = ProblemSize(0, width, n_outputs)
        require_fit_memory(size, policy.first_solver, stream=True)
        statistics = Statistics.empty(width, n_outputs, policy.stream_precision(features.dtype))
        reservoir = Reservoir.empty(n_versions(options.augment), features, n_outputs)
        return cls(features, coding, statistics, reservoir)

    def emptied(self, options: Options) -> "Accumulator":
        """An accumulator on the same features and classes, without any rows."""
        empty, drift = Accumulator.empty(self.features, self.coding, options), self.drift
        drift = drift and Drift.empty(self.features.width, self.coding.n_outputs, drift.reserve)
        limits = self.limits and self.limits.without_rows()
        return replace(
            empty,
            notes=self.notes,
            drift=drift,
            merges_copies=self.merges_copies,
            limits=limits,
            local=self.local,
            linearisation=self.linearisation,
        )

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

    def with_late_neurons(self, rows: Rows, options: Options) -> "Accumulator":
        """With neurons for the late categories, columns and blanks of these rows."""
        blanks = late_blanks(self.features, rows)
        if not (rows.unseen or blanks or len(self.features.ignored_columns)):
            return self
        labels, seen_once = late_labels(self.features, rows, self.seen_once)
        accumulator = self if seen_once is self.seen_once else replace(self, seen_once=seen_once)
        alpha = options.policy.fixed_alpha or (self.chosen_alpha.alpha if self.chosen_alpha else 1)
        if (growth := grown(self.features, rows, labels, blanks, alpha)) is None:
            return accumulator
        if growth[0].width == self.features.width:
            return replace(accumulator, features=growth[0])
        return accumulator._widened(*growth, self.coding, np.arange(self.coding.n_outputs))

    def screened(self, data: TrainingSet, options: Options) -> tuple["Accumulator", TrainingSet]:
        """The batch without its rows of wild targets or far inputs, and the accumulator with limits
        and a domain that take in the other rows."""
        features, limits, far_rows = self.features, self.limits, self.far_rows
        if limits is None and features.domain and may_have_limits(self.coding):
            limits = first_limits(self.reservoir.targets, data)
        if limits is not None:
            limits, data = limits.screened(data, self.n_arrived)
        if features.domain is not None:
            far_rows, data = (far_rows or FarRows.none()).screened(features, data, self.n_arrived)
            features = features.covering(replace(data, is_stream=True), options.threads)
        return replace(self, features=features, limits=limits, far_rows=far_rows), data

    def taking(self, rows: Rows, block: HiddenRows) -> "Accumulator | None":
        """As `screened`, for a small batch. None if some row may have to be left out."""
        features, domain = self.features, self.features.domain
        if domain is None and self.limits is None:
            return self
        if self.limits is None:
            if may_have_limits(self.coding):
                return None
        elif not self.limits.are_usual(block.targets):
            return None
        if domain is None:
            return self
        data = TrainingSet(rows, Targets(self.coding, block.targets), block.weights, is_stream=True)
        if (wider := features.covering(data, 1)) is features:
            return self
        return None if len(far_rows_of(features, data)[0]) else replace(self, features=wider)

    def _widened(
        self, features: Features, neurons: Array, coding: Coding, outputs: Array
    ) -> "Accumulator":
        """With more neurons or outputs. The present ones go to `neurons` and `outputs`."""
        places, chosen = (neurons, outputs, (features.width, coding.n_outputs)), self.chosen_alpha
        if chosen and chosen.assessment:
            chosen = replace(chosen, assessment=chosen.assessment.widened(neurons, features.width))
        statistics, level = self.statistics.widened(*places), -math.log(self.n_arrived + 1)
        if self.linearisation is not None:
            # A score of zero would make a new class as likely as the others in the earlier rows.
            statistics.mean[features.width + np.delete(np.arange(coding.n_outputs), outputs)] = (
                level
            )
            if chosen and self.coding.n_outputs == 2 < coding.n_outputs:
                # The loss of two classes is halved, and that of more is not.
                statistics, chosen = statistics.copy(), replace(chosen, alpha=2 * chosen.alpha)
                statistics.decay(2)
        return replace(
            self,
            features=features,
            coding=coding,
            statistics=statistics,
            linearisation=self.linearisation and self.linearisation.widened(*places, level),
            reservoir=self.reservoir.widened(*places).with_inputs_of(features),
            chosen_alpha=chosen,
            drift=self.drift and self.drift.widened(*places),
            local=self.local and self.local.with_outputs(outputs, coding.n_outputs),
        )

    @property
    def needs_hashes(self) -> bool:
        """Whether its rows must be recognised, as copies or as rows that built the neurons."""
        return self.merges_copies or self.features.provenance is not None

    def with_own_means(self, data: TrainingSet, threads: int) -> TrainingSet:
        provenance = self.features.provenance
        return data if provenance is None else provenance.with_own_means(data, threads)

    def blocks_of(self, data: TrainingSet, threads: int, progress: Progress) -> Blocks:
        given = self.features, self.with_own_means(data, threads), threads, progress
        blocks = partial(training_blocks, *given, hashed=self.needs_hashes, with_inputs=True)
        return lambda: (block for _, block in blocks())

    def plus_with_drift(self, blocks: Blocks, n_rows: int, options: Options) -> "Accumulator":
        """As `plus`, under automatic forgetting. The blocks hold `n_rows` rows in all.

        The blocks are cut wherever the readouts of `drift` are due to be solved anew.
        """
        accumulator, versions = self, self.reservoir.n_versions
        n_to_skip = n_rows - min(max(n_rows // 4, self.n_arrived), _MOST_FOLLOWED_ROWS)
        for block in blocks():
            while len(block.hidden):
                accumulator = accumulator if n_to_skip > 0 else accumulator.refreshed(options)
                drift = accumulator.drift
                assert drift is not None
                count = n_to_skip if n_to_skip > 0 else drift.rows_until_due or n_rows
                part, block = block.split(count * versions)
                drift = (
                    drift.skipping(part)
                    if n_to_skip > 0
                    else drift.following(part, options.threads)
                )
                accumulator = replace(accumulator, drift=drift).plus([part].copy, options, 1)
                n_to_skip -= len(part.hidden) // versions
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
        """Adds the blocks. If alpha turns out too small for the precision of the sums, it reads
        them again in a higher one."""
        if self.linearisation is not None and self.linearisation.follows:
            return self._plus_reweighted(blocks, options)
        added = self._plus(blocks(), forgetting, options.threads)
        statistics, trace = added.statistics, added.statistics.trace
        check = options.policy.stream_check(statistics.precision, trace, self.checked_trace)
        if check is None:
            return added
        alpha, higher = check
        if is_accurate(statistics, self.features.penalty(options.threads), alpha, options.threads):
            return replace(added, checked_trace=trace)
        before = self.statistics.in_precision(higher, options.threads)
        return replace(self, statistics=before).plus(blocks, options, forgetting)

    def _plus_reweighted(self, blocks: Blocks, options: Options) -> "Accumulator":
        """Moves the point of linearisation for as long as the solution lies far from it."""
        rule, threads, point = rules.Reweighting, options.threads, self.linearisation
        assert point is not None
        some, start = next(iter(blocks())).hidden[: rules.HeldOut.CALIBRATION_ROWS].copy(), self
        policy = Policy(options.solver, (self.alpha(options.policy) or 0,))
        for _ in range(rule.MOST_UPDATES):
            added = start._plus(blocks(), 1, threads)
            best = solve(added._problem(options, added.n_arrived), policy).best
            aim = DenseNeurons(*best.coefficients(), "identity")
            has_sample = len(self.reservoir.weights) >= rules.Novelty.FEWEST_STREAMED_ROWS
            sample = (
                self.reservoir if has_sample else point.as_earlier(added.reservoir, self.coding)
            )
            assert start.linearisation is not None
            moved = start.linearisation.towards(aim, np.concatenate([some, sample.hidden[:, 0]]))
            if moved is None or not sample.weights.any():
                break
            sums = self.statistics.copy()
            sums.add(
                point.corrections(moved, sample, sums.weight, self.coding), threads, Workspace()
            )
            start = replace(
                self, statistics=replace(sums, n_rows=self.statistics.n_rows), linearisation=moved
            )
        return added

    def _plus(self, blocks: Iterable[HiddenRows], forgetting: float, threads: int) -> "Accumulator":
        statistics, workspace = self.statistics.copy(), Workspace()
        reservoir, n_arrived, versions = self.reservoir, self.n_arrived, self.reservoir.n_versions
        drift, sampling = self.drift, self.sampling if forgetting == 1 else Sampling(False, False)
        for block in blocks:
            hidden, targets, weights, _, waited, *_ = block
            drift = drift and drift.summing(block, threads, workspace)
            count = len(hidden) // versions
            numbers, n_arrived = n_arrived + np.arange(count), n_arrived + count
            if forgetting < 1:
                decay = forgetting ** (numbers[-1] - numbers).repeat(versions)
                weights = decay if weights is None else decay * weights
                statistics.decay(forgetting**count)
                reservoir = reservoir.decayed(forgetting**count)
            rows = HiddenRows(hidden, targets, weights, waited=waited)
            if self.linearisation is not None:
                rows = self.linearisation.rows(rows, self.coding, threads)
            statistics.add(rows, threads, workspace)
            arrivals = self._arrivals(block._replace(weights=weights), numbers, forgetting < 1)
            reservoir = reservoir.merged(arrivals, sampling)
        statistics.check_finite()
        return replace(
            self, statistics=statistics, reservoir=reservoir, n_arrived=n_arrived, drift=drift
        )

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.coding.task == "classification", self.merges_copies)

    def _arrivals(self, block: HiddenRows, numbers: Array, forgets: bool) -> Reservoir:
        """A block as candidates for the reservoir, with their (rows,) `numbers` in the stream."""
        versions, count, provenance = (
            self.reservoir.n_versions,
            len(numbers),
            self.features.provenance,
        )
        hidden, targets = block.hidden.reshape(count, versions, -1), block.targets[::versions]
        keys, seen = None, np.zeros(count, bool)
        if block.hashes is not None:
            values = targets.argmax(axis=1) if self.sampling.by_class else targets
            keys = row_keys(block.hashes[::versions], self.coding.hashes(values))
            seen = provenance.built_neurons(keys) if provenance else seen
        if forgets:
            ranks = numbers.astype(float)  # The sample is the latest rows.
        else:
            ranks = priorities(numbers, hidden[:, 0], keys if self.merges_copies else None, seen)
        weights = np.ones(count) if block.weights is None else block.weights[::versions]
        assert block.inputs is not None
        return Reservoir(hidden, targets, weights, ranks, seen, block.inputs[::versions])

    def with_sample_of(self, data: TrainingSet, threads: int) -> "Accumulator":
        """Fills the reservoir from these rows, which the statistics hold already."""
        keys, provenance = data.keys(EVERY_ROW, threads), self.features.provenance
        seen = provenance.built_neurons(keys) if provenance else np.zeros(len(keys), bool)
        numbers, nothing = np.arange(data.n_rows), np.empty((data.n_rows, 0))
        ranks = priorities(numbers, nothing, keys if self.merges_copies else None, seen)
        labels = data.targets.values if self.sampling.by_class else None
        rows = data.weighted_rows
        rows = rows[self.reservoir.best(ranks[rows], None if labels is None else labels[rows])]
        reservoir = self.reservoir
        given = self.features, data, threads, SILENT, rows
        for span, block in training_blocks(*given, hashed=True, with_inputs=True):
            arrivals = replace(
                self._arrivals(block, rows[span], False), priorities=ranks[rows[span]]
            )
            reservoir = reservoir.merged(arrivals, self.sampling)
        return replace(self, reservoir=reservoir)

    def minus(self, blocks: Blocks, threads: int, *, checks: bool = False) -> "Accumulator":
        """Subtracts the blocks. With `checks`, it refuses rows so large that the rounding errors of
        their sums would swamp the remaining rows."""
        removed, reservoir, workspace = self.statistics.emptied(), self.reservoir, Workspace()
        extremes = []
        for block in blocks():
            reservoir = reservoir.without(block, self.statistics.n_rows - removed.n_rows, threads)
            removed.add(block, threads, workspace)
            extremes.append(self.reservoir.excess_of(block) if checks else np.zeros(2))
        check_removal(removed.weight, self.statistics.weight)
        rest = self.statistics.without(removed, threads)
        if checks and removed.n_rows < self.statistics.n_rows:
            sizes = np.max(extremes, axis=0) / math.sqrt(max(rest.weight, 1e-300))
            if rest.weight == 0 or not survives_removal(rest.precision, *sizes):
                raise ValueError(
                    "These rows, or their weights, are so much larger than the others that adding "
                    "them cost the sums their precision, and removing them cannot bring it back. "
                    "Nothing was removed. Train again without them."
                )
        return replace(self, statistics=rest, reservoir=reservoir)

    def merged(self, other: "Accumulator", first_row: int, threads: int) -> "Accumulator":
        """With the rows of one on the same neurons and classes, which count from `first_row`."""
        features, domain, limits = self.features, other.features.domain, other.limits
        if features.domain and domain:
            features = replace(features, domain=features.domain.merged(domain))
        far_rows = self.far_rows or FarRows.none()
        return replace(
            self,
            features=features,
            far_rows=far_rows.merged(other.far_rows or FarRows.none(), first_row),
            statistics=self.statistics.merged(other.statistics, threads),
            reservoir=self.reservoir.merged(other.reservoir, self.sampling),
            limits=self.limits.merged(limits, first_row) if self.limits and limits else self.limits,
        )

    def check_not_empty(self) -> None:
        if self.statistics.weight == 0:
            raise ValueError("The trainer has no rows with weight. Call update first.")

    def alpha(self, policy: Policy, n_waiting: int = 0) -> float | None:
        """The fixed or chosen alpha, or None if a search is due. `n_waiting` counts the rows that
        are not yet summed."""
        if self.linearisation is not None and self.chosen_alpha is not None:
            return self.chosen_alpha.alpha
        if not policy.selects_alpha:
            return policy.alphas[0] if policy.alphas else None
        chosen = self.chosen_alpha
        return chosen.alpha if chosen and chosen.serves(self.n_arrived + n_waiting) else None

    def with_alpha(self, options: Options) -> "Accumulator":
        """Searches for alpha if that is due, and keeps the result."""
        if self.alpha(options.policy) is not None:
            return self
        problem, trace = self._problem(options, self.n_arrived), self.statistics.trace
        hint = self.chosen_alpha.alpha / trace if self.chosen_alpha and trace > 0 else None
        alpha = solve(problem, options.policy, hint).best.alpha
        return replace(self, chosen_alpha=ChosenAlpha(alpha, self.n_arrived))

    def solve(
        self, options: Options, n_rows: int, assessment: Assessment | None, notes: list[str]
    ) -> Model:
        """The model of the sums. `assessment` is from prequential errors, if there are enough."""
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
        notes += [note for each in (self.limits, self.far_rows) if each for note in each.notes()]
        chosen, has_sample = (
            self.chosen_alpha,
            len(problem.inputs) >= rules.Novelty.FEWEST_STREAMED_ROWS,
        )
        chosen = chosen if chosen and (self._keeps_estimate or not has_sample) else None
        if not assessment and chosen and self._keeps_estimate and self._has_grown:
            notes.append("the estimated error is that of the first fit; later rows may differ")
        assessment = assessment or (chosen.assessment if chosen else None)
        model = make_model(
            replace(path, local=self.local), options, dict.fromkeys(notes), assessment
        )
        if chosen and chosen.profile and not has_sample:
            return replace(model, _profile=chosen.profile)
        return model

    @property
    def _has_grown(self) -> bool:
        chosen = self.chosen_alpha
        return chosen is None or self.n_arrived > (1 + rules.Stream.GROWTH) * chosen.n_rows

    @property
    def _keeps_estimate(self) -> bool:
        """Whether that of the first fit is better than any that the sample could give."""
        chosen = self.chosen_alpha
        if chosen is None or chosen.assessment is None or not chosen.is_final:
            return False
        is_independent = chosen.assessment.validation in (LEAVE_ONE_OUT, IN_FOLDS)
        return not (is_independent and self.local is None and self._has_grown)

    def _problem(self, options: Options, n_rows: int) -> StatisticsProblem:
        self.check_not_empty()
        unseen_first = np.argsort(self.reservoir.seen, kind="stable")
        weighted = self.reservoir.take(unseen_first[self.reservoir.weights[unseen_first] > 0])
        sample = weighted.with_duplicates_merged().judges(fewest_judges(self.features.provenance))
        rows, judges = sample.sampled(), None
        if self.linearisation is not None:
            # These sums do not know the shares of the classes, so the sample must be a plain one.
            sample = sample.take(np.argsort(-sample.priorities)[: sample.capacity])
            rows, judges = sample.sampled(), HeldOut(sample.targets, sample.weights, False)
            block = HiddenRows(rows.hidden, rows.targets, rows.weights.repeat(sample.n_versions))
            hidden, aims, weights, *_ = self.linearisation.rows(block, self.coding, options.threads)
            assert weights is not None
            rows = Sample(hidden, aims, weights[:: sample.n_versions])
        elif len(sample.weights) == 0 and self.alpha(options.policy) is None:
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
            sample=rows,
            is_every_row=np.count_nonzero(~self.reservoir.seen) == n_rows,
            inputs=weighted.inputs[~np.isinf(weighted.inputs).any(axis=1)],
            loss=self.loss,
            judges=judges,
        )


def check_removal(removed: float, present: float) -> None:
    if removed > present * (1 + _WEIGHT_TOLERANCE):
        raise ValueError(
            f"These rows weigh {removed:g}, but the trainer holds only {present:g}. "
            "Remove only rows that were added, with the weights that they had."
        )
