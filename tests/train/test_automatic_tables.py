"""`fit(X, y)` on tables: missing cells, many categories, many columns, trends and honest errors."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native._base.kernels import native
from elm_native.layers import Identity


def held_out(X, y, **options):
    count = 3 * len(y) // 4
    model = elm.fit(X[:count], y[:count], random_state=0, **options)
    return model, model.score(X[count:], y[count:])


def shops(rng, n_rows, n_shops, effect):
    shop, size = rng.integers(n_shops, size=n_rows), rng.normal(size=n_rows)
    y = effect * rng.normal(size=n_shops)[shop] + 0.5 * size + 0.2 * rng.normal(size=n_rows)
    return pd.DataFrame({"shop": [f"shop {each}" for each in shop], "size": size}), y


@pytest.mark.parametrize("container", ["frame", "array", "sparse", "text"])
@pytest.mark.parametrize("rows", [120, 1200])
def test_a_blank_cell_is_information(rng, container, rows):
    n_trained, rows = rows, rows + 500
    blank, size = rng.random(rows) < 0.3, rng.normal(size=rows)
    X = np.column_stack([np.where(blank, np.nan, rng.normal(size=rows)), size])
    X = {
        "array": X,
        "sparse": scipy.sparse.csr_array(X),
        "frame": pd.DataFrame(X),
        "text": pd.DataFrame({"garage": np.where(blank, None, "yes"), "size": size}),
    }[container]
    y = 3 * blank + size + 0.2 * rng.normal(size=rows)
    model = elm.fit(X[:n_trained], y[:n_trained], missing="impute", random_state=0)
    assert model.score(X[n_trained:], y[n_trained:]) > 0.95


def test_thousands_of_categories_are_all_used(rng):
    X, y = shops(rng, 24_000, 2000, 1)
    model, score = held_out(X, y)
    assert score > 0.92
    real = np.sqrt((1 - score) * y.var())
    assert model.report.estimated_error == pytest.approx(real, rel=0.1)
    assert abs(model.predict(pd.DataFrame({"shop": ["new"], "size": [0.0]}))[0]) < 0.3
    assert abs(model.predict(pd.DataFrame({"shop": [None], "size": [0.0]}))[0]) < 0.3


def test_categories_that_mean_nothing_leak_nothing(rng):
    X, y = shops(rng, 6000, 2000, 0)
    model, score = held_out(X, y)
    assert score > 0.84
    assert model.report.estimated_error == pytest.approx(0.2, rel=0.1)


def test_an_explicit_layer_sees_no_new_encoding(rng):
    X, y = shops(rng, 2000, 20, 1)
    X.loc[::5, "size"] = np.nan
    model = elm.fit(X, y, hidden=Identity(), scale=None, missing="impute")
    assert_array_equal(model.transform(X)[:, :20], pd.get_dummies(X["shop"]))
    assert model.n_hidden == 21


@pytest.mark.parametrize(("rows", "columns"), [(270, 2000), (140, 300), (400, 2100)])
def test_a_few_signals_among_many_columns(rng, rows, columns):
    X = rng.normal(size=(rows, columns))
    assert held_out(X, 2 * X[:, 5] - X[:, -9] + 0.3 * rng.normal(size=rows))[1] > 0.9


@pytest.mark.parametrize("rows", [100, 3000])
def test_trends_and_thresholds_hold_beyond_the_data(rng, rows):
    X, far = rng.uniform(0, 10, (rows, 3)), rng.uniform(0, 10, (200, 3))
    far[:, 0] += 20
    model = elm.fit(X, 2 * X[:, 0] + np.sin(X[:, 1]) + 0.1 * rng.normal(size=rows), random_state=0)
    assert_allclose(model.predict(far), 2 * far[:, 0], rtol=0.2)
    for cut in (2, 5, 8):
        assert elm.fit(X, X[:, 0] > cut, random_state=0).predict(far).all()


@pytest.mark.parametrize(("rows", "columns"), [(60, 12), (60, 100), (200, 12)])
def test_the_estimate_on_a_small_table_allows_for_the_choices(rng, rows, columns):
    ratios = []
    for seed in range(25):
        X = rng.normal(size=(rows + 500, columns))
        y = X[:, 0] + rng.normal(size=len(X))
        model = elm.fit(X[:rows], y[:rows], random_state=seed)
        ratios.append(model.report.estimated_error / np.std(model.predict(X[rows:]) - y[rows:]))
    assert np.mean(ratios) == pytest.approx(1, abs=0.1)


def test_balanced_probabilities_assume_equal_priors(rng):
    y = rng.random(12_000) < 0.06
    X = rng.normal(size=(12_000, 3)) + 0.7 * y[:, None]
    for class_weight, prior in (("balanced", 0.5), (None, 0.06)):
        shares = elm.fit(X, y, class_weight=class_weight, random_state=0).predict_proba(X)[:, 1]
        mean = prior * shares[y].mean() + (1 - prior) * shares[~y].mean()
        assert mean == pytest.approx(prior, rel=0.15)


def test_the_model_is_the_ridge_fit_of_its_features(smooth):
    model = elm.fit(*smooth, dtype="float64", random_state=0)
    again = elm.fit(*smooth, hidden=model.features, alpha=model.alpha)
    assert_allclose(again.predict(smooth[0]), model.predict(smooth[0]), atol=1e-6)
    scores = model.transform(smooth[0]) @ model.coef + model.intercept
    assert_allclose(model.decision_function(smooth[0]), scores, atol=1e-9)


def test_cheap_arithmetic_gives_way_where_there_is_no_noise(rng):
    X = rng.uniform(-1, 1, (8000, 2))
    y = np.sin(2 * X[:, 0]) * X[:, 1]
    model, score = held_out(X, y)
    assert (model.report.precision, model.transform(X[:1]).dtype) == ("float64", np.float64)
    assert score > 1 - 1e-6
    X = rng.uniform(-1, 1, (20_000, 6))
    noisy = held_out(X, np.sign(X[:, 0] * X[:, 1]) + rng.normal(size=20_000))[0]
    assert noisy.report.precision == ("int16" if native.integer_instruction else "float64")


def test_high_effort_is_one_better_model(rng, tmp_path):
    X = rng.normal(size=(3000, 6))
    y = np.sign(X[:, 0] * X[:, 1]) * (X[:, 2] > 0) + np.abs(X[:, 3]) + 0.1 * rng.normal(size=3000)
    (_, normal), (model, high) = (held_out(X, y, effort=each) for each in ("normal", "high"))
    assert high > normal
    assert model.report.estimated_error == pytest.approx(np.sqrt((1 - high) * y.var()), rel=0.2)
    elm.save(model, tmp_path / "model.elm")
    scores = model.transform(X) @ model.coef[:, 0] + model.intercept
    assert_allclose(elm.load(tmp_path / "model.elm").predict(X), scores, atol=1e-9)


def test_memory_does_not_follow_the_rows(rng):
    peaks = []
    for rows in (40_000, 120_000):
        X = rng.normal(size=(rows, 4))
        tracemalloc.start()
        elm.fit(X, X[:, 0] + X[:, 1] ** 2 + rng.normal(size=rows), random_state=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_a_few_doses_with_many_repeats_are_learnt():
    dose = np.arange(50) % 5
    assert elm.fit(dose[:, None], dose % 2, random_state=0).score(dose[:, None], dose % 2) == 1


def test_a_trend_in_a_repeated_column(rng):
    X = rng.uniform(0, 10, (3000, 2))[:, [0, 0, 1]]
    assert held_out(X, X[:, 0] + np.sin(X[:, 2]) + 0.1 * rng.normal(size=3000))[1] > 0.998


@pytest.mark.parametrize("rows", [200, 2000])
def test_a_step_is_no_trend(rng, rows):
    X = rng.uniform(size=(rows, 3))
    model = elm.fit(X, 5.0 * (X[:, 0] > 0.5) + 0.1 * rng.normal(size=rows), random_state=0)
    low, high = model.predict([[-2, 0.5, 0.5], [3, 0.5, 0.5]])
    assert_allclose([low, high], [0, 5], atol=1)


def test_many_weak_effects(rng):
    X = rng.normal(size=(2000, 300))
    noise = 0.1 * rng.normal(size=2000)
    assert held_out(X, X @ rng.normal(size=300) / 300**0.5 + noise)[1] > 0.98
    assert held_out(X[:, :40], np.abs(X[:, :40]).sum(axis=1) + noise)[1] > 0.98


def test_no_penalty(smooth):
    assert held_out(*smooth, alpha=0)[1] > 0.9


def test_the_estimate_on_thirty_rows_allows_for_the_choice_of_alpha(smooth):
    X, y = (each[:30] for each in smooth)
    chosen = elm.fit(X, y, random_state=0)
    given = elm.fit(X, y, alpha=chosen.alpha, random_state=0)
    ratio = chosen.report.estimated_error / given.report.estimated_error
    assert ratio == pytest.approx(np.exp(1 / 30))


def test_target_means_are_never_warped(rng):
    """Most categories have none of a rare class. A warp would spread their folds' means apart."""
    codes = rng.integers(40, size=6000)
    X = pd.DataFrame({"soil": np.char.add("s", codes.astype(str))})
    model = elm.fit(X, (codes < 2) & (rng.random(6000) < 0.5), random_state=0)
    assert model.features.schema.n_inputs > 8
    assert "compressed" not in model.report.scale
