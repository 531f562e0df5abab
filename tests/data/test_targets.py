import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native.layers import Dense


def fit(y, **options):
    X = np.eye(len(y))
    return X, elm.fit(X, y, hidden=Dense(4 * len(y)), alpha=1e-3, random_state=0, **options)


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a", "ü", "a"],
        [b"x", b"y", b"x"],
        [True, False, True],
        [0, 1, 2, 1],
        np.array([3, 1, 2], np.uint8),
        [-1, 1, 1],
        np.array(["a", 1, 2.5], dtype=object),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
)
def test_labels_come_back_as_they_went_in(labels):
    X, model = fit(labels)
    assert model.task == "classification"
    assert_array_equal(model.predict(X), np.asarray(labels), strict=True)
    assert model.coef.shape[1] == len(model.classes) == len(set(labels))
    assert model.score(X, labels) == 1


@pytest.mark.parametrize("y", [[10, 20, 30], [0, 2, 2], [-1, 0, 1], list(range(101))])
def test_other_integers_need_a_task(y):
    with pytest.raises(ValueError, match="task="):
        fit(y)
    X, classifier = fit(y, task="classification")
    assert_array_equal(classifier.predict(X), y)
    assert_allclose(fit(y, task="regression")[1].predict(X), y, atol=0.1)


@pytest.mark.parametrize("shape", [(6,), (6, 1), (6, 3)])
def test_a_regression_is_shaped_as_y_was(rng, shape):
    X, model = fit(rng.integers(0, 2, shape).astype(float))
    assert (model.task, model.classes, model.coef.ndim) == ("regression", None, 2)
    assert model.predict(X).shape == shape


def test_a_matrix_of_zeros_and_ones_is_multilabel(rng):
    y = rng.integers(0, 2, (8, 3))
    X, model = fit(y)
    assert model.task == "multilabel"
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        (["a", "a"], "auto", "only one class"),
        (["a", None, "b"], "auto", "missing value.* row 1"),
        (["a", "b", np.nan], "auto", "missing value.* row 2"),
        ([[1, 2], [3, 4]], "auto", "task='regression'"),
        ([[0, 1], [1, 0]], "classification", "one label a row"),
        ([0, 1], "multilabel", "matrix of 0 and 1"),
        (["a", "b"], "regression", "y must hold numbers"),
        (np.linspace(0, 1, 300), "classification", "continuous"),
        (np.linspace(0, 1, 300).astype(str), "auto", "continuous"),
    ],
)
def test_bad_targets(y, task, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(y, task=task)
