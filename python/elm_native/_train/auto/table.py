"""`hidden="auto"` for a table: which recipes, and how wide."""

import math
from dataclasses import replace

import numpy as np

from ..._base.arrays import Array
from ..._base.progress import Progress
from ...layers import Boxes, Chain, Columns, Concat, Dense, Identity, Kernel, Layer, Ramps, rvfl
from ...layers._base import Size
from ...layers._forest import SMALL_TABLE_ROWS, grow_forest
from ...layers._metric import learn_metric
from ...layers._source import Source
from .trends import levelling_inputs

EFFORTS = ("normal", "high")
# With fewer rows, too few could be held out to choose by.
_FEWEST_ROWS_TO_LEARN_FROM, _FEWEST_ROWS_OF_A_WIDE_TABLE = 80, 40
_MOST_WEIGHTS = 2.5e7
# From here on, the time of a fit only follows the rows.
_ROWS_AT_FULL_WIDTH = 7000
_MOST_ROWS_OF_A_FULL_KERNEL = 1200
# A row costs a trainer the square of the width. This gives it about 1300 neurons at the most.
_LARGEST_SIZE_IN_A_STREAM, _RESERVE_NEURONS = 70, 160


def largest_size(n_inputs: int, effort: str) -> Size:
    width = 4800 if effort == "normal" else 9000
    return Size(width, int(min(width * n_inputs, _MOST_WEIGHTS)))


def learns_from_targets(n_rows: int, n_inputs: int) -> bool:
    """A small table gets a fixed layer, unless it is so wide that its columns must be chosen."""
    is_wide = n_rows >= _FEWEST_ROWS_OF_A_WIDE_TABLE and n_inputs > n_rows / 2
    return n_rows >= _FEWEST_ROWS_TO_LEARN_FROM or is_wide


def small_table_layer(source: Source) -> Layer:
    kernel, n_inputs = Kernel(shape="matern"), source.n_inputs
    if n_inputs > 2 * _FEWEST_ROWS_TO_LEARN_FROM:
        return kernel
    # A few direct links are nearly free, so that they carry the trends.
    links = Identity(penalty=n_inputs**2 / len(source.split.order))
    return Concat(kernel, links, Ramps(min(6 * n_inputs, 120), extrapolate=False, penalty=8))


def _on_columns(inputs: Array, layer: Layer, source: Source) -> Layer:
    return Chain(Columns(np.unique(source.schema.owners[inputs]).tolist()), layer)


def _direct_links(relevant: Array, levelling: Array, source: Source) -> list[Layer]:
    """To all inputs if the rows can bear that; and to the relevant ones, if all are many."""
    n_rows, n_inputs = source.data.n_to_fit, source.n_inputs
    choices = [(np.arange(n_inputs), 300)]
    if n_inputs > max(min(n_rows / 8, 100), 16):
        choices = [
            (relevant, 300),
            (np.arange(n_inputs * (n_inputs <= min(0.7 * n_rows, 1000))), 3000),
        ]
    kept = [(np.setdiff1d(inputs, levelling), Identity(penalty=each)) for inputs, each in choices]
    return [
        links if len(inputs) == n_inputs else _on_columns(inputs, links, source)
        for inputs, links in kept
        if len(inputs)
    ]


def unpenalised_layer(source: Source) -> Layer:
    """For alpha=0, which needs far fewer neurons than rows."""
    count = min(max(len(source.split.order) // 8, 1), 1000)
    return Kernel(count, shape="matern", metric="learnt")


def reserve_layer(n_inputs: int) -> Layer:
    return rvfl(_RESERVE_NEURONS) if n_inputs <= _RESERVE_NEURONS else Dense(_RESERVE_NEURONS)


def table_layer(source: Source, effort: str, progress: Progress) -> tuple[Concat, Source]:
    """The layer, with a first guess at its penalties, and the source with what it is built from."""
    n_rows, n_inputs, is_high = source.data.n_to_fit, source.n_inputs, effort == "high"
    # Many outputs and many inputs need more neurons, and cost any other method more too.
    n_outputs, is_small = source.data.targets.coding.n_outputs, n_rows < SMALL_TABLE_ROWS
    breadth = max(n_outputs - 1, 1) * max(n_inputs / 50, 1)
    room = min(min(breadth**0.25, 3) * (3 if is_high else 1), 5)
    size = room * math.sqrt(min(n_rows, _ROWS_AT_FULL_WIDTH))
    if source.data.keeps_up and not is_high:
        size = min(size, _LARGEST_SIZE_IN_A_STREAM)

    forest = grow_forest(
        source, int((15 if is_small else 12) * size), stops_early=True, thorough=is_high
    )
    progress.reach(0.6)
    metric = learn_metric(replace(source, forest=forest), 5 if is_high else 2)
    n_centres, n_boxes = 4.5 * size, forest.boxes.shape[1] if forest.boxes else 0
    # The width goes to whichever kind has done better so far.
    if metric.error < 0.85 * forest.error:
        n_centres, n_boxes = 2.8 * n_centres, n_boxes // 4
    elif n_outputs > 2 and forest.error < 0.25:
        # Between classes that are well apart, radial neurons draw the better borders.
        n_centres, n_boxes = 2.8 * n_centres, n_boxes // 2
    elif metric.error > 1.1 * forest.error:
        n_centres *= 0.55
    affordable = max(_MOST_WEIGHTS / metric.transform.shape[-1], 32)
    n_centres = min(max(n_centres, 200), len(source.split.order), affordable)
    # A target that the pilot all but matches is smooth and free of noise.
    shape = "gaussian" if metric.error < min(0.005, forest.error) else "matern"
    kernel = Kernel(int(n_centres), shape=shape, width=min(2 * metric.width, 1), metric="learnt")

    n_relevant = np.count_nonzero(forest.relevance > 2e-3 * forest.relevance.max())
    relevant = np.argsort(-forest.relevance, kind="stable")[: max(n_relevant, 1)]
    is_number = np.array([each is None for each in source.schema.column_categories])
    graded = relevant[forest.is_graded[relevant] & is_number[source.schema.owners[relevant]]]
    # Where many columns matter alike, more are bent, each by fewer ramps.
    n_alike = np.count_nonzero(forest.relevance[graded] > 0.1 * forest.relevance[graded[:1]].sum())
    bent = graded[: int(np.clip(n_alike, 8 * room, 64 * room))]
    levelling = levelling_inputs(bent, source) if len(bent) else bent
    parts: list[Layer] = [kernel, *_direct_links(relevant[: int(100 * room)], levelling, source)]
    if len(bent):
        each = min(14 if len(bent) <= 16 * room else 6, 2 + int(size) // 3)
        parts.append(
            _on_columns(bent, Ramps(each * len(bent), extrapolate=False, penalty=1500), source)
        )
    # Nearly free, so that they carry a trend, and not the kernel, which stops at the data's edge.
    if len(trending := np.setdiff1d(graded[: min(2 + n_rows // 200, 100)], levelling)):
        parts.append(_on_columns(trending, Identity(penalty=3e-4), source))
    if (
        n_rows <= _MOST_ROWS_OF_A_FULL_KERNEL
        and n_inputs > 16
        and not source.data.keeps_up
        and metric.error < 0.85 * forest.error
    ):
        # A metric of many inputs from few rows is noisy, so a kernel without one joins it.
        parts.append(Kernel())
    if n_boxes:
        parts.append(Boxes(n_boxes, penalty=2500))
    return Concat(*parts), replace(source, forest=forest, metric=metric)
