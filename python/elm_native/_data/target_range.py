"""What the target of a regression plainly can be: anything, anything from zero up, or a share."""

from dataclasses import dataclass

import numpy as np

from .._base import rules
from .._base.arrays import Array, spread_places
from .._base.immutable import Immutable, is_floats
from .training_set import TrainingSet


@dataclass(frozen=True, eq=False)
class TargetRange(Immutable):
    low: Array  # (outputs,): zero, or minus infinity.
    high: Array  # (outputs,): one, or infinity.
    largest: Array  # (outputs,): a round number, just above every target so far.

    def _is_consistent(self) -> bool:
        return all(is_floats(each, len(self.low)) for each in (self.low, self.high, self.largest))

    @classmethod
    def of(cls, data: TrainingSet, unexplained: float = 1.0) -> "TargetRange | None":
        """Being above zero is not enough, since a trend may be on its way there. The targets must
        also crowd towards that bound. One that is nearly all explained must lie on it."""
        rule, coding = rules.TargetRange, data.targets.coding
        if coding.task != "regression":
            return None
        values = data.targets.values[data.weighted_rows[spread_places(data.n_weighted, rule.ROWS)]]
        low, middle, high = np.quantile(values / 2, [rule.TAIL, 0.5, 1 - rule.TAIL], axis=0) * 2
        is_noisy = unexplained > rule.NOISELESS and len(values) >= rule.FEWEST_ROWS

        def lie_on(bound: float) -> Array:
            return np.asarray(np.count_nonzero(values == bound, axis=0) >= rule.ROWS_ON_A_BOUND)

        with np.errstate(over="ignore", invalid="ignore"):
            is_skewed = high - middle > rule.SKEW * (middle - low)
        spans_shares = (values.min(axis=0) < rule.NEAR_BOUND) & (values.max(axis=0) <= 1)
        spans_shares &= values.max(axis=0) > 1 - rule.NEAR_BOUND
        is_share = lie_on(1) | (is_noisy & spans_shares)
        are_counts = (values == np.rint(values)).all(axis=0) & (values.min(axis=0) <= 1)
        has_floor = lie_on(0) | (is_noisy & (is_skewed | are_counts | spans_shares))
        ends = np.where(has_floor, 0, -np.inf), np.where(is_share, 1, np.inf)
        return cls(*ends, np.zeros(coding.n_outputs)).covering(data)

    def covering(self, data: TrainingSet) -> "TargetRange":
        """Without any bound that these rows pass."""
        values = data.targets.values
        values = values if data.weights is None else values[data.weights > 0]
        if (
            len(values) == 0
            or ((self.low <= values) & (values <= np.minimum(self.high, self.largest))).all()
        ):
            return self
        lowest, highest = values.min(axis=0).astype(float), values.max(axis=0).astype(float)
        fractions, powers = np.frexp(np.clip(highest, 1e-300, 1e300))
        largest = np.ldexp(np.ceil(8 * fractions) / 8, powers)
        ends = np.where(lowest < 0, -np.inf, 0), np.where((lowest < 0) | (highest > 1), np.inf, 1)
        return self.merged(TargetRange(*ends, largest))

    def merged(self, other: "TargetRange") -> "TargetRange":
        ends = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return TargetRange(*ends, np.maximum(self.largest, other.largest))

    def clipped(self, values: Array) -> Array:
        """For (..., outputs)."""
        return np.asarray(np.clip(values, self.low, self.high))

    @property
    def ceiling(self) -> Array:
        """(outputs,): where predictions stop that would otherwise grow exponentially."""
        return np.asarray(np.minimum(self.high, rules.TargetRange.MOST_GROWTH * self.largest))
