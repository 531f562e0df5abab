"""The one style of every plot. It is set on each Axes, and leaves the user's settings alone."""

from collections.abc import Sequence
from typing import Any

from .arrays import Array
from .extras import import_extra
from .labels import readable, short_name

# The palette of Okabe and Ito, whose colours stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, ORANGE, GREY = *COLOURS[:2], "#777777"
_LARGE_UNITS = {1e12: "T", 1e9: "bn", 1e6: "M"}


def tick_label(value: float, _: object = None) -> str:
    size = next((each for each in _LARGE_UNITS if each <= abs(value) < 1e15), 1)
    return (readable(value / size, 8) if abs(value) > 1e-14 else "0") + _LARGE_UNITS.get(size, "")


def styled(axes: Any = None) -> Any:
    """These Axes, or new ones."""
    if axes is None:
        _, axes = import_extra("matplotlib.pyplot", "plot", "plot").subplots(layout="constrained")
    if not axes.has_data():
        axes.set_prop_cycle(color=COLOURS)
        axes.xaxis.set_major_formatter(tick_label)
        axes.yaxis.set_major_formatter(tick_label)
        axes.locator_params(nbins=6)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.grid(color="#E6E6E6", linewidth=0.8)
    axes.set_axisbelow(True)
    return axes


def log_axis(axes: Any, which: str, linear_below: float = 0) -> None:
    axis, ticker = getattr(axes, f"{which}axis"), import_extra("matplotlib.ticker", "plot", "plot")
    low, high = getattr(axes.dataLim, f"interval{which}")
    if linear_below:
        getattr(axes, f"set_{which}scale")("symlog", linthresh=linear_below, linscale=0.5)
        axes.set(**{f"{which}lim": (-linear_below / 5, 1.5 * high)})
    else:
        axes.set(**{f"{which}scale": "log"})
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
    axis.set_major_formatter(tick_label)
    axis.set_minor_formatter("")


def name_rows(axes: Any, names: Sequence[object]) -> None:
    """A name may hold dollar signs, which must not be read as mathematics."""
    axes.set_yticks(range(len(names)), list(map(short_name, names)), parse_math=False)
    axes.tick_params(axis="y", length=0)
    axes.grid(visible=False, axis="y")


def bars(axes: Any, names: Sequence[object], values: Array, spread: Array | None = None) -> None:
    """The first is at the bottom."""
    axes.barh(range(len(names)), values, 0.7, xerr=spread, color=BLUE, ecolor=GREY)
    name_rows(axes, names)
