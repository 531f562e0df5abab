"""Whole columns of cells at a time. Each is an Arrow array, of text or of the format's own type."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.arrays import Array


def as_list(cells: Any) -> list[Any]:
    """Numbers and text, with an empty text for a missing cell."""
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    items = (cells if is_number else as_text(cells)).to_pylist()
    return ["" if each is None else each for each in items]


def _written(value: Any) -> str:
    """A number with three decimals gets a fourth, or its point could pass for a separator."""
    text = str(value)
    return text + "0" * bool(isinstance(value, float) and re.fullmatch(r"-?\d{1,3}\.\d{3}", text))


def of_values(values: list[Any]) -> Any:
    """The column for a list of texts and numbers."""
    types = {type(each) for each in values if each != ""}
    if types and types <= {int, float}:
        try:
            return pa.array([None if each == "" else each for each in values])
        except (pa.ArrowInvalid, OverflowError):
            pass  # A very long whole number keeps its digits as text.
    return pa.array(values if types <= {str} else map(_written, values), pa.string())


def joined(parts: Sequence[Any]) -> Any:
    """A sheet may have only numbers in one chunk of a column, and words in the next."""
    is_alike = len({each.type for each in parts}) == 1
    return pa.concat_arrays(parts if is_alike else list(map(as_text, parts)))


def as_text(cells: Any) -> Any:
    return cells.cast(pa.string()).fill_null("")


def matches(cells: Any, pattern: str) -> Array:
    """For each cell, whether the pattern occurs in it."""
    return np.asarray(pc.match_substring_regex(as_text(cells), pattern))


def is_blank(cells: Any) -> Array:
    if not pa.types.is_string(cells.type):
        return np.asarray(cells.is_null(nan_is_null=True))
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(as_text(cells)), ""))


def equals(cells: Any, text: str) -> Array:
    return np.asarray(pc.equal(pc.utf8_ltrim(as_text(cells), " "), text))
