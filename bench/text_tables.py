"""`elm.fit(X, y)` on tables with free text, beside skrub's pipeline.

python bench/text_tables.py [--validate]

The split and the error are those of public_tables.py. The best peer's error is that recorded with
the data. --validate splits the training rows again, and leaves out the peers.
"""

import argparse
import warnings
from functools import partial

import pandas as pd
import skrub

import datasets
import measures
from public_tables import fastest, fit_ours


def measure(facts: pd.Series, *, validates: bool) -> dict[str, float]:
    X, y = datasets.benchmark_table(str(facts.name), facts.task, "text")
    train, test = datasets.split(len(X), 3 * len(X) // 4, 0)
    if validates:
        train, test = train[len(train) // 4 :], train[: len(train) // 4]
    rows, new = (X.iloc[train], y[train]), (X.iloc[test], y[test])
    model, seconds = fastest(partial(fit_ours, *rows), 1 if validates else 2)
    found = {"seconds": seconds, "error / best": measures.error(model, *new) / facts.best}
    real = measures.error(model, *new) if model.task == "regression" else 1 - model.score(*new)
    found["estimate / error"] = model.report.estimated_error / real
    if not validates:
        peer = skrub.tabular_pipeline(facts.task)
        found["time / skrub's"] = seconds / fastest(partial(peer.fit, *rows), 1)[1]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validate", action="store_true")
    validates = parser.parse_args().validate
    warnings.filterwarnings("ignore", module="sklearn|skrub")
    tables = datasets.table_index("text").iterrows()
    results = pd.DataFrame({name: measure(facts, validates=validates) for name, facts in tables}).T
    print(results.round(3).to_string())
    print(results.agg([measures.geometric_mean, "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
