"""What rows that a readout did not see say of it."""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array
from .._base.checks import as_finite, as_number
from .._base.immutable import Immutable
from .._base.linalg import column_means
from .._data.targets import Coding
from .._readout.loss import SQUARED
from .._readout.problem import LEAVE_ONE_OUT
from .calibration import UNCHANGED, Calibration, calibrate
from .intervals import Intervals, fit_intervals
from .link import Link
from .metrics import least_mean, log_losses, poisson_deviances, row_losses

# With very many classes, fewer rows are enough for two slopes.
_MOST_SCORES, _FEWEST_ROWS = 2**20, 200

Uncertainty: TypeAlias = Calibration | Intervals


@dataclass(frozen=True, eq=False)
class Assessment(Immutable):
    uncertainty: Uncertainty
    error: float | None  # The RMSE or the misclassified fraction to expect.
    n_rows: int
    validation: str
    baseline_error: float | None = None  # That of the best constant, on the same rows.
    # The log loss of classes or the deviance of counts, and that of the best constant.
    loss: float | None = None
    baseline_loss: float | None = None

    def widened(self, neurons: Array, width: int) -> "Assessment":
        """For a wider layer, which has the present neurons at these places."""
        if isinstance(self.uncertainty, Calibration):
            return self
        return replace(self, uncertainty=self.uncertainty.widened(neurons, width))


def assess(
    coding: Coding,
    targets: Array,
    residuals: Array,
    weights: Array,
    validation: str,
    *,
    hidden: Array | None,
    units: Array | None,
    link: Link,
    threads: int = 1,
    unjudged_share: float = 0.0,
    growth: float = 1.0,
) -> Assessment:
    """From (rows, outputs) targets and held-out residuals.

    Intervals also use the rows' (rows, neurons) `hidden` outputs, if they are known. Rows that are
    not independent have (rows,) `units`: their groups, or their times. Classes that none of
    the rows has make up `unjudged_share` of all rows, and count as wrong. On new rows, the
    residuals will be `growth` times as large.
    """
    count, predictions, residuals = len(targets), targets - residuals, residuals * growth
    if coding.task == "regression":
        intervals = fit_intervals(
            targets,
            predictions,
            residuals,
            weights,
            hidden,
            units,
            link,
            threads,
            is_forecast=validation.startswith("later rows"),
        )
        if count == 0:
            return Assessment(intervals, None, 0, validation)
        deviations = targets - column_means(targets, weights, 1)
        rmse, baseline = _rmse(residuals, weights), _rmse(deviations, weights)
        deviances = []
        if link.loss.name == "poisson" and targets.min() >= 0:
            deviances = [
                float(
                    np.average(
                        poisson_deviances(targets, each, least_mean(targets)).mean(1),
                        weights=weights,
                    )
                )
                for each in (predictions, targets - deviations)
            ]
        return Assessment(intervals, rmse, count, validation, baseline, *deviances)
    scores = targets - residuals
    some = slice(max(_MOST_SCORES // coding.n_outputs, _FEWEST_ROWS))
    given = scores[some], targets[some], weights[some], coding.task == "multilabel"
    calibration = calibrate(*given, is_plain=link.is_plain) if link.loss is SQUARED else UNCHANGED
    if count == 0:
        return Assessment(calibration, None, 0, validation)
    truth = coding.decode(targets).reshape(count, -1)
    constant = np.broadcast_to(np.average(targets, axis=0, weights=weights), targets.shape)
    wrong = (row_losses(coding.task, truth, coding.decode(each)) for each in (scores, constant))
    error, baseline = (
        unjudged_share + (1 - unjudged_share) * float(np.average(each, weights=weights))
        for each in wrong
    )
    if coding.task == "classification" and validation == LEAVE_ONE_OUT:
        # Leaving a row out tips a model of pure noise against that row. On new rows, such a model
        # does as well as guessing.
        error = min(error, 1 - 1 / coding.n_outputs)
    is_multilabel = coding.task == "multilabel"
    losses = (
        float(
            np.average(log_losses(each, targets[some] > 0.5, is_multilabel), weights=weights[some])
        )
        for each in (calibration.probabilities(predictions[some], is_multilabel), constant[some])
    )
    return Assessment(calibration, error, count, validation, baseline, *losses)


def _rmse(residuals: Array, weights: Array) -> float:
    unit = float(np.abs(residuals).max()) or 1.0
    scaled = residuals / unit
    squares = np.einsum("ij,ij->i", scaled, scaled) * weights
    return unit * math.sqrt(squares.sum() / weights.sum() / residuals.shape[1])


def check_probabilities(coding: Coding) -> None:
    if coding.task == "regression":
        raise TypeError("A regression has no probabilities. Use predict_interval.")


def read_levels(coding: Coding, levels: ArrayLike) -> Array:
    """The (levels,) of quantiles."""
    if coding.task != "regression":
        raise TypeError(f"A {coding.task} model has no quantiles. Use predict_proba.")
    found = np.atleast_1d(as_finite("levels", levels)).astype(np.float64)
    if found.ndim > 1 or found.size == 0 or not ((found > 0) & (found < 1)).all():
        raise ValueError(
            f"levels must be shares between 0 and 1, as in [0.1, 0.9], not {levels!r}."
        )
    return found


def check_intervals(coding: Coding, coverage: float) -> None:
    if coding.task != "regression":
        raise TypeError(f"A {coding.task} model has no intervals. Use predict_proba.")
    if as_number("coverage", coverage) >= 1:
        raise ValueError(f"coverage must be between 0 and 1, as in 0.9, not {coverage}.")
