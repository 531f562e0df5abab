"""90% intervals on the regression tables, beside those of one width for every row.

python bench/intervals.py

The split is that of public_tables.py. Figures are means over five seeds.
"""

from unittest import mock

import numpy as np

import datasets
import elm_native as elm
from elm_native._model import intervals

SEEDS = range(5)


def judged(model: elm.Model, X, y: np.ndarray) -> np.ndarray:
    """The mean width; the coverage in all, in the top twentieth of predictions, and by fifths."""
    lower, upper = model.predict_interval(X)
    hits = ((lower <= y) & (y <= upper))[np.argsort(model.predict(X))]
    parts = hits, hits[-len(y) // 20 :], *np.array_split(hits, 5)
    return np.array([np.mean(upper - lower), *(100 * each.mean() for each in parts)])


def measure(name: str) -> str:
    X, y = datasets.benchmark_table(name, "regression")
    train, test = datasets.split(len(X), 3 * len(X) // 4, 0)

    def mean_figures() -> np.ndarray:
        rows, new = (X.iloc[train], y[train]), (X.iloc[test], y[test])
        models = (elm.fit(*rows, missing="impute", random_state=seed) for seed in SEEDS)
        return np.mean([judged(model, *new) for model in models], axis=0)

    ours = mean_figures()
    with mock.patch.object(intervals, "fit_scale", return_value=None):
        constant = mean_figures()
    cells = [
        f"{ours[1]:.1f}",
        f"{ours[3:].min():.0f} ({constant[3:].min():.0f})",
        f"{ours[2]:.0f} ({constant[2]:.0f})",
        f"{ours[0] / constant[0]:.2f}",
    ]
    return f"| {name} | {len(test)} | {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| table | test rows | coverage | worst fifth | top twentieth | mean width |")
    index = datasets.table_index()
    for name in index.index[index.task == "regression"]:
        print(measure(name), flush=True)
