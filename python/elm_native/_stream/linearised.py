"""How a stream goes on under a loss other than the squared one.

Each row enters the sums as the weighted least-squares row of a Newton step from one readout. When
the solution leaves that readout, a sample of the earlier rows stands in for them all, to bring
their weights up to date. The result is near that of a new fit, but not the same.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.immutable import Immutable
from .._data.targets import Coding
from .._features import DenseNeurons
from .._model.model import Model
from .._readout.hidden_rows import HiddenRows
from .._readout.loss import SQUARED, loss_for
from .reservoir import Reservoir


@dataclass(frozen=True, eq=False)
class Linearisation(Immutable):
    loss: str
    readout: DenseNeurons  # Of the dense neurons. Its scores give new rows their weights.
    # Whether the readout may follow the sums. It stays while they fill up with a table's rows, of
    # which it has seen a sample.
    follows: bool = True

    @classmethod
    def of(cls, model: Model, *, follows: bool = True) -> "Linearisation | None":
        """None under the squared loss, whose sums are exact."""
        is_squared = model._loss is SQUARED
        return None if is_squared else cls(model._loss.name, model._dense_readout, follows)

    def rows(self, block: HiddenRows, coding: Coding, threads: int) -> HiddenRows:
        scores = self.readout.outputs(block.hidden, np.float64, threads)
        terms = loss_for(self.loss, coding).terms(block.targets, scores)
        weights = terms.weights * (1 if block.weights is None else block.weights)
        return block._replace(targets=scores + terms.steps(), weights=weights)

    def as_earlier(self, sample: Reservoir, coding: Coding) -> Reservoir:
        """A pickle keeps no sample, so new rows stand in for the earlier ones. They get the targets
        that this readout expects, since their own may have changed."""
        scores = self.readout.outputs(sample.hidden[:, 0], np.float64, 1)
        return replace(sample, targets=loss_for(self.loss, coding).expected(scores))

    def corrections(
        self, moved: "Linearisation", sample: Reservoir, total: float, coding: Coding
    ) -> HiddenRows:
        """Rows that give sums of this `total` weight the gradient that their own rows have at
        another readout, and the curvature too where that is larger."""
        hidden, loss = sample.hidden[:, 0], loss_for(self.loss, coding)
        before, after = (each.readout.outputs(hidden, np.float64, 1) for each in (self, moved))
        old, new = (loss.terms(sample.targets, scores) for scores in (before, after))
        pulls = new.pulls - old.pulls + old.weights[:, None] * (after - before)
        least = np.abs(pulls).max(axis=1) / rules.Reweighting.LONGEST_STEP + 1e-300
        weights = np.maximum(new.weights - old.weights, least)
        factors = sample.weights * total / (sample.weights * old.weights).sum()
        return HiddenRows(hidden, after + pulls / weights[:, None], weights * factors)

    def towards(self, aim: DenseNeurons, hidden: Array) -> "Linearisation | None":
        """A bounded step to that readout. None if it hardly moves the scores of (rows, neurons)."""
        rule, own = rules.Reweighting, self.readout
        moves = aim.outputs(hidden, np.float64, 1) - own.outputs(hidden, np.float64, 1)
        if (size := math.sqrt(np.square(moves).mean())) <= rule.SETTLED:
            return None
        share = min(1 / size, 1)
        coef, intercept = (
            own.weights + share * (aim.weights - own.weights),
            own.bias + share * (aim.bias - own.bias),
        )
        return replace(self, readout=DenseNeurons(coef, intercept, "identity"))

    def widened(
        self, neurons: Array, outputs: Array, shape: tuple[int, int], level: float
    ) -> "Linearisation":
        """As `Statistics.widened`. A new class gets the score `level`."""
        coef, intercept = np.zeros(shape), np.full(shape[1], level)
        coef[np.ix_(neurons, outputs)], intercept[outputs] = self.readout.weights, self.readout.bias
        return replace(self, readout=DenseNeurons(coef, intercept, "identity"))
