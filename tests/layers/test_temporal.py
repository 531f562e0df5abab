import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import datasets
import elm_native as elm
from elm_native.layers import Chain, Columns, Concat, Dense, Identity, Temporal
from streams import assert_same_readout, feed


@pytest.fixture
def bursts(rng):
    """Noise in three channels. The second has a slow or a quick burst, at any time."""
    X, y = rng.normal(size=(200, 3, 80)), np.arange(200) % 2
    for series, label, start in zip(X, y, rng.integers(56, size=200), strict=True):
        series[1, start : start + 24] += 3 * np.sin(np.arange(24) * (0.5 + label))
    return X, y


def test_a_pattern_is_found_wherever_it_falls_and_in_any_units(bursts):
    X, y = bursts
    X = X * [[1e6], [1e-6], [1]] + [[0], [5], [1e4]]
    model = elm.fit(X[:100], y[:100], hidden=Temporal(), random_state=0)
    assert model.score(X[100:], y[100:]) > 0.97
    assert "series of 3 x 80" in repr(model)


def test_a_regression_of_the_frequency(rng):
    y = rng.uniform(0.2, 1, 200)
    X = np.sin(y[:, None] * np.arange(60) + rng.uniform(0, 7, (200, 1)))
    model = elm.fit(X[:150], y[:150], hidden=Temporal(500), random_state=0)
    assert model.n_hidden == 500
    assert model.score(X[150:], y[150:]) > 0.99


def test_one_channel_comes_with_its_axis_or_without(bursts):
    X, y = bursts[0][:, 1], bursts[1]
    forms = X, X[:, None], pd.DataFrame(X), X.tolist()
    models = [elm.fit(each, y, hidden=Temporal(200), random_state=0) for each in forms]
    for model in models:
        for each in forms:
            assert_array_equal(model.transform(each), models[0].transform(X))


def test_a_wider_layer_starts_with_a_narrower_one(bursts):
    narrow, wide = (elm.fit(*bursts, hidden=Temporal(n), random_state=0) for n in (150, 400))
    assert_array_equal(narrow.transform(bursts[0]), wide.transform(bursts[0])[:, :150])


def test_it_composes_prunes_and_saves(bursts, tmp_path):
    X, y = bursts
    hidden = Concat(Chain(Temporal(300), Dense(50)), Temporal(200), Identity())
    model = elm.selection.prune(elm.fit(X, y, hidden=hidden, random_state=0), X, y, n_hidden=30)
    elm.save(model, tmp_path / "model")
    assert_array_equal(elm.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    assert model.score(X, y) > 0.97


def test_a_series_beside_other_columns(bursts, rng):
    X, y = np.column_stack([rng.normal(size=200), bursts[0][:, 1]]), bursts[1]
    hidden = Concat(Columns([0]), Chain(Columns(range(1, 81)), Temporal(1000)))
    assert elm.fit(X[:100], y[:100], hidden=hidden, random_state=0).score(X[100:], y[100:]) > 0.95


def test_it_streams(bursts):
    model = feed(elm.Trainer(hidden=Temporal(150), alpha=1, random_state=0), *bursts, 30).solve()
    assert_same_readout(model, elm.fit(*bursts, hidden=model.features, alpha=1))


def test_a_series_does_not_depend_on_the_others(bursts):
    model = elm.fit(*bursts, hidden=Temporal(200), random_state=0)
    assert_allclose(model.transform(bursts[0][7:8]), model.transform(bursts[0])[7:8])


def test_unusable_series_get_a_clear_error(bursts):
    X, y = bursts
    model, holed = elm.fit(X, y, hidden=Temporal(100)), X.copy()
    holed[4, 2, 7] = np.nan
    for bad, message in [
        (holed, r"NaN at row 4.*channel 2, time 7"),
        (X[:, :, :8], "series of 9 to .* have 8"),
        (X.transpose(0, 2, 1), r"X.transpose\(0, 2, 1\)"),
        (X[..., None], r"\(N, channels, T\)"),
        ([X[0].T, X[1, :, :50].T] * 100, "differ in length"),
    ]:
        with pytest.raises(ValueError, match=message):
            elm.fit(bad, y, hidden=Temporal(100))
    for bad, message in [(holed, "channel 2, time 7"), (X[:, :2], "fitted on series of 3 x 80")]:
        with pytest.raises(ValueError, match=message):
            model.predict(bad)


def test_the_automatic_layer_reads_series_as_series(bursts, rng):
    X, y = bursts
    assert "temporal" in elm.fit(X, y).report.hidden
    for images in (rng.random((200, 16, 16)), X[..., None], (X > 0).astype(np.uint8)):
        assert "temporal" not in elm.fit(images, y).report.hidden


@pytest.mark.parametrize("hidden", ["auto", Temporal()])
def test_series_with_their_channels_last_are_refused(rng, hidden):
    with pytest.raises(ValueError, match="transpose"):
        elm.fit(rng.normal(size=(50, 100, 12)), np.arange(50) % 2, hidden=hidden)


def test_a_spike_beside_gaps_spoils_nothing(bursts, rng):
    X, y = bursts[0].copy(), bursts[1]
    X[rng.random(X.shape) < 0.01], X[3, 0, 5] = np.nan, 999_999
    assert elm.fit(X[:120], y[:120], random_state=0).score(X[120:], y[120:]) > 0.9


def test_epilepsy(shared):
    data = np.load(shared(datasets.locate, "series") / "Epilepsy.npz")
    with data:
        model = elm.fit(data["X_train"], data["y_train"], hidden=Temporal(), random_state=0)
        assert model.score(data["X_test"], data["y_test"]) > 0.97


@pytest.mark.parametrize("wild", [1e3, 1e5, 9.97e36])
@pytest.mark.parametrize("cells", [(3, 1, 7), (3, 1), (3, 0)])
def test_wild_values_in_one_series_do_not_drown_the_others(bursts, wild, cells):
    X, y = bursts
    X[cells] = wild
    model = elm.fit(X[:100], y[:100], hidden=Temporal(3000), random_state=0)
    assert model.score(X[100:], y[100:]) > 0.93


@pytest.mark.parametrize("hidden", ["auto", Temporal(500)])
def test_series_of_unequal_length(rng, hidden):
    is_quick = np.arange(120) % 2 == 1
    series = [np.sin(np.arange(rng.integers(20, 90)) * (0.5 + each)) for each in is_quick]
    series = [each + 0.5 * rng.normal(size=len(each)) for each in series]
    model = elm.fit(series[:60], is_quick[:60], hidden=hidden, random_state=0)
    assert model.score(series[60:], is_quick[60:]) > 0.95
    assert model.predict([np.sin(1.5 * np.arange(150)), np.ones(3)])[0]
    with pytest.raises(ValueError, match="series of 999 values"):
        model.predict([np.ones(999)])
    with pytest.raises(ValueError, match="Only fit takes such series"):
        elm.Trainer(hidden=hidden).update(series, is_quick)
