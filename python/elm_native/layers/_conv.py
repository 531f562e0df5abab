"""Convolution with filters cut from the training images."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from .._base.arrays import Array
from .._base.checks import as_count, check_choice, too_large_error
from .._base.limits import require_memory
from .._base.linalg import multiply
from .._base.triangle import Triangle, cholesky
from .._data.images import ImageLayout
from .._features import ConvNeurons
from .._features.convolution import count_patches
from ._base import Layer, Size
from ._source import Source

_USUAL_GRID = 4
_SAMPLE_ENTRIES, _MOST_IMAGES, _MOST_PATCHES, _FEWEST_PATCHES = 2**21, 1024, 2**14, 2**11
# Shares of the mean variance of a patch: what is added to each before it is normalised, and
# what one needs to become a filter.
_FLOOR, _LEAST_CONTRAST = 0.1, 0.1
_WHITENING_PENALTY = 0.5
_THRESHOLD = 0.25


@dataclass(frozen=True)
class Conv(Layer):
    """`n` filters, rectified in both signs and pooled: `2 * n * grid**2` outputs.

    The filters are whitened patches of the training images. They see each patch at a standard
    brightness and contrast. Each output is the square root of a mean over one window.

    size: the side of a filter. "auto" is about a fifth of the image's, from 3 to 8.
    grid: the overlapping windows along each axis. "auto" is 4, or as many as fit.
    stride: the step between patches. "auto" is 1 for each 32 pixels of the image's side.
    """

    n: int
    _: KW_ONLY
    size: int | str = "auto"
    grid: int | str = "auto"
    stride: int | str = "auto"

    def __post_init__(self) -> None:
        as_count("n", self.n)
        for name, least in (("size", 2), ("grid", 1), ("stride", 1)):
            if isinstance(value := getattr(self, name), str):
                check_choice(name, value, ("auto",))
            else:
                as_count(name, value, least=least)

    @property
    def _most_outputs_a_filter(self) -> int:
        return 2 * _given(self.grid, _USUAL_GRID) ** 2

    def _size(self, n_inputs: int) -> Size:
        weights = min(n_inputs, 3 * _given(self.size, 8) ** 2)
        return Size(int(self.n) * self._most_outputs_a_filter, int(self.n) * weights)

    def _widened(self, extra: int) -> Layer:
        return replace(self, n=self.n - (-extra // self._most_outputs_a_filter))

    def _build(self, source: Source) -> ConvNeurons:
        image = source.image_for("Conv")
        side = min(image.height, image.width)
        size = _given(self.size, min(max(round(side / 5), 3), 8, side))
        if size > side:
            raise ValueError(
                f"Conv's filters of size {size} are larger than its {image} images. "
                "Use a smaller size."
            )
        stride = _given(self.stride, max(round(side / 32), 1))
        if stride > side:
            raise ValueError(
                f"Conv's stride of {stride} is larger than its {image} images. "
                "Use a smaller stride."
            )
        patches = count_patches(side, size, stride)
        grid = _given(self.grid, min(_USUAL_GRID, patches))
        if grid > patches:
            raise ValueError(
                f"Conv's grid of {grid} is finer than the {patches} places that a filter has along "
                f"its {image} images. Use a smaller grid, size or stride."
            )
        depth = size * size * image.channels
        require_memory(
            32 * depth * (depth + _FEWEST_PATCHES + self.n),
            f"Whitening filters of {depth:,} weights",
            "Use a smaller size, or fewer channels.",
        )
        filters, floor = _whitened(_sample_patches(source, image, size), int(self.n), source)
        return ConvNeurons(
            image, filters.reshape(self.n, size, size, -1), stride, grid, floor, _THRESHOLD
        )


def _given(option: int | str, automatic: int) -> int:
    return automatic if isinstance(option, str) else int(option)


def _sample_patches(source: Source, image: ImageLayout, size: int) -> Array:
    places = image.places()
    offsets = places[:size, :size].ravel()
    corners = places[: 1 - size or None, : 1 - size or None, 0].ravel()
    images = source.dense_inputs(
        source.split.pool[: min(max(_SAMPLE_ENTRIES // image.size, 32), _MOST_IMAGES)]
    )
    count = min(max(_SAMPLE_ENTRIES // len(offsets), _FEWEST_PATCHES), _MOST_PATCHES)
    rng = source.seed.stream("patches")
    starts = rng.integers(len(images), size=count) * image.size + rng.choice(corners, count)
    return np.asarray(images.take(starts[:, None] + offsets))


def _whitened(patches: Array, count: int, source: Source) -> tuple[Array, float]:
    """Filters that match patches in whitened space, at unit length there; and the floor."""
    patches -= patches[:, :1].copy()
    patches -= patches.mean(axis=1, keepdims=True)
    variances = np.einsum("ij,ij->i", patches, patches) / patches.shape[1]
    (n_patches, depth) = patches.shape
    floor = _FLOOR * float(variances.mean()) or 1.0
    patches /= np.sqrt(variances + floor)[:, None]
    chosen = patches[np.flatnonzero(variances > _LEAST_CONTRAST * variances.mean())[:count]]
    # Random filters make up for too few patches.
    spare = source.seed.stream("filters").standard_normal((count - len(chosen), depth))
    spare -= spare.mean(axis=1, keepdims=True)
    threads = source.threads
    covariance = Triangle.of(multiply(patches.T, patches, threads) / n_patches)
    factor = cholesky(covariance, _WHITENING_PENALTY, threads)
    if factor is None:
        raise too_large_error()
    filters = factor.forward(np.concatenate([chosen, spare]).T, threads)
    filters /= np.maximum(np.sqrt(np.einsum("ij,ij->j", filters, filters)), 1e-300)
    return factor.backward(filters, threads).T.copy(), floor
