"""Learning the input scaling."""

import numpy as np

from .._base.arrays import Array, spans
from .scaling import FACTOR, FILL, SHIFT, WARP_FACTOR, WARP_SHIFT, Scaling, linear_table
from .split import RowSplit
from .summary import ColumnSummary, summarise_columns
from .training_set import TrainingSet

SCALES = ("auto", "standard", "minmax", None)

_FEWEST_PIXELS = 32
_MOST_NONZERO_SHARE = 0.25
_MOST_INSPECTED_COLUMNS = 4096
_SAMPLE_ROWS = 2048
_QUANTILES = 256
# A warp must make a column this much likelier as a normal sample, in nats a value.
_WORTHWHILE_WARP = 0.1
_FEWEST_WARPED_VALUES = 5
_OUTLIER_RANGES = 100
# A column that is nearly always the same is scaled by at least this share of its range.
_LEAST_SHARE_OF_RANGE = 0.25


def learn_scalings(
    method: str | None,
    impute: bool,
    data: TrainingSet,
    split: RowSplit,
    threads: int,
    *,
    rivals: bool,
    images: bool,
) -> list[Scaling]:
    """The scaling to use, then others that a search may prefer if `rivals` are wanted."""
    n_inputs = data.rows.shape[1]
    if method is None and not impute:
        return [Scaling("none", linear_table(np.zeros(n_inputs), 1))]
    summary = summarise_columns(data.rows, data.weights, threads)
    if method is None:
        tables = {"none": linear_table(np.zeros(n_inputs), 1)}
    elif method == "minmax":
        tables = {method: _table(summary.low, summary.high - summary.low, summary)}
    elif method == "standard":
        tables = {method: _table(summary.mean, summary.deviation, summary)}
    elif images:
        low, span = summary.low.min(), summary.high.max() - summary.low.min()
        tables = {"pixels": linear_table(np.full(n_inputs, low), 1 / span if span > 1e-300 else 1)}
    elif _share_a_unit(summary):
        largest = summary.deviation.max()
        common = largest * np.sqrt(np.mean((summary.deviation / largest) ** 2))
        # Zeros that stay zeros cost the layer nothing.
        shift = np.where(summary.varies & _is_mostly_zero(summary), 0, summary.mean)
        tables = {"common": linear_table(shift, 1 / common)}
        if rivals:
            tables |= _tables_by_column(summary, data, split)
    else:
        tables = _tables_by_column(summary, data, split)
    for table in tables.values():
        fill = np.where(np.isnan(table[FILL]), summary.mean, table[FILL])
        table[FILL] = fill if impute else np.nan
    return [Scaling(name, table) for name, table in tables.items()]


def _table(shift: Array, spread: Array, summary: ColumnSummary, constant: float = 1) -> Array:
    factor = np.divide(1, spread, out=np.full(len(spread), float(constant)), where=summary.varies)
    return linear_table(shift, factor)


def _share_a_unit(summary: ColumnSummary) -> bool:
    """Pixels and the like: many columns that start at one floor and reach for one ceiling."""
    low, high = summary.low[summary.varies], summary.high[summary.varies]
    if len(low) < _FEWEST_PIXELS:
        return False
    tolerance = 0.1 * high.max() - 0.1 * low.min()
    at_floor, at_ceiling = low <= low.min() + tolerance, high >= high.max() - tolerance
    mean, deviation = summary.mean[summary.varies], summary.deviation[summary.varies]
    graded = _two_valuedness(low, high, mean, deviation) < 0.99
    fill = (mean - low) / (high - low)
    # Where a code such as -999 sets the range, every mean lies at one end of it.
    well_filled = (fill > 0.1) & (fill < 0.9)
    # A pixel that stays dim is nearly always dark. A small column that is well filled is no pixel.
    in_another_unit = well_filled & (high - low < 2 * tolerance)
    alike = at_floor.mean() >= 0.9 and (at_ceiling & graded).mean() >= 0.5
    return bool(alike and well_filled.mean() >= 0.15 and not in_another_unit.any())


def _is_mostly_zero(summary: ColumnSummary) -> bool:
    """A column's squared mean over its mean square is about the share of it that is not zero."""
    sizes = np.hypot(summary.mean, summary.deviation)
    shares = np.divide(summary.mean, sizes, out=np.zeros(len(sizes)), where=sizes > 0) ** 2
    return bool(summary.low[summary.varies].min() == 0 and shares.mean() < _MOST_NONZERO_SHARE)


def _two_valuedness(low: Array, high: Array, mean: Array, deviation: Array) -> Array:
    """The deviation over the largest that the mean and range allow, which two values reach."""
    largest = np.sqrt(np.abs(high - mean)) * np.sqrt(np.abs(mean - low))
    return np.asarray(np.divide(deviation, largest, out=np.ones(len(mean)), where=largest > 0))


def _tables_by_column(
    summary: ColumnSummary, data: TrainingSet, split: RowSplit
) -> dict[str, Array]:
    span = summary.high - summary.low
    two_valued = (
        _two_valuedness(summary.low, summary.high, summary.mean, summary.deviation) > 1 - 1e-6
    )
    spread = np.where(two_valued, span / 2, summary.deviation)
    varying = np.flatnonzero(summary.varies)
    warps = {}
    if data.rows.shape[1] > _MOST_INSPECTED_COLUMNS:
        # Too many to look at one by one: those that are mostly at their minimum are counts.
        few_values = summary.mean - summary.low < 0.3 * summary.deviation
    else:
        quantiles = _quantiles(data, split, varying, summary.mean)
        few_values = np.zeros(len(span), bool)
        few_values[varying] = (np.diff(quantiles) > 0).sum(axis=1) + 1 < _FEWEST_WARPED_VALUES
        for column, values in zip(varying, quantiles, strict=True):
            has_outliers = 0 < _OUTLIER_RANGES * (values[-1] - values[0]) < span[column]
            if (has_outliers or not few_values[column]) and (
                warp := _best_warp(values, summary.deviation[column])
            ):
                warps[column] = warp
    spread = np.where(few_values, np.maximum(spread, _LEAST_SHARE_OF_RANGE * span), spread)
    # Nothing was learnt about a constant column, so a new value in it must change nothing.
    plain = _table(summary.mean, spread, summary, constant=0)
    if not warps:
        return {"by column": plain}
    warped = plain.copy()
    for column, warp in warps.items():
        warped[[SHIFT, FACTOR, WARP_SHIFT, WARP_FACTOR, FILL], column] = warp
    return {f"by column, {len(warps)} with compressed tails": warped, "by column": plain}


def _quantiles(data: TrainingSet, split: RowSplit, columns: Array, fill: Array) -> Array:
    """Evenly spaced weighted quantiles of a sample: a row of them for each column."""
    chosen = split.order[:_SAMPLE_ROWS]
    sample = np.empty((len(columns), len(chosen)))
    for span in spans(len(chosen), 256):
        block = data.rows.block(chosen[span])[:, columns]
        sample[:, span] = (block.toarray() if data.rows.is_sparse else block).T
    weights = data.weights_of(chosen)
    weights = np.ones(len(chosen)) if weights is None else weights
    # Off the middle of each step, so that rounding cannot decide between two rows.
    levels = (np.arange(_QUANTILES) + 0.5 + 1e-6) / _QUANTILES
    quantiles = np.empty((len(columns), _QUANTILES))
    for values, out, column in zip(sample, quantiles, columns, strict=True):
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        if len(order) == 0:
            out[:] = fill[column]
            continue
        reach = np.cumsum(weights[order])
        out[:] = values[order[np.searchsorted(reach, levels * reach[-1])]]
    return quantiles


def _best_warp(quantiles: Array, deviation: float) -> tuple[float, ...] | None:
    """The table entries of the `asinh((x - a) / b)` that makes a column most nearly normal.

    An origin in the middle tames outliers and heavy tails. One at an end acts as a logarithm.
    `deviation` is that of the whole column, so it shows outliers that the sample missed.
    """
    values = np.unique(quantiles)
    middle = np.median(values)
    typical = np.median(np.abs(values - middle))
    steps = np.array([0.1, 0.3, 1, 3])
    origins = np.repeat([middle, values[0], values[-1]], [2, 4, 4])
    units = np.concatenate(
        [typical * steps[2:], (middle - values[0]) * steps, (values[-1] - middle) * steps]
    )
    z = (quantiles - origins[:, None]) / units[:, None]
    warped = np.arcsinh(z)
    spread = warped.std(axis=1)
    gains = np.log(deviation / units / spread) - np.log(np.hypot(1, z)).mean(axis=1)
    best = int(np.argmax(gains))
    if gains[best] < _WORTHWHILE_WARP:
        return None
    return (
        origins[best],
        1 / units[best],
        warped[best].mean(),
        1 / spread[best],
        float(np.median(quantiles)),
    )
