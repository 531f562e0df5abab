"""The command `evaluate`."""

from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.labels import listed, short_name
from .._model.metrics import log_losses
from .decisions import Decision, read_decision
from .model_file import open_model
from .output import aligned, plotting, progress_of, show
from .ranking import FIGURES, Ranking
from .tables import applying
from .targets import MOST_CLASSES, as_targets

_MOST_SHOWN_CLASSES = 30
_PLOTTED_POINTS = 5000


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


def _three_axes(figure: Any) -> Any:
    figure.set_size_inches(14, 4.5)
    return figure.subplots(1, 3)


def _table(entries: list[dict[str, Any]]) -> list[str]:
    rows = [
        [f"{value:.4g}" if isinstance(value, float) else value for value in each.values()]
        for each in entries
    ]
    return aligned([list(entries[0]), *rows])


class _Classes:
    def __init__(self, decision: Decision, names: list[str], n_rows: int) -> None:
        self._model, self._decision = decision.model, decision
        assert self._model.classes is not None
        self._known = self._model.classes.tolist()
        self._ranking = Ranking(n_rows, len(self._known))
        self._places = {label: at for at, label in enumerate(self._known)}
        self._pairs: Counter[tuple[int, int]] = Counter()
        self._log_loss = 0.0

    def add(self, X: Any, y: Array, threads: int | None) -> None:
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
        by_class = _by_label(labels, matrix.diagonal(), true, predicted)
        ranked = _add_ranking(by_class, self._ranking, len(self._known))
        notes += self._decision.notes() + self._ranking.notes()
        details = {"by_class": by_class, "classes": labels, "confusion_matrix": matrix}
        if (positive := self._decision.positive) is not None:
            ranked = {name: by_class[positive][name] for name in FIGURES}
            details["positive"] = labels[positive]
            if true[positive] > 2 * true.sum() / 3:
                notes.append(
                    f"average precision is that of {labels[positive]!r}, which is the common "
                    "class; --positive picks another"
                )
        scores = {
            "accuracy": matrix.trace() / true.sum(),
            "balanced_accuracy": _ratio(matrix.diagonal(), true)[true > 0].mean(),
            "macro_f1": np.array([each["f1"] for each in by_class])[true + predicted > 0].mean(),
            **ranked,
            "log_loss": self._log_loss / true.sum(),
            "baseline_accuracy": true.max() / true.sum(),
        }
        if new := labels[len(self._known) :]:
            notes.append(f"the model has no class {listed(new)}; those rows count as wrong")
        lines = [
            "",
            *_table(by_class),
            "",
            "confusion matrix: a row for each true class, a column for each predicted one",
        ]
        if len(labels) <= _MOST_SHOWN_CLASSES:
            lines += aligned(
                [["", *labels], *([label, *row] for label, row in zip(labels, matrix, strict=True))]
            )
        else:
            lines.append("(too large to print: see --json or --plot)")
        return scores, details, lines

    def draw(self, figure: Any) -> None:
        (axes, roc, calibration), positive = _three_axes(figure), self._decision.positive
        shown = range(len(self._known)) if positive is None else [positive]
        self._ranking.draw(roc, calibration, {at: self._known[at] for at in shown})
        labels, matrix = list(map(short_name, self._places)), self._confusion()
        axes.figure.colorbar(axes.imshow(matrix, cmap="Blues"), label="rows")
        axes.set(xlabel="predicted", ylabel="true")
        if len(labels) <= _MOST_SHOWN_CLASSES:
            axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
            axes.set_yticks(range(len(labels)), labels)
            for (row, column), count in np.ndenumerate(matrix):
                colour = "white" if count > matrix.max() / 2 else "black"
                axes.text(column, row, count or "", ha="center", va="center", color=colour)


class _Labels:
    def __init__(self, decision: Decision, names: list[str], n_rows: int) -> None:
        self._decision, self._names = decision, names
        self._ranking, self._log_loss = Ranking(n_rows, len(names)), 0.0
        self._counts, self._n_right, self._n_rows = np.zeros((3, len(names)), int), 0, 0

    def add(self, X: Any, y: Array, threads: int | None) -> None:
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
        return scores, {"by_class": by_label}, ["", *_table(by_label)]

    def draw(self, figure: Any) -> None:
        axes, roc, calibration = _three_axes(figure)
        self._ranking.draw(roc, calibration, dict(enumerate(self._names)))
        scores = [each["f1"] for each in _by_label(self._names, *self._counts)]
        axes.barh(range(len(scores)), scores, tick_label=list(map(short_name, self._names)))
        axes.set(xlabel="F1", xlim=(0, 1))


class _Quantities:
    def __init__(self, decision: Decision, names: list[str], n_rows: int) -> None:
        self._model, self._names = decision.model, names
        self._step = -(-n_rows // _PLOTTED_POINTS)
        self._sums, self._n_rows = np.zeros((5, len(names))), 0
        self._origin: Array | None = None
        self._points: list[Array] = []

    def add(self, X: Any, y: Array, threads: int | None) -> None:
        true = y.reshape(len(y), -1)
        predicted = self._model.predict(X, n_threads=threads).reshape(true.shape)
        lower, upper = (
            each.reshape(true.shape) for each in self._model.predict_interval(X, n_threads=threads)
        )
        self._origin = true[0] if self._origin is None else self._origin
        residual, moved = true - predicted, true - self._origin
        self._sums += np.sum(
            [residual**2, np.abs(residual), moved, moved**2, (lower <= true) & (true <= upper)],
            axis=1,
        )
        self._n_rows += len(y)
        self._points.append(np.array([true[:: self._step], predicted[:: self._step]]))

    def results(self, notes: list[str]) -> tuple[dict[str, float], dict[str, Any], list[str]]:
        squared, absolute, mean, squares, covered = self._sums / self._n_rows
        variance = np.maximum(squares - mean**2, 0)
        figures = {
            "rmse": np.sqrt(squared),
            "mae": absolute,
            "r2": np.where(variance > 0, 1 - _ratio(squared, variance), np.nan),
            "interval_coverage": covered,
            "baseline_rmse": np.sqrt(variance),
        }
        by_target = [
            {"target": name} | {key: each[at] for key, each in figures.items()}
            for at, name in enumerate(self._names)
        ]
        lines = ["", *_table(by_target)] if len(by_target) > 1 else []
        return {key: each.mean() for key, each in figures.items()}, {"by_target": by_target}, lines

    def draw(self, figure: Any) -> None:
        axes = figure.subplots()
        true, predicted = np.concatenate(self._points, axis=1)
        for at, name in enumerate(self._names):
            axes.scatter(true[:, at], predicted[:, at], s=8, alpha=0.6, label=short_name(name))
        axes.axline((true.mean(),) * 2, slope=1, color="grey", linewidth=0.8)
        axes.set(xlabel="true", ylabel="predicted")
        axes.legend()


_SCORERS: dict[str, type[_Classes | _Labels | _Quantities]] = {
    "classification": _Classes,
    "multilabel": _Labels,
    "regression": _Quantities,
}


def run(arguments: Namespace) -> None:
    opened, n_rows = open_model(arguments.model), 0
    decision = read_decision(opened.model, arguments)
    with (
        plotting(arguments.plot, arguments.data, arguments.model) as figure,
        applying(arguments, opened, labelled=True) as dataset,
        progress_of(arguments) as progress,
    ):
        scorer = _SCORERS[opened.model.task](
            decision, [each.name for each in dataset.targets], dataset.n_rows
        )
        for batch in dataset.batches(opened.model.coef.shape[1]):
            scorer.add(
                opened.inputs(batch), as_targets(batch.y, opened.model._coding), arguments.threads
            )
            n_rows += len(batch)
            progress.reach(n_rows / dataset.n_rows)
        if figure:
            scorer.draw(figure)
    notes = dataset.notes()
    if weight := opened.reading.weight:
        notes.append(
            f"every row counts alike here, although the fit was weighted by {weight.name!r}"
        )
    scores, details, lines = scorer.results(notes)
    summary = [
        ("rows", n_rows),
        *((name.replace("_", " "), f"{value:.4g}") for name, value in scores.items()),
    ]
    result = {
        "task": opened.model.task,
        "rows": n_rows,
        "rows_without_target": dataset.n_unlabelled,
    }
    show(arguments, [*aligned(summary), *lines], result | scores | details, notes)
