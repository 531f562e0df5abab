"""A metric learnt from the target, as in a recursive feature machine (Radhakrishnan et al.)."""

from dataclasses import dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.linalg import centred_products, multiply, truncated_svd
from .._base.penalty import Penalty
from .._base.triangle import Triangle
from .._data.blocks import Block, dense_columns, dense_rows, mean_distance
from .._features import RadialNeurons
from ._forest import grow_forest
from ._source import MOST_DENSE_INPUTS, Metric, Source


class _Pilot:
    """A small network of Gaussian neurons, which judges a metric and suggests the next."""

    def __init__(self, source: Source) -> None:
        pool, judges = (
            source.split.pool[: rules.Metric.ROWS],
            source.split.held_out[: rules.Metric.JUDGING_ROWS],
        )
        rows = np.append(pool, judges if len(judges) else pool)
        self.block, self._count, self._threads = (
            source.rough_inputs(rows),
            len(pool),
            source.threads,
        )
        self._targets = source.data.condensed_targets(rows, rules.Metric.MOST_OUTPUTS)
        self._shares = source.data.shares_of(rows)
        squares = np.square(self._targets[len(pool) :]).sum(axis=1)
        self._variance = float(np.average(squares, weights=self._shares[len(pool) :])) or 1.0

    def fit(self, inputs: Block, transform: Array, width: float = 1.0) -> "_Fit":
        count, threads = self._count, self._threads
        stretch = transform
        if transform.ndim == 2:
            assert isinstance(inputs, np.ndarray)
            inputs, stretch = multiply(inputs, transform, threads), np.ones(transform.shape[1])
        size = mean_distance(inputs, stretch)
        centres = dense_rows(
            inputs, np.arange(min(rules.Metric.CENTRES, max(count // 2, 1)))
        ).astype(float)
        neurons = RadialNeurons(centres, stretch / (rules.Metric.WIDTH * width * size), "gaussian")
        hidden = neurons.outputs(inputs, np.float32, threads)
        shares, targets = self._shares[:count], self._targets[:count]
        square, cross, mean = centred_products(hidden[:count], targets, shares, threads)
        penalty = Penalty(
            np.full(len(centres), rules.Metric.JITTER), Triangle.of(hidden[: len(centres)])
        )
        best = np.inf, np.zeros(cross.shape)
        for alpha in rules.Metric.ALPHAS:
            if factor := penalty.factor(square, alpha, threads):
                coef = factor.solve(cross, threads)
                fitted = multiply(hidden[count:], coef, threads)
                offset = mean[len(coef) :] - multiply(mean[None, : len(coef)], coef, threads)
                squares = np.square(self._targets[count:] - fitted - offset).sum(axis=1)
                error = float(np.average(squares, weights=self._shares[count:])) / self._variance
                best = min(best, (error, coef), key=lambda each: each[0])
        some = slice(max(count - rules.Metric.GRADIENT_ROWS, 0), count)
        return _Fit(
            Metric(transform / size, best[0], width), inputs, some, hidden[some], neurons, best[1]
        )


@dataclass(frozen=True)
class _Fit:
    metric: Metric
    inputs: Block  # (rows, directions): as the neurons see them.
    some: slice  # The rows to take gradients at.
    hidden: Array  # (some rows, neurons)
    neurons: RadialNeurons
    coef: Array  # (neurons, outputs)

    def next_transform(self, threads: int) -> Array | None:
        """A power of the mean outer product of the gradients. None if those are all zero."""
        centres, transform = self.neurons.centres, self.metric.transform
        rows = dense_rows(self.inputs, np.arange(self.some.start, self.some.stop))
        towards = (self.coef[:, :, None] * centres[:, None]).reshape(len(centres), -1)
        by_output = multiply(self.hidden, towards, threads).reshape(len(rows), -1, rows.shape[1])
        by_output -= multiply(self.hidden, self.coef, threads)[:, :, None] * rows[:, None]
        gradients = by_output.reshape(-1, rows.shape[1])
        if transform.ndim == 1:
            squares = np.einsum("ij,ij->j", gradients, gradients) * transform**4
            return (squares / squares.max()) ** 0.25 if squares.max() > 0 else None
        products = multiply(gradients.T, gradients, threads)
        products = multiply(multiply(transform, products, threads), transform.T, threads)
        if not products.trace() > 0:
            return None
        # Gradients are noisy, so their mix of inputs is trusted only in part.
        products += rules.Metric.SHRINKAGE * np.diag(products.diagonal())
        svd = truncated_svd(products / products.trace(), 1e-6)
        return np.asarray(svd.left * svd.values ** (rules.Metric.POWER / 2))


def learn_metric(source: Source, rounds: int | None = None) -> Metric:
    """Starts from all inputs alike or from those that trees find relevant, whichever fits better,
    and refines that for so many rounds, or more if the held-out error is falling fast."""
    pilot, n_inputs, rounds = _Pilot(source), source.n_inputs, rounds or rules.Metric.ROUNDS
    forest = source.forest or grow_forest(source, rules.Metric.RELEVANCE_BOXES, stops_early=True)
    relevance = forest.relevance
    starts = [(np.arange(n_inputs), np.ones(n_inputs))]
    if relevance.any() and n_inputs > 1:
        weights = (relevance / relevance.max() + rules.Metric.LEAST_RELEVANCE) ** (
            rules.Metric.POWER / 2
        )
        n_relevant = np.count_nonzero(relevance > rules.Metric.LEAST_RELEVANCE * relevance.max())
        count = n_inputs if n_inputs <= rules.Metric.FEW_INPUTS else n_relevant
        columns = np.argsort(-relevance, kind="stable")[
            : min(count, rules.Metric.MOST_PICKED_INPUTS)
        ]
        starts.append((columns, weights[columns]))
    fits = []
    for columns, weights in starts:
        mixes = len(columns) <= rules.Metric.MOST_MIXED_INPUTS
        inputs = dense_columns(pilot.block, columns) if mixes else pilot.block
        fits.append((pilot.fit(inputs, np.diag(weights) if mixes else weights), columns, inputs))
    best, columns, inputs = min(fits, key=lambda each: each[0].metric.error)
    most_rounds = rules.Metric.MOST_ROUNDS if 1 < len(columns) <= MOST_DENSE_INPUTS else 0
    for done in range(1, most_rounds + 1):
        if (transform := best.next_transform(source.threads)) is None:
            break
        if not (rival := pilot.fit(inputs, transform)).metric.error < best.metric.error:
            break
        best, is_slowing = rival, rival.metric.error > rules.Metric.CLEAR_GAIN * best.metric.error
        if done >= rounds and is_slowing:
            break
    transform = best.metric.transform
    if _n_dimensions(transform) < rules.Metric.FEW_DIMENSIONS:
        for width in rules.Metric.NARROW_WIDTHS:
            rival = pilot.fit(inputs, transform, width)
            if rival.metric.error < rules.Metric.CLEAR_GAIN * best.metric.error:
                best = rival
    if transform.ndim == 1:
        return best.metric
    assert isinstance(inputs, np.ndarray)
    transform = np.zeros((n_inputs, best.metric.transform.shape[1]))
    transform[columns] = best.metric.transform
    low, high, bounds = inputs.min(axis=0), inputs.max(axis=0), np.zeros((2, n_inputs))
    margin = rules.Metric.MARGIN * (high - low)
    bounds[:, columns] = low - margin, high + margin
    return replace(best.metric, transform=transform, bounds=bounds)


def _n_dimensions(transform: Array) -> float:
    """How many directions would spread the rows as much, if they counted alike."""
    squares = np.square(np.atleast_2d(transform)).sum(axis=0)
    return float(squares.sum() ** 2 / np.square(squares).sum())
