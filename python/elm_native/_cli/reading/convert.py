"""From cells to arrays, with an account of those that could not be read."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..._base.arrays import Array
from ..._data.dates import times_of
from ..._format.table_model import Column, Reading
from .arrays import Cells, factorised, plain_numbers, take
from .base import Chunk, Table
from .cells import CURRENCIES, folded, means_missing, read_amount, tidy
from .columns import listed
from .dates import read_date
from .survey import Profile, Survey

_EXAMPLES = 3
_MULTIPLIERS = ("k", "K", "M", "B", "bn", "mn")


class Converter:
    """Reads one column as floats with NaN, as text with None, or as times with NaT."""

    def __init__(self, column: Column, position: int, decimal: str, row_word: str) -> None:
        self.column = column
        self._position = position
        self._decimal = decimal
        self._row_word = row_word
        words = column.spellings or ()
        self._known = {folded(tidy(word)): word for word in words} | {
            tidy(word): word for word in words
        }
        self.forget()

    def forget(self) -> None:
        """Resets the counts of missing and unreadable cells, before another pass."""
        self.n_missing = self.n_strays = 0
        self.unseen: list[str] = []
        self._strays: dict[str, int] = {}

    def read(self, chunk: Chunk) -> Array:
        cells = chunk.columns[self._position]
        if self.column.spellings is not None:
            distinct, codes = factorised(cells)
            labels = np.array([self._category(tidy(cell)) for cell in distinct], object)
            self.n_missing += int(absent(labels)[codes].sum())
            return np.asarray(labels.take(codes))
        if self.column.dates is not None:
            values, odd = self._read_each(cells, chunk.lines), np.empty(0, int)
        else:
            values, odd = plain_numbers(cells, self._decimal)
        if len(odd):
            # Beside amounts in thousands or millions, a bare number is in doubt too.
            odd = odd if self._takes("") else np.arange(len(values))
            values[odd] = self._read_each(take(cells, odd), chunk.lines[odd])
        self.n_missing += int(np.isnan(values).sum())
        return values

    def _read_each(self, cells: Cells, lines: Array) -> Array:
        places, codes = factorised(cells)
        if (order := self.column.dates) is None:
            values = np.array([self._number(cell) for cell in places])
        else:
            moments = [read_date(tidy(cell), order) for cell in places]
            values = times_of(moments, self.column.zone).values
        counts = np.bincount(codes)
        for at in np.flatnonzero(np.isnan(values)).tolist():
            if not means_missing(text := tidy(places[at])):
                self.n_strays += int(counts[at])
                if len(self._strays) < _EXAMPLES:
                    self._strays.setdefault(text, int(lines[np.argmax(codes == at)]))
        return np.asarray(values[codes])

    def _number(self, cell: Any) -> float:
        amount = read_amount(cell)
        if amount is None or not self._takes(amount.unit):
            return math.nan
        value = amount.under(self._decimal)
        return value if math.isfinite(value) else math.nan

    def _takes(self, unit: str) -> bool:
        """Whether a cell with this unit can be read. A bare number is taken to be in the column's
        unit, unless that unit may be a multiplier such as thousands."""
        own = self.column.unit
        return unit == own or not (unit or own.lstrip(CURRENCIES) in _MULTIPLIERS)

    def _category(self, text: str) -> str | None:
        """The category that a cell's text stands for, whatever its letter case."""
        known = self._known.get(text) or self._known.get(folded(text))
        if known or means_missing(text):
            return known
        if len(self.unseen) < _EXAMPLES and text not in self.unseen:
            self.unseen.append(text)
        return text

    def strays(self) -> str | None:
        if not self.n_strays:
            return None
        examples, first = listed(list(self._strays)), min(self._strays.values())
        noun = "number" if self.column.dates is None else "date"
        count = (
            f"1 cell that is not a {noun}"
            if self.n_strays == 1
            else f"{self.n_strays} cells that are not {noun}s"
        )
        where = f"first at {self._row_word} {first}"
        return f"column {self.column.name!r} has {count} ({examples}; {where})"


def absent(values: Array) -> Array:
    return np.asarray(
        np.equal(values, np.array(None)) if values.dtype.kind == "O" else np.isnan(values)
    )


def _decimal_mark(column: Column, profile: Profile, table: Table, hint: str | None) -> str:
    marks = {profile.decimal, hint} - {None}
    if len(marks) == 1 or profile.ambiguous is None or not column.holds_numbers:
        return profile.decimal or hint or "."
    # Semicolons suggest decimal commas, and commas between the cells a decimal point.
    if not marks and (
        table.separator == "," or ("," not in profile.ambiguous and table.separator != ";")
    ):
        return "."
    raise ValueError(
        f"In column {column.name!r}, {profile.ambiguous!r} may have a decimal mark or a thousands "
        "separator, and the other cells do not settle it. Pass --decimal . or --decimal ,"
    )


def _with_order(column: Column, profile: Profile, asked: str | None) -> Column:
    """A column of dates, with the order that this table has them in."""
    dates, name = profile.dates, column.name
    if dates.zone and not column.zone:
        raise ValueError(
            f"Column {name!r} has time zones, but the model was fitted on times without them. "
            "Write the local times alone."
        )
    if profile.n_numbers + profile.n_words > max(2 * dates.n_dates, 2):
        found = listed([*profile.words, *profile.first_numbers], 3)
        raise ValueError(f"Column {name!r} should hold dates, but it holds {found}.")
    order = dates.order(asked or column.dates)
    if asked and order != asked and dates.n_read[asked] < 0.9 * max(dates.n_read.values()):
        raise ValueError(f"Many dates in column {name!r} are impossible under --dates {asked}.")
    if order is None and not asked:
        raise ValueError(f"Column {name!r} cannot be read: {dates.doubt()}.")
    return replace(column, dates=asked or order)


def converters(
    columns: tuple[Column, ...],
    positions: list[int],
    table: Table,
    found: Survey,
    reading: Reading,
    decimal: str | None,
    order: str | None,
) -> list[Converter]:
    """A converter for each column. `decimal` and `order` are the decimal mark and the order of
    dates that the user named, if any."""
    is_alike = reading.separator == table.separator or len(table.names) == 1
    made = []
    for column, at in zip(columns, positions, strict=True):
        profile = found.profiles[at]
        usual = profile.units.most_common(1)[0][0] if profile.units else column.unit
        column = column if column.dates is None else _with_order(column, profile, order)
        if column.holds_numbers and usual != column.unit and (usual or column.unit == "%"):
            raise ValueError(
                f"Column {column.name!r} is in {usual or 'plain numbers'}, but the model was "
                f"fitted on {column.unit or 'plain numbers'}. Write it the same way."
            )
        hint = found.decimal_beside(at) or (reading.decimal if is_alike else None)
        mark = decimal or _decimal_mark(column, profile, table, hint)
        made.append(Converter(column, at, mark, table.row_word))
    return made
