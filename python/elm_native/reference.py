"""The library's mathematics in plain NumPy, to read and to check the kernels against.

It imports nothing else of the package, holds H whole and validates nothing. Only `fit`, `predict`
and `pinv` are public. The other functions mirror the kernels, and change when those do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

__all__ = ["Fitted", "fit", "pinv", "predict"]

_Array: TypeAlias = NDArray[Any]

_ACTIVATIONS: dict[str, Callable[[_Array], Any]] = {
    "identity": lambda z: z,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "sin": np.sin,
    "hardlim": lambda z: (z >= 0).astype(z.dtype),
    "gaussian": lambda z: np.exp(-z * z),
    "softplus": lambda z: np.logaddexp(0, z),
}
# From (rows, outputs) scores to the targets that they expect.
LINKS: dict[str, Callable[[_Array], Any]] = {
    "sigmoid": _ACTIVATIONS["sigmoid"],
    "softmax": lambda z: np.exp(z) / np.exp(z).sum(axis=1, keepdims=True),
    "exponential": np.exp,
}


@dataclass(frozen=True)
class Fitted:
    W: _Array
    b: _Array
    activation: str
    coef: _Array
    intercept: _Array


def pinv(A: ArrayLike, *, rtol: float | None = None) -> _Array:
    """The Moore-Penrose inverse, with the cut-off of `numpy.linalg.lstsq` by default."""
    matrix = np.asarray(A, np.float64)
    return np.linalg.pinv(matrix, max(matrix.shape) * np.finfo(float).eps if rtol is None else rtol)


def column_summary(X: ArrayLike, *, sample_weight: ArrayLike | None = None) -> _Array:
    """Four rows: each column's mean, standard deviation, minimum and maximum, ignoring NaN."""
    values = np.asarray(X, np.float64)
    weights = np.ones(len(values)) if sample_weight is None else np.asarray(sample_weight)
    values = values[weights > 0]
    present = weights[weights > 0, None] * ~np.isnan(values)
    mean = np.nansum(present * values, axis=0) / present.sum(axis=0)
    variance = np.nansum(present * (values - mean) ** 2, axis=0) / present.sum(axis=0)
    return np.array([mean, np.sqrt(variance), np.nanmin(values, 0), np.nanmax(values, 0)])


def scale(X: ArrayLike, table: ArrayLike) -> _Array:
    """Scales by a table whose rows are shift, factor, warp shift, warp factor and fill."""
    shift, factor, warp_shift, warp_factor, fill = np.asarray(table)
    values = np.asarray(X, np.float64)
    z = (np.where(np.isnan(values), fill, values) - shift) * factor
    return np.asarray(np.where(warp_factor != 0, (np.arcsinh(z) - warp_shift) * warp_factor, z))


def dense(X: ArrayLike, W: ArrayLike, b: ArrayLike, *, activation: str) -> _Array:
    """`activation(X @ W + b)`: in float32 if X and W both are, else in float64."""
    inputs, weights = np.asarray(X), np.asarray(W)
    dtype = np.float32 if inputs.dtype == weights.dtype == np.float32 else np.float64
    z = inputs.astype(dtype, copy=False) @ weights.astype(dtype, copy=False)
    z += b
    with np.errstate(over="ignore"):
        return np.asarray(_ACTIVATIONS[activation](z))


def rbf(
    X: ArrayLike,
    centers: ArrayLike,
    width: ArrayLike,
    *,
    laplacian: bool = False,
    matern: bool = False,
) -> _Array:
    """`exp(-r**2)`, or the named profile of `r = |(x - center) / width|`."""
    inputs, widths = np.asarray(X, np.float64), np.asarray(width)
    squares = np.array([(((inputs - c) / widths) ** 2).sum(axis=1) for c in np.asarray(centers)]).T
    if matern:
        return np.asarray((1 + np.sqrt(3 * squares)) * np.exp(-np.sqrt(3 * squares)))
    return np.asarray(np.exp(-np.sqrt(squares) if laplacian else -squares))


def edited_scores(
    sums: _Array, steps: _Array, W: _Array, terms: _Array, coef: _Array, *, activation: str
) -> _Array:
    """`activation(sums + steps @ W + terms) @ coef`, with sums and a term for each step."""
    return np.asarray(_ACTIVATIONS[activation](sums + steps @ W + terms[:, None]) @ coef)


def ramps(X: _Array, columns: _Array, knots: _Array, slopes: _Array, caps: _Array) -> _Array:
    """Hinges and steps. All but X have a value for each neuron."""
    return np.asarray(np.clip((X[:, columns] - knots) * slopes, 0, caps))


def boxes(X: _Array, columns: _Array, lows: _Array, highs: _Array) -> _Array:
    """All but X are (neurons, bounds), and a negative column is no bound."""
    inside = (lows < X[:, columns]) & (X[:, columns] <= highs)
    return np.asarray((inside | (columns < 0)).all(axis=2), np.float64)


def cells(points: _Array, planes: _Array) -> _Array:
    """The (rows,) cell of each point. Plane m parts the range of cells whose middle is m."""
    low, high = np.zeros(len(points), int), np.full(len(points), len(planes))
    while (high - low > 1).any():
        middle = (low + high) // 2
        is_above = (points * planes[middle, :-1]).sum(axis=1) > planes[middle, -1]
        low, high = np.where(is_above, middle, low), np.where(is_above, high, middle)
    return low


def cell_neurons(points: _Array, frame: _Array, centres: _Array) -> _Array:
    """(rows, neurons) in one cell, whose frame is an origin, a factor and a scale."""
    steps = ((points - frame[:-2]) * frame[-2])[:, :, None] - centres.reshape(points.shape[1], -1)
    return np.asarray(np.exp(-frame[-1] * np.linalg.norm(steps, axis=1)))


def cell_readout(
    points: _Array, T: _Array, weights: _Array, frame: _Array, centres: _Array, *, alpha: float
) -> _Array:
    """(neurons, outputs): a ridge fit in one cell, under the norm of its own kernel."""
    H = cell_neurons(points, frame, centres)
    places = frame[:-2] + centres.reshape(points.shape[1], -1).T / frame[-2].astype(float)
    kernel = cell_neurons(places, frame, centres) + 1e-3 * np.eye(H.shape[1])
    return np.asarray(np.linalg.solve((H.T * weights) @ H + alpha * kernel, (H.T * weights) @ T))


def best_split(
    X: _Array, T: _Array, weights: _Array, *, least_weight: float, penalty: float
) -> tuple[int, float, float]:
    """The column, the largest value below the cut and the gain of a tree's best split."""
    centred, found = weights[:, None] * (T - np.average(T, axis=0, weights=weights)), []
    for column, values in enumerate(X.T):
        for value in np.unique(values)[:-1]:
            sides = [values <= value, values > value]
            if min(weights[side].sum() for side in sides) >= least_weight:
                gains = [
                    (centred[s].sum(axis=0) ** 2).sum() / (weights[s].sum() + penalty)
                    for s in sides
                ]
                found.append((column, float(value), float(sum(gains))))
    return max(found, key=lambda split: split[2])


def hadamard_weights(diagonals: ArrayLike, n_inputs: int) -> _Array:
    """The W of Hadamard neurons: for each block, the product of `diag(d) @ H` over its rounds."""
    blocks = np.asarray(diagonals, np.float64)
    transform: _Array = np.ones((1, 1))
    while len(transform) < blocks.shape[2]:
        transform = np.kron([[1, 1], [1, -1]], transform)
    products = [np.linalg.multi_dot(block[:, :, None] * transform) for block in blocks]
    return np.hstack(products)[:n_inputs]


def conv(
    images: ArrayLike, filters: ArrayLike, *, stride: int, grid: int, floor: float, threshold: float
) -> _Array:
    """Pooled responses of (N, H, W, C) images to (n, size, size, C) filters that sum to zero."""
    pixels, weights = np.asarray(images, np.float64), np.asarray(filters)
    patches = sliding_window_view(pixels, weights.shape[1:3], axis=(1, 2))[:, ::stride, ::stride]
    responses = np.einsum("nyxcij,fijc->nfyx", patches, weights, optimize=True)
    responses /= np.sqrt(patches.var(axis=(3, 4, 5)) + floor)[:, None]
    maps = np.maximum(np.stack([responses, -responses], axis=2) - threshold, 0)
    down, across = (np.arange(grid + 2) * count // (grid + 1) for count in maps.shape[3:])
    means = [
        maps[..., down[y] : down[y + 2], across[x] : across[x + 2]].mean(axis=(3, 4))
        for y, x in np.ndindex(grid, grid)
    ]
    return np.asarray(np.sqrt(np.stack(means, axis=3))).reshape(len(pixels), -1)


def temporal(
    series: _Array, form: tuple[int, int, int], weights: _Array, thresholds: _Array
) -> _Array:
    """The (6, filters) poolings along one series, for (taps, filters) weights."""
    dilation, padding, lag = form
    padded = np.pad(np.diff(series, lag), padding)
    windows = sliding_window_view(padded, (len(weights) - 1) * dilation + 1)[:, ::dilation]
    pooled = []
    for responses in (windows @ weights - thresholds).T:
        length, places = len(responses), np.flatnonzero(responses > 0)
        runs = [len(run) for run in np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)]
        pooled.append(
            [
                len(places) / length,
                responses[places].sum() / (len(places) + 1),
                (places - (length - 1) / 2).sum() / (len(places) + 1) / length,
                max(runs) / length,
                np.count_nonzero(runs) / length,
                responses.max(),
            ]
        )
    return np.array(pooled).T


def _interpolation(places: _Array, count: int) -> _Array:
    """For each place on an axis of `count` points, the weight of each point."""
    distances = np.abs(np.clip(places, 0, count - 1)[..., None] - np.arange(count))
    return np.asarray(np.maximum(1 - distances, 0))


def warp(image: ArrayLike, moves: ArrayLike) -> _Array:
    """An (H, W, C) image read at a distance: `moves` is (down, right) on a square of knots."""
    pixels, knots = np.asarray(image, np.float64), np.asarray(moves)
    sides, count = pixels.shape[:2], len(knots)
    rows, columns = (_interpolation(np.linspace(0, count - 1, side), count) for side in sides)
    places = np.indices(sides) + np.einsum("yi,xj,ija->ayx", rows, columns, knots)
    down, across = map(_interpolation, places, sides)
    return np.asarray(np.einsum("yxi,yxj,ijc->yxc", down, across, pixels))


def orthogonalise(W: ArrayLike) -> _Array:
    """Gram-Schmidt on each run of `len(W)` columns. Columns keep their lengths."""
    weights = np.asarray(W, np.float64)
    runs = []
    for start in range(0, weights.shape[1], len(weights)):
        run = weights[:, start : start + len(weights)]
        Q, R = np.linalg.qr(run)
        runs.append(Q * np.sign(R.diagonal()) * np.linalg.norm(run, axis=0))
    return np.hstack(runs)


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


def _rings(ink: _Array) -> tuple[list[_Array], _Array, _Array]:
    """Each pixel's neighbours clockwise from north, how many are ink, and in how many runs."""
    padded, (_, height, width) = np.pad(ink, ((0, 0), (1, 1), (1, 1))), ink.shape
    places = [(0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0)]
    ring = [padded[:, down : down + height, across : across + width] for down, across in places]
    runs = [pixel & ~ring[place - 1] for place, pixel in enumerate(ring)]
    return ring, np.sum(ring, axis=0), np.sum(runs, axis=0)


def endpoint_features(images: ArrayLike, *, grid: int = 4) -> _Array:
    """Counts of stroke ends on a grid, after the thinning of Zhang and Suen (1984)."""
    pixels = np.asarray(images, np.float64)
    ink, before = pixels > pixels.max(axis=(1, 2), keepdims=True) / 2, -1
    while before != (before := int(ink.sum())):
        for south_east in (True, False):
            ring, count, runs = _rings(ink)
            north, east, south, west = ring[::2]
            inner = south & east & (north | west) if south_east else north & west & (south | east)
            ink &= (count < 2) | (count > 6) | (runs != 1) | inner
    _, count, runs = _rings(ink)
    image, row, column = np.nonzero(ink & (runs == 1) & (count <= 2))
    counts = np.zeros((len(ink), grid, grid))
    np.add.at(counts, (image, row * grid // ink.shape[1], column * grid // ink.shape[2]), 1)
    return counts.reshape(len(ink), -1)


def fit(
    X: ArrayLike,
    T: ArrayLike,
    W: ArrayLike,
    b: ArrayLike,
    *,
    activation: str,
    alpha: float = 0.0,
    fit_intercept: bool = False,
) -> Fitted:
    """The readout for the targets T on the layer `activation(X @ W + b)`."""
    weights = np.asarray(W, np.float64 if alpha == 0 else None)
    H = dense(X, weights, b, activation=activation)
    coef, intercept = readout(H, T, alpha=alpha, fit_intercept=fit_intercept)
    return Fitted(weights, np.asarray(b), activation, coef, intercept)


def predict(fitted: Fitted, X: ArrayLike) -> _Array:
    """`H @ coef + intercept`, shaped as T was."""
    H = dense(X, fitted.W, fitted.b, activation=fitted.activation)
    return np.asarray(H @ fitted.coef + fitted.intercept)
