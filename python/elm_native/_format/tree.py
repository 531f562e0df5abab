"""Objects as a tree of JSON data beside a list of arrays. Files and pickles share this form."""

from typing import Any

import numpy as np

from .._base.arrays import Array
from .kinds import KINDS
from .migrations import migrated

_KIND_OF_CLASS = {kind.cls: kind for kind in KINDS.values()}


def flatten(value: Any, arrays: list[Array]) -> Any:
    """The tree of a value. Its arrays are appended to `arrays` and named by position."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, tuple):
        return [flatten(item, arrays) for item in value]
    for cls in type(value).__mro__:
        if kind := _KIND_OF_CLASS.get(cls):
            values = kind.values_of(value).items()
            return {"kind": kind.name} | {key: flatten(each, arrays) for key, each in values}
    return value.item() if isinstance(value, np.generic) else value


def rebuild(version: int, tree: Any, arrays: list[Array]) -> Any:
    """The inverse of `flatten`, for a tree of any version up to the current one."""
    return _build(migrated(_with_arrays(tree, arrays), version))


def _with_arrays(tree: Any, arrays: list[Array]) -> Any:
    if isinstance(tree, list):
        return [_with_arrays(item, arrays) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "kind" not in tree:
        # An array that came over a network may be a view at any offset of the message.
        return np.require(arrays[tree["array"]], requirements="A")
    return {key: _with_arrays(each, arrays) for key, each in tree.items()}


def _build(tree: Any) -> Any:
    if isinstance(tree, list):
        return tuple(map(_build, tree))
    if not isinstance(tree, dict):
        return tree
    return KINDS[tree["kind"]].build({key: _build(each) for key, each in tree.items()})
