"""`hidden="auto"` for images."""

from ...layers import Concat, Conv, Dense, Layer
from ...layers._source import Source
from .search import affordable_width

_SMALLEST_SIDE = 8
_GRID = 3
# Filters are blind to brightness and colour over a whole patch, so some plain neurons join them.
_PLAIN_SHARE, _FEWEST_PLAIN = 1 / 32, 32


def image_layer(source: Source) -> Layer | None:
    """None where the inputs are better taken for a table."""
    image = source.schema.image
    if image is None or min(image.height, image.width) < _SMALLEST_SIDE:
        return None
    width = affordable_width(source.data.n_to_fit, source.n_inputs, images=True)
    n_plain = max(int(_PLAIN_SHARE * width), _FEWEST_PLAIN)
    return Concat(Dense(n_plain), Conv((width - n_plain) // (2 * _GRID**2), grid=_GRID))
