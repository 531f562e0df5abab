"""A least-squares problem, whichever way its rows arrived."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

from .._base.arrays import Array
from .._base.penalty import Penalty
from .._base.progress import Progress
from .._data.targets import Coding
from .._features import Features
from .equations import Equations
from .memory import ProblemSize
from .precision import Ladder, Policy
from .solution import Solution

LEAVE_ONE_OUT = "leave-one-out"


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
    """The rows that are left out, in the order of a solution's residuals."""

    targets: Array  # (rows, outputs)
    weights: Array  # (rows,)
    n_unseen: int  # No neuron was built from the first so many.
    is_every_row: bool
    kind: str = LEAVE_ONE_OUT  # How they are left out.
    units: Array | None = None  # (rows,): the group or the time of rows that are not independent.
    # (rows,): whether a row is of a class that was left out whole, along with it.
    is_unlearnt: Array | None = None


class Problem(ABC):
    """What `solve` needs, and what a model reports of it."""

    features: Features
    fit_intercept: bool
    threads: int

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
    def held_out_hidden(self, places: Array) -> Array:
        """(places, neurons): H of some of the rows that are left out."""

    @property
    def penalty(self) -> Penalty:
        return self.features.penalty(self.threads)

    @abstractmethod
    def precisions(self, policy: Policy) -> Ladder: ...

    @abstractmethod
    def system(self, precision: str, policy: Policy, progress: Progress) -> System: ...
