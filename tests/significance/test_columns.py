import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import permutation_importance
from sklearn.metrics import log_loss

import elm_native as elm
from elm_native import significance
from elm_native._base import arrays
from elm_native._base.seeds import read_seed
from elm_native.layers import (
    RBF,
    Boxes,
    Chain,
    Columns,
    Concat,
    Conv,
    Dense,
    Kernel,
    Ramps,
    Temporal,
    cascade,
    rvfl,
)
from elm_native.sklearn import ELMClassifier, ELMRegressor


def by_predicting(model, X, y, shuffled, count):
    """The falls in score under the very shuffles that `columns` draws with seed 0."""
    rng = read_seed(0).stream("shuffles")
    orders = [rng.permutation(len(y)) for _ in range(2)]
    scores = [[model.score(shuffled(X, at, order), y) for order in orders] for at in range(count)]
    return model.score(X, y) - np.array(scores)


def in_array(X, at, order):
    X = X.copy()
    X[:, at] = X[order, at]
    return X


def in_frame(X, at, order):
    return X.assign(**{X.columns[at]: X.iloc[order, at].set_axis(X.index)})


def assert_as_predicted(model, X, y, shuffled=in_array, given=None):
    options = {"metric": "r2" if model.task == "regression" else "accuracy", "repeats": 2}
    found = significance.columns(model, X if given is None else given, y, random_state=0, **options)
    falls = by_predicting(model, X, y, shuffled, len(found.columns))
    assert_allclose(found.importance, falls.mean(axis=1), atol=1e-4)
    assert_allclose(found.spread, falls.std(axis=1, ddof=1), atol=1e-4)
    assert found.importance.max() > 0.01
    return found


@pytest.mark.parametrize(
    "hidden",
    [
        "auto",
        Dense(40, activation="sigmoid"),
        Dense(40, weights="hadamard"),
        RBF(40, shape="laplacian"),
        Kernel(40, shape="matern", metric="learnt", penalty=2),
        Concat(Ramps(30), Boxes(30)),
        Chain(Columns([4, 1, 1, 0]), rvfl(20)),
        Chain(Dense(9), Dense(20)),
        cascade(2, 10, modified=True),
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_layer_gives_what_predicting_again_would(smooth, hidden, dtype):
    X, y = smooth
    model = elm.fit(X[:700], y[:700], hidden=hidden, dtype=dtype, random_state=0)
    assert assert_as_predicted(model, X[700:], y[700:]).columns == (0, 1, 2, 3, 4)


def test_large_weights_and_far_rows_are_scored_in_float64(smooth):
    X, y = smooth
    model = elm.fit(
        X, y, hidden=Dense(300, activation="sigmoid", gain=0.02), alpha=0, random_state=0
    )
    assert_as_predicted(model, X, y)
    model, X = elm.fit(X, y, hidden=RBF(20), scale="standard", random_state=0), X.copy()
    X[1:200:32, 1] = 1e5
    assert_as_predicted(model, X, y)


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression"])
def test_several_outputs_over_many_blocks(smooth, monkeypatch, task):
    X, y = smooth
    Y = {
        "classification": np.array(["a", "b", "c"])[np.digitize(y, [-0.5, 0.5])],
        "multilabel": X[:, :2] > 0,
        "regression": np.column_stack([y, 1e6 * X[:, 3]]),
    }[task]
    model = elm.fit(X, Y, hidden=30, random_state=0)
    monkeypatch.setattr(arrays, "_MOST_BLOCK_ROWS", 300)
    assert_as_predicted(model, X, Y)


@pytest.mark.parametrize("hidden", ["auto", 80])
def test_a_category_a_date_and_a_column_with_gaps_are_one_column_each(rng, hidden):
    shop, size = rng.integers(12, size=900), rng.normal(size=900)
    at = pd.Timestamp("2024", tz="UTC") + pd.to_timedelta(rng.integers(9000, size=900), "h")
    y = shop % 3 + size + np.sin(at.hour.to_numpy() * np.pi / 12)
    X = pd.DataFrame({"shop": shop.astype(str), "at": at, "size": np.where(size > 1, np.nan, size)})
    X["same"] = 1.0
    model = elm.fit(X[:600], y[:600], hidden=hidden, missing="impute", random_state=0)
    found = assert_as_predicted(model, X[600:], y[600:], in_frame, X[600:].iloc[:, ::-1])
    assert found.columns == ("shop", "at", "size", "same")
    assert found.importance[3] == found.spread[3] == 0


def test_sparse_rows_series_and_images(smooth, rng):
    X, y = np.maximum(smooth[0], 0), smooth[1]
    sparse = scipy.sparse.csr_array(X)
    assert_as_predicted(elm.fit(sparse, y, hidden=30, random_state=0), X, y, given=sparse)

    series = rng.normal(size=(150, 3, 12))
    y = series[:, 1].std(axis=1)
    found = assert_as_predicted(elm.fit(series, y, hidden=Temporal(96), random_state=0), series, y)
    assert len(found.columns) == 3

    def in_images(X, at, order):
        return in_array(X.reshape(len(X), -1), at, order).reshape(X.shape)

    images = rng.random((150, 4, 5, 2))
    y = images[:, 1, 2, 0]
    for hidden in (60, Conv(4, size=3)):
        assert_as_predicted(elm.fit(images, y, hidden=hidden, random_state=0), images, y, in_images)


def test_planted_columns_lead_and_scikit_learn_agrees(rng):
    X = pd.DataFrame(rng.normal(size=(3500, 33))).add_prefix("x")
    y = X.x7 * X.x21 + np.sin(2 * X.x30) + 0.2 * rng.normal(size=3500)
    estimator = ELMRegressor(random_state=0).fit(X[:3000], y[:3000])
    found = significance.columns(estimator.model_, X[3000:], y[3000:], random_state=0)
    table = found.to_frame()
    assert set(table.column[:3]) == {"x7", "x21", "x30"}
    assert table.importance[2] > 20 * table.importance[3]
    theirs = permutation_importance(estimator, X[3000:], y[3000:], random_state=0)
    noise = np.hypot(found.spread, theirs.importances_std) / np.sqrt(5)
    assert (np.abs(found.importance - theirs.importances_mean) <= 5 * noise).all()


def test_the_result_repeats_prints_plots_and_saves(smooth, tmp_path):
    X = pd.DataFrame(smooth[0], columns=["wave", r"$\left", "b" * 99, "c", "d"])
    model = elm.fit(X, smooth[1], hidden=50, random_state=0)
    first, second = (
        significance.columns(model, X, smooth[1], random_state=1, n_threads=each) for each in (1, 3)
    )
    assert_array_equal(first.importance, second.importance)
    elm.save(first, tmp_path / "found")
    assert repr(elm.load(tmp_path / "found")) == repr(first)
    axes = first.plot(Figure().subplots())
    axes.figure.savefig(tmp_path / "plot.png")
    assert [bar.get_width() for bar in axes.patches] == sorted(first.importance)
    assert max(len(label.get_text()) for label in axes.get_yticklabels()) == 34


def test_refusals(smooth):
    X, y = smooth
    model, gap = elm.fit(X, y, hidden=5), X.copy()
    gap[7, 2] = np.nan
    for arguments, options, message in [
        ((ELMRegressor(), X, y), {}, "model_"),
        ((model, X[:, :4], y), {}, "4 columns"),
        ((model, X, y[1:]), {}, "999"),
        ((model, X[:1], y[:1]), {}, "one row"),
        ((model, X, 0 * y), {}, "same in every row"),
        ((model, gap, y), {}, "row 7, column 2"),
        ((model, X, y), {"repeats": 0}, "repeats"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            significance.columns(*arguments, **options)


@pytest.mark.parametrize(
    ("hidden", "legend"),
    [
        (20, "Dense"),
        (Dense(20, activation="tanh", gain=2.0), "Dense(tanh, gain=2.0)"),
        (RBF(20, metric="learnt"), "RBF(learnt)"),
        (Concat(Ramps(10), Boxes(10)), "Concat(Ramps, Boxes)"),
        (Chain(Dense(7, activation="tanh"), Dense(20)), "Chain(Dense(7, tanh), Dense)"),
    ],
)
def test_legends_of_curves_are_short(smooth, hidden, legend):
    curve = significance.error_curve(*smooth, hidden=hidden, widths=[5, 20], random_state=0)
    assert [text.get_text() for text in curve.plot(Figure().subplots()).get_legend().texts] == [
        legend
    ]


def test_log_loss_finds_the_column_of_a_rare_class(rng):
    X = rng.normal(size=(6000, 8))
    y = rng.random(6000) < 1 / (1 + np.exp(4.6 - 1.2 * X[:, 5]))
    estimator = ELMClassifier(random_state=0).fit(X[:3000], y[:3000])
    new = X[3000:], y[3000:]
    ours = significance.columns(estimator.model_, *new, random_state=0)
    theirs = permutation_importance(estimator, *new, scoring="neg_log_loss", random_state=0)
    assert (ours.importance.argmax(), ours.notes) == (5, ())
    assert_allclose(ours.importance, theirs.importances_mean, atol=0.2 * ours.importance[5])
    assert ours.score == pytest.approx(log_loss(new[1], estimator.predict_proba(new[0])))


def test_labels_that_the_model_lacks_are_named(smooth):
    X, y = smooth[0], np.where(smooth[1] > 0, "a", "b")
    model = elm.fit(X, y, hidden=20, random_state=0)
    found = significance.columns(model, X, np.char.replace(y, "b", "B"), metric="accuracy")
    assert "no class 'B'" in found.notes[0]
    assert found.score == pytest.approx(np.mean((model.predict(X) == "a") & (y == "a")))
    with pytest.raises(ValueError, match="none of the model's classes"):
        significance.columns(model, X, np.char.upper(y))
    with pytest.raises(ValueError, match="no log loss"):
        significance.columns(elm.fit(*smooth, hidden=5), *smooth, metric="log_loss")
