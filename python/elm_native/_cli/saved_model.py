"""The commands that need only a model file: `info` and `export`."""

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from .._base.labels import listed
from .._data.columns import Category, Date
from .model_file import Opened, describe_column, open_model
from .output import aligned, check_output, show
from .state_file import read_state, state_path


def _columns(opened: Opened) -> list[dict[str, Any]]:
    return [describe_column(*each) for each in opened.columns.items()]


def _contents(opened: Opened) -> tuple[str, bool]:
    """What the file holds, and whether training rows can be read from it."""
    if opened.state is not None:
        return "the model and its training state, which includes training rows", True
    if opened.model.features.stores_rows:
        return "the model, whose neurons are made of training rows that can be read back", True
    return "the model, with the names of its columns and categories, but no training rows", False


def _updating(opened: Opened, path: str) -> tuple[str, bool]:
    if opened.state_id is None:
        return ("possible", True) if opened.state else ("not possible", False)
    try:
        read_state(path, opened.state_id)
    except (ValueError, OSError):
        return f"needs its state file, which {state_path(path)} is not", False
    return f"possible, from the training rows and sums in {state_path(path)}", True


def run_info(arguments: Namespace) -> None:
    opened = open_model(arguments.model)
    model, columns = opened.model, _columns(opened)
    targets = [each.name for each in opened.reading.targets if each.name]
    holds, holds_rows = _contents(opened)
    update, is_updatable = _updating(opened, arguments.model)
    facts = [
        ("target", listed(targets) or "not recorded"),
        *([] if model.classes is None else [("classes", listed(model.classes.tolist(), 20))]),
        ("columns", listed([each["name"] for each in columns], 100)),
        ("holds", holds),
        ("update", update),
    ]
    result = asdict(model.report) | {
        "targets": targets,
        "classes": model.classes,
        "columns": columns,
        "updatable": is_updatable,
        "holds_rows": holds_rows,
    }
    lines = [*str(model.report).splitlines(), *(f"{name:<8} {value}" for name, value in facts)]
    show(arguments, lines, result, model.report.notes if arguments.json else ())


def run_export(arguments: Namespace) -> None:
    check_output(arguments.output, arguments.model)
    opened = open_model(arguments.model)
    from ..onnx import export  # Needs an extra, which the other commands do not.

    export(opened.model, arguments.output)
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
        for each, kind in zip(columns, opened.columns.values(), strict=True)
        if isinstance(kind, Category) and not kind.is_numeric
    ]
    facts += [
        ("date", f"{each['name']}: seconds from the start of 1970, on the local clock")
        for each, kind in zip(columns, opened.columns.values(), strict=True)
        if isinstance(kind, Date) and not kind.form
    ]
    show(
        arguments,
        aligned(facts, text_columns=2),
        {"output": arguments.output, "dtype": dtype, "columns": columns},
    )
