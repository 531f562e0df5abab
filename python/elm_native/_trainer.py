"""`Trainer`: a fit that takes its rows as they come."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import EVERY_ROW, Array
from ._data import TrainingSet, read_weights
from ._features import Features
from ._kernels import native
from ._limits import thread_count
from ._model import Model
from ._options import read_options
from ._progress import ProgressOption, reporting
from ._seeds import RandomState
from ._statistics import too_large_error
from ._stream.engine import Block, Engine, check_removal
from ._stream.labels import with_classes_of
from ._stream.online import OnlineReadout, rows_worth_a_refresh
from ._stream.settings import Settings
from ._stream.state import State
from ._targets import target_array
from .layers import Layer

# Batches up to this size wait in a queue, and are summed together.
_SMALL_BATCH, _LONGEST_QUEUE = 32, 256


@dataclass
class _Now:
    """A state, and the small batches that came after it. Appending one is a single step, and any
    other change replaces the whole, so an interruption leaves nothing half done."""

    state: State
    queue: list[Block] = field(default_factory=list)
    # Caches, each with the length of the queue that it has seen.
    online: tuple[OnlineReadout, int] | None = None
    model: tuple[Model, int] | None = None

    @property
    def n_samples(self) -> int:
        return self.state.n_samples + sum(
            -len(b.hidden) if b.remove else len(b.hidden) for b in self.queue
        )


def _as_one(blocks: list[Block]) -> Callable[[], list[Block]]:
    hidden, targets, weights, _ = zip(*blocks, strict=True)
    shares = None
    if any(each is not None for each in weights):
        shares = np.concatenate(
            [np.ones(len(h)) if w is None else w for h, w in zip(hidden, weights, strict=True)]
        )
    return lambda: [Block(np.concatenate(hidden), np.concatenate(targets), shares)]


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
        dtype: DTypeLike | None = None,
        random_state: RandomState = None,
        n_threads: int | None = None,
        progress: ProgressOption = "auto",
        forgetting: float = 1.0,
    ) -> None:
        options = read_options(locals())
        self._now = _Now(State(Settings.of(options, forgetting), options.task))
        self._n_threads, self._progress = n_threads, progress

    @classmethod
    def _of(
        cls, state: State, n_threads: int | None = None, progress: ProgressOption = "auto"
    ) -> "Trainer":
        trainer = cls.__new__(cls)
        trainer._now, trainer._n_threads, trainer._progress = _Now(state), n_threads, progress
        return trainer

    def __reduce__(self) -> tuple[Callable[..., "Trainer"], tuple[Any, ...]]:
        return Trainer._of, (self._state(), self._n_threads)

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
        """With the queue summed in."""
        now, engine = self._now, self._now.state.engine
        if not now.queue or engine is None:
            return now.state
        threads = thread_count(self._n_threads)
        if added := [block for block in now.queue if not block.remove]:
            engine = engine.plus(_as_one(added), now.state.settings, threads)
        if removed := [block for block in now.queue if block.remove]:
            engine = engine.minus(_as_one(removed), threads)
        current = now.online is not None and now.online[1] == len(now.queue)
        online = (now.online[0], 0) if now.online and current else None
        self._now = _Now(replace(now.state, engine=engine, n_samples=now.n_samples), online=online)
        return self._now.state

    def _enqueue(self, engine: Engine, data: TrainingSet, remove: bool) -> None:
        hidden = np.empty((data.n_rows, engine.features.width), engine.features.precision)
        engine.features.fill(data.rows, EVERY_ROW, hidden, 1)
        targets = data.targets.block(EVERY_ROW)
        weights = None if data.weights is None else data.weights.copy()
        # Nothing may enter the queue that could fail when it is summed.
        if not native.squares_in_range(hidden, targets, weights):
            raise too_large_error()
        if len(self._now.queue) >= _LONGEST_QUEUE:
            self._state()
        self._now.queue.append(Block(hidden, targets, weights, remove))

    def update(self, X: Any, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> None:
        """Add rows. X may also be on disk: a memory-mapped array, or an HDF5 or Zarr data set."""
        state, engine = self._now.state, self._now.state.engine
        if engine is not None and not state.held and _is_small(y):
            rows = engine.features.schema.read(X)
            values = target_array(y, rows.shape[0])
            if with_classes_of(engine.coding, values) is engine.coding:
                weights = read_weights(sample_weight, len(values), allow_all_zero=True)
                self._enqueue(
                    engine, state.training_set(engine.coding, rows, values, weights), False
                )
                return
        with reporting(self._progress) as progress:
            state = self._state().plus(X, y, sample_weight, thread_count(self._n_threads), progress)
        self._now = _Now(state)

    def remove(self, X: Any, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> None:
        """Take out rows that were added, given with the weights that they had.

        Neurons and scaling that were built from those rows stay as they are.
        """
        self._refuse_forgetting("remove")
        now, engine = self._now, self._now.state.engine
        if engine is not None and not now.state.held and _is_small(y):
            data = now.state.removal(engine, X, y, sample_weight, now.n_samples)
            present = engine.totals.weight + sum(_signed_weight(block) for block in now.queue)
            check_removal(data.n_rows if data.weights is None else data.weights.sum(), present)
            self._enqueue(engine, data, True)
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
        if self._now.model is None or self._now.model[1] != len(self._now.queue):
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
        if cached is not None and now.state.engine is not None:
            online, unseen = cached[0], now.queue[cached[1] :]
            few = len(unseen) <= 2 or sum(len(b.hidden) for b in unseen) <= rows_worth_a_refresh(
                now.state.engine.features.width
            )
            if not unseen or (few and online.follow(unseen)):
                now.online = online, len(now.queue)
                return online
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
        if rows.shape[0] <= _SMALL_BATCH:
            hidden = np.empty((rows.shape[0], features.width), features.precision)
            features.fill(rows, EVERY_ROW, hidden, 1)
            return engine.coding.decode(online.scores(hidden, 1))
        threads = thread_count(self._n_threads)
        scores = [online.scores(hidden, threads) for _, hidden in features.blocks(rows, threads)]
        return engine.coding.decode(np.concatenate(scores))

    def spawn(self) -> "Trainer":
        """An empty trainer on the same features, which this call fixes if they are still open."""
        state = self._state()
        if state.engine is None and not state.held and isinstance(state.settings.hidden, Features):
            return Trainer._of(state, self._n_threads, self._progress)
        state = state.settled(thread_count(self._n_threads))
        assert state.engine is not None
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


def _is_small(y: Any) -> bool:
    shape = getattr(y, "shape", None)
    return 0 < (shape[0] if shape else len(y) if isinstance(y, list | tuple) else 0) <= _SMALL_BATCH


def _signed_weight(block: Block) -> float:
    weight = len(block.hidden) if block.weights is None else float(block.weights.sum())
    return -weight if block.remove else weight
