"""Each precision of H'H against the reference, and the moves from one to the next."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import elm_native as elm
from elm_native import reference
from elm_native._base.kernels import native
from elm_native.layers import Dense, Identity

needs_integers = pytest.mark.skipif(not native.integer_instruction, reason="no 16-bit products")
ROWS, WIDTH = 8000, 400


def rows_of(kind, rng):
    n_inputs = 2 if kind == "ill-conditioned" else 30
    X = rng.standard_t(1.5 if kind == "heavy-tailed" else 100, (ROWS, n_inputs))
    return X.astype(np.float32), np.sin(X[:, 0]) + np.tanh(X[:, 1]) + 0.1 * rng.normal(size=ROWS)


def fit_and_exact(X, y, activation, alpha, **options):
    layer = Dense(WIDTH, activation=activation)
    model = elm.fit(X, y, hidden=layer, alpha=alpha, scale=None, random_state=0, **options)
    H = model.transform(X).astype(np.float64)
    intercept = model.report.fit_intercept
    coef, bias = reference.readout(H, y, alpha=model.alpha, fit_intercept=intercept)
    return model, H @ coef + bias


@pytest.mark.parametrize("kind", ["plain", "ill-conditioned", "heavy-tailed"])
@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
@pytest.mark.parametrize("alpha", [10.0, 1e-2, 1e-6, "auto"])
def test_whatever_ran_is_far_closer_than_the_residuals(rng, kind, activation, alpha):
    X, y = rows_of(kind, rng)
    model, exact = fit_and_exact(X, y, activation, alpha)
    share = np.linalg.norm(model.predict(X) - exact) / np.linalg.norm(y - exact)
    assert share < (0.1 if alpha == "auto" else 0.01)


@needs_integers
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_integers_serve_a_plain_problem_on_any_threads(rng, fit_intercept):
    X, y = rows_of("plain", rng)
    (one, exact), (five, _) = (
        fit_and_exact(X, y, "relu", 1.0, n_threads=n, fit_intercept=fit_intercept) for n in (1, 5)
    )
    assert one.report.precision == "int16"
    assert "int16 products" in str(one.report)
    assert_array_equal(one.coef, five.coef)
    assert np.abs(one.predict(X) - exact).max() < 1e-2


@needs_integers
def test_a_smaller_alpha_climbs_the_ladder_and_says_so(rng):
    X, y = rows_of("ill-conditioned", rng)
    reports = [fit_and_exact(X, y, "sigmoid", alpha)[0].report for alpha in (10, 1e-3, 1e-9)]
    assert [report.precision for report in reports] == ["int16", "float64", "qr"]
    assert [len(report.notes) for report in reports] == [0, 1, 1]


def test_an_explicit_float64_layer_is_summed_in_float64(rng):
    X, y = rows_of("plain", rng)
    model, exact = fit_and_exact(X.astype(np.float64), y, "relu", 1.0)
    assert model.report.precision == "float64"
    assert np.abs(model.predict(X) - exact).max() < 1e-9


def test_a_stream_never_rounds_to_integers(rng):
    """Their steps depend on the batch, so rows removed in other batches would leave a trace."""
    X, y = rows_of("plain", rng)
    trainer = elm.Trainer(hidden=WIDTH, alpha=1.0, random_state=0)
    trainer.update(X, y)
    assert trainer.solve().report.precision == "float32"


def test_memory_with_many_classes_does_not_follow_the_rows(rng):
    peaks = []
    for n_rows in (8000, 32000):
        X, y = rng.normal(size=(n_rows, 4)), np.arange(n_rows) % 600
        tracemalloc.start()
        elm.fit(X, y, hidden=20, alpha=1.0, task="classification").predict(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


@pytest.mark.parametrize("code", [9.97e36, 1e300])
@pytest.mark.parametrize("width", [50, WIDTH])
def test_a_target_without_weight_changes_nothing(rng, code, width):
    X, y = rows_of("plain", rng)
    weights = (np.arange(ROWS) % 50 > 0) * 1.0
    plain, coded = (
        elm.fit(X, each, hidden=width, alpha=1.0, sample_weight=weights, random_state=0).coef
        for each in (y, np.where(weights > 0, y, code))
    )
    assert_array_equal(plain, coded)


@pytest.mark.parametrize("shape", [(280, 300), (3000, 100)])
def test_products_too_small_for_float32_move_up(rng, shape):
    X = rng.normal(size=shape)
    y, options = X[:, 0], {"hidden": Identity(), "scale": None, "dtype": "float32"}
    tiny, plain = (elm.fit(X * s, y, alpha=s**2, **options).predict(X * s) for s in (1e-20, 1))
    assert np.abs(tiny - plain).max() < 1e-3


@pytest.mark.parametrize(("target", "weight"), [(1e9, 1.0), (0.0, 1e13)])
def test_a_small_batch_leaves_a_float32_stream_as_it_came(rng, target, weight):
    X, y = rows_of("plain", rng)
    expected = elm.fit(X[:500], y[:500], hidden=100, alpha=1.0, random_state=0)
    trainer = elm.Trainer(hidden=expected.features, alpha=1.0)
    trainer.update(X[-1:], [target], sample_weight=[weight])
    if weight == 1:
        trainer.update(X[:500], y[:500])
    trainer.remove(X[-1:], [target], sample_weight=[weight])
    if weight > 1:
        trainer.update(X[:500], y[:500])
    assert np.abs(trainer.solve().predict(X) - expected.predict(X)).max() < 1e-3


def test_sorted_rows_are_summed_in_integers_as_shuffled_ones_are(rng):
    X = rng.normal(size=(30_000, 5)).astype(np.float32)
    X, options = X[np.argsort(X[:, 0])], {"hidden": 300, "alpha": 1, "random_state": 0}
    y, shuffled = X[:, 0] + 0.1 * rng.normal(size=len(X)), rng.permutation(len(X))
    expected = elm.fit(X[shuffled], y[shuffled], **options).report.precision
    assert elm.fit(X, y, **options).report.precision == expected
