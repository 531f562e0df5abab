"""Imports go one way, as docs/architecture.md lays out."""

import ast
import sys
from pathlib import Path

import pytest

import elm_native

PACKAGE = Path(elm_native.__file__).parent
LEVELS = [
    "_kernels",
    "_inputs _neurons _targets _arrays _augment _checks _config _data _extras _field_types _files "
    "_limits _linalg _metrics _progress _report _row_plan _seeds _state _uncertainty",
    "_readout _statistics _features",
    "_model layers",
    "_training _build _options _validation _auto",
    "_fit _trainer _stream selection significance",
    "sklearn dask onnx _onnx _storage _tables _demo reference",
    "_cli",
    "__init__ __main__",
]
LEVEL_OF = {name: level for level, names in enumerate(LEVELS) for name in names.split()}
EXTRAS = {"sklearn": {"sklearn"}, "dask": {"dask"}, "onnx": {"onnx"}, "_onnx": {"onnx"}}
FILES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def imports(file):
    """The package's own top-level modules that a file imports, and the outside ones."""
    own, outside = set(), set()
    for node in ast.walk(ast.parse((PACKAGE / file).read_text())):
        if isinstance(node, ast.Import):
            outside |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            outside.add(node.module.split(".")[0])
        elif isinstance(node, ast.ImportFrom) and node.level == len(file.parts):
            own |= (
                {node.module.split(".")[0]} if node.module else {alias.name for alias in node.names}
            )
    return own, outside - sys.stdlib_module_names - {"numpy"}


@pytest.mark.parametrize("file", FILES, ids=str)
def test_direction(file):
    name, (own, outside) = file.parts[0].removesuffix(".py"), imports(file)
    assert {each for each in own if LEVEL_OF[each] > LEVEL_OF[name]} == set()
    assert outside <= EXTRAS.get(name, set())


def test_the_reference_stands_alone():
    assert imports(Path("reference.py")) == (set(), set())
