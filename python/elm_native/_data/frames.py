"""The columns of pandas, polars and Arrow tables, as NumPy arrays. None of those is imported."""

import numbers
import sys
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from .._base.arrays import Array
from .._base.checks import is_missing
from .dates import UNIT, Times, as_moment, times_of

# With more rows than this, a library's own factorising repays its cost.
_FEW_ROWS = 64


class Coded(NamedTuple):
    """A column of categories."""

    labels: list[str | None]  # As text, and None for missing. Some may be equal, or unused.
    codes: Array  # (rows,): each row's place in `labels`.

    def as_objects(self) -> Array:
        return np.array(self.labels, dtype=object).take(self.codes)


class ColumnTable:
    """Named columns, as the library itself keeps them. A column of objects is categorical.

    `zones` has that of each column of `Times`, if any has one. In a table that `is_surveyed`, text
    is known not to be dates.
    """

    def __init__(
        self, columns: dict[str, Array], zones: Sequence[str] = (), *, is_surveyed: bool = False
    ) -> None:
        self._columns: dict[str, Array | Times] = dict(columns)
        self.is_surveyed = is_surveyed
        for (name, values), zone in zip(columns.items(), zones, strict=False):
            if zone:
                self._columns[name] = Times(values, zone)
        self.shape = len(next(iter(columns.values()))), len(columns)

    def to_dict(self) -> dict[str, Array | Times]:
        return self._columns


def is_from(library: str, name: str, value: Any) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, getattr(module, name, ()))


def _is_arrow(X: Any) -> bool:
    return is_from("pyarrow", "Table", X) or is_from("pyarrow", "RecordBatch", X)


def is_frame(X: Any) -> bool:
    if is_from("polars", "LazyFrame", X):
        raise TypeError("X is a polars LazyFrame. Pass X.collect().")
    return (
        isinstance(X, ColumnTable)
        or is_from("pandas", "DataFrame", X)
        or is_from("polars", "DataFrame", X)
        or _is_arrow(X)
    )


def in_memory(X: Any) -> Any:
    """A Dask frame as the pandas one that it stands for, so that its columns keep their names."""
    if is_from("pyarrow", "RecordBatch", X):
        return sys.modules["pyarrow"].Table.from_batches([X])
    return X.compute() if is_from("dask.dataframe", "DataFrame", X) else X


def row_for_row(X: Any, y: Any, sample_weight: Any, *groups: Any) -> tuple[Any, ...]:
    """Each of them in memory. Dask frames come from one graph, or a shuffle would part them."""
    given = [X, y, sample_weight, *groups]
    if type(X) is np.ndarray:
        return X, y, sample_weight, *groups
    kinds = ("DataFrame", "Series")
    if lazy := [
        at
        for at, each in enumerate(given)
        if any(is_from("dask.dataframe", kind, each) for kind in kinds)
    ]:
        graphs = [given[at].to_delayed(optimize_graph=False) for at in lazy]
        for at, parts in zip(lazy, sys.modules["dask"].compute(*graphs), strict=True):
            given[at] = sys.modules["pandas"].concat(parts)
    check_same_order(
        given[0], **dict(zip(("y", "sample_weight", "groups"), given[1:], strict=False))
    )
    return tuple(given)


def check_same_order(X: Any, **beside: Any) -> None:
    """Where pandas labels the same rows in another order, either matching could be meant."""
    if not is_from("pandas", "DataFrame", X):
        return
    for name, other in beside.items():
        if not (is_from("pandas", "Series", other) or is_from("pandas", "DataFrame", other)):
            continue
        ours, theirs = X.index, other.index
        if len(ours) == len(theirs) and not ours.equals(theirs) and theirs.isin(ours).all():
            raise ValueError(
                f"The index of {name} has the rows of X in another order. Pass {name}.loc[X.index] "
                f"to match them by index, or {name}.to_numpy() to match them by position."
            )


def _is_one_matrix(frame: Any) -> bool:
    """Whether a pandas frame is quicker to read at once. That may copy it, so it must be small."""
    types = set(frame.dtypes) if frame.shape[1] > 8 and frame.size <= 2**24 else set()
    return len(types) == 1 and isinstance(kind := types.pop(), np.dtype) and kind.kind in "biuf"


def frame_columns(frame: Any, *, is_mixed: bool = False) -> dict[str, Any]:
    """Each column under its name as text. `is_mixed` saves asking whether all have one type."""
    if _is_arrow(frame):
        named = zip(frame.column_names, frame.columns, strict=True)
    elif not is_from("pandas", "DataFrame", frame):
        named = frame.to_dict().items()
    elif not is_mixed and _is_one_matrix(frame):
        named = zip(frame.columns, frame.to_numpy().T, strict=True)
    else:
        named = frame.items()
    columns: dict[str, Any] = {}
    for name, column in named:
        if str(name) in columns:
            raise ValueError(f"X has two columns named {name!r}. Give each column its own name.")
        columns[str(name)] = column
    return columns


def _type_of(column: Any) -> Any:
    return column.dtype if hasattr(column, "dtype") else getattr(column, "type", None)


def is_categorical(column: Any) -> bool:
    kind = _type_of(column)
    name = "" if isinstance(kind, np.dtype) else str(kind).lower()
    return name.startswith(("categor", "enum", "dictionary"))


def column_values(name: str, column: Any) -> Array:
    """Numbers with NaN for a missing value; or, where any value is not a number, objects."""
    values = column.to_numpy() if is_from("pandas", "Series", column) else np.asarray(column)
    if values.dtype.kind in "mMcV" or values.ndim != 1:
        raise _unusable(name, str(_type_of(column)))
    if values.dtype.kind in "biuf":
        return np.asarray(values)
    items = values.tolist()
    if any(isinstance(item, str | bytes) for item in items):
        return np.asarray(values, object)
    present = np.array([not is_missing(item) for item in items])
    for item in values[present].tolist():
        if not isinstance(item, numbers.Real | np.bool_ | Decimal):
            if is_categorical(column):
                return np.asarray(values)
            raise _unusable(name, type(item).__name__)
    return np.where(present, values, np.nan).astype(np.float64)


def _unusable(name: str, kind: str) -> TypeError:
    return TypeError(
        f"X has {kind} values in column {name!r}. Make them numbers or text, or drop the column."
    )


def _category(item: Any) -> str | None:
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


def as_categories(name: str, column: Any) -> Coded:
    """Any column, with numbers taken for labels."""
    try:
        values, codes = _factorised(column)
    except TypeError as error:
        raise _unusable(name, "unhashable") from error
    return Coded([_category(each) for each in values], codes)


def _typed_times(column: Any) -> Times | None:
    """If the column's type says that it holds them."""
    if isinstance(column, Times):
        return column
    kind = _type_of(column)
    if isinstance(kind, np.dtype):
        return Times(np.asarray(column).astype(UNIT)) if kind.kind == "M" else None
    if str(kind).startswith("period"):
        return _typed_times(column.dt.to_timestamp())
    if not str(kind).lower().startswith(("date", "timestamp")):
        return None
    import pyarrow as pa

    arrow = column.to_arrow() if is_from("polars", "Series", column) else column
    arrow = pa.array(arrow) if is_from("pandas", "Series", arrow) else arrow
    return Times(np.asarray(arrow).astype(UNIT), getattr(arrow.type, "tz", None) or "")


def as_times(name: str, column: Any, zone: str | None = None) -> Times:
    """From dates, times or ISO 8601 text. In `zone`, or else in the column's own."""
    if (typed := _typed_times(column)) is not None:
        return typed if zone is None else typed.in_zone(zone, name)
    values, codes = _factorised(column)
    moments = [as_moment(each) for each in values]
    for at, (value, moment) in enumerate(zip(values, moments, strict=True)):
        if moment is None and not is_missing(value) and value != "":
            raise TypeError(
                f"X has {value!r} at row {np.argmax(codes == at)}, column {name!r}, which holds "
                "dates. Pass dates there, or text such as '2024-03-31 14:00'."
            )
    own = next((each.tzinfo for each in moments if each and each.tzinfo), None)
    times = times_of(moments, zone or (own.key if isinstance(own, ZoneInfo) else None))
    times = Times(times.values[codes], times.zone)
    return times if zone is None else times.in_zone(zone, name)


def _first_object(column: Any) -> Any:
    kind = _type_of(column)
    if not (
        kind == np.dtype(object) if isinstance(kind, np.dtype) else "time" in str(kind).lower()
    ):
        return None
    return next((item for item in np.asarray(column) if not is_missing(item)), None)


def read_column(name: str, column: Any) -> Array | Coded | Times:
    """Dates; categories, if the column is declared so or holds any text; or else numbers."""
    if not is_categorical(column):
        if (typed := _typed_times(column)) is not None:
            return typed
        if not isinstance(first := _first_object(column), str) and as_moment(first):
            return as_times(name, column)
        values = column_values(name, column)
        if values.dtype.kind != "O":
            return values
    return as_categories(name, column)
