"""Neurons for categories and blanks that appear late, and for columns that were constant at first.

Such a neuron is zero in every earlier row, so the sums of those rows stay exact.
"""

import itertools
import zlib
from dataclasses import dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import Array, block_rows, spans
from .._data.columns import MISSING, UNSEEN, Category, Text
from .._data.frame_rows import FrameRows
from .._data.rows import Rows
from .._data.scaling import FILL, SHIFT, Scaling, linear_table
from .._features import (
    BoxNeurons,
    DirectLinks,
    Features,
    InSequence,
    Neurons,
    Penalised,
    RampNeurons,
    SideBySide,
)

MOST_LATE_NEURONS = 512
# Beside late neurons, the first ones get a dense copy of their inputs, so those must be few.
_MOST_INPUTS = 4096
_FEWEST_NEW_BOXES = 4
# A column that starts to vary gets hinges at these distances on both sides of its constant, in
# units of its first typical departure. With many constant columns, each gets only the first knot.
_KNOTS, _FEW_COLUMNS = np.array([0, 0.5, 1, 2]), 16
# Rounding may move a constant a little. The knots are set off by this much, so that it passes none.
_KNOT_MARGIN = 1e-6
# A value within this many units in the last place of the constant is that constant.
_ROUNDING_ULPS = 8
# A blank in a column of numbers is filled with this, and its box holds all above half of it.
_BLANK = 2.0**100
_MOST_SEEN_ONCE = 10_000


@dataclass
class _GrowingLayer:
    """The neurons that were built first, and the late ones as rows of a table."""

    first: Neurons
    # The penalty of each kind of late neuron is alpha times its factor.
    box_factor: float
    hinge_factor: float
    boxes: Array  # (neurons, 2): the input, and the number of the category or `_BLANK`.
    hinges: Array  # (neurons, 3): the input, the knot and the slope.

    @classmethod
    def of(cls, features: Features, box_factor: float, hinge_factor: float) -> "_GrowingLayer":
        """The factors serve a kind of late neuron that the features do not have yet."""
        neurons = features.neurons
        layer = cls(neurons, box_factor, hinge_factor, np.empty((0, 2)), np.empty((0, 3)))
        if features.schema.late is None:
            return layer
        assert isinstance(neurons, SideBySide)
        for part in neurons.parts:
            match part:
                case InSequence(stages=(_, first)):
                    layer.first = first
                case Penalised(neurons=BoxNeurons() as boxes, factor=layer_factor):
                    numbers = np.where(np.isinf(boxes.highs), _BLANK, boxes.lows + 0.5)
                    layer.boxes = np.hstack([boxes.columns, numbers])
                    layer.box_factor = layer_factor
                case Penalised(neurons=RampNeurons() as ramps, factor=layer_factor):
                    layer.hinges = np.column_stack([ramps.columns, ramps.knots, ramps.slopes])
                    layer.hinge_factor = layer_factor
        return layer

    @property
    def n_free(self) -> int:
        return MOST_LATE_NEURONS - len(self.boxes) - len(self.hinges)

    def neurons(self, n_inputs: int) -> Neurons:
        late: list[Neurons] = []
        if len(self.boxes):
            inputs, numbers = self.boxes[:, :1].astype(np.int64), self.boxes[:, 1:]
            lows = np.where(numbers == _BLANK, _BLANK / 2, numbers - 0.5)
            highs = np.where(numbers == _BLANK, np.inf, numbers + 0.5)
            boxes = BoxNeurons(n_inputs, inputs, lows, highs)
            late.append(Penalised(boxes, self.box_factor))
        if len(self.hinges):
            inputs, knots, slopes = self.hinges.T.copy()
            caps = np.full(len(knots), np.inf)
            hinges = RampNeurons(n_inputs, inputs.astype(np.int64), knots, slopes, caps)
            late.append(Penalised(hinges, self.hinge_factor))
        first = InSequence((DirectLinks(n_inputs, np.arange(self.first.shape[0])), self.first))
        return SideBySide((first, *late))


def can_grow(features: Features) -> bool:
    return features.schema.used is None and features.schema.n_inputs <= _MOST_INPUTS


def is_full(features: Features) -> bool:
    return _GrowingLayer.of(features, 1, 1).n_free < 2 * len(_KNOTS)


def _departures(features: Features, rows: Rows) -> dict[int, tuple[float, float]]:
    """For each constant column that varies here: the constant, and a typical distance from it."""
    columns, departures = features.ignored_columns, dict[int, tuple[float, float]]()
    constants = features.scaling.table[SHIFT, features.schema.starts[columns]]
    for span in spans(rows.shape[0] if len(columns) else 0, block_rows(rows.shape[1])):
        gaps = np.abs(rows.cells(span, columns) - constants)
        if not gaps.any():
            continue
        rounding = np.maximum(_ROUNDING_ULPS * np.spacing(abs(constants)), 1e-300)
        departs = np.isfinite(gaps) & (gaps > rounding)
        for at in np.flatnonzero(departs.any(axis=0)).tolist():
            typical = float(np.median(gaps[departs[:, at], at]))
            departures.setdefault(int(columns[at]), (constants[at], typical))
    return departures


def _prior_rows(features: Features, column: int) -> float:
    """The noise over the variance of the known categories' effects, which is how many rows a new
    category needs before half of its own mean is believed."""
    rule, kind = rules.Stream, features.schema.of_kind(Category)[column]
    means = kind.table[:MISSING, kind.table.shape[1] - kind.n_means :]
    if features.provenance is None or means.size == 0:
        return rule.LEAST_LATE_PRIOR
    of_effects = max(float(np.square(means).sum(axis=1).mean()), 1e-9)
    prior = features.provenance.unexplained / of_effects
    return min(max(prior, rule.LEAST_LATE_PRIOR), rule.MOST_LATE_PRIOR)


def late_labels(
    features: Features, rows: Rows, seen_once: Array | None
) -> tuple[dict[int, list[str]], Array | None]:
    """For each column, the unknown categories that are due a neuron; and the hashes of those that
    have come only once.

    The automatic layer waits for a category's second row, since one that never comes again may
    be a name or an address, which a model must not store.
    """
    if all(each.encoding is None for each in features.schema.of_kind(Category).values()):
        return {column: list(counts) for column, counts in rows.unseen.items() if counts}, seen_once
    earlier, due = np.empty(0, np.uint32) if seen_once is None else seen_once, {}
    for column, counts in rows.unseen.items():
        if isinstance(features.schema.kinds[column], Text):
            continue  # A new text is known by its words.
        texts = (f"{column} {label}".encode(errors="surrogatepass") for label in counts)
        hashes = np.fromiter(map(zlib.crc32, texts), np.uint32, len(counts))
        recurs = np.isin(hashes, earlier) | (np.array([*counts.values()]) > 1)
        if recurs.any():
            due[column] = list(itertools.compress(counts, recurs))
        if not recurs.all():
            seen_once = earlier = np.append(earlier, hashes[~recurs])[-_MOST_SEEN_ONCE:]
    return due, seen_once


def late_blanks(features: Features, rows: Rows) -> list[int]:
    """The columns that are blank here, and that never were when an automatic layer was built."""
    schema, domain = features.schema, features.domain
    if domain is None or not features.scaling.imputes or not can_grow(features):
        return []
    found = np.zeros(schema.n_inputs, bool)
    for span in spans(rows.shape[0], block_rows(rows.shape[1])):
        block = rows.block(span)
        if rows.is_sparse:
            found[block.indices[np.isnan(block.data)]] = True
        else:
            found |= np.isnan(block).any(axis=0)
    columns = set(schema.owners[found].tolist())
    if isinstance(table := rows.table, FrameRows):
        columns |= {at for at in schema.of_kind(Category) if MISSING in table.columns[at]}
    return sorted(at for at in columns if domain.lacking_shares[0, at] == 0)


def grown(
    features: Features,
    rows: Rows,
    new_labels: dict[int, list[str]],
    blanks: list[int],
    alpha: float,
) -> tuple[Features, Array] | None:
    """Features with neurons for what is new in these rows, and the (neurons,) places of the present
    neurons among them. None if nothing is new, or if no more neurons may be added."""
    if not can_grow(features):
        return None
    departures = _departures(features, rows)
    if not (new_labels or blanks or departures):
        return None
    # A hinge is penalised by no more than the weight of one row.
    one_row, schema = 1 / max(alpha, 1), features.schema
    prior = min((_prior_rows(features, column) for column in new_labels), default=1)
    layer = _GrowingLayer.of(features, prior * one_row, one_row)
    n_boxes, n_hinges, n_first = len(layer.boxes), len(layer.hinges), layer.first.shape[0]
    # Each late input is a column, and whether it only serves to show that column's blanks.
    columns = [] if schema.late is None else schema.late.tolist()
    late = list(zip(columns, features.scaling.table[FILL, n_first:] == _BLANK, strict=True))
    tables, ranges, categories = [features.scaling.table], [], schema.of_kind(Category)

    def input_for(column: int, shift: float, factor: float, fill: float) -> int:
        if (key := (column, fill == _BLANK)) not in late:
            late.append(key)
            tables.append(linear_table(np.array([shift]), factor))
            tables[-1][FILL] = fill if features.scaling.imputes else np.nan
            is_hinged = fill != _BLANK and column not in categories
            ranges.append((shift, shift) if is_hinged else (-np.inf, np.inf))
        return int(n_first + late.index(key))

    blanks = blanks[: layer.n_free]
    for column in blanks:
        number = MISSING if column in categories else _BLANK
        at = input_for(column, 0, 1, UNSEEN if number == MISSING else _BLANK)
        layer.boxes = np.vstack([layer.boxes, (at, number)])
    knots = _KNOTS if len(features.ignored_columns) <= _FEW_COLUMNS else _KNOTS[:1]
    for column, (constant, typical) in departures.items():
        if layer.n_free >= 2 * len(knots):
            at = input_for(column, constant, 1 / typical, constant)
            hinges = [
                (at, side * (knot + _KNOT_MARGIN), side) for knot in knots for side in (1, -1)
            ]
            layer.hinges = np.vstack([layer.hinges, hinges])
    for column, labels in new_labels.items():
        n_known, key = len(categories[column].labels), (column, False)
        own_boxes = layer.boxes[layer.boxes[:, 0] == n_first + [*late, key].index(key), 1]
        n_spare = int(np.count_nonzero(own_boxes >= n_known))
        if len(labels) > n_spare and layer.n_free:
            # Spare boxes are added too, since each widening restarts the online readout.
            count = min(max(len(labels) - n_spare, len(own_boxes), _FEWEST_NEW_BOXES), layer.n_free)
            at = input_for(column, 0, 1, UNSEEN)
            boxes = [(at, n_known + n_spare + step) for step in range(count)]
            layer.boxes, n_spare = np.vstack([layer.boxes, boxes]), n_spare + count
        if n_spare:
            schema = schema.with_kinds({column: categories[column].including(labels[:n_spare])})
    places = np.arange(features.width)
    if (len(layer.boxes), len(layer.hinges)) == (n_boxes, n_hinges):
        return None if schema is features.schema else (replace(features, schema=schema), places)
    places[features.width - n_hinges :] += len(layer.boxes) - n_boxes
    schema = replace(schema, late=np.array([column for column, _ in late]))
    scaling = Scaling(features.scaling.method, np.hstack(tables))
    neurons = layer.neurons(schema.n_inputs)
    low, high = np.reshape(ranges, (-1, 2)).T
    domain = features.domain and features.domain.extended(low, high, blanks)
    return replace(features, schema=schema, scaling=scaling, neurons=neurons, domain=domain), places


def notes_on_ignored(features: Features, *, grows: bool) -> list[str]:
    """Notes for the report on categories and columns that the features cannot learn."""
    if grows and can_grow(features):
        full = f"there is no room for more than {MOST_LATE_NEURONS} late categories and columns"
        return [full] * is_full(features)
    names, columns = features.schema.names, features.ignored_columns.tolist()
    listed = ", ".join(repr(names[at]) if names else str(at) for at in columns[:5])
    others = " and others" * (len(columns) > 5)
    note = f"ignored, as constant in the rows that the features were built from: column {listed}"
    return [note + others] * bool(columns)
