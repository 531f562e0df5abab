"""Contributions add up to the score, and are near the exact Shapley values."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import elm_native as elm
from elm_native import layers, reference
from elm_native.layers import Boxes, Concat, Effects, Identity, Ramps
from elm_native.significance import contributions


def explained(model, X, background):
    found = contributions(model, X, background=background, random_state=0)
    scores = model.decision_function(X)
    totals = (found.base + found.values.sum(axis=1)).reshape(scores.shape)
    assert_allclose(totals, scores, atol=1e-6 * np.abs(scores).max())
    return found


def error(model, X):
    """Of five rows against exact values over sixty others, as a relative norm."""
    kinds = dict(X.dtypes)

    def scores(cells):
        return model.decision_function(pd.DataFrame(cells, columns=X.columns).astype(kinds))

    cells = X.to_numpy(object)
    exact = reference.shapley_values(scores, cells[:5], cells[5:65], np.arange(X.shape[1]))
    values = explained(model, X[:5], X[5:65]).values.reshape(exact.shape)
    return np.linalg.norm(values - exact) / np.linalg.norm(exact)


@pytest.fixture
def shops(rng):
    X = pd.DataFrame(rng.normal(size=(1500, 4)), columns=list("abcd"))
    shop, slopes = rng.integers(20, size=1500), rng.normal(size=20)
    y = slopes[shop] * X.a + np.sin(2 * X.b) + X.b * X.c + shop % 3 + 0.1 * rng.normal(size=1500)
    X["shop"], X.loc[::7, "d"] = [f"shop {at}" for at in shop], np.nan
    return X, y.to_numpy()


@pytest.mark.parametrize(
    "hidden", [Identity(), Ramps(30), Boxes(80), Concat(Effects(), Ramps(30))], ids=str
)
def test_closed_forms_are_exact(shops, hidden):
    X, y = shops
    assert error(elm.fit(X, y, hidden=hidden, missing="impute", random_state=0), X) < 1e-6


@pytest.mark.parametrize("hidden", ["auto", 200, layers.RBF(100), layers.Local()], ids=str)
def test_estimates_are_within_a_tenth(shops, hidden):
    X, y = shops
    assert error(elm.fit(X, y, hidden=hidden, missing="impute", random_state=0), X) < 0.1


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_the_score_before_the_link_is_explained(shops, rng, loss):
    X, y = shops
    y = (
        np.digitize(y, [0, 2])
        if loss == "logistic"
        else 1.0 * rng.poisson(np.exp(y.clip(-3, 3) / 2))
    )
    assert error(elm.fit(X, y, loss=loss, random_state=0), X) < 0.1


def test_a_text_and_a_date_are_one_column_each(shops, rng):
    X, y = shops
    words = rng.choice(["good", "bad", "late", "cheap", "kind", "rude", "new", "old"], (1500, 9))
    X = X[["a", "shop"]].assign(
        note=list(map(" ".join, words)), at=pd.date_range("2020", periods=1500)
    )
    model = elm.fit(X, y + (words == "good").sum(axis=1), ordered=False, random_state=0)
    assert explained(model, X[:3], X[:50]).columns == ("a", "shop", "note", "at")
    assert error(model, X) < 0.1


@pytest.mark.parametrize("width", [1, 2, 20, 21, 50, 51, 300])
def test_any_number_of_columns(rng, width):
    """Links that are mixed by a matrix are sampled, but their exact values are plain."""
    X, W = rng.normal(size=(400, width)), rng.normal(size=(width, width))
    hidden = layers.Dense.from_weights(W, np.zeros(width), activation="identity")
    model = elm.fit(X, X @ (slopes := 0.7 ** np.arange(width)), hidden=hidden, alpha=1e-9)
    exact, values = (
        (X[:20] - X[300:].mean(axis=0)) * slopes,
        explained(model, X[:20], X[300:]).values,
    )
    assert np.linalg.norm(values - exact) < 0.1 * np.linalg.norm(exact)


@pytest.mark.parametrize("kind", ["images", "series", "sparse", "monotone"])
def test_other_inputs_add_up(rng, kind):
    X = rng.normal(size=(200, 3, 20))
    y, flat = X[:, 0].mean(axis=1), X.reshape(200, -1)
    X, options, count = {
        "images": (X.reshape(200, 6, 10), {"hidden": layers.Conv(4)}, 60),
        "series": (X, {"hidden": layers.Temporal(100)}, 3),
        "sparse": (scipy.sparse.csr_array(flat * (flat > 1)), {"hidden": 30}, 60),
        "monotone": (flat[:, :5], {"monotone": {0: 1}}, 5),
    }[kind]
    assert explained(elm.fit(X, y, **options), X[:4], X[10:30]).values.shape == (4, count)


def test_a_row_has_the_same_values_in_any_batch(shops):
    X, y = shops
    model = elm.fit(X, y, random_state=0)
    whole = explained(model, X[:40], X[100:200])
    alone = explained(model, X.iloc[17].to_dict(), X[100:200])
    assert_allclose(alone.values[0], whole.values[17], atol=1e-5)
    assert list(whole.to_frame().columns) == list(X.columns)


def test_the_waterfall_ends_at_the_score(rng):
    X = pd.DataFrame(rng.normal(size=(200, 15))).add_prefix("cost in $ of $")
    model = elm.fit(X, 1e6 * X.sum(axis=1), hidden=Identity())
    found = explained(model, X[:2], X)
    axes = found.plot(1, Figure().subplots())
    top = axes.patches[-1]
    assert top.get_x() + top.get_width() == pytest.approx(model.predict(X[:2])[1])
    assert axes.get_yticklabels()[0].get_text() == "4 other columns"
    with pytest.raises(ValueError, match="among the 2 rows"):
        found.plot(2)
    with pytest.raises(TypeError, match="background is None"):
        contributions(model, X, background=None)
