"""The solvers, and the rows that they leave out."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._neurons import LINKS

_Array: TypeAlias = NDArray[Any]


def pinv(A: ArrayLike, *, rtol: float | None = None) -> _Array:
    """The Moore-Penrose inverse, with the cut-off of `numpy.linalg.lstsq` by default."""
    matrix = np.asarray(A, np.float64)
    return np.linalg.pinv(matrix, max(matrix.shape) * np.finfo(float).eps if rtol is None else rtol)


def _centred(A: _Array, weights: ArrayLike | None, centre: bool) -> tuple[_Array, _Array]:
    """`sqrt(weights) * (A - mean)` in the precision of A, and the mean."""
    mean = np.zeros(A.shape[1:])
    if centre:
        w = None if weights is None else np.asarray(weights, np.float64)
        mean = A.mean(axis=0, dtype=np.float64) if w is None else w @ A / w.sum()
        A = A - mean.astype(A.dtype)
    if weights is not None:
        A = (A.T * np.sqrt(np.asarray(weights, A.dtype))).T
    return A, mean


def gram(A: ArrayLike, *, sample_weight: ArrayLike | None = None) -> _Array:
    """The weighted scatter of the rows of A about their mean."""
    centred, _ = _centred(np.asarray(A, np.float64), sample_weight, True)
    return centred.T @ centred


def r_factor(A: ArrayLike, *, sample_weight: ArrayLike | None = None) -> _Array:
    """The triangular R with `R.T @ R == gram(A)` and no negative diagonal entry, by QR."""
    centred, _ = _centred(np.asarray(A, np.float64), sample_weight, True)
    R = np.asarray(np.linalg.qr(centred, mode="r"))
    return np.asarray(np.copysign(1, R.diagonal())[:, None] * R)


def cholesky(A: ArrayLike, *, alpha: float = 0.0) -> _Array:
    """The upper triangular R with `R.T @ R == A + alpha I`."""
    matrix = np.asarray(A, np.float64)
    return np.linalg.cholesky(matrix + alpha * np.eye(len(matrix))).T


def leverages(R: ArrayLike, H: ArrayLike) -> _Array:
    """`h @ inv(R.T @ R) @ h` for each row h."""
    return np.asarray((np.linalg.solve(np.asarray(R).T, np.asarray(H).T) ** 2).sum(axis=0))


def readout(
    H: ArrayLike,
    T: ArrayLike,
    *,
    alpha: float = 0.0,
    fit_intercept: bool = False,
    sample_weight: ArrayLike | None = None,
    penalty: ArrayLike | None = None,
) -> tuple[_Array, _Array]:
    """The B and c that minimise `sum_i w_i ||t_i - h_i B - c||^2 + alpha ||B||^2`, or with a
    `penalty` matrix P, those for `alpha trace(B'PB)`."""
    hidden = np.asarray(H)
    if penalty is not None:
        whiten = np.linalg.inv(cholesky(penalty))
        coef, intercept = readout(
            hidden @ whiten,
            T,
            alpha=alpha,
            fit_intercept=fit_intercept,
            sample_weight=sample_weight,
        )
        return whiten @ coef, intercept
    if alpha == 0 or hidden.dtype != np.float32:
        hidden = hidden.astype(np.float64, copy=False)
    hidden, hidden_mean = _centred(hidden, sample_weight, fit_intercept)
    targets, target_mean = _centred(np.asarray(T, np.float64), sample_weight, fit_intercept)
    n_rows, width = hidden.shape
    if alpha == 0:
        coef = np.linalg.lstsq(hidden, targets, rcond=None)[0]
    elif width <= n_rows:
        cross = hidden.T @ targets.astype(hidden.dtype)
        coef = np.linalg.solve(hidden.T @ hidden + alpha * np.eye(width), cross)
    else:
        coef = hidden.T @ np.linalg.solve(hidden @ hidden.T + alpha * np.eye(n_rows), targets)
    return coef, target_mean - hidden_mean @ coef


def reweighted_readout(
    H: _Array, T: _Array, link: str, *, alpha: float, sample_weight: _Array | None = None
) -> tuple[_Array, _Array]:
    """The B and c that minimise the weighted deviance plus `alpha ||B||^2`, by Newton's method.

    Two classes are one output under "sigmoid". Under "softmax", each row of B sums to zero.
    """
    A, weights = (
        np.c_[H, np.ones(len(H))],
        np.ones(len(H)) if sample_weight is None else sample_weight,
    )
    B, penalty = np.zeros((A.shape[1], T.shape[1])), np.append(np.full(H.shape[1], alpha), 0)
    for _ in range(40):
        means = LINKS[link](A @ B)
        own = means * (1 - means) if link == "sigmoid" else means
        curvatures = own[:, :, None] * np.eye(T.shape[1])
        curvatures -= (link == "softmax") * means[:, :, None] * means[:, None]
        parts = [[(A.T * (weights * each)) @ A for each in row] for row in curvatures.T]
        hessian = np.block(parts) + np.diag(np.tile(penalty, T.shape[1]))
        gap = A.T @ (weights[:, None] * (T - means)) - penalty[:, None] * B
        step = np.linalg.lstsq(hessian, gap.T.ravel(), rcond=1e-13)[0].reshape(B.T.shape).T
        B += step / max(np.abs(A @ step).max(), 1)
    return B[:-1], B[-1]


def recursive_least_squares(
    H: ArrayLike,
    T: ArrayLike,
    *,
    alpha: float,
    forgetting: float = 1.0,
    sample_weight: ArrayLike | None = None,
) -> _Array:
    """The ridge B, a row at a time (OS-ELM). Forgetting decays the penalty along with the rows."""
    hidden, targets = np.asarray(H, np.float64), np.asarray(T, np.float64)
    weights = np.ones(len(hidden)) if sample_weight is None else np.asarray(sample_weight)
    inverse, coef = np.eye(hidden.shape[1]) / alpha, np.zeros((hidden.shape[1], targets.shape[1]))
    for h, t, weight in zip(hidden, targets, weights, strict=True):
        direction = inverse @ h
        gain = weight * direction / (forgetting + weight * h @ direction)
        coef += np.outer(gain, t - h @ coef)
        inverse = (inverse - np.outer(gain, direction)) / forgetting
    return coef


def drifting_coefficients(
    X: _Array, residuals: _Array, weights: _Array, *, keep: float, variance: float
) -> tuple[_Array, _Array]:
    """A Kalman filter's (inputs, outputs) coefficients for the next row, and their covariance."""
    identity = np.eye(X.shape[1])
    coef, covariance = np.zeros((X.shape[1], residuals.shape[1])), variance * identity
    for x, residual, weight in zip(X, residuals, weights, strict=True):
        gain = weight * covariance @ x / (1 + weight * x @ covariance @ x)
        coef = keep * (coef + np.outer(gain, residual - x @ coef))
        covariance = keep**2 * (identity - np.outer(gain, x)) @ covariance
        covariance += (1 - keep**2) * variance * identity
    return coef, covariance


def leave_one_out(
    H: ArrayLike,
    T: ArrayLike,
    *,
    alpha: float = 0.0,
    fit_intercept: bool = False,
    sample_weight: ArrayLike | None = None,
) -> _Array:
    """Each row's scores under a readout that is fitted again without it."""
    hidden, targets = np.asarray(H), np.asarray(T)
    weights = np.ones(len(hidden)) if sample_weight is None else np.asarray(sample_weight)
    scores = []
    for row in range(len(hidden)):
        rest = np.arange(len(hidden)) != row
        coef, intercept = readout(
            hidden[rest],
            targets[rest],
            alpha=alpha,
            fit_intercept=fit_intercept,
            sample_weight=weights[rest],
        )
        scores.append(hidden[row] @ coef + intercept)
    return np.array(scores)


def error_curve(
    H: ArrayLike,
    T: ArrayLike,
    H_test: ArrayLike,
    T_test: ArrayLike,
    widths: list[int],
    *,
    alpha: float,
) -> _Array:
    """The test RMSE of a separate fit, with an intercept, on the first neurons of each width."""
    errors = []
    for width in widths:
        coef, intercept = readout(np.asarray(H)[:, :width], T, alpha=alpha, fit_intercept=True)
        misses = np.asarray(H_test)[:, :width] @ coef + intercept - np.asarray(T_test)
        errors.append(np.sqrt(np.mean(misses**2)))
    return np.array(errors)


def forward_selection(H: ArrayLike, T: ArrayLike, count: int, *, alpha: float) -> list[int]:
    """Columns of H, each the one that most lowers the ridge objective beside those before it."""
    hidden, targets = np.asarray(H), np.asarray(T)
    chosen: list[int] = []

    def objective(column: int) -> float:
        columns = hidden[:, [*chosen, column]]
        coef, _ = readout(columns, targets, alpha=alpha)
        return float(((targets - columns @ coef) ** 2).sum() + alpha * (coef**2).sum())

    for _ in range(count):
        chosen.append(min(set(range(hidden.shape[1])) - set(chosen), key=objective))
    return chosen
