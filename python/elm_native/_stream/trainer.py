"""`Trainer`: a fit that takes its rows as they come."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base.arrays import Array
from .._base.checks import as_number, check_choice
from .._base.kernels import native
from .._base.progress import ProgressOption, check_progress, reporting
from .._base.seeds import RandomState
from .._data.augment import Augment
from .._data.frames import row_for_row
from .._features import Features
from .._model.assessment import check_intervals, check_probabilities
from .._model.calibration import Calibration
from .._model.intervals import Intervals
from .._model.model import Model
from .._model.profile import widened
from .._train.options import read_options
from ..layers import Layer
from .accumulator import check_removal
from .first_rows import ignores_every_column
from .small_batches import SmallBatches, StateWithBacklog
from .state import TrainerState

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _locked(
    method: Callable[Concatenate["Trainer", _Arguments], _Result],
) -> Callable[Concatenate["Trainer", _Arguments], _Result]:
    """Even a prediction changes a trainer's caches, so every call holds its lock."""

    @functools.wraps(method)
    def locked(self: "Trainer", /, *given: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        with self._lock:
            return method(self, *given, **named)

    return locked


class Trainer(SmallBatches):
    """Learns from batches of any size, exactly as one `fit` on the same features and alpha would.

    forgetting: each new row multiplies the weight of all earlier ones by this. "auto" follows
        drift at the rate that has lately predicted best.

    loss: only the squared one, which "auto" means here.

    The other options are those of `fit`. The first rows, up to 32,768 of them, are kept until the
    features can be built for good; a trainer predicts meanwhile too. Categories and columns that
    come to life later get neurons of their own. A call that fails or is interrupted leaves the
    trainer as it was. Threads may share a trainer; their calls take turns.
    """

    def __init__(
        self,
        *,
        hidden: str | int | Layer | Features = "auto",
        alpha: str | float | Sequence[float] | Array = "auto",
        task: str = "auto",
        loss: str = "auto",
        monotone: Mapping[str | int, int] | None = None,
        scale: str | None = "auto",
        fit_intercept: bool = True,
        solver: str = "auto",
        class_weight: Mapping[Any, float] | None = None,
        missing: str = "auto",
        augment: Augment | None = None,
        dtype: DTypeLike | None = None,
        effort: str = "normal",
        random_state: RandomState = None,
        n_threads: int | None = None,
        progress: ProgressOption = "auto",
        forgetting: float | str = 1.0,
    ) -> None:
        options = read_options(
            hidden=hidden,
            alpha=alpha,
            task=task,
            loss=loss,
            monotone=monotone,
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
        ).for_new_trainer()
        check_progress(progress)
        if isinstance(forgetting, str):
            check_choice("forgetting", forgetting, ("auto",))
        elif (forgetting := as_number("forgetting", forgetting)) > 1:
            raise ValueError(f"forgetting must be above 0 and at most 1, not {forgetting}.")
        self._current = StateWithBacklog(TrainerState.new(options, options.task, forgetting))
        self._n_threads, self._progress = n_threads, progress

    @classmethod
    def _of(
        cls, state: TrainerState, n_threads: int | None = None, progress: ProgressOption = "auto"
    ) -> "Trainer":
        trainer = cls.__new__(cls)
        trainer._current, trainer._n_threads, trainer._progress = (
            StateWithBacklog(state),
            n_threads,
            progress,
        )
        return trainer

    @functools.cached_property
    def _lock(self) -> "threading.RLock":
        """The lock is made at first use, since a trainer from an old pickle has none. Threads that
        race to make it get the same one."""
        lock: threading.RLock = vars(self).setdefault("_lock", threading.RLock())
        return lock

    def __repr__(self) -> str:
        state = self._current.state
        features = (
            state.accumulator.features
            if state.accumulator and state.is_settled
            else "features not yet fixed"
        )
        return f"Trainer({self.n_samples} rows, {features})"

    @property
    def n_samples(self) -> int:
        """The rows added, less those removed."""
        return self._current.n_samples

    @_locked
    def _state(self) -> TrainerState:
        """The whole state, with the backlog summed in. This is what files and pickles store."""
        return self._summed()

    @_locked
    def update(self, X: Any, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> None:
        """Add rows. X may also be on disk: a memory-mapped array, or an HDF5 or Zarr data set."""
        before = self._current
        try:
            self._add(*row_for_row(X, y, sample_weight))
        except BaseException:
            # Automatic forgetting may have solved its readouts anew before the batch was read.
            self._current = before
            raise

    def _add(self, X: Any, y: Any, sample_weight: Any) -> None:
        if self._may_defer(y) and self._defer_addition(X, y, sample_weight):
            return
        before = self._summed()
        with reporting(self._progress) as progress:
            state = before.plus(X, y, sample_weight, progress)
        recorded = before.with_errors(self._errors_on(X, y, sample_weight), state.n_samples)
        state = state.with_errors_of(recorded)
        self._current = self._current.succeeded_by(
            state, self._online_after(state, X, y, sample_weight)
        )

    @_locked
    def remove(self, X: Any, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> None:
        """Take out rows that were added, given with the weights that they had.

        Neurons and scaling that were built from those rows stay as they are.
        """
        self._refuse_forgetting("remove")
        X, y, sample_weight = row_for_row(X, y, sample_weight)
        if self._current.state.is_settled and self._may_defer(y):
            current, accumulator = self._current, self._accumulator()
            data = current.state.read_removal(accumulator, X, y, sample_weight, current.n_samples)
            present_weight = accumulator.statistics.weight + current.backlog.tally.net_weight
            removed_weight = data.n_rows if data.weights is None else data.weights.sum()
            check_removal(removed_weight, present_weight)
            block = self._small_block(accumulator, data, True)
            is_safe = accumulator.reservoir.is_usual(block) and native.squares_in_range(*block[:3])
            # The backlog sums its additions before its removals. A removal that may empty the
            # trainer is not deferred, or later rows would be mixed with its rounding errors.
            if 2 * removed_weight < present_weight and is_safe:
                current.backlog.add(block)
                return
        with reporting(self._progress) as progress:
            state = self._summed().minus(X, y, sample_weight, progress)
        self._current = self._current.succeeded_by(state)

    def _refuse_forgetting(self, action: str) -> None:
        if self._current.state.forgets:
            raise ValueError(
                f"{action} needs forgetting=1: with forgetting, a row's weight depends on its "
                "place in one stream."
            )

    @_locked
    def solve(self) -> Model:
        """The exact model of the rows so far. The trainer can go on afterwards."""
        return self._model()

    @_locked
    def decision_function(self, X: Any) -> Array:
        """As `solve().decision_function(X)`."""
        return np.concatenate([each.scores for each in self._scored(X)])

    @_locked
    def predict(self, X: Any) -> Array:
        """As `solve().predict(X)`. Unless alpha is zero, a row's update and a prediction cost only
        L^2; under a given forgetting, the penalty here may then be below alpha."""
        parts = [
            self._accumulator().coding.decode(self._expected(each.scores))
            for each in self._scored(X)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _expected(self, scores: Array) -> Array:
        return self._accumulator().link.expected(scores)

    @_locked
    def predict_proba(self, X: Any) -> Array:
        """As `solve().predict_proba(X)`. Once the trainer has predicted 128 rows and then learnt
        them, the probabilities are calibrated on its latest such errors."""
        check_probabilities(coding := self._accumulator().coding)
        scores, calibration = self.decision_function(X), self._uncertainty()
        assert isinstance(calibration, Calibration)
        return calibration.probabilities(self._expected(scores), coding.task == "multilabel")

    @_locked
    def predict_interval(self, X: Any, *, coverage: float = 0.9) -> tuple[Array, Array]:
        """As `solve().predict_interval(X)`, and calibrated as `predict_proba` is."""
        check_intervals(coding := self._accumulator().coding, coverage)
        intervals = self._uncertainty()
        assert isinstance(intervals, Intervals)

        def doubt() -> tuple[Array | None, bool]:
            return self._model()._doubt

        parts = [
            widened(
                intervals.bounds(self._expected(scores), hidden, coverage, 1),
                rows,
                span,
                coverage,
                doubt,
            )
            for rows, span, hidden, scores in self._scored(X)
        ]
        lower, upper = self._accumulator().link.clipped(np.concatenate(parts, axis=1))
        return coding.decode(lower), coding.decode(upper)

    def predict_quantiles(self, X: Any, levels: ArrayLike) -> Array:
        """As `solve().predict_quantiles(X, levels)`."""
        return self.solve().predict_quantiles(X, levels, n_threads=self._n_threads)

    @_locked
    def spawn(self) -> "Trainer":
        """An empty trainer on the same features, which this call fixes for both."""
        state = self._summed()
        if state.is_new and isinstance(state.options.hidden, Features):
            return Trainer._of(state, self._n_threads, self._progress)
        settled = replace(state if state.is_new else state.settled(), grows=False)
        accumulator = settled.accumulator
        if accumulator is None or (
            not state.is_settled and ignores_every_column(accumulator.features)
        ):
            raise ValueError(
                "spawn fixes the features, but the trainer has no rows that differ. Call update "
                "with a fair sample first, or make the Trainer with hidden=model.features."
            )
        empty = replace(
            settled, accumulator=accumulator.emptied(state.options), n_samples=0, recent_errors=None
        )
        self._current = self._current.succeeded_by(settled)
        return Trainer._of(empty, self._n_threads, self._progress)

    def merge(self, other: "Trainer") -> None:
        """Add the rows of a trainer on the same features, such as one from `spawn`."""
        if not isinstance(other, Trainer) or other is self:
            raise TypeError("merge takes another Trainer, such as one from spawn().")
        self._refuse_forgetting("merge")
        other._refuse_forgetting("merge")
        # The locks are taken one at a time, or two trainers that merge each other could deadlock.
        theirs = other._state()
        with self._lock:
            self._current = self._current.succeeded_by(self._summed().merged(theirs))
