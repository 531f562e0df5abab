"""Opening a model file for a command; and the commands `info` and `export`."""

import importlib
from argparse import Namespace
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .._model import Model
from .._storage import read_document
from .._stream.state import State
from .._tables.base import numbered_names
from .._tables.cells import tidy
from .._tables.columns import Column, Reading, listed
from .._tables.dataset import Batch
from .._tables.saved import TableModel
from .._trainer import Trainer
from .output import aligned, check_output, show


@dataclass(frozen=True)
class Opened:
    model: Model
    reading: Reading
    state: State | None
    knows_tables: bool  # False for a file saved from Python.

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
    """For a model fitted in Python, which does not know what its targets were called."""
    schema = model.features.schema
    names = schema.names or numbered_names(schema.n_columns)
    inputs = tuple(map(Column, names, schema.categories or (None,) * len(names)))
    labels = model.classes if model.task == "classification" else None
    if labels is None:
        return Reading(inputs, (Column(""),) * model.coef.shape[1], schema.names is None)
    spellings = None if labels.dtype.kind in "iuf" else tuple(map(tidy, labels.tolist()))
    return Reading(inputs, (Column("", spellings),), schema.names is None)


def open_model(path: str) -> Opened:
    document = read_document(path)
    if isinstance(document, TableModel):
        return Opened(document.model, document.reading, document.state, True)
    state = document if isinstance(document, State) else None
    model = document if state is None else Trainer._of(state).solve()
    if not isinstance(model, Model):
        raise ValueError(f"{path} holds a significance result, not a model.")
    return Opened(model, _reading_of(model), state, False)


def describe_column(model: Model, at: int) -> dict[str, Any]:
    categories = (model.features.schema.categories or {at: None})[at]
    if categories is None:
        return {"read_as": "number", "detail": ""}
    return {"read_as": "category", "detail": listed(categories, 4), "categories": categories}


def error_figures(model: Model) -> tuple[str, float | None]:
    """The name and the value of the model's estimate of its own score."""
    error = model.report.estimated_error
    if model.task == "regression":
        return "RMSE", error
    return "accuracy", None if error is None else 1 - error


def _columns(opened: Opened) -> list[dict[str, Any]]:
    return [
        {"name": each.name} | describe_column(opened.model, at)
        for at, each in enumerate(opened.reading.inputs)
    ]


def run_info(arguments: Namespace) -> None:
    opened = open_model(arguments.model)
    model, columns = opened.model, _columns(opened)
    targets = [each.name for each in opened.reading.targets if each.name]
    facts = [
        ("target", listed(targets) or "not recorded"),
        *([] if model.classes is None else [("classes", listed(model.classes.tolist(), 20))]),
        ("columns", listed([each["name"] for each in columns], 100)),
        ("update", "not possible" if opened.state is None else "possible"),
    ]
    result = asdict(model.report) | {
        "targets": targets,
        "classes": model.classes,
        "columns": columns,
        "updatable": opened.state is not None,
    }
    lines = [*str(model.report).splitlines(), *(f"{name:<8} {value}" for name, value in facts)]
    show(arguments, lines, result, model.report.notes if arguments.json else ())


def run_export(arguments: Namespace) -> None:
    check_output(arguments.output, arguments.model)
    opened = open_model(arguments.model)
    importlib.import_module("..onnx", __package__).export(opened.model, arguments.output)
    columns, dtype = _columns(opened), opened.model.features.dtype
    facts = [
        ("saved", arguments.output),
        (
            "input",
            f"X, {dtype}, with the columns {listed([each['name'] for each in columns], 100)}",
        ),
    ]
    facts += [
        (
            "codes",
            f"{each['name']}: "
            + ", ".join(f"{at} for {word!r}" for at, word in enumerate(each["categories"])),
        )
        for each in columns
        if "categories" in each
    ]
    show(
        arguments,
        aligned(facts, text_columns=2),
        {"output": arguments.output, "dtype": dtype, "columns": columns},
    )
