"""Which rows are left out together, under `groups=` and `ordered=True`."""

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._data.split import Folds
from .._data.training_set import TrainingSet


def make_folds(data: TrainingSet) -> tuple[Folds, Array]:
    """The folds, and those rows of the first fold that resemble new rows.

    They do not depend on the seed, so that features can be used again on the same rows.
    """
    rows = data.weighted_rows
    if data.times is not None:
        rows = rows[np.argsort(data.times[rows])]
    if data.groups is None:
        if len(rows) < 2:
            raise ValueError("ordered=True needs at least two rows with weight.")
        late = np.sort(rows[_late(len(rows))])
        return Folds((late,), "later rows"), late
    _, groups, sizes = np.unique(data.groups[rows], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise ValueError("groups has only one group with weight. At least two are needed.")
    if data.times is None:
        numbers = _even_folds(sizes)[groups]
        parts = tuple(rows[numbers == each] for each in np.unique(numbers))
        return Folds(parts, "other groups"), parts[0]
    is_late, is_new = _late(len(rows)), _latest_groups(groups, sizes)[groups]
    if (is_late | is_new).all():
        raise ValueError(
            "With groups and ordered=True, earlier rows must remain once the latest groups are "
            "left out, and none do. Pass only one of the two."
        )
    fold, judges = np.sort(rows[is_late | is_new]), np.sort(rows[is_late & is_new])
    return Folds((fold,), "later rows of other groups"), judges


def _late(count: int) -> Array:
    return np.arange(count) >= count - max(int(rules.Folds.LATE_SHARE * count), 1)


def _even_folds(sizes: Array) -> Array:
    """Each group's fold. The smallest fold comes first, and a tiny one joins the next."""
    shuffled = np.random.default_rng(0).permutation(len(sizes))
    rising = shuffled[np.argsort(sizes[shuffled], kind="stable")]
    count = min(len(sizes), rules.Folds.MOST_FOLDS)
    numbers = np.empty(len(sizes), int)
    numbers[rising] = (np.arange(len(sizes)) - len(sizes)) % count
    while True:
        totals = np.bincount(numbers, sizes)
        numbers = np.argsort(np.argsort(totals, kind="stable"))[numbers]
        if len(totals) == 2 or totals.min() >= rules.Folds.LEAST_SHARE * totals.sum():
            return numbers
        numbers = np.maximum(numbers - 1, 0)  # The two smallest folds become one.


def _latest_groups(groups: Array, sizes: Array) -> Array:
    """For each group, whether it is among the last to end, with about a quarter of the rows."""
    ends = np.zeros(len(sizes), int)
    np.maximum.at(ends, groups, np.arange(len(groups)))
    latest = np.argsort(-ends)
    count = max(
        np.searchsorted(sizes[latest].cumsum(), rules.Folds.LATE_SHARE * len(groups), "right"), 1
    )
    return np.isin(np.arange(len(sizes)), latest[:count])
