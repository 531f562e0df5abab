"""`ordered="auto"` finds time order, and nothing else sets it off."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import datasets
import elm_native as elm

COUNT = 3000


def fit(X, y, **options):
    return elm.fit(X, y, random_state=0, **options)


def is_ordered(model):
    return model.report.validation == "later rows"


def coverage(model, X, y):
    lower, upper = model.predict_interval(X)
    return np.mean((lower <= y) & (y <= upper))


@pytest.fixture
def wandering(rng):
    """The level of the target wanders for dozens of rows at a time."""
    level = np.convolve(rng.normal(size=COUNT + 39), np.ones(40) / 40**0.5, "valid")
    X = pd.DataFrame({"x": rng.normal(size=COUNT), "z": rng.normal(size=COUNT)})
    return X, level + X.x.to_numpy() + 0.1 * rng.normal(size=COUNT)


CLOCKS = {
    "dates": pd.date_range("2023", periods=COUNT, freq="h"),
    "a counter": np.arange(COUNT),
    "only the residuals": 0,
}


@pytest.mark.parametrize("hidden", ["auto", 100])
@pytest.mark.parametrize("clock", CLOCKS)
def test_time_order_is_found_unless_the_rows_are_shuffled(wandering, rng, clock, hidden):
    X, y = wandering[0].assign(t=CLOCKS[clock]), wandering[1]
    model = fit(X, y, hidden=hidden)
    assert is_ordered(model)
    assert model.report.estimated_error > 0.7
    rows = rng.permutation(COUNT)
    shuffled, plain = (
        fit(X.iloc[rows], y[rows], hidden=hidden, ordered=o) for o in ("auto", False)
    )
    assert_array_equal(shuffled.predict(X), plain.predict(X))
    assert not is_ordered(shuffled)


@pytest.mark.parametrize("ordered", ["auto", True])
def test_a_newest_first_table_is_judged_by_its_latest_rows(rng, ordered):
    X = pd.DataFrame({"t": CLOCKS["dates"], "x": rng.normal(size=COUNT)})
    y = X.x.to_numpy() + rng.normal(size=COUNT) * np.linspace(0.1, 3, COUNT)
    assert fit(X[::-1], y[::-1], ordered=ordered).report.estimated_error > 2.3


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("by", ["input", "category", "target", "class"])
def test_sorting_is_not_time_order(smooth, by, numbered):
    X, y = smooth
    if by == "category":
        X = np.c_[np.arange(len(X)) % 3, X]
        y = y + 3 * X[:, 0]
    rows = np.argsort(X[:, 0] if by in ("input", "category") else y)
    X, y = X[rows], y[rows] > 0 if by == "class" else y[rows]
    assert not is_ordered(fit(np.c_[np.arange(len(X)), X] if numbered else X, y))


@pytest.mark.parametrize("seed", range(6))
def test_a_column_with_a_few_dates_is_not_time_order(smooth, seed):
    rng, (X, y) = np.random.default_rng(seed), smooth
    dates = pd.Series(rng.permutation(CLOCKS["dates"])[: len(X)]).where(rng.random(len(X)) < 0.04)
    assert not is_ordered(fit(pd.DataFrame(X).assign(renovated=dates), y, missing="impute"))


def test_a_tabulated_function_is_not_time_order(rng):
    x = np.linspace(-10, 10, 2000)
    assert not is_ordered(fit(x[:, None], np.sinc(x) + 0.05 * rng.normal(size=2000)))
    grid = np.indices((40, 50)).reshape(2, -1).T
    assert not is_ordered(fit(grid, np.sin(grid[:, 0] / 4) * grid[:, 1]))


def test_a_named_layer_keeps_its_result(wandering):
    X, y = wandering
    options = {"hidden": elm.layers.RBF(80), "alpha": 0.1, "scale": "standard"}
    found, plain = fit(X, y, **options), fit(X, y, ordered=False, **options)
    assert is_ordered(found)
    assert found.predict(X) == pytest.approx(plain.predict(X), abs=1e-8)


def test_categories_that_are_new_in_the_last_quarter_are_learnt(rng):
    shop = np.where(
        np.arange(5000) < 3100, rng.integers(30, size=5000), rng.integers(60, size=5000)
    )
    X = pd.DataFrame({"shop": pd.Categorical(shop), "size": rng.normal(size=5000)})
    y = rng.normal(size=60)[shop] + X["size"].to_numpy() + 0.1 * rng.normal(size=5000)
    assert fit(X[:4000], y[:4000], ordered=True).score(X[4000:], y[4000:]) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_intervals_cover_the_last_quarter_of_bike_sharing(shared, seed):
    X, y = shared(datasets.benchmark_table, "bike_sharing", "regression")
    cut = len(X) * 3 // 4
    assert coverage(elm.fit(X[:cut], y[:cut], random_state=seed), X[cut:], y[cut:]) > 0.85
