"""Finding out whether rows are in time order, for `ordered="auto"`, and which are the latest."""

from collections.abc import Callable

import numpy as np

from .._base import rules
from .._base.arrays import Array, spread_places
from .._data.columns import Date
from .._data.frame_rows import FrameRows
from .._data.rows import hash_rows
from .._data.training_set import TrainingSet


def _date_columns(data: TrainingSet) -> dict[str, Array]:
    table = data.rows.table
    if not isinstance(table, FrameRows):
        return {}
    columns = zip(table.names, table.columns, table.schema.kinds, strict=True)
    return {name: seconds for name, seconds, kind in columns if isinstance(kind, Date)}


def times_by_position(data: TrainingSet) -> Array:
    return np.arange(data.n_rows) if data.positions is None else data.positions


def times_by_dates(data: TrainingSet) -> Array | None:
    """(rows,): each row's rank in time, if a column of dates runs through the table one way.

    Dates that start again for each shop or sensor still count. A row without a date is early.
    """
    for seconds in _date_columns(data).values():
        in_table = np.argsort(times_by_position(data))
        dated = seconds[in_table][~np.isnan(seconds[in_table])]
        if len(dated) < rules.TimeOrder.LEAST_DATED_SHARE * len(seconds):
            continue
        steps = np.diff(dated)
        n_rises, n_falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if min(n_rises, n_falls) < rules.TimeOrder.MOST_BACKWARD_STEPS * (n_rises + n_falls):
            rows = in_table if n_rises > n_falls else in_table[::-1]
            dates = np.nan_to_num(seconds[rows], nan=-np.inf)
            return np.argsort(rows[np.argsort(dates, kind="stable")])
    return None


def notes_on_dates(data: TrainingSet) -> list[str]:
    """For rows that are said to be in time order, although no column of dates agrees."""
    return [
        f"the dates in column {name!r} do not rise, but ordered takes the last rows for the "
        "latest; sort the rows if those dates are their time"
        for name in list(_date_columns(data))[:1]
    ]


def _neighbours(data: TrainingSet, most: int) -> Array:
    """(2, pairs): rows with weight from all over the table, and the next such row after each."""
    if data.positions is not None:
        # In a sample, the pairs that were closest in the table tell the most.
        rows = data.weighted_rows[np.argsort(data.positions[data.weighted_rows])]
        firsts = np.argsort(np.diff(data.positions[rows]), kind="stable")
        n_adjacent = int(np.count_nonzero(np.diff(data.positions[rows]) == 1))
        firsts = firsts[spread_places(max(n_adjacent, min(most, len(firsts))), most)]
        return np.asarray(rows[[firsts, firsts + 1]])
    firsts = spread_places(data.n_weighted - 1, most)
    places = np.array([firsts, firsts + 1])
    return places if data.weights is None else data.weighted_rows[places]


def _standardised(values: Array) -> Array:
    """(outputs, 2, pairs), centred and at most 1 in size, with wild values clipped."""
    rows = values.reshape(len(values), -1) / max(np.abs(values).max(), 1e-300)
    rows -= rows.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])
    reach = rules.TimeOrder.WILD_VALUE * spreads[:, None]
    np.clip(rows, -reach, reach, out=rows)
    rows -= rows.mean(axis=1, keepdims=True)
    return np.asarray(rows.reshape(values.shape))


def _correlation(pairs: Array) -> float:
    """Between the two rows of (outputs, 2, pairs) centred values."""
    squares = np.einsum("ijk,ijk", pairs, pairs) / 2
    return float(np.einsum("ij,ij", pairs[:, 0], pairs[:, 1]) / max(squares, 1e-300))


def _are_alike(pairs: Array, least_correlation: float = 0) -> bool:
    """Whether the two rows of (outputs, 2, pairs) centred values are correlated beyond chance."""
    products = np.einsum("ij,ij->j", pairs[:, 0], pairs[:, 1])
    by_chance = rules.TimeOrder.LEAST_EVIDENCE * np.sqrt(np.square(products).sum())
    return bool(products.sum() > by_chance) and _correlation(pairs) > least_correlation


def _by_output(values: Array) -> Array:
    """(outputs, 2, pairs), from (2 * pairs, outputs). Of many outputs, the first few are kept."""
    some = np.ascontiguousarray(values[:, : rules.TimeOrder.MOST_OUTPUTS].T)
    return some.reshape(len(some), 2, -1)


def targets_are_alike(data: TrainingSet) -> bool:
    """Whether neighbouring rows have similar targets, other than by being sorted on them."""
    if data.n_weighted < rules.TimeOrder.FEWEST_ROWS:
        return False
    pairs = _neighbours(data, rules.TimeOrder.TARGET_PAIRS)
    targets = _by_output(data.targets.block(pairs.ravel()))
    return _are_alike(_standardised(targets)) and not _is_sorted_by_target(data)


def times_by_counter(data: TrainingSet) -> Array | None:
    """(rows,): ranks in time, if a column of whole numbers counts through the table in even steps.

    A model can follow the target along such a column, which leaves no trace in its residuals.
    """
    if data.rows.is_sparse:
        return None
    pairs = _neighbours(data, rules.TimeOrder.TARGET_PAIRS)
    before, after = (data.rows.table.values(rows).astype(float) for rows in pairs)
    positions = times_by_position(data)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = (after - before) / np.diff(positions[pairs], axis=0).T
        usual = np.median(steps, axis=0)
        is_even = np.mean(steps == usual, axis=0) >= rules.TimeOrder.LEAST_EVEN_STEPS
        counts = is_even & (steps * usual > 0).all(axis=0) & (before % 1 == 0).all(axis=0)
        # Row numbers that were added to a table sorted by some measurement do not count time.
        is_sorted = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & (usual != 0)
    if not counts.any() or (is_sorted & ~is_even).any() or _is_a_sweep(data):
        return None
    # Nor do they if neighbours are only alike because the table is sorted by a category.
    is_sorted = np.mean(before != after, axis=0) < rules.TimeOrder.MOST_CHANGES_IF_SORTED
    runs = np.tile(
        np.unique(hash_rows(np.where(is_sorted, before, 0), 1), return_inverse=True)[1], 2
    )
    targets = _standardised(_by_output(data.targets.block(pairs.ravel())))
    for output in targets.reshape(len(targets), -1):
        output -= (np.bincount(runs, output) / np.bincount(runs))[runs]
    if not _are_alike(targets):
        return None
    return positions if usual[counts.argmax()] > 0 else -positions


def _is_a_sweep(data: TrainingSet) -> bool:
    """Whether the rows step through one input or a grid of them, as a function is tabulated.

    New rows then lie between the old ones, and not after them.
    """
    if data.rows.is_sparse or data.n_rows * data.rows.shape[1] > rules.TimeOrder.MOST_GRID_CELLS:
        return False
    values = np.sort(data.rows.table.values(slice(None)), axis=0)
    counts = (values[1:] > values[:-1]).sum(axis=0) + 1
    is_grid = abs(np.log(counts).sum() - np.log(data.n_rows)) < 0.01
    return bool(is_grid or np.count_nonzero(counts > 1) == 1)


def residuals_are_alike(data: TrainingSet, expected: Callable[[Array], Array]) -> bool:
    """Whether a model errs alike on neighbouring rows. `expected` gives its (rows, outputs)."""
    rule = rules.TimeOrder
    if data.n_weighted < rule.FEWEST_ROWS:
        return False

    def targets_and_errors(n_pairs: int) -> tuple[Array, Array]:
        rows = _neighbours(data, n_pairs).ravel()
        targets = _by_output(data.targets.block(rows))
        return targets, targets - _by_output(expected(rows))

    errors = targets_and_errors(rule.SCREENED_PAIRS)[1]
    if _correlation(_standardised(errors)) < rule.LEAST_SCREENED_CORRELATION:
        return False
    targets, errors = targets_and_errors(rule.RESIDUAL_PAIRS)
    residuals = _standardised(errors)
    if not _are_alike(residuals, rule.LEAST_RESIDUAL_CORRELATION):
        return False
    # A target without noise leaves smooth residuals along any sorted input.
    if np.ptp(errors, axis=(1, 2)).max() < rule.NOISELESS * np.ptp(targets, axis=(1, 2)).max():
        return False
    # Sorting independent rows by their target makes their residuals alike too, but no more than
    # the targets themselves explain.
    columns, flat = (each.reshape(len(each), -1).T for each in (_standardised(targets), residuals))
    slopes = np.linalg.lstsq(columns, flat, rcond=1e-9)[0]
    rest = (flat - columns @ slopes).T.reshape(residuals.shape)
    return _are_alike(rest, rule.LEAST_RESIDUAL_CORRELATION) and not (
        _is_sorted_by_target(data) or _is_a_sweep(data)
    )


def _is_sorted_by_target(data: TrainingSet) -> bool:
    values = data.targets.values.reshape(data.n_rows, -1)[np.argsort(times_by_position(data)), 0]
    n_rises, n_falls = (values[1:] > values[:-1]).sum(), (values[1:] < values[:-1]).sum()
    if data.targets.coding.task == "classification":
        return bool(n_rises + n_falls < 2 * data.targets.coding.n_outputs)
    return bool(min(n_rises, n_falls) == 0)
