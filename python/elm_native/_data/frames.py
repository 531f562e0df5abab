"""The tables of pandas, polars and Arrow, and the library's own. None of those is imported."""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._base.arrays import Array
from .columns import Column
from .columns.containers import Cells, as_strings, is_from
from .columns.strings import Strings
from .columns.times import Times


class ColumnTable:
    """Named columns, as the library itself keeps them. A column of objects holds text.

    `zones` has that of each column of instants, if any has one. `kinds` are given where the columns
    have been recognised already.
    """

    def __init__(
        self,
        columns: Mapping[str, Array],
        zones: Sequence[str] = (),
        *,
        categorical: Collection[str] = (),
        kinds: Mapping[str, Column] | None = None,
    ) -> None:
        self._columns, self.kinds = dict[str, Cells](columns), kinds
        for (name, values), zone in zip(columns.items(), zones, strict=False):
            if zone:
                self._columns[name] = Times(values, zone)
        for name in categorical:
            cells = as_strings(name, columns[name])
            self._columns[name] = Strings(cells.labels, cells.codes, "declared")
        self.shape = len(next(iter(columns.values()))), len(columns)

    def to_dict(self) -> dict[str, Cells]:
        return self._columns


def of_mapping(X: Mapping[Any, Any]) -> ColumnTable:
    """A dict of single values is one row, and one of sequences is a table."""
    columns = {}
    is_numbered = all(isinstance(name, int) for name in X)  # As the columns of an array are.
    for name, value in sorted(X.items()) if is_numbered else X.items():
        is_number = isinstance(value, int | float | np.number | np.bool_)
        cells = (
            [value]
            if is_number or isinstance(value, str | bytes) or not np.iterable(value)
            else value
        )
        is_typed = is_number or hasattr(cells, "dtype")
        columns[str(name)] = np.asarray(cells) if is_typed else np.fromiter(cells, object)
    if len({each.shape for each in columns.values()}) != 1:
        raise ValueError("X is a dict, so it needs one value for each column, or equally many.")
    return ColumnTable(columns)


def is_list_of_texts(X: Any) -> bool:
    """Whether X is one column of text, as a list, an array or a series."""
    is_flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return (
        is_flat
        and not hasattr(X, "dask")
        and any(isinstance(each, str) for each, _ in zip(X, range(99), strict=False))
    )


def as_table(texts: Any, name: str | None = None) -> ColumnTable:
    own = getattr(texts, "name", None)
    name = name or (own if isinstance(own, str) and own else "text")
    return ColumnTable({name: np.fromiter(texts, object, len(texts))})


def _is_dict(X: Any) -> bool:
    return isinstance(X, Mapping) and not hasattr(X, "shape")  # Some sparse matrices are dicts too.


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
    """A dict as a table, and a Dask frame as the pandas one that it stands for."""
    if _is_dict(X):
        return of_mapping(X)
    if is_from("pyarrow", "RecordBatch", X):
        return sys.modules["pyarrow"].Table.from_batches([X])
    return X.compute() if is_from("dask.dataframe", "DataFrame", X) else X


def row_for_row(X: Any, y: Any, sample_weight: Any, *groups: Any) -> tuple[Any, ...]:
    """Each of them in memory. Dask frames come from one graph, or a shuffle would part them."""
    given = [X, y, sample_weight, *groups]
    if type(X) is np.ndarray:
        return X, y, sample_weight, *groups
    if _is_dict(X):
        table = of_mapping(X)
        # Beside one row, a single value is its target, and so are several values.
        is_bare = y is not None and table.shape[0] == 1 and (np.ndim(y) == 0 or len(y) > 1)
        return table, [y] if is_bare else y, sample_weight, *groups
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
