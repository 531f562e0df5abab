"""What every kind of column provides."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._base.arrays import Array
from ..._base.immutable import Immutable
from .containers import Cells, absent, as_array
from .strings import Strings, means_missing, tidy


@dataclass(frozen=True)
class Conventions:
    """What is known of how a table writes its numbers and dates, beyond any one column."""

    is_file: bool = False  # Whether the remedy for a doubt is a flag of the command line.
    decimal: str | None = None  # The mark that the user named.
    dates: str | None = None  # The order that the user named.
    separator: str | None = None
    usual_decimal: str | None = None  # The mark of the other columns, or else of the fit's table.


@dataclass(frozen=True, eq=False)
class Column(Immutable, ABC):
    """A column goes from its container to typed cells by `parse`, from those to one value a row by
    `values`, and from those to the model's inputs by `fill`."""

    kind: ClassVar[str]

    @property
    def n_inputs(self) -> int:
        return 1

    def settled(self, name: str, cells: Cells, conventions: Conventions) -> "Column":
        """The same column as these cells write it. It refuses cells that leave that in doubt."""
        return self

    @abstractmethod
    def parse(self, name: str, column: Any) -> Cells:
        """Cells that cannot be read become missing."""

    def learnt(self, name: str, cells: Cells, notes: list[str], *, automatic: bool) -> "Column":
        """With what the parsed training cells show. `notes` gets what the user should hear."""
        return self

    @abstractmethod
    def values(self, name: str, column: Any) -> Array:
        """(rows,), for a column of any container."""

    def fill(self, values: Array, out: Array) -> None:
        """Writes the (inputs, rows) of (rows,) values."""
        out[0] = values

    def describe(self) -> str:
        return ""


@dataclass(frozen=True, eq=False)
class SetAside(Column):
    """A column that gives no input, and that new rows need not have."""

    kind: ClassVar[str] = "set aside"
    reason: str

    @property
    def n_inputs(self) -> int:
        return 0

    def parse(self, name: str, column: Any) -> Cells:
        return np.zeros(len(column))

    def values(self, name: str, column: Any) -> Array:
        return np.zeros(len(column), np.int8)

    def fill(self, values: Array, out: Array) -> None:
        pass

    def describe(self) -> str:
        return self.reason


def warn_of_strays(name: str, column: Column, rows: Array, texts: list[str]) -> None:
    """Takes the result of `strays`. Such cells are missing in new rows, as they are in a fit."""
    if len(rows):
        warnings.warn(
            f"In column {name!r}, {texts[0][:40]!r} at row {rows[0]} cannot be read as a "
            f"{column.kind} like the others, and is taken as missing.",
            stacklevel=2,
        )


def strays(cells: Cells, parsed: Cells) -> tuple[Array, list[str]]:
    """The rows whose text could not be read, although it does not stand for a missing value. Then
    the first few such texts."""
    if not isinstance(cells, Strings) or isinstance(parsed, Strings):
        return np.empty(0, int), []
    if len(rows := np.flatnonzero(absent(as_array(parsed)))) == 0:
        return rows, []
    unread = cells.take(rows)
    texts = [tidy(each or "") for each in unread.labels]
    is_stray = ~np.array(list(map(means_missing, texts)))[unread.codes]
    firsts = dict.fromkeys(unread.codes[is_stray][:100].tolist())
    return rows[is_stray], [texts[at] for at in firsts][:3]
