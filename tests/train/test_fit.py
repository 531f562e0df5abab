import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import datasets
import elm_native as elm
from elm_native import reference
from elm_native._features import ACTIVATIONS
from elm_native.layers import Dense

SMALL = {"hidden": Dense(30), "alpha": 0.1, "random_state": 0}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_fit_and_predict_equal_the_reference(smooth, rng, activation, alpha):
    X, y = smooth
    W, b = rng.normal(size=(5, 40)), rng.normal(size=40)
    layer = Dense.from_weights(W, b, activation=activation)
    model = elm.fit(X, y, hidden=layer, alpha=alpha, scale=None)
    fitted = reference.fit(X, y, W, b, activation=activation, alpha=alpha, fit_intercept=True)
    assert_allclose(elm.predict(model, X + 0.1), reference.predict(fitted, X + 0.1), atol=1e-9)


def test_the_2006_recipe_on_satellite(satellite):
    X, y, X_test, y_test = satellite
    layer = Dense(500, activation="sigmoid", weights="uniform")
    model = elm.fit(
        X, y, hidden=layer, alpha=0, scale="minmax", fit_intercept=False, random_state=0
    )
    assert model.score(X_test, y_test) > 0.875
    assert not model.intercept.any()


def test_the_2006_layer_on_mnist(shared):
    layer = Dense(1024, activation="sigmoid", weights="uniform")
    X, y = shared(datasets.mnist, "train")
    model = elm.fit(X, y, hidden=layer, alpha=1.0, scale="minmax", random_state=0)
    assert model.score(*shared(datasets.mnist, "t10k")) > 0.925
    assert (model.report.dtype, model.report.solver, model.report.notes) == (
        "float32",
        "cholesky",
        (),
    )


def test_whole_weights_equal_repeated_rows(smooth, rng):
    X, y = smooth[0][:300], smooth[1][:300]
    counts = rng.integers(0, 4, len(X))
    for scale in ("standard", "minmax"):
        weighted = elm.fit(X, y, sample_weight=counts, scale=scale, **SMALL)
        repeated = elm.fit(X.repeat(counts, 0), y.repeat(counts), scale=scale, **SMALL)
        assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-9)


@pytest.mark.parametrize("scale", ["standard", "minmax", None])
def test_scaling_is_learnt_in_fit(smooth, scale):
    X, y = smooth
    X = np.column_stack([X * [1, 10, 100, 1e-3, 1] + 50, np.full(len(X), 0.1)])
    layer = Dense.from_weights(np.eye(6), np.zeros(6), activation="identity")
    model = elm.fit(X, y, hidden=layer, alpha=1.0, scale=scale)
    shift, spread = {
        "standard": (X.mean(0), np.append(X[:, :5].std(0), 1)),
        "minmax": (X.min(0), np.append(np.ptp(X[:, :5], axis=0), 1)),
        None: (0, 1),
    }[scale]
    assert_allclose(model.transform(X[:7] + 1), (X[:7] + 1 - shift) / spread)


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        *((source, {}, "float32") for source in ["float32", "float16", "uint8", "int8", "bool"]),
        *((source, {}, "float64") for source in ["float64", "int16", "int64", "longdouble", ">f8"]),
        ("float64", {"dtype": np.float32}, "float32"),
        ("uint8", {"dtype": "float64"}, "float64"),
        ("float32", {"alpha": 0}, "float64"),
        ("float32", {"alpha": 0, "dtype": "float32"}, "float64"),
    ],
)
def test_precision_of_the_hidden_layer(rng, source, options, expected):
    X, y = rng.integers(0, 2, (200, 9)).astype(source), rng.normal(size=200)
    model = elm.fit(X, y, **SMALL | options)
    plain = elm.fit(X.astype(float), y, **SMALL | options | {"dtype": expected})
    assert model.transform(X).dtype == expected
    assert_array_equal(model.predict(X), plain.predict(X.astype(float)))


def test_memory_layout_does_not_matter(smooth, tmp_path):
    X, y = smooth
    np.save(tmp_path / "X.npy", X)
    unaligned = np.frombuffer(b"0" + X.tobytes(), offset=1).reshape(X.shape)
    mapped, strided = np.load(tmp_path / "X.npy", mmap_mode="r"), X.repeat(2, 1)[:, ::2]
    backwards = X[::-1].copy()[::-1]
    expected = elm.fit(X, y, **SMALL).predict(X)
    for same in [
        np.asfortranarray(X),
        strided,
        backwards,
        mapped,
        unaligned,
        X.tolist(),
        X.astype("O"),
    ]:
        assert_array_equal(elm.fit(same, y.repeat(2)[::2], **SMALL).predict(same), expected)


@pytest.mark.parametrize("dtype", ["float64", "int32", "float16"])
@pytest.mark.parametrize("alpha", [0, 1.0])
def test_neither_x_nor_h_is_held_whole(rng, dtype, alpha):
    X = np.asfortranarray(rng.integers(0, 9, (400_000, 64), np.int8), dtype)
    y = rng.integers(0, 2, len(X))
    tracemalloc.start()
    elm.fit(X, y, hidden=Dense(128), alpha=alpha).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 45e6 < X.nbytes


def test_features_are_reused_as_they_are(smooth):
    X, y = smooth
    first = elm.fit(X, y, **SMALL, dtype="float32")
    second = elm.fit(X[:100] * 3, y[:100] > 0, hidden=first.features, alpha=1.0)
    assert_array_equal(second.transform(X), first.transform(X))


def test_seeds(smooth):
    def coef(random_state):
        return elm.fit(*smooth, **SMALL | {"random_state": random_state}).coef

    for make in (int, np.int64, np.random.default_rng, np.random.RandomState):
        assert_array_equal(coef(make(3)), coef(make(3)))
        assert not np.allclose(coef(make(3)), coef(make(4)))
    assert not np.allclose(coef(None), coef(None))


def test_one_row_is_enough():
    assert_allclose(elm.fit([[1.0, 2.0]], [3.0], **SMALL).predict([[5, 5]]), [3])


@pytest.mark.parametrize("scale", ["auto", "minmax", None])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite_are_located(rng, scale, value, word):
    X, y = rng.normal(size=(70_000, 3)), rng.normal(size=70_000)
    model, spoilt = elm.fit(X, y, scale=scale, **SMALL), X.copy()
    spoilt[69_000, 2] = value
    for call in (model.predict, model.transform, lambda X: elm.fit(X, y, scale=scale, **SMALL)):
        with pytest.raises(ValueError, match=f"X has {word} at row 69000, column 2"):
            call(spoilt)
    with pytest.raises(ValueError, match=f"y has {word} at row 69000"):
        elm.fit(X, spoilt[:, 2], **SMALL)
    with pytest.raises(ValueError, match=f"sample_weight has {word} at row 69000"):
        elm.fit(X, y, sample_weight=np.abs(spoilt[:, 2]), **SMALL)


@pytest.mark.parametrize("alpha", [0, 1.0])
@pytest.mark.parametrize("rows", [10, 1000])
def test_overflow_is_an_error_not_a_model_of_nan(smooth, alpha, rows):
    X, y = smooth[0][:rows], smooth[1][:rows]
    with pytest.raises(ValueError, match="too large"):
        elm.fit(X * 1e200, y, hidden=Dense(20, weights="uniform"), alpha=alpha, scale=None)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"X": np.ones(4)}, ValueError, "X must be 2-D.*reshape"),
        ({"X": np.ones((4, 2, 2, 2, 2))}, ValueError, "Pass rows x columns, series as"),
        ({"X": np.ones((0, 2))}, ValueError, "X is empty"),
        ({"X": np.ones((4, 0))}, ValueError, "X is empty"),
        ({"X": [[1, 2], [3]]}, ValueError, "X is not a rectangular"),
        ({"X": np.full((4, 2), "a")}, TypeError, "X must hold numbers"),
        ({"X": np.ones((4, 2)) * 1j}, ValueError, "Complex"),
        ({"X": np.ma.masked_equal(np.eye(4), 1)}, ValueError, "masked"),
        ({"X": None}, TypeError, "X is None"),
        ({"y": np.ones(3)}, ValueError, "4 rows but y has 3"),
        ({"y": np.ones((4, 0))}, ValueError, "y must be 1-D"),
        ({"sample_weight": [1, 1]}, ValueError, "one weight a row"),
        ({"sample_weight": [1, -1, 1, 1]}, ValueError, "negative at row 1"),
        ({"sample_weight": [0, 0, 0, 0]}, ValueError, "zero for every row"),
        ({"alpha": -1}, ValueError, "alpha"),
        ({"alpha": np.nan}, ValueError, "alpha"),
        ({"alpha": None}, TypeError, "alpha"),
        ({"hidden": 0}, ValueError, "hidden"),
        ({"hidden": 2.5}, TypeError, "hidden"),
        ({"hidden": Dense}, TypeError, "hidden"),
        ({"task": "ranking"}, ValueError, "task='ranking'.*'regression'"),
        ({"scale": "robust"}, ValueError, "scale='robust'"),
        ({"missing": "drop"}, ValueError, "missing='drop'"),
        ({"progress": "yes"}, ValueError, "progress"),
        ({"alpha": []}, ValueError, "alpha is an empty"),
        ({"alpha": "gcv"}, ValueError, "alpha='gcv'"),
        ({"hidden": "rbf"}, ValueError, "hidden='rbf'"),
        ({"class_weight": "balanced"}, ValueError, "needs a classification"),
        ({"solver": "qr"}, ValueError, "solver='qr'"),
        ({"dtype": "float16"}, ValueError, "dtype"),
        ({"dtype": "fast"}, ValueError, "dtype"),
        ({"fit_intercept": "no"}, TypeError, "fit_intercept"),
        ({"random_state": -1}, ValueError, "random_state"),
        ({"random_state": "a"}, TypeError, "random_state"),
        ({"n_threads": 0}, ValueError, "n_threads"),
    ],
)
def test_bad_input(change, error, message):
    with pytest.raises(error, match=message):
        elm.fit(**{"X": np.eye(4), "y": np.arange(4.0)} | SMALL | change)
