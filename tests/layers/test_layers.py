import dataclasses

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native.layers import RBF, Chain, Columns, Concat, Dense, Identity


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


@pytest.mark.parametrize("kind", ["uniform", "gaussian", "orthogonal", "pairs", "rbf"])
def test_a_wider_layer_starts_with_the_narrower_one(smooth, kind):
    narrow, wide = (
        build(RBF(n) if kind == "rbf" else Dense(n, weights=kind), *smooth) for n in (13, 1100)
    )
    assert_allclose(wide.transform(smooth[0])[:, :13], narrow.transform(smooth[0]), atol=1e-12)


def test_layers_nest_on_data_with_a_copied_row(smooth):
    X = np.vstack([smooth[0], smooth[0][:1]])
    narrow, wide = (build(RBF(n), X).transform(X) for n in (5, 500))
    assert_allclose(wide[:, :5], narrow, atol=1e-12)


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


def test_a_pair_neuron_runs_between_rows_of_different_classes(rng):
    X, y = rng.normal(size=(60, 4)), rng.integers(0, 3, 60)
    z = build(Dense(200, activation="identity", weights="pairs"), X, y).transform(X)
    for neuron in z.T:
        (start,), (end,) = (np.flatnonzero(np.abs(neuron - at) < 1e-10) for at in (-1, 1))
        assert y[start] != y[end]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_radial_neurons_sit_on_distinct_rows(smooth, dtype):
    X = smooth[0][:100] + 100
    H = build(RBF(100, width=6, gain=2), X, dtype=dtype).transform(X)
    rows = H.argmax(axis=0)
    assert len(set(rows)) == 100
    assert_allclose(H, elm.reference.rbf(X, X[rows], 3), atol=1e-4 if dtype == "float32" else 1e-12)


def test_the_automatic_width_is_the_mean_distance(smooth):
    X = smooth[0] * 37
    H = build(RBF(200), X).transform(X)
    assert np.sqrt(-np.log(H)).mean() == pytest.approx(1, abs=0.05)


def test_kmeans_finds_clusters(rng):
    X = np.concatenate([rng.normal(size=(400, 1)), 30 + rng.normal(size=(400, 1))])
    H = build(RBF(2, centers="kmeans", width=1), X).transform([[0], [30]])
    assert_allclose(np.sort(H), [[0, 1], [0, 1]], atol=0.03)
    assert H[0].argmax() != H[1].argmax()


def test_compositions(smooth, rng):
    X, W, b = smooth[0], rng.normal(size=(2, 3)), rng.normal(size=3)
    inner = Chain(Columns([-1, 0]), Dense.from_weights(W, b, activation="tanh"))
    expected = np.hstack([X, np.tanh(X[:, [4, 0]] @ W + b)])
    assert_allclose(build(Concat(Identity(), inner), X).transform(X), expected)
    picked = Chain(Concat(Identity(), inner), Columns([6]))
    assert_allclose(build(picked, X).transform(X), expected[:, [6]])
    twins = build(Concat(Dense(3), Dense(3)), X).transform(X)
    assert not np.allclose(twins[:, :3], twins[:, 3:])
    with pytest.raises(ValueError, match="column 5, which is not among the 5"):
        build(Columns([5]), X)


def test_a_wide_composition_is_solved_in_parts(smooth):
    layer = Concat(Dense(2000), Identity(), Chain(Dense(8), RBF(2500)))
    model = build(layer, *smooth)
    coef, _ = elm.reference.readout(
        model.transform(smooth[0]), smooth[1], alpha=1, fit_intercept=True
    )
    assert_allclose(model.coef[:, 0], coef, atol=1e-9)


def test_recipes_are_values():
    assert Dense(3) == Dense(3) != Dense(4)
    assert Chain(RBF(3), Identity()) == Chain(RBF(3), Identity()) != Concat(RBF(3), Identity())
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
        (lambda: RBF(2, centers="grid"), "centers='grid'"),
        (lambda: RBF(2, width=0), "width"),
        (lambda: Columns([]), "indices is empty"),
        (lambda: Columns("age"), "must be a list"),
        (lambda: Columns([True, False]), "positions or names"),
        (lambda: Concat(), "at least one layer"),
        (lambda: Chain([Dense(2)]), "separate arguments"),
        (lambda: Dense.from_weights(np.ones((2, 3)), np.ones(2)), "b has shape"),
        (lambda: Dense.from_weights([[np.inf]], [0]), "W has infinity"),
    ],
)
def test_bad_recipes(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize("n_inputs", [2, 100])
def test_hadamard_weights_act_like_gaussian_ones(rng, n_inputs):
    X, y = 3 * rng.normal(size=(600, n_inputs)) + 7, rng.random(600)
    narrow, wide = (
        elm.fit(
            X,
            y,
            hidden=Dense(n, weights="hadamard", activation="identity", gain=2),
            scale=None,
            random_state=0,
        )
        for n in (70, 300)
    )
    sums, neurons = wide.transform(X), wide.features.neurons
    assert sums.var(axis=0).mean() == pytest.approx(4, rel=0.2)
    assert (np.abs(sums.mean(axis=0)) <= 1.5 * sums.std(axis=0)).all()
    np.testing.assert_allclose(narrow.transform(X), sums[:, :70], atol=1e-12)
    W = elm.reference.hadamard_weights(neurons.diagonals, n_inputs)[:, :300]
    np.testing.assert_allclose(sums, X @ W + neurons.bias, atol=1e-12)
    some = np.array([3, 260, 299])
    np.testing.assert_allclose(
        neurons.take(some).outputs(X, np.float64, 1), sums[:, some], atol=1e-12
    )
    np.testing.assert_allclose(wide.transform(scipy.sparse.csr_array(X)), sums, atol=1e-10)
