"""Work that is put off until someone needs its result."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value", covariant=True)


class Deferred(Generic[_Value]):
    """Called for its result. The work runs once, and whatever it needed is then let go."""

    def __init__(self, work: Callable[[], _Value]) -> None:
        self._work: Callable[[], _Value] | None = work
        self._lock = threading.Lock()

    @staticmethod
    def done(value: Any) -> "Deferred[Any]":
        return Deferred(lambda: value)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask names a task by the pickle of each field of its arguments."""
        return Deferred.done, (self(),)

    def __call__(self) -> _Value:
        with self._lock:
            if self._work is not None:
                self._value, self._work = self._work(), None
        return self._value
