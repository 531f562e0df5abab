import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import datasets
import elm_native as elm
from elm_native import reference
from elm_native.layers import (
    RBF,
    Autoencoder,
    Chain,
    Concat,
    Conv,
    Dense,
    Identity,
    ReceptiveFields,
    deep,
)
from elm_native.sklearn import ELMClassifier

LAYERS = [
    Conv(6),
    ReceptiveFields(200),
    Autoencoder(60),
    deep([40, 30, 200]),
    Chain(Conv(8, grid=3), Dense(200)),
    Chain(Identity(), Conv(8, grid=5), Conv(30, size=2, grid=2)),
    Chain(Conv(8), ReceptiveFields(200)),
    Concat(Conv(2), RBF(100), ReceptiveFields(50)),
    "auto",
]


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    X, (train, test) = X.reshape(-1, 8, 8).astype(np.uint8), datasets.split(len(X), 1300, 0)
    return X[train], y[train], X[test], y[test]


@pytest.mark.parametrize("hidden", LAYERS, ids=repr)
def test_each_layer_learns_streams_and_is_saved(digits, hidden, tmp_path):
    X, y, X_test, y_test = digits
    trainer = elm.Trainer(hidden=hidden, alpha=0.1, dtype="float64", random_state=0)
    trainer.update(X[:500], y[:500])
    elm.save(trainer, tmp_path / "trainer")
    trainer = elm.load(tmp_path / "trainer")
    trainer.update(X[500:], y[500:])
    model = trainer.solve()
    assert model.score(X_test, y_test) > 0.92
    assert_allclose(model.coef, elm.fit(X, y, hidden=model.features, alpha=0.1).coef, atol=1e-6)
    elm.save(model, tmp_path / "model")
    assert_array_equal(elm.load(tmp_path / "model").transform(X_test), model.transform(X_test))


def test_conv_is_the_reference_on_colour_images(rng):
    X = rng.integers(0, 256, (30, 12, 17, 3), np.uint8)
    model = elm.fit(X, rng.random(30), hidden=Conv(5, size=4, stride=2, grid=2), dtype="float64")
    conv = model.features.neurons
    assert_allclose(conv.filters.sum(axis=(1, 2, 3)), 0, atol=1e-12)
    expected = reference.conv(
        X / 255, conv.filters, stride=2, grid=2, floor=conv.floor, threshold=conv.threshold
    )
    assert_allclose(model.transform(X), expected, atol=1e-7)
    assert "12 x 17 x 3 images" in repr(model)


@pytest.mark.parametrize("hidden", [Conv(3), ReceptiveFields(40)], ids=repr)
def test_types_ranges_and_layouts_of_pixels_do_not_matter(digits, hidden, tmp_path):
    X, y = digits[0][:300], digits[1][:300]
    np.save(tmp_path / "X.npy", X)

    def transform(images):
        model = elm.fit(
            images,
            y,
            hidden=hidden,
            alpha=1.0,
            dtype="float64",
            random_state=0,
            n_threads=1 + len(images[0]) % 2,
        )
        return model.transform(images)

    expected = transform(X)
    mapped = np.load(tmp_path / "X.npy", "r")
    for same in (
        X / 16,
        X * 1e6 - 5,
        X[..., None],
        np.asfortranarray(X),
        list(X),
        X.tolist(),
        mapped,
    ):
        assert_allclose(transform(same), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("narrow", "wide"), [(Conv(2), Conv(5)), (ReceptiveFields(9), ReceptiveFields(30))]
)
def test_image_layers_nest_and_can_be_pruned(digits, narrow, wide):
    X, y, _, _ = digits
    small, large = (
        elm.fit(X, y, hidden=each, random_state=0, dtype="float64") for each in (narrow, wide)
    )
    H = large.transform(X[:50])
    assert_allclose(H[:, : small.n_hidden], small.transform(X[:50]), atol=1e-12)
    kept = elm.selection.prune(large, X, y, n_hidden=7).transform(X[:50])
    assert np.abs(kept[:, :, None] - H[:, None]).max(axis=0).min(axis=1).max() < 1e-12
    curve = elm.significance.error_curve(X, y, hidden=narrow, widths=[5, 300], random_state=0)
    assert curve.errors[1] < curve.errors[0] / 3


def test_receptive_fields_are_rectangles(rng):
    X = rng.random((100, 10, 14, 2))
    weights = elm.fit(
        X, rng.random(100), hidden=ReceptiveFields(50), random_state=0
    ).features.neurons.weights
    used = weights.T.reshape(50, 10, 14, 2) != 0
    rows, columns = used.any(axis=(2, 3)), used.any(axis=(1, 3))
    assert_array_equal(used.all(axis=3), rows[:, :, None] & columns[:, None])
    assert used.mean(axis=(1, 2, 3)).max() <= 0.25


def test_an_autoencoder_finds_the_subspace_of_the_data(rng):
    basis = np.linalg.qr(rng.normal(size=(30, 3)))[0]
    X = rng.normal(size=(2000, 3)) @ basis.T + 0.01 * rng.normal(size=(2000, 30))
    W = elm.fit(X, X[:, 0], hidden=Autoencoder(10), scale=None).features.neurons.weights
    assert np.linalg.norm(basis.T @ W) > 0.999 * np.linalg.norm(W)


def test_the_automatic_layer_sees_brightness_as_well_as_shape(rng):
    X = rng.random((600, 10, 10)) + (y := rng.random(600))[:, None, None]
    model = elm.fit(X[:400], y[:400], random_state=0)
    assert "conv" in model.report.hidden
    assert model.score(X[400:], y[400:]) > 0.9


def test_blank_and_tiny_images(rng):
    y = rng.random(20)
    assert_allclose(elm.fit(np.zeros((20, 9, 9)), y).predict(np.zeros((1, 9, 9))), y.mean())
    assert "conv" not in elm.fit(rng.random((20, 2, 3)), y).report.hidden


def test_images_through_scikit_learn_and_dask(digits):
    import dask.array

    import elm_native.dask

    X, y, X_test, y_test = digits
    options = {"hidden": Conv(6), "augment": elm.Augment(rotate=5), "random_state": 0}
    estimator = ELMClassifier(**options).fit(X[:700], y[:700]).partial_fit(X[700:], y[700:])
    assert pickle.loads(pickle.dumps(estimator)).score(X_test, y_test) > 0.95
    model = elm_native.dask.fit(dask.array.from_array(X, (400, 4, 8)), y, **options)
    predicted = elm_native.dask.predict(model, dask.array.from_array(X_test, 200)).compute()
    assert np.mean(predicted == y_test) > 0.95


def test_mnist(shared):
    X, y = shared(datasets.mnist_images, "train")
    model = elm.fit(X[:5000], y[:5000], random_state=0)
    assert model.score(X[-3000:], y[-3000:]) > 0.98


@pytest.mark.parametrize(
    ("shape", "hidden", "message"),
    [
        ((9, 64), Conv(2), r"Conv needs images.*\(N, H, W\)"),
        ((9, 64), ReceptiveFields(2), "ReceptiveFields needs images"),
        ((9, 8, 8), Chain(Dense(64), Conv(2)), "comes first or after a Conv"),
        ((9, 8, 12), Conv(2, size=9), "size 9 are larger than its 8 x 12 images"),
        ((9, 8, 8), Conv(2, size=7, grid=3), "grid of 3 is finer than the 2 places"),
        ((9, 3, 16, 16), Conv(2), r"channels come last.*transpose"),
        ((9, 64, 1), Conv(2, size=2), "larger than its 64 x 1 images"),
        ((9, 4, 4, 4, 4), "auto", "Pass rows x columns, series as .* or images"),
    ],
)
def test_wrong_images_in_fit(rng, shape, hidden, message):
    with pytest.raises(ValueError, match=message):
        elm.fit(rng.random(shape), rng.random(9), hidden=hidden)


@pytest.mark.parametrize("shape", [(3, 8, 9), (3, 8, 8, 3), (3, 4, 16), (3, 64), (8, 8)])
def test_wrong_images_in_predict_and_update(digits, shape):
    trainer = elm.Trainer(hidden=Conv(1), task="classification")
    trainer.update(digits[0][:30], digits[1][:30])
    with pytest.raises(ValueError, match="fitted on 8 x 8 images"):
        trainer.predict(np.zeros(shape))
    with pytest.raises(ValueError, match="fitted on 8 x 8 images"):
        trainer.update(np.zeros(shape), np.zeros(shape[0], int))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Conv(0),
        lambda: Conv(2, size=1),
        lambda: Conv(2, grid="fine"),
        lambda: deep([]),
        lambda: Autoencoder(3, gain=0),
        lambda: ReceptiveFields(3, activation="swish"),
    ],
)
def test_bad_recipes(make):
    with pytest.raises(ValueError, match=r"must be|not known"):
        make()
