"""Checks a loaded value against the annotation of its field."""

import functools
import types
import typing
from collections.abc import Callable
from typing import Any

field_types: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


def has_type(value: object, annotation: Any) -> bool:
    # NumPy's NDArray is an alias of this kind on newer Pythons.
    annotation = getattr(annotation, "__value__", annotation)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return any(has_type(value, each) for each in arguments)
    if origin is tuple:
        if not isinstance(value, tuple):
            return False
        each = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return len(each) == len(value) and all(map(has_type, value, each))
    if annotation in (int, float):
        return type(value) in (int, annotation)
    return annotation is Any or isinstance(value, origin or annotation)
