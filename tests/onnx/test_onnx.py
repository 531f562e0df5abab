import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
import elm_native.onnx
import onnx
from elm_native._features import ACTIVATIONS
from elm_native.layers import (
    RBF,
    Boxes,
    Chain,
    Columns,
    Concat,
    Conv,
    Dense,
    Identity,
    Kernel,
    Ramps,
    ReceptiveFields,
    Temporal,
    broad,
    cascade,
    deep,
)
from elm_native.onnx import _graph as graph

TABLE_LAYERS = [
    *(Dense(9, activation=activation) for activation in ACTIVATIONS),
    Dense(70, weights="hadamard"),
    Chain(Concat(RBF(5), Identity(), Columns([1])), RBF(4, centers="kmeans")),
    broad(2, 3, 5),
    cascade(2, 5, modified=True),
    deep([4, 9]),
    Concat(Ramps(30), Boxes(30, penalty=2), Kernel(20, shape="matern", metric="learnt")),
    "auto",
]
IMAGE_LAYERS = [
    Conv(3, size=4, stride=2),
    Chain(Conv(2, grid=5), Conv(3)),
    ReceptiveFields(9),
    "auto",
]
DTYPES = ["float32", "float64"]


def assert_predicts_alike(run, model, X):
    """A float32 model is held to the size of its own rounding errors."""
    exact = replace(model, features=replace(model.features, dtype="float64")).predict(X)
    rounding = np.abs(model.predict(X) - exact).max()
    assert rounding < 1e-3
    exported = run(model, X)["prediction"]
    assert (exported.shape, exported.dtype) == (exact.shape, exact.dtype)
    assert_allclose(exported, exact, atol=1e-7 + 5 * rounding)


@pytest.fixture
def run(tmp_path):
    def exported_outputs(model, X):
        elm.onnx.export(model, tmp_path / "model.onnx")
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        outputs = session.run(None, {"X": X.astype(model.report.dtype)})
        return dict(zip((each.name for each in session.get_outputs()), outputs, strict=True))

    return exported_outputs


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("hidden", TABLE_LAYERS, ids=repr)
def test_table_layers(smooth, run, hidden, dtype):
    X, y = smooth[0].astype(dtype), smooth[1]
    model = elm.fit(X[:300], y[:300], hidden=hidden, alpha=0.1, dtype=dtype, random_state=0)
    assert_predicts_alike(run, model, X[300:])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(9, 11), (9, 11, 1), (12, 10, 3)])
@pytest.mark.parametrize("hidden", IMAGE_LAYERS, ids=repr)
def test_image_layers(rng, run, hidden, shape, dtype):
    X, y = rng.integers(0, 256, (60, *shape), np.uint8), rng.random((40, 2))
    X[-1, :6] = 7
    model = elm.fit(X[:40], y, hidden=hidden, alpha=1.0, dtype=dtype, random_state=0)
    for each in (model, elm.selection.prune(model, X[:40], y, n_hidden=3, alpha=1.0)):
        assert_predicts_alike(run, each, X[40:])


@pytest.mark.parametrize(
    "classes",
    [["b", "ä", "=c"], np.array(["x", "yy"], object), [7, -1, 2**40], [False, True], [0.5, 2.0]],
)
def test_labels_and_probabilities(smooth, run, classes):
    X, y = smooth[0], np.asarray(classes)[(2 * smooth[1]).astype(int) % len(classes)]
    model = elm.fit(X, y, hidden=60, task="classification", random_state=0)
    outputs = run(model, X)
    assert list(outputs) == ["label", "probabilities"]
    assert outputs["label"].tolist() == model.predict(X).tolist()
    assert_allclose(outputs["probabilities"], model.predict_proba(X), atol=1e-9)


def test_multilabel(smooth, run):
    X = smooth[0]
    model = elm.fit(X, X[:, :3] > 0, hidden=40, random_state=0)
    outputs = run(model, X)
    assert_array_equal(outputs["label"], model.predict(X))
    assert_allclose(outputs["probabilities"], model.predict_proba(X), atol=1e-9)


def test_categories_gaps_and_heavy_tails(rng, run, tmp_path):
    codes, size = rng.integers(3, size=300).astype(float), rng.lognormal(0, 2, 300)
    y = codes + np.log(size)
    codes[:10], size[5:15] = np.nan, np.nan
    frame = pd.DataFrame({"kind": pd.Series(codes).map({0: "a", 1: "b", 2: "c"}), "size": size})
    model = elm.fit(frame, y, hidden=30, missing="impute", random_state=0)
    assert "compressed" in model.report.scale
    codes[20], frame.loc[20, "kind"] = -1, "unseen"
    assert_allclose(
        run(model, np.column_stack([codes, size]))["prediction"], model.predict(frame), atol=1e-9
    )
    metadata = {
        each.key: json.loads(each.value)
        for each in onnx.load(tmp_path / "model.onnx").metadata_props
    }
    assert metadata == {"columns": ["kind", "size"], "categories": [["a", "b", "c"], None]}


def test_a_sparse_model_that_uses_some_columns(rng, run):
    X = scipy.sparse.random(60, 5000, 0.002, "csr", random_state=0)
    model = elm.fit(X, rng.random(60), alpha=0.1, random_state=0)
    assert model.features.schema.used is not None
    assert_allclose(run(model, X.toarray())["prediction"], model.predict(X), atol=1e-6)


def test_what_cannot_be_exported_is_named(smooth, tmp_path, monkeypatch):
    X, y = smooth
    mixed = elm.fit(X, np.array([1, "a"], object)[(y > 0) * 1], hidden=5)
    with pytest.raises(ValueError, match="Labels such as 1 and 'a' cannot be exported"):
        elm.onnx.export(mixed, tmp_path / "out")
    with pytest.raises(TypeError, match="not a Trainer"):
        elm.onnx.export(elm.Trainer(), tmp_path / "out")
    monkeypatch.setattr(graph, "_MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="exceed the 2 GB"):
        elm.onnx.export(elm.fit(X, y, hidden=50), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_automatic_layers_encodings(run, rng):
    codes = np.column_stack(
        [rng.integers(40, size=900), rng.integers(2, size=900), rng.normal(size=900)]
    )
    y = np.sin(codes[:, 0]) + codes[:, 1] * codes[:, 2]
    codes[rng.random(codes.shape) < 0.1] = np.nan
    codes[-5:, :2] = -1, 99
    frame = pd.DataFrame(codes, columns=["shop", "kind", "size"])
    for name in ("shop", "kind"):
        frame[name] = frame[name].map("c{:02.0f}".format, na_action="ignore")
    model = elm.fit(frame[:800], y[:800], missing="impute", random_state=0)
    assert_allclose(run(model, codes)["prediction"], model.predict(frame), atol=1e-7)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(60, 40), (60, 3, 25)])
def test_series(run, rng, shape, dtype):
    X = rng.normal(size=shape).astype(np.float32)
    model = elm.fit(X, rng.normal(size=60), hidden=Temporal(500), alpha=10, dtype=dtype)
    assert_allclose(run(model, X)["prediction"], model.predict(X), atol=1e-4)


def test_dates(run, rng):
    times = pd.date_range("1969", periods=400, freq="31h", tz="Asia/Tokyo")
    X, y = pd.DataFrame({"at": times, "x": rng.random(400)}), times.hour / 2
    seconds = (times.tz_localize(None) - pd.Timestamp(0)).total_seconds()
    model, cells = elm.fit(X, y, hidden=30), np.column_stack([seconds, X["x"]])
    assert_allclose(run(model, cells)["prediction"], model.predict(X), atol=1e-6)
    # The cosines of two weekdays differ only by rounding.
    steps = elm.fit(X, times.day_of_week / 2, hidden=elm.layers.Ramps(80))
    assert_allclose(run(steps, cells)["prediction"], steps.predict(X), atol=1e-6)
    with pytest.raises(ValueError, match="seconds of a date"):
        run(elm.fit(X, y, hidden=30, dtype="float32"), cells)


def test_late_categories_and_columns(run, rng):
    codes = np.append(rng.integers(2, size=1000), rng.integers(4, size=200))
    cells = np.column_stack([codes, (np.arange(1200) >= 1000) * rng.random(1200)])
    X, y = (
        pd.DataFrame({"kind": np.array(list("abcd"))[codes], "x": cells[:, 1]}),
        cells.sum(axis=1),
    )
    trainer = elm.Trainer(hidden=10, alpha=0.1)
    for rows in (slice(1000), slice(1000, None)):
        trainer.update(X[rows], y[rows])
    model = trainer.solve()
    cells[:, 0] = X["kind"].map(model.features.schema.kinds[0].labels.index)
    assert_allclose(run(model, cells)["prediction"], model.predict(X), atol=1e-9)
