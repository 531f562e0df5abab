"""Noticing rows that are not independent, which flatter a leave-one-out error."""

import numpy as np

from .._base.arrays import Array
from .._base.linalg import multiply
from .._data.rows import Rows
from .._data.schema import FrameRows
from .._data.targets import Targets
from .._model.model import Model
from .._readout.sources import RowsProblem

_FEWEST_ROWS, _MOST_PAIRS, _MOST_OUTPUTS = 100, 400, 16
# A correlation is plain if it is this large, and so many standard errors above zero.
_PLAIN_CORRELATION, _PLAIN_SCORE = 0.15, 4
_WILD_RESIDUAL = 3


def notes_on_order(rows: Rows) -> list[str]:
    """For rows that are said to be in time order, if no column of dates agrees."""
    if not isinstance(rows, FrameRows):
        return []
    dates = [at for at, calendar in enumerate(rows.schema.column_calendars) if calendar]
    if not dates or any(np.mean(np.diff(rows.columns[at]) < 0) < 0.25 for at in dates):
        return []
    return [
        f"the dates in column {rows.names[dates[0]]!r} do not rise, but ordered takes the last "
        "rows for the latest; sort the rows if those dates are their time"
    ]


def _is_sorted(targets: Targets) -> bool:
    """Sorting independent rows by their target makes neighbours alike, and does no harm."""
    values = targets.values.reshape(len(targets.values), -1)[:, 0]
    n_rises, n_falls = (values[1:] > values[:-1]).sum(), (values[1:] < values[:-1]).sum()
    if targets.coding.task == "classification":
        return bool(n_rises + n_falls < 2 * targets.coding.n_outputs)
    return bool(min(n_rises, n_falls) == 0)


def _pairs(model: Model, problem: RowsProblem, left_out: Array) -> Array:
    """(2, pairs, outputs): the residuals of some rows, and of the row after each."""
    data, outputs = problem.data, slice(_MOST_OUTPUTS)
    if problem.held_out.is_every_row:
        in_order = left_out[np.argsort(problem.sample), outputs]
        return np.stack([in_order[:-1], in_order[1:]])
    count = min(data.n_rows // 4, _MOST_PAIRS)
    firsts = 2 * np.sort(np.random.default_rng(0).choice(data.n_rows // 2, count, replace=False))
    if data.weights is not None:
        firsts = firsts[(data.weights[firsts] > 0) & (data.weights[firsts + 1] > 0)]
    rows = (firsts[:, None] + [0, 1]).ravel()
    hidden = model.features.transform(data.rows, problem.threads, rows)
    scores = multiply(hidden, model.coef[:, outputs], problem.threads) + model.intercept[outputs]
    residuals = data.targets.block(rows)[:, outputs] - scores
    return np.stack([residuals[::2], residuals[1::2]])


def note_on_neighbours(model: Model, problem: RowsProblem, left_out: Array) -> str | None:
    """`left_out` holds the residuals of the problem's sample."""
    data = problem.data
    if not data.is_independent or data.n_rows < _FEWEST_ROWS or _is_sorted(data.targets):
        return None
    pairs = np.nan_to_num(_pairs(model, problem, left_out), posinf=0, neginf=0)
    if not pairs.any():
        return None
    pairs /= np.abs(pairs).max()
    reach = _WILD_RESIDUAL * pairs.std(axis=(0, 1))
    pairs = np.clip(pairs, -reach, reach)
    pairs -= pairs.mean(axis=(0, 1))
    products, squares = (pairs[0] * pairs[1]).sum(axis=1), np.square(pairs).sum() / 2
    least = max(_PLAIN_CORRELATION * squares, _PLAIN_SCORE * np.sqrt(np.square(products).sum()))
    if not products.sum() > least:
        return None
    return (
        f"neighbouring rows have correlated residuals ({products.sum() / squares:.2f}), so the "
        "estimated error may be far too low; for rows in time order pass ordered=True, and for "
        "repeated measures groups="
    )
