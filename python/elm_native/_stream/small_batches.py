"""The part of a Trainer that keeps up with single rows: its backlog, and its caches."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import EVERY_ROW, Array
from .._base.kernels import native
from .._base.limits import thread_count
from .._data.frames import ColumnTable, frame_columns, is_frame
from .._data.rows import Rows, is_stored
from .._data.targets import target_array
from .._data.training_set import TrainingSet
from .._data.weights import read_weights
from .._features import Features
from .._model.calibration import Calibration
from .._model.intervals import Intervals
from .._model.model import Model
from .._readout.equations import equations_of
from .._readout.hidden_rows import HiddenRows
from .._train.training import training_set
from .accumulator import Accumulator
from .backlog import LONGEST_BACKLOG, Backlog, is_small
from .drift import Drift
from .first_rows import rows_to_settle
from .labels import as_stored, stream_task
from .online import FEW_ROWS, OnlineReadout
from .prequential import FEWEST_ERRORS, MOST_ERRORS, STEP, OpenPredictions, ScoredRow
from .raw_rows import RawRows, joined
from .state import TrainerState


class Scored(NamedTuple):
    """A span of the rows that a trainer predicts for."""

    rows: Rows
    span: slice
    hidden: Array  # (rows, neurons)
    scores: Array  # (rows, outputs)


@dataclass
class StateWithBacklog:
    """A state, the small batches that came after it, and the caches of both. Any other change
    replaces the whole object, so an interruption leaves nothing half done."""

    state: TrainerState
    backlog: Backlog = field(default_factory=Backlog)
    # Caches, each with the number of the backlog's batches that it has seen.
    online: tuple[OnlineReadout, int] | None = None
    model: tuple[Model, int] | None = None
    predictions: OpenPredictions = field(default_factory=OpenPredictions)
    # The latest uncertainty, with `n_samples` and `_error_steps()` as they were at that time.
    uncertainty: tuple[Calibration | Intervals, int, int] | None = None
    # The latest small batch: the features, a key made of its inputs, and its (rows, neurons) H.
    latest_hidden: tuple[Features, object, Array] | None = None

    @property
    def n_samples(self) -> int:
        return self.state.n_samples + self.backlog.tally.net_rows

    @property
    def drift(self) -> Drift | None:
        accumulator = self.state.accumulator
        return self.backlog.tally.drift or (accumulator.drift if accumulator else None)

    def answered_by(self, block: HiddenRows, n_added: int) -> list[ScoredRow]:
        """The rows of the block that were predicted. There are none if the batch more than doubles
        the rows, since the errors would then say little about the new model."""
        answered = self.predictions.answered_by(block)
        return answered if n_added <= self.n_samples else []

    def succeeded_by(
        self, state: TrainerState, online: tuple[OnlineReadout, int] | None = None
    ) -> "StateWithBacklog":
        """A new state with an empty backlog. The open predictions carry over."""
        return StateWithBacklog(state, online=online, predictions=self.predictions)


class SmallBatches:
    """The private methods of `Trainer`. Their caller must hold the trainer's lock."""

    _current: StateWithBacklog
    _n_threads: int | None

    def _summed(self) -> TrainerState:
        """Sums the backlog into the state, and returns it with the threads that are allowed now."""
        current, accumulator = self._current, self._current.state.accumulator
        state = current.state.on_threads(thread_count(self._n_threads))
        if not current.backlog.tally.n_blocks or accumulator is None:
            return state
        if added := current.backlog.joined(remove=False):
            accumulator = replace(accumulator, drift=current.drift)
            accumulator = accumulator.plus(lambda: [added], state.options, state.forgetting)
        if removed := current.backlog.joined(remove=True):
            accumulator = accumulator.minus(lambda: [removed], state.options.threads)
        state = replace(
            state.with_errors(current.backlog.answered, current.n_samples),
            accumulator=accumulator,
            n_samples=current.n_samples,
            raw_rows=(*state.raw_rows, joined(raw))
            if (raw := current.backlog.raw)
            else state.raw_rows,
        )
        cached, current.online = current.online, None
        online = (
            (cached[0], 0)
            if cached and cached[0].follow(current.backlog.since(cached[1]))
            else None
        )
        self._current = replace(
            current.succeeded_by(state, online), uncertainty=current.uncertainty
        )
        return state

    def _solvable(self) -> TrainerState:
        """As `_summed`, with provisional features if there are none yet."""
        state = self._summed()
        if state.accumulator is None:
            self._current = self._current.succeeded_by(state := state.with_accumulator())
        return state

    def _model(self) -> Model:
        if (
            self._current.model is None
            or self._current.model[1] != self._current.backlog.tally.n_blocks
        ):
            self._refresh_drift()
            model = self._solvable().solve()
            self._current.model = model, 0
            self._current.uncertainty = (
                model._uncertainty,
                self._current.n_samples,
                self._error_steps(),
            )
        assert self._current.model is not None
        return self._current.model[0]

    def _hidden(self, features: Features, rows: Rows) -> Array:
        """The (rows, neurons) H of a small batch. It is cached, because the rows that are learnt
        are often those that were just predicted."""
        if rows.is_sparse or rows.shape[0] > FEW_ROWS:
            return features.of_few(rows, self._n_threads)
        block, latest = rows.block(EVERY_ROW), self._current.latest_hidden
        key = block.dtype, block.tobytes()
        if latest is None or latest[0] is not features or latest[1] != key:
            latest = self._current.latest_hidden = (
                features,
                key,
                features.of_few(rows, self._n_threads),
            )
        return latest[2]

    def _small_block(self, accumulator: Accumulator, data: TrainingSet, remove: bool) -> HiddenRows:
        weights = None if data.weights is None else data.weights.copy()
        features = accumulator.features
        hidden = self._hidden(features, accumulator.with_own_means(data, 1).rows)
        hashes = data.rows.hashes(1) if accumulator.needs_hashes else None
        targets, inputs = data.targets.block(EVERY_ROW), features.kept_of(data.rows, EVERY_ROW)
        return HiddenRows(hidden, targets, weights, remove, hashes=hashes, inputs=inputs)

    def _small_addition(
        self, accumulator: Accumulator, rows: Rows, y: Any, sample_weight: Any
    ) -> HiddenRows | None:
        """A small batch as a block of H and T, or None if it brings a new class."""
        options, provenance = self._current.state.options, accumulator.features.provenance
        has_means = provenance is not None and provenance.has_means
        if sample_weight is None and not (options.class_weight or has_means):
            targets = accumulator.coding.encode_plain(y, rows.shape[0])
            if targets is not None:
                hashes = rows.hashes(1) if accumulator.needs_hashes else None
                hidden = self._hidden(accumulator.features, rows)
                inputs = accumulator.features.kept_of(rows, EVERY_ROW)
                return HiddenRows(hidden, targets, None, hashes=hashes, inputs=inputs)
        values = target_array(y, rows.shape[0])
        if accumulator.coding.including(values) is not accumulator.coding:
            return None
        weights = read_weights(sample_weight, len(values), allow_all_zero=True)
        data = training_set(rows, accumulator.coding.encode(values), weights, options)
        return self._small_block(accumulator, data, False)

    def _may_defer(self, y: Any) -> bool:
        """Whether the batch with these targets may join the backlog. A full backlog is summed."""
        state = self._current.state
        if state.accumulator is None or state.options.augment is not None or not is_small(y):
            return False
        if state.accumulator.linearisation is not None:
            return False
        if self._current.backlog.tally.n_rows >= LONGEST_BACKLOG:
            self._summed()
        return True

    def _defer_addition(self, X: Any, y: Any, sample_weight: Any) -> bool:
        """Puts the batch in the backlog. Returns False instead if the batch changes more than the
        sums, or could fail when it is summed."""
        if self._current.state.follows_drift:
            self._refresh_drift()
        current, raw = self._current, None
        state, accumulator = current.state, current.state.accumulator
        assert accumulator is not None
        schema = accumulator.features.schema
        if state.raw_rows and schema.names and is_frame(X) and X.shape[1]:
            # The schema and the raw rows both read the columns, and pandas extracts them slowly.
            X = ColumnTable(frame_columns(X, is_mixed=not schema.holds_numbers))
        rows = schema.read(X)
        if (
            state.grows
            and (wider := accumulator.with_late_neurons(rows, state.options)) is not accumulator
        ):
            if wider.statistics is not accumulator.statistics:
                return False
            accumulator, rows = wider, wider.features.schema.read(X)
        if (
            state.raw_rows
            and (raw := self._as_raw_rows(accumulator, X, rows, y, sample_weight)) is None
        ):
            return False
        block = self._small_addition(accumulator, rows, y, sample_weight)
        if block is None or not native.squares_in_range(*block[:3]):
            return False
        if (accumulator := accumulator.taking(rows, block)) is None:
            return False
        drift = current.drift and current.drift.following(block, 1)
        if accumulator is not state.accumulator:
            current.state = replace(state, accumulator=accumulator)
        current.backlog.add(block, raw, current.answered_by(block, len(block.hidden)), drift)
        return True

    def _as_raw_rows(
        self, accumulator: Accumulator, X: Any, rows: Rows, y: Any, sample_weight: Any
    ) -> RawRows | None:
        """The batch as raw rows. None if it may settle the task or make a rebuild due."""
        state, count = self._current.state, rows.shape[0]
        values = as_stored(state.task, target_array(y, count))
        read = accumulator.features.schema, rows, values
        limits = rows_to_settle(state.options, state.task, state.raw_rows, read)
        if self._current.n_samples + count >= min(state.rows_at_next_build, *limits):
            return None
        if stream_task(state.task, y, values) != state.task:
            return None
        weights = read_weights(sample_weight, count, allow_all_zero=True)
        return RawRows.of(X, values, weights).matching(state.raw_rows[0])

    def _errors_on(self, X: Any, y: Any, sample_weight: Any) -> list[ScoredRow]:
        """The prequential errors on a batch that bypasses the backlog. Only the first rows of a
        large batch are looked up."""
        state, predictions = self._current.state, self._current.predictions
        accumulator = state.accumulator
        if not predictions or accumulator is None or is_stored(y):
            return []
        rows = accumulator.features.schema.read(X)
        values = target_array(y, rows.shape[0])
        if accumulator.coding.including(values) is not accumulator.coding:
            return []
        weights = read_weights(sample_weight, len(values), allow_all_zero=True)
        data = training_set(rows, accumulator.coding.encode(values), weights, state.options)
        data = accumulator.screened(data, state.options)[1]
        first = data.take(
            np.arange(min(data.n_rows, 4 * MOST_ERRORS, max(len(predictions), LONGEST_BACKLOG)))
        )
        return self._current.answered_by(self._small_block(accumulator, first, False), data.n_rows)

    def _online_after(
        self, state: TrainerState, X: Any, y: Any, sample_weight: Any
    ) -> tuple[OnlineReadout, int] | None:
        """The online readout, updated with a small batch that bypassed the backlog. None if the
        readout does not apply to the new state."""
        before, after = self._current.state.accumulator, state.accumulator
        cached, self._current.online = self._current.online, None
        if not (cached and before and after and is_small(y)) or state.options.augment:
            return None
        if (
            before.features.neurons is not after.features.neurons
            or before.coding is not after.coding
        ):
            return None
        if after.statistics.n_rows - before.statistics.n_rows != len(y):
            return None  # Some row was left out.
        block = self._small_addition(after, after.features.schema.read(X), y, sample_weight)
        return cached if block and cached[0].follow([block]) else None

    def _refresh_drift(self) -> None:
        """Solves the readouts of automatic forgetting anew, if that is due."""
        drift = self._current.drift
        if self._current.state.follows_drift and (drift is None or not drift.rows_until_due):
            state = self._solvable()
            assert state.accumulator is not None
            fresh = replace(state, accumulator=state.accumulator.refreshed(state.options))
            self._current = replace(self._current, state=fresh)

    def _online(self) -> OnlineReadout | None:
        """The online readout, brought up to date or started anew. None if a full solve serves as
        well, or if the recursion cannot run."""
        current = self._current
        policy, accumulator = current.state.options.policy, current.state.accumulator
        # The cache is taken out while it changes, so that an interruption drops it.
        cached, current.online = current.online, None
        valid_alpha = accumulator and accumulator.alpha(policy, current.backlog.tally.n_rows)
        if cached and valid_alpha and cached[0].follow(current.backlog.since(cached[1])):
            current.online = cached[0], current.backlog.tally.n_blocks
            return cached[0]
        # An automatic alpha is chosen and kept only while small batches wait; otherwise each solve
        # chooses its own. The cache must not decide that, since a loaded copy has none.
        is_following = (cached and valid_alpha) or current.backlog.tally.n_blocks
        if policy.has_zero_alpha or not (policy.fixed_alpha or is_following):
            return None
        state = self._solvable()
        options = state.options
        assert state.accumulator is not None
        state.accumulator.check_not_empty()
        if state.accumulator.linearisation or state.accumulator.features.directions is not None:
            return None
        accumulator = state.accumulator.with_alpha(options)
        no_sample = accumulator.reservoir.take(np.empty(0, int)).sampled()
        penalty = accumulator.features.penalty(options.threads)
        equations = equations_of(
            accumulator.statistics, no_sample, penalty, options.fit_intercept, options.threads
        )
        alpha = accumulator.alpha(policy)
        assert alpha is not None
        fresh = OnlineReadout.of(equations, alpha, options.fit_intercept, state.forgetting)
        online = None if fresh is None else (fresh, 0)
        self._current = replace(
            self._current, state=replace(state, accumulator=accumulator), online=online
        )
        return fresh

    def _accumulator(self) -> Accumulator:
        accumulator = self._current.state.accumulator or self._solvable().accumulator
        assert accumulator is not None
        return accumulator

    def _scored(self, X: Any) -> Iterator[Scored]:
        """The scores are kept, to be compared with their targets if those arrive."""
        readout: Drift | OnlineReadout | None
        if self._current.state.follows_drift:
            self._refresh_drift()
            self._accumulator().check_not_empty()
            readout = self._current.drift
        else:
            readout = self._online()
        solved = None if readout else self._model()._dense_readout
        accumulator = self._accumulator()
        features, threads = accumulator.features, 1
        with features.reading(X) as rows:
            if rows.shape[0] <= FEW_ROWS:
                blocks: Any = [(EVERY_ROW, self._hidden(features, rows))]
            else:
                threads = thread_count(self._n_threads)
                blocks = features.blocks(rows, threads, accumulator.coding.n_outputs)
            for span, hidden in blocks:
                if readout:
                    scores = readout.scores(hidden, threads)
                else:
                    assert solved is not None
                    scores = solved.outputs(hidden, np.float64, threads)
                if accumulator.local is not None:
                    accumulator.local.add_scores(features, rows, span, scores, threads)
                if (span.start or 0) < MOST_ERRORS and accumulator.linearisation is None:
                    self._current.predictions.add(hidden, scores)
                yield Scored(rows, span, hidden, scores)

    def _error_steps(self) -> int:
        """The prequential errors so far in units of `STEP`, or 0 while they are too few to use."""
        current = self._current
        errors = current.state.recent_errors if current.state.has_fresh_errors else None
        count = (errors.count if errors else 0) + current.backlog.tally.n_answered
        return count // STEP if count >= FEWEST_ERRORS else 0

    def _uncertainty(self) -> Calibration | Intervals:
        """The calibration or intervals that `solve` would give, from a cache where that is recent.

        They come from leave-one-out errors until there are enough prequential ones.
        """
        current, steps = self._current, self._error_steps()
        if current.uncertainty is not None:
            cached, n_samples, cached_steps = current.uncertainty
            is_recent = abs(current.n_samples - n_samples) <= min(FEWEST_ERRORS, n_samples // 2)
            if steps == cached_steps and (steps or is_recent):
                return cached
        state = current.state.with_errors(current.backlog.answered, current.n_samples)
        assessment = state.prequential_assessment(self._accumulator(), current.drift)
        if assessment is None:
            return self._model()._uncertainty
        current.uncertainty = assessment.uncertainty, current.n_samples, steps
        return assessment.uncertainty
