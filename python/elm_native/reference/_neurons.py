"""The scaling, and each kind of dense neuron."""

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

_Array: TypeAlias = NDArray[Any]


_ACTIVATIONS: dict[str, Callable[[_Array], Any]] = {
    "identity": lambda z: z,
    "tribas": lambda z: np.maximum(1 - np.abs(z), 0),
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


def shapley_values(
    scores: Callable[[_Array], _Array], X: _Array, background: _Array, owners: _Array
) -> _Array:
    """(rows, players, outputs), from every coalition. `owners` has the player of each input."""
    count = owners.max() + 1
    coalitions = np.array(list(itertools.product([False, True], repeat=count)))
    shares = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)] + [0])
    sizes = coalitions.sum(axis=1, keepdims=True)
    factors = np.where(coalitions, shares[sizes - 1], -shares[sizes])
    values = []
    for row in X:
        mixed = np.where(coalitions[:, None, owners], row, background).reshape(-1, len(row))
        values.append(factors.T @ scores(mixed).reshape(2**count, len(background), -1).mean(axis=1))
    return np.array(values)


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
