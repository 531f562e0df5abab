"""The commands that need only a model file: `info` and `export`."""

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from .model_file import Opened, describe_column, open_model
from .output import aligned, check_output, show
from .reading.columns import listed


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
        for each in columns
        if "categories" in each
    ]
    facts += [
        ("date", f"{each['name']}: seconds from the start of 1970, on the local clock")
        for each in columns
        if each["read_as"] == "date"
    ]
    show(
        arguments,
        aligned(facts, text_columns=2),
        {"output": arguments.output, "dtype": dtype, "columns": columns},
    )
