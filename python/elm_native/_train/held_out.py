"""Which rows judge a fit. Every way of training asks here."""

import numpy as np

from .._base.arrays import Array
from .._base.seeds import Seed
from .._data.split import RowSplit
from .._data.training_set import TrainingSet
from .._readout.problem import HeldOut

_MOST_DRAWN_ROWS = 2**15
_MOST_HELD_OUT_ROWS, _MOST_VALIDATION_ROWS = 2000, 10_000
_ENOUGH_HELD_OUT_ROWS = 300
# How many rows are left out in turn: to calibrate, and to choose alpha as well.
CALIBRATION_ROWS, _SELECTION_ROWS = 1000, 2000
# Every row is left out in turn while that costs no more multiply-adds an alpha than this.
_CHEAP_LEAVE_ONE_OUT = 2e9
_MOST_RESIDUALS = 2**21
# With fewer residuals, common intervals would be infinite.
_FEWEST_CALIBRATION_ROWS, _MOST_CALIBRATION_ROWS = 39, 4000
_USUAL_GROUPS, _ROWS_WITH_COPIES = 400, (4000, 10_000)


def _weighted_rows(data: TrainingSet) -> Array | range:
    return range(data.n_rows) if data.weights is None else np.flatnonzero(data.weights)


def _draw(rows: Array | range, count: int, rng: np.random.Generator) -> Array:
    return rng.choice(len(rows) if isinstance(rows, range) else rows, count, replace=False)


def split_rows(data: TrainingSet, seed: Seed) -> RowSplit:
    """Holds a quarter of the rows, up to a limit, out of the making of neurons."""
    rows = _weighted_rows(data)
    order = _draw(rows, min(len(rows), _MOST_DRAWN_ROWS), seed.stream("rows"))
    return RowSplit(order, min(len(order) // 4, _MOST_HELD_OUT_ROWS))


def for_automatic_layer(split: RowSplit) -> RowSplit:
    """Its neurons gain from more rows, so a smaller share is held out once it is hundreds."""
    count = max(len(split.order) // 7, _ENOUGH_HELD_OUT_ROWS)
    return RowSplit(split.order, min(split.n_held_out, count))


def set_aside(data: TrainingSet, split: RowSplit) -> tuple[TrainingSet, Array]:
    """The rows with no weight on the held-out ones, and at least one row to judge a fit by."""
    return data.without(split.held_out), split.order[: max(split.n_held_out, 1)]


def validation_rows(data: TrainingSet) -> Array:
    """A quarter of the rows, the same on every call, so that results can be compared."""
    rows = _weighted_rows(data)
    if len(rows) < 8:
        raise ValueError(f"X has only {len(rows)} rows, too few to hold any out. Pass validation=.")
    return np.sort(
        _draw(rows, min(len(rows) // 4, _MOST_VALIDATION_ROWS), np.random.default_rng(0))
    )


def sample_size(group: int, count: int = CALIBRATION_ROWS) -> int:
    """How many rows to leave out in turn: fewer where each brings its altered copies."""
    fewest, most = (rows // group for rows in _ROWS_WITH_COPIES)
    return count if group == 1 else min(count, max(fewest, _USUAL_GROUPS), most)


def rows_to_leave_out(data: TrainingSet, split: RowSplit, width: int, *, selecting: bool) -> Array:
    """Their numbers, the held-out ones first. More are needed if they select as well."""
    count = CALIBRATION_ROWS
    if selecting:
        is_cheap = len(split.order) * min(width, data.n_rows) ** 2 / 2 <= _CHEAP_LEAVE_ONE_OUT
        is_small = len(split.order) * data.targets.coding.n_outputs <= _MOST_RESIDUALS
        count = len(split.order) if is_cheap and is_small else _SELECTION_ROWS
    return split.order[: sample_size(data.group, count)]


def calibration_rows(held_out: HeldOut) -> slice:
    """The rows that the error estimate, the probabilities and the intervals rest on.

    These are rows that no neuron was built from, unless there are too few of those.
    """
    return slice(min(max(held_out.n_unseen, _FEWEST_CALIBRATION_ROWS), _MOST_CALIBRATION_ROWS))
