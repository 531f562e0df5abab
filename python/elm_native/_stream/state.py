"""All that a Trainer knows, and how each call changes it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base import rules
from .._base.arrays import Array, spans
from .._base.immutable import Immutable, are_equal
from .._base.progress import SILENT, Progress
from .._data.learn_schema import learn_schema
from .._data.rows import Rows, RowWindow, is_stored
from .._data.schema import Schema
from .._data.targets import Coding, target_array
from .._data.training_set import TrainingSet
from .._data.weights import read_weights
from .._features import Features
from .._model.assessment import Assessment
from .._model.model import Model
from .._train.options import Options
from .._train.training import training_set
from .accumulator import Accumulator
from .chosen_alpha import ChosenAlpha
from .drift import Drift
from .first_rows import (
    check_text_columns,
    first_look,
    most_sampled_rows,
    rows_to_settle,
    usable_rows,
)
from .labels import as_stored, check_inferred_classes, first_coding, stream_task
from .late_neurons import notes_on_ignored
from .prequential import RecentErrors, ScoredRow
from .raw_rows import RawRows, joined
from .start import BuildingRows, empty_accumulator, read_building_rows

# The targets and weights of a batch on disk are read this many rows at a time.
_STORED_ROWS = 2**20


@dataclass(frozen=True, eq=False)
class TrainerState(Immutable):
    """An immutable value, which each call replaces. docs/trainer.md has the states on one page.

    `raw_rows` are kept until there are enough to build the features for good. Meanwhile the
    accumulator is provisional, or not yet made, and its features come from the first
    `n_building_rows` of them.
    """

    options: Options
    task: str
    forgetting: float = 1.0
    n_samples: int = 0
    accumulator: Accumulator | None = None
    raw_rows: tuple[RawRows, ...] = ()
    n_building_rows: int = 0
    declared_classes: Array | None = None
    follows_drift: bool = False  # Whether forgetting is automatic.
    grows: bool = False  # Whether late categories and columns get neurons.
    recent_errors: RecentErrors | None = None
    n_recorded: int = 0  # The value of `n_samples` when `recent_errors` last grew.
    # The alpha of a batch fit that this state resumes from its raw rows.
    chosen_alpha: ChosenAlpha | None = None

    def _is_consistent(self) -> bool:
        has_building_rows = (
            0 < self.n_building_rows <= len(self.raw_rows[0]) if self.raw_rows else True
        )
        return 0 < self.forgetting <= 1 and has_building_rows

    @classmethod
    def new(cls, options: Options, task: str, forgetting: float | str = 1.0) -> "TrainerState":
        follows_drift = isinstance(forgetting, str)
        if follows_drift and options.policy.has_zero_alpha:
            raise ValueError("forgetting='auto' needs an alpha above zero.")
        if follows_drift and (
            options.monotone or getattr(options.hidden, "directions", None) is not None
        ):
            raise ValueError("forgetting='auto' cannot keep a column monotone. Pass a number.")
        return cls(
            options.for_stream(),
            task,
            1.0 if isinstance(forgetting, str) else forgetting,
            follows_drift=follows_drift,
            grows=not isinstance(options.hidden, Features),
        )

    @classmethod
    def from_sample(cls, options: Options, coding: Coding, sample: BuildingRows) -> "TrainerState":
        """A state without rows, whose features are built from a sample of the rows to come."""
        state = cls(options.for_stream(), coding.task)
        return replace(state, accumulator=state._empty_accumulator(sample, coding))

    @property
    def forgets(self) -> bool:
        return self.follows_drift or self.forgetting < 1

    @property
    def is_settled(self) -> bool:
        """Whether the features are built for good."""
        return self.accumulator is not None and not self.raw_rows

    @property
    def rows_at_next_build(self) -> int:
        """The number of rows at which provisional features are built anew."""
        if self.options.hidden is not None:
            return 2 * self.n_building_rows
        rule, count = rules.Stream, self.n_building_rows
        return count + min(count, max(int(rule.GROWTH * count), rule.FEWEST_NEW_ROWS))

    @property
    def is_new(self) -> bool:
        return self.accumulator is None and not self.raw_rows

    def left_out_rows(self) -> Array:
        """The numbers of the latest rows whose targets were wild."""
        if self.accumulator is not None:
            limits = self.accumulator.limits
        elif self.raw_rows and self.task == "regression" and self.options.is_automatic:
            raw = joined(self.raw_rows)
            rows = BuildingRows(raw.X, raw.y, raw.weights)
            limits = read_building_rows(rows, self._coding(raw.y), self.options).limits
        else:
            limits = None
        return np.empty(0, int) if limits is None else limits.left_out

    def on_threads(self, threads: int) -> "TrainerState":
        if threads == self.options.threads:
            return self
        return replace(self, options=replace(self.options, threads=threads))

    def solve(self) -> Model:
        accumulator = self.with_accumulator().accumulator
        assert accumulator is not None
        accumulator = accumulator.refreshed(self.options)
        notes = notes_on_ignored(accumulator.features, grows=self.grows)
        assessment = self.prequential_assessment(accumulator, accumulator.drift)
        return accumulator.solve(self.options, self.n_samples, assessment, notes)

    @property
    def has_fresh_errors(self) -> bool:
        """Whether `recent_errors` still describe the model: the rows have at most doubled since the
        latest of them."""
        return self.n_samples <= 2 * self.n_recorded

    def prequential_assessment(
        self, accumulator: Accumulator, drift: Drift | None
    ) -> Assessment | None:
        """An assessment from the errors of the user's predictions, or else from those of automatic
        forgetting. None if neither has enough errors."""
        recent = self.recent_errors if self.has_fresh_errors else None
        for errors in (recent, drift and drift.errors):
            if errors and (
                assessment := errors.assessed(
                    accumulator.coding, accumulator.features.width, accumulator.link
                )
            ):
                return assessment
        return None

    def with_errors(self, answered: list[ScoredRow], n_samples: int) -> "TrainerState":
        """Appends to `recent_errors`. `n_samples` counts the rows, the answered ones included."""
        if not answered:
            return self
        earlier = self.recent_errors if self.has_fresh_errors else None
        errors = RecentErrors.of(answered, keeps_hidden=self.task == "regression").after(earlier)
        return replace(self, recent_errors=errors, n_recorded=n_samples)

    def filled(self) -> "TrainerState":
        """After the last rows of a table that a sample stood for. New rows may bring new things."""
        accumulator = self.accumulator
        if accumulator and (point := accumulator.linearisation):
            accumulator = replace(accumulator, linearisation=replace(point, follows=True))
        return replace(self, accumulator=accumulator, grows=True)

    def with_errors_of(self, earlier: "TrainerState") -> "TrainerState":
        """Takes over the errors of an earlier state, without their H if the neurons differ."""
        ours, theirs = (
            each.accumulator and each.accumulator.features.neurons for each in (self, earlier)
        )
        errors = earlier.recent_errors
        if errors and ours is not theirs:
            errors = replace(errors, hidden=None)
        return replace(self, recent_errors=errors, n_recorded=earlier.n_recorded)

    def _added_to(
        self,
        accumulator: Accumulator,
        X: Any,
        values: Array,
        weights: Array | None,
        progress: Progress = SILENT,
        rows: Rows | None = None,
    ) -> Accumulator:
        """The accumulator with this batch added, and with any new classes and late neurons.

        `values` are the (rows,) or (rows, outputs) targets. `rows` is X, if the accumulator's
        schema has read it already.
        """
        options, rows = self.options, rows or accumulator.features.schema.read(X)
        if self.task == "auto":
            check_inferred_classes(accumulator.coding, values)
        if (
            self.grows
            and (wider := accumulator.with_late_neurons(rows, options)) is not accumulator
        ):
            accumulator, rows = wider, wider.features.schema.read(X)
        accumulator = accumulator.recoded(accumulator.coding.including(values))
        data = training_set(rows, accumulator.coding.encode(values), weights, options)
        if options.loss != "auto":
            accumulator.loss.check(data)
        accumulator, data = accumulator.screened(data, options)
        blocks = accumulator.blocks_of(data, options.threads, progress)
        if accumulator.drift is not None:
            return accumulator.plus_with_drift(blocks, data.n_rows, options)
        return accumulator.plus(blocks, options, self.forgetting)

    def _raw_added_to(self, accumulator: Accumulator, batch: RawRows) -> Accumulator:
        return self._added_to(accumulator, batch.X, batch.y, batch.weights)

    def _coding(self, values: Array) -> Coding:
        coding = first_coding(self.task, values)
        return coding if self.declared_classes is None else coding.including(self.declared_classes)

    def _empty_accumulator(self, rows: BuildingRows, coding: Coding) -> Accumulator:
        empty = empty_accumulator(
            rows, coding, self.options, forgets=self.forgets, follows_drift=self.follows_drift
        )
        return replace(empty, chosen_alpha=empty.chosen_alpha or self.chosen_alpha)

    def with_accumulator(self) -> "TrainerState":
        """Builds provisional features and sums the raw rows, unless that is done already."""
        if self.accumulator is not None:
            return self
        if not self.raw_rows:
            raise ValueError("The trainer has no rows. Call update first.")
        raw = joined(self.raw_rows)
        building = raw.take(np.arange(self.n_building_rows))
        # The first rows of a binary task may all have one label, and must still give a prediction.
        may_be_binary = self.task == "auto" and set(raw.y.flat) in ({-1}, {0}, {1})
        coding = (replace(self, task="classification") if may_be_binary else self)._coding(raw.y)
        empty = self._empty_accumulator(
            BuildingRows(building.X, building.y, building.weights), coding
        )
        return replace(self, accumulator=self._raw_added_to(empty, raw))

    def declaring(self, classes: Array) -> "TrainerState":
        """With outputs for these classes, although no row may have them yet."""
        known = (
            classes if self.declared_classes is None else np.union1d(self.declared_classes, classes)
        )
        accumulator = self.accumulator and self.accumulator.recoded(
            self.accumulator.coding.including(classes)
        )
        return replace(self, declared_classes=known, accumulator=accumulator)

    def settled(self) -> "TrainerState":
        """With the features fixed for good, however few rows there are."""
        return replace(self.with_accumulator(), raw_rows=(), n_building_rows=0, chosen_alpha=None)

    def plus(
        self, X: Any, y: Any, sample_weight: Any, progress: Progress = SILENT
    ) -> "TrainerState":
        """The state with one more batch."""
        if is_stored(X) and is_stored(y) and y.shape[0] > _STORED_ROWS:
            return self._plus_in_parts(X, y, sample_weight, progress)
        accumulator = self.accumulator if self.is_settled else None
        features = accumulator.features if accumulator else self.options.hidden
        known = features.schema if isinstance(features, Features) else None
        schema, rows = (known, known.read(X)) if known else first_look(X, self.options)
        count = rows.shape[0]
        values = target_array(y, count)
        weights = read_weights(sample_weight, count, allow_all_zero=True)
        state = replace(self, n_samples=self.n_samples + count)
        if accumulator:
            added = self._added_to(accumulator, X, values, weights, progress, rows)
            return replace(state, accumulator=added)
        state = replace(state, task=stream_task(self.task, y, values))
        return state._plus_first_rows(
            X, (schema, rows, as_stored(state.task, values)), weights, progress
        )

    def _plus_in_parts(
        self, X: Any, y: Any, sample_weight: Any, progress: Progress
    ) -> "TrainerState":
        """Adds a data set on disk whose targets are too many to read at once."""
        count = y.shape[0]
        if X.shape[0] != count:
            raise ValueError(f"X has {X.shape[0]} rows but y has {count}. Pass one target a row.")
        needs_features = self.is_new and not isinstance(self.options.hidden, Features)
        state = self._built_from_spread_rows(X, y) if needs_features else self
        for span in spans(count, _STORED_ROWS):
            weights = (
                sample_weight[span] if hasattr(sample_weight, "__getitem__") else sample_weight
            )
            part = progress.part(span.start / count, span.stop / count)
            try:
                state = state.plus(RowWindow(X, span), np.array(y[span]), weights, part)
            except ValueError as error:
                if span.start == 0:
                    raise
                raise type(error)(f"Counting from row {span.start}: {error}") from error
        return state

    def _built_from_spread_rows(self, X: Any, y: Any) -> "TrainerState":
        """Builds the features from rows all over a data set on disk, since it may be sorted."""
        count = y.shape[0]
        picked = np.linspace(0, count - 1, most_sampled_rows(math.prod(X.shape[1:]))).astype(int)
        parts = [
            np.asarray(y[span])[picked[(span.start <= picked) & (picked < span.stop)] - span.start]
            for span in spans(count, _STORED_ROWS)
        ]
        values = target_array(np.concatenate(parts), len(picked))
        state = replace(self, task=stream_task(self.task, y, values))
        rows = learn_schema(X, [])[1]
        block = rows.block(picked).astype(np.float32 if rows.suits_float32() else np.float64)
        sample = block.reshape(-1, *X.shape[1:])
        empty = state._empty_accumulator(
            BuildingRows(sample, values, None, count), state._coding(values)
        )
        return replace(state, accumulator=empty)

    def _plus_first_rows(
        self, X: Any, read: tuple[Schema, Rows, Array], weights: Array | None, progress: Progress
    ) -> "TrainerState":
        """Adds a batch before the features are settled, and settles them if the rows now suffice.

        `read` holds the batch's schema, rows and targets. `n_samples` already counts the batch.
        """
        values, (n_wanted, n_most) = (
            read[2],
            rows_to_settle(self.options, self.task, self.raw_rows, read),
        )

        def added_to(accumulator: Accumulator, given: Any = X) -> Accumulator:
            return self._added_to(accumulator, given, values, weights, progress)

        n_weighted = len(values) if weights is None else np.count_nonzero(weights)
        if self.n_samples >= n_wanted:
            n_weighted += sum(np.count_nonzero(batch.weights) for batch in self.raw_rows)
        has_enough = n_weighted >= n_wanted or self.n_samples >= n_most
        if has_enough and not self.raw_rows:
            empty = self._empty_accumulator(BuildingRows(X, values, weights), self._coding(values))
            return replace(self, accumulator=added_to(empty))

        if not isinstance(self.options.hidden, Features):
            check_text_columns(X, self.options)
        batch = RawRows.of(X, values, weights, slice(n_most))
        batch = batch.matching(self.raw_rows[0]) if self.raw_rows else batch
        usable = usable_rows(batch, self.options, self.n_samples)
        if self.task != "auto":
            training_set(usable, self._coding(batch.y).encode(batch.y), None, self.options)
        raw_rows = (*self.raw_rows, batch)
        if has_enough:
            earlier, building = joined(self.raw_rows), joined(raw_rows)
            every_y = np.concatenate([earlier.y, values.reshape(-1, *earlier.y.shape[1:])])
            # Features of a loaded model recognise their rows only at the start of a table.
            is_given = isinstance(self.options.hidden, Features)
            building = earlier.take(np.arange(self.n_building_rows)) if is_given else building
            empty = self._empty_accumulator(
                BuildingRows(building.X, building.y, building.weights), self._coding(every_y)
            )
            return replace(
                self,
                accumulator=added_to(self._raw_added_to(empty, earlier)),
                raw_rows=(),
                n_building_rows=0,
            )
        if self.n_samples >= self.rows_at_next_build:
            return replace(
                self, accumulator=None, raw_rows=(joined(raw_rows),), n_building_rows=self.n_samples
            )
        return replace(
            self,
            raw_rows=raw_rows,
            accumulator=self.accumulator and added_to(self.accumulator, batch.X),
        )

    def minus(self, X: Any, y: Any, sample_weight: Any, progress: Progress) -> "TrainerState":
        """The state without these rows. It settles the features."""
        state, threads = self.settled(), self.options.threads
        accumulator = state.accumulator
        assert accumulator is not None
        data = state.read_removal(accumulator, X, y, sample_weight, self.n_samples)
        accumulator = accumulator.minus(
            accumulator.blocks_of(data, threads, progress), threads, checks=True
        )
        return replace(state, accumulator=accumulator, n_samples=self.n_samples - data.n_rows)

    def read_removal(
        self, accumulator: Accumulator, X: Any, y: Any, sample_weight: Any, n_present: int
    ) -> TrainingSet:
        """Reads rows that are to be removed, and refuses those that cannot have been added."""
        rows, coding = accumulator.features.schema.read(X), accumulator.coding
        count = rows.shape[0]
        if count > n_present:
            raise ValueError(f"X has {count} rows, but the trainer holds only {n_present}.")
        values = target_array(y, count)
        if coding.including(values) is not coding:
            raise ValueError(
                "y has a class that was never added. Remove only rows that were added."
            )
        weights = read_weights(sample_weight, count, allow_all_zero=True)
        data = training_set(rows, coding.encode(values), weights, self.options)
        if accumulator.far_rows:
            data = accumulator.far_rows.as_added(accumulator.features, data)
        return accumulator.limits.as_added(data) if accumulator.limits else data

    def merged(self, other: "TrainerState") -> "TrainerState":
        """The state with the rows of both trainers. It settles the features."""
        if other.is_new:
            return self
        options, threads = self.options, self.options.threads
        if options.augment != other.options.augment:
            raise ValueError("These trainers differ in augment, so their sums cannot be added.")
        # Automatic layers with one seed still differ if they were built from different numbers of
        # rows. A trainer that has its raw rows therefore hands those over, and not its sums.
        if options.hidden is other.options.hidden is None and options.seed == other.options.seed:
            for giver, taker in ((other, self), (self, other.on_threads(threads))):
                if giver.raw_rows and not taker.is_new:
                    rows = joined(giver.raw_rows)
                    return taker.settled().plus(rows.X, rows.y, rows.weights)
        theirs = other.on_threads(threads).settled().accumulator
        assert theirs is not None
        ours = None if self.is_new else self.settled().accumulator
        if ours is None and isinstance(options.hidden, Features):
            features = replace(options.hidden, dtype=options.dtype or options.hidden.dtype)
            ours = Accumulator.empty(features, theirs.coding, options)
        if ours is None or not are_equal(
            *(replace(each.features, provenance=None, domain=None) for each in (ours, theirs))
        ):
            raise ValueError(
                "These trainers have different features, so their sums cannot be added. Make one "
                "from the other with spawn(), or give both the same hidden=model.features."
            )
        coding = ours.coding
        if coding.task != theirs.coding.task:
            raise ValueError(f"A {coding.task} cannot be merged with a {theirs.coding.task}.")
        if coding.task == "classification" and theirs.coding.classes is not None:
            coding = coding.including(theirs.coding.classes)
        elif coding.n_outputs != theirs.coding.n_outputs:
            raise ValueError("These trainers have different numbers of outputs.")
        ours, theirs = ours.recoded(coding), theirs.recoded(coding)
        both = ours.merged(theirs, self.n_samples, threads)
        n_samples = self.n_samples + other.n_samples
        return replace(
            self,
            task=coding.task,
            accumulator=both,
            n_samples=n_samples,
            raw_rows=(),
            n_building_rows=0,
        )
