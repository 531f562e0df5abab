"""The cost of an error curve on MNIST, and of the importance of a table's columns."""

from functools import partial

import numpy as np
import pytest
from sklearn.inspection import permutation_importance

import datasets
import elm_native as elm
from elm_native.sklearn import ELMClassifier, ELMRegressor
from measures import versus


@pytest.mark.parametrize("alpha", [1.0, "auto"])
def test_a_curve_against_its_widest_fit(mnist, race, record, alpha):
    X, y, *validation = mnist
    options = {"hidden": 2000, "alpha": alpha, "random_state": 0}
    widths = range(100, 2001, 100)
    (curve_time, fit_time), (curve, model) = race(
        partial(
            elm.significance.error_curve, X, y, widths=widths, validation=validation, **options
        ),
        partial(elm.fit, X, y, **options),
        rounds=3,
    )
    assert curve.errors[-1] == pytest.approx(1 - model.score(*validation), abs=3e-4)
    record(
        f"a curve of 20 widths / its widest fit, alpha={alpha!r}",
        f"{curve_time / fit_time:5.2f}x the time",
    )


@pytest.mark.parametrize("name", ["adult", "king_county", "ailerons", "kin8nm", "pendigits"])
def test_columns_against_permutation_importance(race, record, name):
    try:
        task = datasets.table_index().task[name]
    except datasets.MissingDataError as error:
        pytest.skip(str(error))
    X, y = datasets.benchmark_table(name, task)
    train, test = datasets.split(len(X), 3 * len(X) // 4, 0)
    kind = ELMRegressor if task == "regression" else ELMClassifier
    estimator = kind(missing="impute", random_state=0).fit(X.iloc[train], y[train])
    new = X.iloc[test], y[test]
    # This is the estimator's own score, which scikit-learn uses.
    metric = "r2" if task == "regression" else "accuracy"
    times, (ours, theirs) = race(
        partial(elm.significance.columns, estimator.model_, *new, metric=metric, random_state=0),
        partial(permutation_importance, estimator, *new, n_repeats=5, random_state=0),
        rounds=3,
    )
    noise = np.hypot(ours.spread, theirs.importances_std) / np.sqrt(5)
    assert (np.abs(ours.importance - theirs.importances_mean) <= 5 * noise + 1e-3).all()
    record(f"columns of {name} / permutation_importance", versus(*times))
