"""How well a regression predicts."""

from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.labels import short_name
from .._base.plots import GREY, styled
from .._model.metrics import least_mean, poisson_deviances
from .decisions import Decision
from .output import table_of
from .ranking import binned

_PLOTTED_POINTS, _KEPT_VALUES = 5000, 2**21


class Quantities:
    """The deviance and the plots of a very large table are from evenly spaced rows."""

    def __init__(self, decision: Decision, names: list[str], n_rows: int) -> None:
        self._model, self._names = decision.model, names
        self._step = -(-n_rows * len(names) // _KEPT_VALUES)
        self._sums = np.zeros((7, len(names)))
        self._origin: Array | None = None
        self._kept: list[Array] = []

    def add(self, X: Any, y: Array, weights: Array | None, threads: int | None) -> None:
        true = y.reshape(len(y), -1)
        predicted = self._model.predict(X, n_threads=threads).reshape(true.shape)
        lower, upper = (
            each.reshape(true.shape) for each in self._model.predict_interval(X, n_threads=threads)
        )
        self._origin = true[0] if self._origin is None else self._origin
        residual, moved, ones = true - predicted, true - self._origin, np.ones(true.shape)
        weights = ones if weights is None else ones * weights[:, None]
        is_covered = (lower <= true) & (true <= upper)
        terms = residual**2, np.abs(residual), moved, moved**2, is_covered, predicted, ones
        self._sums += np.sum(np.array(terms) * weights, axis=1)
        self._kept.append(np.array([true, predicted, weights])[:, :: self._step])

    def _deviances(self) -> dict[str, Array]:
        true, predicted, weights = np.concatenate(self._kept, axis=1)
        if self._model.report.loss != "poisson" or true.min() < 0:
            return {}
        means = {"deviance": predicted, "baseline_deviance": np.average(true, 0, weights)}
        return {
            name: np.average(poisson_deviances(true, each, least_mean(true)), 0, weights)
            for name, each in means.items()
        }

    def results(self, notes: list[str]) -> tuple[dict[str, float], dict[str, Any], list[str]]:
        if not self._sums[-1].all():
            raise ValueError("The column of --weight is zero in every row.")
        squared, absolute, mean, squares, covered, predicted = self._sums[:-1] / self._sums[-1]
        variance = np.maximum(squares - mean**2, 0)
        figures = self._deviances() | {
            "rmse": np.sqrt(squared),
            "mae": absolute,
            "r2": 1 - squared / np.where(variance > 0, variance, np.nan),
            "interval_coverage": covered,
            "baseline_rmse": np.sqrt(variance),
            "mean_target": mean + self._origin,
            "mean_prediction": predicted,
        }
        by_target = [
            {"target": name} | {key: each[at] for key, each in figures.items()}
            for at, name in enumerate(self._names)
        ]
        lines = ["", *table_of(by_target)] if len(by_target) > 1 else []
        return {key: each.mean() for key, each in figures.items()}, {"by_target": by_target}, lines

    def draw(self, figure: Any) -> None:
        figure.set_size_inches(11, 4.5)
        points, calibration = map(styled, figure.subplots(1, 2))
        true, predicted, weights = np.concatenate(self._kept, axis=1)
        some = slice(None, None, -(-len(true) // _PLOTTED_POINTS))
        for at, name in enumerate(self._names):
            means = binned(predicted[:, at], true[:, at], weights[:, at])
            (line,) = calibration.plot(*means, marker="o", label=short_name(name))
            points.scatter(
                predicted[some, at], true[some, at], 8, line.get_color(), alpha=0.4, linewidth=0
            )
        for axes in (points, calibration):
            axes.axline((predicted.mean(),) * 2, slope=1, color=GREY, linewidth=0.8)
        points.set(xlabel="predicted", ylabel="true", title="rows")
        calibration.set(xlabel="mean prediction", ylabel="mean target", title="calibration")
        calibration.legend(frameon=False)
