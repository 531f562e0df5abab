"""The sampled solve and local neurons, with thresholds so low that small tables take them."""

import pickle

import dask.array as da
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
import elm_native.dask
import elm_native.onnx
from elm_native._base import rules
from elm_native._readout.iterative import conjugate_gradients
from elm_native.layers import Concat, Dense, Local
from elm_native.sklearn import ELMClassifier, ELMRegressor

N_ROWS, N_NEW, NOISE = 12_000, 3000, 0.25


@pytest.fixture(autouse=True, scope="module")
def low_thresholds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rules.Width, "FULL_ROWS", 500)
        patch.setattr(rules.Large, "ROWS_A_NEURON", 4)
        patch.setattr(rules.Large, "FEWEST_ROWS", 2000)
        patch.setattr(rules.Local, "FEW_ROWS", 8000)
        patch.setattr(rules.Files, "MOST_SAMPLE_ROWS", 8000)
        yield


def ripples(n_rows, seed=0, task="regression"):
    """Far more detail in three columns than the dense neurons can hold, and two idle columns."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 5))
    y = np.sin(7 * X[:, 0] + 3 * X[:, 2]) * np.sin(7 * X[:, 1]) + np.sin(9 * X[:, 2] * X[:, 0])
    y += 0.6 * np.sin(3 * X[:, :3]).sum(axis=1) + NOISE * rng.normal(size=n_rows)
    return X, y if task == "regression" else np.digitize(y, [-0.4, 0.4])


def fit(X, y, **options):
    return elm.fit(X, y, **{"random_state": 0} | options)


def error(model, X=None, y=None):
    X, y = ripples(N_NEW, 99, model.task) if X is None else (X, y)
    if model.task == "classification":
        return 1 - model.score(X, y)
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def excess(model):
    """The squared error beyond that of the noise."""
    return error(model) ** 2 - NOISE**2


@pytest.fixture(scope="module")
def model(low_thresholds):
    return fit(*ripples(N_ROWS))


def test_conjugate_gradients_solve_each_column_and_know_their_gains(rng):
    root, b = rng.normal(size=(30, 12)), rng.normal(size=(12, 3))
    A, x, gains = root.T @ root, np.zeros(b.shape), np.zeros(3)
    steps = conjugate_gradients(A.__matmul__, lambda gap: gap / A.diagonal()[:, None], b)
    for _, step in zip(range(14), steps, strict=False):
        x, gains = x + step.change, gains + step.gains
    assert_allclose(x, np.linalg.solve(A, b), atol=1e-9)
    assert_allclose(gains, (b * x).sum(axis=0))


@pytest.mark.parametrize("kind", ["plain", "classes", "weights", "rare column", "groups", "time"])
def test_a_sampled_solve_is_as_good_as_the_exact_one(monkeypatch, rng, kind):
    X, y = ripples(N_ROWS + N_NEW, task="classification" if kind == "classes" else "regression")
    if kind == "rare column":
        X[:, 4] = rng.random(len(X)) < 0.002
        y += 5 * X[:, 4]
    options = {
        "weights": {"sample_weight": rng.pareto(1.2, N_ROWS) * (rng.random(N_ROWS) < 0.9)},
        "groups": {"groups": np.arange(N_ROWS) // 30},
        "time": {"ordered": True},
    }.get(kind, {})
    monkeypatch.setattr(rules.Local, "FEWEST_ROWS", np.inf)
    sampled = fit(X[:N_ROWS], y[:N_ROWS], **options)
    exact = fit(X[:N_ROWS], y[:N_ROWS], hidden=sampled.features, alpha=sampled.alpha, **options)
    new = X[N_ROWS:], y[N_ROWS:]
    assert not np.allclose(sampled.coef, exact.coef)
    assert error(sampled, *new) < 1.02 * error(exact, *new)
    if kind != "weights":
        assert sampled.report.estimated_error == pytest.approx(error(sampled, *new), rel=0.15)


def test_the_model_grows_with_the_rows(model):
    fewer = fit(*ripples(N_ROWS // 4))
    assert model.features.width > 3 * fewer.features.width
    assert excess(model) < 0.65 * excess(fewer)


def test_noise_gets_no_local_neurons(rng):
    X = rng.normal(size=(N_ROWS, 8))
    for count in (N_ROWS, N_ROWS // 2):
        model = fit(X[:count], X[:count, 0] + rng.normal(size=count))
        assert "local" not in model.report.hidden


def test_estimates_intervals_and_columns(model):
    X, y = ripples(N_NEW, 99)
    assert "local" in model.report.hidden
    assert model.report.estimated_error == pytest.approx(error(model), rel=0.15)
    lower, upper = model.predict_interval(X)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.03)
    worth = elm.significance.columns(model, X[:500], y[:500], random_state=0).to_frame()
    assert set(worth.index[:3]) == {0, 1, 2}


def test_scores_are_the_readout_of_the_hidden_matrix(model):
    X = ripples(50, 99)[0]
    expected = (model.transform(X) @ model.coef + model.intercept).ravel()
    assert_allclose(model.predict(X), expected, atol=1e-9)
    assert_allclose(model.predict(X[:1]), expected[:1], atol=1e-9)


def test_it_is_saved_and_exported(model, tmp_path):
    X = ripples(500, 99)[0]
    elm.save(model, tmp_path / "model")
    assert_array_equal(elm.load(tmp_path / "model").predict(X), model.predict(X))
    elm.onnx.export(model, tmp_path / "model.onnx")
    found = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": X})[0]
    assert_allclose(found.ravel(), model.predict(X), atol=1e-6)


def test_the_threads_do_not_change_the_model(model):
    X = ripples(100, 99)[0]
    assert_array_equal(fit(*ripples(N_ROWS), n_threads=3).predict(X), model.predict(X))


def by_memory_map(X, y, cli):
    np.save("X.npy", X)
    return fit(np.load("X.npy", mmap_mode="r"), y)


def by_file(X, y, cli):
    pd.DataFrame(X).assign(y=y).to_csv("old.csv", index=False)
    cli("fit", "old.csv", "--target", "y", "-o", "model.elm")
    return elm.load("model.elm")


def by_update(X, y, cli):
    by_file(X[:-500], y[:-500], cli)
    pd.DataFrame(X).assign(y=y)[-500:].to_csv("new.csv", index=False)
    cli("update", "model.elm", "new.csv")
    return elm.load("model.elm")


def by_cluster(X, y, cli):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with Client(n_workers=2, threads_per_worker=1, **options):
        return elm.dask.fit(da.from_array(X, (2500, -1)), y, random_state=0)


def by_partial_fit(X, y, cli):
    kind = ELMRegressor if y.dtype.kind == "f" else ELMClassifier
    estimator = pickle.loads(pickle.dumps(kind(random_state=0).fit(X[:-500], y[:-500])))
    return estimator.partial_fit(X[-500:], y[-500:]).model_


def by_refit(X, y, cli):
    return fit(X, y, hidden=fit(X[:-500], y[:-500]).features)


def by_pruning(X, y, cli):
    return elm.selection.prune(fit(X, y), X, y, random_state=0)


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize(
    "route", [by_memory_map, by_file, by_update, by_cluster, by_partial_fit, by_refit, by_pruning]
)
def test_every_route_is_as_good_as_fit(cli, route, task):
    X, y = ripples(N_ROWS, task=task)
    new, found = ripples(20_000, 99, task), route(X, y, cli)
    assert "local" in found.report.hidden
    first = slice(-500 if route in (by_update, by_partial_fit, by_refit) else None)
    assert error(found, *new) < 1.05 * error(fit(X[first], y[first]), *new)
    assert found.report.estimated_error == pytest.approx(error(found, *new), rel=0.25)


def test_groups_are_not_flattered_by_local_neurons(rng):
    person = np.arange(N_ROWS + N_NEW) // 20
    X = rng.normal(size=(person[-1] + 1, 4))[person] + 0.02 * rng.normal(size=(len(person), 4))
    y = X[:, 0] + rng.normal(size=person[-1] + 1)[person]
    model = fit(X[:N_ROWS], y[:N_ROWS], groups=person[:N_ROWS])
    real = error(model, X[N_ROWS:], y[N_ROWS:])
    assert real < 1.15
    assert model.report.estimated_error == pytest.approx(real, rel=0.25)


@pytest.mark.parametrize("count", [1, 64, 150])
def test_a_number_of_local_neurons_is_solved_exactly(count):
    X, y = ripples(1000)
    model = fit(X, y, hidden=Local(count), alpha=0.01)
    hidden = model.transform(X)
    assert hidden.shape == (1000, count)
    assert np.count_nonzero(hidden, axis=1).max() <= 64
    coef, _ = elm.reference.readout(hidden, y[:, None], alpha=0.01, fit_intercept=True)
    assert_allclose(model.coef, coef, atol=1e-7)


@pytest.mark.parametrize("layer", [Local(), Concat(Dense(50), Local())])
def test_named_local_neurons_grow_with_the_rows(layer):
    few, many = (fit(*ripples(count), hidden=layer) for count in (N_ROWS // 4, N_ROWS))
    assert many.features.width > 3 * few.features.width
    assert excess(many) < 0.65 * excess(few)
    assert many.report.estimated_error == pytest.approx(error(many), rel=0.15)


@pytest.mark.parametrize("n_rows", [1, 2, 5, 40])
@pytest.mark.parametrize("layer", [Local(), Local(10)])
def test_local_neurons_on_hardly_any_rows(layer, n_rows):
    X, y = ripples(n_rows)
    assert np.isfinite(fit(X, y, hidden=layer).predict(X)).all()


def test_a_long_fit_shows_its_progress():
    shares = []
    fit(*ripples(N_ROWS), progress=lambda done, total: shares.append(done / total))
    assert shares == sorted(shares)
    assert np.diff([0, *shares, 1]).max() < 0.3
