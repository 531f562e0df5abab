import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import datasets
import elm_native as elm
import measures
from elm_native.layers import Dense


@pytest.mark.parametrize(
    "options",
    [{}, {"hidden": 500, "alpha": 1.0}, {"hidden": Dense(500, weights="pairs"), "alpha": 0}],
)
@pytest.mark.filterwarnings("ignore:Column .* far outside")
def test_probabilities_on_satellite(satellite, options):
    X, y, X_test, y_test = satellite
    model = elm.fit(X, y, random_state=0, **options)
    probabilities = model.predict_proba(np.vstack([X_test, 50 * X_test]))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.min() >= 0
    labels = model.predict(np.vstack([X_test, 50 * X_test]))
    assert_array_equal(model.classes[probabilities.argmax(axis=1)], labels)
    assert measures.calibration_error(model, X_test, y_test) <= 0.03


def test_probabilities_of_pure_noise_are_the_base_rate(rng):
    X, y = rng.normal(size=(2000, 5)), rng.random(2000) < 0.2
    shares = elm.fit(X[:1000], y[:1000], random_state=0).predict_proba(X[1000:])[:, 1]
    assert_allclose(np.quantile(shares, [0.1, 0.9]), 0.2, atol=0.06)


def test_a_flawless_small_sample_is_not_certain():
    X, y = np.linspace([0], [1], 10) + np.repeat([[0], [9]], 5, axis=0), np.repeat([0, 1], 5)
    assert 0.8 < elm.fit(X, y, random_state=0).predict_proba(X).max() < 0.999


def test_multilabel_probabilities(rng):
    X = rng.normal(size=(6000, 3))
    chances = 1 / (1 + np.exp(-2 * X))
    Y = rng.random(X.shape) < chances
    model = elm.fit(X[:3000], Y[:3000], hidden=100, random_state=0)
    probabilities = model.predict_proba(X[3000:])
    assert_array_equal(probabilities > 0.5, model.predict(X[3000:]))
    assert np.abs(probabilities - chances[3000:]).mean() < 0.04


@pytest.mark.parametrize("coverage", [0.5, 0.9])
@pytest.mark.parametrize("options", [{}, {"hidden": 1500, "alpha": 0}])
def test_intervals_cover_each_output(rng, coverage, options):
    X = rng.normal(size=(6000, 4))
    Y = np.column_stack([X[:, 0] ** 2, 100 * X[:, 1]]) + [1, 30] * rng.standard_t(3, (6000, 2))
    model = elm.fit(X[:1000], Y[:1000], random_state=0, **options)
    lower, upper = model.predict_interval(X[1000:], coverage=coverage)
    assert_allclose(((lower <= Y[1000:]) & (Y[1000:] <= upper)).mean(axis=0), coverage, atol=0.06)


def test_defaults_on_concrete(shared):
    X, y = shared(datasets.table, "concrete")
    scores, coverages = [], []
    for seed in range(5):
        train, test = datasets.split(len(X), 772, seed)
        model = elm.fit(X[train], y[train], random_state=seed)
        scores.append(model.score(X[test], y[test]))
        coverages.append(measures.coverage(model, X[test], y[test]))
    assert np.mean(scores) >= 0.9
    assert 0.87 <= np.mean(coverages) <= 0.93


def test_too_few_rows_give_infinite_intervals(smooth):
    model = elm.fit(smooth[0][:8], smooth[1][:8], hidden=5)
    assert_array_equal(model.predict_interval(smooth[0][:1]), [[-np.inf], [np.inf]])
    assert np.isfinite(model.predict_interval(smooth[0], coverage=0.8)).all()


def test_asking_the_wrong_model(smooth):
    X, y = smooth
    with pytest.raises(TypeError, match="predict_interval"):
        elm.fit(X, y, hidden=5).predict_proba(X)
    with pytest.raises(TypeError, match="predict_proba"):
        elm.fit(X, y > 0, hidden=5).predict_interval(X)
    with pytest.raises(ValueError, match="coverage"):
        elm.fit(X, y, hidden=5).predict_interval(X, coverage=90)


def test_classes_of_pure_noise_are_estimated_at_chance(rng):
    model = elm.fit(rng.normal(size=(200, 5)), np.arange(200) % 2, hidden=100, random_state=0)
    assert 0.4 < model.report.estimated_error <= 0.5
