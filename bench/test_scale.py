"""How the time of a fit grows: with the outputs, the batch size and other processes."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import elm_native as elm

FIT_ON_REQUEST = """
import sys, numpy as np, elm_native as elm
X = np.random.default_rng(0).standard_normal((20_000, 100), np.float32)
for line in sys.stdin:
    for _ in range(5):
        model = elm.fit(X, np.sin(X[:, 0]), hidden=500, alpha=1.0)
    print(model.n_hidden, flush=True)
"""


def test_two_processes(race, record):
    start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    command = [sys.executable, "-c", FIT_ON_REQUEST]

    def run(*workers):
        for worker in workers:
            print(file=worker.stdin, flush=True)
        return [worker.stdout.readline() for worker in workers]

    with start(command) as first, start(command) as second:
        (together, in_turn), answers = race(
            lambda: run(first, second), lambda: run(first) + run(second)
        )
    assert answers == [["500\n"] * 2] * 2
    record("two processes at once / one after the other", f"{together / in_turn:5.2f}")


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_ten_times_the_outputs(race, record, task):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((16_000, 20), np.float32)

    def fit_of(count):
        y = np.arange(len(X)) % count
        y = y if task == "classification" else rng.standard_normal((len(X), count), np.float32)
        return partial(elm.fit, X, y, hidden=500, alpha=1.0, task=task)

    (many, few), models = race(fit_of(8000), fit_of(800), rounds=3)
    assert [model.coef.shape[1] for model in models] == [8000, 800]
    record(f"8000 outputs / 800, {task}", f"{many / few:5.1f}")


def test_batch_sizes(race, record):
    X = np.random.default_rng(0).standard_normal((33 * 32 * 8, 20))
    y = np.sin(X[:, 0])
    features = elm.fit(X, y, hidden=1000, alpha=1.0).features

    def stream(batch):
        trainer = elm.Trainer(hidden=features, alpha=1.0)
        for start in range(0, len(X), batch):
            trainer.update(X[start : start + batch], y[start : start + batch])
        return trainer.solve().report.n_samples

    sizes = (33, 32, 1023, 1024)
    times, counts = race(*(partial(stream, batch) for batch in sizes))
    assert counts == [len(X)] * 4
    record("a row in batches of 33 / of 32", f"{times[0] / times[1]:5.2f}")
    record("a row in batches of 1024 / of 1023", f"{times[3] / times[2]:5.2f}")
