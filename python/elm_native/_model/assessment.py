"""What rows that a readout did not see say of it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Array
from .._base.checks import as_number
from .._base.immutable import Immutable
from .._data.targets import Coding
from .._readout.problem import LEAVE_ONE_OUT
from .calibration import Calibration, calibrate
from .intervals import Intervals, fit_intervals
from .metrics import row_losses

# With very many classes, fewer rows are enough for two slopes.
_MOST_SCORES, _FEWEST_ROWS = 2**20, 200


@dataclass(frozen=True, eq=False)
class Assessment(Immutable):
    uncertainty: Calibration | Intervals
    error: float | None  # The RMSE or the misclassified fraction to expect.
    n_rows: int
    validation: str

    def widened(self, neurons: Array, width: int) -> "Assessment":
        """For a wider layer, which has the present neurons at these places."""
        if isinstance(self.uncertainty, Calibration):
            return self
        return replace(self, uncertainty=self.uncertainty.widened(neurons, width))


def akaike_allowance(n_choices: float, n_rows: int) -> float:
    """How much larger residuals are on new rows than on those that made so many choices."""
    return math.exp(n_choices / max(n_rows, 1))


def assess(
    coding: Coding,
    targets: Array,
    residuals: Array,
    weights: Array,
    validation: str,
    *,
    hidden: Array | None,
    units: Array | None,
    threads: int = 1,
    n_choices: int = 0,
) -> Assessment:
    """From (rows, outputs) targets and held-out residuals.

    Intervals also use the rows' (rows, neurons) `hidden` outputs, if they are known. Rows that are
    not independent have (rows,) `units`: their groups, or their times. `n_choices` settings were
    chosen by these same residuals, which flatters the error.
    """
    count, scores = len(targets), targets - residuals
    allowance = akaike_allowance(n_choices, count)
    if coding.task == "regression":
        intervals = fit_intervals(scores, residuals, weights, hidden, units, threads)
        rmse = allowance * _rmse(residuals, weights) if count else None
        return Assessment(intervals, rmse, count, validation)
    some = slice(max(_MOST_SCORES // coding.n_outputs, _FEWEST_ROWS))
    calibration = calibrate(scores[some], targets[some], weights[some], coding.task == "multilabel")
    if count == 0:
        return Assessment(calibration, None, 0, validation)
    predicted = coding.decode(targets - allowance * residuals)
    wrong = row_losses(coding.task, coding.decode(targets).reshape(count, -1), predicted)
    error = float(np.average(wrong, weights=weights))
    if coding.task == "classification" and validation == LEAVE_ONE_OUT:
        # Leaving a row out tips a model of pure noise against it. New rows fare as by guessing.
        error = min(error, 1 - 1 / coding.n_outputs)
    return Assessment(calibration, error, count, validation)


def _rmse(residuals: Array, weights: Array) -> float:
    unit = float(np.abs(residuals).max()) or 1.0
    return unit * math.sqrt(np.average(np.square(residuals / unit).mean(axis=1), weights=weights))


def check_probabilities(coding: Coding) -> None:
    if coding.task == "regression":
        raise TypeError("A regression has no probabilities. Use predict_interval.")


def check_intervals(coding: Coding, coverage: float) -> None:
    if coding.task != "regression":
        raise TypeError(f"A {coding.task} model has no intervals. Use predict_proba.")
    if as_number("coverage", coverage) >= 1:
        raise ValueError(f"coverage must be between 0 and 1, as in 0.9, not {coverage}.")
