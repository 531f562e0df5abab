"""A training set: rows, targets and weights that belong together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import Array, Selection
from ._checks import as_finite
from ._rows import Rows
from ._targets import Targets


@dataclass(frozen=True)
class TrainingSet:
    rows: Rows
    targets: Targets
    weights: Array | None

    @property
    def n_rows(self) -> int:
        return self.rows.shape[0]

    def weights_of(self, selection: Selection) -> Array | None:
        return None if self.weights is None else self.weights[selection]

    def draw_rows(self, count: int, rng: np.random.Generator) -> Array:
        """The numbers of up to `count` rows with weight, in random order."""
        if self.weights is None:
            return rng.choice(self.n_rows, min(count, self.n_rows), replace=False)
        weighted = np.flatnonzero(self.weights)
        return rng.choice(weighted, min(count, len(weighted)), replace=False)


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = as_finite("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {n_rows} rows. "
            "Pass one weight a row."
        )
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise ValueError(f"sample_weight is negative at row {row}. Weights must be zero or more.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row. Give some row a positive weight.")
    return np.require(weights, np.float64, "CA")
