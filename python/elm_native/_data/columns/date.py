"""A column of dates and times, and the inputs that its calendar gives."""

import datetime
import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from ..._base.arrays import Array
from ..._base.immutable import is_floats
from ..._base.labels import listed
from .base import Column, Conventions, strays, warn_of_strays
from .containers import Cells, read_cells
from .strings import Strings, tidy
from .survey import Survey
from .times import EPOCH, UNIT, Times, times_of
from .written_dates import read_date

DAY = 86_400.0
_YEAR = 365.2425 * DAY
# In seconds: the period, a time at which it starts, and the step in which it advances.
_CYCLES = {"hour": (DAY, 0, 1), "weekday": (7 * DAY, 4 * DAY, DAY), "season": (_YEAR, 0, 1)}
# A cycle is an input if the dates span so many days, and their usual gap is below so many.
_SUPPORT = {"hour": (2, np.inf), "weekday": (14, 7), "season": (360, 200)}
_SUPPORT_OF_MONTHS = 90, 7
# In the training rows, a year of two digits lies at most so many years ahead.
_YEARS_AHEAD = 15
# For each way to write a date as a number: the seconds in its unit. Digits are year, month, day.
NUMBERED = {"digits": math.nan, "seconds": 1.0, "milliseconds": 1e-3}


def numbered_times(numbers: Array, form: str) -> Array:
    """(rows,) instants, with NaT for a number that is no date in this form."""
    if form != "digits":
        counts = numbers * (NUMBERED[form] * 1e6)
        is_date = np.abs(counts) < 2.0**62
        times = EPOCH + np.where(is_date, counts, 0).round().astype("m8[us]")
        return np.where(is_date, times, np.array("NaT", UNIT))
    is_date = (numbers >= 1e7) & (numbers < 1e8) & (numbers == np.floor(numbers))
    digits = np.where(is_date, numbers, 0).astype(np.int64)
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    is_date &= (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(is_date, days.astype(UNIT), np.array("NaT", UNIT))


@dataclass(frozen=True, eq=False)
class Date(Column):
    """Its inputs are the trend; the phase, sine and cosine of each cycle; and perhaps the days
    since the start of the month and until its end."""

    kind: ClassVar[str] = "date"
    zone: str = ""
    start: float = math.nan  # The trend is 0 here, and 1 after `span`. Both are in seconds.
    span: float = DAY
    names: tuple[str, ...] = ()
    cycles: Array = field(default_factory=lambda: np.empty((0, 3)))  # As in `_CYCLES`.
    has_months: bool = False
    order: str = ""  # Of the day, month and year in its text, if that needed one.
    form: str = ""  # One of `NUMBERED`, if the training rows wrote their dates as numbers.

    def _is_consistent(self) -> bool:
        is_table = is_floats(self.cycles, len(self.names), 3) and self.form in ("", *NUMBERED)
        return is_table and self.span > 0 and bool((self.cycles[:, ::2] > 0).all())

    @property
    def n_inputs(self) -> int:
        return 1 + 3 * len(self.names) + 2 * self.has_months

    @property
    def _last_year(self) -> int:
        """Of the century that a year of two digits falls in."""
        if math.isnan(self.start):
            return datetime.date.today().year + _YEARS_AHEAD
        return int(np.clip(1970 + (self.start + self.span / 2) // _YEAR + 50, 200, 9999))

    def settled(self, name: str, cells: Cells, conventions: Conventions) -> "Date":
        if not isinstance(cells, Strings):
            return self
        survey, asked = Survey(cells), conventions.dates
        dates, n_numbers = survey.dates, len(survey.numbers) * bool(self.form)
        if conventions.is_file and survey.n_present > max(2 * (dates.n_dates + n_numbers), 2):
            found = listed([*survey.words, *survey.numbers[:3].tolist()], 3)
            raise ValueError(f"Column {name!r} should hold dates, but it holds {found}.")
        order = dates.order(asked or self.order)
        if asked and order != asked and dates.n_read[asked] < 0.9 * max(dates.n_read.values()):
            raise ValueError(f"Many dates in column {name!r} are impossible under --dates {asked}.")
        if (order := asked or order) is None:
            raise ValueError(f"Column {name!r} cannot be read: {doubt(survey, conventions)}.")
        return replace(self, order=order)

    def with_zone_of(self, cells: Strings) -> "Date":
        return replace(self, zone=self._of_text(cells).zone)

    def _of_text(self, cells: Strings) -> Times:
        order, year = self.order, self._last_year
        moments = [read_date(tidy(each), order, year) if each else None for each in cells.labels]
        times = times_of(moments, self.zone)
        return Times(times.values[cells.codes], times.zone)

    def parse(self, name: str, column: Any) -> Times:
        cells = read_cells(name, column, self.zone)
        if isinstance(cells, Times):
            # Seconds since 1970 count in UTC, so an instant in any zone can stand for them.
            is_utc = cells.zone and self.form not in ("", "digits")
            return Times(cells.values) if is_utc else cells.in_zone(self.zone, name)
        if isinstance(cells, np.ndarray):
            values = numbered_times(cells.astype(np.float64), self.form or "digits")
            # Among dates that are numbers, a few others are codes for a missing one, such as 0.
            is_stray = np.isnat(values) & (cells == cells)
            if is_stray.sum() > (max(len(cells) / 2, 2) if self.form else 0):
                raise _no_date(name, cells[is_stray.argmax()].item(), int(is_stray.argmax()))
            return Times(values).in_zone(self.zone, name)
        values = self._of_text(cells).in_zone(self.zone, name).values
        if len(rows := np.flatnonzero(np.isnat(values))):
            others = cells.take(rows)
            numbers = [
                float(each) if _is_plain(each) else math.nan for each in map(tidy, others.labels)
            ]
            found = numbered_times(np.array(numbers), self.form or "digits")[others.codes]
            values[rows] = Times(found).in_zone(self.zone, name).values
        return Times(values, self.zone)

    def learnt(self, name: str, cells: Cells, notes: list[str], *, automatic: bool) -> "Date":
        """With the cycles that these times go through often enough, and sample finely enough."""
        assert isinstance(cells, Times)
        seconds = cells.seconds()
        seconds = np.unique(seconds[~np.isnan(seconds)])
        start, span = (seconds[0], seconds[-1] - seconds[0]) if len(seconds) else (0, 0)
        days = np.unique(seconds // DAY)
        gap = np.median(np.diff(days)) if len(days) > 1 else 0
        names = tuple(
            cycle
            for cycle, (least, most) in _SUPPORT.items()
            if span >= least * DAY and gap < most and np.ptp(_phases(seconds, *_CYCLES[cycle])) > 0
        )
        least, most = _SUPPORT_OF_MONTHS
        return replace(
            self,
            start=float(start),
            span=float(span or DAY),
            names=names,
            cycles=np.array([_CYCLES[cycle] for cycle in names], np.float64).reshape(-1, 3),
            has_months=bool(automatic and span >= least * DAY and gap < most),
        )

    def values(self, name: str, column: Any) -> Array:
        """Seconds from the start of 1970, on the clock of the zone."""
        cells = read_cells(name, column, self.zone)
        times = self.settled(name, cells, Conventions()).parse(name, cells)
        rows, texts = strays(cells, times)
        if len(rows) > len(times) / 2:
            raise _no_date(name, texts[0], rows[0])
        warn_of_strays(name, self, rows, texts)
        assert isinstance(times, Times)
        return times.seconds()

    def fill(self, values: Array, out: Array) -> None:
        stop = 1 + 3 * len(self.names)
        out[0] = (values - self.start) / self.span
        out[1:stop:3] = phases = _phases(values, *self.cycles.T[:, :, None])
        out[2:stop:3], out[3:stop:3] = np.sin(2 * np.pi * phases), np.cos(2 * np.pi * phases)
        if self.has_months:
            days = np.nan_to_num(values // DAY).astype("M8[D]")
            months = days.astype("M8[M]")
            next_month = months + np.timedelta64(1, "M")
            out[stop:] = np.array([days - months, next_month - days]).astype(np.int64) + 0 * values

    def describe(self) -> str:
        parts = [*self.names, *["day of the month"] * self.has_months, "trend"]
        return ", ".join(parts) + f", in {self.zone}" * bool(self.zone)


def doubt(survey: Survey, conventions: Conventions) -> str:
    remedy = "pass --dates dmy or --dates mdy" if conventions.is_file else "parse them first"
    example = survey.dates.ambiguous
    return f"in a date such as {example!r} the day and the month are ambiguous; {remedy}"


def _is_plain(text: str) -> bool:
    return text.isascii() and text.replace(".", "", 1).isdigit()


def _no_date(name: str, value: object, row: int) -> TypeError:
    return TypeError(
        f"X has {value!r} at row {row}, column {name!r}, which holds dates. Pass dates there, or "
        "text such as '2024-03-31 14:00'."
    )


def _phases(seconds: Array, period: Any, origin: Any, step: Any) -> Array:
    within = (seconds - origin) % period
    return np.asarray((within - within % step) / period)
