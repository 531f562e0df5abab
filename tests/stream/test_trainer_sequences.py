"""Whatever is done to a trainer, from however many threads, it equals one fit or refuses."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import elm_native as elm
from elm_native.layers import Dense

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12_000, 3))
Y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * RNG.normal(size=len(X))
FEATURES = elm.fit(X[:500], Y[:500], hidden=Dense(20, activation="tanh"), random_state=0).features
STEPS = ["update", "remove", "merge", "reload", "predict", "outlier", "bad"]


def assert_is_the_fit_of(trainer, X, y):
    expected = elm.fit(X, y, hidden=FEATURES, alpha=0.1).predict(X[:50])
    assert trainer.n_samples == len(y)
    assert_allclose(
        trainer.predict(X[:50]), expected, rtol=1e-6, atol=1e-5 * np.abs(expected).max()
    )


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.sampled_from([1, 40, 1100])), max_size=10))
def test_any_sequence(steps):
    trainer, batches, used = elm.Trainer(hidden=FEATURES, alpha=0.1), [(X[:60], Y[:60])], 60
    trainer.update(*batches[0])
    for step, size in steps:
        batch, used = (X[used : used + size], Y[used : used + size]), used + size
        if step == "outlier":
            batch = batch[0], np.r_[10.0 ** (size % 23), batch[1][1:]]
        if step in ("update", "outlier", "merge"):
            target = trainer.spawn() if step == "merge" else trainer
            target.update(*batch)
            batches.append(batch)
            if step == "merge":
                trainer.merge(target)
        if step in ("remove", "outlier") and len(batches) > 1:
            try:
                trainer.remove(*batches[-1])
                batches.pop()
            except ValueError:
                assert np.abs(batches[-1][1]).max() > 1e9
        elif step == "reload":
            trainer = pickle.loads(pickle.dumps(trainer))
        elif step == "predict":
            trainer.predict(batch[0])
        elif step == "bad":
            with pytest.raises(ValueError, match="NaN"):
                trainer.update(batch[0], np.r_[batch[1][1:], np.nan])
    assert_is_the_fit_of(trainer, *map(np.concatenate, zip(*batches, strict=True)))


@pytest.mark.parametrize("place", ["X", "y", "weight"])
@pytest.mark.parametrize("size", [1, 2000])
def test_removing_a_huge_outlier_is_refused(place, size):
    trainer = elm.Trainer(hidden=20, alpha=0.1, scale="standard", random_state=0)
    trainer.update(X[:3000], Y[:3000])
    rows = {"X": X[-size:].copy(), "y": Y[-size:].copy(), "weight": np.ones(size)}
    rows[place][0] = 1e20
    trainer.update(rows["X"], rows["y"], sample_weight=rows["weight"])
    with pytest.raises(ValueError, match="precision"):
        trainer.remove(rows["X"], rows["y"], sample_weight=rows["weight"])
    assert trainer.solve().report.n_samples == 3000 + size


def test_rows_leave_the_sample_in_another_container():
    trainer = elm.Trainer(hidden=FEATURES)
    trainer.update(X[:300], Y[:300])
    trainer.update(X[300:600], Y[300:600] + 50)
    trainer.remove(scipy.sparse.csr_array(X[300:600] * (1 + 1e-15)), Y[300:600] + 50)
    report = trainer.solve().report
    assert (report.n_held_out, report.estimated_error < 1) == (300, True)


def test_threads_lose_no_row():
    trainer = elm.Trainer(hidden=FEATURES, alpha=0.1)

    def work(start):
        trainer.update(X[start : start + 40], Y[start : start + 40])
        return trainer.solve() if start % 400 == 0 else trainer.predict(X[:1])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(0, len(X), 40)))
    assert_is_the_fit_of(trainer, X, Y)
