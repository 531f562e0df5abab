"""The convolution against the machine's limit, and Hadamard weights against dense ones."""

from functools import partial

import numpy as np
import pytest

import datasets
import elm_native as elm
from elm_native.layers import Conv, Dense
from measures import GEMM_FLOPS, gemm, versus


def test_convolution_rate(race, record):
    try:
        X, y, _, _ = datasets.cifar10()
    except datasets.MissingDataError as error:
        pytest.skip(str(error))
    X, count, size = X[:1000], 480, 6
    model = elm.fit(X[:50], y[:50], hidden=Conv(count, size=size, grid=3), alpha=1.0)
    (ours, product), (hidden, _) = race(partial(model.transform, X), gemm())
    assert hidden.any(axis=0).all()
    rate = 2 * len(X) * (33 - size) ** 2 * 3 * size**2 * count / ours
    record("Conv on CIFAR-10 / sgemm's rate", f"{rate * product / GEMM_FLOPS:6.0%}")


def test_hadamard_transform(race, record):
    X = np.random.default_rng(0).standard_normal((2000, 4096), np.float32)
    models = [
        elm.fit(X[:50], X[:50, 0], hidden=Dense(4096, weights=weights), alpha=1.0)
        for weights in ("hadamard", "gaussian")
    ]
    (ours, dense), hidden = race(*(partial(model.transform, X) for model in models))
    assert hidden[0].std() == pytest.approx(hidden[1].std(), rel=0.05)
    record("transform, 4096 x 4096: Hadamard / dense", versus(ours, dense))


def test_hadamard_accuracy(mnist, record):
    X, y, *test = mnist
    for weights in ("hadamard", "gaussian"):
        layer = Dense(1024, weights=weights)
        scores = [
            elm.fit(X, y, hidden=layer, alpha=1.0, random_state=seed).score(*test)
            for seed in range(5)
        ]
        assert min(scores) > 0.92
        record(f"MNIST accuracy, 1024 {weights} ReLUs, five seeds", f"{np.mean(scores):.2%}")
