"""From a readout's scores to predictions that the target can have."""

from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array
from .._data.target_range import TargetRange
from .._features import Features
from .._readout.loss import SQUARED, Loss


@dataclass(frozen=True)
class Link:
    """Only the automatic layer of a regression has a range. Arrays are (..., outputs)."""

    loss: Loss = SQUARED
    target_range: TargetRange | None = None
    is_automatic: bool = False

    @classmethod
    def of(cls, loss: Loss, features: Features) -> "Link":
        return cls(loss, features.target_range, features.domain is not None)

    @property
    def limits(self) -> tuple[Array, Array] | None:
        """The (outputs,) least and greatest predictions."""
        if (known := self.target_range) is None:
            return None
        return known.low, known.high if self.loss is SQUARED else known.ceiling

    def expected(self, scores: Array) -> Array:
        means, limits = self.loss.expected(scores), self.limits
        return means if limits is None else np.minimum(np.maximum(means, limits[0]), limits[1])

    def clipped(self, bounds: Array) -> Array:
        """For the bounds of intervals, and for quantiles."""
        bounds = bounds if self.target_range is None else self.target_range.clipped(bounds)
        return bounds if self.loss is SQUARED else np.maximum(bounds, 0)

    @property
    def is_plain(self) -> bool:
        """Whether this is the plain ELM's, whose intervals and probabilities have a fixed form."""
        return self.loss is SQUARED and not self.is_automatic
