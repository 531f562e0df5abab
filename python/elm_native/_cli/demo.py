"""The demo: train on the bundled Satellite data, beside the NumPy reference."""

import json
import time
from collections.abc import Callable
from importlib import resources
from typing import TypeVar

import numpy as np

from .. import reference
from .._base import kernels
from .._base.arrays import Array
from .._base.limits import thread_count
from .._train.fit import fit
from ..layers import Dense

_Result = TypeVar("_Result")
_TRAINING_ROWS, _NEURONS, _ALPHA, _REPEATS = 4400, 500, 0.01, 5


def load_satellite() -> tuple[Array, Array]:
    with resources.as_file(resources.files(__package__) / "datasets" / "satellite.csv.gz") as path:
        cells = np.loadtxt(path, str, delimiter=",", skiprows=1)
    return cells[:, :-1].astype(np.float64), np.array(cells[:, -1].tolist())


def _fastest(job: Callable[[], _Result]) -> tuple[_Result, float]:
    time.sleep(0.3)  # The other library's idle threads spin for a while after their last job.
    seconds = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def run_demo(*, as_json: bool = False) -> None:
    X, y = load_satellite()
    rng = np.random.default_rng(0)
    train, test = np.split(rng.permutation(len(X)), [_TRAINING_ROWS])
    X_train, y_train, X_test, y_test = X[train], y[train], X[test], y[test]
    W, b = rng.uniform(-1, 1, (X.shape[1], _NEURONS)), rng.random(_NEURONS)
    layer = Dense.from_weights(W, b, activation="sigmoid")
    low, span = X_train.min(axis=0), np.ptp(X_train, axis=0)
    classes = np.unique(y_train)

    def fit_reference() -> reference.Fitted:
        scaled, one_hot = (X_train - low) / span, y_train[:, None] == classes
        return reference.fit(
            scaled, one_hot, W, b, activation="sigmoid", alpha=_ALPHA, fit_intercept=True
        )

    model, ours = _fastest(
        lambda: fit(X_train, y_train, hidden=layer, alpha=_ALPHA, scale="minmax")
    )
    fitted, theirs = _fastest(fit_reference)
    predicted = classes[reference.predict(fitted, (X_test - low) / span).argmax(axis=1)]

    start = time.perf_counter()
    automatic = fit(X_train, y_train, random_state=0, progress=False)
    seconds, accuracy = time.perf_counter() - start, automatic.score(X_test, y_test)
    results = {
        "elm_native": {"accuracy": model.score(X_test, y_test), "seconds": ours},
        "NumPy reference": {"accuracy": float(np.mean(predicted == y_test)), "seconds": theirs},
    }
    if as_json:
        print(json.dumps(results | {"no options": {"accuracy": accuracy, "seconds": seconds}}))
        return
    print("Statlog Landsat Satellite (Srinivasan, UCI Machine Learning Repository)")
    print(f"{len(train)} training rows, {len(test)} test rows, {len(classes)} classes")
    print(f"CPU level {kernels.level}, {thread_count(None)} threads\n")
    print(f"{f'the same {_NEURONS} sigmoid neurons':<34}{'accuracy':>9}{'fit time':>12}")
    for name, result in results.items():
        print(f"  {name:<32}{result['accuracy']:>9.2%}{1000 * result['seconds']:>9.1f} ms")
    print(f"  {'speed-up':<32}{theirs / ours:>20.1f}x")
    print(f"\nfit(X, y) with no options: {accuracy:.2%} in {seconds:.1f} s\n{automatic.report}")
