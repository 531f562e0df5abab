"""A column of text, and the spellings that count as one."""

import re
import unicodedata
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from ..._base.arrays import Array

# A declared column is categorical by its type. A typed one holds strings, as in a frame or in
# Parquet. A written one comes from a file in which numbers and missing values are text too.
Origin: TypeAlias = Literal["declared", "typed", "written"]

INVISIBLE = dict.fromkeys([0, 0x200B, 0x200E, 0x200F, 0xFEFF])
_MISSING = re.compile(
    r"|na|n/a|n\.a\.?|-?nan|nat|null|\(null\)|none|nil|missing|<na>|\\n|\?|--?|\.|\u2013|\u2014"
    r"|#(n/?a|div/0!|value!|ref!|num!|name\?|null!)",
    re.IGNORECASE,
)
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_PLAIN_NUMBERS = {
    None: r"-?\d{1,300}",
    ".": r"-?(\d{1,99}\.?\d*|\.\d+)([eE][-+]?\d\d?)?",
    ",": r"-?(\d{1,99},?\d*|,\d+)([eE][-+]?\d\d?)?",
}
_FEW_LABELS = 256  # Python reads so many before Arrow has started.


def tidy(cell: Any) -> str:
    """A cell as text, without padding, and with one spelling of each letter and whole number."""
    text = str(cell)
    if not (text.isascii() and text.isprintable()):
        text = _COLOUR_CODE.sub("", unicodedata.normalize("NFC", text)).translate(INVISIBLE)
    text = " ".join(text.split())
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def folded(text: str) -> str:
    """A key that is equal for different spellings of one word."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def means_missing(text: str) -> bool:
    return _MISSING.fullmatch(text) is not None


class Strings:
    """The distinct cells of a column, and each row's place among them."""

    labels: list[str | None]  # None is missing. Some may be equal, or unused.
    codes: Array  # (rows,)

    def __init__(self, labels: list[str | None], codes: Array, origin: Origin = "typed") -> None:
        self.labels, self.codes, self.origin = labels, codes, origin

    def __len__(self) -> int:
        return len(self.codes)

    def counted(self) -> list[tuple[str | None, int]]:
        """Each label that some rows have, with their number."""
        counts = np.bincount(self.codes).tolist()
        return [pair for pair in zip(self.labels, counts, strict=False) if pair[1]]

    def take(self, rows: Array) -> "Strings":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Strings([self.labels[at] for at in used.tolist()], codes, self.origin)

    def as_objects(self) -> Array:
        return np.array(self.labels, dtype=object).take(self.codes)

    def plain_numbers(self, decimal: str | None) -> Array:
        """(rows,): the numbers that are quick to read, and NaN for cells that need a closer look.

        With no decimal mark given, only whole numbers are plain.
        """
        if len(self.labels) <= _FEW_LABELS:
            return np.full(len(self), np.nan)
        import pyarrow as pa

        texts = [each if each and each.isascii() else "" for each in self.labels]
        return np.asarray(ArrowStrings(pa.array(texts)).plain_numbers(decimal)[self.codes])


class ArrowStrings(Strings):
    """Its distinct cells are listed only on demand, since most columns of a file are numbers."""

    def __init__(self, arrow: Any, origin: Origin = "typed") -> None:
        self.arrow, self.origin = arrow, origin

    def __len__(self) -> int:
        return len(self.arrow)

    @cached_property
    def _encoded(self) -> Any:
        return self.arrow.dictionary_encode(null_encoding="encode")

    @cached_property
    def labels(self) -> list[str | None]:  # type: ignore[override]
        return list(self._encoded.dictionary.to_pylist())

    @cached_property
    def codes(self) -> Array:  # type: ignore[override]
        return np.asarray(self._encoded.indices)

    def take(self, rows: Array) -> "ArrowStrings":
        return ArrowStrings(self.arrow.take(rows), self.origin)

    def plain_numbers(self, decimal: str | None) -> Array:
        import pyarrow as pa
        import pyarrow.compute as pc

        try:
            # A cast is several times faster than matching, so it is tried first.
            plain = self.arrow.cast(pa.float64()) if decimal == "." else None
        except pa.ArrowInvalid:
            plain = None
        if plain is None:
            cells = pc.utf8_trim_whitespace(self.arrow)
            is_plain = pc.match_substring_regex(cells, f"^({_PLAIN_NUMBERS[decimal]})$")
            cells = pc.if_else(is_plain, cells, None)
            cells = pc.replace_substring(cells, ",", ".") if decimal == "," else cells
            plain = cells.cast(pa.float64())
        values = plain.to_numpy(zero_copy_only=False)
        return np.where(np.isinf(values), np.nan, values)
