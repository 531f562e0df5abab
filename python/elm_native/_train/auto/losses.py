"""`loss="auto"`: which loss the automatic layer is built under."""

import numpy as np

from ..._base import rules
from ..._base.kernels import native
from ..._data.training_set import TrainingSet
from ..._readout.loss import SQUARED, Loss
from ...layers._forest import Boosting, grow_forest
from ...layers._source import Forest, Source


def loss_and_forest(
    source: Source, loss: Loss | None, n_boxes: int, boosting: Boosting
) -> tuple[Loss, Forest]:
    """The loss, unless it is given, and the trees that are grown under it."""
    loss = loss or SQUARED
    fits_the_kernel = source.data.targets.coding.n_outputs <= native.most_tree_outputs
    link = loss if loss is not SQUARED and fits_the_kernel else None
    return loss, grow_forest(source, n_boxes, stops_early=True, boosting=boosting, loss=link)


def noise_under(loss: Loss, data: TrainingSet) -> float:
    """How many times the first guesses at the penalties exceed those of the squared loss."""
    if loss is SQUARED:
        return 1.0
    if loss.name == "logistic":
        return rules.Losses.FIRST
    values = data.targets.values[data.weighted_rows]
    shares = data.shares_of(data.weighted_rows)
    mean = np.average(values, axis=0, weights=shares)
    return rules.Losses.FIRST * float(
        np.average((values - mean) ** 2, axis=0, weights=shares).sum() / mean.sum()
    )
