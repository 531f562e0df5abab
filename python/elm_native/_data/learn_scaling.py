"""Learning the input scaling."""

import numpy as np

from .._base import rules
from .._base.arrays import Array, spans
from .._base.kernels import native
from .._base.linalg import multiply
from .._base.triangle import Triangle, cholesky
from .rows import WithOwnMeans
from .scaling import FACTOR, FILL, SHIFT, WARP_FACTOR, WARP_SHIFT, Scaling, linear_table
from .schema import Schema
from .split import RowSplit
from .summary import ColumnSummary, summarise_columns
from .training_set import TrainingSet

SCALES = ("auto", "standard", "minmax", None)


def learn_scaling(
    method: str | None,
    impute: bool,
    data: TrainingSet,
    split: RowSplit,
    threads: int,
    *,
    straighten: bool,
    schema: Schema,
    summary: ColumnSummary | None = None,
) -> Scaling:
    """With `straighten`, a column that the target follows linearly keeps its tails. `summary` is
    that of these rows, if it is known."""
    n_inputs = data.rows.shape[1]
    name, table = method or "none", linear_table(np.zeros(n_inputs), 1)
    if method is None and not impute:
        return Scaling(name, table)
    summary = summary or summarise_columns(data.rows, data.weights, threads)
    if method == "minmax":
        table = _table(summary.low, summary.high - summary.low, summary)
    elif method == "standard":
        table = _table(summary.mean, summary.deviation, summary)
    elif method == "auto" and schema.series:
        name, table = "by channel", _by_channel(summary, schema.n_channels, data, split)
    elif method == "auto" and schema.image is not None:
        low, span = summary.low.min(), summary.high.max() - summary.low.min()
        name, table = (
            "pixels",
            linear_table(np.full(n_inputs, low), 1 / span if span > 1e-300 else 1),
        )
    elif method == "auto" and _share_a_unit(summary):
        largest = summary.deviation.max()
        common = largest * np.sqrt(np.mean((summary.deviation / largest) ** 2))
        # Zeros that stay zeros cost the layer nothing.
        shift = np.where(summary.varies & _is_mostly_zero(summary), 0, summary.mean)
        name, table = "common", linear_table(shift, 1 / common)
    elif method == "auto":
        name, table = _by_column(summary, data, split, straighten, threads)
    if schema.columns:
        table[:, schema.code_inputs] = linear_table(np.zeros(len(schema.code_inputs)), 1)
    fill = np.where(np.isnan(table[FILL]), summary.mean, table[FILL])
    table[FILL] = fill if impute else np.nan
    return Scaling(name, table)


def _table(shift: Array, spread: Array, summary: ColumnSummary, constant: float = 1) -> Array:
    factor = np.divide(1, spread, out=np.full(len(spread), float(constant)), where=summary.varies)
    return linear_table(shift, factor)


def _by_channel(
    summary: ColumnSummary, n_channels: int, data: TrainingSet, split: RowSplit
) -> Array:
    """One mean and one deviation for all the times of a channel, which keeps a series' shape.

    Where a few wild values make up that deviation, the usual series set both, and the tails are
    compressed.
    """
    means, deviations = (each.reshape(n_channels, -1) for each in (summary.mean, summary.deviation))
    mean, length = means.mean(axis=1), means.shape[1]
    spread = np.hypot.reduce(np.hypot(means - mean[:, None], deviations), axis=1) / np.sqrt(length)
    varies = spread > np.maximum(8 * np.spacing(np.abs(mean)), 1e-300)
    factor = np.divide(1, spread, out=np.zeros(n_channels), where=varies)
    table = linear_table(mean, factor)
    block = data.rows.block(split.order[: rules.Scaling.SAMPLE_SERIES])
    if not data.rows.is_sparse:
        sample = block.reshape(-1, n_channels, length)
        counts = np.maximum(np.count_nonzero(~np.isnan(sample), axis=2), 1)
        centre = np.median(np.nansum(sample, axis=2, dtype=np.float64) / counts, axis=0)
        sizes = np.sort(np.nan_to_num(np.abs(sample - centre[:, None])).max(axis=2), axis=0)
        reach = sizes[3 * (len(sizes) - 1) // 4]
        for at in np.flatnonzero((reach > 1e-300) & (spread > rules.Scaling.WILD_SPREAD * reach)):
            table[[SHIFT, FACTOR, WARP_FACTOR, FILL], at] = (
                centre[at],
                0.5 / reach[at],
                5,
                centre[at],
            )
    return table.repeat(length, axis=1)


def _share_a_unit(summary: ColumnSummary) -> bool:
    """Pixels and the like: many columns that start at one floor and reach for one ceiling."""
    low, high = summary.low[summary.varies], summary.high[summary.varies]
    if len(low) < rules.Scaling.FEWEST_PIXELS:
        return False
    rule = rules.Scaling
    tolerance = rule.NEAR_END * high.max() - rule.NEAR_END * low.min()
    at_floor, at_ceiling = low <= low.min() + tolerance, high >= high.max() - tolerance
    mean, deviation = summary.mean[summary.varies], summary.deviation[summary.varies]
    graded = _two_valuedness(low, high, mean, deviation) < 0.99
    fill = (mean - low) / (high - low)
    # Where a code such as -999 sets the range, every mean lies at one end of it.
    well_filled = (fill > rule.NEAR_END) & (fill < 1 - rule.NEAR_END)
    # A pixel that stays dim is nearly always dark. A small column that is well filled is no pixel.
    in_another_unit = well_filled & (high - low < 2 * tolerance)
    alike = at_floor.mean() >= rule.AT_FLOOR and (at_ceiling & graded).mean() >= rule.AT_CEILING
    return bool(alike and well_filled.mean() >= rule.WELL_FILLED and not in_another_unit.any())


def _is_mostly_zero(summary: ColumnSummary) -> bool:
    """A column's squared mean over its mean square is about the share of it that is not zero."""
    sizes = np.hypot(summary.mean, summary.deviation)
    shares = np.divide(summary.mean, sizes, out=np.zeros(len(sizes)), where=sizes > 0) ** 2
    return bool(
        summary.low[summary.varies].min() == 0 and shares.mean() < rules.Scaling.MOST_NONZERO_SHARE
    )


def _two_valuedness(low: Array, high: Array, mean: Array, deviation: Array) -> Array:
    """The deviation over the largest that the mean and range allow, which two values reach."""
    largest = np.sqrt(np.abs(high - mean)) * np.sqrt(np.abs(mean - low))
    return np.asarray(np.divide(deviation, largest, out=np.ones(len(mean)), where=largest > 0))


def _by_column(
    summary: ColumnSummary, data: TrainingSet, split: RowSplit, straighten: bool, threads: int
) -> tuple[str, Array]:
    span = summary.high - summary.low
    two_valued = (
        _two_valuedness(summary.low, summary.high, summary.mean, summary.deviation) > 1 - 1e-6
    )
    spread = np.where(two_valued, span / 2, summary.deviation)
    varying = np.flatnonzero(summary.varies)
    columns, warps = np.empty(0, int), np.empty((5, 0))
    # Target means differ a little from fold to fold. A warp would magnify that where they crowd.
    means = data.rows.inputs if isinstance(data.rows, WithOwnMeans) else columns
    if data.rows.shape[1] > rules.Scaling.MOST_INSPECTED_COLUMNS:
        # Too many to look at one by one: those that are mostly at their minimum are counts.
        few_values = summary.mean - summary.low < rules.Scaling.COUNT_MEAN * summary.deviation
    else:
        few_values = np.zeros(len(span), bool)
        quantiles = _quantiles(data, split, varying, summary.mean)
        few_values[varying] = (np.diff(quantiles) > 0).sum(
            axis=1
        ) + 1 < rules.Scaling.FEWEST_WARPED_VALUES
        ranges = quantiles[:, -1] - quantiles[:, 0]
        has_outliers = (ranges > 0) & (rules.Scaling.OUTLIER_RANGES * ranges < span[varying])
        tried = (has_outliers | ~few_values[varying]) & ~np.isin(varying, means)
        gains, warps = _best_warps(quantiles[tried], summary.deviation[varying[tried]])
        pays = gains >= rules.Scaling.WORTHWHILE_WARP
        columns, warps = varying[tried][pays], warps[:, pays]
    spread = np.where(
        few_values, np.maximum(spread, rules.Scaling.LEAST_SHARE_OF_RANGE * span), spread
    )
    # Nothing was learnt about a constant column, so a new value in it must change nothing.
    plain = _table(summary.mean, spread, summary, constant=0)
    warped = plain.copy()
    warped[:, columns] = warps
    if straighten and len(columns):
        columns = columns[~_act_linearly(columns, plain, warped, data, split, threads)]
        warped = np.where(np.isin(np.arange(len(span)), columns), warped, plain)
    return (
        f"by column, {len(columns)} with compressed tails" if len(columns) else "by column"
    ), warped


def _act_linearly(
    columns: Array, plain: Array, warped: Array, data: TrainingSet, split: RowSplit, threads: int
) -> Array:
    """For each column, whether a linear fit clearly prefers it as it is to its compressed form."""
    rows, count = split.pool[: rules.Scaling.SAMPLE_ROWS], len(columns)
    inputs = (
        np.arange(plain.shape[1]) if plain.shape[1] <= rules.Scaling.MOST_LINEAR_INPUTS else columns
    )
    if count > rules.Scaling.MOST_LINEAR_INPUTS or len(rows) < 3 * (count + len(inputs)):
        return np.zeros(count, bool)
    table = np.hstack([plain[:, columns], warped[:, inputs]])
    table[FILL] = np.where(np.isnan(table[FILL]), table[SHIFT], table[FILL])
    block = data.rows.block(rows)[:, np.append(columns, inputs)]
    both = np.empty(block.shape)
    native.scale_rows(
        block.toarray() if data.rows.is_sparse else block, table.copy("C"), both, threads
    )
    both -= both.mean(axis=0)
    both /= np.maximum(np.sqrt(np.einsum("ij,ij->j", both, both)), 1e-300)
    factor = cholesky(
        Triangle.of(multiply(both.T, both, threads)), np.full(both.shape[1], 1e-4), threads
    )
    if factor is None:
        return np.zeros(count, bool)
    targets = data.condensed_targets(rows, 8)
    coef = factor.solve(multiply(both.T, targets, threads), threads)
    variance = np.square(targets - multiply(both, coef, threads)).sum(axis=1).mean()
    # What the squared error would rise by without each one.
    worth = np.square(coef).sum(axis=1) / factor.inverse_diagonal(np.arange(len(coef)), threads)
    rival = worth[count + np.searchsorted(inputs, columns)]
    least = rules.Scaling.STRAIGHT_RATIO * rival + rules.Scaling.STRAIGHT_EVIDENCE * variance
    return np.asarray(worth[:count] > least)


def _quantiles(data: TrainingSet, split: RowSplit, columns: Array, fill: Array) -> Array:
    """Evenly spaced weighted quantiles of a sample: a row of them for each column."""
    chosen = split.order[: rules.Scaling.SAMPLE_ROWS]
    sample = np.empty((len(columns), len(chosen)))
    for span in spans(len(chosen), 256):
        block = data.rows.block(chosen[span])[:, columns]
        sample[:, span] = (block.toarray() if data.rows.is_sparse else block).T
    weights, counts = data.weights_of(chosen), np.count_nonzero(~np.isnan(sample), axis=1)
    # Off the middle of each step, so that rounding cannot decide between two rows.
    levels = (np.arange(rules.Scaling.QUANTILES) + 0.5 + 1e-6) / rules.Scaling.QUANTILES
    places = np.maximum(np.ceil(levels * counts[:, None]).astype(int) - 1, 0)
    if weights is not None:
        reaches = np.cumsum(weights[np.argsort(sample)], axis=1)
        for out, reach, count in zip(places, reaches, counts.tolist(), strict=True):
            out[:] = np.searchsorted(reach, levels * reach[max(count - 1, 0)])
    sample.sort()
    return np.where(counts[:, None] > 0, np.take_along_axis(sample, places, 1), fill[columns, None])


def _medians(values: Array, counts: Array) -> Array:
    """Of each row's `counts` smallest values."""
    middles = np.stack([(counts - 1) // 2, counts // 2], axis=1)
    return np.asarray(np.take_along_axis(np.sort(values), middles, 1).mean(axis=1, keepdims=True))


def _best_warps(quantiles: Array, deviations: Array) -> tuple[Array, Array]:
    """For each row of quantiles, the `asinh((x - a) / b)` that makes it most nearly normal: the
    (columns,) gains in log likelihood, and the (5, columns) table.

    An origin in the middle tames outliers and heavy tails. One at an end acts as a logarithm.
    `deviations` are those of whole columns, so they show outliers that the sample missed.
    """
    is_new = np.diff(quantiles, prepend=-np.inf) > 0
    distinct, counts = np.where(is_new, quantiles, np.inf), is_new.sum(axis=1)
    middle, low, high = _medians(distinct, counts), quantiles[:, :1], quantiles[:, -1:]
    typical, steps = _medians(np.abs(distinct - middle), counts), np.array([0.1, 0.3, 1, 3])
    origins = np.hstack([middle, low, high]).repeat([2, 4, 4], axis=1)
    units = np.hstack([typical * steps[2:], (middle - low) * steps, (high - middle) * steps])
    z = (quantiles[:, None] - origins[:, :, None]) / units[:, :, None]
    warped = np.arcsinh(z)
    spreads, sizes = warped.std(axis=2), np.abs(warped)
    # log(cosh(warped)), the logarithm of the slope's inverse, in a form that cannot overflow.
    flatness = (sizes + np.log1p(np.exp(-2 * sizes))).mean(axis=2) - np.log(2)
    gains = np.log(deviations[:, None] / units / spreads) - flatness
    best = np.arange(len(gains)), gains.argmax(axis=1)
    table = np.empty((5, len(gains)))
    table[SHIFT], table[FACTOR] = origins[best], 1 / units[best]
    table[WARP_SHIFT], table[WARP_FACTOR] = warped[best].mean(axis=1), 1 / spreads[best]
    half = quantiles.shape[1] // 2
    table[FILL] = quantiles[:, half - 1 : half + 1].mean(axis=1)
    return gains[best], table
