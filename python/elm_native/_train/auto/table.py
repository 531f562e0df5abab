"""`hidden="auto"` for a table: which recipes, and how wide."""

import math
from dataclasses import replace

import numpy as np

from ..._base.arrays import Array
from ...layers import Boxes, Chain, Columns, Concat, Identity, Kernel, Layer, Ramps
from ...layers._base import Size
from ...layers._forest import QUICK, THOROUGH, grow_forest
from ...layers._metric import learn_metric
from ...layers._source import Source

EFFORTS = ("normal", "high")
# With fewer rows, too few could be held out to choose by.
_FEWEST_ROWS_TO_LEARN_FROM, _FEWEST_ROWS_OF_A_WIDE_TABLE = 160, 40
_MOST_WEIGHTS = 2.5e7
# From here on, the time of a fit only follows the rows.
_ROWS_AT_FULL_WIDTH = 7000


def largest_size(n_inputs: int, effort: str) -> Size:
    width = 4800 if effort == "normal" else 12_000
    return Size(width, int(min(width * n_inputs, _MOST_WEIGHTS)))


def learns_from_targets(n_rows: int, n_inputs: int) -> bool:
    """A small table gets a fixed layer, unless it is so wide that its columns must be chosen."""
    is_wide = n_rows >= _FEWEST_ROWS_OF_A_WIDE_TABLE and n_inputs > n_rows / 2
    return n_rows >= _FEWEST_ROWS_TO_LEARN_FROM or is_wide


def small_table_layer(source: Source) -> Layer:
    kernel = Kernel(shape="matern", penalty=0.03)
    if source.n_inputs > _FEWEST_ROWS_TO_LEARN_FROM:
        return kernel
    return Concat(kernel, Identity(), Ramps(min(6 * source.n_inputs, 120), penalty=3))


def _columns_of(inputs: Array, source: Source) -> Columns:
    return Columns(np.unique(source.schema.owners[inputs]).tolist())


def table_layer(source: Source, effort: str) -> tuple[Concat, Source]:
    """The layer, with a first guess at its penalties, and the source with what it is built from."""
    n_rows, n_inputs, is_high = source.data.n_to_fit, source.n_inputs, effort == "high"
    # Many outputs and many inputs need more neurons, and cost any other method more too.
    breadth = max(source.data.targets.coding.n_outputs - 1, 1) * max(n_inputs / 50, 1)
    room = min(min(breadth**0.25, 3) * (4 if is_high else 1), 7)
    size = room * math.sqrt(min(n_rows, _ROWS_AT_FULL_WIDTH))

    pace = THOROUGH if is_high else QUICK
    forest = grow_forest(source, int(12 * size), stops_early=True, pace=pace)
    metric = learn_metric(replace(source, forest=forest), 5 if is_high else 2)
    n_centres, n_boxes = 4.5 * size, forest.boxes.shape[1] if forest.boxes else 0
    # The width goes to whichever kind has done better so far.
    if metric.error < 0.85 * forest.error:
        n_centres, n_boxes = 2.8 * n_centres, n_boxes // 4
    elif metric.error > 1.1 * forest.error:
        n_centres *= 0.55
    affordable = max(_MOST_WEIGHTS / metric.transform.shape[-1], 32)
    n_centres = min(max(n_centres, 200), len(source.split.order), affordable)
    kernel = Kernel(int(n_centres), shape="matern", width=1.0, metric="learnt", penalty=0.003)

    n_relevant = np.count_nonzero(forest.relevance > 2e-3 * forest.relevance.max())
    relevant = np.argsort(-forest.relevance, kind="stable")[: max(n_relevant, 1)]
    n_links = int(100 * room)
    is_narrow = n_inputs <= max(min(n_rows / 8, n_links), 16)
    parts = [kernel, Identity() if is_narrow else _columns_of(relevant[:n_links], source)]
    is_number = np.array([each is None for each in source.schema.column_categories])
    graded = relevant[forest.is_graded[relevant] & is_number[source.schema.owners[relevant]]]
    if len(graded := graded[: int(8 * room)]):
        n_ramps = min(14, 2 + int(size) // 3) * len(graded)
        parts.append(Chain(_columns_of(graded, source), Ramps(n_ramps, penalty=5)))
    if n_boxes:
        parts.append(Boxes(n_boxes, penalty=8))
    return Concat(*parts), replace(source, forest=forest, metric=metric)
