"""Radial neurons."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from .._base.arrays import Array, block_rows, spans
from .._base.checks import as_count, as_number, check_choice
from .._base.linalg import multiply
from .._data.blocks import SparseBlock, squared_distances, with_entries
from .._features import DenseNeurons, RadialNeurons
from ._base import Layer, Size
from ._source import Source

_DISTANCE_ROWS = 512
_KMEANS_ROWS_A_CENTRE = 20
_FEWEST_KMEANS_ROWS = 5000
_KMEANS_ROUNDS = 10


@dataclass(frozen=True)
class RBF(Layer):
    """`n` neurons `exp(-(gain * |x - centre| / width)**2)`.

    centers: "sample" takes training rows; with the same seed, a wider layer then starts with the
        neurons of a narrower one. "kmeans" moves them to the means of clusters.
    width: a distance between scaled inputs, or "auto" for the mean distance between rows.
    """

    n: int
    _: KW_ONLY
    centers: str = "sample"
    width: float | str = "auto"
    gain: float = 1.0

    def __post_init__(self) -> None:
        as_count("n", self.n)
        check_choice("centers", self.centers, ("sample", "kmeans"))
        as_number("gain", self.gain)
        if isinstance(self.width, str):
            check_choice("width", self.width, ("auto",))
        else:
            as_number("width", self.width)

    def _size(self, n_inputs: int) -> Size:
        return Size(int(self.n), int(self.n) * n_inputs)

    def _nests(self) -> bool:
        return self.centers == "sample"

    def _widened(self, extra: int) -> Layer:
        return replace(self, n=self.n + extra)

    def _is_built_from_rows(self) -> bool:
        return True

    def _build(self, source: Source) -> RadialNeurons:
        centres, stretch = sampled_centres(int(self.n), source), np.ones(source.n_inputs)
        if self.centers == "kmeans":
            centres = _cluster(centres, source)
        width = mean_distance(source, stretch) if self.width == "auto" else float(self.width)
        return RadialNeurons(centres, stretch * self.gain / width, "gaussian")


def sampled_centres(count: int, source: Source) -> Array:
    """Distinct rows while they last, and then points between two of them."""
    centres = source.dense_inputs(source.split.pool_first[:count])
    if len(centres) == count:
        return centres
    draws = source.seed.stream("centres").random((count - len(centres), 3))
    first, second = (draws[:, :2] * len(source.split.pool)).astype(int).T
    between = centres[first] + draws[:, 2:] * (centres[second] - centres[first])
    return np.concatenate([centres, between])


def mean_distance(source: Source, stretch: Array) -> float:
    """Between rows, after each input is multiplied by its stretch. 1 if all rows are the same."""
    block = source.inputs(source.split.pool[:_DISTANCE_ROWS])
    if isinstance(block, SparseBlock):
        values = block.matrix.data * stretch[block.matrix.indices]
        block = SparseBlock(with_entries(block.matrix, values), block.baseline)
    else:
        block = block * stretch
    rows = np.arange(len(block))
    squares = np.concatenate(
        [squared_distances(block, rows, np.roll(rows, by)) for by in (1, 2, 3)]
    )
    return float(np.sqrt(squares[squares > 0]).mean()) if squares.any() else 1.0


def _cluster(centres: Array, source: Source) -> Array:
    """Lloyd's rounds on a sample. A centre that attracts no row stays where it is."""
    count, threads = len(centres), source.threads
    rows = source.split.pool[: max(_KMEANS_ROWS_A_CENTRE * count, _FEWEST_KMEANS_ROWS)]
    origin = centres.mean(axis=0)
    centres = centres - origin
    for _ in range(_KMEANS_ROUNDS):
        nearness = DenseNeurons(centres.T.copy(), -0.5 * (centres**2).sum(axis=1), "identity")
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
