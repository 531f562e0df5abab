"""The inputs that the automatic layer was trained on, and what becomes of those beyond them."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base import rules
from .._base.arrays import EVERY_ROW, Array, Selection, block_rows, spans
from .._base.immutable import Immutable, is_floats
from .._base.kernels import native
from .blocks import with_entries
from .columns import MISSING, UNSEEN, Category, Date, Number
from .rows import ExtendedRows, Rows
from .schema import Schema
from .summary import ColumnSummary, summarise_columns
from .target_range import TargetRange
from .training_set import TrainingSet

_NAMED_COLUMNS, _FEW_ROWS = 5, 64


def check_sizes(rows: Rows, summary: ColumnSummary) -> None:
    """Refuses a value such as the largest float, which some programs write for "no data"."""
    sizes = np.maximum(-summary.low, summary.high)
    if sizes[at := int(sizes.argmax())] > rules.Domain.LARGEST_INPUT:
        raise ValueError(
            f"X has a value of size {sizes[at]:g} in column {rows.column_name(at)}, which is too "
            "large to compute with. Correct the value, or make it missing."
        )


def _without_faults(schema: Schema, data: TrainingSet, summary: ColumnSummary) -> ColumnSummary:
    """With each range cut short of any few cells that lie far beyond all the others."""
    rule, low, high = rules.Domain, summary.low.copy(), summary.high.copy()
    with np.errstate(all="ignore"):
        sizes = np.maximum(high - summary.mean, summary.mean - low) / summary.deviation
    is_plain = schema.is_kind(Number)[schema.owners]
    suspects = np.flatnonzero(_is_number(schema) & is_plain & (sizes > rule.SUSPECT_DEVIATIONS))
    suspects = suspects[np.argsort(-sizes[suspects], kind="stable")[: rule.MOST_INSPECTED]]
    if data.rows.is_sparse or len(suspects) == 0:
        return summary
    parts = spans(data.n_rows, block_rows(data.rows.shape[1]))
    cells = np.concatenate([data.rows.cells(span, schema.owners[suspects]) for span in parts])
    for at, column in zip(suspects, cells.T, strict=True):
        values = column[~np.isnan(column)]
        count = math.ceil(rule.MOST_FAULTY_SHARE * len(values))
        first, last = np.partition(values, [count, -1 - count])[[count, -1 - count]]
        if (reach := rule.FAULTY_EXCESS * (last - first)) > 0:
            # A long tail has no such gap, however far it goes.
            above, below = np.sort(values[values >= last]), np.sort(-values[values <= first])
            for tail, start, ends, sign in ((above, first, high, 1), (below, -last, low, -1)):
                is_gap = np.diff(tail) > np.maximum(reach, rule.FAULTY_EXCESS * (tail[:-1] - start))
                ends[at] = sign * tail[is_gap.argmax()] if is_gap.any() else ends[at]
    return replace(summary, low=low, high=high, mean=np.clip(summary.mean, low, high))


def _ceilings(summary: ColumnSummary) -> Array:
    """(inputs,). A pixel or a word that was hardly ever used may go as high as the others do."""
    rule, low, high = rules.Domain, summary.low, summary.high
    at_floor = low == np.median(low)
    if len(low) < rule.FEWEST_SPARSE_INPUTS or at_floor.mean() < rule.AT_FLOOR:
        return high
    usual = np.median(high[summary.varies]) if summary.varies.any() else -np.inf
    is_rare = at_floor & (summary.mean - low <= rule.NEAR_FLOOR * (high - low))
    return np.where(is_rare, np.maximum(high, usual), high)


def _rounded_outwards(low: Array, high: Array) -> tuple[Array, Array]:
    """So that neither end is some row's own cell, and a stream seldom has to move them."""
    with np.errstate(over="ignore", invalid="ignore"):
        step = np.ldexp(1.0, np.frexp((high / 2 - low / 2) / rules.Domain.STEPS)[1])
        ends = np.floor(low / step) * step, np.ceil(high / step) * step
    is_rounded = (high > low) & np.isfinite(ends).all(axis=0)
    return np.where(is_rounded, ends[0], low), np.where(is_rounded, ends[1], high)


@dataclass(frozen=True, eq=False)
class Domain(Immutable):
    """Of the inputs before scaling. Those that cannot stray have infinite ranges."""

    low: Array  # (inputs,), as are the next two.
    high: Array
    # An input that earned no effect takes this value beyond its range. NaN for the others.
    idle_values: Array
    # (2, columns): the share of training rows whose cell was missing, or of an unknown category.
    lacking_shares: Array
    alarms: bool  # Whether the rows were enough to tell a value that is far out.
    target_range: TargetRange | None = None  # Of a regression.

    def _is_consistent(self) -> bool:
        count = len(self.low)
        return all(is_floats(each, count) for each in (self.low, self.high, self.idle_values))

    @classmethod
    def of(
        cls, schema: Schema, data: TrainingSet, summary: ColumnSummary, is_idle: Array
    ) -> "Domain":
        """`is_idle` is (inputs,)."""
        is_number, rows = _is_number(schema), data.rows
        summary = _without_faults(schema, data, summary)
        low, high = _rounded_outwards(summary.low, _ceilings(summary))
        shares = np.zeros((2, schema.n_columns))
        if schema.flagged is not None:
            present = summary.weight[schema.flagged] / summary.weight.max()
            shares[0, schema.owners[schema.flagged]] = np.maximum(1 - present, 1 / rows.shape[0])
        for at in schema.of_kind(Category):
            codes = rows.cells(EVERY_ROW, np.array([at]))
            shares[:, at] = [np.mean(codes == code) for code in (MISSING, UNSEEN)]
        idle_values = np.where(is_idle & is_number, summary.mean, np.nan)
        ends = np.where(is_number, low, -np.inf), np.where(is_number, high, np.inf)
        return cls(*ends, idle_values, shares, rows.shape[0] >= rules.Domain.FEWEST_ALARMED_ROWS)

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """The (inputs,) values beyond which predictions do not follow an input."""
        rule = rules.Domain
        margins = np.where(np.isnan(self.idle_values), rule.MARGIN, rule.IDLE_MARGIN)
        with np.errstate(over="ignore"):
            reach = margins * (self.high - self.low)
            return self.low - reach, self.high + reach

    @cached_property
    def plausible(self) -> tuple[Array, Array]:
        """The (inputs,) values beyond which a cell is taken for a fault. An input that was constant
        has no such bounds, and nor has any if the rows were few."""
        with np.errstate(over="ignore"):
            reach = rules.Domain.FAULTY_EXCESS * (self.high - self.low)
            reach = np.where((reach > 0) & self.alarms, reach, np.inf)
            return self.low - reach, self.high + reach

    def covering(self, schema: Schema, data: TrainingSet, threads: int) -> "Domain":
        """For features that go on to learn these rows."""
        rows, domain, known = data.rows, self, self.target_range
        if known is not None and (wider := known.covering(data)) is not known:
            domain = replace(self, target_range=wider)
        is_small = rows.shape[0] <= _FEW_ROWS and not rows.is_sparse
        if is_small and not native.any_outside(rows.block(EVERY_ROW), self.low, self.high, 1):
            return domain
        summary = summarise_columns(rows, data.weights, threads)
        summary = summary if data.is_stream else _without_faults(schema, data, summary)
        low, high = (
            np.where(summary.weight == 0, np.nan, each) for each in (summary.low, summary.high)
        )
        return domain._reaching(low, high)

    def merged(self, other: "Domain") -> "Domain":
        ours, theirs = self.target_range, other.target_range
        both = replace(self, target_range=ours and theirs and ours.merged(theirs))
        return both._reaching(other.low, other.high)

    def _reaching(self, low: Array, high: Array) -> "Domain":
        moves = (low < self.low) | (high > self.high)
        if not moves.any():
            return self
        ends = _rounded_outwards(np.fmin(low, self.low), np.fmax(high, self.high))
        # An idle input that is trained far beyond its range may earn an effect there.
        wakes = (low < self.limits[0]) | (high > self.limits[1])
        return replace(
            self,
            low=np.where(moves, ends[0], self.low),
            high=np.where(moves, ends[1], self.high),
            idle_values=np.where(wakes, np.nan, self.idle_values),
        )

    def extended(self, low: Array, high: Array, blank_columns: list[int]) -> "Domain":
        """With the ranges of more inputs, and with columns whose blanks have begun to be learnt."""
        shares = self.lacking_shares.copy()
        shares[0, blank_columns] = 1
        idle_values = np.append(self.idle_values, np.full(len(low), np.nan))
        ends = np.append(self.low, low), np.append(self.high, high)
        return Domain(*ends, idle_values, shares, self.alarms, self.target_range)

    def strangeness(self, schema: Schema, rows: Rows, span: slice) -> tuple[Array, Array]:
        """Two of (rows, inputs), for a span of rows.

        The first says how far each input lies beyond its range, as a share of that range. For a
        missing cell or an unseen category, the second is the share of training rows that had one
        too, and otherwise it is 1. A blank counts as common from a smaller share on.
        """
        block = rows.block(span).toarray() if rows.is_sparse else rows.block(span)
        with np.errstate(all="ignore"):
            beyond = np.fmax(np.fmax(self.low - block, block - self.high), 0)
            excess = np.nan_to_num(beyond / (self.high - self.low))
        missing, unseen = self.lacking_shares
        missing = np.where(missing < rules.Domain.COMMONLY_MISSING, missing, 1)
        shares = np.where(np.isnan(block), missing[schema.owners], 1)
        if columns := list(schema.of_kind(Category)):
            codes = rows.cells(span, np.array(columns))
            of_codes = np.select(
                [codes == MISSING, codes == UNSEEN], [missing[columns], unseen[columns]], 1
            )
            shares[:, schema.starts[columns]] = of_codes
        if schema.late is not None:
            shares[:, -len(schema.late) :] = 1
        return excess, shares


def _is_number(schema: Schema) -> Array:
    """(inputs,): whether each is a number or the trend of a date, which have no bounds."""
    is_number = np.zeros(schema.n_inputs, bool)
    columns = np.flatnonzero(schema.is_kind(Number | Date))
    is_number[schema.starts[columns if schema.used is None else schema.used]] = True
    return is_number


class TamedRows(ExtendedRows):
    """Other rows, of which some have their inputs stopped at the ends of a domain."""

    def __init__(self, rows: Rows, domain: Domain, tamed: Array) -> None:
        super().__init__(rows, None, None)
        self._domain, self._is_tamed = domain, np.zeros(rows.shape[0], bool)
        self._is_tamed[tamed] = True

    def block(self, selection: Selection) -> Any:
        block, is_tamed = self._rows.block(selection), self._is_tamed[selection]
        ends = self._domain.low, self._domain.high
        if not self.is_sparse:
            return np.where(is_tamed[:, None], np.clip(block, *ends), block)
        stopped = np.clip(block.data, *(each[block.indices] for each in ends))
        is_tamed = is_tamed.repeat(np.diff(block.indptr))
        return with_entries(block, np.where(is_tamed, stopped, block.data))

    @property
    def table(self) -> Rows:
        return self._rows.table


class ConfinedRows(Rows):
    """Rows to predict for, with each input stopped at the limits of a domain."""

    def __init__(self, rows: Rows, schema: Schema, domain: Domain) -> None:
        self.given, self.schema, self.domain = rows, schema, domain
        self.shape, self.is_sparse, self.unseen = rows.shape, rows.is_sparse, rows.unseen
        # For each input that was ever stopped: its largest excess, and its largest share of rows.
        self._strays: dict[int, tuple[float, float]] = {}

    def block(self, selection: Selection) -> Any:
        block, (low, high) = self.given.block(selection), self.domain.limits
        if self.is_sparse:
            inputs = block.indices
            if not ((block.data < low[inputs]) | (block.data > high[inputs])).any():
                return block
            return with_entries(block, self._stopped(block.data, inputs, block.shape[0]))
        if not native.any_outside(block, low, high, 1):
            return block
        block = block.astype(np.float64)
        places = np.nonzero((block < low) | (block > high))
        block[places] = self._stopped(block[places], places[1], len(block))
        return block

    def _stopped(self, values: Array, inputs: Array, n_rows: int) -> Array:
        """An infinite value stays, so that it is refused."""
        domain, (low, high) = self.domain, self.domain.limits
        stopped = np.clip(values, low[inputs], high[inputs])
        moves = (stopped != values) & np.isfinite(values)
        for at in np.unique(inputs[moves]).tolist():
            strays = values[moves & (inputs == at)]
            beyond = np.maximum(domain.low[at] - strays, strays - domain.high[at])
            with np.errstate(over="ignore", divide="ignore"):
                excess = beyond / (domain.high[at] - domain.low[at])
            n_far = np.count_nonzero(excess > rules.Domain.ALARMING_COMMON_EXCESS)
            # Nothing says how far is far for a column that was constant, so only many rows alarm.
            found = excess.max() if domain.high[at] > domain.low[at] else 0, n_far / n_rows
            self._strays[at] = tuple(np.maximum(found, self._strays.get(at, (0, 0))))
        idle = domain.idle_values[inputs]
        return np.where(moves, np.where(np.isnan(idle), stopped, idle), values)

    def warn(self) -> None:
        """Of the inputs so far that no long tail explains: very far ones, or many far ones."""
        rule = rules.Domain
        names = {
            self.column_name(at): None
            for at, (excess, share) in sorted(self._strays.items())
            if excess > rule.ALARMING_EXCESS or share > rule.ALARMING_SHARE
        }
        if names and self.domain.alarms:
            listed = ", ".join(list(names)[:_NAMED_COLUMNS]) + ", ..." * (
                len(names) > _NAMED_COLUMNS
            )
            warnings.warn(
                f"Column {listed} has values far outside those of the training rows, where the "
                "predictions stop following it. Check its unit, and any code for a missing value.",
                stacklevel=5,
            )

    def cells(self, selection: Selection, columns: Array) -> Array:
        return self.given.cells(selection, columns)

    @property
    def table(self) -> Rows:
        return self.given.table

    def column_name(self, column: int) -> str:
        return self.given.column_name(column)
