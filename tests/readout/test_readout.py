"""The solvers, against the reference and against oracles that never form H'H."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native import reference
from elm_native._base.kernels import native
from elm_native.layers import Dense


def paper(X, y, width, **options):
    layer = Dense(width, activation="sigmoid", weights="uniform", gain=options.pop("gain", 1))
    defaults = {"alpha": 0, "scale": "minmax", "fit_intercept": False, "random_state": 0}
    return elm.fit(X, y, hidden=layer, **defaults | options)


def linear(width):
    return Dense.from_weights(np.eye(width), np.zeros(width), activation="identity")


def ridge_by_lstsq(H, y, alpha):
    H, width = H - H.mean(0, dtype=float), H.shape[1]
    stacked = np.vstack([H, np.sqrt(alpha) * np.eye(width)])
    coef = np.linalg.lstsq(stacked, np.append(y - y.mean(), np.zeros(width)), rcond=None)[0]
    return coef, H @ coef + y.mean()


@given(
    shape=st.tuples(st.integers(2, 300), st.integers(1, 130), st.integers(1, 3)),
    alpha=st.sampled_from([0, 0.01, 10.0]),
    solver=st.sampled_from(["auto", "svd"]),
    fit_intercept=st.booleans(),
    weighted=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_every_route_equals_the_reference(shape, alpha, solver, fit_intercept, weighted, seed):
    rng, (rows, width, outputs) = np.random.default_rng(seed), shape
    X, T = rng.normal(size=(rows, 30)), rng.normal(size=(rows, outputs)) + 5
    options = {"alpha": alpha, "fit_intercept": fit_intercept}
    if weighted:
        options["sample_weight"] = np.append([1, 2], rng.integers(0, 4, rows - 2) * 0.7)
    layer = Dense(width, activation="tanh", weights="uniform")
    model = elm.fit(X, T, hidden=layer, solver=solver, random_state=seed, **options)
    coef, intercept = reference.readout(model.transform(X), T, **options)
    assert_allclose(model.coef, coef, atol=1e-8 * max(1, np.abs(coef).max()))
    assert_allclose(model.intercept, intercept, atol=1e-8 * max(1, np.abs(intercept).max()))


@pytest.mark.parametrize("solver", ["auto", "svd"])
@pytest.mark.parametrize(
    ("rows", "width", "rank"),
    [(40000, 70, 70), (5000, 300, 40), (60, 60, 60), (60, 60, 7), (50, 700, 50), (300, 700, 20)],
)
def test_alpha_zero_equals_lstsq(rng, monkeypatch, rows, width, rank, solver):
    """The singular values fall to 1e-9, where the normal equations have no digit left."""
    left, right = (np.linalg.qr(rng.normal(size=(side, rank)))[0] for side in (rows, width))
    H, planted = left * np.geomspace(1, 1e-9, rank) @ right.T, right @ rng.normal(size=(rank, 2))
    decomposed, thin_svd = [], native.thin_svd
    monkeypatch.setattr(native, "thin_svd", lambda *a: decomposed.append(1) or thin_svd(*a))
    options = {"alpha": 0, "fit_intercept": False, "solver": solver}
    model = elm.fit(H, H @ planted, hidden=linear(width), **options)
    assert_allclose(model.coef, planted, rtol=0, atol=1e-5)
    assert model.report.rank == rank
    assert bool(decomposed) == (solver == "svd" or rank < min(rows, width))


@pytest.mark.parametrize("shape", [(5000, 40), (40, 700)])
def test_alpha_zero_equals_lstsq_to_rounding(rng, shape):
    H, T = rng.normal(size=shape), rng.normal(size=(shape[0], 2))
    model = elm.fit(H, T, hidden=linear(shape[1]), alpha=0, fit_intercept=False)
    expected = np.linalg.lstsq(H, T, rcond=None)[0]
    assert_allclose(model.coef, expected, rtol=0, atol=1e-12 * np.abs(expected).max())


@pytest.mark.parametrize("shape", [(400, 60), (60, 400)])
@pytest.mark.parametrize("condition", 10.0 ** np.array([1, 5, 9, 12.5, 14, 17]))
def test_the_svd_is_left_out_only_where_it_changes_nothing(rng, shape, condition):
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    H = left * np.append(np.ones(59), 1 / condition) @ right
    y = H @ rng.normal(size=shape[1])
    options = {"hidden": linear(shape[1]), "alpha": 0, "fit_intercept": False}
    auto, svd = (elm.fit(H, y, solver=solver, **options) for solver in ("auto", "svd"))
    assert ("left out" in " ".join(auto.report.notes)) == (condition < 1e10)
    assert svd.report.notes == ()
    assert auto.report.rank == svd.report.rank == np.linalg.matrix_rank(H)
    assert_allclose(auto.coef, svd.coef, atol=1e-13 * min(condition, 1e9))


@pytest.mark.parametrize("width", [15, 90])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_left_out_errors_without_the_svd_equal_real_refits(smooth, rng, width, fit_intercept):
    X, y, weights = smooth[0][:40], smooth[1][:40], rng.random(40) + 0.1
    options = {"alpha": 0, "fit_intercept": fit_intercept, "sample_weight": weights}
    model = elm.fit(X, y, hidden=Dense(width, activation="tanh"), random_state=0, **options)
    assert "full rank" in model.report.notes[0]
    misses = reference.leave_one_out(model.transform(X), y, **options) - y
    expected = np.sqrt(np.average(misses**2, weights=weights))
    assert model.report.estimated_error == pytest.approx(expected)


def test_a_duplicated_column_shares_its_coefficient(rng):
    x = rng.normal(size=(200, 1))
    model = elm.fit(np.hstack([x, x, 0 * x + 0.1]), 2 * x + 1, hidden=linear(3), alpha=0)
    assert_allclose(model.coef.ravel(), [1, 1, 0], atol=1e-12)


@pytest.mark.parametrize("count", [5, 40, 150])
def test_as_many_neurons_as_samples_fit_exactly(rng, count):
    X, y = rng.random((count, 12)), rng.normal(size=count)
    assert_allclose(paper(X, y, count).predict(X), y, atol=1e-7)


def test_training_error_falls_to_any_epsilon(rng):
    X, y = rng.random((80, 10)), rng.normal(size=80)
    errors = [np.linalg.norm(paper(X, y, width).predict(X) - y) for width in range(10, 81, 10)]
    assert (np.diff(errors) < 0).all()
    assert errors[-1] < 1e-7


@pytest.mark.parametrize("rows", [5000, 80])
def test_the_pseudoinverse_resolves_what_the_normal_equations_cannot(rng, rows):
    x = rng.uniform(-10, 10, (rows, 1))
    y = np.sinc(x[:, 0] / np.pi)
    assert np.std(paper(x, y, 100, scale=None).predict(x) - y) < 1e-5


@pytest.mark.parametrize("rows", [3000, 150])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("alpha", 10.0 ** np.arange(-14, 3, 2))
def test_auto_stays_accurate_as_alpha_shrinks(rng, rows, dtype, alpha):
    X = rng.uniform(-3, 3, (rows, 2))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=rows)
    layer = Dense(200, activation="sigmoid", gain=2)
    model = elm.fit(X, y, hidden=layer, alpha=alpha, dtype=dtype, random_state=0)
    coef, fitted = ridge_by_lstsq(model.transform(X), y, alpha)
    coef_tolerance, fit_tolerance = (1e-2, 1e-4) if dtype == "float32" else (1e-6, 1e-7)
    assert np.linalg.norm(model.coef[:, 0] - coef) <= coef_tolerance * np.linalg.norm(coef)
    assert np.linalg.norm(model.predict(X) - fitted) <= fit_tolerance * np.linalg.norm(fitted)
    if alpha <= 1e-12:
        assert model.report.solver == "svd"
        assert "alpha is too small" in str(model.report)
    if alpha >= 100:
        assert (model.report.solver, model.report.notes) == ("cholesky", ())


@pytest.mark.parametrize(("dtype", "promised"), [("float32", 1e-2), ("float64", 1e-7)])
def test_each_precision_is_used_as_far_as_it_keeps_its_promise(rng, dtype, promised):
    """In half decades of alpha, until the report says that the fit moved up."""
    X = rng.uniform(-3, 3, (3000, 2))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=3000)
    layer, errors = Dense(200, activation="sigmoid", gain=2), []
    for alpha in 10 ** np.arange(2, -14, -0.5):
        model = elm.fit(X, y, hidden=layer, alpha=alpha, dtype=dtype, random_state=0)
        if model.report.notes:
            break
        coef, _ = ridge_by_lstsq(model.transform(X), y, alpha)
        errors.append(np.linalg.norm(model.coef[:, 0] - coef) / np.linalg.norm(coef))
    assert promised / 100 < max(errors) < 2 * promised


def test_an_explicit_solver_is_never_changed(rng):
    x = rng.uniform(-10, 10, (500, 1))
    model = paper(x, np.sin(x), 100, alpha=1e-9, solver="cholesky")
    assert model.report.solver == "cholesky"
    assert "solver='svd' avoids this" in str(model.report)
    with pytest.raises(ValueError, match="singular"):
        paper(x, np.sin(x), 100, solver="cholesky")


def test_the_dual_form_works_a_block_of_neurons_at_a_time(smooth):
    X, y = smooth
    model = elm.fit(X, y, hidden=Dense(5000), alpha=1.0, random_state=0)
    coef, _ = reference.readout(model.transform(X), y, alpha=1.0, fit_intercept=True)
    assert model.report.dual
    assert_allclose(model.coef[:, 0], coef, atol=1e-9)


@pytest.mark.parametrize(("target_size", "weight_size"), [(1e30, 1), (1e-30, 1), (1, 1e60)])
def test_float32_products_survive_extreme_targets_and_weights(smooth, target_size, weight_size):
    X, y = smooth
    plain = elm.fit(X, y, hidden=Dense(30), alpha=1.0, dtype="float32", random_state=0)
    weights = np.full(len(X), float(weight_size))
    model = elm.fit(
        X, y * target_size, hidden=plain.features, alpha=weight_size, sample_weight=weights
    )
    assert_allclose(model.coef / target_size, plain.coef, atol=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("rows", "width", "alpha"), [(40000, 40, 1.0), (5000, 600, 1.0), (500, 900, 1.0), (3000, 99, 0)]
)
def test_any_thread_count_gives_the_same_bits(rng, dtype, rows, width, alpha):
    X, y, weights = rng.normal(size=(rows, 21)), rng.normal(size=(rows, 2)), rng.random(rows)
    layer = Dense(width, activation="sigmoid", weights="orthogonal")
    options = {"hidden": layer, "alpha": alpha, "dtype": dtype, "sample_weight": weights}
    first, *others = [elm.fit(X, y, **options, random_state=1, n_threads=n) for n in (1, 2, 3, 64)]
    for model, threads in zip(others, (2, 3, 64), strict=True):
        assert_array_equal(model.coef, first.coef)
        assert_array_equal(model.predict(X, n_threads=threads), first.predict(X, n_threads=1))
