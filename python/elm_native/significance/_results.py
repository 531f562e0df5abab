"""Results that print as a table, convert to a frame and plot."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.extras import import_extra
from .._base.immutable import Immutable, is_floats
from ._power_law import PowerLaw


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
        notes = [f"note: {note}" for note in getattr(self, "notes", ())]
        return "\n".join([self._title(), *rows, *notes])

    def to_frame(self) -> Any:
        """The table as a pandas DataFrame."""
        return import_extra("pandas", "to_frame", "pandas").DataFrame(self._columns())

    def plot(self, ax: Any = None) -> Any:
        """Draw on the matplotlib Axes `ax`, or on new ones, and return them."""
        if ax is None:
            _, ax = import_extra("matplotlib.pyplot", "plot", "plot").subplots(layout="constrained")
        self._draw(ax)
        ax.set_xscale("log")
        ax.set_xlabel("neurons")
        ax.legend()
        return ax


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"
    return str(value)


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
        return f"{self.metric} of {self.layer}, alpha={self.alpha:.3g}, repeats={self.repeats}"

    def _columns(self) -> dict[str, Array]:
        return {"width": self.widths, "error": self.errors, "spread": self.spread}

    def _draw(self, axes: Any) -> None:
        order = np.argsort(self.widths)
        widths, errors, spread = self.widths[order], self.errors[order], self.spread[order]
        (line,) = axes.plot(widths, errors, marker=".", label=self.layer)
        axes.fill_between(
            widths, errors - spread, errors + spread, color=line.get_color(), alpha=0.2
        )
        axes.set_ylabel(self.metric)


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
        axes.axhline(0, color="grey", linewidth=0.5)
        axes.plot(self.widths[order], self.error_increase[order], marker=".", label=self.layer)
        axes.set_ylabel("reference's error above the candidate's, %")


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
        axes.plot(widths, curve.error_at(widths), color="grey", label="reference curve")
        for label, error, width in zip(("before", "after"), errors, needed, strict=True):
            axes.plot(
                [min(ends), min(width, max(ends))],
                [error] * 2,
                "--o",
                markevery=[1],
                label=f"{label}: {width:.0f} neurons",
            )
        axes.set_ylabel("error")
