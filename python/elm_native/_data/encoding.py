"""The inputs that only the automatic layer sees: flags for missing cells, and target means."""

from dataclasses import replace

import numpy as np

from .._base.arrays import Array, block_rows, spans
from .._base.seeds import Seed
from .rows import Rows
from .schema import MISSING, UNSEEN, FrameRows, Schema
from .split import RowSplit
from .training_set import TrainingSet

# So many categories of a column get an input each. With more, the column gets target means too.
_MOST_INDICATORS = 8
_MOST_MEANS, _FOLDS = 7, 8
_FLAG_ROWS = 8192
_FEWEST_ROWS_OF_A_STREAMED_MEAN = 10


def encode_table(
    schema: Schema, data: TrainingSet, split: RowSplit, impute: bool, seed: Seed
) -> tuple[Schema, Rows, Rows]:
    """The schema, the rows as it reads them, and the rows to train on.

    In the last, a row's target means come from other rows, or the readout would trust them too
    much. Held-out rows add to no mean, so both give them the same inputs.
    """
    rows = training = data.rows
    if isinstance(rows, FrameRows) and schema.categories:
        schema, rows, training = _encode_categories(rows, data, split, impute, seed)
    if impute and schema.image is None and len(flagged := _often_missing(rows, split)):
        schema = replace(schema, flagged=flagged)
    return schema, schema.extended(rows), schema.extended(training)


def _often_missing(rows: Rows, split: RowSplit) -> Array:
    if isinstance(rows, FrameRows):
        pairs = zip(rows.schema.starts, rows.columns, strict=False)
        return np.array(
            [at for at, each in pairs if each.dtype.kind == "f" and np.isnan(each).any()], int
        )
    chosen, counts = np.sort(split.order[:_FLAG_ROWS]), np.zeros(rows.shape[1], int)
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
    commonest = np.argsort(-counts[:UNSEEN], kind="stable")[
        : np.clip(len(present), 1, _MOST_INDICATORS)
    ]
    return np.asarray(np.arange(n_levels)[:, None] == np.sort(commonest), np.float64)


def _prior_weight(totals: Array, sums: Array, squares: float) -> float:
    """The variance within levels over that between them: how many rows the overall mean is worth.

    `totals` is (levels,) and `sums` (levels, outputs), of centred targets with so many `squares`.
    """
    used, whole = totals > 0, totals.sum()
    n_levels = int(used.sum())
    explained = float((np.square(sums[used]).sum(axis=1) / totals[used]).sum())
    within = (squares - explained) / max(whole - n_levels, 1)
    between = (explained - (n_levels - 1) * within) / max(
        whole - np.square(totals).sum() / whole, 1
    )
    return float(np.clip(within / max(between, 1e-9), 0.05, 1e6))


def _target_means(places: Array, n_levels: int, targets: Array, shares: Array) -> Array:
    """(folds + 1, levels, outputs): shrunken means without each fold, then from all of them.

    `places` is each row's `fold * n_levels + level`.
    """
    size = _FOLDS * n_levels
    totals = np.bincount(places, shares, size).reshape(_FOLDS, n_levels)
    sums = np.stack([np.bincount(places, shares * each, size) for each in targets.T], axis=1)
    sums = sums.reshape(_FOLDS, n_levels, -1)
    all_totals, all_sums = totals.sum(axis=0), sums.sum(axis=0)
    prior = _prior_weight(
        all_totals, all_sums, float(np.einsum("i,ij,ij", shares, targets, targets))
    )
    totals = np.concatenate([all_totals - totals, all_totals[None]])
    sums = np.concatenate([all_sums - sums, all_sums[None]])
    # Each about its own overall mean, which would otherwise tell the folds apart.
    overall = sums.sum(axis=1) / np.maximum(totals.sum(axis=1), 1e-9)[:, None]
    return np.asarray((sums - totals[:, :, None] * overall[:, None]) / (totals[:, :, None] + prior))


def _bear_their_own_rows(levels: Array, n_levels: int, targets: Array, shares: Array) -> Array:
    """(levels,): whether a mean may be summed with the rows that it comes from, as a stream does.

    It needs many rows, and the column's means must differ by clearly more than chance.
    """
    totals = np.bincount(levels, shares, n_levels)
    sums = np.stack([np.bincount(levels, shares * each, n_levels) for each in targets.T], axis=1)
    is_common = totals >= _FEWEST_ROWS_OF_A_STREAMED_MEAN
    explained = (np.square(sums[is_common]).sum(axis=1) / totals[is_common]).sum()
    count = np.count_nonzero(is_common)  # What chance explains, as the targets' variance is 1.
    return np.asarray(is_common & (explained > count + 3 * np.sqrt(2 * count)))


def _encode_categories(
    rows: FrameRows, data: TrainingSet, split: RowSplit, impute: bool, seed: Seed
) -> tuple[Schema, FrameRows, FrameRows]:
    is_used = np.ones(data.n_rows, bool) if data.weights is None else data.weights > 0
    is_used[split.aside] = False
    used, folds = np.flatnonzero(is_used), np.full(data.n_rows, _FOLDS)
    # The rows of a group share a fold, or each would learn of its target from the others.
    units = np.arange(len(used)) if data.groups is None else data.groups[used]
    folds[used] = seed.stream("folds").integers(_FOLDS, size=units.max(initial=0) + 1)[units]
    targets, shares = data.condensed_targets(used, _MOST_MEANS), data.shares_of(used)
    tables: list[Array | None] = [None] * len(rows.columns)
    by_fold, places = tables.copy(), list(rows.columns)
    for at, known in enumerate(rows.schema.column_categories):
        if known is None:
            continue
        n_levels = len(known) + 2
        levels = rows.columns[at] % n_levels
        counts = np.bincount(levels, minlength=n_levels)
        stacked = _indicators(counts)[None]
        if np.count_nonzero(counts) > _MOST_INDICATORS:
            places[at] = folds * n_levels + levels
            means = _target_means(places[at][used], n_levels, targets, shares)
            if data.keeps_up:
                means *= _bear_their_own_rows(levels[used], n_levels, targets, shares)[:, None]
            stacked = np.concatenate([stacked.repeat(_FOLDS + 1, axis=0), means], axis=2)
        if not impute:
            stacked[:, MISSING] = np.nan
        tables[at] = np.asfortranarray(stacked[-1])
        by_fold[at] = np.asfortranarray(stacked.reshape(-1, stacked.shape[2]))
    schema = replace(rows.schema, encodings=tuple(tables))
    training = FrameRows(schema, rows.names, places)
    training.tables = tuple(by_fold)
    return schema, FrameRows(schema, rows.names, rows.columns), training
