"""Partial dependence: how the mean prediction moves with one column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.extras import import_extra
from .._base.labels import short_name
from .._data.columns.containers import absent
from .._data.columns.times import Times
from .._model.model import Model
from .dataset import Batch
from .model_file import Opened

_MOST_ROWS, _POINTS, _MOST_CATEGORIES = 300, 25, 10
_WEEKDAYS = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], object)
# A date is plotted by weekday or hour if the prediction varies this many times more that way.
_CLEAR_CYCLE = 1.2
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday.


@dataclass(frozen=True)
class Dependence:
    label: str
    places: Array  # (points,): numbers, dates or text.
    means: Array  # (points, outputs)
    if_missing: Array | None  # (outputs,), if the column has missing cells.

    def draw(self, axes: Any, outputs: list[int]) -> Any:
        """Returns a line for each output."""
        is_text = self.places.dtype.kind == "O"
        places = range(len(self.places)) if is_text else self.places
        lines = axes.plot(places, self.means[:, outputs], "o" if is_text else ".-")
        if self.places.dtype.kind == "M":
            dates = import_extra("matplotlib.dates", "--plot", "cli")
            axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=6))
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        if is_text:
            axes.set_xticks(places, map(short_name, self.places))
            axes.set_xlim(-0.5, len(places) - 0.5)
        elif self.places.dtype.kind != "M":
            axes.locator_params("x", nbins=4)
        if self.if_missing is not None:
            for line, level in zip(lines, self.if_missing[outputs], strict=True):
                axes.axhline(level, color=line.get_color(), linestyle=":")
            axes.set_title("dotted: missing", fontsize="small")
        for label in axes.get_xticklabels() if is_text else ():
            label.set(rotation=40, horizontalalignment="right")
        axes.set_xlabel(self.label)
        return lines


def _is_standardised(model: Model) -> bool:
    """Several targets are standardised, so that they can share an axis whatever their units."""
    return model.task == "regression" and model.coef.shape[1] > 1


def quantity(model: Model) -> str:
    name = "mean prediction" if model.task == "regression" else "mean probability"
    return name + ", standardised" * _is_standardised(model)


def dependence(
    opened: Opened, batch: Batch, name: str, seed: int, threads: int | None
) -> Dependence:
    model, rng = opened.model, np.random.default_rng(seed)
    rows = rng.permutation(len(batch))[:_MOST_ROWS]
    sampled = {each: values[rows] for each, values in batch.columns.items()}
    predict = model.predict if model.task == "regression" else model.predict_proba
    origin, unit = (
        (batch.y.mean(axis=0), batch.y.std(axis=0)) if _is_standardised(model) else (0, 1)
    )

    def mean_with(values: Array) -> Array:
        """The (outputs,) mean prediction with these values spread over the column's rows."""
        spread = values[np.arange(len(rows)) * len(values) // len(rows)]
        inputs = opened.inputs(replace(batch, columns=sampled | {name: spread}))
        mean = predict(inputs, n_threads=threads).reshape(len(rows), -1).mean(axis=0)
        return np.asarray((mean - origin) / np.where(unit > 0, unit, 1))

    is_absent = absent(batch.columns[name])
    present = batch.columns[name][~is_absent]
    if_missing = mean_with(batch.columns[name][is_absent][:1]) if is_absent.any() else None
    if present.dtype.kind == "M":
        zone = next(each.zone for each in batch.readers if each.name == name)
        views = _date_views(np.sort(present), zone or "")
    else:
        views = {"": ((grid := _grid(present)), list(grid[:, None]))}
    curves = [
        Dependence(short_name(name) + view, places, np.array([*map(mean_with, sets)]), if_missing)
        for view, (places, sets) in views.items()
    ]
    moves = np.array([each.means.std(axis=0).sum() for each in curves])
    moves[0] *= _CLEAR_CYCLE
    return curves[moves.argmax()]


def _grid(values: Array) -> Array:
    """The commonest categories, or values from all over the column's range."""
    distinct, counts = np.unique(values, return_counts=True)
    if values.dtype.kind == "O":
        return distinct[np.sort(np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES])]
    # A value that most rows have must not take all the points.
    ranks = np.minimum(counts, max(counts.sum() // (4 * _POINTS), 1)).cumsum()
    places = np.searchsorted(ranks, np.linspace(0.02, 0.98, _POINTS) * ranks[-1])
    return np.asarray(distinct[np.unique(places)])


def _date_views(dates: Array, zone: str) -> dict[str, tuple[Array, list[Array]]]:
    """Groups sorted dates in three ways: by stretch of time, by weekday and by hour. Each view has
    its (points,) places on the axis, and the dates of each point.

    A stretch is a whole number of days or weeks. Single dates, or stretches that cover part of a
    cycle, would alias a short cycle into a false long one.
    """
    days, seconds = np.divmod(Times(dates, zone).seconds().astype(np.int64), 86400)
    span = np.ptp(days) + 1
    unit = 7 if span >= 28 else 1
    stretches = (days - days[0]) // (unit * -(-span // (unit * _POINTS)))
    views = {}
    for view, keys in {
        "": stretches,
        ": weekday": (days + _EPOCH_WEEKDAY) % 7,
        ": hour": seconds // 3600,
    }.items():
        places = np.unique(keys)
        sets = [dates[keys == each] for each in places]
        if keys is stretches:
            places = np.array([each[len(each) // 2] for each in sets])
        views[view] = _WEEKDAYS[places] if view == ": weekday" else places, sets
    return views
