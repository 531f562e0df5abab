"""Results that print as a table, convert to a frame and plot."""

import re
from abc import abstractmethod
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from .. import layers
from .._base.arrays import Array
from .._base.extras import import_extra
from .._base.immutable import Immutable, is_floats
from .._base.labels import printable, readable, short_name
from .._base.plots import GREY, bars, log_axis, styled
from ._power_law import PowerLaw

METRICS = {"log_loss": "log loss", "deviance": "deviance", "accuracy": "accuracy", "r2": "R2"}
LOSSES = ("log loss", "deviance")  # The metrics of which less is better.
_MOST_BARS = 20


class Result(Immutable):
    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _columns(self) -> dict[str, Array]: ...

    @abstractmethod
    def _draw(self, axes: Any) -> None: ...

    def __repr__(self) -> str:
        columns = [[name, *map(_cell, values.tolist())] for name, values in self._columns().items()]
        aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        rows = ["  ".join(row) for row in zip(*aligned, strict=True)]
        notes = [f"note: {printable(note)}" for note in getattr(self, "notes", ())]
        return "\n".join([self._title(), *rows, *notes])

    def to_frame(self) -> Any:
        """The table as a pandas DataFrame."""
        return import_extra("pandas", "to_frame", "pandas").DataFrame(self._columns())

    def plot(self, ax: Any = None) -> Any:
        """Draw on the matplotlib Axes `ax`, or on new ones, and return them."""
        self._draw(ax := styled(ax))
        return ax


def _against_neurons(axes: Any) -> None:
    log_axis(axes, "x")
    axes.set_xlabel("neurons")
    axes.legend(frameon=False)


def _legend(layer: str) -> str:
    """A layer's repr without its width, which the axis shows, or the options at their defaults.

    The earlier stages of a chain keep their widths.
    """

    def without_defaults(call: re.Match[str]) -> str:
        recipe: Any = getattr(layers, call[1], None)
        options = fields(recipe) if is_dataclass(recipe) else ()
        defaults = {f"{each.name}={each.default!r}" for each in options}
        is_earlier = layer.startswith("Chain") and "(" in layer[call.end() :]
        given = [
            each
            for each in call[2].split(", ")
            if each not in defaults and (is_earlier or not each.startswith("n="))
        ]
        shown = ", ".join(re.sub(r"^n=|\w+='(\w+)'", r"\1", each) for each in given)
        return f"{call[1]}({shown})" if shown else call[1]

    if layer.startswith("Features("):
        return short_name(layer.partition("-> ")[2].rpartition(",")[0])
    return short_name(re.sub(r"(\w+)\(([^()]*)\)", without_defaults, layer))


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return readable(value)
    return printable(str(value))


@dataclass(frozen=True, eq=False, repr=False)
class ErrorCurve(Result):
    """Held-out error against width: the mean and the standard deviation over the repeats."""

    widths: Array
    errors: Array
    spread: Array
    metric: str  # "misclassified fraction" or "RMSE".
    layer: str
    alpha: float
    repeats: int

    def _is_consistent(self) -> bool:
        return all(is_floats(each, len(self.widths)) for each in (self.errors, self.spread))

    def _title(self) -> str:
        alpha = readable(self.alpha, 3)
        return f"{self.metric} of {self.layer}, alpha={alpha}, repeats={self.repeats}"

    def _columns(self) -> dict[str, Array]:
        return {"width": self.widths, "error": self.errors, "spread": self.spread}

    def _draw(self, axes: Any) -> None:
        order = np.argsort(self.widths)
        widths, errors, spread = self.widths[order], self.errors[order], self.spread[order]
        (line,) = axes.plot(widths, errors, marker=".", label=_legend(self.layer))
        axes.fill_between(
            widths, errors - spread, errors + spread, color=line.get_color(), alpha=0.2
        )
        axes.set_ylabel(self.metric)
        _against_neurons(axes)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """A candidate against the fitted reference curve, at each of the candidate's widths.

    error_increase: the percentage by which the reference's error exceeds the candidate's.
    reference_neurons: the width at which the reference has the candidate's error; infinite if none.
    equivalent_neurons: that width over the candidate's: what one of its neurons is worth.
    extrapolated: whether that width or the candidate's lies outside the reference's widths.
    """

    widths: Array
    error_increase: Array
    equivalent_neurons: Array
    reference_neurons: Array
    extrapolated: Array
    _reference_curve: PowerLaw
    layer: str
    notes: tuple[str, ...]

    def _title(self) -> str:
        return f"{self.layer} against the reference error {self._reference_curve}"

    def _columns(self) -> dict[str, Array]:
        names = ("error_increase", "equivalent_neurons", "reference_neurons", "extrapolated")
        return {"width": self.widths} | {name: getattr(self, name) for name in names}

    def _draw(self, axes: Any) -> None:
        order = np.argsort(self.widths)
        axes.axhline(0, color=GREY, linewidth=0.5)
        axes.plot(
            self.widths[order], self.error_increase[order], marker=".", label=_legend(self.layer)
        )
        axes.set_ylabel("reference's error above the candidate's, %")
        _against_neurons(axes)


@dataclass(frozen=True, eq=False, repr=False)
class Increment(Result):
    """What added features are worth, in the reference neurons that give the same fall in error.

    `neurons_saved` is infinite if only the error after is below the reference curve's floor, and
    NaN if both errors are.
    """

    error_before: float
    error_after: float
    n_added: int
    neurons_saved: float
    extrapolated: bool
    _reference_curve: PowerLaw
    notes: tuple[str, ...]

    def _is_consistent(self) -> bool:
        return self.n_added > 0

    @property
    def neurons_saved_per_feature(self) -> float:
        return self.neurons_saved / self.n_added

    def _title(self) -> str:
        return f"{self.n_added} added features against the reference error {self._reference_curve}"

    def _columns(self) -> dict[str, Array]:
        names = (
            "error_before",
            "error_after",
            "neurons_saved",
            "neurons_saved_per_feature",
            "extrapolated",
        )
        return {name: np.array([getattr(self, name)]) for name in names}

    def _draw(self, axes: Any) -> None:
        curve = self._reference_curve
        errors = np.array([self.error_before, self.error_after])
        needed = curve.width_for(errors)
        ends = [curve.narrowest, curve.widest, *needed[np.isfinite(needed)]]
        widths = np.geomspace(min(ends), max(ends), 100)
        axes.plot(widths, curve.error_at(widths), color=GREY, label="reference curve")
        for label, error, width in zip(("before", "after"), errors, needed, strict=True):
            axes.plot(
                [min(ends), min(width, max(ends))],
                [error] * 2,
                "--o",
                markevery=[1],
                label=f"{label}: {width:,.0f} neurons",
            )
        axes.set_ylabel("error")
        _against_neurons(axes)


@dataclass(frozen=True, eq=False, repr=False)
class ColumnImportance(Result):
    """How much worse the score is when a column is shuffled: the mean and the standard deviation
    over the repeats, in the order of the model's columns. The table and the plot rank them."""

    columns: tuple[str | int, ...]
    importance: Array
    spread: Array
    metric: str  # One of the values of `METRICS`.
    repeats: int
    score: float  # With nothing shuffled.
    notes: tuple[str, ...]

    def _is_consistent(self) -> bool:
        return all(is_floats(each, len(self.columns)) for each in (self.importance, self.spread))

    @property
    def _ranking(self) -> Array:
        return np.argsort(-self.importance, kind="stable")

    @property
    def _change(self) -> str:
        way = "rise" if self.metric in LOSSES else "fall"
        return f"{way} in {self.metric} from {readable(self.score, 3)}"

    def _title(self) -> str:
        return f"{self._change} when a column is shuffled, repeats={self.repeats}"

    def _columns(self) -> dict[str, Array]:
        values = np.array(self.columns, object), self.importance, self.spread
        names = "column", "importance", "spread"
        return {name: each[self._ranking] for name, each in zip(names, values, strict=True)}

    def _draw(self, axes: Any) -> None:
        shown = self._ranking[:_MOST_BARS][::-1]
        bars(axes, [self.columns[at] for at in shown], self.importance[shown], self.spread[shown])
        axes.set_xlabel(f"{self._change} when shuffled")
        if len(shown) < len(self.columns):
            axes.set_title(f"the leading {len(shown)} of {len(self.columns)} columns")
