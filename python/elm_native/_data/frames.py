"""The columns of pandas and polars frames, as NumPy arrays. Neither library is imported."""

import numbers
import sys
from decimal import Decimal
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.checks import is_missing


class ColumnTable:
    """Named columns, as the library itself keeps them. A column of objects is categorical."""

    def __init__(self, columns: dict[str, Array]) -> None:
        self._columns = columns
        self.shape = len(next(iter(columns.values()))), len(columns)

    def to_dict(self) -> dict[str, Array]:
        return self._columns


def _is_from(library: str, name: str, value: Any) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, getattr(module, name))


def is_frame(X: Any) -> bool:
    if _is_from("polars", "LazyFrame", X):
        raise TypeError("X is a polars LazyFrame. Pass X.collect().")
    return (
        isinstance(X, ColumnTable)
        or _is_from("pandas", "DataFrame", X)
        or _is_from("polars", "DataFrame", X)
    )


def frame_columns(frame: Any) -> dict[str, Any]:
    """Each column under its name as text."""
    columns: dict[str, Any] = {}
    pandas = _is_from("pandas", "DataFrame", frame)
    for name, column in frame.items() if pandas else frame.to_dict().items():
        if str(name) in columns:
            raise ValueError(f"X has two columns named {name!r}. Give each column its own name.")
        columns[str(name)] = column
    return columns


def is_categorical(column: Any) -> bool:
    return str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum"))


def column_values(name: str, column: Any) -> Array:
    """Numbers with NaN for a missing value; or, where any value is not a number, objects."""
    values = np.asarray(column.to_numpy() if hasattr(column, "to_numpy") else column)
    if values.dtype.kind in "mMcV" or values.ndim != 1:
        raise _unusable(name, str(column.dtype))
    if values.dtype.kind in "biuf":
        return values
    items = values.tolist()
    types = set(map(type, items))
    if any(issubclass(kind, str | bytes) for kind in types):
        return values.astype(object, copy=False)
    present = np.array([not is_missing(item) for item in items])
    for item in values[present].tolist():
        if not isinstance(item, numbers.Real | np.bool_ | Decimal):
            if is_categorical(column):
                return values
            raise _unusable(name, type(item).__name__)
    return np.where(present, values, np.nan).astype(np.float64)


def _unusable(name: str, kind: str) -> TypeError:
    return TypeError(
        f"X has {kind} values in column {name!r}. Make them numbers or text, or drop the column."
    )


def _category(item: Any) -> str | None:
    if is_missing(item):
        return None
    # One missing value turns a column of whole numbers into floats.
    whole = isinstance(item, bool) or (isinstance(item, float) and item.is_integer())
    return str(int(item) if whole else item)


def factorise(values: Array) -> tuple[list[str | None], Array]:
    """The distinct values as text (None if missing), and for each row its place in that list."""
    places: dict[Any, int] = {}
    codes = [places.setdefault(item, len(places)) for item in values.tolist()]
    return [_category(item) for item in places], np.array(codes, np.int32)
