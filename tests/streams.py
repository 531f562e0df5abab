"""Shared by the tests of `Trainer`."""

import pickle

import numpy as np
from numpy.testing import assert_allclose


def feed(trainer, X, y, size, weights=None):
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        trainer.update(X[rows], y[rows], sample_weight=None if weights is None else weights[rows])
    return trainer


def assert_same_readout(model, expected):
    tolerance = 1e-6 * max(np.abs(expected.coef).max(), 1)
    assert_allclose(model.coef, expected.coef, rtol=0, atol=tolerance)
    assert_allclose(model.intercept, expected.intercept, rtol=0, atol=tolerance)


def snapshot(trainer):
    return pickle.dumps(trainer)
