"""`hidden="auto"`: a greedy search over small trial fits, judged by leave-one-out error."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._base.arrays import Array
from ..._base.linalg import multiply
from ..._base.progress import Progress
from ..._data.blocks import Block, moments
from ..._data.training_set import TrainingSet
from ..._features import DenseNeurons, Features, Neurons, Rescaled, SideBySide
from ..._readout.precision import Policy
from ..._readout.solve import RidgePath, solve
from ..._readout.sources import RowsProblem
from ...layers._base import Size
from ...layers._source import Source
from .mixture import Mixture

_MOST_NEURONS = 4000
_FEWEST_NEURONS = 500
_MOST_WEIGHTS = 2.5e7
# The multiply-adds of H'H that a table may cost; data with many inputs gets up to four times that.
_BUDGET = 7.5e10
_IMAGE_ALLOWANCE = 6
# Up to this many rows, each is a centre and the radial neurons are whitened.
_MOST_KERNEL_ROWS = 1200
_TRIAL_ROWS, _TRIAL_NEURONS = 3000, 500
_PILOT_NEURONS, _GRADIENT_ROWS, _GRADIENT_OUTPUTS = 300, 256, 8
_USUAL_TRIALS = 12


@dataclass(frozen=True)
class Choice:
    layer: Mixture
    source: Source
    alpha_hint: float | None = None
    error: float = math.inf


class _Search:
    def __init__(self, source: Source, progress: Progress) -> None:
        self._data = source.data.take(source.split.pool_first[:_TRIAL_ROWS])
        self._progress, self._n_trials = progress, 0

    def judge(self, layer: Mixture, source: Source, hint: float | None = None) -> Choice:
        path = _trial_fit(layer, source, self._data, hint)[1]
        self._n_trials += 1
        self._progress.reach(self._n_trials / _USUAL_TRIALS)
        return Choice(layer, source, path.relative_alpha, path.error)

    def improve(self, best: Choice, layer: Mixture, margin: float = 0.0) -> Choice:
        """The rival, if it lowers the error by more than the share `margin`."""
        rival = self.judge(layer, best.source, best.alpha_hint)
        return rival if rival.error < (1 - margin) * best.error else best


def _trial_fit(
    layer: Mixture, source: Source, data: TrainingSet, hint: float | None
) -> tuple[Features, RidgePath]:
    features = source.features(layer._build(source), "float64")
    problem = RowsProblem(data, features, True, source.threads, np.arange(data.n_rows))
    return features, solve(problem, Policy("cholesky"), hint)


def choose_layer(sources: list[Source], progress: Progress) -> Choice:
    """`sources` differ in their scaling, which is chosen too."""
    source = sources[0]
    n_rows = len(source.split.order)
    widest = affordable_width(source.data.n_to_fit, source.n_inputs)
    # Unusable values are reported here, by their row in X and not in a sample of it.
    source.inputs(source.split.pool_first[:_TRIAL_ROWS])
    search = _Search(source, progress)
    whiten = n_rows <= min(_MOST_KERNEL_ROWS, widest)
    width = min(_TRIAL_NEURONS, widest)
    n_radial = min(n_rows, width)

    pilot = Mixture("relu", min(_PILOT_NEURONS, widest), min(_PILOT_NEURONS, widest) // 2)
    if len(sources) > 1:
        source = min((search.judge(pilot, each) for each in sources), key=lambda c: c.error).source
    relevance = None
    if source.n_inputs > 1 and n_rows >= 40:
        for _ in range(2):
            relevance = _relevance(replace(pilot, relevance=relevance), source)
    mild = None if relevance is None else _softened(relevance)

    best = search.judge(Mixture("gaussian", n_radial, relevance=mild, whiten=whiten), source)
    best = _best_reach(best, search, will_grow=n_rows > _TRIAL_ROWS)
    best = search.improve(best, replace(best.layer, kind="laplacian", reach=2.0))
    best = search.improve(best, Mixture("relu", width, relevance=mild), 0.01)
    if relevance is not None:
        # Relevance was learnt from most of these rows, so it has to win by more than its flattery.
        flattery = min(0.02 + 0.25 * source.n_inputs / n_rows, 0.3)
        before = best
        best = search.improve(best, replace(best.layer, relevance=relevance), flattery)
        if best is before:
            best = search.improve(best, replace(best.layer, relevance=None), -flattery)
    best = search.improve(best, replace(best.layer, n_steps=width // 2), 0.01)
    # The trace grows with the rows, and the best alpha hardly does.
    hint = best.alpha_hint and best.alpha_hint * min(_TRIAL_ROWS / source.data.n_rows, 1)
    return replace(best, layer=_full_size(best, search, n_rows, widest), alpha_hint=hint)


def _best_reach(start: Choice, search: _Search, will_grow: bool) -> Choice:
    def scaled(best: Choice, factor: float, margin: float) -> Choice:
        return search.improve(best, replace(best.layer, reach=best.layer.reach * factor), margin)

    best = start
    for factor in (2.0, 0.5):
        for _ in range(3):
            before, best = best, scaled(best, factor, 0.005)
            if best is before:
                break
        if best is not start:
            break
    # More centres than the trial has favour narrower neurons, which are better conditioned too.
    return scaled(best, 0.7, -0.03 if will_grow else 0.005)


def largest_size(n_inputs: int) -> Size:
    width = max(int(min(_MOST_NEURONS, _MOST_WEIGHTS / n_inputs)), 32)
    return Size(width, width * n_inputs)


def affordable_width(n_rows: int, n_inputs: int, *, images: bool = False) -> int:
    """The most neurons that time and memory allow. Filters take next to no memory."""
    allowance = _IMAGE_ALLOWANCE if images else math.sqrt(min(max(n_inputs / 50, 1), 16))
    affordable = math.sqrt(2 * _BUDGET * allowance / n_rows)
    most = _MOST_NEURONS if images else largest_size(n_inputs).width
    return min(int(max(affordable, _FEWEST_NEURONS)), most)


def _full_size(best: Choice, search: _Search, n_rows: int, widest: int) -> Mixture:
    layer = best.layer
    if layer.whiten:
        return replace(layer, n_main=n_rows)
    quarter = replace(layer, n_main=max(layer.n_main // 4, 1), n_steps=layer.n_steps // 4)
    saturated = search.improve(best, quarter, -0.005) is not best
    if saturated and best.source.data.n_rows <= 4 * _TRIAL_ROWS:
        return layer
    useful = max(30 * math.sqrt(best.source.data.n_rows), layer.n_main + layer.n_steps)
    growth = min(widest, useful) / (layer.n_main + layer.n_steps)
    n_main = int(layer.n_main * growth)
    if layer.kind != "relu":
        n_main = min(n_main, len(best.source.split.pool))
    return replace(layer, n_main=n_main, n_steps=int(layer.n_steps * growth))


def _softened(relevance: Array) -> Array:
    roots = np.sqrt(relevance)
    return np.asarray(roots / roots.mean())


def _slopes(neurons: Neurons, inputs: Block, threads: int) -> tuple[Array, Array]:
    """For the neurons of a pilot: each one's derivative at each row, and their weights."""
    if isinstance(neurons, SideBySide):
        slopes, weights = zip(
            *(_slopes(part, inputs, threads) for part in neurons.parts), strict=True
        )
        return np.hstack(slopes), np.hstack(weights)
    if isinstance(neurons, Rescaled):
        inner, weight = _slopes(neurons.neurons, inputs, threads)
        return neurons.factor * inner, weight
    assert isinstance(neurons, DenseNeurons)
    outputs = neurons.outputs(inputs, np.float64, threads)
    return np.sign(outputs) if neurons.activation == "relu" else 1 - outputs**2, neurons.weights


def _relevance(pilot: Mixture, source: Source) -> Array:
    """Each input's variance times the mean square of a pilot fit's gradient along it.

    The held-out rows take no part.
    """
    threads, rows = source.threads, source.split.pool[:_TRIAL_ROWS]
    data = source.data.take(rows)
    features, path = _trial_fit(pilot, source, data, None)
    coef = path.best.coefficients()[0]
    if data.targets.coding.task == "regression":
        coef = coef / np.maximum(np.abs(coef).max(axis=0), 1e-300)
    if coef.shape[1] > _GRADIENT_OUTPUTS:
        mix = source.seed.stream("outputs").standard_normal((coef.shape[1], _GRADIENT_OUTPUTS))
        coef = multiply(coef, mix, threads)
    slopes, weights = _slopes(features.neurons, source.inputs(rows[:_GRADIENT_ROWS]), threads)
    squares = np.zeros(source.n_inputs)
    for output in coef.T:
        squares += np.square(multiply(weights, (slopes * output).T, threads)).sum(axis=1)
    squares *= moments(source.inputs(rows), None, threads)[1]
    return squares / squares.mean() + 1e-6 if squares.any() else np.ones(source.n_inputs)
