"""Values that never change, so that models and threads can share them."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .arrays import frozen


@dataclass(frozen=True, eq=False)
class Immutable:
    """A dataclass whose arrays are read-only, and whose parts are checked against one another."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                frozen(value)
        if not self._is_consistent():
            raise ValueError(f"the parts of a {type(self).__name__} do not fit together")

    def _is_consistent(self) -> bool:
        return True


def is_floats(value: object, *shape: int) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.float64 and value.shape == shape


def are_equal(first: Any, second: Any) -> bool:
    """Compares field by field and arrays entry by entry, with NaN equal to NaN."""
    if first is second or type(first) is not type(second):
        return first is second or (np.isscalar(first) and bool(first == second))
    if isinstance(first, Immutable):
        names = [field.name for field in fields(first)]
        return all(are_equal(getattr(first, name), getattr(second, name)) for name in names)
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(are_equal, first, second))
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second, equal_nan=True)
    return bool(first == second)
