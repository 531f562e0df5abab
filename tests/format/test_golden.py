"""Files of every format version open, and damaged ones fail cleanly."""

import contextlib
import json
import re
import shutil
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

import elm_native as elm
from elm_native._format.kinds import KINDS
from elm_native._format.migrations import FORMAT_VERSION
from make_golden import GOLDEN, kind_of, outcome, read, stored_files

FILES = [path for folder in sorted(GOLDEN.iterdir()) for path in stored_files(folder)]
CURRENT = GOLDEN / str(FORMAT_VERSION)
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    3,
    2**62,
    10**30,
    0.5,
    float("nan"),
    "",
    "x",
    [],
    [1],
    {},
    {"array": 0},
    {"array": 1},
]


def name_of(path):
    return f"{path.parent.name}/{path.name}"


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_a_golden_file_gives_its_recorded_outcome(path):
    with np.load(path.with_name("expected.npz")) as expected:
        tolerance = 1e-4 if "float32" in path.name else 1e-6
        assert_allclose(outcome(read(path), kind_of(path)), expected[path.stem], atol=tolerance)


@pytest.mark.parametrize("folder", sorted(GOLDEN.iterdir()), ids=lambda folder: folder.name)
def test_a_golden_table_model_can_be_updated(folder, cli):
    for path in folder.glob("frame-command.elm*"):
        shutil.copy(path, path.name.replace("frame-command.elm", "model"))
    assert cli.json("update", "model", folder / "table.csv")["rows"] == 96
    assert not cli.json("info", "model")["holds_rows"]
    assert cli.json("update", "model", folder / "table.csv")["rows"] == 144


def test_every_kind_has_a_golden_file():
    kinds = set()
    for path in CURRENT.parent.glob("*/*.elm*"):
        with zipfile.ZipFile(path) as archive:
            kinds |= set(re.findall(r'"kind": "(.*?)"', archive.read("manifest.json").decode()))
    assert set(KINDS) - kinds == {"pickled trainer", "state without rows", "few row sums"}


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def mutated(members, rng):
    """The members with one change. Their checksums will be right, so only the loader can notice."""
    name = "manifest.json" if rng.random() < 0.7 else str(rng.choice(list(members)))
    if name == "manifest.json":
        manifest = json.loads(members[name])
        found = list(places(manifest))
        (tree, key), (other, other_key) = (found[at] for at in rng.integers(len(found), size=2))
        tree[key] = (
            json.loads(json.dumps(other[other_key]))
            if rng.random() < 0.3
            else ODD_VALUES[rng.integers(len(ODD_VALUES))]
        )
        return members | {name: json.dumps(manifest).encode()}
    content = bytearray(members[name])
    content[rng.integers(min(len(content), 70) if rng.random() < 0.7 else len(content))] = (
        rng.choice(list(b"0189,(<>fiuOU\xff"))
    )
    return members | {name: bytes(content)}


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("path", sorted(CURRENT.glob("*.elm")), ids=name_of)
def test_a_mutated_file_works_or_raises_a_clean_error(path, tmp_path, rng):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    refused = 0
    for _ in range(150):
        with zipfile.ZipFile(tmp_path / "mutant", "w") as archive:
            for name, content in mutated(members, rng).items():
                archive.writestr(name, content)
        try:
            document = elm.load(tmp_path / "mutant")
        except ValueError:
            refused += 1
            continue
        with contextlib.suppress(ValueError, TypeError):
            outcome(document, kind_of(path))
    assert 50 < refused < 150
