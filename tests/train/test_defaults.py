"""`fit(X, y)` on the raw data that gives other ELM libraries useless models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import datasets
import elm_native as elm
import measures
from elm_native._base import limits
from elm_native.layers import Dense, Identity


def held_out_score(X, y, **options):
    return elm.fit(X[:750], y[:750], random_state=0, **options).score(X[750:], y[750:])


@pytest.fixture(params=["auto", 300])
def hidden(request):
    return request.param


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * [1e-6, 1, 1e3, 1e6, 1] + 1e4,
        lambda X: X * [1e-200, 1, 1e200, 1, 1],
        lambda X: np.column_stack([X, np.full(len(X), 2024)]),
        lambda X: np.column_stack([X, 0.1 * np.arange(1, 1001) / np.arange(1, 1001)]),
    ],
    ids=["units", "extreme units", "constant", "constant up to rounding"],
)
def test_units_and_constants_give_the_score_of_clean_data(smooth, hidden, change):
    X, y = smooth
    clean = held_out_score(X, y, hidden=hidden)
    assert clean > 0.97
    assert held_out_score(change(X), y, hidden=hidden) == pytest.approx(clean, abs=0.005)


def test_a_new_value_in_a_constant_column_changes_nothing(smooth):
    X, y = smooth
    model = elm.fit(np.column_stack([X, np.full(1000, 2024)]), y, hidden=50)
    then, now = (model.predict(np.column_stack([X, np.full(1000, year)])) for year in (2024, 2030))
    assert_array_equal(then, now)


def test_heavy_tails(smooth, hidden):
    assert held_out_score(np.exp(2 * smooth[0]), smooth[1], hidden=hidden) > 0.9


def test_a_straight_line_through_heavy_tails_stays_straight(smooth):
    X = np.exp(smooth[0])
    assert held_out_score(X, X[:, 0] - 2 * X[:, 1]) > 0.995


def test_outliers(smooth, hidden):
    X, y = smooth[0].copy(), smooth[1]
    X[[3, 50, 400], [0, 1, 2]] = 1e6, -9999, 1e12
    assert held_out_score(X, y, hidden=hidden) > 0.9


def test_rare_indicators_are_not_blown_up(smooth, rng):
    indicators = np.eye(60)[rng.integers(0, 60, 1000)]
    assert held_out_score(np.hstack([smooth[0], indicators]), smooth[1]) > 0.95


def test_irrelevant_columns(smooth, rng):
    assert held_out_score(np.hstack([smooth[0], rng.normal(size=(1000, 20))]), smooth[1]) > 0.9


def test_shifting_and_scaling_y_carries_through(smooth, hidden):
    X, y = smooth
    plain, shifted, scaled = (
        elm.fit(X, target, hidden=hidden, random_state=0).predict(X)
        for target in (y, y + 1000, y * 1e-30)
    )
    assert_allclose(shifted - 1000, plain, atol=1e-6)
    assert_allclose(scaled * 1e30, plain, atol=1e-6)


def test_an_even_function(smooth, hidden):
    assert held_out_score(smooth[0], smooth[0][:, 0] ** 2, hidden=hidden) > 0.95


@pytest.mark.parametrize("width", [750, 3000])
def test_as_many_neurons_as_rows_or_more(smooth, width):
    assert held_out_score(*smooth, hidden=width) > 0.97


@pytest.mark.parametrize("width", ["auto", 300, 2000])
@pytest.mark.parametrize("copies", [2, 6])
def test_copies_of_rows_do_not_fool_the_choice(smooth, rng, width, copies):
    X, y = smooth[0], smooth[1] + rng.normal(size=1000)
    once, repeated = (
        elm.fit(np.tile(X[:300], (n, 1)), np.tile(y[:300], n), hidden=width, random_state=0)
        for n in (1, copies)
    )
    assert repeated.score(X[300:], y[300:]) > once.score(X[300:], y[300:]) - 0.03
    assert repeated.report.estimated_error == pytest.approx(once.report.estimated_error, rel=0.1)


@pytest.mark.parametrize("noise", [0, 0.15])
def test_categories_that_recur_a_few_times_are_learnt(rng, noise):
    level = rng.integers(0, 100, 2300)
    X, y = np.eye(100)[level], (level % 2 == 0) ^ (rng.random(2300) < noise)
    assert elm.fit(X[:300], y[:300], random_state=0).score(X[300:], y[300:]) > 0.9 - 1.5 * noise


def test_a_signal_that_wide_neurons_miss(rng):
    weeks = rng.permutation(1600)[:1000, None]
    assert held_out_score(weeks, np.sin(2 * np.pi * weeks[:, 0] / 52)) > 0.9


@pytest.mark.parametrize("flaw", ["flag", "unit", "code"])
def test_a_table_of_similar_columns_is_not_taken_for_pixels(rng, flaw):
    X = rng.uniform(0, 100, (1000, 40))
    X[:, 0] = {"flag": X[:, 0] > 50, "unit": X[:, 0] / 1000, "code": X[:, 0]}[flaw]
    y = X[:, 0].copy()
    if flaw == "code":
        X = np.where(rng.random(X.shape) < 0.01, -9999, X)
    assert elm.fit(X, y, hidden=10).report.scale != "common"
    assert held_out_score(X, y) > 0.9


def test_rows_that_recur_by_nature_are_learnt(rng):
    X = rng.integers(0, 2, (400, 3))
    y = X.sum(axis=1) % 2
    model = elm.fit(X, y, random_state=0)
    assert (model.score(X, y), model.report.estimated_error) == (1, 0)


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 41])
@pytest.mark.parametrize("constant", ["X", "y", None])
def test_degenerate_data_gives_a_finite_model(rng, rows, constant):
    X, y = rng.normal(size=(rows, 3)), rng.normal(size=rows)
    X, y = (0 * X + 1 if constant == "X" else X), (0 * y + 7 if constant == "y" else y)
    predicted = elm.fit(X, y, random_state=0).predict(X)
    assert (y.min() - 1 <= predicted).all()
    assert (predicted <= y.max() + 1).all()


def test_two_classifiers_are_independent(smooth):
    X, y = smooth
    first = elm.fit(X, np.where(y > 0, "up", "down"), hidden=50)
    before = first.predict(X)
    elm.fit(X, np.digitize(y, [-1, 1]), hidden=50)
    assert_array_equal(first.predict(X), before)
    assert set(before) == {"up", "down"}


def test_class_weights(rng):
    y = np.where(rng.random(3000) < 0.05, "rare", "common")
    X = rng.normal(size=(3000, 2)) + (y == "rare")[:, None]

    def fit(**options):
        return elm.fit(X, y, hidden=40, alpha=1.0, random_state=0, **options)

    balanced = fit(class_weight="balanced")
    assert balanced.score(X[y == "rare"], y[y == "rare"]) > 0.7
    assert fit().score(X[y == "rare"], y[y == "rare"]) < 0.3
    by_row = np.where(y == "rare", 1500 / (y == "rare").sum(), 1500 / (y == "common").sum())
    assert_allclose(balanced.coef, fit(sample_weight=by_row).coef, atol=1e-9)
    assert_allclose(
        fit(class_weight={"rare": 9}).coef, fit(sample_weight=1 + 8 * (y == "rare")).coef
    )
    with pytest.raises(ValueError, match="class_weight names \\['Rare'\\]"):
        fit(class_weight={"Rare": 9})


@pytest.mark.parametrize("scale", ["auto", "minmax", None])
def test_imputation_is_learnt_in_fit(smooth, rng, scale):
    X, y = smooth[0].copy(), smooth[1]
    X[rng.random(X.shape) < 0.03] = np.nan
    model = elm.fit(np.column_stack([X, np.nan * y]), y, hidden=300, missing="impute", scale=scale)
    filled = np.column_stack([np.where(np.isnan(X), np.nanmean(X, axis=0), X), 0 * y])
    assert_allclose(
        model.predict(np.column_stack([X, np.nan * y])), model.predict(filled), atol=1e-9
    )
    assert model.score(filled, y) > 0.85
    with pytest.raises(ValueError, match="infinity at row 0"):
        model.predict(np.full((1, 6), np.inf))


@pytest.mark.parametrize("scale", ["auto", None])
def test_a_named_layer_locates_nan(smooth, scale):
    X, y = smooth[0].copy(), smooth[1]
    X[17, 3] = np.nan
    with pytest.raises(ValueError, match=r"NaN at row 17, column 3.*missing='impute'"):
        elm.fit(X, y, scale=scale, hidden=20)


def test_the_defaults_give_the_same_bits_on_any_thread_count(satellite):
    X, y = satellite[0][:1500], satellite[1][:1500]
    one, five = (elm.fit(X, y, random_state=0, n_threads=n).predict_proba(X) for n in (1, 5))
    assert_array_equal(one, five)


def test_raw_mnist(shared):
    model = elm.fit(*shared(datasets.mnist, "train"), random_state=0)
    X, y = shared(datasets.mnist, "t10k")
    assert (model.report.scale, model.score(X, y) >= 0.97) == ("common", True)
    assert measures.calibration_error(model, X, y) <= 0.03


@pytest.mark.parametrize(("rows", "width"), [(10**6, 10**6), (10**6, 500_000), (10, 10**12)])
def test_what_cannot_fit_in_memory_is_refused_with_its_size(rows, width):
    X = np.broadcast_to(np.nan, (rows, 3))  # Reading it would be a different error.
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB.*fewer neurons") as caught:
        elm.fit(X, np.zeros(rows), hidden=width)
    assert isinstance(caught.value, ValueError)


def test_a_hidden_matrix_too_large_to_hold_is_refused(smooth):
    model = elm.fit(*smooth, hidden=Dense(500), alpha=1.0)
    with pytest.raises(MemoryError, match="fewer rows"):
        model.transform(np.broadcast_to(0.0, (10**10, 5)))


def test_a_container_limit_bounds_memory(tmp_path):
    for name, text in {
        "proc/meminfo": "MemTotal: 9000 kB\nMemAvailable: 8000 kB",
        "proc/self/cgroup": "0::/",
        "sys/fs/cgroup/memory.max": "5000000",
        "sys/fs/cgroup/memory.stat": "anon 600000\nfile 3000000\nshmem 400000",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert limits.available_memory(tmp_path) == 4_000_000
    (tmp_path / "sys/fs/cgroup/memory.max").write_text("max")
    assert limits.available_memory(tmp_path) == 8000 * 1024


def test_progress(smooth, capsys):
    calls = []
    elm.fit(*smooth, progress=lambda done, total: calls.append((done, total)))
    done, totals = np.transpose(calls)
    assert len(calls) > 5
    assert (np.diff(done) > 0).all()
    assert (totals == done[-1]).all()
    assert capsys.readouterr().err == ""
    elm.fit(*smooth, hidden=5, progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(("density", "keeps_zeros"), [(0.25, True), (0.9, False)])
def test_pixels_that_are_mostly_zero_keep_their_zeros(rng, density, keeps_zeros):
    X = rng.uniform(1, 255, (500, 40)) * (rng.random((500, 40)) < density)
    model = elm.fit(X, X[:, 0], hidden=Identity())
    assert model.report.scale == "common"
    assert np.array_equal(model.transform(X) == 0, X == 0) == keeps_zeros


@pytest.mark.parametrize("unit", [1e-170, 1, 1e160])
def test_pixels_beside_a_large_constant_in_any_unit(rng, unit):
    X = rng.uniform(1, 255, (500, 40)) * (rng.random((500, 40)) < 0.25)
    X[:, -1] = 20240101
    model = elm.fit(X * unit, X[:, 0] * unit, hidden=Identity(), alpha=1e-6)
    assert model.report.scale == "common"
    assert np.abs(model.transform(X * unit)).max() < 10
    assert model.score(X * unit, X[:, 0] * unit) > 0.999
