"""Pickles hold the same tree as files, and name no class but an estimator's."""

import inspect
from collections.abc import Callable
from typing import Any

from .._base.arrays import Array
from .kinds import KINDS
from .migrations import FORMAT_VERSION, check_version
from .tree import flatten, rebuild


def restore(version: int, tree: Any, arrays: list[Array]) -> Any:
    """The one function that pickles name."""
    check_version(version, "This pickle")
    return rebuild(version, tree, arrays)


# That name never changes, wherever this code moves.
restore.__module__ = "elm_native._state"


def _reduce(value: object) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    arrays: list[Array] = []
    return restore, (FORMAT_VERSION, flatten(value, arrays), arrays)


def register_pickling() -> None:
    """By a method, since `copyreg` would leave subclasses to pickle their private fields."""
    for kind in KINDS.values():
        kind.cls.__reduce__ = _reduce  # type: ignore[method-assign, assignment]


def with_default_options(estimator: type, attributes: dict[str, Any]) -> dict[str, Any]:
    """scikit-learn pickles an estimator as its attributes. This fills in absent options."""
    parameters = inspect.signature(estimator).parameters.values()
    return {
        each.name: each.default for each in parameters if each.default is not each.empty
    } | attributes
