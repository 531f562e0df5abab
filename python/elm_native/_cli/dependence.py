"""Partial dependence: how the mean prediction moves with one column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.labels import short_name
from .._data.dates import Times
from .._model.model import Model
from .model_file import Opened
from .reading.convert import absent
from .reading.dataset import Batch

_MOST_ROWS, _POINTS, _MOST_CATEGORIES = 300, 25, 10
_WEEKDAYS = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], object)
# A cycle is shown instead of the course of time if the prediction moves this much more with it.
_CLEAR_CYCLE = 1.2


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
        if is_text:
            axes.set_xticks(places, map(short_name, self.places))
        if self.if_missing is not None:
            for line, level in zip(lines, self.if_missing[outputs], strict=True):
                axes.axhline(level, color=line.get_color(), linestyle=":")
            axes.set_title("dotted: missing", fontsize="small")
        for label in axes.get_xticklabels():
            label.set(rotation=40, horizontalalignment="right")
        axes.set_xlabel(self.label)
        return lines


def _is_standardised(model: Model) -> bool:
    """Several targets share an axis, whatever their units."""
    return model.task == "regression" and model.coef.shape[1] > 1


def quantity(model: Model) -> str:
    name = "mean prediction" if model.task == "regression" else "mean probability"
    return name + ", standardised" * _is_standardised(model)


def dependence(
    opened: Opened, batch: Batch, name: str, seed: int, threads: int | None
) -> Dependence:
    model, rng = opened.model, np.random.default_rng(seed)
    rows = rng.permutation(len(batch))[:_MOST_ROWS]
    few = {each: values[rows] for each, values in batch.columns.items()}
    predict = model.predict if model.task == "regression" else model.predict_proba
    origin, unit = (
        (batch.y.mean(axis=0), batch.y.std(axis=0)) if _is_standardised(model) else (0, 1)
    )

    def mean_with(values: Array) -> Array:
        """These values are spread over the rows."""
        spread = values[np.arange(len(rows)) * len(values) // len(rows)]
        inputs = opened.inputs(replace(batch, columns=few | {name: spread}))
        mean = predict(inputs, n_threads=threads).reshape(len(rows), -1).mean(axis=0)
        return np.asarray((mean - origin) / np.where(unit > 0, unit, 1))

    is_absent = absent(batch.columns[name])
    present = batch.columns[name][~is_absent]
    if_missing = mean_with(batch.columns[name][is_absent][:1]) if is_absent.any() else None
    if present.dtype.kind == "M":
        zone = next(each.zone for each in opened.reading.inputs if each.name == name)
        views = _date_views(np.sort(present), zone or "")
    else:
        views = {"": ((grid := _grid(present)), list(grid[:, None]))}
    found = [
        Dependence(short_name(name) + view, places, np.array([*map(mean_with, sets)]), if_missing)
        for view, (places, sets) in views.items()
    ]
    moves = np.array([each.means.std(axis=0).sum() for each in found])
    moves[0] *= _CLEAR_CYCLE
    return found[moves.argmax()]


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
    """Rising dates by stretch of time, by weekday and by hour: each point, and its dates.

    Single dates would show a short cycle as a false long one. So would stretches of part of one.
    """
    days, seconds = np.divmod(Times(dates, zone).seconds().astype(np.int64), 86400)
    span = np.ptp(days) + 1
    unit = 7 if span >= 28 else 1
    stretches = (days - days[0]) // (unit * -(-span // (unit * _POINTS)))
    views = {}
    for view, keys in {
        "": stretches,
        ": weekday": (days + 3) % 7,
        ": hour": seconds // 3600,
    }.items():
        places = np.unique(keys)
        sets = [dates[keys == each] for each in places]
        if keys is stretches:
            places = np.array([each[len(each) // 2] for each in sets])
        views[view] = _WEEKDAYS[places] if view == ": weekday" else places, sets
    return views
