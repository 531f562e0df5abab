"""What a stream learns: batches, removal, forgetting, merging and automatic choices."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native import Trainer, reference
from elm_native._base.kernels import native
from elm_native._stream import online
from elm_native._stream.reservoir import Reservoir
from elm_native.layers import RBF
from measures import calibration_error, coverage
from streams import assert_same_readout, feed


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


# Under forgetting, old rounding errors fade, and two restarts of the recursion show all there is.
@pytest.mark.parametrize(("forgetting", "n_rows"), [(1, 300_000), (0.999, 140_000)])
def test_very_many_single_rows(rng, forgetting, n_rows):
    X = rng.normal(size=(n_rows, 3))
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


def test_a_batch_sent_twice_does_not_flatter_the_estimate(smooth):
    X, y = smooth
    trainer = Trainer(hidden=300, random_state=0)
    for _ in range(2):
        trainer.update(X[:300], y[:300])
    model = trainer.solve()
    once = {"alpha": model.alpha, "fit_intercept": True, "sample_weight": np.full(300, 2.0)}
    H = model.transform(X[:300])
    residuals = reference.leave_one_out(H, y[:300], **once) - y[:300]
    assert model.report.estimated_error == pytest.approx(np.sqrt(np.mean(residuals**2)), rel=1e-6)
    rmse = np.sqrt(np.mean((model.predict(X[300:]) - y[300:]) ** 2))
    assert model.report.estimated_error == pytest.approx(rmse, rel=0.3)


def test_removing_discrete_rows_leaves_a_sample(rng):
    X = rng.integers(0, 2, (3000, 3)).astype(float)
    trainer = Trainer(hidden=20, random_state=0)
    trainer.update(X, y := X.sum(axis=1))
    trainer.remove(X[:1500], y[:1500])
    assert 400 < trainer.solve().report.n_held_out < 600


def test_rows_without_weight_do_not_fix_the_features(smooth):
    X, y = smooth
    trainer = Trainer(hidden=200, alpha=0.01, random_state=0)
    trainer.update(X, y, sample_weight=np.arange(1000) == 0)
    trainer.update(X, y)
    assert trainer.solve().score(X, y) > 0.9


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


@pytest.mark.parametrize("batch", [32, 33, 500])
def test_small_batches_are_summed_together(features, smooth, monkeypatch, batch):
    X, y = (np.tile(each.T, 3).T for each in smooth)
    trainer, calls, kernel = Trainer(hidden=features, alpha=0.1), [], native.accumulate_gram
    trainer.update(X, y)
    monkeypatch.setattr(native, "accumulate_gram", lambda *a: (calls.append(1), kernel(*a))[1])
    for start in range(0, 3000, batch):
        trainer.update(X[start : start + batch], y[start : start + batch])
    assert trainer.solve().report.n_samples == 6000
    assert len(calls) <= 3


@pytest.mark.parametrize(("dtype", "rounding"), [("float64", 1e-15), ("float32", 2e-7)])
def test_copies_of_a_row_are_known_though_another_cpu_rounded_them(rng, dtype, rounding):
    hidden, targets = rng.normal(size=(60, 1, 9)), rng.integers(2, size=(60, 1)) * 1.0
    copies = hidden[:20] * (1 + rounding * rng.normal(size=(20, 1, 9)))
    sample = Reservoir(
        np.concatenate([hidden, copies, hidden[-1:]]).astype(dtype),
        np.concatenate([targets, targets[:20], 1 - targets[-1:]]),
        np.ones(81),
        np.arange(81.0),
        np.zeros(81, bool),
        np.zeros((81, 1)),
    ).with_duplicates_merged()
    assert sample.priorities.tolist() == [*range(60), 80]
    assert sample.weights.tolist() == [2] * 20 + [1] * 41
