"""The terms of a text, and ridge fits on sparse neurons."""

import re
from collections import Counter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_ALONE = (
    "!?$%+#@\xa2-\xa5\u0e00-\u109f\u1780-\u17ff\u20a0-\u2bff\u2e80-\u2fff\u3040-\ua4cf"
    "\uf900-\ufaff\U0001f000-\U0003ffff"
)
_SEPARATORS = (
    "\x00-/:-@\\[-`{-\xbf\u060c-\u061f\u0964\u0965\u2000-\u206f\u3000-\u303f\ufe00-\ufe6f\ufeff"
)
_WORD = re.compile(f"[{_ALONE}]|[^{_ALONE}{_SEPARATORS}]+")


def _fnv(values: list[int]) -> int:
    state = 0xCBF29CE484222325
    for value in values:
        state = (state ^ value) * 0x100000001B3 % 2**64
    return state


def terms(text: str, *, has_letters: bool) -> Counter[int]:
    """The count of each term's hash."""
    words = _WORD.findall(text)
    hashes = [_fnv(list(map(ord, word))) for word in words]
    padded = [f" {word} " for word in words if has_letters and len(word) > 1]
    groups = [
        each[at : at + n] for each in padded for n in (3, 4) for at in range(len(each) - n + 1)
    ]
    by_kind = (
        hashes,
        [_fnv(hashes[at : at + 2]) for at in range(len(hashes) - 1)],
        [_fnv(list(map(ord, group))) for group in groups],
        [_fnv(hashes)],
    )
    return Counter(
        ((each ^ each >> 32) * 0x9E3779B97F4A7C15 % 2**64 >> 32) & ~3 | kind
        for kind, found in enumerate(by_kind)
        for each in found
    )


def weighed_terms(counts: _Array, weights: _Array) -> _Array:
    """(texts, terms), from their counts and the (terms,) weights."""
    values = (counts > 0) * (1 + np.log(np.maximum(counts, 1))) * weights
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300))
