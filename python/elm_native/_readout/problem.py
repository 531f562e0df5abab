"""A least-squares problem, whichever way its rows arrived."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._base.arrays import Array
from .._base.penalty import Penalty
from .._base.progress import Progress
from .._data.rows import Rows
from .._data.targets import Coding
from .._features import Features
from .equations import Equations
from .loss import SQUARED, Loss
from .memory import ProblemSize
from .precision import Ladder, Policy
from .solution import Solution

# The two ways in which independent rows judge. The reweighting loop has no leverages.
LEAVE_ONE_OUT, IN_FOLDS = "leave-one-out", "cross-validation"


class System(ABC):
    """The rows, reduced to a form that can be solved for any alpha."""

    notes: tuple[str, ...] = ()
    equations: Equations | None = None  # What a tall system was made from.
    trace: float  # Of the centred H'H: the scale of useful alphas.

    @abstractmethod
    def solve(self, alpha: float) -> Solution | None:
        """None where the factorisation breaks down."""


@dataclass(frozen=True)
class HeldOut:
    """The rows that judge, in the order of a solution's scores."""

    targets: Array  # (rows, outputs)
    weights: Array  # (rows,): how much each one counts in an error.
    is_every_row: bool
    kind: str = LEAVE_ONE_OUT  # How they are left out.
    units: Array | None = None  # (rows,): the group or the time of rows that are not independent.
    # (rows,): whether a row is of a class that was left out whole, along with it.
    is_unlearnt: Array | None = None
    # (classes,): each one's share of the weight of all rows, if the judges are weighted to match.
    class_shares: Array | None = None

    def stratified(self, class_weights: Array) -> "HeldOut":
        """Weighted so that each class counts as it does among all rows, however many judge."""
        shares = np.maximum(class_weights, 0) / class_weights.sum()
        labels = self.targets.argmax(axis=1)
        totals = np.bincount(labels, self.weights, len(shares))
        weights = self.weights / totals[labels] * shares[labels] * totals.sum()
        return replace(self, weights=weights, class_shares=shares)

    def take(self, rows: Array) -> "HeldOut":
        units, is_unlearnt = (
            None if each is None else each[rows] for each in (self.units, self.is_unlearnt)
        )
        some = HeldOut(self.targets[rows], self.weights[rows], False, self.kind, units, is_unlearnt)
        return some if self.class_shares is None else some.stratified(self.class_shares)

    @property
    def unjudged_share(self) -> float:
        """Of the weight of all rows: that of the classes which no judge has."""
        if self.class_shares is None:
            return 0.0
        return float(self.class_shares[~self.targets.any(axis=0)].sum())


class EarlierAlpha(NamedTuple):
    """The alpha that held-out rows chose when the features were built."""

    alpha: float
    # Rows that built the neurons favour a smaller alpha. Where such rows cannot be recognised,
    # they might be among the judges, so no smaller alpha is trusted.
    is_least: bool


class Problem(ABC):
    """What `solve` needs, and what a model reports of it."""

    features: Features
    fit_intercept: bool
    threads: int
    loss: Loss

    @property
    @abstractmethod
    def coding(self) -> Coding: ...

    @property
    @abstractmethod
    def size(self) -> ProblemSize: ...

    @cached_property
    @abstractmethod
    def held_out(self) -> HeldOut: ...

    @abstractmethod
    def held_out_hidden(self, count: int) -> Array:
        """(count, neurons): H of the first rows that are left out."""

    @abstractmethod
    def sampled_inputs(self) -> Rows:
        """A copy of some training rows, with every input or with the features' `kept_inputs`."""

    @property
    @abstractmethod
    def mean_weight(self) -> float:
        """Of all rows, so that it stays the same when copies are merged."""

    @property
    def earlier_alpha(self) -> EarlierAlpha | None:
        provenance = self.features.provenance
        if provenance is None or provenance.alpha is None or provenance.loss != self.loss.name:
            return None
        return EarlierAlpha(provenance.alpha * self.mean_weight, not provenance.knows_its_rows)

    @property
    def penalty(self) -> Penalty:
        return self.features.penalty(self.threads)

    @property
    def is_linear(self) -> bool:
        """Whether one linear solve gives the readout."""
        return self.loss is SQUARED and self.features.directions is None

    @abstractmethod
    def precisions(self, policy: Policy) -> Ladder: ...

    @abstractmethod
    def system(self, precision: str, policy: Policy, progress: Progress) -> System: ...
