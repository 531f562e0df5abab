"""Which rows judge a fit. Every way of training asks here."""

from dataclasses import replace

import numpy as np

from .._base.arrays import Array
from .._base.seeds import Seed
from .._data.split import Folds, RowSplit
from .._data.targets import Coding, distinct
from .._data.training_set import TrainingSet
from .._readout.problem import HeldOut
from .folds import make_folds

_MOST_DRAWN_ROWS = 2**15
_MOST_HELD_OUT_ROWS, _MOST_VALIDATION_ROWS = 2000, 10_000
_ENOUGH_HELD_OUT_ROWS = 300
# How many rows are left out in turn: to calibrate, and to choose alpha as well.
CALIBRATION_ROWS, _SELECTION_ROWS = 1000, 2000
# Every row is left out in turn while that costs no more multiply-adds an alpha than this.
_CHEAP_LEAVE_ONE_OUT = 2e9
_MOST_RESIDUALS = 2**21
# Each fold costs a factorisation. The folds times the width stay below this.
_FOLD_WIDTH = 4000
# With fewer residuals, common intervals would be infinite.
_FEWEST_CALIBRATION_ROWS, _MOST_CALIBRATION_ROWS = 39, 4000
_USUAL_GROUPS, _ROWS_WITH_COPIES = 400, (4000, 10_000)


def _weighted_rows(data: TrainingSet) -> Array | range:
    return range(data.n_rows) if data.weights is None else np.flatnonzero(data.weights)


def _draw(rows: Array | range, count: int, rng: np.random.Generator) -> Array:
    return rng.choice(len(rows) if isinstance(rows, range) else rows, count, replace=False)


def split_rows(data: TrainingSet, seed: Seed) -> RowSplit:
    """Holds a quarter of the rows, up to a limit, or else a fold, out of the making of neurons."""
    rows = _weighted_rows(data)
    order = _draw(rows, min(len(rows), _MOST_DRAWN_ROWS), seed.stream("rows"))
    if data.is_independent:
        return RowSplit.of(order, min(len(order) // 4, _MOST_HELD_OUT_ROWS))
    folds, judges = make_folds(data)
    held_out = _draw(judges, min(len(judges), _MOST_HELD_OUT_ROWS), seed.stream("judges"))
    others = np.setdiff1d(rows, folds.parts[0], assume_unique=True)
    pool = _draw(others, min(len(others), _MOST_DRAWN_ROWS), seed.stream("pool"))
    return RowSplit(order, held_out, pool, folds)


def for_automatic_layer(split: RowSplit) -> RowSplit:
    """Its neurons gain from more rows, so a smaller share is held out once it is hundreds."""
    count = max(len(split.order) // 7, _ENOUGH_HELD_OUT_ROWS)
    return split if split.folds else RowSplit.of(split.order, min(len(split.held_out), count))


def set_aside(data: TrainingSet, split: RowSplit) -> tuple[TrainingSet, Array]:
    """The rows with no weight on the held-out ones, and at least one row to judge a fit by."""
    return data.without(split.aside), split.held_out if len(split.held_out) else split.order[:1]


def validation_rows(data: TrainingSet) -> tuple[Array, Array]:
    """About a quarter of the rows, the same on every call, so that results can be compared; and
    those that a fit must then do without."""
    rows, rng = _weighted_rows(data), np.random.default_rng(0)
    if len(rows) < 8:
        raise ValueError(f"X has only {len(rows)} rows, too few to hold any out. Pass validation=.")
    if data.is_independent:
        drawn = np.sort(_draw(rows, min(len(rows) // 4, _MOST_VALIDATION_ROWS), rng))
        return drawn, drawn
    folds, judges = make_folds(data)
    if data.groups is not None and len(np.unique(np.delete(data.groups, folds.parts[0]))) < 2:
        raise ValueError("There are too few groups to hold any out. Pass validation=.")
    return np.sort(_draw(judges, min(len(judges), _MOST_VALIDATION_ROWS), rng)), folds.parts[0]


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


def folds_to_leave_out(
    data: TrainingSet, split: RowSplit, width: int, *, only_first: bool
) -> tuple[Folds, Array]:
    """As many folds as cost about what leverages would, and the rows of them that judge."""
    assert split.folds is not None
    affordable = int(_FOLD_WIDTH / min(width, data.n_rows))
    parts = split.folds.parts[: 1 if only_first else max(affordable, 1)]
    judges = split.held_out
    if len(parts) > 1:
        judges = split.order[np.isin(split.order, np.concatenate(parts))]
    return replace(split.folds, parts=parts), judges[: sample_size(data.group, _SELECTION_ROWS)]


def calibration_rows(held_out: HeldOut) -> Array:
    """The rows that the error estimate, the probabilities and the intervals rest on.

    These are rows that no neuron was built from, unless there are too few of those. The final
    readout knows every class, so a row whose class its own readout lacked says nothing of it.
    """
    count = min(max(held_out.n_unseen, _FEWEST_CALIBRATION_ROWS), _MOST_CALIBRATION_ROWS)
    rows = np.arange(min(count, len(held_out.weights)))
    return rows if held_out.is_unlearnt is None else rows[~held_out.is_unlearnt[rows]]


def notes_on_folds(held_out: HeldOut, coding: Coding) -> list[str]:
    """What limits an estimate under `groups` or `ordered`."""
    notes, count = [], len(calibration_rows(held_out))
    if held_out.is_unlearnt is not None and held_out.is_unlearnt.any():
        labels = distinct(coding.decode(held_out.targets[held_out.is_unlearnt])).tolist()
        notes.append(
            f"class {', '.join(map(repr, labels[:3]))}{', ...' * (len(labels) > 3)} occurs only in "
            "rows that are left out together, so the estimated error does not cover it"
        )
    if held_out.units is not None and count < _FEWEST_CALIBRATION_ROWS:
        notes.append(f"only {count} rows could judge the fit, so the estimated error is rough")
    return notes
