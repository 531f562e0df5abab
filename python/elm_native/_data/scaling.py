"""Input scaling and imputation, as stored in a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from .._base.arrays import Array, Selection, empty_block
from .._base.checks import describe_non_finite
from .._base.immutable import Immutable, is_floats
from .._base.kernels import native
from .blocks import Block, SparseBlock, with_entries
from .rows import Rows

# The rows of a scaling table. An entry x, or the fill if x is NaN, becomes
# z = (x - shift) * factor. Where the warp factor is not zero, it then becomes
# (asinh(z) - warp shift) * warp factor.
SHIFT, FACTOR, WARP_SHIFT, WARP_FACTOR, FILL = range(5)
_FAR_ZERO = 8


def linear_table(shift: Array, factor: Array | float) -> Array:
    table = np.zeros((5, len(shift)))
    table[SHIFT], table[FACTOR], table[FILL] = shift, factor, np.nan
    return table


@dataclass(frozen=True, eq=False)
class Scaling(Immutable):
    method: str
    table: Array  # (5, inputs)

    def _is_consistent(self) -> bool:
        return is_floats(self.table, 5, self.n_inputs) and self.table.flags.c_contiguous

    @cached_property
    def n_inputs(self) -> int:
        return int(self.table.shape[1])

    @cached_property
    def _scaled_zeros(self) -> Array:
        zeros = np.zeros((1, self.n_inputs))
        native.scale_rows(zeros, self.table, zeros, 1)
        return zeros.ravel()

    @cached_property
    def _sparse_baseline(self) -> tuple[Array, Array]:
        """The baseline of sparse blocks, and the columns that are stored in full instead.

        Where zero lies far outside a column's values, differences from it would cancel.
        """
        is_far = np.abs(self._scaled_zeros) > _FAR_ZERO
        return np.where(is_far, 0, self._scaled_zeros), np.flatnonzero(is_far)

    @cached_property
    def _changes_nothing(self) -> bool:
        return bool((self.table[FACTOR] == 1).all() and not self.table[[SHIFT, WARP_FACTOR]].any())

    @property
    def imputes(self) -> bool:
        return not np.isnan(self.table[FILL]).any()

    def apply(self, rows: Rows, selection: Selection, dtype: np.dtype, threads: int) -> Block:
        """The scaled (selected rows, inputs). An unusable value raises an error that locates it."""
        block = rows.block(selection)
        if not rows.is_sparse:
            if (
                self._changes_nothing
                and _is_ready(block, dtype)
                and native.all_finite(block, threads)
            ):
                return np.asarray(block)
            out = empty_block(len(block), self.n_inputs, dtype)
            if not native.scale_rows(block, self.table, out, threads):
                refuse_unusable(rows, selection, block, ~np.isfinite(out))
            return out
        # The stored entries are scaled as one long row.
        values, table = np.empty((1, block.nnz)), self.table.take(block.indices, axis=1)
        if block.nnz and not native.scale_rows(block.data[None], table, values, threads):
            refuse_unusable(rows, selection, block, with_entries(block, ~np.isfinite(values[0])))
        baseline, far = self._sparse_baseline
        matrix = with_entries(block, values[0] - baseline[block.indices])
        if len(far):
            row, at = np.nonzero(with_entries(block, np.ones(block.nnz))[:, far].toarray() == 0)
            matrix += type(block)((self._scaled_zeros[far[at]], (row, far[at])), shape=block.shape)
        return SparseBlock(matrix, baseline)


def _is_ready(block: Array, dtype: np.dtype) -> bool:
    """Whether the kernels can read it in place. Rows a page apart would compete for a cache set."""
    flags = block.flags
    return bool(
        block.dtype == dtype and flags.c_contiguous and flags.aligned and block.strides[0] % 1024
    )


def refuse_unusable(rows: Rows, selection: Selection, block: Any, unusable: Any) -> NoReturn:
    row, column = (int(found[0]) for found in unusable.nonzero())
    value = float(block[row, column])
    place = f"row {np.arange(rows.shape[0])[selection][row]}, column {rows.column_name(column)}"
    if np.isfinite(value):
        raise ValueError(
            f"X has {value:g} at {place}, which is too large to compute with. "
            "Correct the value, or fit with dtype='float64'."
        )
    remedy = ", or fit with missing='impute'" if np.isnan(value) else ""
    raise ValueError(f"X has {describe_non_finite(value)} at {place}. Remove such rows{remedy}.")
