"""Reproduces the results of Huang, Zhu and Siew (2006) with their recipe, beside an MLP.

python bench/published.py [--trials 50] [--mlp-trials 5]
"""

import argparse
import time
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import datasets
import elm_native as elm
from elm_native.layers import Dense


@dataclass(frozen=True)
class Study:
    name: str
    n_train: int
    n_test: int
    neurons: int
    published: str
    published_backprop: str = ""


STUDIES = [
    Study("satellite", 4400, 2000, 500, "93.52, 89.04", "82.34"),
    Study("segment", 1500, 810, 200, "97.35, 95.01", "86.27"),
    Study("shuttle", 43500, 14500, 50, "99.65, 99.40", "99.27"),
    Study("banana", 4240, 1060, 100, "92.36, 91.57", "88.09"),
    Study("diabetes", 576, 192, 20, "-, 77.57"),
    Study("sinc", 5000, 5000, 20, "-, 0.0097"),
    Study("mnist", 60000, 10000, 512, "-, over 91 or 92.15"),
]


def draw(study: Study, seed: int) -> tuple[np.ndarray, ...]:
    """Training inputs and targets, then test inputs and targets."""
    if study.name == "mnist":
        return (*datasets.mnist("train"), *datasets.mnist("t10k"))
    if study.name == "sinc":
        rng = np.random.default_rng(seed)
        x, x_test = rng.uniform(-10, 10, (2, study.n_train, 1))
        noise = rng.uniform(-0.2, 0.2, study.n_train)
        return x, np.sinc(x[:, 0] / np.pi) + noise, x_test, np.sinc(x_test[:, 0] / np.pi)
    X, y = datasets.table(study.name)
    train, test = datasets.split(len(X), study.n_train, seed)
    if study.name == "shuttle":
        train, test = np.split(np.arange(len(X)), [study.n_train])
    return X[train], y[train], X[test[: study.n_test]], y[test[: study.n_test]]


def fit_paper(study: Study, X: np.ndarray, y: np.ndarray, seed: int) -> elm.Model:
    layer = Dense(study.neurons, activation="sigmoid", weights="uniform")
    scale = None if study.name == "sinc" else "minmax"
    return elm.fit(X, y, hidden=layer, alpha=0, scale=scale, fit_intercept=False, random_state=seed)


def fit_mlp(study: Study, X: np.ndarray, y: np.ndarray, seed: int):
    """scikit-learn's defaults (100 ReLUs, Adam), stopping early on the two large sets."""
    kind = MLPRegressor if study.name == "sinc" else MLPClassifier
    network = kind(random_state=seed, early_stopping=len(X) > 10000)
    scaler = MinMaxScaler() if study.name == "mnist" else StandardScaler()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(scaler, network).fit(X.astype(np.float32), y)


def quality(model, X: np.ndarray, y: np.ndarray) -> float:
    """RMSE for a regression, else accuracy in percent."""
    predicted = model.predict(X)
    if y.dtype.kind == "f":
        return float(np.sqrt(np.mean((predicted - y) ** 2)))
    return 100 * float(np.mean(predicted == y))


def run_trials(study: Study, fit, trials: int) -> np.ndarray:
    """One row a trial: training quality, test quality, seconds."""
    rows = []
    for seed in range(trials):
        X, y, X_test, y_test = draw(study, seed)
        start = time.perf_counter()
        model = fit(study, X, y, seed)
        seconds = time.perf_counter() - start
        rows.append((quality(model, X, y), quality(model, X_test, y_test), seconds))
    return np.array(rows)


def time_banana_prediction(study: Study) -> None:
    X, y, X_test, _ = draw(study, 0)
    model, many = fit_paper(study, X, y, 0), np.resize(X_test, (490_000, 2))
    start = time.perf_counter()
    model.predict(many)
    print(f"\nBanana, predicting 490,000 rows: {time.perf_counter() - start:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--mlp-trials", type=int, default=5)
    arguments = parser.parse_args()
    print(
        "| set | neurons | published: train, test | ours: train, test (sd) | fit "
        "| published back-propagation | MLP: test | MLP: fit |\n" + "| --- " * 8 + "|"
    )
    for study in STUDIES:
        ours = run_trials(study, fit_paper, arguments.trials)
        mlp = run_trials(study, fit_mlp, arguments.mlp_trials)
        digits = 4 if study.name == "sinc" else 2
        train, test, spread, mlp_test = (
            f"{value:.{digits}f}"
            for value in (*ours.mean(0)[:2], ours[:, 1].std(), mlp[:, 1].mean())
        )
        seconds, mlp_seconds = np.median(ours[:, 2]), np.median(mlp[:, 2])
        print(
            f"| {study.name} | {study.neurons} | {study.published} | {train}, {test} ({spread}) "
            f"| {1000 * seconds:.1f} ms | {study.published_backprop} | {mlp_test} "
            f"| {mlp_seconds:.2f} s ({mlp_seconds / seconds:.0f}x) |"
        )
    time_banana_prediction(next(study for study in STUDIES if study.name == "banana"))


if __name__ == "__main__":
    main()
