"""What each rule of the automatic layer is worth: the change in error and time without it.

python bench/rules.py [--seeds N] [RULE ...]

The tasks are the benchmark tables, 60 and 300 rows of each, and a few functions that test one
thing each. Only the tables' training rows are used, and those are split again.
"""

import argparse
import contextlib
import time
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

import datasets
import elm_native as elm
from elm_native._base import rules
from measures import error, geometric_mean

NEVER = 10**9
# Each rule, and the values that switch it off.
SWITCHES: dict[str, dict[str, Any]] = {
    "fewer held-out rows": {"HeldOut.AUTOMATIC_SHARE": rules.HeldOut.SHARE},
    "target means": {"Categories.LEAST_PRIOR": 1e30, "Categories.MOST_PRIOR": 1e30},
    "compressed tails": {"Scaling.WORTHWHILE_WARP": NEVER},
    "straight tails": {"Scaling.STRAIGHT_EVIDENCE": NEVER},
    "small steps": {"Boxes.SMALL_STEPS": rules.Boxes.LARGE_STEPS},
    "early stopping": {"Trees.LEAST_SHARE_KEPT": -NEVER},
    "least gain of a box": {"Trees.LEAST_KEPT_GAIN": -NEVER},
    "relevance of lines": {"Trees.LINE_SHARE": 0},
    "learnt metric": {"Metric.MOST_ROUNDS": 0},
    "narrow neurons": {"Metric.FEW_DIMENSIONS": 0},
    "small table": {"SmallTable.ROWS": 0},
    "growth with difficulty": {"Width.GROWTH_POWER": 0},
    "boxes": {"Boxes.PENALTY": 1e15},
    "kernel ahead": {"Kernel.AHEAD": 0},
    "separate classes": {"Kernel.SEPARATE_CLASSES": 0},
    "kernel behind": {"Kernel.BEHIND": NEVER},
    "noiseless target": {"Kernel.NOISELESS": 0},
    "plain kernel": {"Kernel.PLAIN_MOST_ROWS": 0},
    "direct links": {"Links.PENALTY": 1e15},
    "links to every input": {"Links.MOST_INPUTS": 0},
    "ramps": {"Ramps.PENALTY": 1e15},
    "coarse ramps": {"Ramps.COARSE": rules.Ramps.FINE},
    "trends": {"Trends.MOST_INPUTS": 0},
    "levelling": {"Trends.LEVELLING": NEVER},
    "prior on penalties": {"Penalties.PRIOR_PRECISION": rules.Penalties.SHARED_PRECISION},
    "local neurons": {"Local.FEWEST_ROWS": NEVER},
    "large categories": {"Categories.LARGE_ROWS": NEVER},
    "more judges of a rare class": {"HeldOut.AUTOMATIC_SURPLUS": 1},
    "blended centres": {"Centres.BLENDED_ROWS": 1},
}


class Task(NamedTuple):
    kind: str
    train: tuple[Any, np.ndarray]
    test: tuple[Any, np.ndarray]


def table_tasks(seed: int) -> Iterator[tuple[str, Task]]:
    for name, kind in datasets.table_index().task.items():
        X, y = datasets.benchmark_table(name, kind)
        rows = datasets.split(len(X), 3 * len(X) // 4, 0)[0]
        train, test = (rows[each] for each in datasets.split(len(rows), 3 * len(rows) // 4, seed))
        for label, some in (
            (name, train),
            (f"{name}:300", train[:300]),
            (f"{name}:60", train[:60]),
        ):
            classes = np.unique(y[some])
            known = test if kind == "regression" else test[np.isin(y[test], classes)]
            target = y if kind == "regression" else np.searchsorted(classes, y)
            if len(classes) > 1:
                yield (
                    label,
                    Task(kind, (X.iloc[some], target[some]), (X.iloc[known], target[known])),
                )


def function_tasks(seed: int) -> Iterator[tuple[str, Task]]:
    """The test rows have no noise. Those of the trend and the step lie beyond the training rows."""
    rng = np.random.default_rng(seed)
    functions = {
        "trend": (3, 2, 0.1, lambda X: 2 * X[:, 0] + np.sin(3 * X[:, 1])),
        "step": (3, 2, 0.1, lambda X: 5.0 * (X[:, 0] > 0)),
        "ripples": (2, 1, 0.1, lambda X: np.sin(12 * X[:, 0]) * np.cos(9 * X[:, 1])),
        "smooth": (4, 1, 0, lambda X: np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2),
        "many weak slopes": (300, 1, 3, lambda X: X.sum(axis=1)),
    }
    for name, (n_inputs, reach, noise, function) in functions.items():
        X, new = (each * rng.uniform(-1, 1, (1500, n_inputs)) for each in (1, reach))
        y = function(X) + noise * rng.normal(size=len(X))
        yield f"{name}:function", Task("regression", (X, y), (new, function(new)))


def measure(tasks: dict[tuple[str, int], Task], values: dict[str, Any]) -> pd.DataFrame:
    """The error and the seconds of each task, as geometric means over the seeds."""
    found = {}
    with contextlib.ExitStack() as changes:
        for path, value in values.items():
            group, name = path.split(".")
            changes.enter_context(mock.patch.object(getattr(rules, group), name, value))
        for (name, seed), task in tasks.items():
            start = time.process_time()
            model = elm.fit(
                *task.train, task=task.kind, missing="impute", random_state=seed, n_threads=1
            )
            seconds = time.process_time() - start
            found[name, seed] = {"error": error(model, *task.test), "seconds": seconds}
    return pd.DataFrame(found).T.groupby(level=0).agg(geometric_mean)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="RULE", help=", ".join(SWITCHES))
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # A few rows leave most categories unseen.
    tasks = {
        (name, seed): task
        for seed in range(arguments.seeds)
        for name, task in (*table_tasks(seed), *function_tasks(seed))
    }
    usual = measure(tasks, {})
    print("| without | tables | 300 rows | 60 rows | worst task | best task | time |")
    print("| --- " * 7 + "|")
    for rule in arguments.names or SWITCHES:
        ratios = measure(tasks, SWITCHES[rule]) / usual
        errors, sizes = ratios.error, ratios.index.str.partition(":").get_level_values(2)
        cells = [f"{geometric_mean(errors[sizes == each]) - 1:+.1%}" for each in ("", "300", "60")]
        cells += [f"{errors[each] - 1:+.0%} {each}" for each in (errors.idxmax(), errors.idxmin())]
        cells.append(f"{geometric_mean(ratios.seconds[sizes == '']) - 1:+.0%}")
        print(f"| {rule} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
