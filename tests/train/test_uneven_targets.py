"""Counts, amounts, shares and rare classes under the automatic layer, by every route."""

import pickle

import dask.array as da
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
import elm_native.dask
import elm_native.onnx
from elm_native._base import rules
from elm_native.sklearn import ELMClassifier, ELMRegressor


def table(kind, n_rows, seed=0):
    """X, y and the true mean of y."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    score = 0.9 * X[:, 0] - 0.6 * X[:, 1] + 0.5 * (X[:, 2] > 0)
    if kind == "rare":
        mean = 1 / (1 + np.exp(5 - 1.5 * score))
        return X, rng.random(n_rows) < mean, mean
    if kind == "shares":
        mean = 1 / (1 + np.exp(-2 * score))
        return X, rng.beta(5 * mean, 5 * (1 - mean)), mean
    mean = np.exp(score - 1)
    counts = rng.poisson(mean)
    return (
        X,
        {"counts": counts * 1.0, "amounts": rng.gamma(counts, 1), "prices": rng.gamma(9, mean / 9)}[
            kind
        ],
        mean,
    )


def fit(X, y, **options):
    return elm.fit(X, y, **{"random_state": 0} | options)


def means(model, X):
    return model.predict(X) if model.task == "regression" else model.predict_proba(X)[:, 1]


def miss(model, kind):
    """The usual factor between a prediction and the true mean, as a logarithm."""
    X, _, mean = table(kind, 3000, 99)
    return np.median(np.abs(np.log(means(model, X) / mean)))


@pytest.mark.parametrize("seed", range(5))
def test_the_probabilities_of_a_rare_class_add_up_and_reach_near_zero(seed):
    X, y, _ = table("rare", 12_000)
    model = fit(X, y, random_state=seed)
    assert model.report.loss == "logistic"
    assert means(model, X).mean() == pytest.approx(y.mean(), rel=0.04)
    assert miss(model, "rare") < 0.35


def test_they_add_up_beside_many_categories(rng):
    codes = rng.zipf(1.3, 20_000) % 300
    X = pd.DataFrame(
        {"shop": np.char.add("s", codes.astype(str)), "size": rng.integers(9, size=20_000)}
    )
    y = rng.random(20_000) < 0.01 * np.exp(rng.normal(size=300))[codes]
    assert means(fit(X, y), X).mean() == pytest.approx(y.mean(), rel=0.1)


def test_the_squared_loss_stays_where_it_is_as_good(rng):
    X = rng.normal(size=(4000, 4))
    noisy, squares = X[:, 0] + rng.normal(size=4000), np.square(X[:, :3]).sum(axis=1)
    for y in (noisy, noisy > 0, noisy > 1.5, squares + rng.random(4000)):
        assert fit(X, y).report.loss == "squared"


@pytest.mark.parametrize("loss", ["auto", "squared"])
@pytest.mark.parametrize("n_rows", [60, 3000])
@pytest.mark.parametrize("kind", ["counts", "amounts", "prices", "shares"])
def test_predictions_and_bounds_are_possible(kind, n_rows, loss):
    model, (X, y, _) = fit(*table(kind, n_rows)[:2], loss=loss), table(kind, 4000, 99)
    lower, upper = model.predict_interval(X)
    every = np.c_[model.predict(3 * X), lower, upper, model.predict_quantiles(2 * X, [0.01, 0.99])]
    assert 0 <= every.min() <= every.max() <= (1 if kind == "shares" else 1e4)
    covered = np.mean((lower <= y) & (y <= upper))
    assert covered > (0.86 if n_rows > 60 else 0.75)
    assert covered < 0.95 or n_rows == 60


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_trend_may_still_cross_zero(rng, noise):
    X = rng.uniform(0, 10, (1500, 2))
    model = fit(X, 12 - X[:, 0] + noise * rng.normal(size=1500))
    assert model.predict([[16, 5]])[0] == pytest.approx(-4, abs=0.5)


def test_a_stream_keeps_a_bound_until_a_row_passes_it():
    (X, y, _), trainer = table("counts", 3000), elm.Trainer(random_state=0)
    trainer.update(X, y)
    assert min(trainer.predict(2 * X).min(), trainer.predict_interval(X)[0].min()) == 0
    assert_allclose(trainer.predict(X), trainer.solve().predict(X), atol=1e-6)
    trainer.spawn()
    for row in X[:40]:
        trainer.update(row[None], [-1.0])
    assert trainer.predict(2 * X).min() < 0


@pytest.mark.parametrize("kind", ["amounts", "prices", "shares"])
@pytest.mark.parametrize("hidden", ["auto", 60])
def test_quantiles_hold_their_levels_and_never_cross(kind, hidden):
    model, (X, y, _) = fit(*table(kind, 8000)[:2], hidden=hidden), table(kind, 6000, 99)
    levels = np.array([0.9, 0.1, 0.5, 0.97])
    found = model.predict_quantiles(X, levels)
    assert (np.diff(found[:, np.argsort(levels)]) >= 0).all()
    assert (np.mean(y[:, None] < found, axis=0) < levels + 0.04).all()
    assert (np.mean(y[:, None] <= found, axis=0) > levels - 0.04).all()


def test_intervals_follow_a_lopsided_noise(rng):
    X = rng.normal(size=(9000, 3))
    y = X[:, 0] + rng.exponential(size=9000)
    model = fit(X[:6000], y[:6000])
    lower, upper = model.predict_interval(X[6000:])
    assert np.mean(y[6000:] < lower) == pytest.approx(0.05, abs=0.025)
    assert np.mean(y[6000:] > upper) == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_interval_that_ends_at_the_prediction_holds_it_exactly(rng, dtype):
    X = rng.normal(size=(4000, 3))
    model = fit(X, 1.0 * rng.poisson(0.05 * np.exp(X[:, 0])), dtype=dtype)
    predictions, (lower, upper) = model.predict(X), model.predict_interval(X)
    assert np.isclose(upper, predictions).any()
    assert ((lower <= predictions) & (predictions <= upper)).all()


def test_shapes_and_refusals_of_quantiles(smooth):
    X, y = smooth
    assert fit(X, np.c_[y, y], hidden=9).predict_quantiles(X[:5], [0.2, 0.4, 0.6]).shape == (
        5,
        3,
        2,
    )
    for levels in ([], [0], [90], [[0.5]], [np.nan]):
        with pytest.raises(ValueError, match="levels"):
            fit(X, y, hidden=9).predict_quantiles(X, levels)
    with pytest.raises(TypeError, match="no quantiles"):
        fit(X, y > 0, hidden=9).predict_quantiles(X, [0.5])


def as_file(name, X, y, **more):
    pd.DataFrame(X).assign(y=y, **more).to_csv(name, index=False)
    return name


def by_file(X, y, cli):
    cli("fit", as_file("old.csv", X, y), "--target", "y", "-o", "model.elm")
    return elm.load("model.elm")


def by_update(X, y, cli):
    by_file(X[:3000], y[:3000], cli)
    cli("update", "model.elm", as_file("new.csv", X[3000:], y[3000:]))
    return elm.load("model.elm")


def by_dask(X, y, cli):
    return elm.dask.fit(da.from_array(X, (2500, -1)), y, random_state=0)


def by_partial_fit(X, y, cli):
    estimator = (ELMClassifier if y.dtype == bool else ELMRegressor)(random_state=0)
    estimator = pickle.loads(pickle.dumps(estimator.fit(X[:5000], y[:5000])))
    for rows in np.split(np.arange(5000, len(X)), [1, 2, 12, 1000]):
        estimator.predict(X[rows])
        estimator.partial_fit(X[rows], y[rows])
    assert_allclose(estimator.predict(X), estimator.model_.predict(X))
    return estimator.model_


def by_refit(X, y, cli):
    return fit(X, y, hidden=fit(X[:-10], y[:-10]).features)


def at_high_effort(X, y, cli):
    estimator = (ELMClassifier if y.dtype == bool else ELMRegressor)(effort="high", random_state=0)
    return estimator.fit(X[:-10], y[:-10]).partial_fit(X[-10:], y[-10:]).model_


@pytest.mark.parametrize("kind", ["rare", "counts"])
@pytest.mark.parametrize(
    "route", [by_file, by_update, by_dask, by_partial_fit, by_refit, at_high_effort]
)
def test_every_route_keeps_the_loss(cli, monkeypatch, route, kind):
    monkeypatch.setattr(rules.Files, "MOST_SAMPLE_ROWS", 4000)
    monkeypatch.setattr(rules.Width, "FULL_ROWS", 500)
    X, y, _ = table(kind, 10_000)
    model = route(X, y, cli)
    assert model.report.loss == {"rare": "logistic", "counts": "poisson"}[kind]
    assert miss(model, kind) < {"rare": 0.35, "counts": 0.12}[kind]
    assert means(model, X).mean() == pytest.approx(y.mean(), rel=0.05)


@pytest.mark.parametrize("hidden", [40, "auto"])
def test_partial_fit_follows_a_rate_that_has_changed(hidden):
    (X, y, _), (X_new, y_new, _) = table("counts", 1000), table("counts", 20_000, 1)
    estimator = ELMRegressor(hidden=hidden, loss="poisson", random_state=0).fit(X, y)
    estimator.partial_fit(X_new, 20 * y_new)
    assert estimator.predict(X_new).mean() == pytest.approx(19 * y_new.mean(), rel=0.1)
    with pytest.raises(ValueError, match="from zero up"):
        estimator.partial_fit(X[:1], [-1.0])


@pytest.mark.parametrize("is_pickled", [False, True])
@pytest.mark.parametrize("factor", [0.2, 5])
def test_the_latest_batch_counts_no_more_than_the_others(factor, is_pickled):
    (X, y, _), (X_new, y_new, _) = table("counts", 3000), table("counts", 3000, 1)
    estimator = ELMRegressor(random_state=0).fit(X, y)
    estimator = pickle.loads(pickle.dumps(estimator)) if is_pickled else estimator
    model = estimator.partial_fit(X_new, factor * y_new).model_
    X, y = np.vstack([X, X_new]), np.append(y, factor * y_new)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.07)
    if not is_pickled:
        # Most of the first rows built neurons and cannot judge, so the later ones estimate.
        real = np.sqrt(np.mean((model.predict(X_new) - factor * y_new) ** 2))
        assert model.report.estimated_error == pytest.approx(real, rel=0.3)


def test_frauds_may_be_confirmed_late():
    X, y, _ = table("rare", 12_000)
    estimator, later = (
        ELMClassifier(random_state=0).fit(X[:4000], y[:4000]),
        np.arange(4000, 12_000),
    )
    for rows in (later[~y[later]], *np.array_split(later[y[later]], 10)):
        estimator.partial_fit(X[rows], y[rows])
    assert means(estimator.model_, X).mean() == pytest.approx(y.mean(), rel=0.15)


def test_a_count_in_proportion_to_a_long_tail_does_not_explode(rng):
    hours = rng.lognormal(0, 1.5, 12_000)
    X, y = np.c_[hours, rng.normal(size=12_000)], rng.poisson(0.3 * hours) * 1.0
    assert fit(X[:2000], y[:2000], loss="poisson").score(X[2000:], y[2000:]) > 0.5


def test_the_poisson_loss_has_no_negative_bounds_even_far_from_zero(rng):
    X = rng.normal(size=(1000, 3))
    y = np.append(-1, rng.poisson(20 * np.exp(0.1 * X[1:, 0])))
    model = fit(X, y, loss="poisson", sample_weight=y >= 0)
    assert (
        min(model.predict_interval([[-10, 0, 0]])[0], model.predict_quantiles([[-8, 0, 0]], [0.01]))
        >= 0
    )


def test_a_chosen_loss_takes_what_a_later_batch_brings():
    X, y, _ = table("rare", 8000)
    estimator = ELMClassifier(random_state=0).fit(X, y * 1)
    X_new, y_new, _ = table("rare", 4000, 1)
    X_new[:400, 4] += 6
    estimator.partial_fit(X_new, np.where(np.arange(4000) < 400, 2, y_new))
    assert np.mean(estimator.predict(X_new[:400]) == 2) > 0.8
    assert estimator.predict_proba(X)[:, 2].mean() < 0.01
    assert miss(estimator.model_, "rare") < 0.5
    X, y, _ = table("counts", 3000)
    estimator = ELMRegressor(random_state=0).fit(X, y).partial_fit(X[:1], [-1.0])
    assert miss(estimator.model_, "counts") < 0.2


def test_a_new_stream_refuses_another_loss_by_name(smooth):
    with pytest.raises(ValueError, match="cannot follow loss='logistic'"):
        elm.Trainer(loss="logistic")
    with pytest.raises(ValueError, match="cannot follow loss='poisson'"):
        ELMRegressor(loss="poisson").partial_fit(smooth[0], smooth[1] ** 2)


@pytest.mark.parametrize("kind", ["rare", "counts", "shares"])
def test_it_is_saved_exported_and_explained(tmp_path, kind):
    X, y, _ = table(kind, 4000)
    model, far = fit(X, y), 2 * X[:300]
    elm.save(model, tmp_path / "model")
    assert_array_equal(means(elm.load(tmp_path / "model"), far), means(model, far))
    elm.onnx.export(model, tmp_path / "onnx")
    found = onnxruntime.InferenceSession(tmp_path / "onnx").run(None, {"X": far})[-1]
    assert_allclose(found.reshape(300, -1)[:, -1], means(model, far), rtol=1e-6, atol=1e-12)
    metric = "log_loss" if kind == "rare" else "r2"
    worth = elm.significance.columns(model, *table(kind, 4000, 1)[:2], metric=metric)
    assert worth.importance.argmax() == 0
    assert kind == "rare" or worth.score == pytest.approx(model.score(*table(kind, 4000, 1)[:2]))


@pytest.mark.parametrize("rate", [0.05, 0.4, 4])
def test_counts_held_as_integers_are_not_taken_for_classes(cli, rng, rate):
    X, y = rng.normal(size=(3000, 2)), rng.poisson(rate, 3000)
    trainer = elm.Trainer(hidden=5)
    routes = (
        fit,
        lambda X, y: by_dask(X, y, cli),
        lambda X, y: (trainer.update(X, y), trainer.solve()),
    )
    for route in routes:
        with pytest.raises(ValueError, match="task='regression'"):
            route(X, y)
    assert by_file(X, y, cli).task == fit(X, y, loss="poisson").task == "regression"


@pytest.mark.parametrize(
    "shares", [[1, 1, 1], [7, 2, 1], [50, 49, 0.5], [78, 0.1, 0.3, 15, 5, 0.1]]
)
def test_ordinary_class_codes_still_classify(rng, shares):
    y = rng.choice(len(shares), 4000, p=np.divide(shares, sum(shares)))
    assert fit(rng.normal(size=(4000, 2)), y, hidden=3).task == "classification"


def test_a_rate_with_exposure_from_the_command_line(cli, rng):
    X, _, rate = table("counts", 3000)
    exposure = rng.uniform(0.05, 1, 3000)
    y = rng.poisson(rate * exposure) / exposure
    flags = "--target", "y", "--weight", "years", "--loss", "poisson", "--monotone", "0:+"
    cli("fit", as_file("old.csv", X, y, years=exposure), *flags, "-o", "model.elm")
    twin = fit(X, y, sample_weight=exposure, loss="poisson", monotone={0: 1})
    found = cli.json("predict", "model.elm", "old.csv", "--quantiles", "0.1,0.9")["predictions"]
    assert_allclose(
        pd.DataFrame(found),
        np.c_[twin.predict(X), twin.predict_quantiles(X, [0.1, 0.9])],
        rtol=1e-2,
    )
    cli("update", "model.elm", as_file("new.csv", X, 5 * y, years=0))
    assert_allclose(elm.load("model.elm").predict(X), twin.predict(X), rtol=1e-2)
    assert "no column 'years'" in cli.fails("update", "model.elm", as_file("new.csv", X, y))
    assert "from 0 up at line 2" in cli.fails(
        "update", "model.elm", as_file("new.csv", X, y, years=-1)
    )
