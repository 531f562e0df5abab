"""Checks of single arguments, with errors that name the argument and the remedy."""

import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from .arrays import Array

# Up to this many, Python checks values faster than NumPy starts a reduction.
_FEW_VALUES = 32


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name}={value!r} is not known. Choose from {listed}.")


def as_count(name: str, value: object, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def as_widths(widths: object, example: str) -> list[int]:
    counts = [as_count("widths", each) for each in widths] if isinstance(widths, Iterable) else []
    if not counts:
        raise ValueError(
            f"widths must be a list of neuron counts, such as {example}, not {widths!r}."
        )
    return counts


def as_number(name: str, value: object, *, allow_zero: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    number = float(value)
    if not math.isfinite(number) or number < 0 or (number == 0 and not allow_zero):
        bound = "zero or more" if allow_zero else "above zero"
        raise ValueError(f"{name} must be finite and {bound}, not {number}.")
    return number


def as_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def as_array(name: str, value: Any) -> Array:
    """Any array, without a copy where it already is one."""
    if value is None:
        raise TypeError(f"{name} is None. Pass an array.")
    if hasattr(value, "mask") and isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries. Fill them first, as in {name}.filled(...).")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(
            f"{name} is not a rectangular array: its rows differ in length."
        ) from error


def as_numbers(name: str, value: Any) -> Array:
    """An array of booleans, integers or floats. Only Python objects are converted."""
    array = as_array(name, value)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "c":
        raise ValueError(
            f"Complex data not supported: pass the real and imaginary parts of {name}."
        )
    remedy = " For text columns, pass a pandas or polars frame." if name == "X" else ""
    if array.dtype.kind != "O":
        raise TypeError(f"{name} must hold numbers, not values of type {array.dtype}.{remedy}")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold numbers: {error}.{remedy}") from error


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(np.all(value != value))


def reads_as_number(text: Any) -> bool:
    try:
        float(text)
    except (TypeError, ValueError):
        return False
    return True


def describe_non_finite(value: float) -> str:
    return "NaN" if math.isnan(value) else "infinity"


def as_finite(name: str, value: Any) -> Array:
    """An array of numbers, none of them NaN or infinite."""
    array = as_numbers(name, value)
    ends = array.ravel().tolist() if array.size <= _FEW_VALUES else (array.min(), array.max())
    if not all(map(math.isfinite, ends)):
        index = tuple(np.argwhere(~np.isfinite(np.atleast_1d(array)))[0])
        place = ", ".join(
            f"{axis} {at}" for axis, at in zip(("row", "column"), index, strict=False)
        )
        found = describe_non_finite(np.atleast_1d(array)[index])
        raise ValueError(f"{name} has {found} at {place}. Remove or replace such values.")
    return array


def as_float_matrix(name: str, value: Any) -> Array:
    """A finite float64 copy of a 2-D array."""
    array = as_finite(name, value)
    if array.ndim != 2 or array.size == 0:
        raise ValueError(
            f"{name} must be a 2-D array with entries, but its shape is {array.shape}."
        )
    return np.array(array, np.float64, order="C")


def too_large_error() -> ValueError:
    return ValueError(
        "The hidden layer's outputs, y or the weights are too large to compute with. "
        "Use scale='auto', or bring them to a smaller range."
    )


def check_finite(summary: Array) -> None:
    """Refuses sums over H that have overflowed."""
    if not np.isfinite(summary).all():
        raise too_large_error()
