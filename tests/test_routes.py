"""Every route to a model estimates its error honestly, on both sides of each threshold of rows."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import elm_native as elm
import elm_native.dask
from elm_native._base import rules
from elm_native.sklearn import ELMRegressor

THRESHOLD, BELOW, ABOVE, N_NEW = 1500, 1200, 3000, 3000
ROW_THRESHOLDS = {
    rules.HeldOut: ["MOST_DRAWN_ROWS"],
    rules.Duplicates: ["ALWAYS_SEARCHED_ROWS", "MERGED_BEFORE_BUILDING", "SAMPLE_ROWS"],
    rules.Trees: ["MOST_ROWS", "SMALL_TABLE_ROWS"],
    rules.Width: ["FULL_ROWS"],
    rules.Stream: ["AUTOMATIC_ROWS", "MOST_TABLE_ROWS"],
    rules.Files: ["MOST_SAMPLE_ROWS"],
}


@pytest.fixture(autouse=True)
def low_thresholds(monkeypatch):
    for group, names in ROW_THRESHOLDS.items():
        for name in names:
            monkeypatch.setattr(group, name, THRESHOLD)


def table(kind, n_rows, seed):
    """Training rows and new rows. The noise is 1, and tempts a model that can memorise."""
    rng, count = np.random.default_rng(seed), n_rows + N_NEW
    X = pd.DataFrame(rng.normal(size=(count, 4)), columns=list("abcd"))
    y = 0.5 * X.a + 0.7 * (X.b > 0.5) + rng.normal(size=count)
    if kind == "categories":
        for name in ("shop", "town", "brand"):
            codes = rng.integers(n_rows // 4, size=count)
            X[name] = np.char.add(name, codes.astype(str))
            y += 0.3 * rng.normal(size=n_rows // 4)[codes]
    rows = rng.permutation(n_rows) % (n_rows // 3) if kind == "copies" else np.arange(n_rows)
    y = y.to_numpy()
    return X.iloc[rows].reset_index(drop=True), y[rows], X[n_rows:], y[n_rows:]


def fit(X, y, **options):
    return elm.fit(X, y, random_state=0, **options)


def refitted(X, y, cli):
    return fit(X, y, hidden=fit(X, y).features)


def refitted_in_another_order(X, y, cli):
    return fit(X[::-1], y[::-1], hidden=fit(X, y).features)


def refitted_with_more_rows(X, y, cli):
    return fit(X, y, hidden=fit(X[:-10], y[:-10]).features)


def refitted_after_loading(X, y, cli):
    return fit(X, y, hidden=pickle.loads(pickle.dumps(fit(X[:-10], y[:-10]))).features)


def pruned(X, y, cli):
    model = fit(X, y)
    return elm.selection.prune(model, X, y, random_state=0)


def by_svd(X, y, cli):
    return fit(X, y, solver="svd")


def by_partial_fit(X, y, cli):
    estimator = ELMRegressor(random_state=0).fit(X[:-10], y[:-10])
    return pickle.loads(pickle.dumps(estimator)).partial_fit(X[-10:], y[-10:]).model_


def by_dask(X, y, cli):
    parts = dd.from_pandas(X.assign(y=y), npartitions=3)
    with dask.config.set(scheduler="synchronous"):
        return elm.dask.fit(parts[list(X)], parts.y, random_state=0)


def from_a_file(X, y, cli):
    X.assign(y=y).to_csv("old.csv", index=False)
    cli("fit", "old.csv", "--target", "y", "-o", "model.elm")
    return elm.load("model.elm")


def updated_from_a_file(X, y, cli):
    from_a_file(X[:-10], y[:-10], cli)
    X.assign(y=y)[-10:].to_csv("new.csv", index=False)
    cli("update", "model.elm", "new.csv")
    return elm.load("model.elm")


ROUTES = [
    refitted,
    refitted_in_another_order,
    refitted_with_more_rows,
    refitted_after_loading,
    pruned,
    by_svd,
    by_partial_fit,
    by_dask,
    from_a_file,
    updated_from_a_file,
]


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("n_rows", [BELOW, ABOVE])
@pytest.mark.parametrize("kind", ["numbers", "categories", "copies"])
@pytest.mark.parametrize("route", ROUTES)
def test_the_estimate_is_near_the_real_error_and_no_route_is_worse(cli, route, kind, n_rows):
    X, y, X_new, y_new = table(kind, n_rows, seed=ROUTES.index(route))
    direct, model = fit(X, y), route(X, y, cli)
    # The fewest judges are 100, whose RMSE has a standard error of 7%.
    for each in (direct, model):
        assert each.report.estimated_error == pytest.approx(rmse(each, X_new, y_new), rel=0.2)
    assert rmse(model, X_new, y_new) < 1.03 * rmse(direct, X_new, y_new)


@pytest.mark.parametrize("kind", ["numbers", "categories", "copies"])
def test_no_batch_makes_a_trainer_worse(kind):
    X, y, X_new, y_new = table(kind, ABOVE, seed=0)
    trainer, least = elm.Trainer(random_state=0), np.inf
    for start in range(0, ABOVE, 600):
        trainer.update(X[start : start + 600], y[start : start + 600])
        model = trainer.solve()
        error = rmse(model, X_new, y_new)
        assert error < 1.03 * least
        assert model.report.estimated_error == pytest.approx(error, rel=0.2)
        least = min(error, least)


@pytest.mark.parametrize("n_rows", [BELOW, ABOVE])
def test_an_update_at_high_effort_is_no_worse(n_rows):
    X, y, X_new, y_new = table("categories", n_rows, seed=0)
    estimator = ELMRegressor(effort="high", random_state=0).fit(X[:-10], y[:-10])
    before = rmse(estimator, X_new, y_new)
    after = rmse(estimator.partial_fit(X[-10:], y[-10:]), X_new, y_new)
    assert after < 1.02 * before
    assert estimator.model_.report.estimated_error == pytest.approx(after, rel=0.2)


@pytest.mark.parametrize("n_rows", [BELOW, ABOVE])
def test_an_oversampled_class_of_noise_is_not_thought_easy(rng, n_rows):
    X = rng.normal(size=(n_rows // 2, 5))
    rows = rng.permutation(np.append(np.arange(60, len(X)), rng.integers(60, size=len(X))))
    assert fit(X[rows], rows < 60).report.estimated_error > 0.3


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_is_among_the_judges(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(ABOVE, 4)), rng.permutation(ABOVE) < 12
    assert fit(X, y, class_weight="balanced").report.estimated_error > 0.3


def test_the_printed_score_and_its_baseline_share_their_rows(cli):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        noise = pd.DataFrame(rng.normal(size=(BELOW, 3)), columns=list("abc"))
        noise.assign(y=rng.pareto(1.5, BELOW)).to_csv("old.csv", index=False)
        found = cli.json("fit", "old.csv", "--target", "y", "-o", "model.elm")
        assert found["score"] > 0.95 * found["baseline"]


@pytest.mark.parametrize("is_refitted", [False, True])
def test_groups_that_tune_do_not_judge(is_refitted):
    shares = []
    for seed in range(10):
        rng, person = np.random.default_rng(seed), np.repeat(np.arange(120), 30)
        X = np.c_[rng.normal(size=(120, 3))[person], rng.normal(size=len(person))]
        y = X[:, 3] + rng.normal(size=120)[person] + 0.1 * rng.normal(size=len(person))
        model = fit(X[:600], y[:600], groups=person[:600])
        if is_refitted:
            model = fit(X[:600], y[:600], groups=person[:600], hidden=model.features)
        lower, upper = model.predict_interval(X[600:])
        shares.append(np.mean((lower <= y[600:]) & (y[600:] <= upper)))
    assert np.mean(shares) > 0.83
