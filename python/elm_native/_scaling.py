"""Input scaling: learnt in fit, stored in the model."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from ._arrays import Array, Selection, block_rows, spans
from ._checks import describe_non_finite
from ._kernels import native
from ._rows import Rows
from ._state import Saveable, is_floats

SCALES = ("auto", "standard", "minmax", None)


@dataclass(frozen=True, eq=False)
class Scaling(Saveable, kind="scaling"):
    """`(x - shift) * factor`, column by column."""

    method: str
    shift: Array
    factor: Array

    def _is_consistent(self) -> bool:
        return is_floats(self.shift, len(self.factor)) and is_floats(self.factor, len(self.shift))

    def apply(self, rows: Rows, selection: Selection, out: Array, threads: int) -> None:
        if not native.scale_rows(rows.block(selection), self.shift, self.factor, out, threads):
            _refuse_unusable(rows, selection, ~np.isfinite(out))


def _refuse_unusable(rows: Rows, selection: Selection, unusable: Array) -> NoReturn:
    row, column = np.argwhere(unusable)[0]
    value = rows.block(selection)[row, column]
    place = rows.place(np.arange(rows.shape[0])[selection][row], column)
    if np.isfinite(value):
        raise ValueError(
            f"X has {value:g} at {place}, which is too large to compute with. "
            "Correct the value, or fit with dtype='float64'."
        )
    raise ValueError(f"X has {describe_non_finite(value)} at {place}. Remove such rows.")


@dataclass(frozen=True)
class ColumnSummary:
    mean: Array
    deviation: Array
    low: Array
    high: Array


def summarise_columns(rows: Rows, weights: Array | None, threads: int) -> ColumnSummary:
    n_rows, n_columns = rows.shape
    summary = np.zeros((5, n_columns))
    total, mean, squares, low, high = summary
    low[:], high[:] = np.inf, -np.inf
    for span in spans(n_rows, block_rows(n_columns // 2)):
        block = rows.block(span)
        native.summarise_columns(
            block, None if weights is None else weights[span], summary, threads
        )
        if (low == -np.inf).any() or (high == np.inf).any():
            _refuse_unusable(rows, span, np.isinf(block))
    empty = total == 0
    total[empty], low[empty], high[empty] = 1, 0, 0
    deviation = np.sqrt(np.maximum(squares, 0) / total)
    # Squares of extreme values overflow or vanish; the range still gives their size.
    usable = np.isfinite(deviation) & (deviation > 0)
    return ColumnSummary(mean, np.where(usable, deviation, high / 4 - low / 4), low, high)


def _reciprocal(spread: Array, summary: ColumnSummary) -> Array:
    """1 / spread, or 1 where a column is constant up to rounding."""
    size = np.maximum(np.abs(summary.low), np.abs(summary.high))
    varies = summary.high - summary.low > np.maximum(4 * np.spacing(size), 1e-300)
    return np.divide(1, spread, out=np.ones_like(spread), where=varies)  # type: ignore[no-any-return]


def learn_scaling(method: str | None, rows: Rows, weights: Array | None, threads: int) -> Scaling:
    if method is None:
        return Scaling("none", np.zeros(rows.shape[1]), np.ones(rows.shape[1]))
    summary = summarise_columns(rows, weights, threads)
    if method == "minmax":
        return Scaling(method, summary.low, _reciprocal(summary.high - summary.low, summary))
    return Scaling("standard", summary.mean, _reciprocal(summary.deviation, summary))
