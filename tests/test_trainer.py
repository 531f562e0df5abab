"""Streams: exactness, removal, forgetting, merging and what a failure leaves behind."""

import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native import Trainer, reference
from elm_native._stream import online
from elm_native.layers import RBF, Chain, Concat, Dense, Identity, cascade
from measures import calibration_error, coverage


@pytest.fixture
def features(smooth):
    return elm.fit(*smooth, hidden=Dense(60, activation="tanh"), random_state=0).features


def feed(trainer, X, y, size, weights=None):
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        trainer.update(X[rows], y[rows], sample_weight=None if weights is None else weights[rows])
    return trainer


def assert_same_readout(model, expected):
    tolerance = 1e-6 * max(np.abs(expected.coef).max(), 1)
    assert_allclose(model.coef, expected.coef, rtol=0, atol=tolerance)
    assert_allclose(model.intercept, expected.intercept, rtol=0, atol=tolerance)


def snapshot(trainer):
    return pickle.dumps(trainer)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 1e-9, 0.1])
@pytest.mark.parametrize("size", [1, 10, 333, 1000])
def test_any_batch_size_gives_the_batch_fit(smooth, rng, size, alpha, fit_intercept):
    options, weights = {"alpha": alpha, "fit_intercept": fit_intercept}, rng.random(1000)
    trainer = feed(Trainer(hidden=200, random_state=0, **options), *smooth, size, weights)
    model = trainer.solve()
    assert trainer.n_samples == model.report.n_samples == 1000
    expected = elm.fit(*smooth, hidden=model.features, sample_weight=weights, **options)
    assert_same_readout(model, expected)
    assert_allclose(trainer.predict(smooth[0]), expected.predict(smooth[0]), atol=1e-6)


@given(st.lists(st.integers(1, 70), min_size=1, max_size=12), st.sampled_from([0, 0.01]))
def test_a_prediction_after_every_batch_is_that_of_a_fit(sizes, alpha):
    X = np.random.default_rng(0).normal(size=(sum(sizes), 3))
    y, trainer, stop = X[:, :2] ** 2, Trainer(hidden=12, alpha=alpha, random_state=0), 0
    for size in sizes:
        trainer.update(X[stop : (stop := stop + size)], y[stop - size : stop])
        predicted = trainer.predict(X)
        expected = elm.fit(X[:stop], y[:stop], hidden=trainer.solve().features, alpha=alpha)
        assert_allclose(predicted, expected.predict(X), rtol=1e-6, atol=1e-6)


def test_fewer_rows_than_neurons_give_the_minimum_norm_solution(smooth, features):
    X, y = smooth[0][:25], smooth[1][:25]
    model = feed(Trainer(hidden=features, alpha=0), X, y, 1).solve()
    assert_same_readout(model, elm.fit(X, y, hidden=features, alpha=0))


@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize("size", [1, 100])
def test_a_sliding_window(smooth, features, rng, alpha, size):
    (X, y), weights = smooth, rng.random(1000) + 0.1
    trainer = Trainer(hidden=features, alpha=alpha)
    trainer.update(X[:300], y[:300], sample_weight=weights[:300])
    for start in range(300, 1000, size):
        new, old = slice(start, start + size), slice(start - 300, start - 300 + size)
        trainer.update(X[new], y[new], sample_weight=weights[new])
        trainer.remove(X[old], y[old], sample_weight=weights[old])
        if alpha:
            trainer.predict(X[new])
    expected = elm.fit(X[700:], y[700:], hidden=features, alpha=alpha, sample_weight=weights[700:])
    assert trainer.n_samples == 300
    assert_allclose(trainer.predict(X), expected.predict(X), atol=1e-6)
    assert_same_readout(trainer.solve(), expected)


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_removing_every_row_starts_afresh(smooth, features, alpha):
    X, y = smooth
    trainer = feed(Trainer(hidden=features, alpha=alpha), X[:500], y[:500], 500)
    trainer.remove(X[:500], y[:500])
    with pytest.raises(ValueError, match="no rows"):
        trainer.solve()
    with pytest.raises(ValueError, match="holds only 0"):
        trainer.remove(X[:1], y[:1])
    trainer.update(X[500:], y[500:])
    assert_same_readout(trainer.solve(), elm.fit(X[500:], y[500:], hidden=features, alpha=alpha))


@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize("size", [1, 77, 1000])
def test_forgetting_is_per_row(smooth, features, alpha, size):
    trainer = feed(Trainer(hidden=features, alpha=alpha, forgetting=0.995), *smooth, size)
    weights = 0.995 ** np.arange(1000)[::-1]
    expected = elm.fit(*smooth, hidden=features, alpha=alpha, sample_weight=weights)
    assert_same_readout(trainer.solve(), expected)


def test_the_penalty_under_forgetting_stays_within_its_bound(smooth, features):
    (X, y), trainer = smooth, Trainer(hidden=features, alpha=5.0, forgetting=0.99)
    H = elm.fit(X, y, hidden=features, alpha=1.0).transform(X)
    shares = 0.99 ** np.arange(70)  # Down to one half.
    for row in range(400):
        trainer.update(X[row : row + 1], y[row : row + 1])
        predicted = trainer.predict(X[-3:])
        if row % 57 == 56:
            fits = [
                reference.readout(
                    H[: row + 1],
                    y[: row + 1],
                    alpha=5 * share,
                    fit_intercept=True,
                    sample_weight=0.99 ** np.arange(row + 1)[::-1],
                )
                for share in shares
            ]
            assert min(np.abs(H[-3:] @ B + c - predicted).max() for B, c in fits) < 1e-9


@pytest.mark.parametrize("forgetting", [1, 0.999])
def test_a_million_single_rows(rng, forgetting):
    X = rng.normal(size=(1_000_000, 3))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 100
    features = elm.fit(X[:1000], y[:1000], hidden=24, random_state=0).features
    trainer = Trainer(hidden=features, alpha=1e-3, forgetting=forgetting)
    for row, (x, target) in enumerate(zip(X[:, None], y[:, None], strict=True)):
        trainer.update(x, target)
        if row % 2 == 0:
            trainer.predict(x)
    weights = forgetting ** np.arange(len(X))[::-1]
    expected = elm.fit(X, y, hidden=features, alpha=1e-3, sample_weight=weights)
    if forgetting == 1:
        assert_allclose(trainer.predict(X[:100]), expected.predict(X[:100]), rtol=0, atol=1e-6)
    assert_same_readout(trainer.solve(), expected)


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_workers_that_each_saw_other_classes_merge(satellite, alpha):
    X, y, _, _ = satellite
    first = feed(Trainer(hidden=100, alpha=alpha, random_state=0), X[:1500], y[:1500], 1500)
    for label in np.unique(y)[::-1]:
        rows = 1500 + np.flatnonzero(y[1500:] == label)
        worker = pickle.loads(pickle.dumps(first.spawn()))
        assert worker.n_samples == 0
        worker.update(X[rows], y[rows])
        first.merge(worker)
        assert worker.n_samples == len(rows)
    model = first.solve()
    assert first.n_samples == len(X)
    assert_same_readout(model, elm.fit(X, y, hidden=model.features, alpha=alpha))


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


@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize("size", [1, 500])
def test_a_late_class_is_as_if_known_from_the_start(satellite, alpha, size):
    X, y, _, _ = satellite
    order = np.argsort(y == np.unique(y)[1], kind="stable")
    model = feed(Trainer(hidden=80, alpha=alpha, random_state=0), X[order], y[order], size).solve()
    expected = elm.fit(X, y, hidden=model.features, alpha=alpha)
    assert_array_equal(model.classes, expected.classes)
    assert_same_readout(model, expected)


def test_a_tiny_first_batch_freezes_nothing(smooth, rng):
    X, y = smooth[0] * [1e-6, 1, 1e3, 1e6, 1] + 1e4, smooth[1]
    trainer = Trainer(random_state=0)
    trainer.update(X[:1], y[:1])
    assert_allclose(trainer.predict(X[:2]), y[0])
    trainer.update(X[1:3], y[1:3])
    trainer.solve()
    assert feed(trainer, X[3:800], y[3:800], 10).solve().score(X[800:], y[800:]) > 0.95


def test_defaults_on_a_stream_of_classes(satellite):
    X, y, X_test, y_test = satellite
    model = feed(Trainer(random_state=0), X, y, 200).solve()
    assert model.score(X_test, y_test) > 0.89
    assert calibration_error(model, X_test, y_test) < 0.04
    assert model.report.estimated_error == pytest.approx(1 - model.score(X_test, y_test), abs=0.03)


def test_intervals_on_a_stream(rng):
    X = rng.normal(size=(12000, 3))
    y = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=len(X))
    model = feed(Trainer(hidden=RBF(200), random_state=0), X[:8000], y[:8000], 250).solve()
    assert 0.87 < coverage(model, X[8000:], y[8000:]) < 0.93


def test_an_integer_target_that_stays_open_asks_for_the_task(smooth):
    X = smooth[0]
    trainer = feed(Trainer(hidden=9), X[:6], np.array([0, 2, 5] * 2), 2)
    with pytest.raises(ValueError, match="task="):
        trainer.solve()
    trainer.update(X[:3], [1, 3, 4])
    assert_array_equal(trainer.solve().classes, range(6))


def test_frames_sparse_rows_and_weights_of_classes(smooth, rng):
    X, y = smooth
    frame = pd.DataFrame(X).add_prefix("x").assign(colour=rng.choice(["red", "blue", None], 1000))
    options = {"alpha": 0.1, "missing": "impute", "class_weight": {True: 3.0}}
    trainer = Trainer(hidden=40, random_state=0, **options)
    for start in range(0, 1000, 20):
        trainer.update(
            frame.iloc[start : start + 20, :: 1 if start % 40 else -1], y[start:][:20] > 0
        )
    model = trainer.solve()
    assert_same_readout(model, elm.fit(frame, y > 0, hidden=model.features, **options))
    matrix = scipy.sparse.csr_array(X * (X > 0))
    model = feed(Trainer(hidden=40, alpha=0.1), matrix, y, 30).solve()
    assert_same_readout(model, elm.fit(matrix, y, hidden=model.features, alpha=0.1))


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


@pytest.mark.parametrize("size", [1, 50])
@pytest.mark.parametrize("call", ["update", "remove"])
def test_an_interruption_at_any_line_leaves_all_or_nothing(smooth, features, call, size):
    X, y = smooth
    start = feed(Trainer(hidden=features, alpha=0.1), X[:300], y[:300], 300)

    def run(stop_at):
        trainer, lines = pickle.loads(pickle.dumps(start)), iter(range(stop_at))
        trainer.predict(X[:1])

        def trace(frame, event, _):
            if event == "line" and next(lines, None) is None:
                raise KeyboardInterrupt
            return trace if "elm_native" in frame.f_code.co_filename else None

        sys.settrace(trace)
        try:
            getattr(trainer, call)(X[:size], y[:size])
            trainer.predict(X[:1])
        except KeyboardInterrupt:
            return trainer, False
        finally:
            sys.settrace(None)
        return trainer, True

    outcomes = {each.n_samples: each.predict(X) for each in (start, run(10**6)[0])}
    stop_at, finished = 0, False
    while not finished:
        trainer, finished = run(stop_at := stop_at + 1)
        assert_allclose(trainer.predict(X), outcomes[trainer.n_samples], atol=1e-9)
    assert stop_at > 50


@pytest.mark.parametrize("seen", [0, 7, 2500])
@pytest.mark.parametrize(
    "hidden", ["auto", Chain(Concat(RBF(20), Identity()), Dense(30)), cascade(2, 9, modified=True)]
)
def test_a_saved_trainer_resumes_in_a_new_process(satellite, tmp_path, python, hidden, seen):
    X, y = satellite[0][:3000, :8], satellite[1][:3000]
    trainer = feed(Trainer(hidden=hidden, random_state=0), X[:seen], y[:seen], 500)
    elm.save(trainer, tmp_path / "trainer")
    np.savez(tmp_path / "rest", X=X[seen:], y=y[seen:])
    python(f"""
        import os; os.chdir({str(tmp_path)!r})
        trainer = elm.load("trainer")
        trainer.update(**np.load("rest.npz"))
        elm.save(trainer.solve(), "model")
    """)
    trainer.update(X[seen:], y[seen:])
    assert_array_equal(elm.load(tmp_path / "model").coef, trainer.solve().coef)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_during_save_leaves_the_old_file(smooth, tmp_path):
    path = tmp_path / "trainer"
    elm.save(feed(Trainer(hidden=1500, alpha=1.0), *smooth, 1000).spawn(), path)
    code = (
        "import sys, elm_native as e\nt = e.load(sys.argv[1])\nwhile True: e.save(t, sys.argv[1])"
    )
    before = path.read_bytes()
    with subprocess.Popen([sys.executable, "-c", code, path]) as saver:
        while saver.poll() is None:
            saver.send_signal(signal.SIGSTOP)
            time.sleep(0.02)
            midway = len(list(tmp_path.iterdir())) > 1
            saver.send_signal(signal.SIGKILL if midway else signal.SIGCONT)
            time.sleep(0.02)
    assert saver.returncode == -signal.SIGKILL
    assert path.read_bytes() == before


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


def test_a_batch_sent_twice_does_not_flatter_the_estimate(smooth):
    X, y = smooth
    trainer = Trainer(hidden=300, random_state=0)
    for _ in range(2):
        trainer.update(X[:300], y[:300])
    model = trainer.solve()
    rmse = np.sqrt(np.mean((model.predict(X[300:]) - y[300:]) ** 2))
    assert model.report.estimated_error == pytest.approx(rmse, rel=0.3)


def test_removing_discrete_rows_leaves_a_sample(rng):
    X = rng.integers(0, 2, (3000, 3)).astype(float)
    trainer = Trainer(hidden=20, random_state=0)
    trainer.update(X, y := X.sum(axis=1))
    trainer.remove(X[:1500], y[:1500])
    assert 400 < trainer.solve().report.n_held_out < 600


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


def test_rows_without_weight_do_not_fix_the_features(smooth):
    X, y = smooth
    trainer = Trainer(hidden=200, alpha=0.01, random_state=0)
    trainer.update(X, y, sample_weight=np.arange(1000) == 0)
    trainer.update(X, y)
    assert trainer.solve().score(X, y) > 0.9


def test_quantities_after_two_small_integers_ask_for_the_task(smooth, features):
    trainer = Trainer(hidden=features)
    trainer.update(smooth[0][:2], [1, 2])
    with pytest.raises(ValueError, match="task='regression'"):
        trainer.update(smooth[0][:2], [1, 5000])


def test_numbers_as_text_are_refused_in_a_small_batch():
    with pytest.raises(TypeError, match="numbers written as text in column 'x'"):
        Trainer().update(pd.DataFrame({"x": ["1.5", "2.25"]}), [0.5, 1.5])


def test_a_column_that_starts_constant_is_named(smooth):
    trainer = Trainer(hidden=20)
    trainer.update(smooth[0] * [1, 1, 0, 1, 1], smooth[1])
    assert trainer.solve().report.notes[0].endswith("built from: column 2")


def test_held_rows_are_followed_without_refactorising(smooth, monkeypatch):
    X, y = smooth
    trainer, factorised = Trainer(hidden=50, alpha=0.1, random_state=0), []
    original = online.penalised_factor
    monkeypatch.setattr(online, "penalised_factor", lambda *a: factorised.append(1) or original(*a))
    for x, target in zip(X[:300, None], y[:300, None], strict=True):
        trainer.update(x, target)
        trainer.predict(x)
    assert len(factorised) < 12
    assert_allclose(trainer.predict(X), trainer.solve().predict(X), atol=1e-8)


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
