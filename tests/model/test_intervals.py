"""Intervals whose width follows the row."""

import pickle

import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import datasets
import elm_native as elm
import elm_native.dask
import measures
from elm_native._model.intervals import fit_intervals
from elm_native._model.link import Link

NEW = slice(4000, None)


@pytest.fixture
def prices(rng):
    """Errors grow with the price."""
    X = rng.normal(size=(9000, 4))
    return X, np.exp(0.7 * X[:, 0] + 0.2 * rng.normal(size=9000))


def assert_follows(bounds, y, order):
    lower, upper = bounds
    inside = (lower <= y) & (y <= upper)
    assert 0.87 < inside.mean() < 0.93
    assert min(each.mean() for each in np.array_split(inside[order], 5)) > 0.83
    widths = (upper - lower)[order]
    assert widths[-500:].mean() > 2 * widths[:500].mean()


@pytest.mark.parametrize(
    "options",
    [{}, {"hidden": 100}, {"ordered": True}, {"groups": np.arange(4000) // 10, "hidden": 100}],
)
def test_the_width_follows_the_prediction(prices, options):
    X, y = prices
    model = elm.fit(X[:4000], y[:4000], random_state=0, **options)
    assert_follows(model.predict_interval(X[NEW]), y[NEW], np.argsort(X[NEW, 0]))
    assert measures.coverage(model, X[NEW], y[NEW], 0.5) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("hidden", ["auto", 100])
def test_the_width_follows_a_column_that_does_not_move_the_prediction(rng, hidden):
    X = rng.normal(size=(9000, 4))
    y = X[:, 0] + np.where(X[:, 1] > 0, 1, 0.2) * rng.normal(size=9000)
    model = elm.fit(X[:4000], y[:4000], hidden=hidden, random_state=0)
    assert_follows(model.predict_interval(X[NEW]), y[NEW], np.argsort(X[NEW, 1]))


def test_each_output_has_its_own_scale_and_unit(prices):
    X, y = prices
    Y = np.column_stack([1e-150 * y, 1e150 / y])
    model = elm.fit(X[:4000], Y[:4000], hidden=100, random_state=0)
    bounds = np.array(model.predict_interval(X[NEW]))
    for output, sign in enumerate((1, -1)):
        assert_follows(bounds[:, :, output], Y[NEW, output], np.argsort(sign * X[NEW, 0]))


def test_trainer_dask_and_the_command_line_follow_too(prices, cli):
    X, y = prices
    order, trainer = np.argsort(X[NEW, 0]), elm.Trainer(hidden=100, random_state=0)
    trainer.update(X[:2000], y[:2000])
    assert_follows(trainer.predict_interval(X[NEW]), y[NEW], order)
    for start in range(2000, 4000, 100):
        trainer.predict(X[start : start + 100])
        trainer.update(X[start : start + 100], y[start : start + 100])
    assert trainer.solve().report.validation == "prequential"
    assert_follows(trainer.predict_interval(X[NEW]), y[NEW], order)
    assert_allclose(trainer.predict_interval(X[:9]), trainer.solve().predict_interval(X[:9]))

    parts = (dask.array.from_array(each[:4000], chunks=1000) for each in prices)
    model = elm.dask.fit(*parts, hidden=100, random_state=0)
    assert_follows(model.predict_interval(X[NEW]), y[NEW], order)

    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    table[:4000].to_csv("train.csv", index=False)
    table[NEW].to_csv("new.csv", index=False)
    cli("fit", "train.csv", "--target", "y", "-o", "model")
    found = pd.DataFrame(cli.json("predict", "model", "new.csv", "--interval", 0.9)["predictions"])
    assert_follows(found[["lower", "upper"]].to_numpy().T, y[NEW], order)
    assert_allclose(found.upper, elm.load("model").predict_interval(table[NEW])[1])


def intervals_of(scores, residuals, weights, hidden):
    return fit_intervals(scores + residuals, scores, residuals, weights, hidden, None, Link(), 1)


def test_learning_a_scale_does_not_cost_coverage():
    """Over many small samples, with far more neurons of pure noise than rows."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        scores, hidden = rng.normal(size=(450, 1)), rng.normal(size=(450, 300))
        residuals = np.exp(0.4 * (scores + hidden[:, :1])) * rng.normal(size=(450, 1))
        found = intervals_of(scores[:150], residuals[:150], np.ones(150), hidden[:150])
        _, upper = found.bounds(scores[150:], hidden[150:], 0.9, 1) - scores[150:]
        covered.append(np.mean(np.abs(residuals[150:]) <= upper))
    assert 0.893 < np.mean(covered) < 0.92


@pytest.mark.parametrize("kind", ["constant", "exact", "mostly zero", "wild", "two values", "many"])
@pytest.mark.filterwarnings("ignore:Column .* far outside")
def test_odd_residuals_give_finite_ordered_bounds(smooth, rng, kind):
    X, y = smooth
    y = {
        "constant": np.ones(1000),
        "exact": X[:, 0],
        "mostly zero": np.maximum(y - 2, 0),
        "wild": np.where(np.arange(1000) == 5, 1e12, y),
        "two values": (X[:, 0] > 0) * 1.0,
        "many": np.exp(X) * rng.normal(size=X.shape),
    }[kind]
    for options in ({}, {"hidden": elm.layers.Identity(), "sample_weight": rng.random(1000) ** 9}):
        model, far = elm.fit(X, y, random_state=0, **options), np.vstack([X, 100 * X])
        lower, upper = model.predict_interval(far)
        assert np.isfinite([lower, upper]).all()
        assert (lower <= upper).all()
        assert_array_equal(model.predict_interval(far, n_threads=3)[1], upper)


def test_the_dearest_houses_are_covered(shared):
    X, y = shared(datasets.benchmark_table, "king_county", "regression")
    train, test = datasets.split(len(X), 3 * len(X) // 4, 0)
    model = elm.fit(X.iloc[train], y[train], missing="impute", random_state=0)
    dearest = test[np.argsort(model.predict(X.iloc[test]))[-len(test) // 20 :]]
    assert measures.coverage(model, X.iloc[dearest], y[dearest]) > 0.8


def test_a_few_heavy_rows_do_not_set_the_width():
    rng, covered = np.random.default_rng(0), []
    weights = np.where(np.arange(400) % 100, 1, 1000.0)
    for _ in range(30):
        scores, residuals = rng.normal(size=(2, 2400, 1))
        found = intervals_of(scores[:400], residuals[:400], weights, None)
        _, upper = found.bounds(scores[400:], scores[400:], 0.9, 1) - scores[400:]
        covered.append(np.mean(np.abs(residuals[400:]) <= upper))
    assert np.mean(covered) > 0.88
    assert min(covered) > 0.8


@pytest.mark.parametrize(("hidden", "batch"), [(100, 50), (100, 1100), ("auto", 200)])
def test_a_stream_keeps_following_a_column_as_its_neurons_are_built_anew(rng, hidden, batch):
    X = rng.normal(size=(9000, 4))
    y = X[:, 0] + np.where(X[:, 1] > 0, 1, 0.2) * rng.normal(size=9000)
    trainer = elm.Trainer(hidden=hidden, random_state=0)
    trainer.update(X[:700], y[:700])
    for start in range(700, 3900, batch):
        trainer.predict(X[start : start + batch])
        trainer.update(X[start : start + batch], y[start : start + batch])
    resumed = pickle.loads(pickle.dumps(trainer))
    assert resumed.solve().report.validation == "prequential"
    assert_allclose(resumed.predict_interval(X[:9]), trainer.predict_interval(X[:9]), atol=1e-4)
    assert_follows(trainer.predict_interval(X[NEW]), y[NEW], np.argsort(X[NEW, 1]))
