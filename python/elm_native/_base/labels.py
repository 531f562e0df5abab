"""The user's text and numbers, for plots and terminals."""

import math
from collections.abc import Sequence

_START, _END = 16, 15


def printable(text: str) -> str:
    """The text on one line, without control characters that a terminal would act on."""
    return "".join(
        each if each.isprintable() else repr(each)[1:-1] for each in text.replace("\n", " ")
    )


def short_name(name: object) -> str:
    """A long one loses its middle, since similar names differ at one end or the other."""
    text = printable(" ".join(str(name).split()))
    return text if len(text) <= _START + _END + 3 else f"{text[:_START]}...{text[-_END:]}"


def listed(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(repr(item[:40] if isinstance(item, str) else item) for item in items[:most])
    return shown + (f" and {len(items) - most} more" if len(items) > most else "")


def readable(value: float, digits: int = 4) -> str:
    """To so many significant digits, as in 108,400 or 0.00012. Only extremes get an exponent."""
    if not 1e-9 <= abs(value) < 1e15:
        return f"{value + 0:.{digits}g}"
    rounded = float(f"{value:.{digits}g}")
    text = f"{rounded:,.{max(digits - 1 - math.floor(math.log10(abs(rounded))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float) -> str:
    """Near none or all, it has more decimals, so that a rare case is not rounded away."""
    gap = min(share, 1 - share)
    return f"{share:.{1 if not 0 < gap < 0.01 else min(-1 - math.floor(math.log10(gap)), 6)}%}"
