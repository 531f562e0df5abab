"""Series of unequal length."""

from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.checks import as_numbers

# New series may be this many times as long as the longest training series.
ROOM = 2


def is_ragged(X: Any) -> bool:
    """Whether X lists arrays that differ in their last axis alone."""
    is_objects = isinstance(X, np.ndarray) and X.dtype.kind == "O" and X.ndim == 1
    if not (isinstance(X, list | tuple) or is_objects) or not len(X):
        return False
    shapes = {getattr(each, "shape", None) for each in X}
    is_arrays = all(shape and len(shape) <= 2 for shape in shapes)
    return is_arrays and len(shapes) > 1 and len({shape[:-1] for shape in shapes if shape}) == 1


def padded(X: Any, length: int | None = None) -> Array:
    """(N, length) or (N, channels, length), as cpp/neurons/temporal.hpp takes ragged series. The
    padding of each is its mean, unless its last step would then pass for padding."""
    series = [as_numbers("X", each) for each in X]
    if not series or not all(each.ndim and each.size for each in series):
        raise ValueError("X must list series, each (T,) or (channels, T), and none of them empty.")
    longest = max(each.shape[-1] for each in series)
    if longest >= (length := length or ROOM * longest + 1):
        raise ValueError(
            f"X has a series of {longest} values, but the model takes at most {length - 1}, which "
            f"is {ROOM} times its longest training series. Cut it, or fit on longer ones."
        )
    if len({each.shape[:-1] for each in series}) > 1:
        raise ValueError("The series of X differ in their numbers of channels.")
    out = np.empty((len(series), *series[0].shape[:-1], length))
    for row, each in zip(out, series, strict=True):
        count = each.shape[-1]
        mean = np.nan_to_num(each).mean(axis=-1, keepdims=True)
        row[..., :count], row[..., count:] = each, mean + np.allclose(mean, each[..., -1:])
    return out


def own_lengths(series: Array) -> Array:
    """(N,), for padded (N, channels, T) series."""
    differs = (series != series[:, :, -1:]).any(axis=1)
    return np.asarray(np.maximum((differs * np.arange(1, series.shape[2] + 1)).max(axis=1), 1))
