"""Columns of dates and times, and the inputs that they become."""

import datetime
import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable, is_floats

UNIT = "M8[us]"
_DAY = 86_400.0
# In seconds: the period, a time at which it starts, and the step in which it advances.
_CYCLES = {
    "hour": (_DAY, 0, 1),
    "weekday": (7 * _DAY, 4 * _DAY, _DAY),
    "season": (365.2425 * _DAY, 0, 1),
}
# A cycle is an input if the dates span so many days, and their usual gap is below so many.
_SUPPORT = {"hour": (2, np.inf), "weekday": (14, 7), "season": (360, 200)}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ].+)?")
_OFFSET = re.compile(r"[-+]\d\d:\d\d")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d)|\d{4}-[01]\d"
    rf"|\d\d?[- ]{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} (?:\d\d?,? )?\d{{4}}|\d\d?:\d\d[\d:.]*)"
    r"(?:[t, ].*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Times:
    """With a `zone` the values are in UTC, and without one they are what the clock showed."""

    values: Array  # (rows,) of `UNIT`, with NaT for a missing one.
    zone: str = ""

    def __len__(self) -> int:
        return len(self.values)

    def in_zone(self, zone: str, name: str) -> "Times":
        """Times without a zone are taken to be in this one."""
        if self.zone and not zone and not np.isnat(self.values).all():
            raise ValueError(
                f"Column {name!r} has a time zone, but the earlier rows had none. Give the local "
                "times without it, as from .dt.tz_localize(None)."
            )
        if self.zone or not zone:
            return Times(self.values + np.timedelta64(_daylight_saving(self.zone, zone)), zone)
        import pyarrow.compute as pc

        instants = pc.assume_timezone(self.values, zone, ambiguous="earliest", nonexistent="latest")
        return Times(np.asarray(instants), zone)

    def seconds(self) -> Array:
        """From the start of 1970 on the local clock, or NaN."""
        clock = self.values
        if self.zone:
            import pyarrow as pa
            import pyarrow.compute as pc

            clock = np.asarray(pc.local_timestamp(pa.array(clock, pa.timestamp("us", self.zone))))
        return np.asarray((clock - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def offset_name(moment: datetime.datetime) -> str:
    """The zone of a time, as its distance from UTC."""
    text = moment.strftime("%z")
    return text and f"{text[:3]}:{text[3:5]}"


@functools.cache
def _daylight_saving(zone: str, usual: str) -> datetime.timedelta:
    """How far an offset is ahead of the usual one, if it is that of the same clock in another
    season: within an hour of it. An offset of zero is taken for UTC, which has no seasons."""
    if all(_OFFSET.fullmatch(each) for each in (zone, usual)):
        own, other = (datetime.datetime.strptime(each, "%z").utcoffset() for each in (zone, usual))
        if own and other and abs(own - other) <= datetime.timedelta(hours=1):
            return own - other
    return datetime.timedelta()


def times_of(moments: list[datetime.datetime | None], zone: str | None = None) -> Times:
    """In `zone`, or else in that of the first moment that has one."""
    if zone is None:
        zone = next((offset_name(each) for each in moments if each and each.tzinfo), "")
    moments = [
        each + _daylight_saving(offset_name(each), zone)
        if each and isinstance(each.tzinfo, datetime.timezone)
        else each
        for each in moments
    ]
    start, micro = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)
    starts, missing = (start, start.replace(tzinfo=datetime.UTC)), np.iinfo(np.int64).min
    counts = [(each - starts[bool(each.tzinfo)]) // micro if each else missing for each in moments]
    values = np.array(counts, np.int64).view(UNIT)
    if zone and (local := [at for at, each in enumerate(moments) if each and not each.tzinfo]):
        values[local] = Times(values[local]).in_zone(zone, "").values
    return Times(values, zone)


def looks_like_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def as_moment(item: Any) -> datetime.datetime | None:
    """From a date, a time or ISO 8601 text. None for anything else."""
    if isinstance(item, str):
        try:
            return datetime.datetime.fromisoformat(item) if _ISO.fullmatch(item) else None
        except ValueError:
            return None
    item = item.astype(UNIT).item() if isinstance(item, np.datetime64) else item
    if isinstance(item, datetime.datetime):
        return item if item == item else None
    if isinstance(item, datetime.date):
        return datetime.datetime.combine(item, datetime.time())
    is_time = isinstance(item, datetime.time)
    return datetime.datetime.combine(datetime.date(1970, 1, 1), item) if is_time else None


@dataclass(frozen=True, eq=False)
class Calendar(Immutable):
    """The inputs of a date: the trend, and then the phase, sine and cosine of each cycle."""

    zone: str
    start: float  # The trend is 0 here, and 1 after `span`. Both are in seconds.
    span: float
    names: tuple[str, ...]
    cycles: Array  # (cycles, 3), as in `_CYCLES`.

    def _is_consistent(self) -> bool:
        is_table = is_floats(self.cycles, len(self.names), 3)
        return is_table and self.span > 0 and bool((self.cycles[:, ::2] > 0).all())

    @classmethod
    def of(cls, times: Times) -> "Calendar":
        """With the cycles that these times go through often enough, and sample finely enough."""
        seconds = times.seconds()
        seconds = np.unique(seconds[~np.isnan(seconds)])
        start, span = (seconds[0], seconds[-1] - seconds[0]) if len(seconds) else (0, 0)
        days = np.unique(seconds // _DAY)
        gap = np.median(np.diff(days)) if len(days) > 1 else 0
        names = tuple(
            name
            for name, (least, most) in _SUPPORT.items()
            if span >= least * _DAY and gap < most and np.ptp(_phases(seconds, *_CYCLES[name])) > 0
        )
        cycles = np.array([_CYCLES[name] for name in names], np.float64).reshape(-1, 3)
        return cls(times.zone, float(start), float(span or _DAY), names, cycles)

    @property
    def n_inputs(self) -> int:
        return 1 + 3 * len(self.names)

    def describe(self) -> str:
        return ", ".join([*self.names, "trend"]) + f", in {self.zone}" * bool(self.zone)

    def fill(self, seconds: Array, out: Array) -> None:
        """Write the (inputs, rows) of (rows,) seconds."""
        out[0] = (seconds - self.start) / self.span
        out[1::3] = _phases(seconds, *self.cycles.T[:, :, None])
        out[2::3], out[3::3] = np.sin(2 * np.pi * out[1::3]), np.cos(2 * np.pi * out[1::3])


def _phases(seconds: Array, period: Any, origin: Any, step: Any) -> Array:
    within = (seconds - origin) % period
    return np.asarray((within - within % step) / period)
