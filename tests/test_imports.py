"""Imports go one way, as docs/architecture.md lays out."""

import ast
import graphlib
import importlib.util
import sys
from pathlib import Path

import pytest

import elm_native

PACKAGE = Path(elm_native.__file__).parent
# A part imports only from itself and from those before it.
ORDER = [
    "reference", "_base", "_data", "_features", "layers", "_readout", "_model", "_train", "_stream",
    "selection", "significance", "_format", "_state", "_trainer", "_estimators", "sklearn",
    "dask", "onnx", "_cli", "__init__", "__main__",
]  # fmt: skip
LIBRARIES = {
    "_base": {"tqdm"},
    "_data": {"pyarrow", "pytimeparse2"},
    "_cli": {"chardet", "filelock", "pyarrow"},
    "_estimators": {"sklearn"},
    "sklearn": {"sklearn"},
    "dask": {"dask"},
    "onnx": {"onnx"},
}
FILES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def module_name(file):
    return ".".join(["elm_native", *file.with_suffix("").parts]).removesuffix(".__init__")


MODULES = {module_name(file): file for file in FILES}


def imports(file, source=None):
    """The full names of the modules that a file imports, anywhere in it."""
    package = ".".join(["elm_native", *file.parts[:-1]])
    for node in ast.walk(ast.parse(source or (PACKAGE / file).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{base}.{alias.name}" for alias in node.names):
                yield name if name in MODULES else base


def forbidden(file, source=None):
    part = file.parts[0].removesuffix(".py")
    for name in imports(file, source):
        library, inner, *_ = [*name.split("."), "__init__"]
        if library == "elm_native":
            # The reference checks the library, so the library may not lean on it.
            leans = inner == "reference" and part not in ("_cli", "__init__", "reference")
            if leans or ORDER.index(inner) > ORDER.index(part):
                yield name
        elif library not in {*sys.stdlib_module_names, "numpy", *LIBRARIES.get(part, ())}:
            yield name


@pytest.mark.parametrize("file", FILES, ids=str)
def test_direction(file):
    assert list(forbidden(file)) == []


@pytest.mark.parametrize(
    "source",
    [
        "from .._readout.solve import solve",
        "from .. import _model",
        "from .. import fit",
        "from .. import reference",
        "from elm_native._train import fit",
        "import elm_native._stream.state",
        "def later():\n    from .._format import kinds",
        "import pandas",
        "import pyarrow",
    ],
)
def test_an_import_the_wrong_way_is_noticed(source):
    assert list(forbidden(Path("layers/_dense.py"), source))


def test_no_modules_import_one_another():
    graph = {name: set(imports(file)) - {name} for name, file in MODULES.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(MODULES)


def test_few_modules_lie_loose():
    assert len([file for file in FILES if len(file.parts) == 1 and "__" not in file.name]) <= 6
