"""Numbers as tables write them: with separators, units, limits, or as durations."""

import math
import re
import unicodedata
from string import ascii_letters
from typing import Any, NamedTuple

from .strings import INVISIBLE

# The unit of a duration, whose value is in seconds. No cell can spell it.
DURATION = "seconds of a duration"
_SIGNS = "$€£¥₹"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|MXN|SEK|NOK|DKK|PLN"
_CURRENCY = rf"[{_SIGNS}]|[A-Z]{{1,2}}\$|(?:{_CODES})(?= )"
_AMOUNT = re.compile(
    rf"(?:[<>≤≥]=? ?)?(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>{_CURRENCY})? ?(?P<inner>-)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?)(?P<power>[eE][-+]?\d+)?(?P<minus>-(?![^\W\d_]))?"
    rf" ?(?P<unit>[%{_SIGNS}]|(?:°|sq )?[^\W\d_]{{1,6}}(?:/[^\W\d_]{{1,3}})?[23]?|°)?(?(open)\))"
)
_MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6, "mn": 1e6, "B": 1e9, "bn": 1e9}
# Units of one quantity, each with its size.
_SIZES = (
    {"mg": 1e-3, "g": 1, "kg": 1e3, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"ml": 1e-3, "cl": 1e-2, "l": 1},
    {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {"day": 1, "week": 7, "month": 30.436875, "year": 365.2425},
)
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\{mark}\d*)?"
    )
    for mark, other in (".,", ",.")
}
_TIME_UNIT = r"[\d.]+ ?(?:d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)"
_DURATION = re.compile(rf"(?i)(?=\d)(?:{_TIME_UNIT},? ?){{0,4}}(?:\d+(?::\d\d){{1,2}}(?:\.\d+)?)?")
# Python and pandas write a negative duration as days back, and then a time forward.
_BACK_AND_FORTH = re.compile(r"(-\d{1,9}) days?,? \+?(\d.*)")
_TRUTHS = {"true": 1.0, "false": 0.0}
_LOOKALIKES = {0x2212: "-", 0x2019: "'"}


class Amount(NamedTuple):
    """A cell's value under a decimal point, and under a decimal comma. Each is NaN if the cell is
    not a number under that mark."""

    point: float
    comma: float
    unit: str = ""

    @property
    def is_marked(self) -> bool:
        """Whether the cell shows which mark it uses."""
        return math.isnan(self.point) or math.isnan(self.comma)

    def under(self, decimal: str) -> float:
        return self.point if decimal == "." else self.comma


def read_duration(text: str) -> float | None:
    """The seconds of a cell such as "2h 50m", "45 min" or "1 day, 2:00:00"."""
    if (found := _BACK_AND_FORTH.fullmatch(text)) and (rest := read_duration(found[2])) is not None:
        return int(found[1]) * 86_400 + rest
    if len(text) > 60 or not _DURATION.fullmatch(text):
        return None
    import pytimeparse2

    seconds = pytimeparse2.parse(text)
    return float(seconds) if isinstance(seconds, int | float) else None


def multiplier(unit: str) -> float | None:
    return _MULTIPLIERS.get(unit.lstrip(_SIGNS))


def conversion(unit: str, wanted: str) -> float:
    """The factor from one unit to another, or NaN if they measure different things."""
    if unit == wanted:
        return 1.0
    own, other = multiplier(unit), multiplier(wanted)
    if own and other and unit.rstrip(ascii_letters) == wanted.rstrip(ascii_letters):
        return own / other
    # Milli and mega differ in case alone.
    if {unit[:1], wanted[:1]} == {"m", "M"} and unit[1:] == wanted[1:] and len(unit) <= 3:
        return math.nan
    unit, wanted = (
        each if each == "M" else re.sub(r"(?<=..)s$", "", each.lower()) for each in (unit, wanted)
    )
    sizes = next((each for each in _SIZES if unit in each and wanted in each), None)
    return sizes[unit] / sizes[wanted] if sizes else 1.0 if unit == wanted else math.nan


def read_truth(text: str) -> float | None:
    return _TRUTHS.get(text.lower())


def read_amount(cell: Any) -> Amount | None:
    """None unless the cell is a finite number, with perhaps a unit. A reading beyond a limit, such
    as "<0.4", counts as that limit."""
    if not isinstance(cell, str):
        return Amount(float(cell), float(cell)) if math.isfinite(cell) else None
    text = (
        cell
        if cell.isascii()
        else unicodedata.normalize("NFKC", cell).translate(INVISIBLE | _LOOKALIKES)
    )
    found = _AMOUNT.fullmatch(text.strip())
    if found is None:
        return None
    negative = found["open"] or found["inner"] or found["minus"] or found["sign"] == "-"
    values = []
    for mark, pattern in _DIGITS.items():
        value = math.nan
        if pattern.fullmatch(found["digits"]):
            whole, _, fraction = found["digits"].partition(mark)
            digits = re.sub(r"\D", "", whole) + "." + re.sub(r"\D", "_!", fraction)
            value = float(digits + (found["power"] or "")) if "!" not in digits else math.nan
        values.append(-value if negative else value)
    if not any(map(math.isfinite, values)):
        return None
    return Amount(values[0], values[1], (found["currency"] or "") + (found["unit"] or ""))
