"""Pickles hold the same tree as files, and name no class but an estimator's."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from .._base.arrays import Array
from .._stream import state
from .kinds import KINDS
from .migrations import FORMAT_VERSION, check_version
from .tree import flatten, rebuild

# Where release 1 kept names of the top level.
_MODULES_OF_RELEASE_1 = ("_augment", "_config", "_fit", "_linalg", "_storage")


def restore(version: int, tree: Any, arrays: list[Array]) -> Any:
    """The one function that pickles name."""
    check_version(version, "This pickle")
    return rebuild(version, tree, arrays)


# That name never changes, wherever this code moves.
restore.__module__ = "elm_native._state"


def _reduce(value: object) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    arrays: list[Array] = []
    return restore, (FORMAT_VERSION, flatten(value, arrays), arrays)


def register_pickling(*functions: Callable[..., Any]) -> None:
    """`functions` are those of the top level, which a pickle may refer to, as a `partial` does."""
    for kind in KINDS.values():
        # A method, since `copyreg` would leave subclasses to pickle their private fields.
        kind.cls.__reduce__ = _reduce  # type: ignore[method-assign, assignment]
    for function in functions:
        function.__module__ = "elm_native"
    for name in _MODULES_OF_RELEASE_1:
        sys.modules[f"elm_native.{name}"] = sys.modules["elm_native"]
    # A Trainer that cloudpickle saved under release 1 names the class of its state.
    vars(state)["State"] = state.TrainerState


def with_default_options(estimator: type, attributes: dict[str, Any]) -> dict[str, Any]:
    """scikit-learn pickles an estimator as its attributes. This fills in absent options."""
    parameters = inspect.signature(estimator).parameters.values()
    return {
        each.name: each.default for each in parameters if each.default is not each.empty
    } | attributes
