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


def error(model, X, y: np.ndarray) -> float:
    """The RMSE, or the root of the Brier score summed over classes."""
    if y.dtype.kind == "f":
        return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))
    shares = model.predict_proba(X)
    return float(np.sqrt(np.square(shares - np.eye(shares.shape[1])[y]).sum(axis=1).mean()))


def log_loss(model, X, y: np.ndarray) -> float:
    return float(-np.log(np.maximum(model.predict_proba(X)[np.arange(len(y)), y], 1e-15)).mean())


def poisson_deviance(model, X, y: np.ndarray, least: float) -> float:
    """With predictions raised to `least`, since a peer's may be negative."""
    means = np.maximum(model.predict(X), least)
    return float(2 * np.mean(y * np.log(np.where(y > 0, y, 1) / means) - y + means))


def pinball(model: elm.Model, X, y: np.ndarray) -> float:
    levels = np.array([0.1, 0.5, 0.9])
    gaps = y[:, None] - model.predict_quantiles(X, levels)
    return float(np.mean(gaps * (levels - (gaps < 0))))


def geometric_mean(ratios) -> float:
    return float(np.exp(np.log(ratios).mean()))
