"""Targets that must be mistakes, because a wide gap parts them from all the others.

A real long tail has gaps too, and the longer it is, the wider they are. So the gap that counts as
wide follows the tail's index, as Hill's estimator gives it from the values below the gap.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.immutable import Immutable, is_floats
from .rows import Rows
from .targets import Coding
from .training_set import TrainingSet

# What loggers and exports write for "no value": all nines, or the end of an integer type.
_NINES = [float("9" * whole + part) for whole in range(3, 13) for part in ("", ".9", ".99", ".999")]
_ENDS = [each for bits in (15, 16, 31, 32) for each in (2.0**bits - 1, -(2.0**bits))]
_CODES = np.array([*_NINES, *np.negative(_NINES), -99, -99.9, -99.99, *_ENDS])


def _are_codes(values: Array) -> Array:
    are_codes = np.abs(values) >= rules.WildTargets.ABSURD
    sizeable = np.abs(values) >= np.abs(_CODES).min()
    are_codes[sizeable] |= np.isin(values[sizeable], np.append(_CODES, _CODES.astype(np.float32)))
    return np.asarray(are_codes)


@dataclass(frozen=True, eq=False)
class TargetLimits(Immutable):
    """A target is wild if it lies over `gaps * reaches` from `centres`. Each is (outputs,)."""

    centres: Array
    reaches: Array  # How far the accepted targets lie from the centre. Infinite if that is unknown.
    gaps: Array
    is_signed: Array  # If an output has never been negative, a code such as -999 is wild at once.
    left_out: Array  # (rows,): the numbers of the latest rows that were left out.
    left_out_targets: Array  # (rows, outputs), for the last of those rows.
    n_left_out: int = 0
    # The recent wild targets, counted with less weight as they age, and the row where that stood.
    n_recent: float = 0.0
    counted_at: int = 0

    def _is_consistent(self) -> bool:
        count = len(self.is_signed)
        return all(is_floats(each, count) for each in (self.centres, self.reaches, self.gaps))

    def are_usual(self, targets: Array) -> bool:
        """Whether a stream can take these (rows, outputs) with no change to the limits."""
        is_near = np.abs(targets - self.centres) <= rules.WildTargets.SLACK * self.reaches
        return bool((is_near & (self.is_signed | (targets >= 0))).all())

    def screened(self, data: TrainingSet, first_row: int) -> tuple["TargetLimits", TrainingSet]:
        """The limits after a batch of a stream, and the batch without its wild rows.

        Wild targets that keep coming, and are not one stuck value, are a new level.
        """
        rule, targets = rules.WildTargets, _targets_of(data)
        if self.are_usual(targets):
            return self, data
        rows, distances = data.weighted_rows, np.abs(targets - self.centres)
        is_far = distances[rows] > self.gaps * self.reaches
        is_code = (is_far | (~self.is_signed & (targets[rows] < 0))) & _are_codes(targets[rows])
        far = rows[is_far.any(axis=1) & ~is_code.any(axis=1)]
        n_new = len(np.setdiff1d(distances[far].max(axis=1), self._left_out_distances()))
        n_recent = n_new + self.n_recent * math.exp((self.counted_at - first_row) / rule.MEMORY)
        reaches = self.reaches
        if n_new and n_recent >= max(rule.LASTING_ROWS, rule.MOST_SHARE * len(rows)):
            reaches, n_recent = np.maximum(reaches, np.median(distances[far], axis=0)), 0
        is_wild = ((distances[rows] > self.gaps * reaches) | is_code).any(axis=1)
        farthest = distances[rows[~is_wild]].max(axis=0, initial=0)
        limits = replace(
            self,
            reaches=np.where(farthest > rule.SLACK * reaches, farthest, reaches),
            is_signed=self.is_signed | (targets[rows[~is_wild]] < 0).any(axis=0),
            n_recent=float(n_recent),
            counted_at=first_row,
        )
        wild = rows[is_wild]
        return limits._noting(first_row + wild, targets[wild]), self._without(data, wild)

    def _left_out_distances(self) -> Array:
        return np.asarray(np.abs(self.left_out_targets - self.centres).max(axis=1))

    def _noting(self, rows: Array, targets: Array, count: int | None = None) -> "TargetLimits":
        kept = slice(-rules.WildTargets.REMEMBERED_ROWS, None)
        return replace(
            self,
            left_out=np.append(self.left_out, rows)[kept],
            left_out_targets=np.concatenate([self.left_out_targets, targets])[kept],
            n_left_out=self.n_left_out + (len(rows) if count is None else count),
        )

    def _without(self, data: TrainingSet, rows: Array) -> TrainingSet:
        """Their targets are replaced too, since a huge one would overflow even without weight."""
        if len(rows) == 0:
            return data
        values = data.targets.values.astype(np.float64)
        values.reshape(data.n_rows, -1)[rows] = self.centres
        return replace(data.without(rows), targets=replace(data.targets, values=values))

    def as_added(self, data: TrainingSet) -> TrainingSet:
        """Rows that are to be removed, with no weight on those that were never counted."""
        distances = np.abs(_targets_of(data) - self.centres)
        is_wild = np.isin(distances.max(axis=1), self._left_out_distances())
        is_wild |= (distances > self.gaps * self.reaches).any(axis=1)
        return self._without(data, np.flatnonzero(is_wild))

    def merged(self, later: "TargetLimits", first_row: int) -> "TargetLimits":
        """With the limits of a stream whose rows count from `first_row`."""
        reaches = np.maximum(self.reaches, later.reaches)
        both = replace(self, reaches=reaches, is_signed=self.is_signed | later.is_signed)
        return both._noting(first_row + later.left_out, later.left_out_targets, later.n_left_out)

    def without_rows(self) -> "TargetLimits":
        limits = self.centres, self.reaches, self.gaps, self.is_signed
        return TargetLimits(*limits, self.left_out[:0].copy(), self.left_out_targets[:0].copy())

    def notes(self) -> list[str]:
        if self.n_left_out == 0:
            return []
        named = self.left_out[-rules.WildTargets.NAMED_ROWS :].tolist()
        listed = ", ".join(map(str, named))
        if self.n_left_out == 1:
            return [f"row {listed} (counting from 0) is left out, since its target is wild"]
        some = "the last are " * (self.n_left_out > len(named))
        return [
            f"{self.n_left_out} rows are left out, since their targets are wild: {some}rows "
            f"{listed} (counting from 0)"
        ]


def _targets_of(data: TrainingSet) -> Array:
    return np.asarray(data.targets.values.reshape(data.n_rows, -1), np.float64)


def may_have_limits(coding: Coding) -> bool:
    return coding.task == "regression" and coding.n_outputs <= rules.WildTargets.MOST_OUTPUTS


def first_limits(earlier: Array, data: TrainingSet) -> TargetLimits | None:
    """For a stream that began with too few rows: from their (rows, outputs) targets and a batch."""
    targets = np.concatenate([earlier, _targets_of(data)[data.weighted_rows]])
    no_inputs = Rows(np.zeros((len(targets), 1)))
    both = TrainingSet(no_inputs, replace(data.targets, values=targets), None)
    limits = without_wild_targets(both)[0] if len(targets) else None
    return limits and limits.without_rows()


def without_wild_targets(data: TrainingSet) -> tuple[TargetLimits | None, TrainingSet]:
    """For the rows of a regression, or a sample of them. Too few rows give no limits."""
    rule, rows, targets = rules.WildTargets, data.weighted_rows, _targets_of(data)
    if len(rows) < rule.FEWEST_ROWS or not may_have_limits(data.targets.coding):
        return None, data
    is_wild, found = np.zeros(len(rows), bool), []
    for values in targets.T if data.weights is None else targets[rows].T:
        *limits, wild = _limits_of(values, data)
        found.append((*limits, values[~wild].min() < 0))
        is_wild |= wild
    centres, reaches, gaps, is_signed = map(np.array, zip(*found, strict=True))
    limits_of_all = TargetLimits(centres, reaches, gaps, is_signed, rows[:0], targets[:0].copy())
    wild = rows[is_wild]
    return limits_of_all._noting(wild, targets[wild]), limits_of_all._without(data, wild)


def _limits_of(values: Array, data: TrainingSet) -> tuple[float, float, float, Array]:
    """The centre, the reach and the gap of one output, and which of its (rows,) are wild."""
    rule = rules.WildTargets
    is_code = _are_codes(values)
    is_code &= is_code.mean() <= rule.MOST_CODED_SHARE
    others = values[~is_code] if is_code.any() else values
    centre = float(np.median(others[:: max(len(others) // rule.MEDIAN_ROWS, 1)]))
    most = max(int(rule.MOST_SHARE * len(others)), rule.ALWAYS_ALLOWED_ROWS)
    n_tail = int(np.clip(math.sqrt(len(others)), rule.FEWEST_TAIL_ROWS, rule.MOST_TAIL_ROWS))
    distances = np.abs(others - centre)
    first = max(len(distances) - most - n_tail - 1, 0)
    top = np.sort(np.partition(distances, first)[first:])[::-1]
    top = top[top > 0]

    def tail_index(n_wild: int) -> float:
        logs = np.log(top[n_wild : n_wild + n_tail + 1])
        return float(np.mean(logs[:-1] - logs[-1]))

    def least_gap(n_wild: int) -> float:
        """By Renyi's theorem, the logarithm of the k-th gap has a mean of the index over k."""
        index = tail_index(n_wild) * (1 + n_tail**-0.5)  # One standard error more.
        log_gap = min(rule.GAP_PER_SQUARED_INDEX * index, rule.GAP_PER_INDEX) * index
        return max(math.exp(min(log_gap / max(n_wild, 1), rule.LARGEST_LOG_GAP)), rule.LEAST_GAP)

    most = min(most, len(top) - rule.FEWEST_TAIL_ROWS)
    n_wild, reach, gap = 0, math.inf, float(rule.LEAST_GAP)
    if most >= 0:
        for count in np.flatnonzero(top[:most] / rule.LEAST_GAP > top[1 : most + 1])[::-1] + 1:
            if top[count - 1] / least_gap(count) > top[count] and not _are_explained(
                data, values - centre, ~is_code & (np.abs(values - centre) > top[count]), ~is_code
            ):
                n_wild = int(count)
                break
        reach, gap = float(top[n_wild]), least_gap(n_wild)
        # The farthest row of a whole table lies beyond that of its sample.
        reach *= max(data.n_whole / data.n_rows, 1) ** min(tail_index(n_wild), 1)
    is_wild = np.abs(values - centre) > gap * reach
    return centre, reach, float(gap), is_wild | (is_code & (values < 0) & (others.min() >= 0))


def _are_explained(data: TrainingSet, targets: Array, is_far: Array, is_real: Array) -> bool:
    """Whether the inputs of the far rows set them apart, so that their targets are real.

    Either a line through the other rows leads to each, or they share a region of their own. All
    three arrays are (weighted rows,), and the targets are centred.
    """
    rule, rows = rules.WildTargets, data.weighted_rows
    step = max(len(rows) * data.rows.shape[1] // rule.MOST_CELLS, 1)
    usual = np.flatnonzero(is_real & ~is_far)[::step]
    blocks = (data.rows.table.values(each) for each in (rows[is_far], rows[usual]))
    far, others = (each.toarray() if data.rows.is_sparse else each.astype(float) for each in blocks)
    with np.errstate(all="ignore"):
        middle = np.nansum(others, axis=0) / np.count_nonzero(~np.isnan(others), axis=0)
        moves = np.nan_to_num(others - middle)
        slopes = np.einsum("ij,i->j", moves, targets[usual]) / np.einsum("ij,ij->j", moves, moves)
        reached = (far - middle) * slopes / targets[is_far, None]
    if (reached > rule.LEAST_EXPLAINED).any(axis=1).all():
        return True
    far, others = (np.nan_to_num(each, nan=-1e300) for each in (far, others))
    is_inside = (far.min(axis=0) <= others) & (others <= far.max(axis=0))
    shares = (is_inside.sum(axis=0) + 0.5) / len(others)
    is_telling = len(far) * shares ** (len(far) - 1) < rule.CHANCE / len(shares)
    # A row number or a time would explain any burst of faults.
    is_telling &= (others[1:] <= others[:-1]).any(axis=0)
    n_among_them = step * is_inside[:, is_telling].all(axis=1).sum()
    return bool(is_telling.any() and n_among_them <= rule.MOST_COMPANY * len(far))
