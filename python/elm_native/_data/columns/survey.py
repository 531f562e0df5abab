"""What the cells of a text column look like, before any kind has claimed it."""

import math
from collections import Counter
from functools import cached_property

import numpy as np

from ..._base.arrays import Array, spread_places
from .amounts import conversion, read_amount, read_duration
from .strings import Strings, means_missing, tidy
from .written_dates import DateSurvey, read_date

_GLIMPSED_ROWS, _FEW_CODES = 200, 12


class Survey:
    def __init__(self, cells: Strings) -> None:
        self.words, self.units = Counter[str](), Counter[str]()
        self.blanks = Counter[str]()  # The cells that usually mean a missing value.
        # Cells that are numbers under one decimal mark only, and one whose value depends on it.
        self.marks = Counter[str]()
        self.ambiguous: str | None = None
        glimpse = cells.take(spread_places(len(cells), _GLIMPSED_ROWS))
        self.first_cells = [each.strip() for each in glimpse.labels if each]
        values = self._plain(cells)
        self.units[""] += (n_plain := int(np.count_nonzero(~np.isnan(values))))
        self.bare = values[~np.isnan(values)][:_GLIMPSED_ROWS].tolist()  # Some that have no mark.
        others, counts = [], []
        for cell, count in (
            cells.take(np.flatnonzero(np.isnan(values))) if n_plain else cells
        ).counted():
            if (value := self._add(cell or "", count)) is not None:
                others.append(value)
                counts.append(count)
        self.units = +self.units
        # Those of all the cells that are numbers, in no order.
        self.numbers = np.append(values[~np.isnan(values)], np.repeat(others, counts))

    def _plain(self, cells: Strings) -> Array:
        """Where a glimpse settles the decimal mark, most cells need no closer look."""
        read = list(map(read_amount, self.first_cells))
        amounts = [each for each in read if each]
        marks = {"." if math.isnan(each.comma) else "," for each in amounts if each.is_marked}
        doubtful = (
            text
            for text, each in zip(self.first_cells, read, strict=True)
            if each and not each.is_marked and each.point != each.comma
        )
        self.ambiguous = next(doubtful, None)
        mark = marks.pop() if len(marks) == 1 else None
        values = cells.plain_numbers(mark) if amounts else np.full(len(cells), np.nan)
        if mark and not np.isnan(values).all():
            self.marks[mark] += int(np.count_nonzero(~np.isnan(values)))
        return values

    def _add(self, cell: str, count: int) -> float | None:
        if (amount := read_amount(cell)) is None:
            text = tidy(cell)
            (self.blanks if means_missing(text) else self.words)[text] += count
            return None
        if amount.is_marked:
            self.marks["," if math.isnan(amount.point) else "."] += count
        elif amount.point != amount.comma:
            self.ambiguous = self.ambiguous or cell.strip()
        else:
            self.bare.append(amount.point)
        self.units[amount.unit] += count
        return amount.comma if math.isnan(amount.point) else amount.point

    @property
    def n_present(self) -> int:
        return len(self.numbers) + self.words.total()

    @cached_property
    def n_distinct_numbers(self) -> int:
        return len(np.unique(self.numbers))

    @property
    def decimal(self) -> str | None:
        return max(self.marks, key=self.marks.__getitem__, default=None)

    @property
    def unit(self) -> str:
        return self.units.most_common(1)[0][0] if self.units else ""

    @property
    def has_leading_zeros(self) -> bool:
        return any(each[0] == "0" and each[1:2].isdigit() for each in self.first_cells if each)

    @cached_property
    def dates(self) -> DateSurvey:
        return DateSurvey(self.words)

    @property
    def holds_dates(self) -> bool:
        return self.dates.n_dates > self.n_present / 2 and not self.holds_durations

    @cached_property
    def holds_durations(self) -> bool:
        """Whether most cells are durations, and not all of them could be times of day, or amounts
        in a single unit."""
        texts = [each for each in self.first_cells if not means_missing(each)]
        found = [seconds for each in texts if (seconds := read_duration(each)) is not None]
        if len(found) < 0.85 * len(texts) or not found:
            return False
        others = (each for each in self.words if not read_date(each, ""))
        return len(self.units) > 1 or any(read_duration(each) is not None for each in others)

    @property
    def holds_numbers(self) -> bool:
        """Whether the column is mostly numbers in one unit, and not a few codes beside words."""
        others = [unit for unit in self.units if unit and math.isnan(conversion(unit, self.unit))]
        n_others = sum(self.units[unit] for unit in others)
        # Letters after a few digits name classes or seats, as in 1A and 2B.
        if (
            n_others > 1
            and self.n_distinct_numbers <= _FEW_CODES
            and max(map(len, [self.unit, *others])) == 1
        ):
            return False
        share = (len(self.numbers) - n_others) / max(self.n_present, 1)
        return (
            share >= 0.85
            or (share > 0.5 and self.n_distinct_numbers > 4)
            or (share > 0.25 and self.n_distinct_numbers > 20 > len(self.words))
        )
