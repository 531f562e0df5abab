"""Dates as tables write them. The standard library's `strptime` reads them."""

import datetime
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from .times import UNIT

ORDERS = ("dmy", "mdy", "ymd")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ].+)?")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d)|\d{4}-[01]\d"
    rf"|\d\d?[- ]{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} (?:\d\d?,? )?\d{{4}}|\d\d?:\d\d[\d:.]*(?:[ap]m)?)"
    r"(?:[t, ].*)?",
    re.IGNORECASE,
)
_PARTS = re.compile(r"(?P<day>.*?)[t, ]*(?P<time>(?<![\d:])\d\d?:\d\d.*)?", re.IGNORECASE)
_PLAIN_FORMS = (
    *("%Y %m %d", "%Y %m", "%d %b %y"),
    *("%d %b %Y", "%b %d %Y", "%b %Y"),
    *("%d %B %Y", "%B %d %Y", "%B %Y"),
)
_ORDERED_FORMS = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_TIME_FORMS = tuple(
    clock.format(rest) + zone
    for zone, clock, rest in itertools.product(
        ("", "%z"), ("%H:{}", "%I:{}%p"), ("%M", "%M:%S", "%M:%S.%f")
    )
)


def _parsed(text: str, forms: Iterable[str]) -> tuple[datetime.datetime, str] | None:
    for form in forms:
        try:
            return datetime.datetime.strptime(text, form), form
        except ValueError:
            continue
    return None


@lru_cache(maxsize=2**16)
def _day(text: str, order: str, last_year: int) -> datetime.date | None:
    """A time without a day falls on 1 January 1970."""
    words = " ".join(re.split(r"[-/., ]+", re.sub(r"(?i)sept\b", "sep", text or "1970-1-1")))
    if (found := _parsed(words, (*_ORDERED_FORMS.get(order, ()), *_PLAIN_FORMS))) is None:
        return None
    day, form = found[0].date(), found[1]
    if "%y" not in form:
        return day
    first = day.replace(year=last_year - (last_year - day.year) % 100, day=1)
    return first + datetime.timedelta(day.day - 1)


@lru_cache(maxsize=2**17)
def _time(text: str) -> datetime.time | None:
    text = re.sub("UTC$|GMT$", "Z", text.upper().replace(" ", ""))
    found = _parsed(re.sub(r"([-+]\d\d)$", r"\g<1>00", text), _TIME_FORMS)
    return found and found[0].timetz()


def looks_like_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def read_date(text: str, order: str, last_year: int = 2068) -> datetime.datetime | None:
    """With no `order`, a date is read only if its form leaves no doubt of the day and month. A year
    of two digits falls in the century that ends with `last_year`."""
    if _ISO.fullmatch(text):
        try:
            return datetime.datetime.fromisoformat(text)
        except ValueError:
            pass  # Its time may be in another form, such as 2:30 PM.
    if (parts := _PARTS.fullmatch(text) if looks_like_date(text) else None) is None:
        return None
    day, time = _day(parts["day"], order, last_year), _time(parts["time"] or "0:00")
    return datetime.datetime.combine(day, time) if day and time else None


def as_moment(item: Any) -> datetime.datetime | None:
    """From a date or a time of any library. None for anything else."""
    item = item.astype(UNIT).item() if isinstance(item, np.datetime64) else item
    if isinstance(item, datetime.datetime):
        return item if item == item else None
    if isinstance(item, datetime.date):
        return datetime.datetime.combine(item, datetime.time())
    is_time = isinstance(item, datetime.time)
    return datetime.datetime.combine(datetime.date(1970, 1, 1), item) if is_time else None


class DateSurvey:
    """What the words of a column say, if they are taken for dates."""

    def __init__(self, words: Mapping[str, int]) -> None:
        self.n_alike = 0  # Cells that look like dates.
        self.n_plain = 0  # Dates that need no order.
        self.n_read = Counter[str]()  # The other dates that each order reads.
        self.ambiguous: str | None = None  # A cell that "dmy" and "mdy" read as different dates.
        for text in filter(looks_like_date, words):
            self.n_alike += (count := words[text])
            if read_date(text, ""):
                self.n_plain += count
                continue
            found = {order: each for order in ORDERS if (each := read_date(text, order))}
            self.n_read.update(dict.fromkeys(found, count))
            if len({found[order] for order in ORDERS[:2] if order in found}) > 1:
                self.ambiguous = self.ambiguous or text

    @property
    def n_dates(self) -> int:
        return self.n_plain + max(self.n_read.values(), default=0)

    def order(self, known: str | None) -> str | None:
        """The order that reads the most cells, or None if in doubt. `known` wins a tie.

        A year of two digits comes first only if nothing else fits as well.
        """
        most = max(self.n_read.values(), default=0)
        best = [order for order in ORDERS if self.n_read[order] == most]
        if known in best or not most:
            return known or ""
        return None if best[:2] == list(ORDERS[:2]) and self.ambiguous else best[0]
