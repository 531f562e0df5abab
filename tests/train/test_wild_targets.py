"""One wild target spoils nothing, by any route, and a real long tail is kept."""

import pickle

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import elm_native as elm
import elm_native.dask
from elm_native._base import rules
from elm_native.sklearn import ELMRegressor


@pytest.fixture
def prices(rng):
    X = rng.normal(size=(4000, 3))
    return X, np.exp(12 + 0.4 * X[:, 0] + 0.2 * np.sin(X[:, 1]) + 0.05 * rng.normal(size=4000))


def by_fit(X, y):
    return elm.fit(X, y, random_state=0)


def by_refit(X, y):
    return elm.fit(X, y, hidden=by_fit(X[:1000], y[:1000]).features, random_state=0)


def by_trainer(X, y, step=700):
    trainer = elm.Trainer(random_state=0)
    for start in range(0, len(y), step):
        trainer.update(X[start : start + step], y[start : start + step])
        trainer.predict(X[:1])
    return trainer.solve()


def by_small_batches(X, y):
    return by_trainer(X, y, 50)


def by_partial_fit(X, y):
    estimator = pickle.loads(pickle.dumps(ELMRegressor(random_state=0).fit(X[:1000], y[:1000])))
    return estimator.partial_fit(X[1000:], y[1000:]).model_


def by_dask(X, y):
    with dask.config.set(scheduler="synchronous"):
        return elm.dask.fit(da.from_array(X, (500, 3)), y, random_state=0)


@pytest.mark.parametrize("wild", [1.6e7, -9999, 1e300])
@pytest.mark.parametrize(
    "route", [by_fit, by_refit, by_trainer, by_small_batches, by_partial_fit, by_dask]
)
def test_a_wild_target_is_left_out_and_named(prices, route, wild):
    X, y = prices
    typed = y[:2000].copy()
    typed[1834] = wild
    model = route(X[:2000], typed)
    assert model.score(X[2000:], y[2000:]) > 0.96
    assert "row 1834 " in " ".join(model.report.notes)
    assert model.report.estimated_error < 0.2 * y.std()


@pytest.mark.parametrize("sample_rows", [500, 100_000])
def test_the_command_line_names_the_line(cli, monkeypatch, prices, sample_rows):
    monkeypatch.setattr(rules.Files, "MOST_SAMPLE_ROWS", sample_rows)
    X, y = prices
    table = pd.DataFrame(X, columns=list("abc")).assign(y=y)
    table.loc[[100, 1010], "y"] *= 1000
    table[:1000].to_csv("old.csv", index=False)
    table[1000:1050].to_csv("new.csv", index=False)
    assert "line 102" in cli("fit", "old.csv", "--target", "y", "-o", "model").out
    assert "line 12;" in cli("update", "model", "new.csv").out
    assert elm.load("model").score(table[2000:], y[2000:]) > 0.96


def test_a_code_is_left_out_however_often_it_comes(smooth):
    X, y = smooth
    model = by_fit(
        X[:800], np.where(np.arange(800) % 5, y[:800], np.resize([-9999, -999, 1e30], 800))
    )
    assert model.score(X[800:], y[800:]) > 0.9
    assert "160 rows" in model.report.notes[0]


def test_an_odd_input_that_has_no_effect_excuses_no_target(smooth):
    X, y = smooth[0].copy(), smooth[1].copy()
    X[5, 3], y[5] = 8, 1e4
    assert by_fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.9


def test_a_stream_that_began_with_a_few_rows_is_screened_too(smooth):
    X, y = smooth
    estimator = ELMRegressor(random_state=0).fit(X[:15], y[:15])
    estimator.partial_fit(X[15:], np.where(np.arange(15, 1000) == 500, 1e5, y[15:]))
    assert "row 500 " in str(estimator.model_.report)


@pytest.mark.parametrize("seed", range(4))
def test_categories_without_an_effect_leave_the_mean_of_a_long_tail(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.normal(size=5000), "body": rng.choice(list("abcdefghijklm"), 5000)}
    )
    y = rng.lognormal(7, 1.5, 5000) * (rng.random(5000) < 0.07)
    assert by_fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.02)


def test_a_named_layer_counts_every_row(smooth):
    X, y = smooth[0], np.append(1e6, smooth[1][1:])
    assert elm.fit(X, y, hidden=10).predict(X).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("tail", ["lognormal", "pareto", "claims", "counts"])
def test_a_real_long_tail_is_kept(rng, tail):
    X = rng.normal(size=(3000, 2))
    y = {
        "lognormal": rng.lognormal(0, 2, 3000),
        "pareto": rng.pareto(1.2, 3000),
        "claims": rng.lognormal(7, 1.5, 3000) * (rng.random(3000) < 0.03),
        "counts": rng.poisson(rng.gamma(0.1, 3, 3000)) * 1.0,
    }[tail]
    model = by_fit(X, y)
    assert model.report.notes == ()
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.02)


@pytest.mark.parametrize("cause", ["category", "far input"])
def test_far_targets_that_the_inputs_explain_are_kept(rng, cause):
    X = np.c_[rng.normal(size=(2000, 2)), np.zeros(2000)]
    if cause == "category":
        X[rng.choice(2000, 8), 2] = 1
    else:
        X[77, 0] = 500
    y = X[:, 0] + 500 * X[:, 2] + 0.1 * rng.normal(size=2000)
    assert not any("left out" in note for note in by_fit(X, y).report.notes)


@pytest.mark.parametrize("step", [1, 40])
def test_a_lasting_change_of_level_is_followed_but_a_stuck_meter_is_not(smooth, step):
    X, y = smooth
    trainer = elm.Trainer(forgetting="auto", random_state=0)
    trainer.update(X[:600], y[:600])
    trainer.predict(X[:1])
    for start in range(600, 640, step):
        trainer.update(X[start : start + step], np.full(step, 12345.0))
    assert np.abs(trainer.predict(X) - y).mean() < 0.5
    for start in range(640, 1000, step):
        trainer.update(X[start : start + step], y[start : start + step] + 500)
    assert np.median(trainer.predict(X) - y) == pytest.approx(500, rel=0.1)


def test_removing_a_row_that_was_left_out_changes_nothing(smooth):
    X, y = smooth
    trainer = elm.Trainer(alpha=0.01, random_state=0)
    trainer.update(X, y)
    trainer.spawn()
    before = trainer.predict(X)
    trainer.update(X[:1], [1e9])
    trainer.remove(X[:1], [1e9])
    assert_allclose(trainer.predict(X), before, atol=1e-6)
