"""What every file format provides."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._base.arrays import Array
from ..._data.columns.strings import folded, tidy
from .arrays import as_list

MOST_COLUMNS = 20_000
EMPTY_ROW = "empty"  # The key of a note that matters only where rows come out again.
_CHUNK_CELLS = 2**18


@dataclass(frozen=True)
class ReadOptions:
    """What the user said of a file. None leaves it to be worked out."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    # Whether the table has a header, or a function that tells it from the first row.
    has_header: bool | Callable[[list[Any]], bool] = True
    missing_codes: tuple[str, ...] = ()
    in_seconds: bool = True  # Whether durations are converted, or left in the file's own unit.


@dataclass(frozen=True)
class Chunk:
    columns: Sequence[Any]  # Arrow arrays.
    lines: Array  # Where each row is in the file, counted as its user would.
    declared: Sequence[Any] = ()  # The same columns in the file's own types, if it has those.

    def take(self, rows: Array) -> "Chunk":
        columns, declared = (
            [cells.take(rows) for cells in each] for each in (self.columns, self.declared)
        )
        return Chunk(columns, self.lines[rows], declared)

    def row(self, at: int) -> list[Any]:
        return [as_list(cells)[0] for cells in self.take(np.array([at])).columns]


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...]  # Empty for a column without a heading.
    chunks: Callable[[], Iterator[Chunk]]  # Each call reads the file again.
    separator: str | None = None
    row_word: str = "row"
    by_position: bool = False  # Whether the names are only the columns' numbers.
    # Notes for the user. The key keeps each kind of note from being given twice.
    notes: dict[str, str] = field(default_factory=dict)
    target: str | None = None  # If the format says which column that is.
    row_names: frozenset[int] = frozenset()  # The columns that hold the names of the rows.
    categorical: frozenset[int] = frozenset()  # The columns that the format calls categorical.
    typed: frozenset[int] = frozenset()  # Those whose text is never a number or a missing value.


def chunk_rows(n_columns: int) -> int:
    if n_columns > MOST_COLUMNS:
        raise ValueError(f"it has {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}")
    return max(_CHUNK_CELLS // max(n_columns, 1), 16)


def name_key(name: str) -> str:
    """A key that is equal for different spellings of one heading."""
    return re.sub(r"[\s_.\-]+", "", folded(tidy(name))) or name.strip()


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))
