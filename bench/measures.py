"""Figures that tests and benchmarks share."""

import numpy as np

import elm_native as elm

GEMM_SIZE = 4096
GEMM_FLOPS = 2 * GEMM_SIZE**3


def gemm(dtype="float32"):
    """A large product in NumPy: the machine's practical limit."""
    A, B, C = np.random.default_rng(0).random((3, GEMM_SIZE, GEMM_SIZE), dtype)
    return lambda: np.matmul(A, B, out=C)


def calibration_error(model: elm.Model, X, y: np.ndarray, bins: int = 15) -> float:
    """The expected gap between confidence and accuracy, over equal bins of confidence."""
    confidence = model.predict_proba(X).max(axis=1)
    gaps = confidence - (model.predict(X) == y)
    in_bin = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(in_bin, gaps)).sum() / len(y))


def coverage(model: elm.Model, X, y: np.ndarray, wanted: float = 0.9) -> float:
    """The share of targets inside their intervals."""
    lower, upper = model.predict_interval(X, coverage=wanted)
    return float(np.mean((lower <= y) & (y <= upper)))


def versus(ours: float, theirs: float) -> str:
    unit, scale = ("s", 1) if theirs > 0.5 else ("ms", 1e3) if theirs > 5e-4 else ("us", 1e6)
    return f"{theirs / ours:5.2f}x  ({ours * scale:.3g} {unit} against {theirs * scale:.3g})"
