"""How well probabilities rank the rows of each class, and whether they mean what they say."""

from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.labels import short_name

FIGURES = ("roc_auc", "average_precision")
_MOST_PROBABILITIES = 2**22
_MOST_CURVES, _CURVE_POINTS, _BINS = 10, 2000, 10


class Ranking:
    """Each class against the rest. Of a very large table it keeps a random share of the rows."""

    def __init__(self, n_rows: int, n_classes: int) -> None:
        self._share = _MOST_PROBABILITIES / (n_rows * n_classes)
        self._rng = np.random.default_rng(0)
        self._probabilities: list[Array] = []
        self._truth: list[Array] = []

    def add(self, probabilities: Array, truth: Array) -> None:
        """Takes the (rows, classes) probabilities, and whether each row is of each class."""
        kept = self._rng.random(len(truth)) < self._share
        self._probabilities.append(probabilities[kept])
        self._truth.append(truth[kept])

    def notes(self) -> list[str]:
        count = sum(map(len, self._truth))
        return [f"ROC AUC and average precision are from a sample of {count} rows"] * (
            self._share < 1
        )

    def _of(self, at: int) -> tuple[Array, Array]:
        """The rows' probabilities of a class in falling order, and whether they are of it."""
        given = np.concatenate([each[:, at] for each in self._probabilities])
        order = np.argsort(-given)
        return given[order], np.concatenate([each[:, at] for each in self._truth])[order]

    def _counts(self, at: int) -> tuple[Array, Array]:
        """The counts of true and of false positives as the threshold falls past each distinct
        probability. Both are (thresholds + 1,), and start at zero."""
        given, truth = self._of(at)
        ends = np.flatnonzero(np.diff(given, append=-1))
        hits = truth.cumsum()[ends]
        return np.append(0, hits), np.append(0, ends + 1 - hits)

    def figures(self, at: int) -> dict[str, float]:
        """The figures of one class. They are NaN unless some rows are of the class and some not."""
        hits, alarms = self._counts(at)
        if not (hits[-1] and alarms[-1]):
            return dict.fromkeys(FIGURES, np.nan)
        area = (np.diff(alarms) * (hits[1:] + hits[:-1]) / 2).sum() / hits[-1] / alarms[-1]
        precision = (np.diff(hits) * hits[1:] / (hits + alarms)[1:]).sum() / hits[-1]
        return dict(zip(FIGURES, (float(area), float(precision)), strict=True))

    def draw(self, roc: Any, calibration: Any, names: dict[int, object]) -> None:
        """A curve on each of the axes for these classes, or for the rarest of very many."""
        counts = np.sum([each.sum(axis=0) for each in self._truth], axis=0)
        shown = sorted((at for at in names if counts[at]), key=counts.__getitem__)[:_MOST_CURVES]
        for at in sorted(shown):
            hits, alarms = self._counts(at)
            some = np.linspace(0, len(hits) - 1, min(len(hits), _CURVE_POINTS)).astype(int)
            label = f"{short_name(names[at])}: {self.figures(at)['roc_auc']:.3f}"
            roc.plot(alarms[some] / max(alarms[-1], 1), hits[some] / hits[-1], label=label)
            given, truth = self._of(at)
            _, bins = np.unique(
                np.minimum(given * _BINS, _BINS - 1).astype(int), return_inverse=True
            )
            means = (np.bincount(bins, each) / np.bincount(bins) for each in (given, truth))
            calibration.plot(*means, marker=".")
        for axes in (roc, calibration):
            axes.plot([0, 1], [0, 1], color="grey", linewidth=0.8)
        roc.set(xlabel="false positive rate", ylabel="true positive rate", title="ROC")
        calibration.set(xlabel="probability given", ylabel="share of rows", title="calibration")
        if shown:
            roc.legend(title="area", loc="lower right")
