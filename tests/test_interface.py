"""Every public name, signature and flag is kept for ever. New ones are added to interface.txt:

python tests/test_interface.py > tests/interface.txt
"""

import dataclasses
import importlib
import inspect
from pathlib import Path

from elm_native._cli.parser import make_parser

MODULES = ["", ".layers", ".significance", ".selection", ".reference", ".sklearn", ".dask", ".onnx"]
# Users do not construct these.
RESULTS = ("Model", "Layer", "ErrorCurve", "Comparison", "Increment", "ColumnImportance")


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])


def members(path, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("elm_native")]
    names = {name for base in ours for name in vars(base) if not name.startswith("set_")}
    names |= (
        {field.name for field in dataclasses.fields(cls)}
        if dataclasses.is_dataclass(cls)
        else set()
    )
    for name in sorted(name for name in names if not name.startswith("_")):
        member = getattr(cls, name, None)
        yield f"{path}.{name}{signature(member) if inspect.isfunction(member) else ''}"


def interface():
    for suffix in MODULES:
        module = importlib.import_module(f"elm_native{suffix}")
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            is_result = name in RESULTS
            yield f"{path}{signature(value) if callable(value) and not is_result else ''}"
            yield from members(path, value) if inspect.isclass(value) else ()
    yield from members("report", importlib.import_module("elm_native._model.report").Report)
    yield from members("features", importlib.import_module("elm_native._features.views").Views)
    for command, parser in make_parser()._subparsers._group_actions[0].choices.items():
        for action in parser._actions:
            choices = f" {{{','.join(action.choices)}}}" if action.choices else ""
            flags = " ".join(action.option_strings) or action.metavar
            yield f"elm-native {command} {flags}{choices}"


def test_the_interface_is_the_recorded_one():
    assert list(interface()) == Path(__file__).with_name("interface.txt").read_text().splitlines()


if __name__ == "__main__":
    print(*interface(), sep="\n")
