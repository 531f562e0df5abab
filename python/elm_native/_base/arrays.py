"""Array types and allocation."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Selection: TypeAlias = slice | Array

EVERY_ROW = slice(None)

_CACHE_LINE = 64
_BLOCK_ENTRIES = 2**21
_MOST_BLOCK_ROWS = 2**15
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def aligned_bytes(count: int, *, zeros: bool = False) -> Array:
    """Memory that starts on a cache line."""
    memory = (np.zeros if zeros else np.empty)(count + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:count]


def empty_block(rows: int, columns: int, dtype: DTypeLike) -> Array:
    """A scratch matrix whose rows start on cache lines and do not compete for one cache set."""
    if rows < 64 or columns < 64:
        return np.empty((rows, columns), dtype)
    itemsize = np.dtype(dtype).itemsize
    row_bytes = (-(-columns * itemsize // _CACHE_LINE) | 1) * _CACHE_LINE
    return np.ndarray(
        (rows, columns), dtype, aligned_bytes(rows * row_bytes), 0, (row_bytes, itemsize)
    )


class Workspace:
    """Scratch memory that one block after another uses."""

    def __init__(self) -> None:
        self._memory = np.empty(0, np.uint8)

    def bytes(self, count: int) -> Array:
        if len(self._memory) < count:
            self._memory = aligned_bytes(count)
        return self._memory


def block_rows(width: int) -> int:
    """Rows in a block. Never a function of the thread count: sums depend on it."""
    return min(max(_BLOCK_ENTRIES // max(width, 1), 8), _MOST_BLOCK_ROWS)


def union(*numbers: Array) -> Array:
    """The rising, distinct row numbers of several arrays. Sorting is quicker than `np.union1d`."""
    rising = np.sort(np.concatenate(numbers))
    return np.asarray(rising[np.diff(rising, prepend=-1) > 0])


def spread_places(count: int, most: int) -> Array:
    """Up to `most` numbers below `count`, at uneven steps that no cycle in the rows can match."""
    if count <= most:
        return np.arange(count)
    steps = np.arange(most)
    turns = steps * _GOLDEN_RATIO
    # Each lies somewhere in a stretch of its own, so that no two are the same.
    starts, stops = steps * count // max(most, 1), (steps + 1) * count // max(most, 1)
    return np.asarray(starts + ((turns - np.floor(turns)) * (stops - starts)).astype(int))


def spans(total: int, step: int) -> Iterator[slice]:
    for start in range(0, total, step):
        yield slice(start, min(start + step, total))
