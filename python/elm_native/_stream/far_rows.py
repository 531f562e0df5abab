"""Rows of a stream with an input so far out that it would spoil the sums for all the others."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base import rules
from .._base.arrays import Array, block_rows, spans
from .._base.immutable import Immutable
from .._base.kernels import native
from .._data.domain import TamedRows
from .._data.training_set import TrainingSet
from .._features import Features


def far_rows_of(features: Features, data: TrainingSet) -> tuple[Array, Array]:
    """The numbers of such rows, and whether each has an input that no sums could ever bear."""
    assert features.domain is not None
    low, high = features.domain.plausible
    rows: list[Array] = [np.empty(0, int)]
    are_huge: list[Any] = [np.empty(0, bool)]
    for span in spans(data.n_rows, block_rows(data.rows.shape[1])):
        block = data.rows.block(span)
        block = block.toarray() if data.rows.is_sparse else block
        if native.any_outside(block, low, high, 1):
            # An infinite value is left to be refused.
            is_far = ((block < low) | (block > high)) & np.isfinite(block)
            far = np.flatnonzero(is_far.any(axis=1))
            sizes = np.empty((len(far), block.shape[1]))
            native.scale_rows(block[far], features.scaling.table, sizes, 1)
            rows.append(span.start + far)
            are_huge.append((np.abs(sizes) > rules.Domain.LARGEST_STREAMED_INPUT).any(axis=1))
    return np.concatenate(rows), np.concatenate(are_huge)


@dataclass(frozen=True, eq=False)
class FarRows(Immutable):
    """Such rows are left out, unless they keep coming, as after a lasting change."""

    numbers: Array  # (rows,): of the latest that were left out.
    hashes: Array  # (rows,): of their inputs.
    # The recent ones, counted with less weight as they age, and the row where that stood.
    n_recent: float = 0.0
    counted_at: int = 0

    @classmethod
    def none(cls) -> "FarRows":
        return cls(np.empty(0, int), np.empty(0, np.uint64))

    def screened(
        self, features: Features, data: TrainingSet, first_row: int
    ) -> tuple["FarRows", TrainingSet]:
        rule, (rows, are_huge) = rules.WildTargets, far_rows_of(features, data)
        if len(rows) == 0:
            return self, data
        n_recent = len(rows) + self.n_recent * math.exp((self.counted_at - first_row) / rule.MEMORY)
        if n_recent >= max(rule.LASTING_ROWS, rule.MOST_SHARE * data.n_rows):
            rows, n_recent = rows[are_huge], 0
        latest = FarRows(rows, data.rows.hashes(1, rows), float(n_recent), first_row)
        return self.merged(latest, first_row), _without(features, data, rows)

    def merged(self, later: "FarRows", first_row: int) -> "FarRows":
        """With those of later rows, which count from `first_row`."""
        kept = slice(-rules.WildTargets.REMEMBERED_ROWS, None)
        numbers = np.append(self.numbers, first_row + later.numbers)[kept]
        return replace(later, numbers=numbers, hashes=np.append(self.hashes, later.hashes)[kept])

    def as_added(self, features: Features, data: TrainingSet) -> TrainingSet:
        """Rows that are to be removed, with no weight on those that were never counted."""
        if len(self.hashes) == 0:
            return data
        return _without(features, data, np.flatnonzero(np.isin(data.rows.hashes(1), self.hashes)))

    def notes(self) -> list[str]:
        listed = ", ".join(map(str, self.numbers[-rules.WildTargets.NAMED_ROWS :].tolist()))
        note = f"left out, for an input far beyond all the others: row {listed} (counting from 0)"
        return [note] * bool(listed)


def _without(features: Features, data: TrainingSet, rows: Array) -> TrainingSet:
    """Their inputs are stopped too, since a huge one would overflow even without weight."""
    if len(rows) == 0 or features.domain is None:
        return data
    return replace(data.without(rows), rows=TamedRows(data.rows, features.domain, rows))
