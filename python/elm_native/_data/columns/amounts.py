"""Numbers as tables write them: with separators, units, limits, or as durations."""

import math
import re
import unicodedata
from typing import Any, NamedTuple

from .strings import INVISIBLE

# The unit of a duration, whose value is in seconds. No cell can spell it.
DURATION = "seconds of a duration"
CURRENCIES = "$€£¥₹"
_AMOUNT = re.compile(
    rf"(?:[<>≤≥]=? ?)?(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>[{CURRENCIES}])? ?(?P<inner>-)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?)(?P<power>[eE][-+]?\d+)?(?P<minus>-(?![^\W\d_]))?"
    rf" ?(?P<unit>[%{CURRENCIES}]|°?[^\W\d_]{{1,5}}(?:/[^\W\d_]{{1,3}})?[23]?|°)?(?(open)\))"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\{mark}\d*)?"
    )
    for mark, other in (".,", ",.")
}
_TIME_UNIT = r"[\d.]+ ?(?:d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)"
_DURATION = re.compile(rf"(?i)(?=\d)(?:{_TIME_UNIT},? ?){{0,4}}(?:\d+:\d\d:\d\d(?:\.\d+)?)?")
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
    if len(text) > 60 or not _DURATION.fullmatch(text):
        return None
    import pytimeparse2

    seconds = pytimeparse2.parse(text)
    return float(seconds) if isinstance(seconds, int | float) else None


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
