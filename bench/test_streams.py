"""One row's update and prediction against its peers, and training from disk."""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg.blas import dsymv, dsyr

import elm_native as elm
from elm_native.layers import Dense
from measures import versus

INPUTS, WIDTH, ALPHA, FIRST_ROWS = 20, 256, 0.1, 2000

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


class Recursive:
    """Recursive least squares on the inverse of H'H + alpha I."""

    def __init__(self, X, y, W, b):
        self.W, self.b = W, b
        H = self.hidden(X)
        self.inverse = np.asfortranarray(np.linalg.inv(H.T @ H + ALPHA * np.eye(WIDTH)))
        self.coef = self.inverse @ H.T @ y

    def hidden(self, X):
        return 1 / (1 + np.exp(-(X @ self.W + self.b)))

    def predict(self, x):
        return self.hidden(x) @ self.coef

    def update(self, x, y):
        h = self.hidden(x[0])
        direction = self.inverse @ h
        gain = direction / (1 + h @ direction)
        self.coef += gain * (y[0] - h @ self.coef)
        self.inverse -= np.outer(gain, direction).T

    def update_by_blas(self, x, y):
        h = self.hidden(x[0])
        direction = dsymv(1.0, self.inverse, h)
        share = 1 / (1 + h @ direction)
        self.coef += direction * (share * (y[0] - h @ self.coef))
        dsyr(-share, direction, a=self.inverse, overwrite_a=True)


@pytest.mark.parametrize("forgetting", [1.0, 0.999])
def test_latency(race, record, forgetting):
    from pyoselm import OSELMRegressor

    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (FIRST_ROWS + 50_000, INPUTS))
    y = X[:, 0] + X[:, 1]
    W, b = rng.uniform(-1, 1, (INPUTS, WIDTH)), rng.random(WIDTH)
    first = X[:FIRST_ROWS], y[:FIRST_ROWS]
    layer = Dense.from_weights(W, b, activation="sigmoid")
    trainer = elm.Trainer(hidden=layer, alpha=ALPHA, forgetting=forgetting)
    trainer.update(*first)
    plain, by_blas = Recursive(*first, W, b), Recursive(*first, W, b)
    pyoselm = OSELMRegressor(n_hidden=WIDTH, use_woodbury=True, random_state=0).fit(*first)

    def stream(update, predict, count):
        rows = itertools.cycle(zip(X[FIRST_ROWS:, None], y[FIRST_ROWS:, None], strict=True))

        def run():
            for x, target in itertools.islice(rows, count):
                update(x, target)
                miss = predict(x) - target
            return abs(miss.item())

        return run

    counts = np.array([5000, 2000, 2000, 100])
    seconds, misses = race(
        stream(trainer.update, trainer.predict, counts[0]),
        stream(plain.update, plain.predict, counts[1]),
        stream(by_blas.update_by_blas, by_blas.predict, counts[2]),
        stream(pyoselm.partial_fit, pyoselm.predict, counts[3]),
        rounds=7,
    )
    assert max(misses) < 0.5
    ours, *theirs = seconds / counts
    for name, each in zip(("NumPy", "SciPy's BLAS", "pyoselm"), theirs, strict=True):
        record(f"update and predict, forgetting={forgetting} / {name}", versus(ours, each))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_out_of_core(record, tmp_path):
    script = Path(__file__).with_name("out_of_core.py")
    lines = subprocess.check_output([sys.executable, script, tmp_path], text=True).splitlines()
    assert lines
    for line in lines:
        record(*line.split(": "))
