"""Each call in the guide's table for users of hpelm and scikit-elm does what the table says."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import elm_native as elm
import elm_native.sklearn
from elm_native import layers

GUIDE = (Path(__file__).parents[1] / "docs" / "guide.md").read_text()
TABLE = GUIDE.partition("## From hpelm and scikit-elm")[2].partition("\n## ")[0]
CALLS = re.findall(r"^\|.*\| `(.+)` \|$", TABLE, re.MULTILINE)


def test_the_table_is_found():
    assert len(CALLS) >= 10


@pytest.mark.parametrize("call", CALLS)
def test_a_call_runs(call, smooth, rng, tmp_path):
    X, y = smooth
    names = vars(layers) | vars(elm.sklearn) | {"elm": elm, "X": X, "y": y, "labels": y > 0}
    names |= {"W": rng.normal(size=(5, 100)), "b": rng.normal(size=100), "C": X[:100]}
    names |= {"model": elm.fit(X, y, hidden=100), "trainer": elm.Trainer(hidden=100)}
    names["path"] = tmp_path / "model"
    *steps, last = call.split("; ")
    exec("\n".join(steps), names)
    result = eval(last, names)
    if isinstance(result, layers.Layer):
        result = elm.fit(X, y, hidden=result, random_state=0)
    if hasattr(result, "score"):
        assert result.score(X, y > 0 if "labels" in call else y) > 0.1
    else:
        assert np.isfinite(result).all()


def test_the_classic_algorithm_with_triangular_neurons(smooth, rng):
    (X, y), W, b = smooth, rng.uniform(-0.3, 0.3, (5, 40)), rng.uniform(-1, 1, 40)
    hidden = layers.Dense.from_weights(W, b, activation="tribas")
    model = elm.fit(X, y, hidden=hidden, alpha=0, fit_intercept=False)
    H = np.maximum(1 - np.abs(X @ W + b), 0)
    assert_allclose(model.predict(X), H @ np.linalg.pinv(H) @ y, atol=1e-8)


def test_centres_of_ones_own(smooth, rng, tmp_path):
    (X, y), centres = smooth, rng.normal(size=(30, 5))
    model = elm.fit(3 * X, y, hidden=layers.RBF(centers=centres, width=4))
    elm.save(model, tmp_path / "model")
    H = np.exp(-np.square(3 * X[:, None] - centres).sum(axis=2) / 16)
    assert_allclose(elm.load(tmp_path / "model").transform(3 * X), H, atol=1e-12)
    chained = layers.Chain(layers.Columns(range(5)), layers.RBF(centers=centres, width=4))
    assert_allclose(elm.fit(3 * X, y, hidden=chained).transform(3 * X), H, atol=1e-12)
    with pytest.raises(ValueError, match="neurons x inputs"):
        elm.fit(X[:, :4], y, hidden=layers.RBF(centers=centres))
