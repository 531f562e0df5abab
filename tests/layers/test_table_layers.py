"""Ramps, boxes, kernels and the learnt metric, through every way of training."""

import pickle

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.kernel_ridge import KernelRidge

import elm_native as elm
import elm_native.dask
from elm_native import reference
from elm_native.layers import RBF, Boxes, Concat, Dense, Identity, Kernel, Ramps

RECIPES = [
    Ramps(60),
    Boxes(60, penalty=3),
    RBF(60, shape="laplacian", metric="learnt"),
    RBF(60, shape="matern", metric="learnt", centers="kmeans"),
    Kernel(60),
    Concat(Ramps(20, penalty=0.1), Kernel(40, shape="matern", metric="learnt", penalty=0.5)),
]
each_recipe = pytest.mark.parametrize("recipe", RECIPES, ids=lambda each: repr(each)[:32])


def penalty_of(model):
    penalty = model.features.penalty(1)
    upper = penalty.off_diagonal()
    return upper + np.triu(upper, 1).T + np.diag(penalty.diagonal)


@each_recipe
@pytest.mark.parametrize(
    ("rows", "solver"), [(600, "auto"), (600, "svd"), (55, "auto"), (55, "svd")]
)
def test_the_readout_is_the_references(smooth, rng, recipe, rows, solver):
    X, T = smooth[0][:rows], np.column_stack([smooth[1], smooth[0][:, 0] ** 2])[:rows]
    weights = rng.uniform(0.5, 2, rows)
    model = elm.fit(
        X, T, hidden=recipe, alpha=0.3, solver=solver, sample_weight=weights, random_state=0
    )
    options = {"alpha": 0.3, "fit_intercept": True, "sample_weight": weights}
    coef, intercept = reference.readout(model.transform(X), T, penalty=penalty_of(model), **options)
    assert model.n_hidden == 60
    assert_allclose(
        model.predict(smooth[0]), model.transform(smooth[0]) @ coef + intercept, atol=1e-7
    )


@each_recipe
def test_streams_files_and_pruning(smooth, tmp_path, recipe):
    X, y = smooth
    model = elm.fit(X, y, hidden=recipe, alpha=0.1, random_state=0)
    expected, options = model.predict(X), {"hidden": model.features, "alpha": 0.1}
    assert model.score(X, y) > 0.3
    trainer = elm.Trainer(**options)
    for start in range(0, 1000, 250):
        trainer.update(X[start : start + 250], y[start : start + 250])
        trainer.predict(X[:1])
    assert_allclose(trainer.predict(X), expected, atol=1e-6)
    assert_allclose(trainer.solve().predict(X), expected, atol=1e-6)
    assert_allclose(
        elm.dask.fit(da.from_array(X, 400), y, **options).predict(X), expected, atol=1e-6
    )
    elm.save(model, tmp_path / "model.elm")
    assert_array_equal(elm.load(tmp_path / "model.elm").predict(X), expected)
    assert pickle.loads(pickle.dumps(recipe)) == recipe
    pruned = elm.selection.prune(model, X, y, n_hidden=30)
    assert (pruned.n_hidden, pruned.score(X, y) > 0.8 * model.score(X, y)) == (30, True)


@each_recipe
def test_sparse_rows_give_the_model_of_dense_ones(smooth, rng, recipe):
    X, y = smooth[0] * (rng.random((1000, 5)) < 0.6), smooth[1]
    model = elm.fit(scipy.sparse.csr_array(X), y, hidden=recipe, alpha=0.1, random_state=0)
    assert_allclose(model.predict(scipy.sparse.csr_array(X)), model.predict(X), atol=1e-6)
    dense = elm.fit(X, y, hidden=recipe, alpha=0.1, random_state=0)
    assert model.score(X, y) == pytest.approx(dense.score(X, y), abs=0.03)


@pytest.mark.parametrize("kind", [Ramps, Boxes, Kernel, lambda n: RBF(n, metric="learnt")])
def test_a_curve_passes_through_separate_fits(smooth, kind):
    X, y = smooth
    options = {"alpha": 0.1, "random_state": 0}
    curve = elm.significance.error_curve(
        X[:700], y[:700], hidden=kind(10), widths=[15, 80], validation=(X[700:], y[700:]), **options
    )
    for width, error in zip(curve.widths.tolist(), curve.errors, strict=True):
        predicted = elm.fit(X[:700], y[:700], hidden=kind(width), **options).predict(X[700:])
        assert error == pytest.approx(np.sqrt(np.mean((predicted - y[700:]) ** 2)), rel=1e-6)


@pytest.mark.parametrize(("inputs", "width"), [(1, 1.0), (2, 3.0), (5, 0.7), (5, 4.0)])
@pytest.mark.parametrize("alpha", [1e-3, 1.0])
@pytest.mark.parametrize("copies", [0, 50])
def test_a_full_kernel_is_kernel_ridge_regression(smooth, rng, inputs, width, alpha, copies):
    rows = np.r_[:300, :copies]
    X, y, new = smooth[0][rows, :inputs], smooth[1][rows], smooth[0][300:, :inputs]
    weights = rng.uniform(0.5, 2, len(y))
    options = {"alpha": alpha, "scale": None, "fit_intercept": False, "sample_weight": weights}
    model = elm.fit(X, y, hidden=Kernel(width=width), **options)
    peer = KernelRidge(alpha=alpha, kernel="rbf", gamma=width**-2).fit(X, y, sample_weight=weights)
    assert_allclose(model.predict(new), peer.predict(new), atol=1e-6, rtol=0)


@pytest.mark.parametrize("recipe", [Kernel(), Kernel(400), Kernel(400, width=5.0)], ids=repr)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_singular_kernel_still_chooses_alpha(smooth, rng, recipe, dtype):
    x = smooth[0][:, :1]
    y = np.sin(2 * x[:, 0]) + 0.05 * rng.normal(size=1000)
    model = elm.fit(x[:600], y[:600], hidden=recipe, dtype=dtype, random_state=0)
    assert model.score(x[600:], y[600:]) > 0.95


@pytest.mark.parametrize("shape", ["gaussian", "laplacian", "matern"])
def test_radial_shapes(smooth, shape):
    model = elm.fit(*smooth, hidden=RBF(20, shape=shape, width=2.0), scale=None)
    named = {} if shape == "gaussian" else {shape: True}
    expected = reference.rbf(smooth[0], model.features.neurons.centres, 2.0, **named)
    assert_allclose(model.transform(smooth[0]), expected, atol=1e-7)
    assert not model.transform(np.full((1, 5), 1e100)).any()


def test_the_learnt_metric_finds_a_direction_among_noise(rng):
    X = rng.normal(size=(3000, 30))
    y = np.sin(X[:, 0] + X[:, 1]) * X[:, 2]
    plain, learnt = (
        elm.fit(X[:2000], y[:2000], hidden=RBF(200, metric=metric), random_state=0).score(
            X[2000:], y[2000:]
        )
        for metric in ("euclidean", "learnt")
    )
    assert plain < 0.3 < 0.9 < learnt


def test_boxes_are_indicators_that_find_a_rule(rng):
    X = rng.random((3000, 10))
    y = (X[:, 3] > 0.3) & (X[:, 7] < 0.6) & (X[:, 1] > 0.2)
    model = elm.fit(X[:2000], y[:2000], hidden=Boxes(20), random_state=0)
    assert set(np.unique(model.transform(X))) == {0, 1}
    assert model.score(X[2000:], y[2000:]) > 0.98


def test_boxes_on_noise_are_judged_honestly(rng):
    model = elm.fit(rng.random((2000, 10)), rng.normal(size=2000), hidden=Boxes(300), alpha=1.0)
    assert model.report.estimated_error > 1


def test_each_ramp_follows_one_input_and_a_trend_goes_on(rng):
    X = rng.uniform(0, 10, (1000, 3))
    model = elm.fit(X, np.abs(X[:, 0] - 5) + (X[:, 1] > 7), hidden=Ramps(90), random_state=0)
    moved = [
        (model.transform(X + 3 * step) != model.transform(X)).any(axis=0) for step in np.eye(3)
    ]
    assert (np.sum(moved, axis=0) == 1).all()
    assert model.predict([[20, 2, 2]])[0] > 10


@pytest.mark.parametrize(
    "recipe", [Ramps(9), Boxes(9), Kernel(9, metric="learnt"), Kernel()], ids=repr
)
@pytest.mark.parametrize("rows", [1, 2, 5, 50])
def test_too_few_values_still_give_a_layer(recipe, rows):
    for X in (np.ones((rows, 2)), np.arange(2 * rows).reshape(rows, 2) % 3):
        model = elm.fit(X, np.arange(rows) / rows, hidden=recipe)
        assert np.abs(model.predict(X)).max() < 2
        assert recipe.n in (None, model.n_hidden)


def test_a_penalty_shrinks_only_its_own_neurons(smooth):
    layers = [Concat(Identity(), Ramps(20, penalty=each), Dense(5)) for each in (1, 1e12)]
    free, held = (elm.fit(*smooth, hidden=each, alpha=1.0, random_state=0).coef for each in layers)
    assert np.abs(held[5:25]).max() < 1e-8 < 0.1 < np.abs(free[5:25]).max()
    assert np.abs(held[:5]).max() > 0.1


def test_bad_options_are_named():
    for make, name in [
        (lambda: Ramps(0), "n"),
        (lambda: Boxes(5, penalty=0), "penalty"),
        (lambda: Kernel(shape="round"), "shape"),
        (lambda: RBF(5, metric="learned"), "metric"),
        (lambda: Kernel(width=-1), "width"),
    ]:
        with pytest.raises(ValueError, match=f"^{name}"):
            make()
    with pytest.raises(MemoryError, match=r"Kernel\(2000\)"):
        elm.fit(np.arange(10.0**6)[:, None], np.zeros(10**6), hidden=Kernel())
