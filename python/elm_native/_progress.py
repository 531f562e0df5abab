"""Telling the user how far a fit has come."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

ProgressOption: TypeAlias = str | bool | Callable[[int, int], object]

_TOTAL = 1000
_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 30


@dataclass(frozen=True)
class Progress:
    """A stretch of the whole job, from the share `start` to the share `stop`."""

    tell: Callable[[float], None] = lambda share: None
    start: float = 0.0
    stop: float = 1.0

    def _at(self, share: float) -> float:
        return self.start + min(share, 1) * (self.stop - self.start)

    def part(self, start: float, stop: float) -> "Progress":
        return replace(self, start=self._at(start), stop=self._at(stop))

    def reach(self, share: float) -> None:
        self.tell(self._at(share))


class _Bar:
    def __init__(self, delay: float) -> None:
        self._started = time.monotonic()
        self._due = self._started + delay
        self.shown = False

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if now >= self._due or (self.shown and done == total):
            self._due, self.shown = now + _REDRAW_SECONDS, True
            bar = ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, ".")
            line = f"\r[{bar}] {done / total:4.0%} {now - self._started:.1f} s"
            print(line, end="", file=sys.stderr, flush=True)


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or bool(getattr(sys.stderr, "isatty", bool)())


def _listener(option: object) -> Callable[[int, int], object] | None:
    if callable(option):
        return option
    if isinstance(option, bool):
        return _Bar(0) if option else None
    if isinstance(option, str) and option == "auto":
        return _Bar(_QUIET_SECONDS) if _someone_is_watching() else None
    raise ValueError(f"progress must be 'auto', True, False or a function, not {option!r}.")


def check_progress(option: object) -> None:
    _listener(option)


@contextlib.contextmanager
def reporting(option: object) -> Iterator[Progress]:
    """The listener hears rising counts, and the total only once the work has succeeded."""
    listener, last = _listener(option), -1
    if listener is None:
        yield Progress()
        return

    def tell(share: float) -> None:
        nonlocal last
        if (done := min(int(share * _TOTAL), _TOTAL - 1)) > last:
            last = done
            listener(done, _TOTAL)

    try:
        tell(0)
        yield Progress(tell)
        listener(_TOTAL, _TOTAL)
    finally:
        if isinstance(listener, _Bar) and listener.shown:
            print(file=sys.stderr)
