import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native.layers import Dense


def build(layer, X, y=None, **options):
    y = X[:, 0] if y is None else y
    defaults = {"alpha": 1.0, "scale": None, "random_state": 0}
    return elm.fit(X, y, hidden=layer, **defaults | options)


def affine_map(model, n_inputs):
    """W and b of a layer with the identity activation."""
    b = model.transform(np.zeros((1, n_inputs)))[0]
    return model.transform(np.eye(n_inputs)) - b, b


def test_uniform_weights_are_those_of_2006(smooth):
    W, b = affine_map(build(Dense(4000, activation="identity", weights="uniform"), smooth[0]), 5)
    quantiles = np.linspace(0, 1, 5)
    assert_allclose(np.quantile(W, quantiles), 2 * quantiles - 1, atol=0.03)
    assert_allclose(np.quantile(b, quantiles), quantiles, atol=0.03)


@pytest.mark.parametrize("weights", ["gaussian", "orthogonal"])
def test_weights_are_sized_to_the_data(rng, weights):
    X = 1000 + 40 * rng.normal(size=(3000, 3)) @ rng.normal(size=(3, 20))
    z = build(Dense(500, activation="identity", weights=weights), X).transform(X)
    assert z.var(axis=0).mean() == pytest.approx(1, abs=0.15)
    assert np.abs((z > 0).mean(axis=0) - 0.5).max() < 0.47


def test_orthogonal_weights_are_orthogonal_in_runs(smooth):
    W, _ = affine_map(build(Dense(12, activation="identity", weights="orthogonal"), smooth[0]), 5)
    for run in (W[:, :5], W[:, 5:10], W[:, 10:]):
        assert_allclose(np.triu(run.T @ run, 1), 0, atol=1e-12)


@pytest.mark.parametrize("weights", ["uniform", "gaussian", "orthogonal"])
def test_a_wider_layer_starts_with_the_narrower_one(smooth, weights):
    narrow, wide = (build(Dense(n, weights=weights), *smooth) for n in (13, 60))
    assert_allclose(wide.transform(smooth[0])[:, :13], narrow.transform(smooth[0]), atol=1e-12)


def test_gain_multiplies_the_whole_argument(smooth):
    X = smooth[0]
    z = build(Dense(9, activation="identity"), X).transform(X)
    assert_allclose(build(Dense(9, activation="sin", gain=3), X).transform(X), np.sin(3 * z))


def test_given_weights_are_copied_and_see_raw_inputs(smooth):
    X, W, b = smooth[0] + 9, np.eye(5), np.zeros(5)
    layer = Dense.from_weights(W, b, activation="identity")
    W += 1
    assert_array_equal(build(layer, X, scale="auto").transform(X), X)
    with pytest.raises(ValueError, match="W has 5 rows, but the layer gets 2"):
        build(layer, X[:, :2])


def test_recipes_are_values():
    assert Dense(3) == Dense(3) != Dense(4)
    with pytest.raises(dataclasses.FrozenInstanceError):
        Dense(3).n = 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Dense(0), "n must be at least 1"),
        (lambda: Dense(2.0), "n must be a whole number"),
        (lambda: Dense(2, activation="swish"), "activation='swish'.*'relu'"),
        (lambda: Dense(2, weights=np.eye(2)), "weights="),
        (lambda: Dense(2, gain=0), "gain"),
        (lambda: Dense.from_weights(np.ones((2, 3)), np.ones(2)), "b has shape"),
        (lambda: Dense.from_weights([[np.inf]], [0]), "W has infinity"),
    ],
)
def test_bad_recipes(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
