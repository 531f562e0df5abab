"""Radial neurons."""

from dataclasses import KW_ONLY, dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array, frozen
from .._base.checks import as_count, as_float_matrix, as_number, check_choice
from .._base.immutable import are_equal
from .._base.limits import require_memory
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
from ._centres import blended_centres, clustered, sampled_centres
from ._metric import learn_metric
from ._source import Source

# On the diagonal of a kernel matrix: the least that rounding allows, and for Nystrom's form.
_EXACT_JITTER, _JITTER = 1e-13, 1e-6


@dataclass(frozen=True)
class RBF(Layer):
    """`n` neurons that fall with `r = gain * |x - centre| / width`.

    centers: "sample" takes training rows; with the same seed, a wider layer then starts with the
        neurons of a narrower one. "kmeans" moves them to the means of clusters. Your own
        (neurons, inputs) centres need no `n`, and under `scale="auto"` they see X unscaled.
    width: a distance between scaled inputs, or "auto" for the mean distance between rows.
    shape: "gaussian" is `exp(-r**2)`, "laplacian" is `exp(-r)`, and "matern" lies between them:
        `(1 + s) * exp(-s)`, with `s = sqrt(3) * r`.
    metric: "euclidean", or "learnt" to measure distance along the directions that matter to the
        target. The mean distance between rows is then about 1, and with up to 96 inputs that
        matter, each stops just beyond its training range.
    """

    n: int | None = None
    _: KW_ONLY
    centers: str | ArrayLike = "sample"
    width: float | str = "auto"
    gain: float = 1.0
    shape: str = "gaussian"
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        if isinstance(self.centers, str):
            check_choice("centers", self.centers, ("sample", "kmeans"))
        else:
            centres = as_float_matrix("centers", self.centers)
            if self.n not in (None, len(centres)) or self.metric != "euclidean":
                raise ValueError(
                    f"With {len(centres)} centres of your own, leave out n and metric."
                )
            object.__setattr__(self, "centers", frozen(centres))
            object.__setattr__(self, "n", len(centres))
        as_count("n", self.n)
        as_number("gain", self.gain)
        _check_geometry(self)

    def __eq__(self, other: object) -> bool:
        return are_equal(self, other)

    def __hash__(self) -> int:
        return hash((self.n, self.width, self.shape))

    def __repr__(self) -> str:
        shown = {each.name: repr(getattr(self, each.name)) for each in fields(self)}
        shown |= {"centers": "<{} x {}>".format(*np.shape(self.centers))} if self._is_given else {}
        return f"RBF({', '.join(map('='.join, shown.items()))})"

    @property
    def _is_given(self) -> bool:
        return not isinstance(self.centers, str)

    def _size(self, n_inputs: int) -> Size:
        return Size(int(self.n or 0), int(self.n or 0) * n_inputs)

    def _nests(self) -> bool:
        return self._is_given or self.centers == "sample"

    def _widened(self, extra: int) -> Layer | None:
        return None if self._is_given else replace(self, n=(self.n or 0) + extra)

    def _wants_raw_inputs(self) -> bool:
        return self._is_given

    def _is_built_from_rows(self) -> bool:
        return not self._is_given

    def _stores_rows(self) -> bool:
        return True  # The user's own centres may well be rows too.

    def _uses_targets(self) -> bool:
        return self.metric == "learnt"

    def _build(self, source: Source) -> Neurons:
        projection, stretch, source = _geometry(self, source)
        if isinstance(centres := self.centers, np.ndarray):
            if centres.shape[1] != source.n_inputs:
                raise ValueError(
                    f"centers has {centres.shape[1]} columns, but the layer gets "
                    f"{source.n_inputs} inputs. It must be neurons x inputs."
                )
        else:
            centres = sampled_centres(int(self.n or 0), source)
            if self.centers == "kmeans":
                centres = clustered(centres, stretch / stretch.max(), source)
        neurons = RadialNeurons(centres, stretch * self.gain, self.shape)
        return InSequence((*projection.stages, neurons)) if projection else neurons


@dataclass(frozen=True)
class Kernel(Layer):
    """The kernel ELM: radial neurons as in `RBF`, under the kernel's own penalty.

    The readout pays `alpha * B'KB`, where K holds the neurons' outputs at one another's centres.

    n: None makes every row a centre, which is kernel ridge regression. Fewer centres give its
        Nystrom form.
    centers: "sample" takes training rows. "blended" takes a random mean of each such row and its
        nearest neighbours, so that the model stores no row.
    penalty: how many times as hard alpha bears on these neurons.
    """

    n: int | None = None
    _: KW_ONLY
    centers: str = "sample"
    shape: str = "gaussian"
    width: float | str = "auto"
    metric: str = "euclidean"
    penalty: float = 1.0

    def __post_init__(self) -> None:
        if self.n is not None:
            as_count("n", self.n)
        check_choice("centers", self.centers, ("sample", "blended"))
        as_number("penalty", self.penalty)
        _check_geometry(self)

    def _size(self, n_inputs: int) -> Size:
        count = int(self.n or 1)
        return Size(count, count * (n_inputs + count))

    def _widened(self, extra: int) -> Layer | None:
        return None if self.n is None else replace(self, n=self.n + extra)

    def _nests(self) -> bool:
        return self.centers == "sample"

    def _stores_rows(self) -> bool:
        return self.centers == "sample"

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
        if self.centers == "blended":
            centres = blended_centres(int(self.n or len(weighted)), stretch / stretch.max(), source)
        elif self.n is None:
            centres = source.dense_inputs(np.append(first, np.setdiff1d(weighted, first)))
        else:
            centres = sampled_centres(int(self.n), source)
        is_exact = self.n is None and self.centers == "sample"
        neurons = KernelNeurons(
            centres, stretch, self.shape, _EXACT_JITTER if is_exact else _JITTER
        )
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
