"""`groups=` and `ordered=True`."""

import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import elm_native as elm
import elm_native.dask
from elm_native.layers import RBF, Dense
from elm_native.sklearn import ELMRegressor


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.fixture
def subjects(rng):
    """Ten rows of each of 400 subjects, whose own offsets no other subject can tell."""
    groups, traits = np.repeat(np.arange(400), 10), rng.normal(size=(400, 4))
    X = traits[groups] + 0.02 * rng.normal(size=(4000, 4))
    return X, (traits[:, 0] + rng.normal(size=400))[groups] + 0.05 * rng.normal(size=4000), groups


@pytest.fixture
def wandering(rng):
    """A column that counts time, and a level that it cannot foretell."""
    hours = np.arange(4000.0)
    X = np.column_stack([hours, hours % 24, rng.normal(size=4000)])
    daily = np.sin(2 * np.pi * X[:, 1] / 24) + 0.5 * X[:, 2]
    return X, daily + 0.3 * np.sin(hours / 60) + 0.1 * rng.normal(size=4000)


@pytest.mark.parametrize("kind", ["groups", "ordered"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("width", "alpha"), [(20, 0.1), (20, 0), (150, 0.1)])
def test_the_estimate_is_that_of_fitting_without_each_fold(
    smooth, rng, kind, fit_intercept, width, alpha
):
    X, y, weights = smooth[0][:100], smooth[1][:100], rng.uniform(0.5, 2, 100)
    features = elm.fit(X, y, hidden=Dense(width, activation="tanh"), random_state=0).features
    options = {"hidden": features, "alpha": alpha, "fit_intercept": fit_intercept}
    groups = rng.integers(4, size=100) if kind == "groups" else None
    folds = [np.arange(100) >= 75] if groups is None else [groups == each for each in range(4)]
    residuals = np.full(100, np.nan)
    for fold in folds:
        others = elm.fit(X[~fold], y[~fold], sample_weight=weights[~fold], **options)
        residuals[fold] = y[fold] - others.predict(X[fold])
    # An SVD is costly, so only the smallest group is left out.
    judged = ~np.isnan(residuals) if alpha else min(folds, key=np.sum)
    expected = np.sqrt(np.average(residuals[judged] ** 2, weights=weights[judged]))
    options["sample_weight"] = weights
    model = elm.fit(X, y, groups=groups, ordered=groups is None, **options)
    assert model.report.estimated_error == pytest.approx(expected, rel=1e-6)
    assert_allclose(model.predict(X), elm.fit(X, y, **options).predict(X), atol=1e-7)


def by_dask(X, y, groups):
    X, y, groups = (dask.array.from_array(each, chunks=700) for each in (X, y, groups))
    return elm.dask.fit(X, y, groups=groups, random_state=0)


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y, groups: elm.fit(X, y, groups=groups, random_state=0),
        lambda X, y, groups: elm.fit(X, y, groups=groups, hidden=RBF(300), random_state=0),
        lambda X, y, groups: ELMRegressor(random_state=0).fit(X, y, groups=groups).model_,
        lambda X, y, groups: elm.selection.grow(
            X, y, groups=groups, hidden=400, step=50, random_state=0
        ),
        by_dask,
    ],
    ids=["automatic", "radial", "estimator", "grow", "dask"],
)
def test_groups_are_honest_about_new_subjects(subjects, fit):
    X, y, groups = subjects
    model = fit(X[:2500], y[:2500], groups[:2500])
    real, (lower, upper) = rmse(model, X[2500:], y[2500:]), model.predict_interval(X[2500:])
    assert model.report.validation == "other groups"
    assert real < 1.2
    assert model.report.estimated_error == pytest.approx(real, rel=0.25)
    assert np.mean((lower <= y[2500:]) & (y[2500:] <= upper)) > 0.8


def test_probabilities_hold_for_new_subjects(subjects):
    X, y, groups = subjects
    model = elm.fit(X[:2500], y[:2500] > 0, groups=groups[:2500], random_state=0)
    confidence = model.predict_proba(X[2500:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X[2500:], y[2500:] > 0), abs=0.08)


def test_a_curve_holds_out_whole_groups(subjects):
    X, y, groups = subjects
    options = {"hidden": RBF(600), "widths": [600], "random_state": 0}
    assert elm.significance.error_curve(X, y, ordered=False, **options).errors[0] < 0.7
    assert elm.significance.error_curve(X, y, groups=groups, **options).errors[0] > 0.8


def test_ordered_is_honest_about_later_rows(wandering):
    X, y = wandering
    model = elm.fit(X[:3000], y[:3000], ordered=True, random_state=0)
    assert (real := rmse(model, X[3000:], y[3000:])) < 0.36
    assert model.report.estimated_error == pytest.approx(real, rel=0.3)
    assert "later rows, predicted from earlier ones" in str(model.report)
    assert not model.report.notes


def test_any_kind_of_label_makes_the_same_groups(smooth):
    numbers = np.arange(1000) % 7
    names = np.array(list("gfedcba"))[numbers]
    errors = {
        elm.fit(*smooth, groups=each, hidden=30, random_state=0).report.estimated_error
        for each in (numbers, names, names.tolist(), pd.Series(names, dtype="category"))
    }
    assert len(errors) == 1


def test_groups_and_order_together(subjects):
    model = elm.fit(*subjects[:2], groups=subjects[2], ordered=True, hidden=30)
    assert model.report.validation == "later rows of other groups"


def test_partial_fit_keeps_the_honest_estimate(subjects):
    X, y, groups = subjects
    estimator = ELMRegressor(hidden=200, random_state=0).fit(
        X[:3000], y[:3000], groups=groups[:3000]
    )
    before = estimator.model_.report.estimated_error
    assert estimator.partial_fit(X[3000:], y[3000:]).model_.report.estimated_error == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [1, 2]}, "one label a row"),
        ({"groups": np.zeros(1000)}, "only one group"),
        ({"groups": [1, None] * 500}, "missing value at row 1"),
        ({"groups": "patient"}, "not a name"),
        ({"ordered": "yes"}, "ordered"),
    ],
)
def test_bad_options(smooth, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        elm.fit(*smooth, hidden=5, **options)


@pytest.mark.parametrize("sizes", [[500, 499, 1], [300, 300, 300, 97, 3], [400, 400, *[1] * 200]])
def test_a_scrap_of_a_group_does_not_judge_alone(smooth, sizes):
    model = elm.fit(*smooth, groups=np.repeat(range(len(sizes)), sizes), random_state=0)
    assert model.report.n_held_out >= 100
    assert 0.05 < model.report.estimated_error < 0.4


@pytest.mark.parametrize("seed", range(4))
def test_too_few_judges_are_noted(smooth, seed):
    X, y = smooth
    for target in (y, y > 0):
        model = elm.fit(X[:300], target[:300], groups=np.arange(300) == seed, random_state=seed)
        assert any("could judge the fit" in note for note in model.report.notes)


@pytest.mark.parametrize(
    "how", [{"ordered": True}, {"groups": np.arange(1000) // 100, "hidden": 99}]
)
def test_a_class_that_is_left_out_whole_does_not_blur_the_others(smooth, how):
    X, labels = smooth[0].copy(), np.where(smooth[0][:, 0] > 0, "a", "b")
    X[-30:, 3], labels[-30:] = 9, "c"
    model = elm.fit(X, labels, class_weight="balanced", random_state=0, **how)
    assert model.predict_proba(X[:900]).max(axis=1).mean() > 0.9
    assert model.report.estimated_error < 0.1
    assert any(note.startswith("class 'c' occurs only") for note in model.report.notes)


def test_a_first_partial_fit_says_that_it_cannot_keep_time_order(smooth):
    with pytest.warns(UserWarning, match="ordered=True has no effect"):
        ELMRegressor(hidden=5, ordered=True).partial_fit(*smooth)
