"""A first pass over a table: what each column holds, in bounded memory."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..._base.arrays import Array
from .arrays import Cells, factorised, matches, plain_numbers, take
from .base import Table
from .cells import means_missing, read_amount, tidy
from .dates import DateProfile

MOST_DISTINCT = 100_000
_SAMPLED_NUMBERS = 200
# A thousands separator is always followed by three digits, so any other point is a decimal one.
_SURELY_DECIMAL = r"\d*\.(\d{0,2}|\d{4,})(\D|$)"


@dataclass
class Extreme:
    """The least value, how often it occurs, and the next one."""

    value: float = math.inf
    count: int = 0
    next: float = math.inf

    def add(self, values: Array) -> None:
        least = min(self.value, float(values.min()))
        others = values.min(initial=math.inf, where=values > least)
        self.next = min(others, self.value if self.value > least else self.next)
        self.count = self.count * (self.value == least) + int(np.count_nonzero(values == least))
        self.value = least


@dataclass
class Profile:
    n_numbers: int = 0
    n_words: int = 0
    dates: DateProfile = field(default_factory=DateProfile)
    lowest: Extreme = field(default_factory=Extreme)
    highest: Extreme = field(default_factory=Extreme)  # Of the values' negatives.
    whole: bool = True
    first_numbers: list[float] = field(default_factory=list)
    distinct: set[float] = field(default_factory=set)  # Complete only while they are few.
    units: Counter[str] = field(default_factory=Counter)
    # The words are listed up to a limit. `n_unlisted` counts those that came after it was reached.
    words: Counter[str] = field(default_factory=Counter)
    n_unlisted: int = 0
    # "None" and "-" usually mean a missing value, but can be labels.
    doubtful: Counter[str] = field(default_factory=Counter)
    has_leading_zeros: bool = False
    # Cells that are numbers under one decimal mark only, and one whose value depends on it.
    marks: Counter[str] = field(default_factory=Counter)
    ambiguous: str | None = None

    @property
    def decimal(self) -> str | None:
        return max(self.marks, key=self.marks.__getitem__, default=None)

    def _add_numbers(self, values: Array) -> None:
        values = values[~np.isnan(values)]
        if len(values):
            self.lowest.add(values)
            self.highest.add(-values)
            self.whole = self.whole and not (values != np.rint(values)).any()
            self.first_numbers += values[: _SAMPLED_NUMBERS - len(self.first_numbers)].tolist()
            if len(self.distinct) < _SAMPLED_NUMBERS:
                self.distinct.update(np.unique(values)[:_SAMPLED_NUMBERS].tolist())
            self.n_numbers += len(values)

    def _add_plain(self, cells: Cells) -> Cells:
        """Returns the cells that need a closer look."""
        decimal = self.decimal
        if decimal is None and not isinstance(cells, np.ndarray | list):
            # A point among words, or beside other marks, settles nothing.
            is_clear = matches(cells, _SURELY_DECIMAL).any() and not len(
                plain_numbers(cells, ".")[1]
            )
            decimal = "." if is_clear else None
        if decimal is None and not isinstance(cells, np.ndarray):
            self.has_leading_zeros |= bool(matches(cells, r"^ *0\d").any())
        values, odd = plain_numbers(cells, decimal)
        self._add_numbers(values)
        if count := int(np.count_nonzero(~np.isnan(values))):
            self.units[""] += count
            if decimal and len(odd) == 0:
                self.marks[decimal] += count
        return take(cells, odd)

    def add(self, cells: Cells) -> None:
        distinct, codes = factorised(self._add_plain(cells))
        values, counts = [], []
        for cell, count in zip(distinct, np.bincount(codes).tolist(), strict=True):
            amount = read_amount(cell)
            if amount is None:
                self._add_word(tidy(cell), count)
                continue
            if math.isnan(amount.point) or math.isnan(amount.comma):
                self.marks["," if math.isnan(amount.point) else "."] += count
            elif amount.point != amount.comma:
                self.ambiguous = self.ambiguous or cell.strip()
            if len(self.units) < MOST_DISTINCT:
                self.units[amount.unit] += count
            values.append(amount.comma if math.isnan(amount.point) else amount.point)
            counts.append(count)
        self._add_numbers(np.repeat(np.array(values, np.float64), np.array(counts, int)))

    def _add_word(self, text: str, count: int) -> None:
        if means_missing(text):
            if text.lower() in ("none", "-"):
                self.doubtful[text] += count
            return
        self.n_words += count
        self.dates.add(text, count)
        if text in self.words or len(self.words) < MOST_DISTINCT:
            self.words[text] += count
        else:
            self.n_unlisted += count


@dataclass(frozen=True)
class Survey:
    n_rows: int
    profiles: dict[int, Profile]  # By the column's position.

    @cached_property
    def _marks(self) -> Counter[str | None]:
        return Counter(
            each.decimal for each in self.profiles.values() if each.n_numbers > each.n_words
        )

    def decimal_beside(self, position: int | None = None) -> str | None:
        """The decimal mark of the other numeric columns, if all that show one agree."""
        own = Counter([] if position is None else [self.profiles[position].decimal])
        marks = set(self._marks - own) - {None}
        return marks.pop() if len(marks) == 1 else None


def survey(table: Table, positions: Iterable[int]) -> Survey:
    profiles, n_rows = {at: Profile() for at in positions}, 0
    for chunk in table.chunks():
        n_rows += len(chunk.lines)
        for at, profile in profiles.items():
            profile.add(chunk.columns[at])
    return Survey(n_rows, profiles)
