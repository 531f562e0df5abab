"""`loss="auto"`: which loss the automatic layer is built under, and what follows from it."""

from typing import NamedTuple

import numpy as np

from ..._base import rules
from ..._base.arrays import spread_places
from ..._base.kernels import native
from ..._data.target_range import TargetRange
from ..._data.training_set import TrainingSet
from ..._readout.loss import SQUARED, Loss, loss_for
from ...layers._forest import Boosting, grow_forest
from ...layers._source import Forest, Source


class Guesses(NamedTuple):
    """First guesses at the penalties of a layer's parts, relative to the kernel's."""

    links: float
    ramps: float
    trends: float
    boxes: float


def guesses_under(loss: Loss) -> Guesses:
    if loss is SQUARED:
        given = rules.Links, rules.Ramps, rules.Trends, rules.Boxes
        return Guesses(*(each.PENALTY for each in given))
    return Guesses(*rules.Losses.PENALTIES[loss.name])


def _moments(data: TrainingSet) -> tuple[float, float]:
    """The mean of a target from zero up, and its variance over its squared mean. For classes, the
    target is whether a row is outside the commonest one."""
    if data.targets.coding.task == "classification":
        totals = data.targets.class_weights(data.weights)
        mean = max(1 - float(totals.max() / totals.sum()), 1e-12)
        return mean, 1 / mean - 1
    rows = data.weighted_rows[spread_places(data.n_weighted, rules.Losses.ROWS)]
    values, shares = data.targets.block(rows).mean(axis=1), data.shares_of(rows)
    mean = float(np.average(values, weights=shares)) or 1.0
    return mean, float(np.average(np.square(values / mean - 1), weights=shares))


def noise_under(loss: Loss, data: TrainingSet) -> float:
    """How many times the first guess at alpha exceeds that for the squared loss."""
    if loss is SQUARED:
        return 1.0
    mean, spread = _moments(data) if loss.name == "poisson" else (1, 1)
    return rules.Losses.ALPHA * mean * max(spread, rules.Losses.LEAST_SPREAD)


def telling_rows(data: TrainingSet, loss: Loss) -> float:
    """How many rows of an even target would tell as much as these do."""
    return data.n_to_fit if loss is SQUARED else data.n_to_fit * min(2 / (1 + _moments(data)[1]), 1)


def forest_under(loss: Loss, source: Source, n_boxes: int, boosting: Boosting) -> Forest:
    fits_the_kernel = source.data.targets.coding.n_outputs <= native.most_tree_outputs
    link = loss if loss is not SQUARED and fits_the_kernel else None
    return grow_forest(source, n_boxes, stops_early=True, boosting=boosting, loss=link)


def _rival(data: TrainingSet) -> Loss | None:
    """The other loss that has a meaning for this target."""
    coding = data.targets.coding
    if coding.task == "classification" and coding.n_outputs > 1:
        return loss_for("logistic", coding)
    known = TargetRange.of(data) if coding.n_outputs == 1 else None
    return loss_for("poisson", coding) if known and known.low[0] == 0 else None


def choose_loss(source: Source, boosting: Boosting) -> Loss:
    """The held-out rows judge a few trees under each loss, unless the target is even.

    The squared loss is the quicker, so it stays unless it is clearly beaten. For a very uneven
    target, the burden is the other way round.
    """
    rule, data = rules.Losses, source.data
    if (rival := _rival(data)) is None:
        return SQUARED
    spread, (tried, preferred) = _moments(data)[1], rule.SPREADS[rival.name]
    if spread < tried or len(source.split.held_out) < 2:
        return SQUARED
    quick = boosting._replace(rate=rule.PILOT_RATE, boxes_a_round=1, most_rows=rule.PILOT_ROWS)
    forests = [forest_under(each, source, rule.PILOT_ROUNDS, quick) for each in (SQUARED, rival)]
    held_out, weights = source.split.held_out, data.shares_of(source.split.held_out)
    if data.targets.coding.task == "classification":
        # More of a rare class is held out, which would favour whichever loss predicts more of it.
        labels, totals = data.targets.values[held_out], data.targets.class_weights(data.weights)
        weights *= totals[labels] / np.bincount(labels, weights)[labels]
    squared, other = (
        weights * each.errors / ((weights * each.variances).sum() or 1) for each in forests
    )
    gains = squared - other
    evidence = gains.sum() / (np.linalg.norm(gains - gains.mean()) or 1)
    least = -rule.EVIDENCE if spread >= preferred else rule.EVIDENCE
    return rival if evidence > least else SQUARED
