"""Where radial neurons lie: on rows, between rows, or at the means of clusters."""

import numpy as np

from .._base import rules
from .._base.arrays import Array, block_rows, spans
from .._base.kernels import native
from .._base.linalg import multiply
from .._data.rows import hash_rows
from .._features import DenseNeurons
from ._source import Source

_KMEANS_ROWS_A_CENTRE = 20
_FEWEST_KMEANS_ROWS = 5000
_KMEANS_ROUNDS = 10


def _nearness(points: Array, stretch: Array) -> DenseNeurons:
    """A neuron for each of the (points, inputs). The nearest to a row has the largest output."""
    pulls = points * stretch**2
    return DenseNeurons(pulls.T.copy(), -0.5 * (points * pulls).sum(axis=1), "identity")


def blended_centres(count: int, stretch: Array, source: Source) -> Array:
    rule, split = rules.Centres, source.split
    n_searched = min(rule.SEARCHED_A_CENTRE * count, rule.MOST_CELLS // source.n_inputs)
    points = source.dense_inputs(
        split.pool[: max(n_searched, count)] if count <= len(split.pool) else split.pool_first
    )
    return blended(points, count, stretch, source.seed.stream("centres"), source.threads)


def blended(
    points: Array, count: int, stretch: Array, rng: np.random.Generator, threads: int
) -> Array:
    """(count, inputs): each is a random mean of one point and its nearest distinct neighbours."""
    rule = rules.Centres
    firsts = np.unique(hash_rows(points * (stretch != 0), threads), return_index=True)[1]
    origin = points.mean(axis=0)
    points = points[np.sort(firsts)] - origin
    nearness, starts = _nearness(points, stretch), points[np.arange(count) % len(points)]
    neighbours = np.empty((count, min(rule.BLENDED_ROWS, len(points))), np.int64)
    for span in spans(count, block_rows(len(points))):
        scores = nearness.outputs(starts[span].astype(np.float32), np.float32, threads)
        native.largest_in_rows(scores, neighbours[span], threads)
    shares = rng.uniform(1, rule.SHARE_RATIO, neighbours.shape)
    shares /= shares.sum(axis=1, keepdims=True)
    centres = np.tile(origin, (count, 1))
    for rows, share in zip(neighbours.T, shares.T, strict=True):
        centres += share[:, None] * points[rows]
    return centres


def sampled_centres(count: int, source: Source) -> Array:
    """Distinct rows while they last, and then points between two of them."""
    centres = source.dense_inputs(source.split.pool_first[:count])
    if len(centres) == count:
        return centres
    draws = source.seed.stream("centres").random((count - len(centres), 3))
    first, second = (draws[:, :2] * len(source.split.pool)).astype(int).T
    between = centres[first] + draws[:, 2:] * (centres[second] - centres[first])
    return np.concatenate([centres, between])


def clustered(centres: Array, stretch: Array, source: Source) -> Array:
    """Lloyd's rounds on a sample. A centre that attracts no row stays where it is."""
    count, threads = len(centres), source.threads
    rows = source.split.pool[: max(_KMEANS_ROWS_A_CENTRE * count, _FEWEST_KMEANS_ROWS)]
    origin = centres.mean(axis=0)
    centres = centres - origin
    for _ in range(_KMEANS_ROUNDS):
        nearness = _nearness(centres, stretch)
        sums, totals = np.zeros_like(centres), np.zeros(count)
        for span in spans(len(rows), block_rows(max(centres.shape))):
            inputs = source.dense_inputs(rows[span]) - origin
            weights = source.data.weights_of(rows[span])
            nearest = nearness.outputs(inputs, np.float64, threads).argmax(axis=1)
            members = np.zeros((count, len(inputs)))
            members[nearest, np.arange(len(inputs))] = 1 if weights is None else weights
            sums += multiply(members, inputs, threads)
            totals += np.bincount(nearest, weights, count)
        centres[totals > 0] = sums[totals > 0] / totals[totals > 0, None]
    return np.asarray(centres + origin)
