"""How one kind of object is stored."""

import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

_REQUIRED: Any = object()


@dataclass(frozen=True)
class Field:
    """A stored value of this type. A file that lacks it gets `default`, which is part of the
    format: it says what older files meant, whatever the class's own default becomes."""

    type: Any
    default: Any = _REQUIRED
    attribute: str | None = None  # The class's name for it, if that is not the stored name.


class Kind:
    """`fields` gives each stored name a type or a `Field`. `build` takes the attributes by name,
    and `read` takes an object and one of their names."""

    def __init__(
        self,
        name: str,
        cls: type,
        fields: Mapping[str, Any],
        *,
        build: Callable[..., Any] | None = None,
        read: Callable[[Any, str], Any] = getattr,
    ) -> None:
        self.name, self.cls, self._build, self._read = name, cls, build or cls, read
        self.fields = {
            key: each if isinstance(each, Field) else Field(each) for key, each in fields.items()
        }

    def values_of(self, value: object) -> dict[str, Any]:
        return {
            key: self._read(value, field.attribute or key) for key, field in self.fields.items()
        }

    def build(self, stored: Mapping[str, Any]) -> Any:
        arguments = {}
        for key, field in self.fields.items():
            value = stored.get(key, field.default)
            if value is _REQUIRED or not has_type(value, field.type):
                raise ValueError(
                    f"the {key} of a {self.name!r} entry is absent or has the wrong type"
                )
            arguments[field.attribute or key] = value
        return self._build(**arguments)


def has_type(value: object, annotation: Any) -> bool:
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
    return annotation is Any or isinstance(value, annotation)
