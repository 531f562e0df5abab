"""A stream once its features are built."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array
from .._augment import group_size
from .._data import TrainingSet
from .._features import Features
from .._inputs.rows import hash_rows
from .._model import Model
from .._progress import Progress
from .._readout.base import Trust
from .._readout.factor import Gram, solve_shifted
from .._readout.path import Criterion
from .._readout.reduced import HiddenBlock, Reduced, reduce, training_blocks
from .._readout.route import best_of, checked, first_solver, require_fit_memory, tall_system
from .._state import Saveable
from .._statistics import Statistics, check_hidden
from .._targets import Coding, class_numbers
from .._training import Evidence, make_model
from .labels import doubts_about_classes
from .reservoir import Reservoir, random_keys
from .settings import Settings
from .totals import FORMS, Totals

# Accuracy is checked each time the trace doubles, at an alpha smaller by this much, to see ahead.
_ALPHA_MARGIN = 4
_FEWEST_TRUSTED_ROWS = 39


Blocks = Callable[[], Iterable[HiddenBlock]]


@dataclass(frozen=True, eq=False)
class Engine(Saveable, kind="engine"):
    features: Features
    coding: Coding
    totals: Totals
    reservoir: Reservoir
    embedded: Array  # The numbers, in order of arrival, of rows that neurons may be made from.
    notes: tuple[str, ...] = ()
    n_arrived: int = 0
    checked_trace: float = 0.0

    def _is_consistent(self) -> bool:
        widths = {self.features.width, self.totals.n_hidden, self.reservoir.hidden.shape[2]}
        outputs = {len(self.totals.mean) - self.totals.n_hidden, self.reservoir.targets.shape[1]}
        return (
            len(widths) == 1 and outputs == {self.coding.n_outputs} and 0 <= self.n_arrived < 2**62
        )

    @classmethod
    def empty(cls, features: Features, coding: Coding, settings: Settings) -> "Engine":
        width, n_outputs = features.width, coding.n_outputs
        solver = first_solver(settings.solver, settings.alphas)
        # An update works on a copy, so that a failure leaves the original.
        require_fit_memory(width + 1, width, n_outputs, solver, 8 * (width + n_outputs) ** 2)
        may_escalate = settings.solver == "auto" and settings.alphas is not None
        form = "qr" if solver == "svd" else features.dtype if may_escalate else "float64"
        totals = Totals.of(Statistics(width, n_outputs, form))
        return cls(
            features,
            coding,
            totals,
            Reservoir.empty(group_size(settings.augment), width, n_outputs, features.dtype),
            np.empty(0, int),
        )

    def recoded(self, coding: Coding) -> "Engine":
        """With more classes, as if they had been known from the start."""
        if coding.n_outputs == self.coding.n_outputs:
            return self
        assert coding.classes is not None
        assert self.coding.classes is not None
        places = class_numbers(
            self.coding.classes.astype(coding.classes.dtype), coding.classes
        ).astype(int)
        if (np.diff(places) < 0).any():
            raise TypeError("y has labels of another type than before. Use one type throughout.")
        totals = self.totals.with_outputs(places, coding.n_outputs)
        reservoir = self.reservoir.with_outputs(places, coding.n_outputs)
        return replace(self, coding=coding, totals=totals, reservoir=reservoir)

    def blocks_of(self, data: TrainingSet, threads: int, progress: Progress) -> Blocks:
        return lambda: (
            block for _, block in training_blocks(self.features, data, threads, progress)
        )

    def plus(self, blocks: Blocks, settings: Settings, threads: int) -> "Engine":
        """Starts again in a more accurate form, if alpha turns out too small for this one."""
        engine = self._plus(blocks(), settings.forgetting, threads)
        totals = engine.totals
        if totals.form == "qr" or settings.solver != "auto" or settings.alphas is None:
            return engine
        if totals.trace <= 2 * self.checked_trace:
            return engine
        if _is_accurate(totals, min(settings.alphas) / _ALPHA_MARGIN, threads):
            return replace(engine, checked_trace=totals.trace)
        better = self.totals.in_form(FORMS[FORMS.index(totals.form) + 1], threads)
        return replace(self, totals=better).plus(blocks, settings, threads)

    def _plus(self, blocks: Iterable[HiddenBlock], forgetting: float, threads: int) -> "Engine":
        statistics = self.totals.statistics(writable=True)
        reservoir, n_arrived, group = self.reservoir, self.n_arrived, self.reservoir.group
        for hidden, targets, weights, _ in blocks:
            count = len(hidden) // group
            numbers, n_arrived = n_arrived + np.arange(count), n_arrived + count
            if forgetting < 1:
                decay = forgetting ** (numbers[-1] - numbers).repeat(group)
                weights = decay if weights is None else decay * weights
                statistics.decay(forgetting**count)
                reservoir = reservoir.decayed(forgetting**count)
            statistics.add(hidden, targets, weights, threads)
            may_be_embedded = numbers[0] <= self.embedded.max(initial=-1)
            arrivals = Reservoir(
                hidden=hidden.reshape(count, group, -1),
                targets=targets[::group],
                weights=np.ones(count) if weights is None else weights[::group],
                keys=numbers.astype(np.float64)
                if forgetting < 1
                else random_keys(numbers, hidden[::group]),
                embedded=np.isin(numbers, self.embedded)
                if may_be_embedded
                else np.zeros(count, bool),
            )
            reservoir = reservoir.merged(arrivals)
        of_hidden = statistics.matrix[: statistics.n_hidden]
        for sums in (of_hidden.diagonal(), of_hidden[:, statistics.n_hidden :], statistics.mean):
            check_hidden(sums)
        return replace(self, totals=Totals.of(statistics), reservoir=reservoir, n_arrived=n_arrived)

    def minus(self, blocks: Blocks, threads: int) -> "Engine":
        part, reservoir = self.totals.emptied().statistics(writable=True), self.reservoir
        for block in blocks():
            reservoir = reservoir.without(block, self.totals.n_rows - part.n_rows, threads)
            part.add(block.hidden, block.targets, block.weights, threads)
        check_removal(part.weight, self.totals.weight)
        return replace(self, totals=self.totals.less(Totals.of(part), threads), reservoir=reservoir)

    def merged(self, other: "Engine", threads: int) -> "Engine":
        totals = self.totals.merged(other.totals, threads)
        return replace(self, totals=totals, reservoir=self.reservoir.merged(other.reservoir))

    def built_from(self, X: Any, threads: int) -> "Engine":
        """For features built from a sample X, whose rows came in another order: finds the
        `embedded` ones in the reservoir."""
        if len(self.embedded) == 0:
            return self
        blocks = self.features.blocks(self.features.schema.read(X).take(self.embedded), threads)
        hashes = np.concatenate([hash_rows(hidden, threads) for _, hidden in blocks])
        found = np.isin(hash_rows(self.reservoir.hidden[:, 0], threads), hashes)
        return replace(
            self, reservoir=replace(self.reservoir, embedded=found), embedded=np.empty(0, int)
        )

    def reduced(
        self, totals: Totals, sample: Reservoir, fit_intercept: bool, threads: int
    ) -> Reduced:
        if totals.weight == 0:
            raise ValueError("The trainer has no rows with weight. Call update first.")
        return reduce(totals.statistics(writable=False), sample.sampled(), fit_intercept, threads)

    def solve(self, settings: Settings, n_rows: int, threads: int) -> Model:
        order = np.argsort(self.reservoir.embedded, kind="stable")
        sample = self.reservoir.take(order[self.reservoir.weights[order] > 0]).with_copies_merged()
        criterion = Criterion(sample.targets, sample.weights, self.coding.task)
        if len(sample.keys) == 0 and self.totals.weight and len(settings.alphas or "auto") > 1:
            raise ValueError(
                "Every sampled row has been removed, so alpha cannot be chosen. Add rows."
            )
        totals = self.totals
        while True:
            system = tall_system(self.reduced(totals, sample, settings.fit_intercept, threads))
            outcome, limited = best_of(system, criterion, settings.alphas, Progress())
            if outcome is not None or totals.form == "qr" or settings.solver != "auto":
                break
            totals = totals.in_form("qr", threads)
        trusted = slice(max(int((~sample.embedded).sum()), _FEWEST_TRUSTED_ROWS))
        every_row = len(self.reservoir.keys) == n_rows
        evidence = Evidence(
            self.coding, n_rows, sample.targets[trusted], sample.weights[trusted], every_row, False
        )
        return make_model(
            self.features,
            checked(outcome, limited),
            evidence,
            settings.options(threads),
            [*self.notes, *doubts_about_classes(self.coding, settings)],
        )


def check_removal(removed: float, present: float) -> None:
    if removed > present * (1 + 1e-9):
        raise ValueError(
            f"These rows weigh {removed:g}, but the trainer holds only {present:g}. "
            "Remove only rows that were added, with the weights that they had."
        )


def _is_accurate(totals: Totals, alpha: float, threads: int) -> bool:
    width = totals.n_hidden
    square = totals.matrix[:width, :width]
    gram = Gram(square, totals.form, totals.n_rows, square.diagonal(), dual=False)
    solved = solve_shifted(gram, alpha, np.empty((width, 0)), threads)
    return solved is not None and solved.trust == Trust.ACCURATE
