"""Loads the extension module built for this CPU. No other module imports one."""

import importlib
import os
from typing import TYPE_CHECKING

from . import baseline

__all__ = ["available_levels", "level", "native"]

_LEVELS = ("baseline", "avx2", "avx512")
available_levels = tuple(baseline.supported_levels())


def choose_level(forced: str, available: tuple[str, ...]) -> str:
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
    native = baseline
else:
    native = importlib.import_module(f"{__name__}.{level}")
