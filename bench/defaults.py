"""`elm.fit(X, y)` with no options, beside a standardised SVM and gradient boosting.

python bench/defaults.py
"""

import time

import numpy as np
import pandas as pd
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

import datasets
import elm_native as elm
import measures

SETS = ["satellite", "segment", "shuttle", "banana", "diabetes", "penguins", "concrete"]
SPLITS = 5


def load(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    frame = pd.read_csv(datasets.locate(f"{name}.csv"))
    target = frame.pop("species" if name == "penguins" else frame.columns[-1])
    return frame, target.to_numpy(float if name == "concrete" else str)


def fit_ours(X: pd.DataFrame, y: np.ndarray, seed: int) -> elm.Model:
    missing = "impute" if X.isna().any(axis=None) else "error"
    return elm.fit(X, y, missing=missing, random_state=seed, progress=False)


def prepared(estimator):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_selector(dtype_include="number")
    return make_pipeline(make_column_transformer((numbers, columns), remainder=text), estimator)


def fit_svm(X: pd.DataFrame, y: np.ndarray, seed: int):
    regressor = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    return prepared(regressor if y.dtype.kind == "f" else SVC()).fit(X, y)


def fit_boosting(X: pd.DataFrame, y: np.ndarray, seed: int):
    kind = HistGradientBoostingRegressor if y.dtype.kind == "f" else HistGradientBoostingClassifier
    return prepared(kind(random_state=seed)).fit(X, y)


def measure(fit, X, y, X_test, y_test, seed: int) -> tuple[object, float, float]:
    """The model, its test score in percent, and the seconds that fitting took."""
    time.sleep(0.3)  # The last contender's idle threads spin for a while.
    start = time.perf_counter()
    model = fit(X, y, seed)
    seconds = time.perf_counter() - start
    return model, 100 * model.score(X_test, y_test), seconds


def main() -> None:
    print("| set | elm_native | SVM | boosting | fit seconds, in that order | uncertainty |")
    print("| --- " * 6 + "|")
    means = {}
    for name in SETS:
        X, y = load(name)
        scores, seconds, uncertainty = [], [], []
        for seed in range(SPLITS):
            train, test = datasets.split(len(X), 3 * len(X) // 4, seed)
            parts = X.iloc[train], y[train], X.iloc[test], y[test]
            results = [measure(fit, *parts, seed) for fit in (fit_ours, fit_svm, fit_boosting)]
            models, split_scores, split_seconds = zip(*results, strict=True)
            scores.append(split_scores)
            seconds.append(split_seconds)
            judge = measures.coverage if name == "concrete" else measures.calibration_error
            uncertainty.append(judge(models[0], *parts[2:]))
        means[name] = np.mean(scores, axis=0)
        label = "90% intervals cover" if name == "concrete" else "calibration error"
        print(
            f"| {name} | {' | '.join(f'{score:.2f}' for score in means[name])} "
            f"| {', '.join(f'{each:.2f}' for each in np.median(seconds, axis=0))} "
            f"| {label} {np.mean(uncertainty):.3f} |"
        )
    for label, names in [("mean of the classifications", SETS[:-1]), ("mean of all", SETS)]:
        mean = np.mean([means[name] for name in names], axis=0)
        print(f"| {label} | {' | '.join(f'{score:.2f}' for score in mean)} | | |")

    test_set = datasets.mnist("t10k")
    model, score, elapsed = measure(
        lambda X, y, seed: elm.fit(X, y, random_state=seed), *datasets.mnist("train"), *test_set, 0
    )
    error = measures.calibration_error(model, *test_set)
    print(
        f"\nMNIST, raw uint8 rows: {score:.2f}% in {elapsed:.1f} s, calibration error {error:.3f}"
    )
    print(model.report)


if __name__ == "__main__":
    main()
