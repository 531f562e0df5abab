"""Neurons that point from one training row to another."""

import numpy as np

from .._base.arrays import Array
from .._data.blocks import dense_rows, squared_distances
from ._source import Source

_PAIR_ROWS = 4096
_PAIRS_A_NEURON = 16


def draw_pairs(count: int, source: Source) -> tuple[Array, Array]:
    """Rows, and the steps from them to others. Each is one of a few, kept by |dy| / |dx|."""
    rows = source.split.pool[:_PAIR_ROWS]
    inputs = source.inputs(rows)
    targets = source.data.targets.block(rows)
    draws = source.seed.stream("pairs").random((count, _PAIRS_A_NEURON, 3))
    ends = (draws[..., :2] * len(rows)).astype(int)
    merits = np.empty((count, _PAIRS_A_NEURON))
    for candidate, (first, second) in enumerate(ends.transpose(1, 2, 0)):
        run = np.sqrt(squared_distances(inputs, first, second))
        # The floor lets a neuron fall back on equal targets when it drew no better pair.
        rise = np.maximum(np.abs(targets[first] - targets[second]).max(axis=1), 1e-200)
        merits[:, candidate] = np.divide(rise, run, out=np.zeros(count), where=run > 0)
    # The largest merit over an exponential variable is a draw in proportion to merit.
    chosen = (merits / -np.log(draws[..., 2] + 1e-300)).argmax(axis=1)
    start, step = (dense_rows(inputs, end) for end in ends[np.arange(count), chosen].T)
    step -= start
    return start, step


def weights_along(start: Array, step: Array) -> tuple[Array, Array]:
    """The weights, made in `step`, and the bias of sums that rise from -1 to 1 over each step."""
    squares = np.einsum("ij,ij->i", step, step)
    step *= np.divide(2, squares, out=np.zeros(len(step)), where=squares > 0)[:, None]
    return step.T, -np.einsum("ij,ij->i", step, start) - 1
