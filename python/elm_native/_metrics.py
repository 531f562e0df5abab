"""Scores of predictions."""

from typing import Any

import numpy as np

from ._arrays import Array
from ._checks import as_finite
from ._targets import target_array


def _r_squared(truth: Array, predicted: Array, weights: Array | None) -> float:
    truth = truth.astype(np.float64)
    missed = np.average((truth - predicted) ** 2, axis=0, weights=weights)
    centred = truth - np.average(truth, axis=0, weights=weights)
    total = np.average(centred**2, axis=0, weights=weights)
    # A constant output scores 1 if it is hit and 0 if not, as in scikit-learn.
    unexplained = np.divide(missed, total, out=(missed > 0).astype(float), where=total > 0)
    return float(1 - unexplained.mean())


def default_score(task: str, y: Any, predicted: Array, weights: Array | None) -> float:
    n_rows = len(predicted)
    truth, predicted = target_array(y, n_rows).reshape(n_rows, -1), predicted.reshape(n_rows, -1)
    if truth.shape != predicted.shape:
        raise ValueError(
            f"y has {truth.shape[1]} columns, but the model predicts {predicted.shape[1]}."
        )
    if task == "regression":
        return _r_squared(as_finite("y", truth), predicted, weights)
    if (truth.dtype.kind in "biuf") != (predicted.dtype.kind in "biuf") and not any(
        label in truth.astype(object) for label in set(predicted.ravel().tolist())
    ):
        raise TypeError(
            f"y holds labels like {truth.item(0)!r}, but the model's are like "
            f"{predicted.item(0)!r}. Pass labels of the type used in fit."
        )
    return float(np.average((truth == predicted).all(axis=1), weights=weights))
