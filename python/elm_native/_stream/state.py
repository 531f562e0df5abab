"""All that a Trainer knows, and how each call changes it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array, spans
from .._build import build_features, read_rows
from .._data import TrainingSet, classes_to_weigh, read_weights
from .._features import Features
from .._inputs.rows import Rows, RowWindow, is_stored
from .._inputs.schema import learn_schema
from .._progress import Progress
from .._state import Document, are_same
from .._targets import Coding, target_array
from .early import (
    blind_spots,
    check_text_columns,
    most_held_rows,
    most_sampled_rows,
    usable_rows,
    wanted_rows,
)
from .engine import Engine
from .held import HeldRows, joined
from .labels import (
    check_inferred_classes,
    first_coding,
    stream_targets,
    stream_task,
    with_classes_of,
)
from .settings import Settings

# The targets and weights of a batch on disk are read this many rows at a time.
_STORED_ROWS = 2**20


@dataclass(frozen=True, eq=False)
class State(Document, kind="trainer"):
    """Rows are `held` until there are enough to build the features for good. Meanwhile `engine`
    is provisional, or not yet made: its features come from the first `n_basis` held rows."""

    settings: Settings
    task: str
    n_samples: int = 0
    engine: Engine | None = None
    held: tuple[HeldRows, ...] = ()
    n_basis: int = 0
    declared_classes: Array | None = None

    @property
    def is_settled(self) -> bool:
        return self.engine is not None and not self.held

    def training_set(
        self, coding: Coding, rows: Rows, values: Array, weights: Array | None
    ) -> TrainingSet:
        targets = stream_targets(coding, values)
        if self.settings.class_weight:
            listed, classes = dict(self.settings.class_weight), classes_to_weigh(coding)
            by_class = np.array([listed.get(label, 1.0) for label in classes.tolist()])
            weights = by_class[targets.values] * (1 if weights is None else weights)
        return TrainingSet(rows, targets, weights, self.settings.augment)

    def _fed(
        self,
        engine: Engine,
        rows: Rows,
        values: Array,
        weights: Array | None,
        threads: int,
        progress: Progress,
    ) -> Engine:
        if self.task == "auto":
            check_inferred_classes(engine.coding, values)
        engine = engine.recoded(with_classes_of(engine.coding, values))
        data = self.training_set(engine.coding, rows, values, weights)
        return engine.plus(engine.blocks_of(data, threads, progress), self.settings, threads)

    def _coding(self, values: Array) -> Coding:
        coding = first_coding(self.task, values)
        return (
            coding
            if self.declared_classes is None
            else with_classes_of(coding, self.declared_classes)
        )

    def started(
        self,
        X: Any,
        values: Array,
        weights: Array | None,
        coding: Coding,
        threads: int,
        n_whole: int = 0,
    ) -> Engine:
        """An empty engine, with features built from these rows."""
        options, notes = self.settings.options(threads), list[str]()
        schema, rows = read_rows(X, options, notes)
        data = replace(self.training_set(coding, rows, values, weights), n_whole=n_whole)
        if data.weights is not None and ((data.weights == 1).all() or not data.weights.any()):
            data = replace(data, weights=None)
        built = build_features(schema, data, options, Progress())
        notes += blind_spots(built.features, rows)
        engine = Engine.empty(built.features, coding, self.settings)
        embedded = np.sort(built.plan.pool) if built.embeds_rows else engine.embedded
        return replace(engine, embedded=embedded, notes=tuple(notes))

    def with_engine(self, threads: int) -> "State":
        if self.engine is not None:
            return self
        if not self.held:
            raise ValueError("The trainer has no rows. Call update first.")
        held = joined(self.held)
        basis = held.take(np.arange(self.n_basis))
        engine = self.started(basis.X, basis.y, basis.weights, self._coding(held.y), threads)
        rows = engine.features.schema.read(held.X)
        return replace(
            self, engine=self._fed(engine, rows, held.y, held.weights, threads, Progress())
        )

    def settled(self, threads: int) -> "State":
        """With the features fixed for good, however few rows there are."""
        return replace(self.with_engine(threads), held=(), n_basis=0)

    def plus(self, X: Any, y: Any, sample_weight: Any, threads: int, progress: Progress) -> "State":
        if is_stored(X) and is_stored(y) and y.shape[0] > _STORED_ROWS:
            return self._plus_in_parts(X, y, sample_weight, threads, progress)
        hidden = self.settings.hidden
        if self.engine is not None and not self.held:
            rows = self.engine.features.schema.read(X)
        else:
            rows = (
                hidden.schema.read(X)
                if isinstance(hidden, Features)
                else learn_schema(X, [], may_drop_columns=False)[1]
            )
        count = rows.shape[0]
        values, weights = (
            target_array(y, count),
            read_weights(sample_weight, count, allow_all_zero=True),
        )
        state = replace(self, n_samples=self.n_samples + count)
        if self.engine is not None and not self.held:
            return replace(
                state, engine=self._fed(self.engine, rows, values, weights, threads, progress)
            )
        state = replace(state, task=stream_task(self.task, y, values))
        return state._plus_early(X, rows, values, weights, threads, progress)

    def _plus_in_parts(
        self, X: Any, y: Any, sample_weight: Any, threads: int, progress: Progress
    ) -> "State":
        if X.shape[0] != y.shape[0]:
            raise ValueError(
                f"X has {X.shape[0]} rows but y has {y.shape[0]}. Pass one target a row."
            )
        state = self
        if self.engine is None and not self.held and not isinstance(self.settings.hidden, Features):
            state = self._started_across(X, y, threads)
        for span in spans(y.shape[0], _STORED_ROWS):
            weights = (
                sample_weight[span] if hasattr(sample_weight, "__getitem__") else sample_weight
            )
            part = progress.part(span.start / y.shape[0], span.stop / y.shape[0])
            try:
                state = state.plus(RowWindow(X, span), np.array(y[span]), weights, threads, part)
            except ValueError as error:
                if span.start == 0:
                    raise
                raise type(error)(f"Counting from row {span.start}: {error}") from error
        return state

    def _started_across(self, X: Any, y: Any, threads: int) -> "State":
        """With features built from rows all over a data set on disk, which may be sorted."""
        count = y.shape[0]
        picked = np.linspace(0, count - 1, most_sampled_rows(math.prod(X.shape[1:]))).astype(int)
        parts = [
            np.asarray(y[span])[picked[(span.start <= picked) & (picked < span.stop)] - span.start]
            for span in spans(count, _STORED_ROWS)
        ]
        values = target_array(np.concatenate(parts), len(picked))
        state = replace(self, task=stream_task(self.task, y, values))
        rows = learn_schema(X, [], may_drop_columns=False)[1]
        block = rows.block(picked).astype(np.float32 if rows.suits_float32() else np.float64)
        engine = state.started(
            block.reshape(-1, *X.shape[1:]), values, None, state._coding(values), threads, count
        )
        return replace(state, engine=replace(engine, embedded=picked[engine.embedded]))

    def _has_enough(self, rows: Rows, values: Array, weights: Array | None) -> bool:
        wanted = wanted_rows(self.settings, self.task, self.held, rows, values)
        each = [batch.weights for batch in self.held] if self.n_samples >= wanted else []
        n_weighted = sum(map(np.count_nonzero, each)) + (
            len(values) if weights is None else np.count_nonzero(weights)
        )
        return bool(n_weighted >= wanted or self.n_samples >= most_held_rows(rows))

    def _plus_early(
        self,
        X: Any,
        rows: Rows,
        values: Array,
        weights: Array | None,
        threads: int,
        progress: Progress,
    ) -> "State":
        """`n_samples` already counts this batch."""
        enough = self._has_enough(rows, values, weights)
        if enough and not self.held:
            engine = self.started(X, values, weights, self._coding(values), threads)
            rows = engine.features.schema.read(X)
            return replace(self, engine=self._fed(engine, rows, values, weights, threads, progress))

        if not isinstance(self.settings.hidden, Features):
            check_text_columns(X)
        batch = HeldRows.of(X, values, weights, slice(most_held_rows(rows)))
        batch = batch.matching(self.held[0]) if self.held else batch
        if enough:
            earlier, basis = joined(self.held), joined([*self.held, batch])
            coding = self._coding(
                np.concatenate([earlier.y, values.reshape(-1, *earlier.y.shape[1:])])
            )
            self._check_usable(batch, threads)
            engine = self.started(basis.X, basis.y, basis.weights, coding, threads)
            read = engine.features.schema.read
            engine = self._fed(
                engine, read(earlier.X), earlier.y, earlier.weights, threads, Progress()
            )
            engine = self._fed(engine, read(X), values, weights, threads, progress)
            return replace(self, engine=engine, held=(), n_basis=0)

        self._check_usable(batch, threads)
        held = (*self.held, batch)
        if self.n_samples >= 2 * self.n_basis:
            return replace(self, engine=None, held=(joined(held),), n_basis=self.n_samples)
        if self.engine is None:
            return replace(self, held=held)
        rows = self.engine.features.schema.read(batch.X)
        return replace(
            self, held=held, engine=self._fed(self.engine, rows, values, weights, threads, progress)
        )

    def _check_usable(self, batch: HeldRows, threads: int) -> None:
        rows = usable_rows(batch, self.settings, threads)
        if self.task != "auto":
            self.training_set(self._coding(batch.y), rows, batch.y, None)

    def minus(
        self, X: Any, y: Any, sample_weight: Any, threads: int, progress: Progress
    ) -> "State":
        state = self.settled(threads)
        engine = state.engine
        assert engine is not None
        data = state.removal(engine, X, y, sample_weight, self.n_samples)
        engine = engine.minus(engine.blocks_of(data, threads, progress), threads)
        return replace(state, engine=engine, n_samples=self.n_samples - data.n_rows)

    def removal(
        self, engine: Engine, X: Any, y: Any, sample_weight: Any, n_present: int
    ) -> TrainingSet:
        rows = engine.features.schema.read(X)
        count = rows.shape[0]
        if count > n_present:
            raise ValueError(f"X has {count} rows, but the trainer holds only {n_present}.")
        values = target_array(y, count)
        if with_classes_of(engine.coding, values) is not engine.coding:
            raise ValueError(
                "y has a class that was never added. Remove only rows that were added."
            )
        return self.training_set(
            engine.coding, rows, values, read_weights(sample_weight, count, allow_all_zero=True)
        )

    def merged(self, other: "State", threads: int) -> "State":
        if other.engine is None and not other.held:
            return self
        if self.settings.augment != other.settings.augment:
            raise ValueError("These trainers differ in augment, so their sums cannot be added.")
        hidden = self.settings.hidden
        theirs = other.settled(threads).engine
        assert theirs is not None
        ours: Engine | None
        if self.engine is None and not self.held and isinstance(hidden, Features):
            dtype = self.settings.dtype or hidden.dtype
            ours = Engine.empty(replace(hidden, dtype=dtype), theirs.coding, self.settings)
        else:
            ours = self.settled(threads).engine if self.engine or self.held else None
        if ours is None or not are_same(ours.features, theirs.features):
            raise ValueError(
                "These trainers have different features, so their sums cannot be added. Make one "
                "from the other with spawn(), or give both the same hidden=model.features."
            )
        if ours.coding.task != theirs.coding.task:
            raise ValueError(f"A {ours.coding.task} cannot be merged with a {theirs.coding.task}.")
        coding = ours.coding
        if coding.task == "classification" and theirs.coding.classes is not None:
            coding = with_classes_of(coding, theirs.coding.classes)
        elif coding.n_outputs != theirs.coding.n_outputs:
            raise ValueError("These trainers have different numbers of outputs.")
        engine = ours.recoded(coding).merged(theirs.recoded(coding), threads)
        n_samples = self.n_samples + other.n_samples
        return replace(
            self, task=coding.task, engine=engine, n_samples=n_samples, held=(), n_basis=0
        )
