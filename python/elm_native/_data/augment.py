"""Altered copies of training images."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from .._base.arrays import Array
from .._base.checks import as_count, as_flag, as_number
from .._base.immutable import Immutable
from .._base.kernels import native
from .images import ImageLayout
from .rows import hash_rows, suits_float32

# A distortion moves this many points along each axis, and the pixels between them follow.
_KNOTS = 5
_MOST_COPIES = 100


@dataclass(frozen=True)
class Augment(Immutable):
    """Train on each image and on `copies` altered copies, each with the weight of the image.

    shift: the most whole pixels that a copy is moved, along each axis.
    flip: whether the first copy, and every second one after it, is mirrored left to right.
    rotate: the most degrees that a copy is turned, either way.
    zoom: the most that a copy is stretched or shrunk along each axis, as a share such as 0.1.
    distort: the most pixels that parts of a copy are moved, smoothly, along each axis.

    The copies of an image depend on its pixels alone, so they are the same in any batch.
    """

    copies: int = 1
    _: KW_ONLY
    shift: int = 0
    flip: bool = False
    rotate: float = 0.0
    zoom: float = 0.0
    distort: float = 0.0

    def __post_init__(self) -> None:
        if as_count("copies", self.copies) > _MOST_COPIES:
            raise ValueError(f"copies must be at most {_MOST_COPIES}, not {self.copies}.")
        amounts: list[float] = [as_count("shift", self.shift, least=0)]
        for name in ("rotate", "zoom", "distort"):
            amounts.append(as_number(name, getattr(self, name), allow_zero=True))
        if self.zoom >= 1:
            raise ValueError(f"zoom is a share below 1, such as 0.1, not {self.zoom}.")
        if not (as_flag("flip", self.flip) or any(amounts)):
            raise ValueError("Augment alters nothing. Set shift, flip, rotate, zoom or distort.")

    def _check_fits(self, layout: ImageLayout | None) -> None:
        if layout is None:
            raise ValueError("augment needs images. Pass X as (N, H, W) or (N, H, W, C).")
        if max(self.shift, self.distort) >= min(layout.height, layout.width):
            raise ValueError(f"augment moves pixels further than the {layout} images reach.")

    def _with_copies(self, images: Array, layout: ImageLayout, threads: int) -> Array:
        """Each of the (rows, pixels) images, followed by its copies."""
        images = np.require(images, np.float32 if suits_float32(images.dtype) else np.float64, "A")
        moves = np.zeros((len(images), self.copies + 1, _KNOTS**2, 2))
        moves[:, 1:] = self._moves(hash_rows(images, threads), layout)
        out = np.empty((len(images) * (self.copies + 1), layout.size), images.dtype)
        native.warp_images(images, layout.fields, moves.reshape(len(out), -1), _KNOTS, out, threads)
        return out

    def _moves(self, hashes: Array, layout: ImageLayout) -> Array:
        """(images, copies, knots, 2): how far each knot moves down and right."""
        draws = _uniform(hashes, (self.copies, _KNOTS**2 + 3, 2))
        shifts, stretches, angles, bends = np.split(draws, [1, 2, 3], axis=2)
        steps = np.linspace(-0.5, 0.5, _KNOTS)
        down, right = np.meshgrid(
            steps * (layout.height - 1), steps * (layout.width - 1), indexing="ij"
        )
        knots = np.column_stack([down.ravel(), right.ravel()])
        places = knots * (1 + self.zoom * stretches)
        turns = np.radians(self.rotate) * angles[..., :1]
        places = np.cos(turns) * places + np.sin(turns) * places[..., ::-1] * [1, -1]
        places += np.round((self.shift + 0.5) * shifts) + self.distort * bends
        if self.flip:
            places[:, ::2, :, 1] *= -1
        return np.asarray(places - knots)


def _uniform(hashes: Array, shape: tuple[int, ...]) -> Array:
    """For each hash, numbers strictly between -1 and 1, by SplitMix64 (Steele, Lea and Flood)."""
    counts = np.arange(1, np.prod(shape) + 1, dtype=np.uint64)
    bits = hashes[:, None] + counts * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(((bits >> np.uint64(32)) + 0.5) / 2**31 - 1).reshape(-1, *shape)


def n_versions(augment: Augment | None) -> int:
    return 1 if augment is None else int(augment.copies) + 1
