"""Opening a model file for a command, and describing it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.limits import thread_count
from .._format.files import read_file
from .._format.table_model import Column, Reading, TableModel, UpdateState
from .._model.model import Model
from .._stream.state import TrainerState
from .reading.base import numbered_names
from .reading.cells import tidy
from .reading.columns import listed
from .reading.dataset import Batch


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

    def inputs(self, batch: Batch) -> Any:
        schema = self.model.features.schema
        if schema.names is not None:
            return batch.X
        rows = np.column_stack(list(batch.columns.values()))
        return rows if schema.image is None else rows.reshape(-1, *schema.image.fields[:3])


def _reading_of(model: Model) -> Reading:
    """How to read a table for a model fitted in Python, which lacks the names of its targets."""
    schema = model.features.schema
    names = schema.names or numbered_names(schema.n_columns)
    kinds = zip(names, schema.column_categories, schema.column_calendars, strict=True)
    inputs = tuple(
        Column(name, dates="", zone=calendar.zone) if calendar else Column(name, categories)
        for name, categories, calendar in kinds
    )
    labels = model.classes if model.task == "classification" else None
    if labels is None:
        return Reading(inputs, (Column(""),) * model.coef.shape[1], schema.names is None)
    spellings = None if labels.dtype.kind in "iuf" else tuple(map(tidy, labels.tolist()))
    return Reading(inputs, (Column("", spellings),), schema.names is None)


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


def describe_column(model: Model, at: int) -> dict[str, Any]:
    if calendar := model.features.schema.column_calendars[at]:
        return {"read_as": "date", "detail": calendar.describe()}
    categories = model.features.schema.column_categories[at]
    if categories is None:
        return {"read_as": "number", "detail": ""}
    return {"read_as": "category", "detail": listed(categories, 4), "categories": categories}


def error_figures(model: Model) -> tuple[str, float | None]:
    """The name and the value of the model's estimate of its own score."""
    error = model.report.estimated_error
    if model.task == "regression":
        return "RMSE", error
    return "accuracy", None if error is None else 1 - error
