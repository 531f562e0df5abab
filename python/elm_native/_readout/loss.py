"""What a readout minimises, and the link from its scores to the targets that it expects.

A fit minimises the weighted deviance plus alpha times the penalty. Every link here is canonical,
so the gradient by a score is the target less its expectation.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._data.targets import Coding
from .._data.training_set import TrainingSet

LOSSES = ("squared", "logistic", "poisson")
_LEAST_MEAN, LARGEST_SCORE = 1e-12, 700


class Terms(NamedTuple):
    """Near some scores, a row's deviance changes by `curvatures * step**2 - 2 * pulls * step`."""

    deviances: Array  # (rows,)
    pulls: Array  # (rows, outputs), as are the curvatures.
    curvatures: Array

    @property
    def weights(self) -> Array:
        """(rows,): one curvature for all the outputs of a row, which overshoots in none."""
        return np.asarray(self.curvatures.T.copy().max(axis=0))

    def steps(self) -> Array:
        """(rows, outputs): the targets, less the scores, of a least-squares fit with `weights`."""
        return np.asarray(self.pulls / self.weights[:, None])


class Loss(ABC):
    """Targets, scores and expectations are (rows, outputs)."""

    name: str  # One of `LOSSES`.
    link: str  # The name of `expected`, as the trees and ONNX know it.
    sums_to_zero = False  # Whether a row's scores do, so that the first follows from the others.

    @abstractmethod
    def expected(self, scores: Array) -> Array:
        """The inverse of the link: the mean target of a row with each score."""

    @abstractmethod
    def scores_of(self, means: Array) -> Array:
        """The link. It is finite even for a mean at the end of its range."""

    @abstractmethod
    def terms(self, targets: Array, scores: Array) -> Terms: ...

    def check(self, data: TrainingSet) -> None:  # noqa: B027
        """Refuses targets that this loss has no meaning for."""

    @staticmethod
    def _damped(deviances: Array, pulls: Array, curvatures: Array) -> Terms:
        """A row that is badly missed has hardly any curvature, and would pull without limit."""
        least = np.abs(pulls) / rules.Reweighting.LONGEST_STEP + 1e-300
        return Terms(deviances, pulls, np.maximum(curvatures, least))


class SquaredLoss(Loss):
    name, link = "squared", "identity"

    def __reduce__(self) -> str:
        # It is recognised by identity, also in the tasks of a cluster.
        return "SQUARED"

    def expected(self, scores: Array) -> Array:
        return scores

    def scores_of(self, means: Array) -> Array:
        return means

    def terms(self, targets: Array, scores: Array) -> Terms:
        pulls = targets - scores
        return Terms(np.einsum("ij,ij->i", pulls, pulls), pulls, np.ones(pulls.shape))


class PoissonLoss(Loss):
    name, link = "poisson", "exponential"

    def expected(self, scores: Array) -> Array:
        return np.asarray(np.exp(np.minimum(scores, LARGEST_SCORE)))

    def scores_of(self, means: Array) -> Array:
        return np.asarray(np.log(np.where(means > 0, means, _LEAST_MEAN)))

    def terms(self, targets: Array, scores: Array) -> Terms:
        means = self.expected(scores)
        pulls, logs = targets - means, np.log(np.where(targets > 0, targets, 1))
        deviances = 2 * np.einsum("ij->i", targets * (logs - scores) - pulls)
        return self._damped(deviances, pulls, means)

    def check(self, data: TrainingSet) -> None:
        lowest = data.targets.values.min(axis=1) * (1 if data.weights is None else data.weights > 0)
        if lowest.min() < 0:
            raise ValueError(
                f"The Poisson loss needs targets from zero up, but y is {lowest.min():g} at row "
                f"{lowest.argmin()}. Use the squared loss."
            )


class LabelsLoss(Loss):
    """The logistic loss of several labels, each of which a row may have or lack."""

    name, link = "logistic", "sigmoid"

    def expected(self, scores: Array) -> Array:
        return np.asarray(1 / (1 + np.exp(np.minimum(-scores, LARGEST_SCORE))))

    def scores_of(self, means: Array) -> Array:
        return np.asarray(np.log((means + _LEAST_MEAN) / (1 - means + _LEAST_MEAN)))

    def terms(self, targets: Array, scores: Array) -> Terms:
        # In terms of the less likely outcome, whose small chance keeps all its digits.
        odds, is_likely = np.exp(-np.abs(scores)), scores > 0
        chances, surprises = odds / (1 + odds), targets - is_likely
        deviances = 2 * np.einsum("ij->i", np.log1p(odds) - surprises * scores)
        pulls = surprises + np.copysign(chances, is_likely - 0.5)
        return self._damped(deviances, pulls, chances * (1 - chances))


class ClassesLoss(Loss):
    """The logistic loss of one class among several."""

    name, link, sums_to_zero = "logistic", "softmax", True

    @staticmethod
    def _logs(scores: Array) -> Array:
        logs = scores.T.copy()
        logs -= logs.max(axis=0)
        return np.asarray((logs - np.log(np.exp(logs).sum(axis=0))).T)

    def expected(self, scores: Array) -> Array:
        return np.ascontiguousarray(np.exp(self._logs(scores)))

    def scores_of(self, means: Array) -> Array:
        logs = np.log(means + _LEAST_MEAN)
        return np.asarray(logs - logs.mean(axis=-1, keepdims=True))

    def terms(self, targets: Array, scores: Array) -> Terms:
        chances, count = np.exp(logs := self._logs(scores)), scores.shape[1]
        deviances = -2 * np.einsum("ij,ij->i", targets, logs)
        curvatures = chances * (1 - chances) * (count / (count - 1))
        return self._damped(deviances, targets - chances, curvatures)


class TwoClassesLoss(ClassesLoss):
    """The two scores are minus and plus half of the logit, so their coefficients pay half the
    penalty that the logit's would. The deviance is halved to match."""

    def terms(self, targets: Array, scores: Array) -> Terms:
        found = LabelsLoss().terms(targets[:, 1:], scores[:, 1:] - scores[:, :1])
        pulls = np.hstack([-0.5 * found.pulls, 0.5 * found.pulls])
        return Terms(found.deviances / 2, pulls, np.hstack([found.curvatures] * 2))


SQUARED: Loss = SquaredLoss()


def loss_for(name: str, coding: Coding) -> Loss:
    if name == "squared":
        return SQUARED
    if (name == "poisson") != (coding.task == "regression"):
        wanted = "a regression" if name == "poisson" else "classes or labels"
        raise ValueError(
            f"The {name} loss needs {wanted}, but the task is {coding.task}. Name the task, or "
            "leave the loss automatic."
        )
    if coding.task == "classification":
        return TwoClassesLoss() if coding.n_outputs == 2 else ClassesLoss()
    return PoissonLoss() if name == "poisson" else LabelsLoss()
