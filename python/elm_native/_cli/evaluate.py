"""The command `evaluate`."""

import shlex
from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.labels import listed, percent, readable, short_name
from .._base.plots import bars, styled
from .._model.metrics import log_losses
from .decisions import Decision, read_decision
from .model_file import open_model
from .output import aligned, plotting, progress_of, show, table_of
from .quantities import Quantities
from .ranking import FIGURES, Ranking
from .tables import applying
from .targets import MOST_CLASSES, as_targets

_MOST_SHOWN_CLASSES = 30
_MOST_COUNTED_CLASSES = 12  # With more, the plot has no room for the count in each cell.


def _ratio(top: Array, bottom: Array) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0))


def _by_label(names: list[Any], hits: Array, true: Array, predicted: Array) -> list[dict[str, Any]]:
    figures = zip(
        names,
        _ratio(hits, predicted),
        _ratio(hits, true),
        _ratio(2 * hits, true + predicted),
        true,
        strict=True,
    )
    return [
        dict(zip(("label", "precision", "recall", "f1", "rows"), row, strict=True))
        for row in figures
    ]


def _add_ranking(entries: list[dict[str, Any]], ranking: Ranking, n_known: int) -> dict[str, float]:
    """Adds the ranking figures to each class's entry. Returns their means over the classes for
    which they are defined."""
    for at, entry in enumerate(entries):
        entry |= ranking.figures(at) if at < n_known else dict.fromkeys(FIGURES, np.nan)
    defined = [entry for entry in entries if not np.isnan(entry[FIGURES[0]])]
    return {name: float(np.mean([each[name] for each in defined] or np.nan)) for name in FIGURES}


def _five_axes(figure: Any) -> list[Any]:
    figure.set_size_inches(14, 8)
    panels = figure.subplot_mosaic("abc;ade", width_ratios=(1.1, 1, 1))
    return [styled(panels[name]) for name in "abcde"]


class _Classes:
    def __init__(self, decision: Decision, names: list[str], n_rows: int) -> None:
        self._model, self._decision = decision.model, decision
        assert self._model.classes is not None
        self._known = self._model.classes.tolist()
        self._ranking = Ranking(n_rows, len(self._known))
        self._places = {label: at for at, label in enumerate(self._known)}
        self._pairs: Counter[tuple[int, int]] = Counter()
        self._log_loss = 0.0

    def add(self, X: Any, y: Array, weights: Array | None, threads: int | None) -> None:
        probabilities = self._model.predict_proba(X, n_threads=threads)
        true = np.array([self._places.setdefault(label, len(self._places)) for label in y.tolist()])
        if len(self._places) > len(self._known) + MOST_CLASSES:
            raise ValueError(
                "The target has too many labels that the model lacks. Is it the right column?"
            )
        predicted = self._decision.outputs(probabilities)
        self._pairs.update(zip(true.tolist(), predicted.tolist(), strict=True))
        is_true = true[:, None] == np.arange(len(self._known))
        self._ranking.add(probabilities, is_true)
        self._log_loss += log_losses(probabilities, is_true, is_multilabel=False).sum()

    def _confusion(self) -> Array:
        matrix = np.zeros((len(self._places),) * 2, int)
        for pair, count in self._pairs.items():
            matrix[pair] = count
        return matrix

    def results(self, notes: list[str]) -> tuple[dict[str, float], dict[str, Any], list[str]]:
        labels, matrix = list(self._places), self._confusion()
        true, predicted = matrix.sum(axis=1), matrix.sum(axis=0)
        self._decision = self._decision.given(true)
        by_class = _by_label(labels, matrix.diagonal(), true, predicted)
        ranked = _add_ranking(by_class, self._ranking, len(self._known))
        notes += self._decision.notes() + self._ranking.notes()
        advice = []
        details: dict[str, Any] = {
            "by_class": by_class,
            "classes": labels,
            "confusion_matrix": matrix,
        }
        if (positive := self._decision.positive) is not None:
            ranked = {name: by_class[positive][name] for name in FIGURES}
            details["positive"] = labels[positive]
            details["calibration"] = self._ranking.calibration(positive)
            details["suggested"] = best = self._ranking.suggested(positive)
            if best:
                threshold = np.format_float_positional(best["threshold"], trim="-")
                advice = [
                    "",
                    f"--threshold {threshold} --positive {shlex.quote(str(labels[positive]))} has "
                    f"the best F1 on these rows: precision {percent(best['precision'])}, "
                    f"recall {percent(best['recall'])}",
                ]
            if true[positive] > 2 * true.sum() / 3:
                notes.append(
                    f"average precision is that of {labels[positive]!r}, which is the common "
                    "class; --positive picks another"
                )
        shares = true[true > 0] / true.sum()
        scores = {
            "log_loss": self._log_loss / true.sum(),
            "baseline_log_loss": shares @ np.log(1 / shares),
            **ranked,
            "accuracy": matrix.trace() / true.sum(),
            "balanced_accuracy": _ratio(matrix.diagonal(), true)[true > 0].mean(),
            "macro_f1": np.array([each["f1"] for each in by_class])[true + predicted > 0].mean(),
            "baseline_accuracy": true.max() / true.sum(),
        }
        if new := labels[len(self._known) :]:
            notes.append(f"the model has no class {listed(new)}; those rows count as wrong")
        lines = [
            "",
            *table_of(by_class),
            "",
            "confusion matrix: a row for each true class, a column for each predicted one",
        ]
        if len(labels) <= _MOST_SHOWN_CLASSES:
            lines += aligned(
                [["", *labels], *([label, *row] for label, row in zip(labels, matrix, strict=True))]
            )
        else:
            lines.append("(too large to print: see --json or --plot)")
        return scores, details, lines + advice

    def draw(self, figure: Any) -> None:
        (axes, *panels), positive = _five_axes(figure), self._decision.positive
        shown = range(len(self._known)) if positive is None else [positive]
        self._ranking.draw(panels, {at: self._known[at] for at in shown})
        labels, matrix = list(map(short_name, self._places)), self._confusion()
        # Shares of each true class keep a rare one visible.
        shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set(xlabel="predicted", ylabel="true", title="shaded by the share of each true class")
        axes.grid(visible=False)
        if len(labels) <= _MOST_SHOWN_CLASSES:
            axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", size="small")
            axes.set_yticks(range(len(labels)), labels, size="small")
        for (row, column), count in np.ndenumerate(matrix):
            if count and len(labels) <= _MOST_COUNTED_CLASSES:
                colour = "white" if shares[row, column] > 0.5 else "black"
                axes.text(
                    column, row, f"{count:,}", ha="center", va="center", color=colour, size="small"
                )


class _Labels:
    def __init__(self, decision: Decision, names: list[str], n_rows: int) -> None:
        self._decision, self._names = decision, names
        self._ranking, self._log_loss = Ranking(n_rows, len(names)), 0.0
        self._counts, self._n_right, self._n_rows = np.zeros((3, len(names)), int), 0, 0

    def add(self, X: Any, y: Array, weights: Array | None, threads: int | None) -> None:
        if not np.isin(y, (0, 1)).all():
            raise ValueError("A multilabel model needs target columns of 0 and 1.")
        probabilities = self._decision.model.predict_proba(X, n_threads=threads)
        predicted, true = self._decision.outputs(probabilities), y.astype(int)
        self._log_loss += log_losses(probabilities, true == 1, is_multilabel=True).sum()
        self._ranking.add(probabilities, true == 1)
        self._counts += np.sum([true * predicted, true, predicted], axis=1)
        self._n_right += int((true == predicted).all(axis=1).sum())
        self._n_rows += len(y)

    def results(self, notes: list[str]) -> tuple[dict[str, float], dict[str, Any], list[str]]:
        by_label = _by_label(self._names, *self._counts)
        scores = {
            "accuracy": self._n_right / self._n_rows,
            "macro_f1": float(np.mean([each["f1"] for each in by_label])),
            **_add_ranking(by_label, self._ranking, len(by_label)),
            "log_loss": self._log_loss / self._n_rows,
        }
        notes += self._ranking.notes()
        return scores, {"by_class": by_label}, ["", *table_of(by_label)]

    def draw(self, figure: Any) -> None:
        axes, *panels = _five_axes(figure)
        self._ranking.draw(panels, dict(enumerate(self._names)))
        scores = np.array([each["f1"] for each in _by_label(self._names, *self._counts)])
        worst = np.argsort(scores, kind="stable")[:_MOST_SHOWN_CLASSES]
        bars(axes, [self._names[at] for at in worst], scores[worst])
        axes.set(xlabel="F1" + ", of the worst labels" * (len(worst) < len(scores)), xlim=(0, 1))


_SCORERS: dict[str, type[_Classes | _Labels | Quantities]] = {
    "classification": _Classes,
    "multilabel": _Labels,
    "regression": Quantities,
}


def run(arguments: Namespace) -> None:
    opened, n_rows = open_model(arguments.model), 0
    decision = read_decision(opened.model, arguments)
    weighted = None if opened.model.task == "regression" else False
    if arguments.weight and weighted is False:
        raise ValueError("--weight applies to a regression. Classes are scored row by row.")
    with (
        plotting(arguments.plot, arguments.data, arguments.model) as figure,
        applying(arguments, opened, labelled=True, weighted=weighted) as dataset,
        progress_of(arguments) as progress,
    ):
        scorer = _SCORERS[opened.model.task](
            decision, [each.name for each in dataset.targets], dataset.n_rows
        )
        for batch in dataset.batches(opened.model.coef.shape[1]):
            y = as_targets(batch.y, opened.model._coding)
            scorer.add(opened.inputs(batch), y, batch.weights, arguments.threads)
            n_rows += len(batch)
            progress.reach(n_rows / dataset.n_rows)
        notes = dataset.notes()
        scores, details, lines = scorer.results(notes)
        if figure:
            scorer.draw(figure)
    if dataset.weights:
        notes.append(f"the rows are weighted by {dataset.weights.name!r}")
    elif weight := opened.reading.weight:
        notes.append(
            f"every row counts alike here, although the fit was weighted by {weight.name!r}"
        )
    summary = [
        ("rows", f"{n_rows:,}"),
        *((name.replace("_", " "), readable(value)) for name, value in scores.items()),
    ]
    result = {
        "task": opened.model.task,
        "rows": n_rows,
        "rows_without_target": dataset.n_unlabelled,
    }
    show(arguments, [*aligned(summary), *lines], result | scores | details, notes)
