"""The inputs that only the automatic layer sees: flags for missing cells, and target means."""

from dataclasses import replace

import numpy as np

from .._base import rules
from .._base.arrays import Array, block_rows, spans
from .._base.seeds import Seed
from .rows import Rows
from .schema import MISSING, UNSEEN, FrameRows, Schema
from .split import RowSplit
from .target_means import ColumnMeans, MeanMaker
from .training_set import TrainingSet


def encode_table(
    schema: Schema, data: TrainingSet, split: RowSplit, impute: bool, seed: Seed
) -> tuple[Schema, TrainingSet]:
    """The schema with these inputs, and the training set as a readout must see it."""
    rows, maker, means = data.rows, None, dict[int, ColumnMeans]()
    if isinstance(rows, FrameRows) and schema.categories:
        levels = {
            at: (rows.columns[at] % (len(known) + 2), len(known) + 2)
            for at, known in enumerate(schema.categories)
            if known
        }
        if wanted := [at for at, column in levels.items() if _needs_means(*column, split)]:
            maker = MeanMaker(data, split.aside, len(wanted), seed)
            means = {at: maker.means(*levels[at]) for at in wanted}
        tables = (
            _table(*levels[at], means.get(at), impute) if at in levels else None
            for at in range(schema.n_columns)
        )
        schema = replace(schema, encodings=tuple(tables))
        rows = FrameRows(schema, rows.names, rows.columns)
    if impute and schema.image is None and len(flagged := _often_missing(rows, split)):
        schema = replace(schema, flagged=flagged)
    rows = schema.extended(rows)
    if maker is None:
        return schema, replace(data, rows=rows)
    # The means are the last inputs of their column.
    inputs = np.hstack(
        [schema.starts[at + 1] + np.arange(-each.own.shape[1], 0) for at, each in means.items()]
    )
    own = maker.rows_with(rows, inputs, np.hstack([each.own for each in means.values()]))
    if not split.folds:
        return schema, replace(data, rows=own)
    judged = maker.rows_with(rows, inputs, np.hstack([each.judged for each in means.values()]))
    return schema, replace(data, rows=own, judged_rows=judged)


def _needs_means(levels: Array, n_levels: int, split: RowSplit) -> bool:
    """Whether a column has too many categories for indicators, or some that no neuron will see.

    The neurons learn how far to trust a mean, and that carries over to the other categories.
    """
    n_present = np.count_nonzero(np.bincount(levels, minlength=n_levels))
    if n_present > rules.Categories.MOST_INDICATORS:
        return True
    return bool(split.folds and len(np.unique(levels[split.pool])) < n_present)


def _table(levels: Array, n_levels: int, means: ColumnMeans | None, impute: bool) -> Array:
    """(levels, inputs), as `Schema.column_tables` has it."""
    table = _indicators(np.bincount(levels, minlength=n_levels))
    table = np.asfortranarray(table if means is None else np.hstack([table, means.table]))
    if not impute:
        table[MISSING] = np.nan
    return table


def _often_missing(rows: Rows, split: RowSplit) -> Array:
    if isinstance(rows, FrameRows):
        pairs = zip(rows.schema.starts, rows.columns, strict=False)
        return np.array(
            [at for at, each in pairs if each.dtype.kind == "f" and np.isnan(each).any()], int
        )
    chosen, counts = (
        np.sort(split.order[: rules.Categories.FLAG_ROWS]),
        np.zeros(rows.shape[1], int),
    )
    for span in spans(len(chosen), block_rows(1 if rows.is_sparse else rows.shape[1])):
        block = rows.block(chosen[span])
        if rows.is_sparse:
            counts += np.bincount(block.indices[np.isnan(block.data)], minlength=len(counts))
        else:
            counts += np.isnan(block).any(axis=0)
    return np.flatnonzero(counts)


def _indicators(counts: Array) -> Array:
    """(levels, inputs) for the commonest levels. The last level is that of unseen categories."""
    n_levels, present = len(counts), np.flatnonzero(counts[:UNSEEN])
    if len(present) == 2:
        return np.where(counts[:, None] > 0, np.arange(n_levels)[:, None] == present[1], 0.5)
    count = np.clip(len(present), 1, rules.Categories.MOST_INDICATORS)
    commonest = np.argsort(-counts[:UNSEEN], kind="stable")[:count]
    return np.asarray(np.arange(n_levels)[:, None] == np.sort(commonest), np.float64)
