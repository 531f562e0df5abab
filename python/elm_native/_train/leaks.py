"""Finding a column that gives the target away. Only the user can tell whether it is fair."""

import numpy as np

from .._base import rules
from .._base.arrays import spread_places
from .._data.schema import Schema
from .._data.training_set import TrainingSet


def notes_on_leaks(schema: Schema, data: TrainingSet, unexplained: float) -> list[str]:
    """`unexplained` is the share of the targets' variance that the model leaves on other rows."""
    rule, rows = rules.Leaks, data.weighted_rows
    is_table = schema.image is None and schema.n_columns > 1 and not data.rows.is_sparse
    if not (is_table and unexplained < rule.MOST_UNEXPLAINED and len(rows) >= rule.FEWEST_ROWS):
        return []
    rows = np.random.default_rng(0).permutation(rows[spread_places(len(rows), rule.ROWS)])
    targets = data.targets.block(rows)[:, : rule.MOST_OUTPUTS]
    if data.targets.coding.task == "regression":
        # Ranks, since the steps in a long tail would outweigh all the others.
        targets = np.transpose([np.searchsorted(np.sort(each), each) for each in targets.T])
    # Along such a column, the target hardly changes from one row to the next.
    orders = np.argsort(data.rows.table.values(rows), axis=0, kind="stable")
    steps = sum(np.square(np.diff(each[orders], axis=0)).mean(axis=0) for each in targets.T)
    columns = np.flatnonzero(steps / 2 < rule.MOST_UNEXPLAINED * targets.var(axis=0).sum()).tolist()
    names = [repr(schema.names[at]) if schema.names else str(at) for at in columns]
    return [
        f"column {name} alone gives the target away; drop it if it is not known before the target"
        for name in names[: rule.MOST_NAMED]
    ]
