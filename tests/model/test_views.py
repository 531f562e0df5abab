"""What a model shows of itself."""

import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import elm_native as elm
from elm_native import reference
from elm_native.layers import RBF, Chain, Concat, Conv, Dense, Identity, Kernel


@pytest.mark.parametrize("weights", ["gaussian", "hadamard", "pairs"])
def test_weights_and_bias_give_the_hidden_matrix(smooth, weights):
    X, y = 3 * smooth[0] + 1, smooth[1]
    layer = Dense(20, activation="tanh", weights=weights, gain=2)
    model = elm.fit(X, y, hidden=layer, scale="standard")
    features, scaled = model.features, (X - X.mean(axis=0)) / X.std(axis=0)
    assert_allclose(
        np.tanh(scaled @ features.weights + features.bias), model.transform(X), atol=1e-9
    )
    assert (features.centers, features.parts) == (None, ())
    for array in (features.weights, features.bias):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_a_composition_lists_its_parts(smooth):
    X, y = smooth
    hidden = Concat(Identity(penalty=2), Kernel(7, width=2.0, penalty=3), Chain(Dense(4), RBF(6)))
    model = elm.fit(X, y, hidden=hidden, scale=None)
    direct, kernel, chain = model.features.parts
    assert model.features.weights is direct.weights is kernel.bias is None
    assert_allclose(reference.rbf(X, kernel.centers, 2.0), model.transform(X)[:, 5:12], atol=1e-12)
    assert (chain.parts[0].weights.shape, chain.parts[1].centers.shape) == ((5, 4), (6, 4))
    assert repr(chain) == "Part(5 inputs -> 4 relu -> 6 RBF)"


def test_a_convolution_shows_its_filters(rng):
    model = elm.fit(rng.random((40, 8, 8, 3)), rng.random(40), hidden=Conv(5, size=3))
    assert model.features.weights.shape == (5, 3, 3, 3)


def test_the_table_for_a_notebook_escapes_names(smooth):
    name = "<script>alert('&')</script>"
    X = pd.DataFrame({"size": smooth[0][:, 0], name: [f"c{at % 300}" for at in range(1000)]})
    model = elm.fit(X, smooth[1], hidden=5)
    table = ET.fromstring(model._repr_html_())
    assert {each.tag for each in table.iter()} == {"table", "tr", "th", "td"}
    cells = {row[0].text: row[1].text for row in table}
    assert (cells["task"], cells["layers"]) == ("regression, 1 output", "5 relu")
    assert f"RMSE {model.report.estimated_error:.3g}" in cells["estimated error"]
    assert name in cells["note"]
