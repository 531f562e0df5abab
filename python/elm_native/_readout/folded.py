"""Scores of rows that are left out a fold at a time, from the sums of the other rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._base.arrays import Array
from .equations import Equations
from .problem import System
from .solution import Solution


class Folded(System):
    """`whole` is that of all rows. Each of `others` lacks a fold, and comes with the places of its
    own sample in that of `equations`."""

    def __init__(
        self, whole: System, others: Sequence[tuple[System, Array]], equations: Equations
    ) -> None:
        self._whole, self._systems = whole, [system for system, _ in others]
        self._order = np.argsort(np.concatenate([places for _, places in others]))
        self.notes, self.trace, self.equations = whole.notes, whole.trace, equations

    def _judged(self, whole: Solution, *others: Solution) -> Solution:
        scores = np.concatenate([each.scores() for each in others])[self._order]
        return replace(whole, scores=lambda: scores)

    def solve(self, alpha: float) -> Solution | None:
        solutions = []
        for system in (self._whole, *self._systems):
            if (solution := system.solve(alpha)) is None:
                return None
            solutions.append(solution)
        judged, nested = self._judged(*solutions), [each.nested for each in solutions]
        if judged.nested is None:
            return judged

        def prefixes(widths: Sequence[int]) -> list[Solution]:
            return list(map(self._judged, *(each.prefixes(widths) for each in nested if each)))

        return replace(judged, nested=replace(judged.nested, prefixes=prefixes))
