"""Which rows are held out to judge a fit. Every way of training asks here."""

import math
from dataclasses import replace

import numpy as np

from .._base import rules
from .._base.arrays import Array, union
from .._base.seeds import Seed
from .._data.duplicates import has_duplicates
from .._data.provenance import Provenance
from .._data.split import Folds, RowSplit
from .._data.training_set import TrainingSet
from .folds import make_folds


def _draw(data: TrainingSet, count: int, rng: np.random.Generator) -> Array:
    """Up to so many rows with weight, in random order, without listing all of a large table."""
    if data.weights is None:
        return rng.choice(data.n_rows, min(count, data.n_rows), replace=False)
    return _draw_from(data.weighted_rows, count, rng)


def _draw_from(rows: Array, count: int, rng: np.random.Generator) -> Array:
    return rng.choice(rows, min(count, len(rows)), replace=False)


def split_rows(data: TrainingSet, seed: Seed, n_drawn: int = 0) -> RowSplit:
    """Keeps a share of the rows, or else a fold, out of the making of neurons."""
    rule, n_drawn = rules.HeldOut, max(n_drawn, rules.HeldOut.MOST_DRAWN_ROWS)
    order = _draw(data, n_drawn, seed.stream("rows"))
    if data.is_independent:
        return RowSplit.of(order, held_out_count(len(order)))
    folds, judges = make_folds(data)
    held_out = _draw_from(judges, rule.MOST_ROWS, seed.stream("judges"))
    others = np.setdiff1d(data.weighted_rows, folds.parts[0], assume_unique=True)
    pool = _draw_from(others, n_drawn, seed.stream("pool"))
    return RowSplit(order, held_out, pool, folds)


def held_out_count(n_rows: int) -> int:
    return min(int(rules.HeldOut.SHARE * n_rows), rules.HeldOut.MOST_ROWS)


def for_automatic_layer(data: TrainingSet, seed: Seed) -> RowSplit:
    """Of a large table it draws more rows, and holds out a smaller share, with every class."""
    rule = rules.HeldOut
    n_drawn = min(int(rule.DRAWN_SHARE * data.n_to_fit), rule.MOST_AUTOMATIC_ROWS)
    if (split := split_rows(data, seed, n_drawn)).folds:
        return split
    count = max(int(rule.AUTOMATIC_SHARE * len(split.order)), rule.ENOUGH_ROWS)
    count = max(min(count, len(split.held_out)), _judges_of_a_large_table(data.n_weighted))
    held_out = split.order[:count]
    added = rows_of_rare_classes(
        data, held_out, seed, share=rule.SHARE, surplus=rule.AUTOMATIC_SURPLUS
    )
    return split.holding_out(np.append(added, held_out))


def _judges_of_a_large_table(n_rows: int) -> int:
    rule = rules.HeldOut
    return min(int(rule.LEAST_SHARE * n_rows), rule.MOST_CALIBRATION_ROWS)


def n_tuned_judges(n_rows: int) -> int:
    """How many rows estimate the error of an automatic layer, if so many are held out."""
    return max(rules.HeldOut.MOST_ROWS, _judges_of_a_large_table(n_rows))


def tuned_judges(data: TrainingSet, held_out: Array) -> Array:
    """The rows that tune the automatic layer also estimate its error, up to a limit."""
    count = sample_size(data.n_versions, rules.HeldOut.MOST_CALIBRATION_ROWS)
    return _rare_classes_first(data, held_out)[:count]


def fewest_judges(provenance: Provenance | None) -> int:
    """Where fewer rows are held out, rows that built neurons make up the number, or common
    intervals would be infinite. Those flatter a tuned layer most, so it gets the least help."""
    is_tuned = provenance is not None and provenance.n_choices > 0
    return rules.HeldOut.FEWEST_TUNED_ROWS if is_tuned else rules.HeldOut.FEWEST_CALIBRATION_ROWS


def class_quota(n_classes: int) -> int:
    """How many judges every class should have. Very many classes share a bounded number."""
    rule = rules.HeldOut
    return max(min(rule.ROWS_OF_A_CLASS, rule.CALIBRATION_ROWS // n_classes), 1)


def rows_of_rare_classes(
    data: TrainingSet, chosen: Array, seed: Seed, *, share: float = 1, surplus: int = 1
) -> Array:
    """Further rows, which bring each class among the `chosen` ones up to `surplus` times its quota.

    No more than `share` of a class is chosen in all, but one row is if the class has two.
    """
    coding, labels = data.targets.coding, data.targets.values
    if coding.task != "classification":
        return chosen[:0]
    quota = surplus * class_quota(coding.n_outputs)
    counts = np.bincount(labels[chosen], minlength=coding.n_outputs)
    if counts.min() >= quota:
        return chosen[:0]
    rows = np.flatnonzero((counts < quota)[labels])
    rows = rows if data.weights is None else rows[data.weights[rows] > 0]
    sizes = np.bincount(labels[rows], minlength=coding.n_outputs)
    wanted = np.clip((share * sizes).astype(int), sizes > 1, quota) - counts
    rows = seed.stream("rare classes").permutation(rows[~np.isin(rows, chosen)])
    return np.asarray(rows[ranks_in_class(labels[rows]) < wanted[labels[rows]]])


def ranks_in_class(labels: Array) -> Array:
    """(rows,): how many earlier rows have the same label."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def _rare_classes_first(data: TrainingSet, rows: Array) -> Array:
    """Reordered if need be, so that the leading rows hold the quota of every class."""
    coding, count = data.targets.coding, rules.HeldOut.CALIBRATION_ROWS
    if coding.task != "classification" or len(rows) <= count:
        return rows
    labels, quota = data.targets.values[rows], class_quota(coding.n_outputs)
    if np.bincount(labels[:count], minlength=coding.n_outputs).min() >= quota:
        return rows
    return np.asarray(rows[np.argsort(ranks_in_class(labels) >= quota, kind="stable")])


def may_have_copies(data: TrainingSet, seed: Seed, threads: int) -> bool:
    """A sample shows it for a large table. Rare classes join, since they are often oversampled."""
    count = int(rules.Duplicates.SCREEN * math.sqrt(data.n_rows))
    rows = _draw(data, count, seed.stream("copies"))
    added = rows_of_rare_classes(data, rows, seed, surplus=rules.HeldOut.SURPLUS)
    return has_duplicates(data, np.append(rows, added), threads)


def for_built_features(
    data: TrainingSet, split: RowSplit, provenance: Provenance, seed: Seed, threads: int
) -> RowSplit | None:
    """The split whose pool is the rows that built the neurons. None if no row here did."""
    rows = union(split.order, split.held_out)
    if not split.folds:
        added = rows_of_rare_classes(data, rows, seed, surplus=rules.HeldOut.SURPLUS)
        split, rows = replace(split, order=np.append(split.order, added)), union(rows, added)
    built = rows[provenance.built_neurons(data.keys(rows, threads))]
    if len(built) == 0:
        return None
    if not split.folds:
        return split.holding_out(split.order[~np.isin(split.order, built)])
    is_unseen = ~np.isin(split.held_out, built)
    count = max(np.count_nonzero(is_unseen), fewest_judges(provenance))
    return replace(split, held_out=split.held_out[np.argsort(~is_unseen, kind="stable")[:count]])


def set_aside(data: TrainingSet, split: RowSplit) -> tuple[TrainingSet, Array]:
    """The rows with no weight on the held-out ones, and at least one row to judge a fit by."""
    return data.without(split.aside), split.held_out if len(split.held_out) else split.order[:1]


def validation_rows(data: TrainingSet) -> tuple[Array, Array]:
    """The rows that judge an error curve, and those that its fits must do without.

    They are the same on every call, so that curves can be compared.
    """
    rule, rng, count = rules.HeldOut, np.random.default_rng(0), data.n_weighted
    if count < 8:
        raise ValueError(f"X has only {count} rows, too few to hold any out. Pass validation=.")
    if data.is_independent:
        drawn = np.sort(_draw(data, min(int(rule.SHARE * count), rule.MOST_VALIDATION_ROWS), rng))
        return drawn, drawn
    folds, judges = make_folds(data)
    if data.groups is not None and len(np.unique(np.delete(data.groups, folds.parts[0]))) < 2:
        raise ValueError("There are too few groups to hold any out. Pass validation=.")
    return np.sort(_draw_from(judges, rule.MOST_VALIDATION_ROWS, rng)), folds.parts[0]


def sample_size(n_versions: int, count: int | None = None) -> int:
    """How many rows to leave out in turn: fewer where each brings its altered copies."""
    rule = rules.HeldOut
    count = rule.CALIBRATION_ROWS if count is None else count
    if n_versions == 1:
        return count
    enough = max(rule.FEWEST_VERSIONS // n_versions, rule.USUAL_IMAGES)
    return min(count, enough, rule.MOST_VERSIONS // n_versions)


def judges_to_leave_out(data: TrainingSet, rows: Array, width: int, *, selecting: bool) -> Array:
    """The first of these rows, as many as are needed. More are needed if they select as well."""
    rule, count = rules.HeldOut, None
    if selecting:
        is_cheap = len(rows) * min(width, data.n_rows) ** 2 / 2 <= rule.CHEAP_LEAVE_ONE_OUT
        is_small = len(rows) * data.targets.coding.n_outputs <= rule.MOST_RESIDUALS
        count = len(rows) if is_cheap and is_small else rule.SELECTION_ROWS
    return _rare_classes_first(data, rows)[: sample_size(data.n_versions, count)]


def folds_to_leave_out(
    data: TrainingSet, split: RowSplit, width: int, *, only_first: bool
) -> tuple[Folds, Array]:
    """As many folds as cost about what leverages would, and the rows of them that judge."""
    assert split.folds is not None
    affordable = int(rules.Folds.MOST_SOLVED_NEURONS / min(width, data.n_rows))
    parts = split.folds.parts[: 1 if only_first else max(affordable, 1)]
    return replace(split.folds, parts=parts), judges_in(data, split, parts)


def judges_in(data: TrainingSet, split: RowSplit, parts: tuple[Array, ...]) -> Array:
    """A sample of the rows in the first folds."""
    judges = split.held_out
    if len(parts) > 1:
        judges = split.order[np.isin(split.order, np.concatenate(parts))]
    return judges[: sample_size(data.n_versions, rules.HeldOut.SELECTION_ROWS)]
