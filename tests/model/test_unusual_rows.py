"""Rows unlike the training rows: bounded predictions, wider intervals, and their novelty."""

import contextlib
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
import elm_native.onnx
from elm_native.sklearn import ELMRegressor

quietly = pytest.mark.filterwarnings("ignore:Column .* far outside")


def fit(X, y, **options):
    return elm.fit(X, y, random_state=0, **options)


def streamed(X, y):
    trainer = elm.Trainer(random_state=0)
    trainer.update(X, y)
    return trainer


def coverage(model, X, y):
    lower, upper = model.predict_interval(X)
    return np.mean((lower <= y) & (y <= upper))


@pytest.fixture
def houses(rng):
    X = pd.DataFrame({"lat": rng.normal(47.5, 0.15, 3000), "area": rng.uniform(50, 300, 3000)})
    X["noise"], X["town"] = rng.normal(size=3000), rng.choice(list("abcdefghijkl"), 3000)
    y = 400 + 500 * (X.lat - 47.5) + X.area + 60 * (X.town > "f") + 10 * rng.normal(size=3000)
    return X[:2000], y[:2000].to_numpy(), X[2000:], y[2000:].to_numpy()


@pytest.mark.parametrize("train", [fit, streamed])
@pytest.mark.parametrize("fault", [{"lat": 0.0}, {"area": 15_000.0}, {"lat": 1e300}])
def test_a_far_value_gives_a_bounded_prediction_and_a_wide_interval(houses, train, fault):
    X, y, X_new, y_new = houses
    model, lost = train(X, y), X_new.assign(**fault)
    with pytest.warns(UserWarning, match=f"Column '{next(iter(fault))}' has values far"):
        assert np.abs(model.predict(lost) - y.mean()).max() < 3 * np.ptp(y)
    with pytest.warns(UserWarning, match="far outside"):
        assert coverage(model, lost, y_new) > 0.9
    assert coverage(model, X_new, y_new) == pytest.approx(0.9, abs=0.05)


@pytest.mark.filterwarnings("ignore:In column 'town'")
@pytest.mark.parametrize("train", [fit, streamed])
@pytest.mark.parametrize("fault", [{"town": "new"}, {"town": None}, {"area": np.nan}])
def test_intervals_widen_by_what_a_lacking_column_was_worth(houses, train, fault):
    X, y, X_new, y_new = houses
    model = train(X, y)
    assert coverage(model, X_new.assign(**fault), y_new) > 0.85
    usual, idle = (
        np.diff(model.predict_interval(X_new.assign(noise=z)), axis=0) for z in (0, np.nan)
    )
    assert idle.mean() < 1.1 * usual.mean()


@quietly
@pytest.mark.parametrize("seed", range(4))
def test_a_column_that_earned_no_effect_gets_none(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(2000, 4)), np.zeros(2000)]
    X[[5, 70, 300], 4] = 0.001, 0.002, 0.0005
    model = fit(X, X[:, 0] + np.sin(X[:, 1]) + 0.3 * rng.normal(size=2000))
    for column in (2, 3, 4):
        moved = np.where(np.arange(5) == column, 1e4, X)
        assert np.sqrt(np.mean((model.predict(moved) - model.predict(X)) ** 2)) < 0.06


def test_a_stream_follows_a_trend_far_beyond_its_first_rows(rng):
    X = np.c_[np.arange(3000.0), rng.normal(size=3000)]
    y = 0.1 * X[:, 0] + X[:, 1]
    estimator = ELMRegressor(ordered=False, random_state=0).fit(X[:300], y[:300])
    for start in range(300, 2900, 100):
        estimator.partial_fit(X[start : start + 100], y[start : start + 100])
    assert_allclose(estimator.predict(X[2900:]), y[2900:], atol=1)


@quietly
def test_every_form_of_a_model_stops_alike(rng, tmp_path):
    X = rng.normal(size=(600, 4)) * (rng.random((600, 4)) < 0.7)
    model, far = fit(X, X[:, 0] - X[:, 1]), X * 10.0 ** rng.integers(4, size=X.shape)
    far[0, 0] = np.nan
    expected = model.predict(far)
    assert_allclose(model.transform(far) @ model.coef[:, 0] + model.intercept, expected, atol=1e-6)
    assert_allclose(model.predict(scipy.sparse.csr_array(far)), expected, atol=1e-6)
    elm.onnx.export(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert_allclose(session.run(None, {"X": far})[0], expected, atol=1e-6)
    with pytest.raises(ValueError, match="infinit"):
        model.predict(np.full((1, 4), np.inf))


def test_a_named_layer_is_never_stopped(smooth):
    X = smooth[0]
    model = fit(X, X[:, 0], hidden=elm.layers.Identity(), alpha=1e-9)
    assert_allclose(model.predict(1000 * X), 1000 * X[:, 0], atol=1e-3)


PAIRS = {
    "line": (lambda a, noise: (a, a + 0.1 * noise), (1, -1)),
    "parabola": (lambda a, noise: (a, a**2 + 0.1 * noise), (0, 2)),
    "flags": (lambda a, noise: (a > 0, (a > 0) & (noise > 0)), (0, 1)),
}


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("route", ["fit", "named", "trainer"])
def test_novelty_finds_an_impossible_pair_of_usual_values(rng, pair, route):
    make, impossible = PAIRS[pair]
    columns = make(rng.uniform(-2, 2, 6000), rng.normal(size=6000))
    X = np.column_stack([*columns, rng.normal(size=(6000, 3))])
    rows = X[:3000], X[:3000, 0] + X[:3000, 2]
    model = (
        streamed(*rows).solve()
        if route == "trainer"
        else fit(*rows, hidden=30 if route == "named" else "auto")
    )
    usual = pickle.loads(pickle.dumps(model)).novelty(X[3000:])
    assert_array_equal(usual, model.novelty(X[3000:]))
    assert np.mean(usual > 0.99) < 0.025
    assert np.mean(usual > 0.5) == pytest.approx(0.5, abs=0.08)
    X[:, :2] = impossible
    assert np.mean(model.novelty(X) > 0.99) > 0.9


def test_the_command_line_gives_novelty_and_names_a_far_column(cli, houses):
    X, y, X_new, _ = houses
    X.assign(y=y).to_csv("old.csv", index=False)
    X_new[:3].assign(lat=[47.5, 0, 47.5], town=["a", "a", "z"]).to_csv("new.csv", index=False)
    cli("fit", "old.csv", "--target", "y", "-o", "model")
    found = cli.json("predict", "model", "new.csv", "--novelty")
    assert [row["novelty"] > 0.99 for row in found["predictions"]] == [False, True, True]
    assert any("'lat' has values far" in note for note in found["notes"])


@pytest.mark.parametrize("column", ["area", "town"])
def test_blanks_that_start_late_are_learnt(houses, rng, column):
    X, y, X_new, y_new = houses
    is_blank = rng.random(1000) < 0.3
    X_new, y_new = X_new.assign(noise=X_new.noise.mask(is_blank)), y_new + 300 * is_blank
    if column == "town":
        X_new = houses[2].assign(town=X_new.town.mask(is_blank))
    estimator = ELMRegressor(random_state=0).fit(X, y).partial_fit(X_new[:700], y_new[:700])
    assert estimator.score(X_new[700:], y_new[700:]) > 0.97


@pytest.mark.parametrize("value", [-9999, 1e20, 1e200])
@pytest.mark.parametrize("has_predicted", [False, True])
def test_a_far_input_spoils_no_stream_and_can_be_removed(smooth, value, has_predicted):
    X, y = smooth
    trainer, odd = streamed(X[:700], y[:700]), np.where(np.arange(5) == 1, value, X[:1])
    if has_predicted:
        trainer.predict(X[:1])
    trainer.update(odd, y[:1])
    assert "far beyond all the others: row 700 " in str(trainer.solve().report)
    assert trainer.solve().score(X[700:], y[700:]) > 0.97
    trainer.remove(odd, y[:1])
    assert trainer.solve().score(X[700:], y[700:]) > 0.97


def test_the_largest_float_is_refused_with_nothing_changed(smooth):
    X, y = smooth
    trainer, odd = streamed(X, y), np.where(np.arange(5) == 1, np.finfo(float).max, X)
    for call in (fit, trainer.update):
        with pytest.raises(ValueError, match=r"column 1.*too large"):
            call(odd, y)
    assert trainer.n_samples == len(X)


def test_a_lasting_move_of_an_input_is_learnt(smooth):
    X, y = smooth
    estimator, moved = ELMRegressor(random_state=0).fit(X, y), X + 500 * np.eye(5)[3]
    for start in range(0, 600, 3):
        estimator.partial_fit(moved[start : start + 3], y[start : start + 3] + 5)
    assert np.mean(estimator.predict(moved[600:]) - y[600:]) == pytest.approx(5, abs=0.3)


@pytest.mark.parametrize("fault", [0.0, np.nan])
def test_one_odd_training_cell_leaves_its_column_protected(houses, fault):
    X, y, X_new, y_new = houses
    model = fit(X.assign(lat=X.lat.mask(X.index == 7, fault)), y)
    with pytest.warns(UserWarning, match="'lat'") if fault == 0 else contextlib.nullcontext():
        assert coverage(model, X_new.assign(lat=fault), y_new) > 0.85


def test_novelty_watches_the_tied_columns_of_a_wide_table(rng):
    X = rng.normal(size=(2000, 150))
    X[:, 2] = X[:, 1] + 0.1 * X[:, 2]
    model = fit(X, X[:, 0])
    X[:, 1:3] = 1.5, -1.5
    assert model.novelty(X[:100]).min() > 0.99


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_note_names_a_column_that_gives_the_target_away(smooth, task):
    X, y = pd.DataFrame(smooth[0]), smooth[1] + 10
    y = y if task == "regression" else y > 10
    assert fit(X, y).report.notes == ()
    assert "'gross' alone" in fit(X.assign(gross=1.2 * y), y).report.notes[0]
