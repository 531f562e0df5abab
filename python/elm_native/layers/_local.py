"""Radial neurons that each act inside one cell."""

from dataclasses import dataclass

import numpy as np

from .._base import rules
from .._base.checks import as_count, check_choice
from .._base.kernels import native
from .._features import Coordinates, LocalNeurons
from .._features.local import Partition, draw_partition, place_neurons, sort_into_cells
from ._base import Layer, Size
from ._compose import Concat, Identity
from ._forest import grow_forest
from ._source import Source


@dataclass(frozen=True)
class Local(Layer):
    """Laplacian neurons that each act inside one cell of a partition of the inputs that matter.

    A row meets only the neurons of its own cells, so it costs the same at any width. No centre is
    a training row.

    n: a number of neurons in one partition, which are solved exactly, as any others are. With
        "auto", `fit` makes several partitions whose width grows with the rows. It fits them cell
        by cell to what the other layers of a `Concat` leave, or else to what direct links do.
        Anywhere else, "auto" is a number that an exact solve can bear.
    """

    n: int | str = "auto"

    def __post_init__(self) -> None:
        if isinstance(self.n, str):
            check_choice("n", self.n, ("auto",))
        else:
            as_count("n", self.n)

    def _size(self, n_inputs: int) -> Size:
        width = rules.Local.MOST_EXACT_NEURONS if isinstance(self.n, str) else int(self.n)
        return Size(width, width * rules.Local.MOST_COORDINATES)

    def _nests(self) -> bool:
        return False

    def _is_built_from_rows(self) -> bool:
        return True

    def _uses_targets(self) -> bool:
        return True

    def _build(self, source: Source) -> LocalNeurons:
        rule, threads, rng = rules.Local, source.threads, source.seed.stream("cells")
        coordinates, pool = coordinates_for(source), source.split.pool
        points = coordinates.of(source.rough_inputs(pool), np.float32)
        width = int(np.clip(len(pool) * rule.NEURONS // rule.ROWS, 1, rule.MOST_EXACT_NEURONS))
        width = width if isinstance(self.n, str) else int(self.n)
        planes = draw_partition(points, -(-width // rule.NEURONS), rng, threads)
        alike = np.ones((len(pool), 1), np.float32)
        rows = points, alike.ravel(), *sort_into_cells(points, planes, threads)
        partition = Partition(planes, *place_neurons(rows, alike, rule.NEURONS, rng, threads))
        slots = np.arange(len(planes))[None]
        return LocalNeurons(
            source.n_inputs, coordinates, planes, slots, *partition[1:], width, False
        )


def without_staged_part(layer: Layer) -> Layer | None:
    """The other layers beside a `Local("auto")`. None if the layer has no such part."""
    parts = layer.layers if isinstance(layer, Concat) else (layer,)
    others = [each for each in parts if each != Local()]
    return None if len(others) == len(parts) else Concat(*others or [Identity()])


def coordinates_for(source: Source) -> Coordinates:
    """The inputs that the trees, and the metric if there is one, found to matter most."""
    rule = rules.Local
    forest = source.forest or grow_forest(source, rules.Metric.RELEVANCE_BOXES, stops_early=True)
    shares = forest.relevance / (forest.relevance.max() or 1)
    weights = (shares + rules.Metric.LEAST_RELEVANCE) ** rule.RELEVANCE_POWER
    if source.metric is not None:
        lengths = np.hypot.reduce(np.abs(source.metric.transform).reshape(len(weights), -1), axis=1)
        weights = np.sqrt(weights * lengths / lengths.max())
    best = np.argsort(-weights, kind="stable")[: rule.MOST_COORDINATES]
    squares = np.square(weights[best]).cumsum()
    count = int(np.searchsorted(squares, rule.KEPT_SHARE * squares[-1])) + 1
    # The kernels pad the coordinates anyway, so further inputs are free. One that has no effect
    # would still blur the smallest cells.
    spare = best[count : count - count % -native.point_step]
    best = np.append(best[:count], spare[shares[spare] > rules.Metric.LEAST_RELEVANCE])
    padding = 0, -len(best) % native.point_step
    return Coordinates(np.pad(best, padding, "edge"), np.pad(weights[best], padding))
