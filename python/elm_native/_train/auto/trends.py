"""Which inputs the target stops following at the ends of their range."""

import numpy as np

from ..._base import rules
from ..._base.arrays import Array
from ..._base.linalg import multiply
from ..._base.triangle import Triangle, cholesky
from ..._data.blocks import dense_columns
from ...layers._source import Source


def levelling_inputs(inputs: Array, source: Source) -> Array:
    """Those of the inputs whose effect clearly levels off at both ends, as around a threshold.

    A line through a step has a slope, which would be a false trend beyond the data.
    """
    rule, threads = rules.Trends, source.threads
    rows = source.split.pool[: rule.ROWS]
    X = dense_columns(source.inputs(rows), inputs)
    targets = source.data.condensed_targets(rows, rule.MOST_OUTPUTS)
    X = X - X.mean(axis=0)
    X /= np.maximum(np.abs(X).max(axis=0), 1e-300)
    factor = cholesky(Triangle.of(multiply(X.T, X, threads)), 1e-6, threads)
    if factor is None:
        return inputs[:0]
    slopes = factor.solve(multiply(X.T, targets, threads), threads)
    residuals = targets - multiply(X, slopes, threads)
    sizes = np.maximum(np.hypot.reduce(slopes, axis=1), 1e-300)
    along = multiply(residuals, (slopes / sizes[:, None]).T, threads)
    order, count, levels_off = np.argsort(X, axis=0), int(rule.OUTER_SHARE * len(rows)), []
    for ends in (order[:count], order[-count:]):
        x, y = (np.take_along_axis(each, ends, 0) for each in (X, along))
        x, y = x - x.mean(axis=0), y - y.mean(axis=0)
        squares = np.maximum(np.square(x).sum(axis=0), 1e-300)
        change = (x * y).sum(axis=0) / squares
        errors = np.sqrt(np.square(y - change * x).mean(axis=0)) / np.sqrt(squares)
        least_fall = np.maximum(rule.LEVELLING * sizes, rule.LEVELLING_EVIDENCE * errors)
        levels_off.append(change < -least_fall)
    return np.asarray(inputs[np.all(levels_off, axis=0)])
