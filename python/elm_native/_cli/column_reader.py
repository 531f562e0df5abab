"""From the cells of a file to typed arrays, with an account of those that could not be read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._base.arrays import Array
from .._base.labels import listed
from .._data.columns import Category, Column, Date, Number
from .._data.columns.base import strays
from .._data.columns.containers import absent, as_array
from .._data.columns.strings import ArrowStrings, Strings
from .reading.arrays import joined
from .reading.base import Chunk, Table

_EXAMPLES = 3


def cells_of(table: Table, position: int, arrow: Any) -> Any:
    """A column of the table as the kinds of column take it."""
    if not pa.types.is_string(arrow.type):
        return arrow
    return ArrowStrings(arrow, "typed" if position in table.typed else "written")


class RowSample:
    """At least `size` rows from all over a table, or all of them, in bounded memory."""

    def __init__(self, size: int) -> None:
        self.n_rows, self._size, self._share = 0, size, 1.0
        self._parts: list[tuple[Array, Sequence[Any]]] = []
        self._rng = np.random.default_rng(0)

    def add(self, columns: Sequence[Any]) -> None:
        self.n_rows += len(columns[0])
        self._parts.append(self._thinned(self._rng.random(len(columns[0])), columns))
        if self._share * self.n_rows > 3 * self._size:
            self._share /= 2
            self._parts = [self._thinned(*each) for each in self._parts]

    def _thinned(self, keys: Array, columns: Sequence[Any]) -> tuple[Array, Sequence[Any]]:
        if len(rows := np.flatnonzero(keys < self._share)) == len(keys):
            return keys, columns
        return keys[rows], [each.take(rows) for each in columns]

    def columns(self) -> list[Any]:
        return [joined(each) for each in zip(*(part for _, part in self._parts), strict=True)]


class ColumnReader:
    """Reads one column as floats with NaN, as text with None, or as times with NaT."""

    def __init__(self, table: Table, position: int, name: str, kind: Column) -> None:
        self.name, self.kind, self._table, self._position = name, kind, table, position
        self._known = {None, *kind.labels} if type(kind) is Category else None
        self.forget()

    @property
    def zone(self) -> str:
        return self.kind.zone if isinstance(self.kind, Date) else ""

    def forget(self) -> None:
        """Resets the counts of missing and unreadable cells, before another pass."""
        self.n_missing = self.n_strays = self._first_stray = 0
        self.unseen: list[str | None] = []
        self._strays: dict[str, None] = {}

    def read(self, chunk: Chunk) -> Array:
        cells = cells_of(self._table, self._position, chunk.columns[self._position])
        parsed = self.kind.parse(self.name, cells)
        values = as_array(parsed)
        if isinstance(self.kind, Number):
            values = np.where(np.isinf(values), np.nan, values.astype(np.float64))
        self.n_missing += int(absent(values).sum())
        if isinstance(parsed, Strings) and self._known and len(self.unseen) < _EXAMPLES:
            unknown = [each for each in parsed.labels if each not in self._known]
            self.unseen = list(dict.fromkeys(self.unseen + unknown))[:_EXAMPLES]
        rows, texts = strays(cells, parsed)
        if len(rows):
            self._first_stray = self._first_stray or int(chunk.lines[rows[0]])
            self.n_strays += len(rows)
            self._strays |= dict.fromkeys(texts if len(self._strays) < _EXAMPLES else ())
        return values

    def strays(self) -> str | None:
        if not self.n_strays:
            return None
        noun, examples = self.kind.kind, listed(list(self._strays)[:_EXAMPLES])
        count = (
            f"1 cell that is not a {noun}"
            if self.n_strays == 1
            else f"{self.n_strays} cells that are not {noun}s"
        )
        where = f"first at {self._table.row_word} {self._first_stray}"
        return f"column {self.name!r} has {count} ({examples}; {where})"
