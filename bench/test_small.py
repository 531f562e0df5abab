"""The 2006 recipe on the paper's four data sets, where overhead could outweigh arithmetic.

The peers get scaled inputs, weights and one-hot targets for free. hpelm has no pseudoinverse: it
solves the normal equations with its default penalty.
"""

from functools import partial

import numpy as np
import pytest

import datasets
import elm_native as elm
import peers
import published
from measures import versus

pytestmark = pytest.mark.filterwarnings("ignore:::hpelm", "ignore::DeprecationWarning")


@pytest.mark.parametrize("study", published.STUDIES[:4], ids=lambda study: study.name)
def test_small_fit(race, record, study):
    try:
        X, labels, _, _ = published.draw(study, 0)
    except datasets.MissingDataError as error:
        pytest.skip(str(error))
    classes, y = np.unique(labels, return_inverse=True)
    rng = np.random.default_rng(0)
    scaled, T = (X - X.min(0)) / np.maximum(np.ptp(X, axis=0), 1e-9), np.eye(len(classes))[y]
    W, b = rng.uniform(-1, 1, (X.shape[1], study.neurons)), rng.random(study.neurons)
    (ours, reference, *hpelm), (model, fitted, *_) = race(
        partial(published.fit_paper, study, X, y, 0),
        partial(elm.reference.fit, scaled, T, W, b, activation="sigmoid"),
        *(partial(peers.hpelm_fit, scaled, T, W, b, None, batch) for batch in (1000, 6000)),
        rounds=9,
        calls=3,
    )
    accuracy = np.mean(elm.reference.predict(fitted, scaled).argmax(1) == y)
    assert model.score(X, y) == pytest.approx(accuracy, abs=0.02)
    record(f"{study.name}, {study.neurons} neurons / the reference", versus(ours, reference))
    record(f"{study.name}, {study.neurons} neurons / hpelm", versus(ours, min(hpelm)))
