"""The arguments of a fit, read and checked."""

from dataclasses import dataclass, replace
from typing import Any

from .._base import rules
from .._base.arrays import Array
from .._data.frames import row_for_row
from .._data.groups import read_groups
from .._data.rows import Rows
from .._data.schema import Schema
from .._data.targets import Targets, read_targets
from .._data.training_set import TrainingSet
from .._data.weights import class_totals, misspelt_labels, read_weights, weigh_classes
from .._data.wild_targets import TargetLimits, without_wild_targets
from .._readout.memory import ProblemSize, require_fit_memory
from .build import expected_size, read_rows
from .options import Options
from .time_order import (
    notes_on_dates,
    targets_are_alike,
    times_by_counter,
    times_by_dates,
    times_by_position,
)


@dataclass(frozen=True)
class Training:
    schema: Schema
    data: TrainingSet
    options: Options  # With class weights as numbers.
    notes: tuple[str, ...]
    # Under `ordered="auto"`, where no column settles it: whether the residuals of a first fit are
    # to decide on time order.
    order_is_open: bool = False
    has_alike_targets: bool = False  # Whether neighbouring rows make time order likely.
    limits: TargetLimits | None = None  # Beyond these, the rows of `data` have lost their weight.

    @classmethod
    def of(
        cls, schema: Schema, data: TrainingSet, options: Options, notes: list[str]
    ) -> "Training":
        """Without the rows whose targets are wild, and with the rows' order in time, as far as the
        options and the columns give it."""
        limits = None
        if options.is_automatic and data.targets.coding.task == "regression":
            limits, data = without_wild_targets(data)
        training = cls(schema, data, options, tuple(notes), limits=limits)
        if options.ordered is True:
            if (times := times_by_dates(data)) is not None:
                return training.in_time_order(times)
            return replace(training, notes=(*notes, *notes_on_dates(data))).in_time_order()
        is_small = data.n_weighted < rules.TimeOrder.FEWEST_ROWS
        if options.ordered is False or data.groups is not None or is_small:
            return training
        if (times := times_by_dates(data)) is not None:
            return training.in_time_order(times)
        are_alike = targets_are_alike(data)
        if are_alike and (times := times_by_counter(data)) is not None:
            return training.in_time_order(times)
        # A look at the residuals is cheap beside the automatic layer, but not beside every other.
        is_open = are_alike or options.hidden is None
        return replace(training, order_is_open=is_open, has_alike_targets=are_alike)

    def in_time_order(self, times: Array | None = None) -> "Training":
        """Without (rows,) `times`, the last rows are the latest."""
        data = replace(self.data, times=times_by_position(self.data) if times is None else times)
        return replace(self, data=data, order_is_open=False)


def training_set(
    rows: Rows, targets: Targets, weights: Array | None, options: Options
) -> TrainingSet:
    weights = weigh_classes(options.listed_weights, targets, weights)
    return TrainingSet(rows, targets, weights, options.augment)


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    options: Options,
    first_width: int | None = None,
) -> Training:
    """Also refuses, before any long work, a fit that cannot have the memory it needs."""
    X, y, sample_weight, groups = row_for_row(X, y, sample_weight, groups)
    notes: list[str] = []
    schema, rows = read_rows(X, y, options, notes)
    targets = read_targets(y, options.task, rows.shape[0])
    weights = read_weights(sample_weight, rows.shape[0])
    options = options.balancing(targets.coding, lambda: class_totals(targets, weights))
    if complaint := misspelt_labels(options.listed_weights, targets.coding):
        raise ValueError(f"{complaint}.")
    data = training_set(rows, targets, weights, options)
    data = replace(data, groups=read_groups(groups, data.n_rows))
    if data.weights is not None and not data.weights.any():
        raise ValueError("class_weight leaves every row with zero weight.")
    layer = expected_size(options, schema.n_inputs)
    size, solver = ProblemSize.of(data, first_width or layer.width), options.policy.first_solver
    require_fit_memory(size, solver, n_weights=layer.n_weights)
    return Training.of(schema, data, options, notes)
