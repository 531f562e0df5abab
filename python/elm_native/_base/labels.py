"""Text for plots."""

_START, _END = 16, 15


def short_name(name: object) -> str:
    """A long one loses its middle, since similar names differ at one end or the other."""
    text = " ".join(str(name).split())
    return text if len(text) <= _START + _END + 3 else f"{text[:_START]}...{text[-_END:]}"
