"""Radial neurons."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from .._base.arrays import Array, block_rows, spans
from .._base.checks import as_count, as_number, check_choice
from .._base.limits import require_memory
from .._base.linalg import multiply
from .._data.blocks import DISTANCE_ROWS, mean_distance
from .._features import (
    PROFILES,
    DenseNeurons,
    InSequence,
    KernelNeurons,
    Neurons,
    RadialNeurons,
    RampNeurons,
    penalised,
)
from ._base import Layer, Size
from ._metric import learn_metric
from ._source import Source

_KMEANS_ROWS_A_CENTRE = 20
_FEWEST_KMEANS_ROWS = 5000
_KMEANS_ROUNDS = 10
# On the diagonal of a kernel matrix: the least that rounding allows, and for Nystrom's form.
_EXACT_JITTER, _JITTER = 1e-13, 1e-6


@dataclass(frozen=True)
class RBF(Layer):
    """`n` neurons that fall with `r = gain * |x - centre| / width`.

    centers: "sample" takes training rows; with the same seed, a wider layer then starts with the
        neurons of a narrower one. "kmeans" moves them to the means of clusters.
    width: a distance between scaled inputs, or "auto" for the mean distance between rows.
    shape: "gaussian" is `exp(-r**2)`, "laplacian" is `exp(-r)`, and "matern" lies between them:
        `(1 + s) * exp(-s)`, with `s = sqrt(3) * r`.
    metric: "euclidean", or "learnt" to measure distance along the directions that matter to the
        target. The mean distance between rows is then about 1, and with up to 96 inputs that
        matter, each stops just beyond its training range.
    """

    n: int
    _: KW_ONLY
    centers: str = "sample"
    width: float | str = "auto"
    gain: float = 1.0
    shape: str = "gaussian"
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        as_count("n", self.n)
        check_choice("centers", self.centers, ("sample", "kmeans"))
        as_number("gain", self.gain)
        _check_geometry(self)

    def _size(self, n_inputs: int) -> Size:
        return Size(int(self.n), int(self.n) * n_inputs)

    def _nests(self) -> bool:
        return self.centers == "sample"

    def _widened(self, extra: int) -> Layer:
        return replace(self, n=self.n + extra)

    def _is_built_from_rows(self) -> bool:
        return True

    def _uses_targets(self) -> bool:
        return self.metric == "learnt"

    def _build(self, source: Source) -> Neurons:
        projection, stretch, source = _geometry(self, source)
        centres = sampled_centres(int(self.n), source)
        if self.centers == "kmeans":
            centres = _cluster(centres, stretch / stretch.max(), source)
        neurons = RadialNeurons(centres, stretch * self.gain, self.shape)
        return InSequence((*projection.stages, neurons)) if projection else neurons


@dataclass(frozen=True)
class Kernel(Layer):
    """The kernel ELM: radial neurons as in `RBF`, under the kernel's own penalty.

    The readout pays `alpha * B'KB`, where K holds the neurons' outputs at one another's centres.

    n: None makes every row a centre, which is kernel ridge regression. Fewer centres give its
        Nystrom form.
    penalty: how many times as hard alpha bears on these neurons.
    """

    n: int | None = None
    _: KW_ONLY
    shape: str = "gaussian"
    width: float | str = "auto"
    metric: str = "euclidean"
    penalty: float = 1.0

    def __post_init__(self) -> None:
        if self.n is not None:
            as_count("n", self.n)
        as_number("penalty", self.penalty)
        _check_geometry(self)

    def _size(self, n_inputs: int) -> Size:
        count = int(self.n or 1)
        return Size(count, count * (n_inputs + count))

    def _widened(self, extra: int) -> Layer | None:
        return None if self.n is None else replace(self, n=self.n + extra)

    def _is_built_from_rows(self) -> bool:
        # Kernel ridge regression without a row has no use for that row's centre.
        return self.n is not None or self.metric == "learnt"

    def _uses_targets(self) -> bool:
        return self.metric == "learnt"

    def _build(self, source: Source) -> Neurons:
        if self.n is None:
            data, first = source.data, source.split.pool_first
            weighted = data.weighted_rows
            require_memory(
                48 * len(weighted) ** 2,
                f"A Kernel with a centre for each of {len(weighted):,} rows",
                "Use fewer neurons, as in Kernel(2000).",
            )
        projection, stretch, source = _geometry(self, source)
        if self.n is None:
            centres = source.dense_inputs(np.append(first, np.setdiff1d(weighted, first)))
        else:
            centres = sampled_centres(int(self.n), source)
        neurons = KernelNeurons(centres, stretch, self.shape, _JITTER if self.n else _EXACT_JITTER)
        return penalised(
            InSequence((*projection.stages, neurons)) if projection else neurons, self.penalty
        )


def _check_geometry(recipe: RBF | Kernel) -> None:
    check_choice("shape", recipe.shape, PROFILES)
    check_choice("metric", recipe.metric, ("euclidean", "learnt"))
    if isinstance(recipe.width, str):
        check_choice("width", recipe.width, ("auto",))
    else:
        as_number("width", recipe.width)


def _geometry(recipe: RBF | Kernel, source: Source) -> tuple[InSequence | None, Array, Source]:
    """The neurons that come first, if any; one over the length scale of each of their
    outputs; and the rows as the radial neurons see them."""
    projection, stretch = None, np.ones(source.n_inputs)
    if recipe.metric == "learnt":
        metric = source.metric or learn_metric(source)
        stretch = metric.transform
        if metric.bounds is not None:
            used = np.flatnonzero(stretch.any(axis=1))
            low, high = metric.bounds[:, used]
            clipped = RampNeurons(source.n_inputs, used, low, np.ones(len(used)), high - low)
            mixed = DenseNeurons(stretch[used], np.zeros(stretch.shape[-1]), "identity")
            projection = InSequence((clipped, mixed))
            source, stretch = source.after(projection), np.ones(stretch.shape[-1])
    if recipe.width == "auto":
        width = mean_distance(source.inputs(source.split.pool[:DISTANCE_ROWS]), stretch)
        return projection, stretch / width, source
    return projection, stretch / float(recipe.width), source


def sampled_centres(count: int, source: Source) -> Array:
    """Distinct rows while they last, and then points between two of them."""
    centres = source.dense_inputs(source.split.pool_first[:count])
    if len(centres) == count:
        return centres
    draws = source.seed.stream("centres").random((count - len(centres), 3))
    first, second = (draws[:, :2] * len(source.split.pool)).astype(int).T
    between = centres[first] + draws[:, 2:] * (centres[second] - centres[first])
    return np.concatenate([centres, between])


def _cluster(centres: Array, stretch: Array, source: Source) -> Array:
    """Lloyd's rounds on a sample. A centre that attracts no row stays where it is."""
    count, threads = len(centres), source.threads
    rows = source.split.pool[: max(_KMEANS_ROWS_A_CENTRE * count, _FEWEST_KMEANS_ROWS)]
    origin = centres.mean(axis=0)
    centres = centres - origin
    for _ in range(_KMEANS_ROUNDS):
        pulls = centres * stretch**2
        nearness = DenseNeurons(pulls.T.copy(), -0.5 * (centres * pulls).sum(axis=1), "identity")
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
