"""The part of a Trainer that keeps up with single rows: its backlog, and its caches."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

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
from .._train.driver import training_set
from .accumulator import Accumulator
from .backlog import LONGEST_BACKLOG, Backlog, is_small
from .drift import Drift
from .early import rows_to_hold
from .held import HeldRows, joined
from .labels import as_stored, stream_task
from .online import FEW_ROWS, OnlineReadout
from .record import FEWEST_ERRORS, MOST_ERRORS, STEP, Answered, Predictions
from .state import State


@dataclass
class Now:
    """A state, and the small batches that came after it. Any other change replaces the whole, so
    an interruption leaves nothing half done."""

    state: State
    backlog: Backlog = field(default_factory=Backlog)
    # Caches, each with the number of the backlog's batches that it has seen.
    online: tuple[OnlineReadout, int] | None = None
    model: tuple[Model, int] | None = None
    predictions: Predictions = field(default_factory=Predictions)
    # The latest uncertainty, with the numbers of rows and of steps of the record at that time.
    uncertainty: tuple[Calibration | Intervals, int, int] | None = None
    # The latest few rows: the features, their inputs, and their H.
    latest_hidden: tuple[Features, object, Array] | None = None

    @property
    def n_samples(self) -> int:
        return self.state.n_samples + self.backlog.tally.net_rows

    @property
    def drift(self) -> Drift | None:
        accumulator = self.state.accumulator
        return self.backlog.tally.drift or (accumulator.drift if accumulator else None)

    def answered_by(self, block: HiddenRows, n_added: int) -> list[Answered]:
        """Errors say little of a model that has since more than doubled its rows."""
        answered = self.predictions.answered_by(block)
        return answered if n_added <= self.n_samples else []

    def then(self, state: State, online: tuple[OnlineReadout, int] | None = None) -> "Now":
        return Now(state, online=online, predictions=self.predictions)


class Live:
    """The caller holds the trainer's lock."""

    _now: Now
    _n_threads: int | None

    def _summed(self) -> State:
        """With the backlog summed in, and on the threads that are allowed now."""
        now, accumulator = self._now, self._now.state.accumulator
        state = now.state.on_threads(thread_count(self._n_threads))
        if not now.backlog.tally.n_blocks or accumulator is None:
            return state
        if added := now.backlog.joined(remove=False):
            accumulator = replace(accumulator, drift=now.drift)
            accumulator = accumulator.plus(lambda: [added], state.options, state.forgetting)
        if removed := now.backlog.joined(remove=True):
            accumulator = accumulator.minus(lambda: [removed], state.options.threads)
        state = replace(
            state.recording(now.backlog.answered, now.n_samples),
            accumulator=accumulator,
            n_samples=now.n_samples,
            held=(*state.held, joined(raw)) if (raw := now.backlog.raw) else state.held,
        )
        cached, now.online = now.online, None
        online = (
            (cached[0], 0) if cached and cached[0].follow(now.backlog.since(cached[1])) else None
        )
        self._now = replace(now.then(state, online), uncertainty=now.uncertainty)
        return state

    def _solvable(self) -> State:
        """As `_summed`, with provisional features if there are none yet."""
        state = self._summed()
        if state.accumulator is None:
            self._now = self._now.then(state := state.with_accumulator())
        return state

    def _model(self) -> Model:
        if self._now.model is None or self._now.model[1] != self._now.backlog.tally.n_blocks:
            self._refresh()
            model = self._solvable().solve()
            self._now.model = model, 0
            self._now.uncertainty = model._uncertainty, self._now.n_samples, self._steps()
        assert self._now.model is not None
        return self._now.model[0]

    def _hidden(self, features: Features, rows: Rows) -> Array:
        """H of a small batch. The rows that are learnt are often those just predicted."""
        if rows.is_sparse or rows.shape[0] > FEW_ROWS:
            return features.of_few(rows, self._n_threads)
        block, latest = rows.block(EVERY_ROW), self._now.latest_hidden
        key = block.dtype, block.tobytes()
        if latest is None or latest[0] is not features or latest[1] != key:
            latest = self._now.latest_hidden = features, key, features.of_few(rows, self._n_threads)
        return latest[2]

    def _small_block(self, accumulator: Accumulator, data: TrainingSet, remove: bool) -> HiddenRows:
        weights = None if data.weights is None else data.weights.copy()
        hidden = self._hidden(accumulator.features, data.rows)
        return HiddenRows(hidden, data.targets.block(EVERY_ROW), weights, remove)

    def _small_addition(
        self, accumulator: Accumulator, rows: Rows, y: Any, sample_weight: Any
    ) -> HiddenRows | None:
        """None if it brings a new class."""
        options = self._now.state.options
        if sample_weight is None and not options.class_weight:
            targets = accumulator.coding.encode_plain(y, rows.shape[0])
            if targets is not None:
                return HiddenRows(self._hidden(accumulator.features, rows), targets, None)
        values = target_array(y, rows.shape[0])
        if accumulator.coding.including(values) is not accumulator.coding:
            return None
        weights = read_weights(sample_weight, len(values), allow_all_zero=True)
        data = training_set(rows, accumulator.coding.encode(values), weights, options)
        return self._small_block(accumulator, data, False)

    def _may_wait(self, y: Any) -> bool:
        state = self._now.state
        if state.accumulator is None or state.options.augment is not None or not is_small(y):
            return False
        if self._now.backlog.tally.n_rows >= LONGEST_BACKLOG:
            self._summed()
        return True

    def _defer_addition(self, X: Any, y: Any, sample_weight: Any) -> bool:
        """False for a batch that changes more than the sums, or could fail when it is summed."""
        if self._now.state.follows_drift:
            self._refresh()
        now, raw = self._now, None
        state, accumulator = now.state, now.state.accumulator
        assert accumulator is not None
        schema = accumulator.features.schema
        if state.held and schema.names and is_frame(X) and X.shape[1]:
            # Both the schema and the held rows read it, and pandas is slow to give up columns.
            X = ColumnTable(frame_columns(X, is_mixed=not schema.holds_numbers))
        rows = schema.read(X)
        if state.grows and (wider := accumulator.learning(rows, state.options)) is not accumulator:
            if wider.statistics is not accumulator.statistics:
                return False
            accumulator, rows = wider, wider.features.schema.read(X)
        if state.held and (raw := self._raw(accumulator, X, rows, y, sample_weight)) is None:
            return False
        block = self._small_addition(accumulator, rows, y, sample_weight)
        if block is None or not native.squares_in_range(*block[:3]):
            return False
        drift = now.drift and now.drift.following(block, 1)
        if accumulator is not state.accumulator:
            now.state = replace(state, accumulator=accumulator)
        now.backlog.add(block, raw, now.answered_by(block, len(block.hidden)), drift)
        return True

    def _raw(
        self, accumulator: Accumulator, X: Any, rows: Rows, y: Any, sample_weight: Any
    ) -> HeldRows | None:
        """The batch as it is held. None if the features may be due to be built anew."""
        state, count = self._now.state, rows.shape[0]
        values = as_stored(state.task, target_array(y, count))
        read = accumulator.features.schema, rows, values
        limits = rows_to_hold(state.options, state.task, state.held, read)
        if self._now.n_samples + count >= min(state.rows_at_next_build, *limits):
            return None
        if stream_task(state.task, y, values) != state.task:
            return None
        weights = read_weights(sample_weight, count, allow_all_zero=True)
        return HeldRows.of(X, values, weights).matching(state.held[0])

    def _answered(self, X: Any, y: Any, sample_weight: Any) -> list[Answered]:
        """The errors on a batch that was added without waiting. Of a large one, its first rows'."""
        state, predictions = self._now.state, self._now.predictions
        accumulator = state.accumulator
        if not predictions or accumulator is None or is_stored(y):
            return []
        rows = accumulator.features.schema.read(X)
        values = target_array(y, rows.shape[0])
        if accumulator.coding.including(values) is not accumulator.coding:
            return []
        weights = read_weights(sample_weight, len(values), allow_all_zero=True)
        data = training_set(rows, accumulator.coding.encode(values), weights, state.options)
        first = data.take(
            np.arange(min(data.n_rows, 4 * MOST_ERRORS, max(len(predictions), LONGEST_BACKLOG)))
        )
        return self._now.answered_by(self._small_block(accumulator, first, False), data.n_rows)

    def _followed(
        self, state: State, X: Any, y: Any, sample_weight: Any
    ) -> tuple[OnlineReadout, int] | None:
        """The online readout after a small batch that did not wait, if it still applies."""
        before, after = self._now.state.accumulator, state.accumulator
        cached, self._now.online = self._now.online, None
        if not (cached and before and after and is_small(y)) or state.options.augment:
            return None
        if before.features is not after.features or before.coding is not after.coding:
            return None
        block = self._small_addition(after, after.features.schema.read(X), y, sample_weight)
        return cached if block and cached[0].follow([block]) else None

    def _refresh(self) -> None:
        """Solves the readouts of automatic forgetting anew, if that is due."""
        drift = self._now.drift
        if self._now.state.follows_drift and (drift is None or not drift.rows_until_due):
            state = self._solvable()
            assert state.accumulator is not None
            fresh = replace(state, accumulator=state.accumulator.refreshed(state.options))
            self._now = replace(self._now, state=fresh)

    def _online(self) -> OnlineReadout | None:
        """None where solving serves as well, or the recursion cannot run."""
        now = self._now
        policy, accumulator = now.state.options.policy, now.state.accumulator
        cached, now.online = now.online, None  # Absent while it changes.
        is_current = accumulator and accumulator.alpha(policy, now.backlog.tally.n_rows)
        if cached and is_current and cached[0].follow(now.backlog.since(cached[1])):
            now.online = cached[0], now.backlog.tally.n_blocks
            return cached[0]
        # Until single rows come, an automatic alpha is chosen anew for each state.
        is_following = cached or now.backlog.tally.n_blocks
        if policy.has_zero_alpha or not (policy.fixed_alpha or is_following):
            return None
        state = self._solvable()
        options = state.options
        assert state.accumulator is not None
        state.accumulator.check_not_empty()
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
        self._now = replace(self._now, state=replace(state, accumulator=accumulator), online=online)
        return fresh

    def _accumulator(self) -> Accumulator:
        accumulator = self._now.state.accumulator or self._solvable().accumulator
        assert accumulator is not None
        return accumulator

    def _scored(self, X: Any) -> Iterator[tuple[Array, Array]]:
        """Blocks of H and of their scores, which wait for their targets from now on."""
        readout: Drift | OnlineReadout | None
        if self._now.state.follows_drift:
            self._refresh()
            self._accumulator().check_not_empty()
            readout = self._now.drift
        else:
            readout = self._online()
        solved = None if readout else self._model()._readout
        accumulator = self._accumulator()
        features, threads = accumulator.features, 1
        rows = features.schema.read_new(X)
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
            if (span.start or 0) < MOST_ERRORS:
                self._now.predictions.add(hidden, scores)
            yield hidden, scores

    def _steps(self) -> int:
        """How many steps the record of prequential errors has made."""
        now = self._now
        record = now.state.record if now.state.has_fresh_record else None
        count = (record.count if record else 0) + now.backlog.tally.n_answered
        return count // STEP if count >= FEWEST_ERRORS else 0

    def _uncertainty(self) -> Calibration | Intervals:
        """As that of `solve`. One from leave-one-out errors serves until the record can."""
        now, steps = self._now, self._steps()
        if now.uncertainty is not None:
            known, n_samples, known_steps = now.uncertainty
            is_recent = abs(now.n_samples - n_samples) <= min(FEWEST_ERRORS, n_samples // 2)
            if steps == known_steps and (steps or is_recent):
                return known
        state = now.state.recording(now.backlog.answered, now.n_samples)
        found = state.prequential(self._accumulator(), now.drift)
        if found is None:
            return self._model()._uncertainty
        now.uncertainty = found.uncertainty, now.n_samples, steps
        return found.uncertainty
