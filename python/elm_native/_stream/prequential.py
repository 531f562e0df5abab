"""Prequential errors: those of predictions that were made before their rows were learnt."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable
from .._data.targets import Coding
from .._model.assessment import Assessment, assess
from .._model.link import Link
from .._readout.hidden_rows import HiddenRows

# An assessment uses the latest half of the errors, within these limits. It takes in new errors
# STEP at a time, so that one calibration serves many predictions.
FEWEST_ERRORS, MOST_ERRORS, STEP = 128, 1000, 32
_MOST_SCORES = 2**20  # This bounds the memory of the predictions that wait for their targets.
# A change of neurons drops the stored H. Intervals use H again once this many errors have one.
_FEWEST_WITH_HIDDEN = 256

# A row's (outputs,) targets and scores, its weight, and its (neurons,) of H.
ScoredRow: TypeAlias = tuple[Array, Array, float, Array]


@dataclass(frozen=True, eq=False)
class RecentErrors(Immutable):
    """The latest errors, the oldest first."""

    targets: Array  # (rows, outputs)
    residuals: Array  # (rows, outputs)
    weights: Array  # (rows,)
    count: int  # The number of errors so far, those that were dropped included.
    # (latest rows, neurons): H on the present neurons, from which intervals learn their width.
    hidden: Array | None = None

    def _is_consistent(self) -> bool:
        is_table = self.targets.ndim == 2 and self.targets.shape == self.residuals.shape
        fits = self.hidden is None or (
            self.hidden.ndim == 2 and len(self.hidden) <= len(self.weights)
        )
        return is_table and fits and len(self.targets) == len(self.weights) <= self.count

    @classmethod
    def of(cls, answered: list[ScoredRow], keeps_hidden: bool) -> "RecentErrors":
        *parts, rows = zip(*answered, strict=True)
        targets, scores, weights = map(np.array, parts)
        hidden = np.array(rows[-MOST_ERRORS - STEP :]) if keeps_hidden else None
        return cls(targets, targets - scores, weights, len(answered), hidden)

    def hidden_of(self, width: int) -> Array | None:
        """The stored H, or None if it is absent or the layer has since been widened."""
        return self.hidden if self.hidden is not None and self.hidden.shape[1] == width else None

    def after(self, earlier: "RecentErrors | None") -> "RecentErrors":
        """These errors appended to earlier ones. The earlier ones are dropped if a class has
        appeared since, because their scores lack it."""
        parts, count, hidden = [self.targets, self.residuals, self.weights], self.count, self.hidden
        if earlier and earlier.targets.shape[1] == self.targets.shape[1]:
            pairs = zip((earlier.targets, earlier.residuals, earlier.weights), parts, strict=True)
            parts, count = [np.concatenate(pair) for pair in pairs], count + earlier.count
            if hidden is not None and (older := earlier.hidden_of(hidden.shape[1])) is not None:
                n_dropped = max(len(older) + len(hidden) - MOST_ERRORS - STEP, 0)
                hidden = np.concatenate([older[n_dropped:], hidden])
        targets, residuals, weights = (each[-MOST_ERRORS - STEP :] for each in parts)
        return RecentErrors(targets, residuals, weights, count, hidden)

    def assessed(self, coding: Coding, width: int, link: Link) -> Assessment | None:
        """The error and uncertainty that these errors show, or None while they are too few."""
        n_usable = self.count // STEP * STEP
        if n_usable < FEWEST_ERRORS or self.targets.shape[1] != coding.n_outputs:
            return None
        stop = len(self.weights) - self.count % STEP
        start = max(stop - np.clip(n_usable // 2, FEWEST_ERRORS, MOST_ERRORS), 0)
        hidden = self.hidden_of(width)
        first_with_hidden = stop if hidden is None else len(self.weights) - len(hidden)
        if hidden is not None and first_with_hidden <= max(start, stop - _FEWEST_WITH_HIDDEN):
            start = max(start, first_with_hidden)
            hidden = hidden[start - first_with_hidden : stop - first_with_hidden]
        else:
            hidden = None
        targets, residuals = self.targets[start:stop], self.residuals[start:stop]
        residuals = residuals if link.is_plain else targets - link.expected(targets - residuals)
        given = targets, residuals, self.weights[start:stop], "prequential"
        return assess(coding, *given, hidden=hidden, units=np.arange(start, stop), link=link)


def _keys(hidden: Array) -> list[int]:
    if len(hidden) == 1:
        return [hash(hidden.tobytes())]
    return [hash(row.tobytes()) for row in hidden]


class OpenPredictions:
    """The latest scores that still wait for their targets, by the hash of each row's H."""

    def __init__(self) -> None:
        self._scores: OrderedDict[int, Array] = OrderedDict()

    def __len__(self) -> int:
        return len(self._scores)

    def add(self, hidden: Array, scores: Array) -> None:
        """Keeps the (rows, outputs) scores of a (rows, neurons) H, and drops the oldest if full."""
        waiting, most = self._scores, min(4 * MOST_ERRORS, _MOST_SCORES // scores.shape[1] + 1)
        for at, key in enumerate(_keys(hidden[:most] if len(hidden) > most else hidden)):
            if waiting.pop(key, None) is None and len(waiting) >= most:
                waiting.popitem(last=False)
            waiting[key] = scores[at].copy()

    def answered_by(self, block: HiddenRows) -> list[ScoredRow]:
        """The rows of the block that were predicted. Their predictions are then dropped, so that
        each gives only one error."""
        waiting, (hidden, targets, weights, *_) = self._scores, block
        keys = _keys(hidden) if waiting else []
        if waiting.keys().isdisjoint(keys):
            return []
        answered = [
            (targets[at], waiting[key], 1.0 if weights is None else weights[at], hidden[at])
            for at, key in enumerate(keys)
            if key in waiting
            and len(waiting[key]) == targets.shape[1]
            and (weights is None or weights[at] > 0)
        ]
        for key in keys:
            waiting.pop(key, None)
        return answered
