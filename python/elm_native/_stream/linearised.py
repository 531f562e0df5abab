"""How a stream goes on under a loss other than the squared one.

Each row enters the sums as the weighted least-squares row of a Newton step. Earlier rows keep the
weights that they came with, so the result is near that of a new fit, but not the same.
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


@dataclass(frozen=True, eq=False)
class Linearisation(Immutable):
    loss: str
    readout: DenseNeurons  # Of the dense neurons. Its scores give new rows their weights.
    # Whether the readout follows the sums. It stays while they fill up with a table's rows, of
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
