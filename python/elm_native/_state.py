"""Turns saveable objects into plain data and back. Files and pickles share this form.

The kinds and field names of saveable classes are the file format: see docs/file-format.md.
"""

import dataclasses
from abc import ABC
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ._arrays import Array, frozen
from ._field_types import field_types, has_type

FORMAT_VERSION = 1

_CLASSES: dict[str, type["Saveable"]] = {}


@dataclasses.dataclass(frozen=True, eq=False)
class Saveable:
    """An immutable dataclass that is saved field by field, under its `kind`."""

    _kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls._kind = kind
            _CLASSES[kind] = cls

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                frozen(value)
        if not self._is_consistent():
            raise ValueError(f"the parts of a {self._kind!r} entry do not fit together")

    def _is_consistent(self) -> bool:
        return True

    @classmethod
    def _from_fields(cls, **fields: Any) -> "Saveable":
        return cls(**fields)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        arrays: list[Array] = []
        return restore, (FORMAT_VERSION, flatten(self, arrays), arrays)


class Document(Saveable, ABC):
    """What `save` takes and `load` returns."""


def is_floats(value: object, *shape: int) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.float64 and value.shape == shape


def flatten(value: Any, arrays: list[Array]) -> Any:
    """JSON data for a value. Its arrays are appended to `arrays` and named by position."""
    if isinstance(value, Saveable):
        fields = {
            field.name.lstrip("_"): flatten(getattr(value, field.name), arrays)
            for field in dataclasses.fields(value)
        }
        return {"kind": value._kind, **fields}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, tuple):
        return [flatten(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def are_same(first: Saveable, second: Saveable) -> bool:
    ours: list[Array] = []
    theirs: list[Array] = []
    return first is second or (
        flatten(first, ours) == flatten(second, theirs)
        and all(np.array_equal(a, b, equal_nan=True) for a, b in zip(ours, theirs, strict=True))
    )


def _rebuild(data: Any, arrays: list[Array]) -> Any:
    if isinstance(data, list):
        return tuple(_rebuild(item, arrays) for item in data)
    if not isinstance(data, dict):
        return data
    if "kind" not in data:
        return arrays[data["array"]]
    cls = _CLASSES[data["kind"]]
    fields = {
        each.name: _rebuild(data[each.name.lstrip("_")], arrays) for each in dataclasses.fields(cls)
    }
    for name, value in fields.items():
        if not has_type(value, field_types(cls)[name]):
            raise ValueError(f"the {name} of a {cls._kind!r} entry has the wrong type")
    return cls._from_fields(**fields)


def check_version(version: int, source: str) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{source} has format version {version}, which is newer than this elm_native can read "
            f"(up to {FORMAT_VERSION}). Upgrade elm_native."
        )


def restore(version: int, data: Any, arrays: list[Array]) -> Any:
    """The inverse of `flatten`. Pickles refer to this function by name, so it never moves."""
    check_version(version, "This pickle")
    # An array that came over a network may be a view at any offset of the message.
    return _rebuild(data, [np.require(array, requirements="A") for array in arrays])
