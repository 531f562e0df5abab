"""The look of the plots in docs/figures."""

from pathlib import Path

from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def finish(figure, name: str, legends: bool = True) -> None:
    for axes in figure.axes:
        axes.grid(alpha=0.3)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        if legends:
            axes.legend()
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / f"{name}.png", dpi=100)


def error_axes(axes, xlabel: str, title: str) -> None:
    axes.set(xlabel=xlabel, ylabel="test error", title=title)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=None))
    axes.yaxis.set_minor_formatter(NullFormatter())
