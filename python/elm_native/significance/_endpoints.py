"""Endpoint features of digit images."""

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array, block_rows, spans
from .._base.checks import as_count, as_finite
from .._base.kernels import native
from .._base.limits import thread_count
from .._data.rows import Rows


def endpoint_features(images: ArrayLike, *, grid: int = 4, n_threads: int | None = None) -> Array:
    """How many strokes end in each cell of a `grid` x `grid` partition of each image.

    `images` is (N, H, W), with bright strokes on a dark ground. Pixels above half an image's
    maximum are thinned to lines. Returns N rows of `grid**2` counts, the top cells first.
    """
    pixels, grid = as_finite("images", images), as_count("grid", grid)
    if pixels.ndim != 3 or pixels.size == 0:
        raise ValueError(
            f"images must have the shape (N, H, W), not {pixels.shape}. "
            "Reshape flat rows, as in X.reshape(-1, 28, 28)."
        )
    count, height, width = pixels.shape
    if grid > min(height, width):
        raise ValueError(
            f"grid={grid} is finer than the {height} x {width} images. Use a smaller one."
        )
    counts, threads = np.empty((count, grid * grid)), thread_count(n_threads)
    for span in spans(count, block_rows(height * width)):
        block = Rows(pixels).block(span).reshape(-1, height * width)
        native.count_endpoints(block, width, grid, counts[span], threads)
    return counts
