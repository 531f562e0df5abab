"""Telling the user how far a fit has come."""

import contextlib
import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

ProgressOption: TypeAlias = str | bool | Callable[[int, int], object]

_TOTAL = 1000
_QUIET_SECONDS = 1.0
_BAR_FORMAT = "{l_bar}{bar:30}| {remaining} left"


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


SILENT = Progress()


def check_progress(option: object) -> None:
    is_auto = isinstance(option, str) and option == "auto"
    if not (is_auto or callable(option) or isinstance(option, bool)):
        raise ValueError(f"progress must be 'auto', True, False or a function, not {option!r}.")


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(getattr(sys.stderr, "isatty", bool)())


@functools.cache
def _bar_type() -> Any:
    """Plain tqdm would leave a thread running, and fix multiprocessing's start method."""
    from tqdm import tqdm

    bar_type: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar_type.set_lock(threading.RLock())
    return bar_type


def _bar(delay: float, closing: contextlib.ExitStack) -> Callable[[int, int], object]:
    """Appears after `delay` seconds, so that a quick fit does not pay for importing tqdm."""
    due, bar = time.monotonic() + delay, None

    def draw(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= due and done < total and sys.stderr:
            bar = closing.enter_context(
                _bar_type()(total=total, initial=done, bar_format=_BAR_FORMAT)
            )
        if bar is not None:
            bar.update(done - bar.n)

    return draw


@contextlib.contextmanager
def reporting(option: object) -> Iterator[Progress]:
    """The listener hears rising counts, and the total only once the work has succeeded."""
    check_progress(option)
    if option is False or (isinstance(option, str) and not _is_watched()):
        yield SILENT
        return
    with contextlib.ExitStack() as closing:
        delay, last = 0 if option is True else _QUIET_SECONDS, -1
        listener = option if callable(option) else _bar(delay, closing)

        def tell(share: float) -> None:
            nonlocal last
            if (done := min(int(share * _TOTAL), _TOTAL - 1)) > last:
                last = done
                listener(done, _TOTAL)

        tell(0)
        yield Progress(tell)
        listener(_TOTAL, _TOTAL)
