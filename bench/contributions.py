"""The error and the cost of `significance.contributions`, over 100 background rows.

python bench/contributions.py

The error is the relative norm against exact Shapley values, for eight rows of each table that is
narrow enough to enumerate. Times are for each of a batch of 500 rows.
"""

from functools import partial

import numpy as np
import pandas as pd

import datasets
import elm_native as elm
from elm_native import reference
from public_tables import fastest, fit_ours

TABLES = ("telco_churn", "california", "abalone", "electricity", "insteval", "kin8nm")
MOST_ENUMERATED_COLUMNS = 10


def error(model: elm.Model, rows: pd.DataFrame, background: pd.DataFrame) -> float:
    def scores(cells: np.ndarray) -> np.ndarray:
        return model.decision_function(
            pd.DataFrame(cells, columns=rows.columns).astype(rows.dtypes)
        )

    cells = (each.to_numpy(object) for each in (rows, background))
    exact = reference.shapley_values(scores, *cells, np.arange(rows.shape[1]))
    found = elm.significance.contributions(model, rows, background=background, random_state=0)
    return float(np.linalg.norm(found.values.reshape(exact.shape) - exact) / np.linalg.norm(exact))


def main() -> None:
    print("| table | error | ms a row | in predictions |\n" + "| --- " * 4 + "|")
    for name in TABLES:
        X, y = datasets.benchmark_table(name, datasets.table_index().task[name])
        train, test = datasets.split(len(X), 3 * len(X) // 4, 0)
        model = fit_ours(X.iloc[train], y[train])
        rows, background = X.iloc[test[:500]], X.iloc[train[:100]]
        explain = partial(elm.significance.contributions, model, rows, background=background)
        seconds, predicting = fastest(explain, 3)[1], fastest(partial(model.predict, rows), 10)[1]
        is_narrow = X.shape[1] <= MOST_ENUMERATED_COLUMNS
        off = f"{error(model, rows[:8], background):.1%}" if is_narrow else ""
        print(f"| {name} | {off} | {1000 * seconds / len(rows):.2f} | {seconds / predicting:.0f} |")


if __name__ == "__main__":
    main()
