"""`Trainer`: a fit that takes its rows as they come."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base.arrays import EVERY_ROW, Array
from .._base.checks import as_number
from .._base.kernels import native
from .._base.limits import thread_count
from .._base.progress import ProgressOption, check_progress, reporting
from .._base.seeds import RandomState
from .._data.augment import Augment
from .._data.frames import row_for_row
from .._data.targets import target_array
from .._data.training_set import TrainingSet
from .._data.weights import read_weights
from .._features import Features
from .._model.model import Model
from .._readout.equations import equations_of
from .._readout.hidden_rows import HiddenRows
from .._train.driver import training_set
from .._train.options import read_options
from ..layers import Layer
from .accumulator import Accumulator, check_removal
from .backlog import LONGEST_BACKLOG, Backlog, is_small
from .early import ignores_every_column
from .online import FEW_ROWS, OnlineReadout
from .state import State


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


_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _in_turn(
    method: Callable[Concatenate["Trainer", _Arguments], _Result],
) -> Callable[Concatenate["Trainer", _Arguments], _Result]:
    """Even a prediction changes a trainer's caches, so every call holds its lock."""

    @functools.wraps(method)
    def locked(self: "Trainer", /, *given: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        with self._lock:
            return method(self, *given, **named)

    return locked


class Trainer:
    """Learns from batches of any size, exactly as one `fit` on the same features and alpha would.

    forgetting: each new row multiplies the weight of all earlier ones by this.

    The other options are those of `fit`. The first rows, 1000 to 8000 of them, are kept until the
    features can be built for good; a trainer predicts meanwhile too. A call that fails or is
    interrupted leaves the trainer as it was. Threads may share a trainer; their calls take turns.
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
        effort: str = "normal",
        random_state: RandomState = None,
        n_threads: int | None = None,
        progress: ProgressOption = "auto",
        forgetting: float = 1.0,
    ) -> None:
        options = read_options(
            hidden=hidden,
            alpha=alpha,
            task=task,
            scale=scale,
            fit_intercept=fit_intercept,
            solver=solver,
            class_weight=class_weight,
            missing=missing,
            augment=augment,
            dtype=dtype,
            effort=effort,
            random_state=random_state,
            n_threads=n_threads,
        )
        check_progress(progress)
        if (forgetting := as_number("forgetting", forgetting)) > 1:
            raise ValueError(f"forgetting must be above 0 and at most 1, not {forgetting}.")
        self._now = _Now(State(options.for_stream(), options.task, forgetting))
        self._n_threads, self._progress = n_threads, progress

    @classmethod
    def _of(
        cls, state: State, n_threads: int | None = None, progress: ProgressOption = "auto"
    ) -> "Trainer":
        trainer = cls.__new__(cls)
        trainer._now, trainer._n_threads, trainer._progress = _Now(state), n_threads, progress
        return trainer

    @property
    def _lock(self) -> "threading.RLock":
        """Made at first use, since a trainer from an old pickle has none."""
        lock: threading.RLock = vars(self).get("_turn") or vars(self).setdefault(
            "_turn", threading.RLock()
        )
        return lock

    def __repr__(self) -> str:
        state = self._now.state
        features = (
            state.accumulator.features
            if state.accumulator and state.is_settled
            else "features not yet fixed"
        )
        return f"Trainer({self.n_samples} rows, {features})"

    @property
    def n_samples(self) -> int:
        """The rows added, less those removed."""
        return self._now.n_samples

    @_in_turn
    def _state(self) -> State:
        """With the backlog summed in, and on the threads that are allowed now."""
        now, accumulator = self._now, self._now.state.accumulator
        state = now.state.on_threads(thread_count(self._n_threads))
        if not now.backlog.tally.n_blocks or accumulator is None:
            return state
        if added := now.backlog.joined(remove=False):
            accumulator = accumulator.plus(lambda: [added], state.options, state.forgetting)
        if removed := now.backlog.joined(remove=True):
            accumulator = accumulator.minus(lambda: [removed], state.options.threads)
        cached, now.online = now.online, None
        online = (
            (cached[0], 0) if cached and cached[0].follow(now.backlog.since(cached[1])) else None
        )
        self._now = _Now(
            replace(state, accumulator=accumulator, n_samples=now.n_samples), online=online
        )
        return self._now.state

    def _defer(self, block: HiddenRows) -> bool:
        """False for a block that could fail when it is summed, which may not wait."""
        if not native.squares_in_range(block.hidden, block.targets, block.weights):
            return False
        if self._now.backlog.tally.n_rows >= LONGEST_BACKLOG:
            self._state()
        self._now.backlog.add(block)
        return True

    def _small_block(self, accumulator: Accumulator, data: TrainingSet, remove: bool) -> HiddenRows:
        weights = None if data.weights is None else data.weights.copy()
        hidden = accumulator.features.of_few(data.rows, self._n_threads)
        return HiddenRows(hidden, data.targets.block(EVERY_ROW), weights, remove)

    def _small_addition(
        self, accumulator: Accumulator, X: Any, y: Any, sample_weight: Any
    ) -> HiddenRows | None:
        """None if it brings a new class."""
        state, rows = self._now.state, accumulator.features.schema.read(X)
        if sample_weight is None and not state.options.class_weight:
            targets = accumulator.coding.encode_plain(y, rows.shape[0])
            if targets is not None:
                return HiddenRows(accumulator.features.of_few(rows, self._n_threads), targets, None)
        values = target_array(y, rows.shape[0])
        if accumulator.coding.including(values) is not accumulator.coding:
            return None
        weights = read_weights(sample_weight, len(values), allow_all_zero=True)
        data = training_set(rows, accumulator.coding.encode(values), weights, state.options)
        return self._small_block(accumulator, data, False)

    @_in_turn
    def update(self, X: Any, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> None:
        """Add rows. X may also be on disk: a memory-mapped array, or an HDF5 or Zarr data set."""
        X, y, sample_weight = row_for_row(X, y, sample_weight)
        state = self._now.state
        if state.accumulator is not None and _may_wait(state, y):
            block = self._small_addition(state.accumulator, X, y, sample_weight)
            if block and self._defer(block):
                return
        with reporting(self._progress) as progress:
            state = self._state().plus(X, y, sample_weight, progress)
        self._now = _Now(state, online=self._followed(state, X, y, sample_weight))

    def _followed(
        self, state: State, X: Any, y: Any, sample_weight: Any
    ) -> tuple[OnlineReadout, int] | None:
        """The online readout after a small batch that was held, if the features are the same."""
        before, after = self._now.state.accumulator, state.accumulator
        cached, self._now.online = self._now.online, None
        if not (cached and before and after and is_small(y)) or state.options.augment:
            return None
        if before.features is not after.features or before.coding is not after.coding:
            return None
        block = self._small_addition(after, X, y, sample_weight)
        return cached if block and cached[0].follow([block]) else None

    @_in_turn
    def remove(self, X: Any, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> None:
        """Take out rows that were added, given with the weights that they had.

        Neurons and scaling that were built from those rows stay as they are.
        """
        self._refuse_forgetting("remove")
        X, y, sample_weight = row_for_row(X, y, sample_weight)
        now, accumulator = self._now, self._now.state.accumulator
        if accumulator is not None and _may_wait(now.state, y):
            data = now.state.removal(accumulator, X, y, sample_weight, now.n_samples)
            present = accumulator.statistics.weight + now.backlog.tally.net_weight
            removed = data.n_rows if data.weights is None else data.weights.sum()
            check_removal(removed, present)
            # Later rows must not be taken for what rounding left of a trainer that was emptied.
            block = self._small_block(accumulator, data, True)
            if (
                2 * removed < present
                and accumulator.reservoir.is_usual(block)
                and self._defer(block)
            ):
                return
        with reporting(self._progress) as progress:
            state = self._state().minus(X, y, sample_weight, progress)
        self._now = _Now(state)

    def _refuse_forgetting(self, action: str) -> None:
        if self._now.state.forgetting < 1:
            raise ValueError(
                f"{action} needs forgetting=1: with forgetting, a row's weight depends on its "
                "place in one stream."
            )

    def _solvable(self) -> State:
        """As `_state`, with provisional features if there are none yet."""
        state = self._state()
        if state.accumulator is None:
            self._now = _Now(state := state.with_accumulator())
        return state

    @_in_turn
    def solve(self) -> Model:
        """The exact model of the rows so far. The trainer can go on afterwards."""
        if self._now.model is None or self._now.model[1] != self._now.backlog.tally.n_blocks:
            model = self._solvable().solve()
            self._now.model = model, 0
        assert self._now.model is not None
        return self._now.model[0]

    def _online(self, alpha: float) -> OnlineReadout | None:
        now = self._now
        cached, now.online = now.online, None  # Absent while it changes.
        if cached and cached[0].follow(now.backlog.since(cached[1])):
            now.online = cached[0], now.backlog.tally.n_blocks
            return cached[0]
        state = self._solvable()
        accumulator, options = state.accumulator, state.options
        assert accumulator is not None
        accumulator.check_not_empty()
        no_sample = accumulator.reservoir.take(np.empty(0, int)).sampled()
        penalty = accumulator.features.penalty(options.threads)
        equations = equations_of(
            accumulator.statistics, no_sample, penalty, options.fit_intercept, options.threads
        )
        fresh = OnlineReadout.of(equations, alpha, options.fit_intercept, state.forgetting)
        self._now.online = None if fresh is None else (fresh, 0)
        return fresh

    @_in_turn
    def predict(self, X: Any) -> Array:
        """As `solve().predict(X)`. With one alpha above zero, a row's update and a prediction
        cost only L^2; under forgetting, the penalty here may then be below alpha."""
        alpha = self._now.state.options.policy.fixed_alpha
        online = None if alpha is None else self._online(alpha)
        accumulator = self._now.state.accumulator
        if online is None or accumulator is None:
            return self.solve().predict(X, n_threads=self._n_threads)
        features = accumulator.features
        rows = features.schema.read_new(X)
        if rows.shape[0] <= FEW_ROWS:
            return accumulator.coding.decode(
                online.scores(features.of_few(rows, self._n_threads), 1)
            )
        threads = thread_count(self._n_threads)
        coding = accumulator.coding
        blocks = features.blocks(rows, threads, coding.n_outputs)
        return np.concatenate(
            [coding.decode(online.scores(hidden, threads)) for _, hidden in blocks]
        )

    @_in_turn
    def spawn(self) -> "Trainer":
        """An empty trainer on the same features, which this call fixes if they are still open."""
        state = self._state()
        if state.is_new and isinstance(state.options.hidden, Features):
            return Trainer._of(state, self._n_threads, self._progress)
        settled = state if state.is_new else state.settled()
        full = settled.accumulator
        if full is None or (not state.is_settled and ignores_every_column(full.features)):
            raise ValueError(
                "spawn fixes the features, but the trainer has no rows that differ. Call update "
                "with a fair sample first, or make the Trainer with hidden=model.features."
            )
        empty = replace(
            Accumulator.empty(full.features, full.coding, state.options), notes=full.notes
        )
        self._now = _Now(settled)
        return Trainer._of(
            replace(settled, accumulator=empty, n_samples=0), self._n_threads, self._progress
        )

    def merge(self, other: "Trainer") -> None:
        """Add the rows of a trainer on the same features, such as one from `spawn`."""
        if not isinstance(other, Trainer) or other is self:
            raise TypeError("merge takes another Trainer, such as one from spawn().")
        self._refuse_forgetting("merge")
        other._refuse_forgetting("merge")
        # One lock at a time, or two trainers that merge each other would wait for ever.
        theirs = other._state()
        with self._lock:
            self._now = _Now(self._state().merged(theirs))


def _may_wait(state: State, y: Any) -> bool:
    return not state.held and state.options.augment is None and is_small(y)
