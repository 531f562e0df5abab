"""Scores of predictions."""

from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.checks import as_finite
from .._data.targets import Coding, target_array

_LEAST_PROBABILITY, _LEAST_SHARE_OF_THE_MEAN = 1e-15, 0.01


def class_of_interest(shares: Array) -> int:
    """Which of two classes a report is about: the later, unless it is over twice as common as the
    other. `shares` is (2,)."""
    return int(shares[1] <= 2 * shares[0])


def comparable_truth(y: Any, n_rows: int, coding: Coding) -> Array:
    """y as rows x columns, checked against what a model with this coding predicts."""
    truth = target_array(y, n_rows).reshape(n_rows, -1)
    expected = 1 if coding.task == "classification" else coding.n_outputs
    if truth.shape[1] != expected:
        raise ValueError(f"y has {truth.shape[1]} columns, but the model predicts {expected}.")
    if coding.classes is None or coding.task == "multilabel":
        return as_finite("y", truth)
    same_kind = (truth.dtype.kind in "biuf") == (coding.classes.dtype.kind in "biuf")
    if not same_kind and set(coding.classes.tolist()).isdisjoint(truth.ravel().tolist()):
        raise TypeError(
            f"y holds labels like {truth.item(0)!r}, but the model's are like "
            f"{coding.classes.item(0)!r}. Pass labels of the type used in fit."
        )
    return truth


def row_losses(task: str, truth: Array, predicted: Array) -> Array:
    """For each row, its mean squared error, or whether any of its labels is wrong."""
    predicted = predicted.reshape(truth.shape)
    if task == "regression":
        return np.asarray(np.square(truth - predicted).mean(axis=1))
    return np.asarray((truth != predicted).any(axis=1))


def log_losses(probabilities: Array, is_true: Array, is_multilabel: bool) -> Array:
    """For each row, from two (rows, classes) arrays. Of several labels it is their mean."""
    if is_multilabel:
        given = np.where(is_true, probabilities, 1 - probabilities)
    else:
        given = (probabilities * is_true).sum(axis=1, keepdims=True)
    return np.asarray(-np.log(np.maximum(given, _LEAST_PROBABILITY)).mean(axis=1))


def least_mean(counts: Array) -> Array:
    """(outputs,): what a lower prediction is raised to, since zero has no finite deviance."""
    if counts.min() < 0:
        raise ValueError("The Poisson deviance needs targets from zero up.")
    return np.asarray(np.maximum(_LEAST_SHARE_OF_THE_MEAN * counts.mean(axis=0), 1e-300))


def poisson_deviances(counts: Array, means: Array, least: Array) -> Array:
    """(rows, outputs), as are the counts and their predicted means."""
    means = np.maximum(means, least)
    return np.asarray(
        2 * (counts * np.log(np.where(counts > 0, counts, 1) / means) - counts + means)
    )


def _r_squared(truth: Array, predicted: Array, weights: Array | None) -> float:
    sizes = np.abs(truth).max(axis=0)
    units = np.ldexp(1.0, np.frexp(sizes)[1] - 1)  # Keep the squares in range, and round nothing.
    truth, predicted = truth / units, predicted / units
    errors = np.average((truth - predicted) ** 2, axis=0, weights=weights)
    centred = truth - np.average(truth, axis=0, weights=weights)
    total = np.average(centred**2, axis=0, weights=weights)
    # A constant output scores 1 if it is hit and 0 if not, as in scikit-learn.
    unexplained = np.divide(errors, total, out=(errors > 0).astype(float), where=total > 0)
    return float(1 - unexplained.mean())


def default_score(coding: Coding, y: Any, predicted: Array, weights: Array | None) -> float:
    truth = comparable_truth(y, len(predicted), coding)
    if coding.task == "regression":
        return _r_squared(truth.astype(np.float64), predicted.reshape(truth.shape), weights)
    return float(np.average(~row_losses(coding.task, truth, predicted), weights=weights))
