"""A Trainer with no options, row by row: its uncertainty, late inputs and drift."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import elm_native as elm
from elm_native._base import rules
from elm_native._stream import accumulator
from elm_native._stream.late_neurons import MOST_LATE_NEURONS
from streams import feed


def answers(trainer, X, y, size, method="predict", start=50):
    """What the trainer says of each batch before it learns it."""
    trainer.update(X[:start], y[:start])
    found = []
    for at in range(start, len(y), size):
        found.append(np.transpose(getattr(trainer, method)(X[at : at + size])))
        trainer.update(X[at : at + size], y[at : at + size])
    return np.hstack(found).T if method != "predict_interval" else np.vstack(found)


@pytest.fixture
def turning(rng):
    """A law that turns slowly, all the time."""
    X, angles = rng.normal(size=(3000, 3)), np.arange(3000) / 300
    return X, np.cos(angles) * X[:, 0] + np.sin(angles) * X[:, 1] + 0.1 * rng.normal(size=3000)


def test_single_rows_are_seldom_solved_for(smooth, monkeypatch):
    solves, solve = [], accumulator.solve
    monkeypatch.setattr(accumulator, "solve", lambda *given: solves.append(1) or solve(*given))
    predicted = answers(trainer := elm.Trainer(random_state=0), *smooth, 1, start=1)
    # Each of the first rows is summed at once, until there are enough to know a wild target by.
    assert len(solves) < rules.WildTargets.FEWEST_ROWS + 10
    assert np.std(predicted[-200:] - smooth[1][-200:]) < 0.25
    assert_allclose(trainer.predict(smooth[0]), trainer.solve().predict(smooth[0]), atol=1e-6)


def test_intervals_rest_on_errors_made_before_the_answer(turning):
    X, y = turning
    trainer = elm.Trainer(hidden=30, forgetting=0.99, random_state=0)
    lower, upper = answers(trainer, X, y, 5, "predict_interval")[-2000:].T
    assert np.mean((lower <= y[-2000:]) & (y[-2000:] <= upper)) == pytest.approx(0.9, abs=0.03)
    model = trainer.solve()
    assert model.report.validation == "prequential"
    assert_allclose(
        np.diff(trainer.predict_interval(X), axis=0),
        np.diff(model.predict_interval(X), axis=0),
        rtol=0.02,
    )


def test_probabilities_match_the_accuracy_under_drift(turning):
    X, y = turning[0], turning[1] > 0
    trainer = elm.Trainer(hidden=30, forgetting=0.99, random_state=0)
    probabilities = answers(trainer, X, y, 5, "predict_proba")[-2000:]
    accuracy = np.mean(probabilities.argmax(axis=1) == y[-2000:])
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)
    assert trainer.decision_function(X[:3]).shape == (3, 2)


def test_each_task_has_only_its_own_uncertainty(smooth):
    X, y = smooth
    with pytest.raises(TypeError, match="no probabilities"):
        feed(elm.Trainer(hidden=5), X, y, 500).predict_proba(X)
    with pytest.raises(TypeError, match="no intervals"):
        feed(elm.Trainer(hidden=5), X, y > 0, 500).predict_interval(X)
    with pytest.raises(ValueError, match="no rows"):
        elm.Trainer().predict_proba(X)


@pytest.fixture
def shops(rng):
    """Two shops open, and a sale begins, long after the features are fixed."""
    is_late = np.arange(3000) >= 1500
    shop, size = rng.integers(3 + 2 * is_late), rng.normal(size=3000)
    sale = np.where(is_late, 100 + 50 * rng.random(3000), 100.0)
    X = pd.DataFrame({"shop": np.array(list("cdeab"))[shop], "sale": sale, "size": size})
    return X, np.array([0, 1, 2, -3, 5])[shop] + sale / 10 + size + 0.1 * rng.normal(size=3000)


@pytest.mark.parametrize(("size", "forgetting"), [(500, 1), (20, 1), (20, "auto")])
def test_late_categories_and_columns_are_learnt(shops, size, forgetting):
    X, y = shops
    trainer = elm.Trainer(hidden=60, forgetting=forgetting, random_state=0)
    feed(trainer, X[:2700], y[:2700], size)
    assert np.std(trainer.predict(X[2700:]) - y[2700:]) < 0.25


def test_late_neurons_keep_the_sums_exact(shops):
    X, y = shops
    model = feed(elm.Trainer(hidden=30, alpha=0.1, random_state=0), X, y, 100).solve()
    assert model.n_hidden > 30
    assert_allclose(
        model.predict(X), elm.fit(X, y, hidden=model.features, alpha=0.1).predict(X), atol=1e-6
    )


def test_late_neurons_are_limited(rng):
    X = pd.DataFrame(
        {"tag": [f"t{max(at - 500, 0) // 2}" for at in range(2000)], "x": rng.random(2000)}
    )
    model = feed(elm.Trainer(hidden=10), X, X["x"].to_numpy(), 200).solve()
    assert model.n_hidden == 10 + MOST_LATE_NEURONS
    assert "no room" in str(model.report)


def test_automatic_forgetting_follows_drift(turning):
    errors = {
        forgetting: np.std(
            answers(elm.Trainer(hidden=40, forgetting=forgetting, random_state=0), *turning, 2)
            - turning[1][50:]
        )
        for forgetting in (1, 0.999, 0.99, 0.95, "auto")
    }
    assert errors.pop("auto") < 1.1 * min(errors.values()) < 0.4 * errors[1]


def test_automatic_forgetting_costs_little_without_drift(smooth):
    none, automatic = (
        np.std(answers(elm.Trainer(forgetting=each, random_state=0), *smooth, 5) - smooth[1][50:])
        for each in (1, "auto")
    )
    assert automatic < 1.02 * none


def test_a_drifting_trainer_is_saved_whole(turning):
    X, y = turning
    answers(
        trainer := elm.Trainer(hidden=20, forgetting="auto", random_state=0), X[:1500], y[:1500], 7
    )
    copy = pickle.loads(pickle.dumps(trainer))
    ours, theirs = (
        answers(each, X[1500:1800], y[1500:1800], 7, start=7) for each in (trainer, copy)
    )
    assert_allclose(ours, theirs, atol=1e-9)
    assert_allclose(copy.solve().predict(X[:9]), copy.predict(X[:9]), atol=1e-9)
    assert "has lately predicted best" in str(copy.solve().report)


def test_what_automatic_forgetting_refuses(smooth):
    with pytest.raises(ValueError, match="alpha above zero"):
        elm.Trainer(forgetting="auto", alpha=0)
    with pytest.raises(ValueError, match="forgetting"):
        elm.Trainer(forgetting="fast")
    with pytest.raises(ValueError, match="needs forgetting=1"):
        feed(elm.Trainer(hidden=5, forgetting="auto"), *smooth, 500).remove(*smooth)


def test_two_classes_as_integers_are_predicted_from_the_first_row(smooth):
    X, y = smooth[0][:200], np.append([1, 1, 1], smooth[1][3:200] > 0)
    predicted = answers(elm.Trainer(random_state=0), X, y, 1, start=1)
    assert predicted[:3].tolist() == [1, 1, 1]
    assert np.mean(predicted[-50:] == y[-50:]) > 0.7


@pytest.mark.parametrize("shares_features", [False, True])
def test_errors_from_before_a_large_batch_are_not_its_errors(smooth, features, shares_features):
    X, y = smooth
    trainer = elm.Trainer(hidden=features if shares_features else "auto", random_state=0)
    trainer.update(X[:10], y[:10])
    trainer.predict(X[10:])
    trainer.update(X[10:], y[10:])
    assert trainer.solve().report.validation == "leave-one-out"


def test_a_buffer_that_is_refilled_after_a_prediction_is_read_anew(smooth):
    X, y = smooth
    features = elm.fit(X, y, hidden=30, random_state=0).features
    trainer, buffer = elm.Trainer(hidden=features, alpha=0.1), np.empty((1, X.shape[1]))
    trainer.update(X[:900], y[:900])
    for row in range(900, 1000):
        buffer[:] = X[row - row % 2]
        trainer.predict(buffer)
        buffer[:] = X[row]
        trainer.update(buffer, y[row : row + 1])
    assert_allclose(trainer.predict(X), elm.fit(X, y, hidden=features, alpha=0.1).predict(X))
