"""The cells of a pandas, polars, Arrow or NumPy column. None of those libraries is imported."""

import datetime
import numbers
import sys
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from ..._base.arrays import Array
from ..._base.checks import is_missing
from .strings import ArrowStrings, Origin, Strings
from .times import UNIT, Times, name_of_zone, times_of
from .written_dates import as_moment

# Numbers with NaN for a missing one, text, or instants.
Cells: TypeAlias = Array | Strings | Times
# With more rows than this, a library's own factorising repays its cost.
_FEW_ROWS = 64


def is_from(library: str, name: str, value: Any) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, getattr(module, name, ()))


def _type_of(column: Any) -> Any:
    return column.dtype if hasattr(column, "dtype") else getattr(column, "type", None)


def _type_name(column: Any) -> str:
    kind = _type_of(column)
    return "" if isinstance(kind, np.dtype) else str(kind).lower()


def is_categorical(column: Any) -> bool:
    return _type_name(column).startswith(("categor", "enum", "dictionary"))


def _unusable(name: str, kind: str) -> TypeError:
    return TypeError(
        f"X has {kind} values in column {name!r}. Make them numbers or text, or drop the column."
    )


def _label(item: Any) -> str | None:
    if type(item) is str:
        return item
    if is_missing(item):
        return None
    # One missing value turns a column of whole numbers into floats.
    whole = isinstance(item, bool) or (isinstance(item, float) and item.is_integer())
    return str(int(item) if whole else item)


def _factorised(column: Any) -> tuple[list[Any], Array]:
    """Distinct values, and each row's place among them. They do not pass through NumPy, where one
    missing value would round 64-bit identifiers."""
    if len(column) > _FEW_ROWS and is_from("pandas", "Series", column):
        codes, values = column.factorize()
        return [*values.tolist(), None], codes % (len(values) + 1)
    if len(column) == 1 and is_from("pandas", "Series", column) and is_categorical(column):
        item = column.array[0]  # Many times quicker than `tolist`.
        items = [item.item() if isinstance(item, np.generic) else item]
    elif isinstance(column, np.ndarray) or is_from("pandas", "Series", column):
        items = column.tolist()
    else:
        items = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
    places = {item: place for place, item in enumerate(dict.fromkeys(items))}
    return list(places), np.fromiter(map(places.__getitem__, items), np.int32, len(items))


def as_strings(name: str, column: Any) -> Strings:
    """Any column, with numbers taken for labels."""
    if isinstance(column, Strings):
        return column
    try:
        values, codes = _factorised(column.values if isinstance(column, Times) else column)
    except TypeError as error:
        raise _unusable(name, "unhashable") from error
    origin: Origin = "declared" if is_categorical(column) else "typed"
    return Strings([_label(each) for each in values], codes, origin)


def _typed_times(column: Any, zone: str) -> Times | None:
    """If the column's type says that it holds them."""
    kind, name = _type_of(column), _type_name(column)
    if isinstance(kind, np.dtype):
        return Times(np.asarray(column).astype(UNIT)) if kind.kind == "M" else None
    if name.startswith("period"):
        return _typed_times(column.dt.to_timestamp(), zone)
    if not name.startswith(("date", "timestamp")):
        return None
    if is_from("pandas", "DatetimeTZDtype", kind):
        values = column.to_numpy(UNIT)
        return Times(values, zone or name_of_zone(kind.tz, values))
    import pyarrow as pa

    arrow = column.to_arrow() if is_from("polars", "Series", column) else column
    arrow = pa.array(arrow) if is_from("pandas", "Series", arrow) else arrow
    return Times(np.asarray(arrow).astype(UNIT), getattr(arrow.type, "tz", None) or "")


def _of_objects(name: str, column: Any, values: Array, zone: str) -> Cells:
    items = values.tolist()
    if any(isinstance(item, str | bytes) for item in items):
        return as_strings(name, column)
    present = np.array([not is_missing(item) for item in items])
    first = values[present.argmax()]
    if as_moment(first):
        distinct, codes = _factorised(values)
        moments = [as_moment(each) for each in distinct]
        if all(moment or is_missing(each) for moment, each in zip(moments, distinct, strict=True)):
            times = times_of(moments, zone)
            return Times(times.values[codes], times.zone)
    if isinstance(first, datetime.timedelta):
        return np.array([getattr(each, "total_seconds", lambda: np.nan)() for each in items])
    for item in values[present].tolist():
        if not isinstance(item, numbers.Real | np.bool_ | Decimal):
            raise _unusable(name, type(item).__name__)
    return np.where(present, values, np.nan).astype(np.float64)


def read_cells(name: str, column: Any, zone: str = "") -> Cells:
    """Text, if the column is categorical or holds any. A duration becomes its seconds. `zone` is
    the time zone that any instants are wanted in."""
    if isinstance(column, Strings | Times):
        return column
    kind, type_name = _type_of(column), _type_name(column)
    if isinstance(kind, np.dtype) and kind.kind in "biuf" and column.ndim == 1:
        return np.asarray(column.to_numpy() if hasattr(column, "to_numpy") else column)
    if is_categorical(column):
        return as_strings(name, column)
    if type_name in ("str", "string", "large_string"):
        is_arrow = is_from("pyarrow", "ChunkedArray", column)
        strings = ArrowStrings(column.combine_chunks()) if is_arrow else as_strings(name, column)
        is_blank = all(label is None for label in strings.labels)
        return np.full(len(strings), np.nan) if is_blank else strings
    if (times := _typed_times(column, zone)) is not None:
        return times
    values = column.to_numpy() if is_from("pandas", "Series", column) else np.asarray(column)
    if values.dtype.kind in "cV" or values.ndim != 1:
        raise _unusable(name, str(kind))
    if values.dtype.kind == "m":
        return np.asarray(values / np.timedelta64(1, "s"))
    return values if values.dtype.kind in "biuf" else _of_objects(name, column, values, zone)


def as_array(cells: Cells) -> Array:
    """(rows,) numbers, instants, or text and None."""
    if isinstance(cells, Times):
        return cells.values
    return cells.as_objects() if isinstance(cells, Strings) else cells


def absent(values: Array) -> Array:
    """(rows,): whether each of `as_array`'s values is missing."""
    return np.asarray(
        np.equal(values, np.array(None)) if values.dtype.kind == "O" else np.isnan(values)
    )
