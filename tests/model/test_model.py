import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native.layers import Dense


@pytest.fixture
def model(smooth):
    return elm.fit(*smooth, hidden=Dense(200), alpha=0.1, dtype="float32", random_state=0)


def test_predictions_are_the_readout_of_the_hidden_matrix(model, smooth):
    X = smooth[0]
    expected = model.transform(X) @ model.coef + model.intercept
    assert_allclose(model.decision_function(X), expected, atol=1e-12)
    assert_array_equal(elm.predict(model, X), model.decision_function(X)[:, 0])
    assert_array_equal(model.predict(X[17:18]), model.predict(X)[17:18])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_one_row_takes_a_shortcut_to_the_same_bits(smooth, dtype):
    X = np.exp(2 * smooth[0])
    model = elm.fit(X, smooth[1], hidden=Dense(99, activation="tanh"), dtype=dtype)
    assert_array_equal([model.predict(row[None])[0] for row in X[:20]], model.predict(X)[:20])
    with pytest.raises(ValueError, match="NaN at row 0, column 4"):
        model.predict([[1, 1, 1, 1, np.nan]])


def test_score_is_weighted_r_squared(model, smooth, rng):
    (X, y), w = smooth, rng.random(1000)
    total = w @ (y - np.average(y, weights=w)) ** 2
    expected = 1 - w @ (y - model.predict(X)) ** 2 / total
    assert model.score(X, y, sample_weight=w) == pytest.approx(expected)


def test_score_refuses_labels_of_another_type(smooth):
    X, y = smooth
    model = elm.fit(X, (y > 0).astype(int), hidden=Dense(9), alpha=1.0)
    with pytest.raises(TypeError, match="labels of the type used in fit"):
        model.score(X, (y > 0).astype(int).astype(str))


def test_a_model_cannot_be_changed(model):
    for same in (model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_array_equal(same.coef, model.coef)
        with pytest.raises(AttributeError):
            same.alpha = 1
        with pytest.raises(ValueError, match="read-only"):
            same.coef[0] = 0


def test_threads_can_share_a_model(model, smooth):
    expected, fresh = model.predict(smooth[0]), copy.deepcopy(model)
    with ThreadPoolExecutor(8) as pool:
        for predicted in pool.map(fresh.predict, [smooth[0]] * 32):
            assert_array_equal(predicted, expected)


def test_repr_tells_what_was_fitted(model):
    start = "Model(regression, 5 columns -> 200 relu -> 1 output, alpha=0.1, 1,000 rows, "
    assert repr(model) == f"{start}estimated error: RMSE {model.report.estimated_error:.3g})"


def test_bad_input_at_predict(model):
    with pytest.raises(ValueError, match=r"X has 4 .*5"):
        model.predict(np.ones((2, 4)))
    with pytest.raises(ValueError, match=r"X.reshape\(1, -1\) is one row"):
        model.predict(np.ones(5))
    with pytest.raises(TypeError, match="model must be"):
        elm.predict(np.ones((2, 5)), model)
