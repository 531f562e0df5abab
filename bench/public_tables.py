"""`elm.fit(X, y)` on the benchmark tables, beside default LightGBM, XGBoost and CatBoost.

python bench/public_tables.py [--high] [--xgboost] [--validate] [--plot] FOLDER ...

The first three quarters of a fixed shuffle train. CatBoost takes hours, so its errors and times are
those recorded with the data. --validate splits the training rows again, for development.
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
import xgboost

import datasets
import elm_native as elm
import figures
import measures
from elm_native._base.limits import thread_count
from measures import geometric_mean

THREADS = thread_count(None)
# One nearly flawless model should not decide a geometric mean.
LEAST_RATIO = 0.5
# For each folder, the column of the recorded errors that ratios refer to.
REFERENCES = {"tables": "catboost", "large": "best", "rare": "best", "skewed": "best"}
LABELS = {
    "ours": "elm.fit(X, y)",
    "high": 'effort="high"',
    "lightgbm": "LightGBM",
    "xgboost": "XGBoost",
    "catboost": "CatBoost",
}


def fit_ours(X: pd.DataFrame, y: np.ndarray, effort: str = "normal", seed: int = 0) -> elm.Model:
    task = "regression" if y.dtype.kind == "f" else "classification"
    return elm.fit(X, y, task=task, effort=effort, random_state=seed, progress=False)


def fit_lightgbm(X: pd.DataFrame, y: np.ndarray) -> Any:
    kind = lightgbm.LGBMRegressor if y.dtype.kind == "f" else lightgbm.LGBMClassifier
    return kind(verbose=-1, n_jobs=THREADS).fit(X, y)


def fit_xgboost(X: pd.DataFrame, y: np.ndarray) -> Any:
    kind = xgboost.XGBRegressor if y.dtype.kind == "f" else xgboost.XGBClassifier
    return kind(enable_categorical=True, n_jobs=THREADS).fit(X, y)


def fastest(job: Callable[[], Any], rounds: int) -> tuple[Any, float]:
    results = []
    time.sleep(0.1)  # The last contender's idle threads spin for a while.
    seconds = timeit.repeat(lambda: results.append(job()), number=1, repeat=rounds)
    return results[-1], min(seconds)


def checks(folder: str, model: elm.Model, rows: tuple, new: tuple) -> dict[str, float]:
    """Whether the model's estimates, probabilities and bounds mean what they say."""
    X, y = rows
    if model.task == "regression":
        found = {
            "estimate": model.report.estimated_error / measures.error(model, *new),
            "coverage": measures.coverage(model, *new),
        }
        if folder == "skewed":
            lowest = min(model.predict(new[0]).min(), model.predict_interval(new[0])[0].min())
            found |= {"lowest": lowest, "pinball": measures.pinball(model, *new)}
            found["mean"] = model.predict(X).mean() / y.mean()
        return found
    real = 1 - model.score(*new)
    found = {
        "estimate": (model.report.estimated_error + 1e-3) / (real + 1e-3),
        "calibration": measures.calibration_error(model, *new),
    }
    if folder == "rare":
        models = (model, *(fit_ours(X, y, seed=seed) for seed in range(1, 5)))
        means = [each.predict_proba(X)[:, 1].mean() / y.mean() for each in models]
        found["mean"] = max(means, key=lambda mean: abs(mean - 1))
    return found


def measure(folder: str, facts: pd.Series, arguments: argparse.Namespace) -> dict[str, Any]:
    X, y = datasets.benchmark_table(str(facts.name), facts.task, folder)
    train, test = datasets.split(len(X), 3 * len(X) // 4, 0)
    if arguments.validate:
        train, test = np.split(train, [3 * len(train) // 4])
    rows, new = (X.iloc[train], y[train]), (X.iloc[test], y[test])
    deviance = partial(measures.poisson_deviance, least=0.01 * y[train].mean())
    error = {"rare": measures.log_loss, "skewed": deviance}.get(folder, measures.error)
    fits = {"ours": (fit_ours, 2), "lightgbm": (fit_lightgbm, 2)}
    fits |= {"xgboost": (fit_xgboost, 1)} if arguments.xgboost else {}
    fits |= {"high": (partial(fit_ours, effort="high"), 1)} if arguments.high else {}
    found, many = dict[str, Any](), X.iloc[np.resize(test, 10_000)]
    for key, (fit, rounds) in fits.items():
        model, found[f"{key} seconds"] = fastest(partial(fit, *rows), rounds)
        found[key] = error(model, *new)
        if key in ("ours", "lightgbm"):
            found[f"{key} 10000 rows"] = fastest(partial(model.predict, many), 3)[1]
            found[f"{key} one row"] = fastest(partial(model.predict, many.iloc[:1]), 5)[1]
        if key == "ours":
            found |= checks(folder, model, rows, new) | {"loss": model.report.loss}
    # On other rows than the recorded ones, the peers are taken to keep their ratios to LightGBM.
    scale = found["lightgbm"] / facts.lightgbm if arguments.validate else 1
    found["reference"] = facts[REFERENCES[folder]] * scale
    if folder == "tables":
        seconds = facts.catboost_time_over_lightgbm * found["lightgbm seconds"]
        found |= {"catboost": found["reference"], "catboost seconds": seconds}
    if "pinball" in found:
        found["pinball"] /= facts.lightgbm_pinball
    return found


def summary(results: pd.DataFrame, key: str) -> tuple[float, ...]:
    """The mean and the worst time over LightGBM's; the mean, median and worst error ratio."""
    ratios = results[key] / results.reference
    slowness = results[f"{key} seconds"] / results["lightgbm seconds"]
    errors = geometric_mean(ratios.clip(LEAST_RATIO)), ratios.median(), ratios.max()
    return geometric_mean(slowness), slowness.max(), *errors


def run(folder: str, arguments: argparse.Namespace) -> pd.DataFrame:
    print(f"\n| {folder} | loss | seconds | time / LightGBM's | error / LightGBM's | / reference |")
    print("| --- " * 6 + "|")
    found = {}
    for name, facts in datasets.table_index(folder).iterrows():
        row = found[name] = measure(folder, facts, arguments)
        ratios = (row["ours"] / row[key] for key in ("lightgbm", "reference"))
        cells = " | ".join(f"**{each:.3f}**" if each > 1.02 else f"{each:.3f}" for each in ratios)
        seconds = row["ours seconds"]
        slowness = seconds / row["lightgbm seconds"]
        print(f"| {name} | {row['loss']} | {seconds:.2f} | {slowness:.2f} | {cells} |", flush=True)
    results = pd.DataFrame(found).T.drop(columns="loss").astype(float)
    line = "time {:.2f}, at most {:.2f}; error {:.3f}, median {:.3f}, at most {:.3f}"
    for key in filter(results.__contains__, LABELS):
        print(f"{LABELS[key]}:", line.format(*summary(results, key)))
    for work in ("10000 rows", "one row"):
        ratios = results[f"ours {work}"] / results[f"lightgbm {work}"]
        print(
            f"predicting {work}, time over LightGBM's: {geometric_mean(ratios):.2f}, "
            f"at most {ratios.max():.2f} ({ratios.idxmax()}), above 1 on {(ratios > 1).sum()}"
        )
    checked = results.filter(["coverage", "calibration", "estimate", "mean", "lowest", "pinball"])
    print(checked.agg(["min", "median", "max"]).round(3))
    if "pinball" in results:
        print(f"pinball loss over LightGBM's: {geometric_mean(results.pinball):.3f}")
    return results


def plot(by_folder: dict[str, pd.DataFrame]) -> None:
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    titles = {
        "tables": ("public tables", "CatBoost's", (0.5, 150), [1, 3, 10, 30]),
        "large": ("large tables", "the best booster's", (0.5, 60), [1, 3, 10, 30]),
    }
    for axes, (folder, (title, reference, limits, ticks)) in zip(
        panels, titles.items(), strict=True
    ):
        results = by_folder[folder]
        for key in filter(results.__contains__, LABELS):
            slowness, _, mean, median, _ = summary(results, key)
            colour, is_named = "C0" if key in ("ours", "high") else "0.35", key == "lightgbm"
            axes.plot([slowness] * 2, [mean, median], color=colour, linewidth=1)
            axes.plot(slowness, median, "o", color=colour, mfc="white", label="median" * is_named)
            axes.plot(slowness, mean, "o", color=colour, label="geometric mean" * is_named)
            axes.annotate(
                LABELS[key], (slowness, mean), (7, -3), textcoords="offset points", color=colour
            )
        axes.set(xscale="log", xlim=limits, title=f"{len(results)} {title}, no tuning")
        axes.set(xlabel="time to fit, over LightGBM's", ylabel=f"test error, over {reference}")
        axes.set_xticks(ticks)
    figures.finish(figure, "tables")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", choices=list(REFERENCES))
    for flag in ("--high", "--xgboost", "--validate", "--plot"):
        parser.add_argument(flag, action="store_true")
    arguments = parser.parse_args()
    if arguments.plot and not {"tables", "large"} <= set(arguments.folders):
        parser.error("--plot needs the folders tables and large")
    warnings.filterwarnings("ignore", module="lightgbm")
    warnings.filterwarnings("ignore", "(?i).*far outside")
    by_folder = {folder: run(folder, arguments) for folder in arguments.folders}
    if arguments.plot:
        plot(by_folder)


if __name__ == "__main__":
    main()
