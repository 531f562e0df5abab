"""How honest a model's uncertainty is."""

import numpy as np

import elm_native as elm


def calibration_error(model: elm.Model, X, y: np.ndarray, bins: int = 15) -> float:
    """The expected gap between confidence and accuracy, over equal bins of confidence."""
    confidence = model.predict_proba(X).max(axis=1)
    gaps = confidence - (model.predict(X) == y)
    in_bin = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(in_bin, gaps)).sum() / len(y))


def coverage(model: elm.Model, X, y: np.ndarray) -> float:
    """The share of targets inside their 90% intervals."""
    lower, upper = model.predict_interval(X)
    return float(np.mean((lower <= y) & (y <= upper)))
