"""How well probabilities rank the rows of each class, and whether they mean what they say."""

from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.labels import readable, short_name
from .._base.plots import GREY, log_axis

FIGURES = ("roc_auc", "average_precision", "lift_in_top_tenth")
_MOST_PROBABILITIES = 2**22
_MOST_CURVES, _CURVE_POINTS, _BINS = 7, 2000, 10
_TOP_SHARE, _RARE, _TOP_QUANTILES = 0.1, 0.05, (0.95, 0.98, 0.99)


def binned(given: Array, true: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """The (bins,) means of (rows,) predictions and targets, between quantiles of the former."""
    weights = np.ones(len(given)) if weights is None else weights
    # Nearly all rows of a rare class lie in the top tenth, so that is cut again.
    is_rare = bool(true.dtype.kind == "b" and true.mean() < _RARE)
    edges = np.quantile(given, [*np.arange(1, _BINS) / _BINS, *_TOP_QUANTILES * is_rare])
    totals, *sums = (
        np.bincount(np.searchsorted(edges, given), weights * each) for each in (1, given, true)
    )
    return sums[0][totals > 0] / totals[totals > 0], sums[1][totals > 0] / totals[totals > 0]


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
        return [f"ROC AUC and average precision are from a sample of {count:,} rows"] * (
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
        flagged = hits + alarms
        lift = np.interp(_TOP_SHARE * flagged[-1], flagged, hits) / hits[-1] / _TOP_SHARE
        return dict(zip(FIGURES, map(float, (area, precision, lift)), strict=True))

    def suggested(self, at: int) -> dict[str, float] | None:
        """The threshold with the best F1 on these rows, in as few digits as keep its decisions."""
        (hits, alarms), levels = self._counts(at), np.unique(self._of(at)[0])[::-1]
        if not (hits[-1] and alarms[-1]):
            return None
        scores = 2 * hits / (hits + alarms + hits[-1])
        best = int(scores.argmax())
        high, low = levels[best - 1], np.append(levels, 0)[best]
        rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
        return {
            "threshold": next((each for each in rounded if low < each <= high), float(high)),
            "precision": hits[best] / (hits + alarms)[best],
            "recall": hits[best] / hits[-1],
            "f1": scores[best],
        }

    def calibration(self, at: int) -> list[dict[str, float]]:
        pairs = zip(*binned(*self._of(at)), strict=True)
        return [{"probability": given, "share": share} for given, share in pairs]

    def draw(self, panels: list[Any], names: dict[int, object]) -> None:
        """A curve on each of four axes for these classes, or for the rarest of very many."""
        roc, precision, lift, calibration = panels
        counts = np.sum([each.sum(axis=0) for each in self._truth], axis=0)
        shown = sorted((at for at in names if counts[at]), key=counts.__getitem__)[:_MOST_CURVES]
        least = 1.0
        for at in sorted(shown):
            hits, alarms = self._counts(at)
            # The points crowd at the top of the ranking, where a rare class lies.
            some = np.unique(np.geomspace(1, len(hits) - 1, _CURVE_POINTS).round().astype(int))
            hits, alarms, flagged = hits[some], alarms[some], (hits + alarms)[some]
            rate, figures = hits[-1] / flagged[-1], self.figures(at)
            labels = [f"{short_name(names[at])}: {readable(each, 3)}" for each in figures.values()]
            roc.plot(
                np.r_[0, alarms / max(alarms[-1], 1)], np.r_[0, hits / hits[-1]], label=labels[0]
            )
            precision.step(hits / hits[-1], hits / flagged, label=labels[1])
            is_many = flagged >= flagged[-1] / 100
            lift.plot(
                (100 * flagged / flagged[-1])[is_many],
                (hits / flagged / rate)[is_many],
                label=labels[2],
            )
            calibration.plot(*binned(*self._of(at)), marker="o", markersize=4)
            least = min(least, rate)
        roc.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        lift.axhline(1, color=GREY, linewidth=0.8)
        roc.set(xlabel="false positive rate", ylabel="true positive rate", title="ROC")
        precision.set(
            xlabel="recall", ylabel="precision", title="precision and recall", ylim=(0, 1.03)
        )
        lift.set(xlabel="highest-scoring rows, %", ylabel="times the usual rate", title="lift")
        calibration.set(xlabel="probability given", ylabel="share of rows", title="calibration")
        _diagonal(calibration, least)
        for axes, title in zip(
            panels, ("area", "average precision", "in the top tenth"), strict=False
        ):
            if shown:
                axes.legend(title=title, frameon=False, fontsize="small")


def _diagonal(axes: Any, rate: float) -> None:
    """The probabilities of a rare class are drawn on a logarithmic scale that still has a zero."""
    top = max(axes.dataLim.xmax, axes.dataLim.ymax, rate)
    axes.plot([0, top], [0, top], color=GREY, linewidth=0.8)
    if rate < _RARE:
        for which in "xy":
            log_axis(axes, which, linear_below=10 ** np.floor(np.log10(rate / 3)))
