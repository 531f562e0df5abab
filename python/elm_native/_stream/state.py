"""All that a Trainer knows, and how each call changes it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import EVERY_ROW, Array, spans
from .._build import build_features, expected_size, read_rows
from .._data import TrainingSet, read_weights
from .._features import Features
from .._inputs.rows import Rows, RowWindow, is_stored
from .._inputs.scaling import FILL, Scaling, linear_table
from .._inputs.schema import learn_schema
from .._progress import Progress
from .._state import Document, are_same
from .._targets import Coding, target_array
from .engine import Engine
from .held import HeldRows, joined
from .labels import are_codes, first_coding, stream_targets, stream_task, with_classes_of
from .settings import Settings

_FEWEST_HELD_ROWS, _HELD_ROWS_FOR_A_SEARCH, _MOST_HELD_ROWS = 1000, 2000, 8000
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
            if coding.task != "classification" or coding.classes is None:
                raise ValueError(
                    f"class_weight needs a classification, but the task is {coding.task}."
                )
            listed = dict(self.settings.class_weight)
            by_class = np.array([listed.get(label, 1.0) for label in coding.classes.tolist()])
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
        if weights is not None and ((weights == 1).all() or not weights.any()):
            weights = None
        data = replace(self.training_set(coding, rows, values, weights), n_whole=n_whole)
        built = build_features(schema, data, options, Progress())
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

    def _wanted_rows(self, n_inputs: int, batches: tuple[HeldRows, ...], values: Array) -> int:
        hidden = self.settings.hidden
        if isinstance(hidden, Features):
            seen = np.concatenate([batch.y.ravel() for batch in self.held] + [values.ravel()])
            return _FEWEST_HELD_ROWS if self.task == "auto" and not are_codes(seen) else 0
        first = values[:1]
        if (values == first).all() and all((batch.y == first).all() for batch in batches):
            return _MOST_HELD_ROWS  # A stream sorted by class, perhaps.
        if hidden is None:
            return _HELD_ROWS_FOR_A_SEARCH
        width = expected_size(self.settings.options(1), n_inputs).width
        return min(max(2 * width, _FEWEST_HELD_ROWS), _MOST_HELD_ROWS)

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
        enough = self.n_samples >= self._wanted_rows(
            rows.shape[1], self.held[-1:] + self.held[:1], values
        )
        if enough and not self.held:
            engine = self.started(X, values, weights, self._coding(values), threads)
            rows = engine.features.schema.read(X)
            return replace(self, engine=self._fed(engine, rows, values, weights, threads, progress))

        batch = HeldRows.of(X, values, weights, slice(_MOST_HELD_ROWS))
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
        """A bad batch is refused now, and not when a later one has the features built."""
        schema, rows = learn_schema(batch.X, [], may_drop_columns=False)
        if self.settings.augment:
            self.settings.augment._check_fits(schema.image)
        table = linear_table(np.zeros(schema.n_inputs), 1)
        table[FILL] = 0 if self.settings.impute else np.nan
        Scaling("none", table).apply(rows, EVERY_ROW, np.dtype(np.float64), threads)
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
