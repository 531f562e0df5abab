"""Training and prediction on Dask arrays and frames."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ._base.extras import missing_extra

try:
    import dask
    import dask.array
except ImportError as error:
    raise missing_extra("elm_native.dask", "Dask", "dask") from error

from collections import Counter

from ._base.arrays import Array, spans
from ._base.extras import import_extra
from ._base.limits import thread_count
from ._base.progress import SILENT
from ._base.seeds import RandomState
from ._data.augment import Augment
from ._data.domain import Domain
from ._data.frames import check_same_order
from ._data.groups import read_groups
from ._data.targets import Coding, distinct, target_array
from ._data.weights import class_totals, read_weights
from ._data.wild_targets import TargetLimits
from ._features import Features
from ._model.model import Model, check_model
from ._readout.statistics import Statistics
from ._stream.accumulator import Accumulator
from ._stream.far_rows import FarRows
from ._stream.first_rows import first_look, most_sampled_rows, rows_of_a_sample
from ._stream.labels import as_stored, first_coding, stream_task
from ._stream.local_pass import Leftovers, LocalPass
from ._stream.raw_rows import RawRows, joined
from ._stream.reservoir import Reservoir, Sampling
from ._stream.start import BuildingRows
from ._stream.state import TrainerState
from ._train.options import Options, read_options
from .layers import Layer

__all__ = ["fit", "predict"]

# Partitions offer this many times their even share of the sample, since they differ in size.
_OVERSAMPLING = 4
_FAN_IN = 4
_dask: Any = dask
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class _Survey:
    """What one partition tells the client."""

    n_rows: int
    sample: RawRows
    task: str
    labels: Array  # Its distinct targets, unless they are quantities.
    class_totals: dict[Any, float]
    rows: Array  # The numbers of the sample's rows, which are shuffled.
    groups: Array | None  # Their labels.


class _Start:
    """What every task needs. It makes its own empty sums, so that those do not travel."""

    def __init__(self, options: Options, like: Accumulator) -> None:
        self.options, self.features, self.coding = options, like.features, like.coding
        self.merges_copies, self.limits = like.merges_copies, like.limits
        self.linearisation = like.linearisation
        self.threads = options.threads  # Pickled options do not keep theirs.

    def state(self) -> TrainerState:
        empty = Accumulator.empty(self.features, self.coding, self.options)
        accumulator = replace(
            empty,
            merges_copies=self.merges_copies,
            limits=self.limits,
            linearisation=self.linearisation,
        )
        return TrainerState(self.options, self.coding.task, accumulator=accumulator).on_threads(
            self.threads
        )


@dataclass(frozen=True)
class _Sums:
    n_rows: int
    statistics: Statistics
    reservoir: Reservoir
    domain: Domain | None
    limits: TargetLimits | None
    far_rows: FarRows


def _check_collection(X: Any) -> None:
    if not _dask.is_dask_collection(X):
        raise TypeError(f"X must be a Dask array or frame, not a {type(X).__name__}.")
    if X.ndim < 2:
        raise ValueError(f"X must be 2-D (rows x columns) or images, but it is {X.ndim}-D.")


def _partitions(X: Any, *others: Any) -> list[tuple[Any, ...]]:
    """The delayed pieces of X and of each column beside it, row for row.

    Their graphs are left as they are, and computed in one call. Optimised one by one, each would
    get a shuffle or a partitioning of its own, and rows would part from their targets.
    """
    _check_collection(X)
    pieces: list[list[Any]] = []
    for name, each in zip(("X", "y", "sample_weight", "groups"), (X, *others), strict=False):
        if each is None or np.isscalar(each):
            pieces.append([each] * len(pieces[0]))
            continue
        if isinstance(X, _dask.array.Array):
            is_frame = _dask.is_dask_collection(each) and hasattr(each, "to_dask_array")
            each = _aligned(
                name, each.to_dask_array() if is_frame else _dask.array.asarray(each), X
            )
        elif not _dask.is_dask_collection(each):
            raise TypeError(f"{name} must be a Dask collection with the partitions of X.")
        pieces.append(_flat(each.to_delayed(optimize_graph=False)))
        if len(pieces[-1]) != len(pieces[0]):
            raise ValueError(
                f"X has {len(pieces[0])} partitions but {name} has {len(pieces[-1])}. Align them."
            )
    return list(zip(*pieces, strict=True))


def _flat(delayed: Any) -> list[Any]:
    return list(delayed.ravel() if isinstance(delayed, np.ndarray) else delayed)


def _aligned(name: str, array: Any, X: Any) -> Any:
    """Whole rows in each chunk, cut where X is."""
    chunks = dict.fromkeys(range(1, array.ndim), -1)
    if not np.isnan(array.shape[0] + X.shape[0]):
        if array.shape[0] != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows but {name} has {array.shape[0]}.")
        chunks[0] = X.chunks[0]
    return array.rechunk(chunks) if chunks else array


def _survey(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    options: "_Shared[Options]",
    task: str,
    quota: int,
    seed: tuple[int, ...],
) -> _Survey | None:
    n_rows = X.shape[0]
    if n_rows == 0:
        return None
    values = target_array(y, n_rows)
    weights = read_weights(sample_weight, n_rows, allow_all_zero=True)
    first_look(X, options.value)  # Refuses what `fit` would.
    check_same_order(X, y=y, sample_weight=sample_weight, groups=groups)
    task = stream_task(task, y, values)
    values = as_stored(task, values)
    labels, totals = values[:1], {}
    if task in ("auto", "classification"):
        coding = Coding.of("classification", values)
        assert coding.classes is not None
        labels, totals = coding.classes, class_totals(coding.encode(values), weights)
    rows = np.random.default_rng(seed).choice(n_rows, min(quota, n_rows), replace=False)
    sampled = (
        None if read_groups(groups, n_rows) is None else np.asarray(groups, object).ravel()[rows]
    )
    sample = RawRows.of(X, values, weights, rows)
    return _Survey(n_rows, sample, task, labels, totals, rows, sampled)


def _sample(surveys: list[_Survey], n_sampled: int, *, in_order: bool) -> BuildingRows:
    """Rows from each partition in proportion to its size."""
    starts, first = np.cumsum([0, *(each.n_rows for each in surveys)]), surveys[0].sample
    parts, positions, groups = [], [], []
    for start, each in zip(starts, surveys, strict=False):
        rows = each.rows[: math.ceil(n_sampled / starts[-1] * each.n_rows)]
        places = np.argsort(rows) if in_order else np.arange(len(rows))
        parts.append(each.sample.take(places).matching(first))
        positions.append(start + rows[places])
        groups += [] if each.groups is None else [each.groups[places]]
    sample, labels = joined(parts), np.concatenate(groups) if groups else None
    return BuildingRows(
        sample.X, sample.y, sample.weights, int(starts[-1]), np.concatenate(positions), labels
    )


def _learn(start: _Start, X: Any, y: Any, sample_weight: Any) -> _Sums:
    state = start.state().plus(X, y, sample_weight)
    sums = state.accumulator
    assert sums is not None
    return _Sums(
        state.n_samples,
        sums.statistics,
        sums.reservoir,
        sums.features.domain,
        sums.limits,
        sums.far_rows or FarRows.none(),
    )


class _Shared(Generic[_Value]):
    """Keeps Dask from looking inside a dataclass."""

    def __init__(self, value: _Value) -> None:
        self.value = value


def _leftovers(
    shared: _Shared[LocalPass], X: Any, y: Any, sample_weight: Any, threads: int
) -> Leftovers:
    return shared.value.leftovers(X, y, sample_weight, threads)


def _merge(parts: list[_Sums], sampling: Sampling, threads: int) -> _Sums:
    total = parts[0]
    for part in parts[1:]:
        statistics = total.statistics.merged(part.statistics, threads)
        reservoir = total.reservoir.merged(part.reservoir, sampling)
        domain = total.domain and part.domain and total.domain.merged(part.domain)
        limits = total.limits and part.limits and total.limits.merged(part.limits, total.n_rows)
        far_rows = total.far_rows.merged(part.far_rows, total.n_rows)
        total = _Sums(total.n_rows + part.n_rows, statistics, reservoir, domain, limits, far_rows)
    return total


def fit(
    X: Any,
    y: Any,
    *,
    hidden: str | int | Layer | Features = "auto",
    alpha: str | float | Sequence[float] | Array = "auto",
    task: str = "auto",
    loss: str = "auto",
    monotone: Mapping[str | int, int] | None = None,
    scale: str | None = "auto",
    fit_intercept: bool = True,
    solver: str = "auto",
    sample_weight: Any = None,
    groups: Any = None,
    ordered: bool | str = "auto",
    class_weight: str | Mapping[Any, float] | None = None,
    missing: str = "auto",
    augment: Augment | None = None,
    dtype: DTypeLike | None = None,
    effort: str = "normal",
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Model:
    """`elm_native.fit` on the current Dask scheduler, in two or three passes over the partitions.

    The first draws a sample from all of them, from which this process builds the features. The
    second sums each partition, and merges the sums as a tree. Where local neurons gained on the
    sample, a third gathers residuals of a bounded number of rows, and this process fits those
    neurons to them. y, `sample_weight` and `groups` are
    partitioned as X is. With `groups` or `ordered`, alpha and the estimates come from a fit to the
    sample. `n_threads` is for each task; None means 1, since Dask runs a task a core.
    """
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
        ordered=ordered,
        random_state=random_state,
        n_threads=n_threads,
    )
    partitions = _partitions(X, y, sample_weight, groups)
    n_sampled = most_sampled_rows(n_columns := math.prod(X.shape[1:]))
    if options.hidden is None and X.ndim == 2:
        n_sampled = max(n_sampled, rows_of_a_sample(n_columns))
    quota = max(_OVERSAMPLING * n_sampled // len(partitions), 1)
    for_surveys = _Shared(replace(options, class_weight=()))  # The surveys settle those.
    found = _dask.compute(
        *(
            _dask.delayed(_survey)(
                *piece, for_surveys, options.task, quota, options.seed.child(str(at)).path
            )
            for at, piece in enumerate(partitions)
        )
    )
    surveys = [each for each in found if each is not None]
    if not surveys:
        raise ValueError("X is empty. Pass at least one row.")
    task, labels = surveys[0].task, np.concatenate([each.labels for each in surveys])
    totals = sum((Counter(each.class_totals) for each in surveys), Counter[Any]())
    sizes = (
        np.array([totals[each] + 1e-9 for each in distinct(labels).tolist()])
        if task == "auto"
        else None
    )
    coding = first_coding(task, labels, sizes)
    options = options.balancing(coding, lambda: totals)
    sample = _sample(surveys, n_sampled, in_order=options.ordered is True)
    state = TrainerState.from_sample(options, coding, sample)
    assert state.accumulator is not None

    threads = 1 if n_threads is None else options.threads
    alphas = options.policy.for_part(len(surveys)).alphas
    for_tasks = replace(options, hidden=None, alphas=alphas, threads=threads)
    start = _dask.delayed(_Start(for_tasks, state.accumulator), traverse=False)
    filled = [piece for piece, survey in zip(partitions, found, strict=True) if survey is not None]
    level = [_dask.delayed(_learn)(start, *piece[:3]) for piece in filled]
    sampling = state.accumulator.sampling
    while len(level) > 1:
        level = [
            _dask.delayed(_merge)(level[span], sampling, threads)
            for span in spans(len(level), _FAN_IN)
        ]
    sums = level[0].compute()
    summed = replace(
        state.accumulator,
        features=replace(state.accumulator.features, domain=sums.domain),
        statistics=sums.statistics,
        reservoir=sums.reservoir,
        limits=sums.limits,
        far_rows=sums.far_rows,
    )
    state = replace(state, accumulator=summed, n_samples=sums.n_rows)
    if local_pass := LocalPass.of(state):
        shared = _dask.delayed(_Shared(local_pass), traverse=False)
        tasks = (_dask.delayed(_leftovers)(shared, *piece[:3], threads) for piece in filled)
        state = local_pass.finished(state, list(_dask.compute(*tasks)), SILENT)
    return state.solve()


def _predict_rows(X: Any, model: Model, threads: int, nothing: Array) -> Array:
    return model.predict(X, n_threads=threads) if X.shape[0] else nothing


def _predict_frame(X: Any, model: Model, threads: int, nothing: Array) -> Any:
    pandas = import_extra("pandas", "A Dask frame", "dask")
    predicted = _predict_rows(X, model, threads, nothing)
    if predicted.ndim == 1:
        # Stated, since pandas would infer another type for text than for an empty partition.
        is_text = model.classes is not None and all(
            isinstance(each, str) for each in model.classes.tolist()
        )
        dtype = pandas.Series(model.classes).dtype if is_text else predicted.dtype
        return pandas.Series(predicted, index=X.index, name="prediction", dtype=dtype)
    return pandas.DataFrame(predicted, index=X.index)


def predict(model: Model, X: Any, *, n_threads: int | None = None) -> Any:
    """Lazy predictions: a Dask array for an array; a Dask series or frame for a frame."""
    check_model(model)
    _check_collection(X)
    threads = 1 if n_threads is None else thread_count(n_threads)
    nothing = model._coding.decode(np.empty((0, model.coef.shape[1])))
    if not isinstance(X, _dask.array.Array):
        # Bound in, since older versions of Dask hand a delayed argument on as it is.
        task = functools.partial(_predict_frame, model=model, threads=threads, nothing=nothing)
        return X.map_partitions(task, meta=task(X._meta))
    arguments = _dask.delayed(model, traverse=False), threads, _dask.delayed(nothing)
    pieces = [_dask.delayed(_predict_rows)(piece, *arguments) for (piece,) in _partitions(X)]
    return _dask.array.concatenate(
        [
            _dask.array.from_delayed(piece, (count, *nothing.shape[1:]), nothing.dtype)
            for piece, count in zip(pieces, X.chunks[0], strict=True)
        ]
    )
