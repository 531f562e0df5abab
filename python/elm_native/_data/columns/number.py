"""A column of quantities."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..._base.arrays import Array
from ..._base.labels import listed
from .amounts import DURATION, conversion, multiplier, read_amount, read_duration, read_truth
from .base import Column, Conventions, strays, warn_of_strays
from .containers import Cells, read_cells
from .strings import Strings, tidy
from .survey import Survey
from .times import Times


@dataclass(frozen=True, eq=False)
class Number(Column):
    kind: ClassVar[str] = "number"
    unit: str = ""
    decimal: str | None = None  # The mark of its text. None if it was fitted on typed numbers.
    is_empty: bool = False  # Whether it had no value. Text or dates in it then count as missing.

    @classmethod
    def of(cls, name: str, survey: Survey, conventions: Conventions) -> "Number":
        if survey.holds_durations:
            return cls(DURATION, ".")
        return cls(survey.unit, _decimal_mark(name, survey, conventions))

    def settled(self, name: str, cells: Cells, conventions: Conventions) -> "Number":
        if not isinstance(cells, Strings) or self.is_empty or self.unit == DURATION:
            return self
        survey = Survey(cells)
        if survey.holds_durations and not self.unit:
            return replace(self, unit=DURATION)
        words = [word for word in survey.words if read_truth(word) is None]
        if (
            conventions.is_file
            and len(words) > 2
            and survey.words.total() > 3 * len(survey.numbers)
        ):
            raise ValueError(
                f"Column {name!r} should hold numbers, but it holds {listed(words, 3)}."
            )
        usual = survey.unit if survey.units else self.unit
        if math.isnan(conversion(usual, self.unit)) and (usual or self.unit == "%"):
            raise ValueError(
                f"Column {name!r} is in {usual or 'plain numbers'}, but the model was fitted on "
                f"{self.unit or 'plain numbers'}. Write it the same way."
            )
        return replace(self, decimal=_decimal_mark(name, survey, conventions))

    def parse(self, name: str, column: Any) -> Array:
        cells = read_cells(name, column)
        if isinstance(cells, np.ndarray):
            return cells
        if self.is_empty and (isinstance(cells, Times) or cells.origin != "written"):
            return np.full(len(cells), np.nan)
        if isinstance(cells, Times):
            raise TypeError(
                f"X has dates in column {name!r}, where the model was fitted on numbers."
            )
        values = cells.plain_numbers(self.decimal or ".")
        if len(rows := np.flatnonzero(np.isnan(values))):
            # Beside amounts in thousands or millions, a bare number is in doubt too.
            rows = np.arange(len(values)) if multiplier(self.unit) else rows
            others = cells.take(rows)
            numbers = np.array([self._number(each or "") for each in others.labels])
            values[rows] = numbers[others.codes]
        return values

    def _number(self, cell: str) -> float:
        if self.unit == DURATION and (seconds := read_duration(tidy(cell))) is not None:
            return seconds
        if (amount := read_amount(cell)) is None:
            truth = read_truth(cell.strip())
            return math.nan if truth is None else truth
        value = amount.under(self.decimal or ".")
        # A spreadsheet's own numbers have a point, even beside text that has commas.
        value = amount.point if math.isnan(value) and "," not in cell else value
        # A bare number is in the column's unit, unless that is a multiplier such as thousands.
        value *= conversion(amount.unit, self.unit) if amount.unit or multiplier(self.unit) else 1
        return value if math.isfinite(value) else math.nan

    def learnt(self, name: str, cells: Cells, notes: list[str], *, automatic: bool) -> "Number":
        assert isinstance(cells, np.ndarray)
        is_empty = bool(cells[0] != cells[0] and np.isnan(cells).all())
        return replace(self, is_empty=True) if is_empty else self

    def values(self, name: str, column: Any) -> Array:
        if isinstance(cells := read_cells(name, column), np.ndarray):
            return cells
        written = self.settled(name, cells, Conventions(usual_decimal=self.decimal))
        values = written.parse(name, cells)
        rows, texts = strays(cells, values)
        # Where the training cells were text too, a stray word is as missing as it was there.
        if (
            len(rows)
            and not self.is_empty
            and (self.decimal is None or len(rows) == len(values) > 2)
        ):
            raise TypeError(
                f"X has {texts[0]!r} at row {rows[0]}, column {name!r}, where the model was fitted "
                "on numbers. Convert the column to numbers."
            )
        if not self.is_empty:
            warn_of_strays(name, self, rows, texts)
        return values

    def describe(self) -> str:
        return "a duration, in seconds" if self.unit == DURATION else ""


def _decimal_mark(name: str, survey: Survey, conventions: Conventions) -> str:
    marks, ambiguous = {survey.decimal, conventions.usual_decimal} - {None}, survey.ambiguous
    if conventions.decimal or len(marks) == 1 or ambiguous is None:
        return conventions.decimal or survey.decimal or conventions.usual_decimal or "."
    # Semicolons suggest decimal commas, and commas between the cells a decimal point.
    separator = conventions.separator
    if not marks and (separator == "," or ("," not in ambiguous and separator != ";")):
        return "."
    # Beside whole numbers in the hundreds, 1,200 is not a little more than one.
    if (
        not marks
        and len(survey.bare) > 2
        and 100 <= np.median(survey.bare) <= max(survey.bare) < 1000
    ):
        return "." if "," in ambiguous else ","
    remedy = "Pass --decimal . or --decimal ," if conventions.is_file else "Convert it to numbers."
    raise ValueError(
        f"In column {name!r}, {ambiguous!r} may have a decimal mark or a thousands separator, and "
        f"the other cells do not settle it. {remedy}"
    )
