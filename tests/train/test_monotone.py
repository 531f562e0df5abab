"""`monotone=` holds for any input, by every route."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

import elm_native as elm
import elm_native.dask
from elm_native.layers import Chain, Columns, Concat, Dense, Local
from elm_native.sklearn import ELMRegressor

DIRECTIONS = {0: 1, 1: -1, 3: 1}


def table(n_rows, seed=0):
    """The first column's effect dips, and the fourth has none."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    y = X[:, 0] + 0.6 * np.sin(3 * X[:, 0]) - np.tanh(2 * X[:, 1]) + np.sin(2 * X[:, 2]) * X[:, 4]
    return X, y + 0.3 * rng.normal(size=n_rows)


def assert_monotone(model):
    values = np.sort(np.r_[np.linspace(-4, 4, 200), -1e6, -30, 30, 1e6])
    for row in 2 * table(8, 5)[0]:
        for column, direction in DIRECTIONS.items():
            X = np.tile(row, (len(values), 1))
            X[:, column] = values
            found = model.predict(X) if model.task == "regression" else model.predict_proba(X)[:, 1]
            assert (direction * np.diff(found) >= -1e-12 * np.abs(found[1:])).all()


pytestmark = pytest.mark.filterwarnings("ignore:Column .* far outside")


@pytest.mark.parametrize("n_rows", [50, 4000])
@pytest.mark.parametrize("hidden", ["auto", 50, Concat(Dense(5), Local())])
@pytest.mark.parametrize("kind", ["numbers", "poisson", "squared", "logistic"])
def test_it_holds_far_beyond_the_data(kind, hidden, n_rows):
    X, y = table(n_rows)
    y = {"numbers": y, "poisson": np.exp(y / 2)}.get(kind, y > 0)
    options = {"hidden": hidden, "loss": "auto" if kind == "numbers" else kind, "random_state": 0}
    assert_monotone(model := elm.fit(X, y, monotone=DIRECTIONS, **options))
    assert model.score(X, y) > 0.4


def test_a_true_constraint_costs_no_accuracy(rng):
    X = rng.normal(size=(6000, 3))
    y = np.tanh(3 * X[:, 0]) + 0.3 * X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=6000)
    free, bound = (
        elm.fit(X[:3000], y[:3000], monotone=each, random_state=0) for each in ({}, {0: 1})
    )
    assert bound.score(X[3000:], y[3000:]) > free.score(X[3000:], y[3000:]) - 0.003


def test_the_readout_is_the_best_with_those_signs():
    X, y = table(500)
    options = {"hidden": 20, "alpha": 0.3, "fit_intercept": False, "random_state": 0}
    model = elm.fit(X, y, monotone=DIRECTIONS, **options)
    hidden, signs = model.transform(X), model.features.penalty(1).signs
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    stacked = np.vstack([hidden, np.sqrt(0.3) * np.eye(len(signs))]), np.r_[y, 0 * signs]
    best = lsq_linear(*stacked, bounds, method="bvls", tol=1e-13).x
    assert np.count_nonzero(best == 0) > 5
    assert_allclose(model.coef.ravel(), best, atol=1e-6)
    trainer = elm.Trainer(**options | {"hidden": model.features})
    trainer.update(X, y)
    assert_allclose(trainer.solve().coef.ravel(), best, atol=1e-6)


def by_trainer(X, y):
    trainer = elm.Trainer(monotone=DIRECTIONS, random_state=0)
    for rows in np.split(np.arange(len(X)), [2990, 2991, 2992]):
        trainer.update(X[rows], y[rows])
    assert_allclose(trainer.predict(X), trainer.solve().predict(X), atol=1e-9)
    return trainer.solve()


def by_partial_fit(X, y):
    estimator = pickle.loads(pickle.dumps(ELMRegressor(monotone=DIRECTIONS).fit(X, y)))
    return estimator.partial_fit(X[:300], -y[:300]).model_


def by_dask(X, y):
    return elm.dask.fit(da.from_array(X, (1000, -1)), y, monotone=DIRECTIONS, random_state=0)


def by_refit(X, y):
    return elm.fit(
        X, y, hidden=pickle.loads(pickle.dumps(elm.fit(X, y, monotone=DIRECTIONS))).features
    )


def by_pruning(X, y):
    return elm.selection.prune(elm.fit(X, y, monotone=DIRECTIONS, random_state=0), X, y)


def at_high_effort(X, y):
    return elm.fit(X[:500], y[:500], monotone=DIRECTIONS, effort="high", random_state=0)


@pytest.mark.parametrize(
    "route", [by_trainer, by_partial_fit, by_dask, by_refit, by_pruning, at_high_effort]
)
def test_every_route_keeps_it(route):
    assert_monotone(model := route(*table(3000)))
    assert model.score(*table(1000, 9)) > 0.75


@pytest.mark.parametrize("hidden", ["auto", 5])
def test_a_lone_column_with_blanks(rng, hidden):
    X = pd.DataFrame({"age": rng.normal(size=500)})
    y = np.sign(X.age) + 0.1 * rng.normal(size=500)
    for table in (X, X.mask(X.age.abs() < 0.1)):
        model = elm.fit(table, y, hidden=hidden, monotone={"age": 1}, missing="impute")
        found = model.predict(X.sort_values("age"))
        assert np.diff(found).min() >= 0
        assert found[-50] - found[50] == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": {"sizes": 1}}, "which X does not have"),
        ({"monotone": {"town": 1}}, "holds categories"),
        ({"monotone": {"size": 2}}, "Pass 1 for rising"),
        ({"monotone": {"size": 1, 0: -1}}, "both directions"),
        ({"monotone": [1, 0]}, "must be a dict"),
        ({"monotone": {0: 1}, "task": "classification"}, "two classes"),
        ({"monotone": {0: 1}, "hidden": Chain(Columns([0]), Dense(3))}, "its columns are monotone"),
    ],
)
def test_refusals(options, message):
    X = pd.DataFrame({"size": np.arange(60.0), "town": ["a", "b"] * 30})
    with pytest.raises((TypeError, ValueError), match=message):
        elm.fit(X, np.arange(60.0) % 3, **options)


def test_built_features_cannot_be_made_monotone(smooth, features):
    with pytest.raises(ValueError, match="built without it"):
        elm.fit(*smooth, hidden=features, monotone={0: 1})
