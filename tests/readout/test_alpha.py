"""Leave-one-out errors against real refits, and the choice of alpha."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import elm_native as elm
from elm_native import reference
from elm_native.layers import RBF, Dense


@pytest.mark.parametrize("width", [15, 40, 90])
@pytest.mark.parametrize("solver", ["cholesky", "svd"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_the_path_equals_real_refits(smooth, rng, width, solver, fit_intercept, weighted):
    X, T = smooth[0][:40], np.column_stack([smooth[1][:40], 100 * smooth[0][:40, 0] ** 2])
    alphas = [0.0] * (solver == "svd" and width != 40) + [1e-3, 0.1, 10.0]
    weights = rng.random(40) + 0.1 if weighted else None
    options = {"fit_intercept": fit_intercept, "sample_weight": weights}
    layer = Dense(width, activation="tanh")
    model = elm.fit(X, T, hidden=layer, alpha=alphas, solver=solver, random_state=0, **options)
    H = model.transform(X)
    squares = [(reference.leave_one_out(H, T, alpha=alpha, **options) - T) ** 2 for alpha in alphas]
    errors = np.average(squares, axis=1, weights=weights)
    path = (errors / T.var(axis=0)).mean(axis=1)
    assert (model.report.criterion, model.report.alpha_path) == ("leave-one-out", tuple(alphas))
    assert_allclose(model.report.error_path, path, rtol=1e-7)
    assert model.alpha == alphas[path.argmin()]
    assert model.report.estimated_error == pytest.approx(np.sqrt(errors[path.argmin()].mean()))


def test_a_wide_layer_of_low_rank_equals_real_refits(smooth):
    X, y = smooth[0][:30], smooth[1][:30]
    model = elm.fit(X, y, hidden=Dense(50, activation="identity"), alpha=0)
    scores = reference.leave_one_out(X, y, fit_intercept=True)
    assert model.report.estimated_error == pytest.approx(np.sqrt(np.mean((scores - y) ** 2)))


def test_the_estimated_error_of_a_classifier_equals_real_refits(smooth):
    X, y = smooth[0][:90], np.digitize(smooth[1][:90], [-0.5, 0.5])
    model = elm.fit(X, y, hidden=30, random_state=0)
    scores = reference.leave_one_out(
        model.transform(X), np.eye(3)[y], alpha=model.alpha, fit_intercept=True
    )
    assert model.report.estimated_error == pytest.approx(np.mean(scores.argmax(axis=1) != y))


@pytest.mark.parametrize("noise", [0.0, 0.3, 3.0])
@pytest.mark.parametrize("layer", [Dense(300), Dense(1500, activation="sigmoid"), RBF(200)])
def test_the_search_does_as_well_as_a_full_grid(smooth, rng, layer, noise):
    X, y = smooth[0][:500], smooth[1][:500] + noise * rng.normal(size=500)
    found = elm.fit(X, y, hidden=layer, random_state=0)
    swept = elm.fit(X, y, hidden=found.features, alpha=np.logspace(-7, 6, 27), random_state=0)
    assert min(found.report.error_path) <= 1.01 * min(swept.report.error_path)
    assert len(found.report.alpha_path) < len(swept.report.alpha_path) / 2


def test_reused_features_remember_which_rows_they_embed(smooth):
    first = elm.fit(*smooth, hidden=Dense(250, weights="pairs"), random_state=0)
    again = elm.fit(*smooth, hidden=first.features, alpha=first.alpha, random_state=1)
    assert again.report.estimated_error == pytest.approx(first.report.estimated_error)
    assert elm.fit(smooth[0] + 0.1, smooth[1], hidden=first.features).report.n_held_out == 1000


def test_a_large_fit_leaves_out_a_sample(rng):
    X = rng.normal(size=(40000, 5))
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X))
    report = elm.fit(X, y, hidden=400, random_state=0).report
    assert (report.criterion, report.n_held_out) == ("sampled leave-one-out", 2000)
    assert report.estimated_error == pytest.approx(1, abs=0.06)


def test_float32_is_read_again_when_it_limits_the_choice(rng):
    X = rng.uniform(-3, 3, (3000, 2)).astype(np.float32)
    model = elm.fit(X, np.sin(X[:, 0]) * X[:, 1], hidden=RBF(200), random_state=0)
    assert "alpha is too small" in str(model.report)
    assert model.report.estimated_error < 0.003


@pytest.mark.parametrize(
    "layer", [RBF(500, gain=3), RBF(100, centers="kmeans"), Dense(2000, weights="pairs"), "auto"]
)
def test_neurons_made_from_rows_do_not_flatter_the_estimate(layer):
    estimated, actual = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2400, 40))
        y = X[:, 0] + 2 * rng.normal(size=len(X))
        model = elm.fit(X[:400], y[:400], hidden=layer, random_state=seed)
        estimated.append(model.report.estimated_error)
        actual.append(np.sqrt(np.mean((model.predict(X[400:]) - y[400:]) ** 2)))
    assert np.mean(estimated) > 0.94 * np.mean(actual)
