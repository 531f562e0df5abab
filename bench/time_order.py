"""Rows in time order: honest forecasts, and a Trainer with no options against its peers.

python bench/time_order.py [forecast] [cost] [rows] [drift] [days]
"""

import sys
import time
import warnings
from functools import partial

import lightgbm
import numpy as np

import datasets
import elm_native as elm

TABLES = {
    "bike_sharing": "regression",
    "electricity": "classification",
    "bank_marketing": "classification",
}


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def rmse(predicted, truth) -> float:
    return float(np.sqrt(np.mean((predicted - truth) ** 2)))


def boosted(task: str):
    kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    return kind(verbose=-1)


def errors(model, task: str, X, y) -> list[float]:
    """The RMSE; or the misclassified fraction, and the root of the Brier score."""
    if task == "regression":
        return [rmse(model.predict(X), y)]
    brier = np.square(model.predict_proba(X) - np.eye(2)[y]).sum(axis=1).mean()
    return [np.mean(model.predict(X) != y), np.sqrt(brier)]


def forecast() -> None:
    """The first three quarters train. Figures are means over five seeds."""
    for name, task in TABLES.items():
        X, y = datasets.benchmark_table(name, task)
        cut = len(X) * 3 // 4
        early, late = (X[:cut], y[:cut]), (X[cut:], y[cut:])
        print(name, "LightGBM:", np.round(errors(boosted(task).fit(*early), task, *late), 4))
        for ordered in (False, "auto", True):
            rows, seconds = [], []
            for seed in range(5):
                model, took = timed(lambda: elm.fit(*early, ordered=ordered, random_state=seed))  # noqa: B023
                rows.append([model.report.estimated_error, *errors(model, task, *late)])
                seconds.append(took)
                if task == "regression":
                    lower, upper = model.predict_interval(late[0])
                    rows[-1].append(np.mean((lower <= late[1]) & (late[1] <= upper)))
            figures = np.mean(rows, axis=0).round(4)
            print(f"  {ordered=}: estimate, errors, coverage {figures}; {min(seconds):.2f} s")


def cost() -> None:
    """The time of each kind of validation over a plain fit's, at the fastest of five rounds."""
    for name, task in TABLES.items():
        X, y = datasets.benchmark_table(name, task)
        kinds = {"ordered": False}, {"ordered": True}, {"groups": np.arange(len(y)) // 100}
        for hidden in ("auto", 500):
            fits = [partial(elm.fit, X, y, hidden=hidden, random_state=0, **each) for each in kinds]
            plain, ordered, groups = np.min([[timed(f)[1] for f in fits] for _ in range(5)], axis=0)
            print(f"{name}, {hidden=}: ordered {ordered / plain:.2f}, groups {groups / plain:.2f}")


def row_by_row(trainer, X, y) -> tuple[np.ndarray, np.ndarray]:
    """The prediction of each row after the first, and the seconds of each call."""
    trainer.update(X[:1], y[:1])
    predicted, seconds = [], []
    for row in range(1, len(y)):
        one = X[row : row + 1]
        guess, took = timed(lambda: trainer.predict(one))  # noqa: B023
        seconds.append([took, timed(lambda: trainer.update(one, y[row : row + 1]))[1]])  # noqa: B023
        predicted.append(guess[0])
    return np.array(predicted), np.array(seconds)


def river_models(task: str) -> dict:
    from river import forest, linear_model, optim, preprocessing, tree

    if task == "regression":
        line = linear_model.LinearRegression(optim.SGD(3e-4))  # The best of six rates.
        one = tree.HoeffdingAdaptiveTreeRegressor(seed=0)
        many = forest.ARFRegressor(seed=0)
    else:
        line, one = linear_model.LogisticRegression(), tree.HoeffdingAdaptiveTreeClassifier(seed=0)
        many = forest.ARFClassifier(seed=0)
    models = {"linear": line, "adaptive tree": one, "adaptive forest": many}
    return {name: preprocessing.StandardScaler() | each for name, each in models.items()}


def river_row_by_row(model, records, y) -> np.ndarray:
    predicted = []
    for record, target in zip(records, y.tolist(), strict=True):
        predicted.append(model.predict_one(record) or 0)
        model.learn_one(record, target)
    return np.array(predicted[1:])


def rows() -> None:
    """Each row is predicted and then learnt, from the first row on."""
    import pandas as pd

    for name in ("electricity", "bike_sharing"):
        frame, y = datasets.benchmark_table(name, task := TABLES[name])
        y = y if task == "regression" else y.astype(bool)
        numbers = pd.get_dummies(frame, dtype=float).astype(float)

        def score(predicted, task=task, truth=y[1:]):
            return rmse(predicted, truth) if task == "regression" else np.mean(predicted == truth)

        print(f"{name}: repeating the last target scores {score(y[:-1]):.4g}")
        for forgetting, X in ((1, numbers.to_numpy()), ("auto", numbers.to_numpy()), (1, frame)):
            trainer = elm.Trainer(forgetting=forgetting, random_state=0)
            predicted, seconds = row_by_row(trainer, X, y)
            print(
                f"  {forgetting=}, {type(X).__name__}: {score(predicted):.4g}, "
                f"{1e3 * seconds.sum(axis=1).mean():.2f} ms a row, at most {seconds.max():.2f} s"
            )
        records = numbers.to_dict("records")
        for label, model in river_models(task).items():
            predicted, took = timed(lambda: river_row_by_row(model, records, y))  # noqa: B023
            print(f"  river's {label}: {score(predicted):.4g}, {1e3 * took / len(y):.2f} ms a row")


def drift() -> None:
    """What automatic forgetting costs where nothing drifts: shuffled tables, in batches of ten."""
    for name in ("electricity", "bike_sharing", "kin8nm", "california", "telco_churn"):
        X, y = datasets.benchmark_table(name, datasets.table_index().task[name])
        order = np.random.default_rng(0).permutation(len(y))[:8000]
        X, y, losses = X.iloc[order], y[order].astype(float), []
        for forgetting in (1, "auto"):
            trainer = elm.Trainer(forgetting=forgetting, missing="impute", random_state=0)
            trainer.update(X[:100], y[:100])
            predicted = []
            for start in range(100, len(y), 10):
                predicted.append(trainer.predict(batch := X[start : start + 10]))
                trainer.update(batch, y[start : start + 10])
            losses.append(rmse(np.concatenate(predicted), y[100:]))
        print(
            f"{name}: RMSE with forgetting='auto' over that with none {losses[1] / losses[0]:.4f}"
        )


def days() -> None:
    """Each of the last quarter's days of bike_sharing is predicted, and then learnt.

    Ours are means over five seeds. LightGBM's defaults draw nothing at random.
    """
    X, y = datasets.benchmark_table("bike_sharing", "regression")
    cut = len(X) * 3 // 4
    starts = range(cut, len(y), 24)

    def ours(seed, forgetting):
        trainer, predicted = elm.Trainer(forgetting=forgetting, random_state=seed), []
        trainer.update(X[:cut], y[:cut])
        for at in starts:
            predicted.append(trainer.predict(day := X[at : at + 24]))
            trainer.update(day, y[at : at + 24])
        return predicted

    def refitted():
        return [boosted("regression").fit(X[:at], y[:at]).predict(X[at : at + 24]) for at in starts]

    contenders = {
        f"{forgetting=}": [partial(ours, seed, forgetting) for seed in range(5)]
        for forgetting in (1, "auto")
    }
    for name, runs in (contenders | {"LightGBM, refitted": [refitted]}).items():
        predictions, seconds = zip(*map(timed, runs), strict=True)
        scores = np.round([rmse(np.concatenate(each), y[cut:]) for each in predictions], 1)
        print(f"{name}: RMSE {scores.mean():.1f} of {scores} in {np.mean(seconds):.2f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ("forecast", "cost", "rows", "drift", "days"):
        globals()[part]()
