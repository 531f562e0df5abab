"""A column of instants, and the clock of its time zone."""

import datetime
import functools
import re
import zoneinfo
from dataclasses import dataclass

import numpy as np

from ..._base.arrays import Array, spread_places

UNIT = "M8[us]"
EPOCH = np.datetime64(0, "us")
_START = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MICROSECOND, _DAY = datetime.timedelta(microseconds=1), 86_400_000_000
# Python's dates end in the years 1 and 9999.
_EARLIEST, _LATEST = -719_000 * _DAY, 2_932_000 * _DAY
_FIXED = re.compile(r"[-+]\d\d:\d\d")
# Many zones keep the same clock. These are the names that most people know theirs by.
_WELL_KNOWN = (
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles")),
    *("Europe/London", "Europe/Paris", "Europe/Athens", "Australia/Sydney"),
)
_MOST_PROBES = 200


@functools.cache
def _rules_of(zone: str) -> datetime.tzinfo:
    if _FIXED.fullmatch(zone):
        return datetime.datetime.strptime(zone, "%z").tzinfo or datetime.UTC
    try:
        return zoneinfo.ZoneInfo(zone)
    except (KeyError, ValueError) as error:
        raise ValueError(f"The time zone {zone!r} is not known. Convert to UTC.") from error


def _offsets(instants: Array, rules: datetime.tzinfo) -> Array:
    """(instants,) microseconds by which the clock is ahead of UTC."""
    moments = (_START + count * _MICROSECOND for count in instants.tolist())
    offsets = (each.astimezone(rules).utcoffset() or 0 * _MICROSECOND for each in moments)
    return np.array([each // _MICROSECOND for each in offsets], np.int64)


def offsets_at(values: Array, zone: str) -> Array:
    """(rows,) times by which the zone's clock is ahead at these instants."""
    instants, rules = np.clip(values.view(np.int64), _EARLIEST, _LATEST), _rules_of(zone)
    days, places = np.unique(instants // _DAY * _DAY, return_inverse=True)
    at_start, at_end = _offsets(days, rules), _offsets(days + _DAY, rules)
    offsets, on_a_change = at_start[places], (at_start != at_end)[places]
    distinct, places = np.unique(instants[on_a_change], return_inverse=True)
    offsets[on_a_change] = _offsets(distinct, rules)[places]
    return np.asarray(offsets.view("m8[us]"))


def _zone_with(instants: Array, offsets: Array) -> str:
    """A zone that has these offsets at these instants. If none does, it is the first offset.

    A single offset may come from a single season, so a well-known zone is preferred to it too.
    """
    hours, minutes = divmod(abs(int(offsets[0])) // 60_000_000, 60)
    fixed, order = f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}", np.argsort(instants)
    changes = np.flatnonzero(np.diff(offsets[order]))
    if not offsets.any():
        return fixed
    changes = changes[spread_places(len(changes), _MOST_PROBES)]
    probes = order[np.r_[changes, changes + 1, spread_places(len(order), _MOST_PROBES)]]
    for zone in (*_WELL_KNOWN, *sorted(zoneinfo.available_timezones() if len(changes) else ())):
        parts = probes[:2], probes
        if all((_offsets(instants[at], _rules_of(zone)) == offsets[at]).all() for at in parts):
            return zone
    return fixed


def name_of_zone(rules: datetime.tzinfo, values: Array) -> str:
    """Some libraries' zones have no name, so their clock is read around these instants."""
    if name := getattr(rules, "key", None) or getattr(rules, "zone", None):
        return str(name)
    known = values[~np.isnat(values)].view(np.int64)
    latest = np.clip(known.max(initial=0), _EARLIEST, _LATEST - 400 * _DAY)
    instants = latest + np.arange(-370, 370) * _DAY
    return _zone_with(instants, _offsets(instants, rules))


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
                "times, without time zones."
            )
        if self.zone or not zone:
            return Times(self.values, zone)
        about = self.values - offsets_at(self.values, zone)
        return Times(self.values - offsets_at(about, zone), zone)

    def seconds(self) -> Array:
        """From the start of 1970 on the local clock, or NaN."""
        clock = self.values + offsets_at(self.values, self.zone) if self.zone else self.values
        return np.asarray((clock - EPOCH) / np.timedelta64(1, "s"))


def times_of(moments: list[datetime.datetime | None], zone: str = "") -> Times:
    """In `zone`. Without one, they are in the zone that the moments show, if they show any."""
    starts, missing = (_START.replace(tzinfo=None), _START), np.iinfo(np.int64).min
    counts = np.array(
        [
            (each - starts[bool(each.tzinfo)]) // _MICROSECOND if each else missing
            for each in moments
        ]
    )
    values, zoned = counts.view(UNIT), [each for each in moments if each and each.tzinfo]
    is_zoned = np.array([bool(each and each.tzinfo) for each in moments])
    if zoned and not zone:
        if (rules := zoned[0].tzinfo) and not isinstance(rules, datetime.timezone):
            zone = name_of_zone(rules, values)
        else:
            offsets = [(each.utcoffset() or 0 * _MICROSECOND) // _MICROSECOND for each in zoned]
            zone = _zone_with(np.clip(counts[is_zoned], _EARLIEST, _LATEST), np.array(offsets))
    if zone and not is_zoned.all():
        values[~is_zoned] = Times(values[~is_zoned]).in_zone(zone, "").values
    return Times(values, zone)
