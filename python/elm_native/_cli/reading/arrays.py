"""Whole columns of cells at a time, by PyArrow's kernels."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.arrays import Array

# An Arrow array of text as it was written, a NumPy array of numbers that the format has typed, or a
# list with some of each.
Cells: TypeAlias = Any

_USUALLY_MISSING = "|NA|N/A|NULL|null|\\?"
_PLAIN = {
    None: r"-?\d{1,300}",
    ".": r"-?(\d{1,99}\.?\d*|\.\d+)([eE][-+]?\d\d?)?",
    ",": r"-?(\d{1,99},?\d*|,\d+)([eE][-+]?\d\d?)?",
}


def as_list(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else list(cells.tolist())


def take(cells: Cells, rows: Array) -> Cells:
    return [cells[row] for row in rows.tolist()] if isinstance(cells, list) else cells.take(rows)


def of_values(values: list[Any]) -> Cells:
    """The cells for a list of texts and numbers."""
    types = set(map(type, values))
    return pa.array(values, pa.string()) if types <= {str} else values


def as_text(cells: Cells) -> Any:
    return cells if isinstance(cells, pa.Array) else pa.array(map(str, as_list(cells)), pa.string())


def matches(cells: Cells, pattern: str) -> Array:
    """For each cell, whether the pattern occurs in it."""
    return np.asarray(pc.match_substring_regex(as_text(cells), pattern))


def is_blank(cells: Cells) -> Array:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(as_text(cells)), ""))


def equals(cells: Cells, text: str) -> Array:
    return np.asarray(pc.equal(pc.utf8_ltrim(as_text(cells), " "), text))


def blanked(cells: Cells, where: Array) -> Cells:
    if isinstance(cells, list):
        return ["" if gone else cell for cell, gone in zip(cells, where.tolist(), strict=True)]
    if isinstance(cells, np.ndarray):
        return np.where(where, np.nan, cells)
    return pc.if_else(where, "", cells)


def factorised(cells: Cells) -> tuple[list[Any], Array]:
    """The distinct cells in the order of their first rows, and each row's place among them."""
    if isinstance(cells, pa.Array):
        encoded = cells.dictionary_encode()
        return encoded.dictionary.tolist(), np.asarray(encoded.indices)
    places: dict[Any, int] = {}
    codes = [places.setdefault(cell, len(places)) for cell in as_list(cells)]
    return list(places), np.array(codes, int)


def plain_numbers(cells: Cells, decimal: str | None) -> tuple[Array, Array]:
    """The numbers, with NaN where missing, and the rows that need a closer look.

    With no decimal mark given, only whole numbers are plain.
    """
    if isinstance(cells, list):
        is_odd = np.array([type(cell) is str for cell in cells], bool)
        values = np.array(blanked(cells, is_odd), object)
        values = np.where(is_odd, np.nan, values).astype(np.float64)
    elif isinstance(cells, np.ndarray):
        values, is_odd = cells.astype(np.float64), np.zeros(len(cells), bool)
    else:
        values, is_odd = _parsed(cells, decimal)
    is_odd |= np.isinf(values)
    return np.where(is_odd, np.nan, values), np.flatnonzero(is_odd)


def _parsed(cells: Any, decimal: str | None) -> tuple[Array, Array]:
    if decimal == ".":
        try:
            return np.asarray(cells.cast(pa.float64())), np.zeros(len(cells), bool)
        except pa.ArrowInvalid:
            pass  # The cast is tried first, since it is several times faster than matching.
    cells = pc.utf8_trim_whitespace(cells)
    is_plain = matches(cells, f"^({_PLAIN[decimal]})$")
    plain, values = cells.filter(pa.array(is_plain)), np.full(len(cells), np.nan)
    plain = pc.replace_substring(plain, ",", ".") if decimal == "," else plain
    values[is_plain] = np.asarray(plain.cast(pa.float64()))
    is_odd = ~is_plain
    is_odd[is_odd] = ~matches(cells.filter(pa.array(is_odd)), f"^({_USUALLY_MISSING})$")
    return values, is_odd
