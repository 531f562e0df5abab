"""Whatever is done to a trainer, from however many threads, it equals one fit or refuses."""

import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose

import elm_native as elm
from elm_native._base import rules
from elm_native.layers import Dense
from streams import snapshot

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


SETTLING_ROWS, CHANGING_ROW, STREAM_ROWS = 400, 900, 1800
CALLS = ["update"] * 5 + ["predict", "predict", "solve", "file", "pickle", "refuse"]


@pytest.fixture
def early_events(monkeypatch):
    """A narrow automatic layer, which is rebuilt often and fixed after a few hundred rows."""
    monkeypatch.setattr(rules.Stream, "AUTOMATIC_ROWS", SETTLING_ROWS)
    monkeypatch.setattr(rules.Stream, "MOST_TABLE_ROWS", SETTLING_ROWS)
    monkeypatch.setattr(rules.Stream, "FEWEST_NEW_ROWS", 80)
    monkeypatch.setattr(rules.Width, "LARGEST_ROOT_IN_A_STREAM", 8)
    monkeypatch.setattr(rules.Width, "RESERVE_NEURONS", 30)
    monkeypatch.setattr(rules.Kernel, "FEWEST", 40)


def changing_shops(rng, rows, *, drifts):
    """A table and its targets, at these row numbers of a stream.

    One shop opens while the features are provisional, and two open after they are fixed. A sale
    starts to vary after that too. With `drifts`, the effect of size reverses at `CHANGING_ROW`.
    """
    count = len(rows)
    shop = rng.integers(2 + (rows >= 150) + (rows >= 600) + (rows >= 1000))
    sale = np.where(rows >= 750, 100 + 20 * rng.random(count), 100.0)
    size, age = rng.normal(size=(2, count))
    slope = np.where(drifts & (rows >= CHANGING_ROW), -1, 1)
    y = np.array([0, 1, 2, -2, 3])[shop] + sale / 10 + slope * size + np.sin(age)
    columns = {"shop": np.array(list("cdeab"))[shop], "sale": sale, "size": size, "age": age}
    return pd.DataFrame(columns), y + 0.3 * rng.normal(size=count)


def assert_refusal_changes_nothing(trainer, rng, X, y):
    """The batch also brings a new shop and a new sale, which must not leave neurons behind."""
    X, y = X.assign(shop="never", sale=150.0), y.copy()
    match rng.integers(3):
        case 0:
            y[-1] = np.nan
        case 1:
            X.iloc[-1, X.columns.get_loc("age")] = np.inf
        case 2:
            X = X.drop(columns="size")
    before = snapshot(trainer)
    with pytest.raises(ValueError, match=r"NaN|infinit|lacks"):
        trainer.update(X, y)
    assert snapshot(trainer) == before


def events_between(before, after):
    """The names of what one update did to the features, from the states around it."""
    if before.raw_rows and after.n_building_rows != before.n_building_rows:
        return ["settled" if after.is_settled else "rebuilt"]
    if before.is_settled and after.accumulator.features.width > before.accumulator.features.width:
        return ["late neurons"]
    return []


@pytest.mark.usefixtures("early_events")
@pytest.mark.parametrize("forgetting", [1, "auto"])
@pytest.mark.parametrize("seed", [0, 1, 12])
def test_any_sequence_across_rebuilds_late_neurons_and_drift(seed, forgetting, tmp_path):
    """A trainer and its latest copy get the same rows. Only the copy gets the refused ones."""
    rng, drifts = np.random.default_rng(seed), forgetting == "auto"
    X, y = changing_shops(rng, np.arange(STREAM_ROWS), drifts=drifts)
    trainer, copy = (elm.Trainer(forgetting=forgetting, random_state=seed) for _ in range(2))
    n_rows, events = 20, Counter()
    for each in (trainer, copy):
        each.update(X[:n_rows], y[:n_rows])
    while n_rows < STREAM_ROWS:
        call, size = rng.choice(CALLS), rng.choice([1, 7, 30, 90])
        rows, targets = X[n_rows : n_rows + size], y[n_rows : n_rows + size]
        events[call] += 1
        if call == "update":
            before = trainer._current.state
            for each in (trainer, copy):
                each.update(rows, targets)
            events.update(events_between(before, trainer._current.state))
            n_rows += len(targets)
        elif call == "predict":
            assert_allclose(copy.predict(rows), trainer.predict(rows), rtol=1e-6)
        elif call == "solve":
            model = trainer.solve()
            assert model.report.n_samples == n_rows
            assert_allclose(copy.solve().predict(rows), model.predict(rows), rtol=1e-6)
            assert_allclose(trainer.predict(rows), model.predict(rows), rtol=1e-6)
            copy.predict(rows)
        elif call == "file":
            elm.save(trainer, tmp_path / "trainer.elm")
            copy = elm.load(tmp_path / "trainer.elm")
        elif call == "pickle":
            copy = pickle.loads(pickle.dumps(trainer))
        else:
            assert_refusal_changes_nothing(copy, rng, rows, targets)
        assert trainer.n_samples == copy.n_samples == n_rows

    assert set(CALLS) <= set(events)
    assert events["rebuilt"] >= 2
    assert events["settled"] == 1
    assert events["late neurons"] >= 2
    model = copy.solve()
    new_X, new_y = changing_shops(rng, np.full(1000, STREAM_ROWS), drifts=drifts)
    assert_allclose(model.predict(new_X), trainer.predict(new_X), rtol=1e-6)

    def error_of(fitted):
        return np.sqrt(np.mean((fitted.predict(new_X) - new_y) ** 2))

    first_valid = CHANGING_ROW if drifts else 0
    fresh = elm.fit(X[first_valid:], y[first_valid:], random_state=seed)
    assert error_of(model) < 1.5 * error_of(fresh)
    on_every_row = elm.fit(X, y, hidden=model.features, alpha=model.alpha)
    if drifts:
        assert "a memory of about" in str(model.report)
        assert error_of(model) < 0.5 * error_of(on_every_row)
    else:
        assert_allclose(model.predict(new_X), on_every_row.predict(new_X), rtol=1e-6)


def test_a_copy_chooses_alpha_when_the_original_does():
    """The original has an online readout, which is a cache that its copy lacks."""
    trainer = elm.Trainer(hidden=FEATURES)
    for rows in (slice(30), slice(30, 31)):
        trainer.update(X[rows], Y[rows])
        trainer.predict(X[:1])
    trainer.update(X[31:65], Y[31:65])
    copy = pickle.loads(pickle.dumps(trainer))
    for each in (trainer, copy):
        each.predict(X[:1])
        each.update(X[65:125], Y[65:125])
    assert_allclose(copy.predict(X[:50]), trainer.predict(X[:50]), rtol=1e-6)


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
