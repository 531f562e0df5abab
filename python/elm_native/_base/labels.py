"""The user's text, for plots and terminals."""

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
