"""Fit and predict against their peers: MNIST, 1024 sigmoid neurons, a fixed alpha.

Our time is a whole call of `fit`: checks, scaling and drawing the weights included. The peers get
their weights and one-hot targets for free.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import elm_native as elm
import peers
from elm_native._cli.demo import load_satellite
from elm_native.layers import Dense
from measures import GEMM_FLOPS, gemm, versus

WIDTH, ALPHA = 1024, 1.0
LAYER = Dense(WIDTH, activation="sigmoid", weights="uniform")

pytestmark = pytest.mark.filterwarnings("ignore:::hpelm", "ignore::DeprecationWarning")


def problem(mnist, dtype, n_rows=None):
    X, y, X_test, y_test = mnist
    rng = np.random.default_rng(0)
    X, y = (X[:n_rows] / 255).astype(dtype), y[:n_rows]
    W, b = rng.uniform(-1, 1, (784, WIDTH)).astype(dtype), rng.random(WIDTH).astype(dtype)
    X_test = (X_test / 255).astype(dtype)

    def check(model, *peer_weights):
        """Speed counts only if every contender learnt the digits."""
        assert model.score(X_test, y_test) > 0.92
        for B in peer_weights:
            assert np.mean((peers.sigmoid_layer(X_test, W, b) @ B).argmax(1) == y_test) > 0.92

    return SimpleNamespace(
        arrays=(X, np.eye(10, dtype=dtype)[y], W, b),
        fit=partial(elm.fit, X, y, hidden=LAYER, alpha=ALPHA, scale="minmax", random_state=0),
        check=check,
        X_test=X_test,
    )


def test_float32_ridge(mnist, race, record):
    single = problem(mnist, np.float32)
    hadamard = Dense(WIDTH, activation="sigmoid", weights="hadamard", gain=2)
    (ours, structured, whole, blocked, *hpelm, product), results = race(
        single.fit,
        partial(single.fit, hidden=hadamard),
        partial(peers.numpy_cholesky, *single.arrays, ALPHA),
        partial(peers.scipy_blocked, *single.arrays, ALPHA),
        partial(peers.hpelm_fit, *single.arrays, ALPHA),
        partial(peers.hpelm_fit, *single.arrays, ALPHA, batch=6000),
        gemm(),
        rounds=7,
    )
    single.check(results[1])
    single.check(results[0], *results[2:-1])
    record("float32 ridge / hpelm, single precision, its better batch", versus(ours, min(hpelm)))
    record("the same with Hadamard weights / hpelm", versus(structured, min(hpelm)))
    record("float32 ridge / careful NumPy", versus(ours, min(whole, blocked)))
    rate = GEMM_FLOPS / product
    limit = 60000 * WIDTH * (2 * 784 + WIDTH) / rate
    record("float32 ridge / the limit", f"{limit / ours:6.0%}  (sgemm at {rate / 1e9:.0f} GFLOP/s)")


def test_choosing_alpha(mnist, race, record):
    single = problem(mnist, np.float32)
    (chosen, fixed), (model, _) = race(partial(single.fit, alpha="auto"), single.fit, rounds=7)
    single.check(model)
    record("time added by alpha='auto'", f"{chosen / fixed - 1:6.0%}")


def test_pseudoinverse(mnist, race, record):
    double = problem(mnist, np.float64)
    (ours, pinv, lstsq), (model, *weights) = race(
        partial(double.fit, alpha=0, fit_intercept=False),
        partial(peers.numpy_pinv, *double.arrays),
        partial(peers.numpy_lstsq, *double.arrays),
        rounds=3,
    )
    double.check(model, *weights)
    record("alpha=0 / pinv", versus(ours, pinv))
    record("alpha=0 / lstsq", versus(ours, lstsq))


@pytest.mark.parametrize(
    ("dtype", "alpha", "n_rows"),
    [
        (dtype, alpha, n_rows)
        for n_rows in (60000, 800)
        for dtype, alpha in [("float32", ALPHA), ("float64", ALPHA), ("float64", 0)]
    ],
)
def test_against_the_reference(mnist, race, record, dtype, alpha, n_rows):
    case = problem(mnist, dtype, n_rows)
    X, T, W, b = case.arrays
    layer = Dense.from_weights(W, b, activation="sigmoid")
    (ours, theirs), (model, fitted) = race(
        partial(case.fit, hidden=layer, alpha=alpha, scale=None),
        partial(
            elm.reference.fit, X, T, W, b, activation="sigmoid", alpha=alpha, fit_intercept=True
        ),
        rounds=3 if n_rows > WIDTH else 9,
    )
    expected = elm.reference.predict(fitted, case.X_test)
    np.testing.assert_allclose(model.decision_function(case.X_test), expected, atol=2e-3)
    label = f"{model.report.solver}, {dtype}, {n_rows} rows / the reference"
    record(label, versus(ours, theirs))


def test_predict_many(mnist, race, record):
    single = problem(mnist, np.float32)
    _, _, W, b = single.arrays
    model = single.fit(hidden=Dense.from_weights(W, b, activation="sigmoid"), scale=None)
    X, B, c = single.X_test, model.coef.astype(np.float32), model.intercept.astype(np.float32)
    (ours, *theirs), (labels, *expected) = race(
        lambda: model.predict(X),
        *(
            partial(peers.numpy_predictor(W, b, B, c, model.classes, rows), X)
            for rows in (512, 10000)
        ),
        rounds=9,
        calls=3,
    )
    assert all(np.mean(labels == each) > 0.999 for each in expected)
    record("predict, 10000 rows / careful NumPy", versus(ours, min(theirs)))


def test_predict_one(race, record):
    X, y = load_satellite()
    X, rng = X / 255, np.random.default_rng(0)
    W, b = rng.uniform(-1, 1, (36, 500)), rng.random(500)
    model = elm.fit(X, y, hidden=Dense.from_weights(W, b, activation="sigmoid"), alpha=ALPHA)
    x, B, c, classes = X[:1], model.coef, model.intercept, model.classes
    (ours, theirs), (label, expected) = race(
        lambda: model.predict(x),
        partial(peers.numpy_predictor(W, b, B, c, classes, 1), x),
        rounds=9,
        calls=5000,
    )
    assert label == expected
    record("predict, one row / careful NumPy", versus(ours, theirs))


def test_second_thread(mnist, race, record):
    single, product = problem(mnist, np.float32), gemm()

    def product_on(threads):
        with threadpool_limits(threads):
            product()

    (two, one, product_two, product_one), models = race(
        partial(single.fit, n_threads=2),
        partial(single.fit, n_threads=1),
        partial(product_on, 2),
        partial(product_on, 1),
        rounds=7,
    )
    assert np.array_equal(models[0].coef, models[1].coef)
    gain, best = one / two, product_one / product_two
    record("gain from a second thread / sgemm's", f"{gain / best:6.0%}  ({gain:.2f} of {best:.2f})")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("copies", [1, 10])
def test_extra_memory(mnist, record, copies):
    script = Path(__file__).with_name("extra_memory.py")
    megabytes = float(subprocess.check_output([sys.executable, script, str(copies)]))
    assert megabytes > 0
    record(f"extra memory, float32 ridge, {60000 * copies} rows", f"{megabytes:4.0f} MB")
