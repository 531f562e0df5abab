import json
import os
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import elm_native as elm
from elm_native._features import ACTIVATIONS
from elm_native.layers import RBF, Chain, Columns, Concat, Dense, Identity, broad, cascade

LAYERS = [
    *(Dense(7, activation=activation) for activation in ACTIVATIONS),
    Dense(7, weights="pairs"),
    Dense(7, weights="hadamard"),
    Chain(Concat(RBF(5), Identity(), Columns([1])), RBF(4, centers="kmeans")),
    broad(2, 3, 5),
    cascade(2, 5, modified=True),
    "auto",
]


@pytest.fixture
def saved(smooth, tmp_path):
    model = elm.fit(smooth[0][:20], smooth[1][:20], hidden=Dense(3), alpha=1.0, random_state=0)
    elm.save(model, tmp_path / "model.elm")
    return model, tmp_path / "model.elm"


def rewrite_manifest(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def test_every_layer_predicts_the_same_in_a_new_process(smooth, tmp_path, python):
    X, y = smooth
    models = [elm.fit(X, y, hidden=layer, alpha=1.0, dtype="float32") for layer in LAYERS]
    for index, model in enumerate(models):
        elm.save(model, tmp_path / str(index))
    np.save(tmp_path / "X.npy", X)
    python(f"""
        import os; os.chdir({str(tmp_path)!r})
        np.save("out", [elm.load(str(i)).predict(np.load("X.npy")) for i in range({len(models)})])
    """)
    assert_array_equal(np.load(tmp_path / "out.npy"), [model.predict(X) for model in models])


@pytest.mark.parametrize(
    "classes",
    [["ä", "b"], [False, True], np.uint8([0, 1]), np.array(["a", 2], object), [b"a", b"b"]],
)
def test_labels_and_report_survive(smooth, tmp_path, classes):
    X, y = smooth
    model = elm.fit(X, np.asarray(classes)[(y > 0).astype(int)], hidden=Dense(9), alpha=1.0)
    elm.save(model, tmp_path / "m")
    loaded = elm.load(tmp_path / "m")
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert (loaded.report, repr(loaded)) == (model.report, repr(model))


def test_the_file_is_an_npz_without_pickle(saved):
    model, path = saved
    with np.load(path, allow_pickle=False) as archive:
        assert any(np.array_equal(archive[name], model.coef) for name in archive.files)


def test_truncation_is_noticed(saved):
    _, path = saved
    whole = path.read_bytes()
    for length in range(0, len(whole), 37):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated, corrupt or not"):
            elm.load(path)


def test_a_flipped_bit_is_noticed_or_harmless(saved, tmp_path):
    _, path = saved
    whole, refused = path.read_bytes(), 0
    positions = range(0, len(whole), 5)
    for position in positions:
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        path.write_bytes(damaged)
        try:
            loaded = elm.load(path)
        except ValueError:
            refused += 1
        else:
            elm.save(loaded, tmp_path / "again")
            assert (tmp_path / "again").read_bytes() == whole
    assert refused > len(positions) / 2


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite_manifest(saved[1], lambda manifest: manifest.update(version=99))
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        elm.load(saved[1])


def test_parts_that_do_not_fit_are_refused(saved):
    rewrite_manifest(saved[1], lambda manifest: manifest["arrays"].reverse())
    with pytest.raises(ValueError, match="corrupt"):
        elm.load(saved[1])


def test_a_failed_save_leaves_the_old_file(saved, smooth, monkeypatch):
    _, path = saved
    before = path.read_bytes()

    def fail(_):
        raise OSError("disk full")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        elm.save(elm.fit(*smooth, hidden=Dense(5), alpha=1.0), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_links_and_permissions(saved):
    model, path = saved
    link = path.with_name("latest")
    link.symlink_to(path)
    path.chmod(0o600)
    elm.save(model, link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600


def test_bad_arguments(saved, tmp_path):
    model, path = saved
    with pytest.raises(TypeError, match="then a path"):
        elm.save(path, model)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        elm.save(model, tmp_path / "absent" / "model")
    with pytest.raises(ValueError, match="not a regular file"):
        elm.save(model, tmp_path)
    with pytest.raises(FileNotFoundError):
        elm.load(tmp_path / "absent")
    pairs = np.fromiter([(0, 1), (1, 0)], object)
    with pytest.raises(TypeError, match="tuple, which a model file cannot hold"):
        elm.save(elm.fit(np.eye(2), pairs, hidden=Dense(2), alpha=1.0), path)
