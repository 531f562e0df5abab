"""What a readout minimises, and the link from its scores to the targets that it expects."""

from abc import ABC, abstractmethod

import numpy as np

from .._base.arrays import Array


class Loss(ABC):
    """Targets and scores are (rows, outputs)."""

    name: str  # As it is stored in a model.

    @abstractmethod
    def expected(self, scores: Array) -> Array:
        """The inverse of the link: the mean target of a row with each score."""

    @abstractmethod
    def residuals(self, targets: Array, scores: Array) -> Array:
        """Signed, and such that the sum of their squares is the deviance."""


class SquaredLoss(Loss):
    """Least squares, with the identity as its link."""

    name = "squared"

    def expected(self, scores: Array) -> Array:
        return scores

    def residuals(self, targets: Array, scores: Array) -> Array:
        return np.asarray(targets - scores)


SQUARED: Loss = SquaredLoss()
LOSSES = {each.name: each for each in (SQUARED,)}
