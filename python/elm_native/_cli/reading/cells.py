"""What a single cell says."""

import math
import re
import unicodedata
from typing import Any, NamedTuple

_MISSING = re.compile(
    r"|na|n/a|n\.a\.?|-?nan|nat|null|\(null\)|none|nil|missing|<na>|\\n|\?|--?|\.|\u2013|\u2014"
    r"|#(n/?a|div/0!|value!|ref!|num!|name\?|null!)",
    re.IGNORECASE,
)
CURRENCIES = "$€£¥₹"
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>[{CURRENCIES}])? ?(?P<inner>-)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?)(?P<power>[eE][-+]?\d+)?(?P<minus>-(?![^\W\d_]))?"
    rf" ?(?P<unit>[%{CURRENCIES}]|°?[^\W\d_]{{1,5}}(?:/[^\W\d_]{{1,3}})?[23]?|°)?(?(open)\))"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\{mark}\d*)?"
    )
    for mark, other in (".,", ",.")
}
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_INVISIBLE = dict.fromkeys([0, 0x200B, 0x200E, 0x200F, 0xFEFF])
_LOOKALIKES = {0x2212: "-", 0x2019: "'"}


class Amount(NamedTuple):
    """A cell's value under a decimal point, and under a decimal comma. Each is NaN if the cell is
    not a number under that mark."""

    point: float
    comma: float
    unit: str = ""

    def under(self, decimal: str) -> float:
        return self.point if decimal == "." else self.comma


def tidy(cell: Any) -> str:
    """A cell as text, without padding, and with one spelling of each letter and whole number."""
    text = str(cell)
    if not (text.isascii() and text.isprintable()):
        text = _COLOUR_CODE.sub("", unicodedata.normalize("NFC", text)).translate(_INVISIBLE)
    text = " ".join(text.split())
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def folded(text: str) -> str:
    """A key that is equal for different spellings of one word."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def name_key(name: str) -> str:
    """A key that is equal for different spellings of one heading."""
    return re.sub(r"[\s_.\-]+", "", folded(tidy(name))) or name.strip()


def means_missing(text: str) -> bool:
    return _MISSING.fullmatch(text) is not None


def read_amount(cell: Any) -> Amount | None:
    """None unless the cell is a finite number, with perhaps a unit."""
    if not isinstance(cell, str):
        return Amount(float(cell), float(cell)) if math.isfinite(cell) else None
    text = (
        cell
        if cell.isascii()
        else unicodedata.normalize("NFKC", cell).translate(_INVISIBLE | _LOOKALIKES)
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
