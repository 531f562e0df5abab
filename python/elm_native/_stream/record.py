"""Prequential errors: those of predictions that were made before their rows were learnt."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable
from .._data.targets import Coding
from .._model.assessment import Assessment, assess
from .._readout.hidden_rows import HiddenRows

# The latest half of the errors count, within these limits. They join in steps, so that one
# calibration serves many predictions.
FEWEST_ERRORS, MOST_ERRORS, STEP = 128, 1000, 32
_MOST_SCORES = 2**20

# A row's (outputs,) targets and scores, and its weight.
Answered: TypeAlias = tuple[Array, Array, float]


@dataclass(frozen=True, eq=False)
class Record(Immutable):
    """The latest errors, the oldest first."""

    targets: Array  # (rows, outputs)
    residuals: Array  # (rows, outputs)
    weights: Array  # (rows,)
    count: int  # Of all errors so far.

    def _is_consistent(self) -> bool:
        is_table = self.targets.ndim == 2 and self.targets.shape == self.residuals.shape
        return is_table and len(self.targets) == len(self.weights) <= self.count

    @classmethod
    def of(cls, answered: list[Answered]) -> "Record":
        targets, scores, weights = map(np.array, zip(*answered, strict=True))
        return cls(targets, targets - scores, weights, len(answered))

    def after(self, earlier: "Record | None") -> "Record":
        """Scores from before a class was known are of no use."""
        parts, count = [self.targets, self.residuals, self.weights], self.count
        if earlier and earlier.targets.shape[1] == self.targets.shape[1]:
            pairs = zip((earlier.targets, earlier.residuals, earlier.weights), parts, strict=True)
            parts, count = [np.concatenate(pair) for pair in pairs], count + earlier.count
        targets, residuals, weights = (each[-MOST_ERRORS - STEP :] for each in parts)
        return Record(targets, residuals, weights, count)

    def assessed(self, coding: Coding) -> Assessment | None:
        """None while there are too few errors."""
        n_joined = self.count // STEP * STEP
        if n_joined < FEWEST_ERRORS or self.targets.shape[1] != coding.n_outputs:
            return None
        stop = len(self.weights) - self.count % STEP
        rows = slice(max(stop - np.clip(n_joined // 2, FEWEST_ERRORS, MOST_ERRORS), 0), stop)
        errors = self.targets[rows], self.residuals[rows], self.weights[rows]
        return assess(coding, *errors, "prequential", hidden=None, units=np.arange(len(errors[0])))


class Predictions:
    """The latest scores that still wait for their targets. A row is known by its H."""

    def __init__(self) -> None:
        self._scores: dict[int, Array] = {}

    def __len__(self) -> int:
        return len(self._scores)

    def add(self, hidden: Array, scores: Array) -> None:
        waiting, most = self._scores, min(4 * MOST_ERRORS, _MOST_SCORES // scores.shape[1] + 1)
        for at in range(min(len(scores), most)):
            key = hash(hidden[at].tobytes())
            if waiting.pop(key, None) is None and len(waiting) >= most:
                del waiting[next(iter(waiting))]
            waiting[key] = scores[at].copy()

    def answered_by(self, block: HiddenRows) -> list[Answered]:
        """Each prediction is answered once."""
        waiting, (hidden, targets, weights, *_) = self._scores, block
        keys = [hash(hidden[at].tobytes()) for at in range(len(hidden))] if waiting else []
        answered = [
            (targets[at], waiting[key], 1.0 if weights is None else weights[at])
            for at, key in enumerate(keys)
            if key in waiting
            and len(waiting[key]) == targets.shape[1]
            and (weights is None or weights[at] > 0)
        ]
        for key in keys:
            waiting.pop(key, None)
        return answered
