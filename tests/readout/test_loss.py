"""A model applies the link of its loss wherever it turns scores into predictions."""

import dataclasses
import pickle

import numpy as np
from numpy.testing import assert_allclose

import elm_native as elm
from elm_native._readout import loss


class LogLink(loss.SquaredLoss):
    name = "log link"

    def expected(self, scores):
        return np.exp(scores)


def test_a_new_link_needs_only_its_class(monkeypatch, smooth):
    X, y = smooth
    monkeypatch.setitem(loss.LOSSES, LogLink.name, LogLink())
    plain = elm.fit(X, y, hidden=30, random_state=0)
    model = pickle.loads(pickle.dumps(dataclasses.replace(plain, _loss=LogLink())))
    assert_allclose(model.decision_function(X), plain.decision_function(X))
    assert_allclose(model.predict(X), np.exp(plain.predict(X)))
    assert_allclose(np.mean(model.predict_interval(X), axis=0), model.predict(X))
