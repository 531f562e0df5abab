"""Which categories, pairs and slopes pay. Only rows that may build neurons are asked."""

import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .columns import Category, Number
from .effects import Effect, keys_of, sloped
from .frame_rows import FrameRows
from .training_set import TrainingSet


class _Evidence(NamedTuple):
    gain: float  # The share of the squared residuals that the neurons would remove from new rows.
    errors: float  # By how many standard errors that is above zero.
    prior: float  # The weight of rows that shrinks a neuron's own mean by half.


@dataclass(frozen=True)
class Candidate:
    first: int
    second: int = -1
    stride: int = 0
    slope: Array | None = None
    gain: float = 0.0  # As in `_Evidence`, or 0 if it may well be chance.

    def effect(self, table: FrameRows, rows: Array) -> Effect | None:
        """With a neuron for each key that recurs in these rows, or None if none does."""
        second = table.levels(self.second, rows) if self.stride else None
        keys = keys_of(table.levels(self.first, rows), second, self.stride)
        if keys.max() < 8 * len(keys):
            keys = np.flatnonzero(np.bincount(keys) > 1)
        else:
            keys, counts = np.unique(keys, return_counts=True)
            keys = keys[counts > 1]
        return Effect(self.first, self.second, self.stride, keys, self.slope) if len(keys) else None


def _evidence(cells: Array, residuals: Array, outputs: Array | None = None) -> _Evidence:
    """From the products of different rows' (outputs, rows) residuals within each cell, whose mean
    is the variance of the cells' true effects."""
    squares = None if outputs is None else np.square(outputs)
    sizes = np.bincount(cells, squares)
    n_pairs = np.square(sizes) - (
        sizes if squares is None else np.bincount(cells, np.square(squares))
    )
    factors, products, chance = 1 / (sizes + rules.Effects.USUAL_PRIOR), 0.0, 1e-300
    for each in residuals if outputs is None else residuals * outputs:
        own = np.bincount(cells, np.square(each))
        products += float(factors @ (np.square(np.bincount(cells, each)) - own))
        chance += 2 * float(np.square(own * factors) @ (n_pairs / np.maximum(sizes, 1e-9) ** 2))
    noise = max(float(np.square(residuals).sum()) / len(cells), 1e-300)
    variance = max(products / max(float(factors @ n_pairs), 1e-9), 1e-9 * noise)
    gain = variance * float((n_pairs / (sizes + noise / variance)).sum()) / (noise * len(cells))
    return _Evidence(gain, products / abs(chance) ** 0.5, noise / variance)


def steps_of(numbers: Array, sample: Array) -> Array:
    """(rows,): in which stretch between the sample's quantiles each number lies. NaN comes last."""
    rule, rising = rules.Effects, np.sort(sample[~np.isnan(sample)])
    count = int(np.clip(len(rising) // rule.ROWS_A_STEP, 1, rule.MOST_STEPS))
    edges = np.unique(rising[np.arange(1, count) * len(rising) // count])
    return np.searchsorted(np.append(edges, np.inf), numbers)


def _slope_of(numbers: Array) -> Array | None:
    """As in `Effect`. None for a constant."""
    rising = np.sort(numbers[np.isfinite(numbers)])
    if len(rising) == 0:
        return None
    cut = int(rules.Effects.CLIPPED_SHARE * len(rising))
    low, high = rising[cut], rising[-1 - cut]
    if not 1e-100 < high - low < 1e100:
        return None
    clipped = np.clip(rising, low, high)
    return np.array([low, high, clipped.mean(), 1 / clipped.std()])


@dataclass(frozen=True)
class Found:
    single: list[Candidate]  # One for each categorical column.
    combined: list[Candidate]  # The pairs and slopes that pay, the best first.
    slopes: dict[int, Array]  # Of the columns of numbers that matter most.


def find_effects(
    table: FrameRows, data: TrainingSet, pool: Array, hidden: Array, many: set[int]
) -> Found:
    """Each pair or slope has one of the `many` columns. None reads a `hidden` column."""
    rule, kinds = rules.Effects, table.schema.kinds
    sizes = {at: len(kind.table) for at, kind in enumerate(kinds) if isinstance(kind, Category)}
    rows = pool[: int(np.clip(rule.ROWS_A_LEVEL * max(sizes.values()), *rule.SCREENED_ROWS))]
    residuals = data.condensed_targets(rows, rule.SCREENED_OUTPUTS).T.copy()
    numbers = {
        at: table.columns[at][rows].astype(np.float64)
        for at, kind in enumerate(kinds)
        if isinstance(kind, Number) and at not in hidden
    }
    slopes = _leading_slopes(numbers, residuals)
    lines = {at: sloped(numbers[at], slope) for at, slope in slopes.items()}
    levels = {at: table.levels(at, rows) for at in sorted(sizes, key=sizes.__getitem__)}
    cells = {at: steps_of(numbers[at], numbers[at][: rule.SORTED_ROWS]) for at in slopes}
    cells |= {at: keys_of(each, None, 0) for at, each in levels.items()}

    # Backfitting leaves what no column explains alone.
    parts, found = dict.fromkeys(cells, np.zeros(1)), dict[int, _Evidence]()
    for line in lines.values():
        residuals -= np.outer(residuals @ line / (line @ line), line)
    for _, (at, own) in itertools.product(range(rule.SWEEPS), cells.items()):
        residuals += parts[at]
        found[at] = _evidence(own, residuals)
        totals = np.bincount(own) + found[at].prior
        parts[at] = np.array([(np.bincount(own, each) / totals)[own] for each in residuals])
        residuals -= parts[at]

    leading = sorted(levels, key=lambda at: -found[at].gain)[: rule.MOST_PAIRED]
    tried = []
    for first, second in itertools.combinations(leading, 2):
        if not many.isdisjoint((first, second)):
            keys = keys_of(levels[first], levels[second], sizes[second])
            keys = keys if keys.max() < len(keys) else np.unique(keys, return_inverse=True)[1]
            tried.append((_evidence(keys, residuals), Candidate(first, second, sizes[second])))
    for first, second in itertools.product(leading, list(slopes)[: rule.MOST_SLOPED]):
        if first in many:
            evidence = _evidence(cells[first], residuals, lines[second])
            tried.append((evidence, Candidate(first, second, 0, slopes[second])))
    tried.sort(key=lambda pair: -pair[0].gain)
    combined = [
        replace(candidate, gain=evidence.gain)
        for evidence, candidate in tried
        if evidence.errors > rule.EVIDENCE_OF_A_PAIR and evidence.gain > rule.LEAST_GAIN
    ]
    single = [
        Candidate(at, gain=found[at].gain * (found[at].errors > rule.EVIDENCE)) for at in levels
    ]
    return Found(single, combined[: rule.MOST_COMBINED], slopes)


def _leading_slopes(numbers: dict[int, Array], residuals: Array) -> dict[int, Array]:
    """Of the columns that the targets, or their sizes, follow most closely."""
    rule, merits = rules.Effects, {}
    some = residuals[:, : rule.SORTED_ROWS]
    slopes = {at: _slope_of(each[: rule.SORTED_ROWS]) for at, each in numbers.items()}
    for at, slope in slopes.items():
        if slope is not None:
            line = sloped(numbers[at][: rule.SORTED_ROWS], slope)
            bend = np.abs(line) - np.abs(line).mean()
            products = some @ line, some @ bend, np.abs(some) @ bend
            merits[at] = float(np.square(products).sum()), slope
    best = sorted(merits, key=lambda at: -merits[at][0])[: rule.MOST_NUMBERS]
    return {at: merits[at][1] for at in best}
