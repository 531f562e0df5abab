"""Images as rows of numbers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.checks import as_numbers
from .._base.immutable import Immutable
from .rows import Rows, StoredRows, is_stored

_MOST_COLOURS = 4
_SHORT_SERIES = 16


@dataclass(frozen=True)
class ImageLayout(Immutable):
    """Pixels run along rows. Channels are innermost, or outermost if the image is planar."""

    height: int
    width: int
    channels: int
    planar: bool = False

    def _is_consistent(self) -> bool:
        return all(type(count) is int and count > 0 for count in self.fields[:3])

    @property
    def fields(self) -> tuple[int, int, int, bool]:
        return self.height, self.width, self.channels, self.planar

    @property
    def size(self) -> int:
        return self.height * self.width * self.channels

    def places(self) -> Array:
        """Where in the row each value is: height x width x channels."""
        if self.planar:
            return np.arange(self.size).reshape(-1, self.height, self.width).transpose(1, 2, 0)
        return np.arange(self.size).reshape(self.height, self.width, -1)

    @property
    def suggests_series(self) -> bool:
        """Whether it is too oblong for a picture, with time along either axis."""
        is_oblong = self.width >= 2 * self.height or self.height >= 4 * self.width
        return is_oblong and self.channels == 1 and max(self.height, self.width) >= _SHORT_SERIES

    def __str__(self) -> str:
        grey = f"{self.height} x {self.width}"
        return grey if self.channels == 1 else f"{grey} x {self.channels}"


class _Flattened:
    """Images that are flattened only as they are sliced."""

    def __init__(self, images: Any) -> None:
        self._images, self.dtype = images, images.dtype
        self.chunks = getattr(images, "chunks", None)
        self.shape = images.shape[0], math.prod(images.shape[1:])

    def __getitem__(self, span: slice) -> Array:
        return np.asarray(self._images[span]).reshape(-1, self.shape[1])


def holds_images(X: Any) -> bool:
    """Whether X has more than rows and columns. A list is judged by its first item."""
    if isinstance(X, list | tuple):
        first = X[0] if X else None
        nested = isinstance(first, list | tuple) and len(first) > 0 and np.iterable(first[0])
        return (nested and not isinstance(first[0], str)) or getattr(first, "ndim", 0) > 1  # type: ignore[index]
    return len(getattr(X, "shape", ())) > 2


def read_images(X: Any) -> tuple[ImageLayout, Rows]:
    images = X if is_stored(X) else as_numbers("X", X)
    shape = tuple(map(int, images.shape))
    if len(shape) not in (3, 4) or 0 in shape or (len(shape) == 4 and min(shape[1:3]) < 2):
        raise ValueError(
            f"X has shape {shape}. Pass rows x columns, series as (N, channels, T), or images as "
            "(N, H, W) or (N, H, W, C), where channels come last."
        )
    if len(shape) == 4 and shape[1] <= _MOST_COLOURS < min(shape[2:]):
        raise ValueError(
            f"X has shape {shape}, which looks like (N, C, H, W), but channels come last. "
            "Pass X.transpose(0, 2, 3, 1)."
        )
    layout = ImageLayout(shape[1], shape[2], math.prod(shape[3:]))
    if isinstance(images, np.ndarray) and images[0].flags.c_contiguous:
        return layout, Rows(as_numbers("X", images).reshape(shape[0], -1))
    return layout, StoredRows(_Flattened(images))
