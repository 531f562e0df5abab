"""`Trainer`: a fit that takes its rows as they come."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import EVERY_ROW, Array
from ._augment import Augment
from ._data import TrainingSet, read_weights
from ._features import Features
from ._kernels import native
from ._limits import thread_count
from ._model import Model
from ._options import read_options
from ._progress import ProgressOption, check_progress, reporting
from ._readout.reduced import HiddenBlock
from ._seeds import RandomState
from ._stream.backlog import LONGEST_BACKLOG, SMALL_BATCH, Backlog, is_small, plain_targets
from ._stream.early import is_blind
from ._stream.engine import Engine, check_removal
from ._stream.labels import with_classes_of
from ._stream.online import OnlineReadout
from ._stream.settings import Settings
from ._stream.state import State
from ._targets import target_array
from .layers import Layer


@dataclass
class _Now:
    """A state, and the small batches that came after it. Any other change replaces the whole, so
    an interruption leaves nothing half done."""

    state: State
    backlog: Backlog = field(default_factory=Backlog)
    # Caches, each with the number of the backlog's batches that it has seen.
    online: tuple[OnlineReadout, int] | None = None
    model: tuple[Model, int] | None = None

    @property
    def n_samples(self) -> int:
        return self.state.n_samples + self.backlog.tally.net_rows


class Trainer:
    """Learns from batches of any size, exactly as one `fit` on the same features and alpha would.

    forgetting: each new row multiplies the weight of all earlier ones by this.

    The other options are those of `fit`. The first rows, 1000 to 8000 of them, are kept until the
    features can be built for good; a trainer predicts meanwhile too. A call that fails or is
    interrupted leaves the trainer as it was. One thread at a time may use a trainer.
    """

    def __init__(
        self,
        *,
        hidden: str | int | Layer | Features = "auto",
        alpha: str | float | Sequence[float] | Array = "auto",
        task: str = "auto",
        scale: str | None = "auto",
        fit_intercept: bool = True,
        solver: str = "auto",
        class_weight: Mapping[Any, float] | None = None,
        missing: str = "error",
        augment: Augment | None = None,
        dtype: DTypeLike | None = None,
        random_state: RandomState = None,
        n_threads: int | None = None,
        progress: ProgressOption = "auto",
        forgetting: float = 1.0,
    ) -> None:
        options = read_options(locals())
        check_progress(progress)
        self._now = _Now(State(Settings.of(options, forgetting), options.task))
        self._n_threads, self._progress = n_threads, progress

    @classmethod
    def _of(
        cls, state: State, n_threads: int | None = None, progress: ProgressOption = "auto"
    ) -> "Trainer":
        """Pickles refer to this method by name, so it never moves."""
        trainer = cls.__new__(cls)
        trainer._now, trainer._n_threads, trainer._progress = _Now(state), n_threads, progress
        return trainer

    def __reduce__(self) -> tuple[Callable[..., "Trainer"], tuple[Any, ...]]:
        progress = "auto" if callable(self._progress) else self._progress
        return Trainer._of, (self._state(), self._n_threads, progress)

    def __repr__(self) -> str:
        state = self._now.state
        features = (
            state.engine.features if state.engine and state.is_settled else "features not yet fixed"
        )
        return f"Trainer({self.n_samples} rows, {features})"

    @property
    def n_samples(self) -> int:
        """The rows added, less those removed."""
        return self._now.n_samples

    def _state(self) -> State:
        """With the backlog summed in."""
        now, engine = self._now, self._now.state.engine
        n_blocks = now.backlog.tally.n_blocks
        if not n_blocks or engine is None:
            return now.state
        threads = thread_count(self._n_threads)
        if added := now.backlog.joined(remove=False):
            engine = engine.plus(lambda: [added], now.state.settings, threads)
        if removed := now.backlog.joined(remove=True):
            engine = engine.minus(lambda: [removed], threads)
        cached, now.online = now.online, None
        online = (
            (cached[0], 0) if cached and cached[0].follow(now.backlog.since(cached[1])) else None
        )
        self._now = _Now(replace(now.state, engine=engine, n_samples=now.n_samples), online=online)
        return self._now.state

    def _defer(self, block: HiddenBlock) -> bool:
        """False for a block that could fail when it is summed, which may not wait."""
        if not native.squares_in_range(block.hidden, block.targets, block.weights):
            return False
        if self._now.backlog.tally.n_rows >= LONGEST_BACKLOG:
            self._state()
        self._now.backlog.add(block)
        return True

    def _small_addition(
        self, engine: Engine, X: Any, y: Any, sample_weight: Any
    ) -> HiddenBlock | None:
        """None if it brings a new class."""
        state, rows = self._now.state, engine.features.schema.read(X)
        if sample_weight is None and not state.settings.class_weight:
            targets = plain_targets(engine.coding, y, rows.shape[0])
            if targets is not None:
                return HiddenBlock(engine.features.of_few(rows), targets, None)
        values = target_array(y, rows.shape[0])
        if with_classes_of(engine.coding, values) is not engine.coding:
            return None
        weights = read_weights(sample_weight, len(values), allow_all_zero=True)
        return _small_block(engine, state.training_set(engine.coding, rows, values, weights), False)

    def update(self, X: Any, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> None:
        """Add rows. X may also be on disk: a memory-mapped array, or an HDF5 or Zarr data set."""
        state = self._now.state
        if state.engine is not None and _may_wait(state, y):
            block = self._small_addition(state.engine, X, y, sample_weight)
            if block and self._defer(block):
                return
        with reporting(self._progress) as progress:
            state = self._state().plus(X, y, sample_weight, thread_count(self._n_threads), progress)
        self._now = _Now(state, online=self._followed(state, X, y, sample_weight))

    def _followed(
        self, state: State, X: Any, y: Any, sample_weight: Any
    ) -> tuple[OnlineReadout, int] | None:
        """The online readout after a small batch that was held, if the features are the same."""
        before, after = self._now.state.engine, state.engine
        cached, self._now.online = self._now.online, None
        if not (cached and before and after and is_small(y)) or state.settings.augment:
            return None
        if before.features is not after.features or before.coding is not after.coding:
            return None
        block = self._small_addition(after, X, y, sample_weight)
        return cached if block and cached[0].follow([block]) else None

    def remove(self, X: Any, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> None:
        """Take out rows that were added, given with the weights that they had.

        Neurons and scaling that were built from those rows stay as they are.
        """
        self._refuse_forgetting("remove")
        now, engine = self._now, self._now.state.engine
        if engine is not None and _may_wait(now.state, y):
            data = now.state.removal(engine, X, y, sample_weight, now.n_samples)
            present = engine.totals.weight + now.backlog.tally.net_weight
            check_removal(data.n_rows if data.weights is None else data.weights.sum(), present)
            if self._defer(_small_block(engine, data, True)):
                return
        with reporting(self._progress) as progress:
            state = self._state().minus(
                X, y, sample_weight, thread_count(self._n_threads), progress
            )
        self._now = _Now(state)

    def _refuse_forgetting(self, action: str) -> None:
        if self._now.state.settings.forgetting < 1:
            raise ValueError(
                f"{action} needs forgetting=1: with forgetting, a row's weight depends on its "
                "place in one stream."
            )

    def _engine(self) -> Engine:
        state = self._state()
        if state.engine is None:
            state = state.with_engine(thread_count(self._n_threads))
            self._now = _Now(state)
        assert state.engine is not None
        return state.engine

    def solve(self) -> Model:
        """The exact model of the rows so far. The trainer can go on afterwards."""
        if self._now.model is None or self._now.model[1] != self._now.backlog.tally.n_blocks:
            engine, now = self._engine(), self._now
            now.model = (
                engine.solve(now.state.settings, now.n_samples, thread_count(self._n_threads)),
                0,
            )
        assert self._now.model is not None
        return self._now.model[0]

    def _online(self, alpha: float) -> OnlineReadout | None:
        now = self._now
        cached, now.online = now.online, None  # Absent while it changes.
        if cached and cached[0].follow(now.backlog.since(cached[1])):
            now.online = cached[0], now.backlog.tally.n_blocks
            return cached[0]
        engine, settings = self._engine(), self._now.state.settings
        no_sample = engine.reservoir.take(np.empty(0, int))
        reduced = engine.reduced(
            engine.totals, no_sample, settings.fit_intercept, thread_count(self._n_threads)
        )
        fresh = OnlineReadout.of(reduced, alpha, settings.fit_intercept, settings.forgetting)
        self._now.online = None if fresh is None else (fresh, 0)
        return fresh

    def predict(self, X: Any) -> Array:
        """As `solve().predict(X)`. With one alpha above zero, a row's update and a prediction
        cost only L^2; under forgetting, the penalty here may then be below alpha."""
        alpha = self._now.state.settings.fixed_alpha
        online, engine = (None if alpha is None else self._online(alpha)), self._now.state.engine
        if online is None or engine is None:
            return self.solve().predict(X, n_threads=self._n_threads)
        features = engine.features
        rows = features.schema.read(X)
        if rows.shape[0] <= SMALL_BATCH:
            return engine.coding.decode(online.scores(features.of_few(rows), 1))
        threads = thread_count(self._n_threads)
        scores = [online.scores(hidden, threads) for _, hidden in features.blocks(rows, threads)]
        return engine.coding.decode(np.concatenate(scores))

    def spawn(self) -> "Trainer":
        """An empty trainer on the same features, which this call fixes if they are still open."""
        state = self._state()
        if state.engine is None and not state.held and isinstance(state.settings.hidden, Features):
            return Trainer._of(state, self._n_threads, self._progress)
        state = (
            state.settled(thread_count(self._n_threads)) if state.engine or state.held else state
        )
        if state.engine is None or (
            not self._now.state.is_settled and is_blind(state.engine.features)
        ):
            raise ValueError(
                "spawn fixes the features, but the trainer has no rows that differ. Call update "
                "with a fair sample first, or make the Trainer with hidden=model.features."
            )
        engine = replace(
            Engine.empty(state.engine.features, state.engine.coding, state.settings),
            notes=state.engine.notes,
        )
        self._now = _Now(state)
        return Trainer._of(
            replace(state, engine=engine, n_samples=0), self._n_threads, self._progress
        )

    def merge(self, other: "Trainer") -> None:
        """Add the rows of a trainer on the same features, such as one from `spawn`."""
        if not isinstance(other, Trainer) or other is self:
            raise TypeError("merge takes another Trainer, such as one from spawn().")
        self._refuse_forgetting("merge")
        other._refuse_forgetting("merge")
        self._now = _Now(self._state().merged(other._state(), thread_count(self._n_threads)))


def _may_wait(state: State, y: Any) -> bool:
    return not state.held and state.settings.augment is None and is_small(y)


def _small_block(engine: Engine, data: TrainingSet, remove: bool) -> HiddenBlock:
    weights = None if data.weights is None else data.weights.copy()
    return HiddenBlock(
        engine.features.of_few(data.rows), data.targets.block(EVERY_ROW), weights, remove
    )
