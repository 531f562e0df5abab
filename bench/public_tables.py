"""`elm.fit(X, y)` on the benchmark tables, beside default LightGBM and CatBoost.

python bench/public_tables.py [--high] [--catboost] [--validate] [--plot] [NAME ...]

The first three quarters of a fixed shuffle train. The error is the RMSE, or the root of the Brier
score summed over classes. CatBoost takes minutes, so without --catboost its error and its time over
LightGBM's are the recorded ones. --validate splits the training rows again, for development.
"""

import argparse
import time
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

import datasets
import elm_native as elm
import figures
import measures
from elm_native._base.limits import thread_count

THREADS = thread_count(None)
# One nearly flawless model should not decide a geometric mean.
LEAST_RATIO = 0.5


def fit_ours(X: pd.DataFrame, y: np.ndarray, effort: str = "normal") -> elm.Model:
    return elm.fit(X, y, missing="impute", effort=effort, random_state=0, progress=False)


def fit_lightgbm(X: pd.DataFrame, y: np.ndarray) -> Any:
    kind = lightgbm.LGBMRegressor if y.dtype.kind == "f" else lightgbm.LGBMClassifier
    return kind(verbose=-1, n_jobs=THREADS).fit(X, y)


def as_text(X: pd.DataFrame) -> pd.DataFrame:
    text = X.select_dtypes("category").columns
    return X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, ""))


def fit_catboost(X: pd.DataFrame, y: np.ndarray) -> Any:
    import catboost

    kind = catboost.CatBoostRegressor if y.dtype.kind == "f" else catboost.CatBoostClassifier
    model = kind(verbose=0, thread_count=THREADS, allow_writing_files=False)
    return model.fit(X, y, cat_features=X.select_dtypes(object).columns.tolist())


def error(model: Any, X: pd.DataFrame, y: np.ndarray) -> float:
    if y.dtype.kind == "f":
        return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))
    shares = model.predict_proba(X)
    return float(np.sqrt(np.square(shares - np.eye(shares.shape[1])[y]).sum(axis=1).mean()))


def fastest(job: Callable[[], Any], rounds: int) -> tuple[Any, float]:
    results = []
    time.sleep(0.1)  # The last contender's idle threads spin for a while.
    seconds = timeit.repeat(lambda: results.append(job()), number=1, repeat=rounds)
    return results[-1], min(seconds)


def measure(name: str, facts: pd.Series, arguments: argparse.Namespace) -> dict[str, float]:
    X, y = datasets.benchmark_table(name, facts.task)
    train, test = datasets.split(len(X), 3 * len(X) // 4, 0)
    if arguments.validate:
        train, test = np.split(train, [3 * len(train) // 4])
    rows, new = (X.iloc[train], y[train]), (X.iloc[test], y[test])
    fits = {"ours": (fit_ours, 2), "lightgbm": (fit_lightgbm, 2)}
    fits |= {"high": (partial(fit_ours, effort="high"), 1)} if arguments.high else {}
    found, many = {}, X.iloc[np.resize(test, 10_000)]
    for key, (fit, rounds) in fits.items():
        model, found[f"{key} seconds"] = fastest(partial(fit, *rows), rounds)
        found[key] = error(model, *new)
        if key != "high":
            found[f"{key} 10000 rows"] = fastest(partial(model.predict, many), 2)[1]
            found[f"{key} one row"] = fastest(partial(model.predict, many.iloc[:1]), 5)[1]
        if key == "ours":
            is_regression = facts.task == "regression"
            judge = measures.coverage if is_regression else measures.calibration_error
            found["coverage" if is_regression else "calibration"] = judge(model, *new)
            real = found[key] if is_regression else 1 - model.score(*new)
            found["estimate"] = (model.report.estimated_error + 1e-3 * (not is_regression)) / (
                real + 1e-3 * (not is_regression)
            )
    if arguments.catboost:
        model, found["catboost seconds"] = fastest(
            partial(fit_catboost, as_text(rows[0]), rows[1]), 1
        )
        return found | {"catboost": error(model, as_text(new[0]), new[1])}
    return found | {
        "catboost": facts.catboost
        * (found["lightgbm"] / facts.lightgbm if arguments.validate else 1),
        "catboost seconds": facts.catboost_time_over_lightgbm * found["lightgbm seconds"],
    }


def geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


def summary(results: pd.DataFrame, key: str) -> tuple[float, float, float]:
    """Time over LightGBM's; the geometric mean and the median of the error over CatBoost's."""
    ratios = results[key] / results["catboost"]
    slowness = geometric_mean(results[f"{key} seconds"] / results["lightgbm seconds"])
    return slowness, geometric_mean(ratios.clip(LEAST_RATIO)), float(ratios.median())


def plot(results: pd.DataFrame, labels: dict[str, str]) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    for key, label in labels.items():
        slowness, mean, median = summary(results, key)
        colour = "C0" if key in ("ours", "high") else "0.35"
        axes.plot([slowness] * 2, [mean, median], color=colour, linewidth=1)
        axes.plot(
            slowness,
            median,
            "o",
            color=colour,
            markerfacecolor="white",
            label="median" if key == "lightgbm" else None,
        )
        axes.plot(
            slowness, mean, "o", color=colour, label="geometric mean" if key == "lightgbm" else None
        )
        axes.annotate(label, (slowness, mean), (7, -3), textcoords="offset points", color=colour)
    axes.set(xscale="log", xlim=(0.7, 100), title=f"{len(results)} public tables, no tuning")
    axes.set(xlabel="time to fit, over LightGBM's", ylabel="test error, over CatBoost's")
    axes.set_xticks([1, 3, 10, 30])
    figures.finish(figure, "tables")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    for flag in ("--high", "--catboost", "--validate", "--plot"):
        parser.add_argument(flag, action="store_true")
    arguments, index, found = parser.parse_args(), datasets.table_index(), {}
    warnings.filterwarnings("ignore", module="lightgbm")
    print(
        "| table | seconds | over LightGBM's | error over LightGBM's | CatBoost's | high effort |"
    )
    print("| --- " * 6 + "|")
    for name in arguments.names or index.index:
        row = found[name] = measure(name, index.loc[name], arguments)
        ratios = [
            row["ours"] / row["lightgbm"],
            *(row.get(key, np.nan) / row["catboost"] for key in ("ours", "high")),
        ]
        cells = " | ".join(f"**{each:.3f}**" if each > 1.02 else f"{each:.3f}" for each in ratios)
        seconds = row["ours seconds"]
        print(
            f"| {name} | {seconds:.2f} | {seconds / row['lightgbm seconds']:.2f} | {cells} |",
            flush=True,
        )
    results = pd.DataFrame(found).T
    labels = {
        "ours": "elm.fit(X, y)",
        "high": 'effort="high"',
        "lightgbm": "LightGBM",
        "catboost": "CatBoost",
    }
    labels = {key: label for key, label in labels.items() if key in results}
    for key, label in labels.items():
        print(label, "time {:.2f}, error {:.3f}, median {:.3f}".format(*summary(results, key)))
    for work in ("10000 rows", "one row"):
        ratios = results[f"ours {work}"] / results[f"lightgbm {work}"]
        print(
            f"predicting {work}, time over LightGBM's: {geometric_mean(ratios):.2f}, "
            f"at most {ratios.max():.2f} ({ratios.idxmax()}), above 1 on {(ratios > 1).sum()}"
        )
    checks = results.filter(["coverage", "calibration", "estimate"])
    print(checks.agg(["min", "median", "max"]).round(3))
    if not arguments.validate:
        print(
            "error over release 1's:",
            (results.ours / index.release_1).nlargest(6).round(3).to_dict(),
        )
    if arguments.plot:
        plot(results, labels)


if __name__ == "__main__":
    main()
