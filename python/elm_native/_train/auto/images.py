"""`hidden="auto"` for images."""

import math

from ...layers import Concat, Conv, Dense, Layer
from ...layers._source import Source

_SMALLEST_SIDE = 8
_GRID = 3
# Filters are blind to brightness and colour over a whole patch, so some plain neurons join them.
_PLAIN_SHARE, _FEWEST_PLAIN = 1 / 32, 32
_FEWEST_NEURONS = 500
# By effort: the most neurons, and the multiply-adds that H'H may take.
_LIMITS = {"normal": (4000, 4.5e11), "high": (12_000, 6e12)}


def image_layer(source: Source, effort: str) -> Layer | None:
    """None where the inputs are better taken for a table."""
    image = source.schema.image
    if image is None or min(image.height, image.width) < _SMALLEST_SIDE:
        return None
    most, budget = _LIMITS[effort]
    width = min(int(max(math.sqrt(2 * budget / source.data.n_to_fit), _FEWEST_NEURONS)), most)
    n_plain = max(int(_PLAIN_SHARE * width), _FEWEST_PLAIN)
    return Concat(Dense(n_plain), Conv((width - n_plain) // (2 * _GRID**2), grid=_GRID))
