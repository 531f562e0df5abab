"""The user's X, read a block at a time and never copied whole."""

from typing import Any

import numpy as np

from ._arrays import EVERY_ROW, Array, Selection
from ._checks import as_numbers

_KERNEL_TYPES = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))


class Rows:
    def __init__(self, array: Array) -> None:
        self._array = array
        self.shape: tuple[int, ...] = array.shape

    def block(self, selection: Selection) -> Array:
        """Some rows, in a type that the kernels read."""
        block = self._array if selection is EVERY_ROW else self._array[selection]
        return block if block.dtype in _KERNEL_TYPES else block.astype(np.float64)

    def suits_float32(self) -> bool:
        dtype = self._array.dtype
        return dtype.itemsize == 1 or (dtype.kind == "f" and dtype.itemsize <= 4)

    def place(self, row: int, column: int) -> str:
        return f"row {row}, column {column}"


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        remedy = (
            "Reshape your data: X.reshape(-1, 1) is one column, X.reshape(1, -1) is one row."
            if len(shape) < 2
            else "Flatten each sample with X.reshape(len(X), -1)."
        )
        raise ValueError(f"X must be 2-D (rows x columns), but its shape is {shape}. {remedy}")
    if 0 in shape:
        raise ValueError(f"X is empty: its shape is {shape}. Pass at least one row and column.")


def array_rows(X: Any) -> Rows:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _KERNEL_TYPES:
        return Rows(X)  # A one-row prediction notices the cost of the checks below.
    array = as_numbers("X", X)
    check_shape(array.shape)
    return Rows(array)
