"""ARFF, the format of Weka and OpenML."""

import datetime
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..._data.columns.strings import tidy
from .base import Chunk, Table
from .encoding import open_text
from .grid import Line, chunks_of

_START = re.compile(r"(?:\s|%.*+)*+@relation\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# No quantifier gives back what it has taken, so that any line is read in linear time.
_TOKEN = re.compile(rf"""\s*+({_QUOTED}|[,{{}}]|%.*+|[^\s,{{}}%]++)""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "a": "%p",
    "EEE": "%a",
    "Z": "%z",
    "X": "%z",
    "XXX": "%z",
}


class _Attribute(NamedTuple):
    name: str
    read: Callable[[str], Any]
    zero: Any  # The value that a sparse row leaves out.
    is_nominal: bool = False


def is_arff(start: str) -> bool:
    return _START.match(start.removeprefix("\ufeff")) is not None


def _tokens(line: str) -> list[str]:
    """The values and the braces of a line. Commas and blanks both separate values."""
    return [each for each in _TOKEN.findall(line.strip()) if each[0] not in ",%"]


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def _date_reader(pattern: str) -> Callable[[str], str]:
    """From Java's pattern of a date to ISO 8601."""

    def field(found: re.Match[str]) -> str:
        if found[1] is None and found[0] not in _DATE_FIELDS:
            raise ValueError(f"the date pattern {pattern!r} has a field that is not known")
        return _DATE_FIELDS[found[0]] if found[1] is None else found[1]

    form = re.sub(r"'([^']*)'|([a-zA-Z])\2*", field, pattern)
    return lambda text: datetime.datetime.strptime(text, form).isoformat()


def _attribute(tokens: list[str]) -> _Attribute:
    name, kind, *rest = [*tokens, "", ""]
    name, kind = tidy(_unquoted(name)), kind.lower()
    if kind == "{":
        return _Attribute(name, str, _unquoted(rest[0]), is_nominal=True)
    if kind in ("numeric", "real", "integer"):
        return _Attribute(name, float, 0.0)
    if kind not in ("string", "date"):
        raise ValueError(f"the attribute {name!r} has the type {kind!r}, which cannot be read")
    pattern = " ".join(map(_unquoted, rest)).strip() if kind == "date" else ""
    return _Attribute(name, _date_reader(pattern) if pattern else str, "")


def _values(line: str) -> list[str]:
    """Between commas, a value may hold blanks without being quoted."""
    if not re.search(r"""['"{%]""", line):
        return [each.strip() for each in line.split(",")] if "," in line else line.split()
    return _tokens(line)


def _row(tokens: list[str], attributes: list[_Attribute]) -> list[Any]:
    def cell(attribute: _Attribute, token: str) -> Any:
        return "" if token in ("?", "") else attribute.read(_unquoted(token))

    if tokens[0] == "{":
        cells, pairs = [each.zero for each in attributes], tokens[1 : tokens.index("}")]
        for at, token in zip(map(int, pairs[::2]), pairs[1::2], strict=True):
            cells[at] = cell(attributes[at], token)
        return cells
    if len(tokens) != len(attributes):
        raise ValueError(f"it has {len(tokens)} values for {len(attributes)} attributes")
    return list(map(cell, attributes, tokens))


def arff_table(path: Path, encoding: str, notes: dict[str, str]) -> Table:
    attributes, header_end = list[_Attribute](), 0
    with open_text(path, encoding) as file:
        for header_end, line in enumerate(file, 1):  # noqa: B007
            word, *tokens = _tokens(line) or [""]
            if word.lower() == "@data":
                break
            attributes += [_attribute(tokens)] if word.lower() == "@attribute" else []
    if not attributes:
        raise ValueError("it declares no attribute")

    def rows() -> Iterator[Line]:
        with open_text(path, encoding) as file:
            for number, line in enumerate(file, 1):
                if number > header_end and (tokens := _values(line)):
                    try:
                        yield number, _row(tokens, attributes)
                    except (ValueError, IndexError) as error:
                        raise ValueError(f"line {number} is no row of ARFF: {error}") from error

    def chunks() -> Iterator[Chunk]:
        return chunks_of(rows(), 0, len(attributes))

    nominal = frozenset(at for at, each in enumerate(attributes) if each.is_nominal)
    names = tuple(each.name for each in attributes)
    return Table(names, chunks, row_word="line", notes=notes, categorical=nominal, typed=nominal)
