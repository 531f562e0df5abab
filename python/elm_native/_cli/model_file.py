"""Opening a model file for a command, and describing it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._base.labels import listed, percent, readable
from .._base.limits import thread_count
from .._data.columns import Category, Column, Number
from .._data.columns.strings import tidy
from .._format.files import read_file
from .._format.table_model import NamedColumn, Reading, TableModel, UpdateState
from .._model.model import Model
from .._model.report import describe_judges
from .._stream.state import TrainerState
from .dataset import Batch
from .reading.base import numbered_names


@dataclass(frozen=True)
class Opened:
    model: Model
    reading: Reading
    state: TrainerState | None  # If the file itself holds one.
    knows_tables: bool  # False for a file saved from Python.
    state_id: str | None = None  # That of the state file beside it.

    @property
    def imputes(self) -> bool:
        return self.model.features.scaling.imputes

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The model's columns by name. Those of an array are numbered."""
        schema = self.model.features.schema
        return dict(
            zip(schema.names or numbered_names(schema.n_columns), schema.kinds, strict=True)
        )

    def inputs(self, batch: Batch) -> Any:
        schema = self.model.features.schema
        if schema.names is not None:
            return batch.X
        rows = np.column_stack(list(batch.columns.values()))
        return rows if schema.image is None else rows.reshape(-1, *schema.image.fields[:3])


def _reading_of(model: Model) -> Reading:
    """How to read a table for a model fitted in Python, which lacks the names of its targets."""
    by_position = model.features.schema.names is None
    labels = model.classes if model.task == "classification" else None
    if labels is None or labels.dtype.kind in "iuf":
        count = model.coef.shape[1] if labels is None else 1
        return Reading((NamedColumn("", Number()),) * count, by_position)
    classes = Category(tuple(map(tidy, labels.tolist())), is_loose=True)
    return Reading((NamedColumn("", classes),), by_position)


def open_model(path: str) -> Opened:
    document = read_file(path)
    if isinstance(document, TableModel):
        return Opened(document.model, document.reading, document.state, True, document.state_id)
    if isinstance(document, UpdateState):
        raise ValueError(f"{path} is the state file of a model. Pass the model beside it.")
    state = document if isinstance(document, TrainerState) else None
    model = document if state is None else state.on_threads(thread_count(None)).solve()
    if not isinstance(model, Model):
        raise ValueError(f"{path} holds a significance result, not a model.")
    return Opened(model, _reading_of(model), state, False)


def describe_column(name: str, column: Column) -> dict[str, Any]:
    facts: dict[str, Any] = {"name": name, "read_as": column.kind, "detail": column.describe()}
    if type(column) is Category:
        return facts | {"detail": listed(column.labels, 4), "categories": column.labels}
    return facts


def in_words(metric: str, value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"{metric} {percent(value) if metric.endswith('accuracy') else readable(value)}"


def error_figures(
    model: Model, *, is_balanced: bool = False
) -> tuple[str, float | None, float | None]:
    """The name of the model's estimate of its own score, its value, and that of a constant."""
    error, baseline = model.report.estimated_error, model.report.baseline_error
    if model.task == "regression":
        return "RMSE", error, baseline
    score, usual = (None if each is None else 1 - each for each in (error, baseline))
    return "balanced accuracy" if is_balanced else "accuracy", score, usual


def score_facts(model: Model, *, is_balanced: bool = False) -> list[tuple[str, str]]:
    """Those figures as the lines of a report."""
    report, is_regression = model.report, model.task == "regression"
    metric, score, baseline = error_figures(model, is_balanced=is_balanced)
    verdict = in_words(metric, score)
    if is_regression and model.coef.shape[1] == 1 and score is not None and baseline:
        verdict += f" (R2 {1 - (score / baseline) ** 2:.3f})"
    name, guess = ("deviance", "mean") if is_regression else ("log loss", "commonest")
    own, usual = (
        "" if each is None else f" and {in_words(name, each)}"
        for each in (report.estimated_loss, report.baseline_loss)
    )
    constant = f"{in_words(metric, baseline)}{usual} on the same rows, by always predicting the "
    return [
        ("score", f"{verdict}{own}, out of sample ({describe_judges(report)})"),
        ("baseline", "unknown" if baseline is None else constant + guess),
    ]
