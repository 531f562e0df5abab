"""Each column's share of each row's score."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import rules
from .._base.arrays import EVERY_ROW, Array, block_rows, spans
from .._base.extras import import_extra
from .._base.immutable import Immutable
from .._base.labels import readable, short_name
from .._base.limits import require_memory, thread_count
from .._base.plots import BLUE, GREY, ORANGE, name_rows, styled
from .._base.seeds import RandomState, read_seed
from .._model.metrics import class_of_interest
from .._model.model import Model, check_model
from ._exact_shares import add_exact_shares, split
from ._inputs import ScaledRows, columns_of
from ._sampled_shares import SampledShares

_MOST_BARS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Contributions(Immutable):
    """`base + values.sum(axis=1)` is each row's score, as `decision_function` gives it.

    values: (rows, columns), with a last axis for several outputs, such as classes.
    base: the mean score of the background rows: a number, or (outputs,).
    """

    columns: tuple[str | int, ...]
    values: Array
    base: Any
    _outputs: tuple[str, ...]  # Their names, if there are several.
    _scale: str  # What a score is.
    _drawn: int | None = None  # The output that a plot shows, unless it is a row's highest.

    def _is_consistent(self) -> bool:
        return self.values.shape[1:] == (len(self.columns), *np.shape(self.base))

    def __repr__(self) -> str:
        outputs = f" x {len(self._outputs)} outputs" * bool(self._outputs)
        return f"Contributions({len(self.values):,} rows x {len(self.columns):,} columns{outputs})"

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each row. Several outputs head its columns."""
        pandas = import_extra("pandas", "to_frame", "pandas")
        if not self._outputs:
            return pandas.DataFrame(self.values, columns=self.columns)
        names = pandas.MultiIndex.from_product(
            [self._outputs, self.columns], names=["output", "column"]
        )
        return pandas.DataFrame(
            self.values.swapaxes(1, 2).reshape(len(self.values), -1), columns=names
        )

    def plot(self, row: int = 0, ax: Any = None, *, output: int | None = None) -> Any:
        """Draw a row's waterfall on the matplotlib Axes `ax`, or on new ones, and return them.

        output: its position. The default is the one that scores highest. Of two classes it is the
            later, unless that is over twice as likely as the other in the background.
        """
        if not isinstance(row, numbers.Integral) or not -len(self.values) <= row < len(self.values):
            raise ValueError(
                f"row must be a position among the {len(self.values)} rows, not {row!r}."
            )
        values, base, label = self.values[row], self.base, self._scale
        if self._outputs:
            at = self._drawn if output is None else output
            at = int((base + values.sum(axis=0)).argmax()) if at is None else at
            values, base, label = (
                values[:, at],
                base[at],
                f"{label} for {short_name(self._outputs[at])}",
            )
        order = np.argsort(-np.abs(values), kind="stable")
        names, steps = [self.columns[at] for at in order], values[order]
        if len(order) > _MOST_BARS:
            names = [*names[: _MOST_BARS - 1], f"{len(order) - _MOST_BARS + 1} other columns"]
            steps = np.append(steps[: _MOST_BARS - 1], steps[_MOST_BARS - 1 :].sum())
        _waterfall(ax := styled(ax), names[::-1], steps[::-1], float(base))
        ax.set_xlabel(label, parse_math=False)
        return ax


def _waterfall(axes: Any, names: list[str | int], steps: Array, base: float) -> None:
    """From the base at the bottom to the score at the top."""
    ends, places = base + steps.cumsum(), np.arange(len(steps))
    axes.use_sticky_edges = False
    axes.barh(
        places, steps, 0.7, ends - steps, color=[ORANGE if each > 0 else BLUE for each in steps]
    )
    axes.vlines(ends[:-1], places[:-1] - 0.35, places[1:] + 0.35, color=GREY, linewidth=0.6)
    for place, step, right in zip(places, steps, np.maximum(ends, ends - steps), strict=True):
        text = ("+" if step > 0 else "") + readable(step, 3).replace("-", "\u2212")
        axes.annotate(
            text, (right, place), (4, 0), textcoords="offset points", va="center", fontsize="small"
        )
    axes.axvline(base, color=GREY, linestyle=":", linewidth=1, zorder=0)
    axes.margins(x=0.2, y=0.03)
    name_rows(axes, names)
    axes.set_title(f"from the background's {readable(base)} to this row's {readable(ends[-1])}")


class Explainer:
    """It holds all that depends on the background alone."""

    def __init__(
        self, model: Model, background: Any, random_state: RandomState, threads: int
    ) -> None:
        features, self._threads, self._model = model.features, threads, model
        self.columns, inputs_of = columns_of(features.schema)
        self._owners = np.full(features.schema.n_inputs, -1)
        self._owners[np.concatenate(inputs_of)] = np.arange(len(inputs_of)).repeat(
            list(map(len, inputs_of))
        )
        if background is None:
            raise TypeError("background is None. Pass about 100 usual rows, such as training rows.")
        rows = features.confined(features.schema.read(background))
        require_memory(24 * rows.shape[0] * rows.shape[1], "The background", "Pass fewer rows.")
        self._background = ScaledRows.of(features, rows, EVERY_ROW, threads)
        scores = model._scores(rows, threads)
        self.base, self.usual = scores.mean(axis=0), model._link.expected(scores).mean(axis=0)
        self._exact, others = split(features.neurons, model.coef, self._owners)
        rng = read_seed(random_state).stream("orders")
        self._sampled = (
            SampledShares(features, others, self._owners, self._background, rng, threads)
            if others
            else None
        )

    def values(self, X: Any) -> Array:
        """(rows, columns, outputs)."""
        features, threads, n_outputs = self._model.features, self._threads, len(self.base)
        with features.reading(X) as rows:
            shape = rows.shape[0], len(self.columns), n_outputs
            require_memory(
                8 * int(np.prod(shape)), "The contributions", "Pass fewer rows at a time."
            )
            values, n_mixed = (
                np.zeros(shape),
                max(rules.Shapley.EVALUATIONS, len(self._background.block)),
            )
            for span in spans(len(values), block_rows(max(n_mixed * n_outputs, rows.shape[1]))):
                scaled = ScaledRows.of(features, rows, span, threads)
                for part in self._exact:
                    add_exact_shares(
                        part,
                        scaled.block,
                        self._background.block,
                        self._owners,
                        values[span],
                        threads,
                    )
                if self._sampled:
                    values[span, self._sampled.players] += self._sampled.shares(scaled)
        return values


def contributions(
    model: Model,
    X: Any,
    *,
    background: Any,
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Contributions:
    """Why each row of X has its score: the Shapley value of each column, over the background rows.

    The score is that of `decision_function`, before any link. Links, ramps, boxes and effects give
    their values exactly, and those of other neurons are estimated. A categorical column, a text or
    a date is one column, and so is a channel of series that have several.

    background: the rows that a score is compared with, in the form of X. About 100 are enough.
    random_state: a seed, for the same estimate on every run.
    """
    check_model(model)
    explainer = Explainer(model, background, random_state, thread_count(n_threads))
    values, base = explainer.values(X), explainer.base
    scale = {"poisson": "logarithm of the prediction"}.get(model._loss.name, "score")
    if len(base) == 1:
        is_plain = model.task == "regression" and scale == "score"
        return Contributions(
            explainer.columns,
            values[:, :, 0],
            float(base[0]),
            (),
            "prediction" if is_plain else scale,
        )
    names = range(len(base)) if model.classes is None else model.classes.tolist()
    is_binary = model.task == "classification" and len(base) == 2
    drawn = class_of_interest(explainer.usual) if is_binary else None
    return Contributions(explainer.columns, values, base, tuple(map(str, names)), scale, drawn)
