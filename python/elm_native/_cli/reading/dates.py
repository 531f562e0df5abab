"""Dates as tables write them."""

import datetime
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from ..._data.dates import as_moment, looks_like_date, offset_name

ORDERS = ("dmy", "mdy", "ymd")
_PARTS = re.compile(
    r"(?P<day>.*?)[t, ]*(?:(?<![\d:])(?P<hour>\d\d?)(?P<rest>:\d\d[\d:.]*) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[-+]\d\d:?(?:\d\d)?)?)?",
    re.IGNORECASE,
)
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


@lru_cache(maxsize=2**16)
def _day(text: str, order: str) -> str | None:
    """The day as ISO 8601 text. A time without a day falls on 1 January 1970."""
    words = " ".join(re.split(r"[-/., ]+", re.sub(r"(?i)sept\b", "sep", text or "1970-1-1")))
    for form in (*_ORDERED_FORMS.get(order, ()), *_PLAIN_FORMS):
        try:
            return datetime.datetime.strptime(words, form).date().isoformat()
        except ValueError:
            continue
    return None


def read_date(text: str, order: str) -> datetime.datetime | None:
    """With no `order`, a date is read only if its form leaves no doubt of the day and month."""
    if moment := as_moment(text):
        return moment
    parts = _PARTS.fullmatch(text) if looks_like_date(text) else None
    if parts is None or (day := _day(parts["day"], order)) is None:
        return None
    hour = int(parts["hour"] or 0)
    hour = hour % 12 + 12 * (parts["half"].lower() == "pm") if parts["half"] else hour
    zone = re.sub(r"(?i)^(z|utc|gmt)$", "Z", parts["zone"] or "")
    return as_moment(f"{day}T{hour:02}{parts['rest'] or ':00'}{zone}")


@dataclass
class DateProfile:
    """What the words of a column say, if they are taken for dates."""

    n_alike: int = 0  # Cells that look like dates.
    n_plain: int = 0  # Dates that need no order.
    n_read: Counter[str] = field(default_factory=Counter)  # The other dates that each order reads.
    ambiguous: str | None = None  # A cell that "dmy" and "mdy" read as different dates.
    zone: str = ""  # The time zone of the first date that has one.

    def add(self, text: str, count: int) -> None:
        if not looks_like_date(text):
            return
        self.n_alike += count
        if moment := read_date(text, ""):
            self.n_plain += count
        else:
            found = {order: each for order in ORDERS if (each := read_date(text, order))}
            self.n_read.update(dict.fromkeys(found, count))
            if len({found[order] for order in ORDERS[:2] if order in found}) > 1:
                self.ambiguous = self.ambiguous or text
            moment = next(iter(found.values()), None)
        self.zone = self.zone or (offset_name(moment) if moment and moment.tzinfo else "")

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

    def doubt(self) -> str:
        return (
            f"in a date such as {self.ambiguous!r} the day and the month are ambiguous; pass "
            "--dates dmy or --dates mdy"
        )
