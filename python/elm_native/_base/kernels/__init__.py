"""Loads the extension module built for this CPU. No other module imports one."""

import importlib.util
import os
from typing import TYPE_CHECKING

from . import cpu

__all__ = ["available_levels", "level", "native"]

_LEVELS = ("baseline", "avx2", "avx512")
# Those that this CPU can run, and that were built.
available_levels = tuple(
    each for each in _LEVELS[: cpu.n_levels] if importlib.util.find_spec(f"{__name__}.{each}")
)


def choose_level(forced: str, available: tuple[str, ...]) -> str:
    if not available:
        raise ImportError("elm_native was built for another CPU alone. Build it again on this one.")
    if not forced:
        return available[-1]
    if forced not in available:
        problem = (
            "this CPU does not support it, or the build left it out"
            if forced in _LEVELS
            else "there is no such level"
        )
        raise ValueError(
            f"ELM_NATIVE_CPU={forced} is set, but {problem}. "
            f"Unset it, or choose from {', '.join(available)}."
        )
    return forced


level = choose_level(os.environ.get("ELM_NATIVE_CPU", "").strip().lower(), available_levels)

if TYPE_CHECKING:
    from . import baseline as native
else:
    native = importlib.import_module(f"{__name__}.{level}")
