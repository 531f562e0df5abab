"""What a trainer refuses or notes, and that a refusal changes nothing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native import Trainer
from streams import feed, snapshot


def test_merges_that_are_refused(smooth, features):
    one, two = (feed(Trainer(hidden=9, random_state=seed), *smooth, 1000) for seed in (0, 1))
    before = snapshot(one)
    with pytest.raises(ValueError, match="different features"):
        one.merge(two)
    with pytest.raises(TypeError, match="another Trainer"):
        one.merge(one)
    assert snapshot(one) == before
    fading = feed(Trainer(hidden=features, forgetting=0.9), *smooth, 1000)
    with pytest.raises(ValueError, match="merge needs forgetting=1"):
        fading.merge(fading.spawn())
    with pytest.raises(ValueError, match="remove needs forgetting=1"):
        fading.remove(*smooth)


def test_an_integer_target_that_stays_open_asks_for_the_task(smooth):
    X = smooth[0]
    trainer = feed(Trainer(hidden=9), X[:6], np.array([0, 2, 5] * 2), 2)
    with pytest.raises(ValueError, match="task="):
        trainer.solve()
    trainer.update(X[:3], [1, 3, 4])
    assert_array_equal(trainer.solve().classes, range(6))


BAD_BATCHES = {
    "NaN at row": lambda X, y: (np.vstack([X[1:], X[:1] * np.nan]), y),
    "infinity at row": lambda X, y: (X, np.append(y[1:], np.inf)),
    "columns": lambda X, y: (X[:, :4], y),
    "rows but y has": lambda X, y: (X, np.append(y, 1)),
    "y has": lambda X, y: (X, np.column_stack([y, y])),
    "y": lambda X, y: (X, np.full(len(y), "word")),
    "empty": lambda X, y: (X[:0], y[:0]),
}


@pytest.mark.parametrize("seen", [20, 1000])
@pytest.mark.parametrize("size", [2, 100, 9000])
@pytest.mark.parametrize("message", BAD_BATCHES)
def test_a_bad_batch_changes_nothing(smooth, seen, size, message):
    X, y = smooth
    trainer = feed(Trainer(hidden=20, alpha=0.1, random_state=0), X[:seen], y[:seen], 10)
    before = snapshot(trainer)
    with pytest.raises((ValueError, TypeError), match=message):
        trainer.update(*BAD_BATCHES[message](np.resize(X, (size, 5)), np.resize(y, size)))
    assert snapshot(trainer) == before


@pytest.mark.parametrize("size", [1, 100])
def test_values_that_would_overflow_are_refused(smooth, size):
    X, y = smooth
    trainer = feed(Trainer(hidden=20, alpha=0.1), X, y, 1000)
    with pytest.raises(ValueError, match="too large"):
        trainer.update(X[:size] * 1e200, y[:size])
    assert np.isfinite(trainer.predict(X)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forgetting": 0}, "forgetting"),
        ({"forgetting": 1.1}, "at most 1"),
        ({"class_weight": "balanced"}, "dict of weights"),
        ({"scale": "unit"}, "scale='unit'"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        Trainer(**options)


@pytest.mark.parametrize("n_before", [10, 1000])
def test_values_that_would_overflow_later_are_refused(smooth, n_before):
    X, y = smooth
    trainer = Trainer(hidden=20, alpha=0.1, scale=None)
    trainer.update(X[:n_before], y[:n_before])
    expected = trainer.predict(X[:5])
    for bad in [(X[:50] * 1e200, y[:50]), (X[:50], np.full(50, 1e308) * np.sign(y[:50]))]:
        with pytest.raises(ValueError, match="too large"):
            trainer.update(*bad)
    assert_allclose(trainer.predict(X[:5]), expected)


def test_quantities_after_two_small_integers_ask_for_the_task(smooth, features):
    trainer = Trainer(hidden=features)
    trainer.update(smooth[0][:2], [1, 2])
    with pytest.raises(ValueError, match="task='regression'"):
        trainer.update(smooth[0][:2], [1, 5000])


def test_a_named_layer_refuses_numbers_as_text_in_a_small_batch():
    with pytest.raises(TypeError, match="numbers written as text in column 'x'"):
        Trainer(hidden=5).update(pd.DataFrame({"x": ["1.5", "2.25"]}), [0.5, 1.5])


def test_a_column_that_stays_ignored_is_named(smooth):
    trainer = Trainer(hidden=20)
    trainer.update(smooth[0] * [1, 1, 0, 1, 1], smooth[1])
    assert not trainer.solve().report.notes
    trainer.spawn()
    assert trainer.solve().report.notes[0].endswith("built from: column 2")


@pytest.mark.parametrize(
    ("options", "labels", "note"),
    [
        ({"class_weight": {"typo": 5}}, ["a", "b"], "class_weight names ['typo']"),
        ({}, ["a", "a"], "only one class"),
        ({}, [0, 1, 2, 37], "taken for classes"),
    ],
)
def test_what_fit_would_refuse_is_noted(smooth, options, labels, note):
    trainer = elm.Trainer(hidden=10, **options)
    trainer.update(smooth[0][:100], np.resize(labels[:2], 100))
    trainer.spawn()
    trainer.update(smooth[0][:100], np.resize(labels, 100))
    assert note in " ".join(trainer.solve().report.notes)


@pytest.mark.parametrize("n_rows", [0, 1])
def test_spawn_needs_rows_that_differ(smooth, n_rows):
    X, y = smooth
    trainer = elm.Trainer(hidden=40, random_state=0)
    if n_rows:
        trainer.update(X[:1], y[:1])
    with pytest.raises(ValueError, match="fair sample"):
        trainer.spawn()
    trainer.update(X, y)
    assert trainer.solve().score(X, y) > 0.5
