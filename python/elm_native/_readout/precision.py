"""The one precision policy: where a fit starts, what counts as accurate, and when to move up."""

import enum
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from .._base.kernels import native
from .._base.penalty import Penalty
from .memory import ProblemSize

SOLVERS = ("auto", "cholesky", "svd")
# How H'H is formed, each slower and more accurate than the one before. QR never forms it.
PRECISIONS = ("int16", "float32", "float64", "qr")

# The largest estimated relative error of a solution that counts as accurate, and that counts as
# usable, by precision and by whether it is the dual. A dual's error reaches predictions undamped.
_TOLERANCES = {
    ("float64", False): (1e-7, 1e-7),
    ("float64", True): (1e-7, 1e-7),
    ("float32", False): (1e-2, 1e-1),
    ("float32", True): (1e-4, 1e-3),
    ("int16", False): (1e-2, 1e-1),
}
# The multiply-adds of QR and SVD that an automatic alpha may spend on going below Cholesky's reach.
_CHEAP_WORK = 2e10
# Below so many multiply-adds, a lower precision saves too little to risk a second try.
_SMALL_DUAL_WORK, _SMALL_INTEGER_WORK = 2e7, 1e9
# In narrower layers the products and the factor take too little of the time to be worth it.
_NARROWEST_INTEGER_WIDTH, _NARROWEST_FLOAT32_FACTOR = 200, 300
# A float32 factor serves while its estimated relative error is this small. Refinement then brings
# that of the solution down to the second figure.
LARGEST_FACTOR_ERROR, REFINED_ERROR = 0.2, 1e-6
# Tuned penalties have a floor, as a share of a neuron's sum of squares. The first lets a float32
# factor serve, and the second a float64 one. If a floor costs more than the third number's share
# of the squared error, tuning moves up.
_FLOAT32_FLOOR, _FLOAT64_FLOOR, LARGEST_FLOOR_COST = 1e-6, 1e-12, 0.1
# A stream checks its accuracy each time the trace of H'H doubles. It checks at an alpha that is
# smaller by the margin, so that the sums stay accurate until the next check.
_STREAM_GROWTH, _STREAM_MARGIN = 2, 4

_REASONS = {
    "int16": "16-bit products were not accurate enough, so the rows were read again in float32",
    "float32": "alpha is too small for float32 products, so the rows were read again in float64",
    "float64": "alpha is too small for an accurate Cholesky solve, so QR and SVD were used",
}


class Accuracy(enum.IntEnum):
    """How much rounding in H'H may have changed a solution."""

    POOR = 0
    USABLE = 1  # The change is far below the data's noise, which suffices for an automatic alpha.
    ACCURATE = 2

    @classmethod
    def of(cls, error: float, precision: str, dual: bool) -> "Accuracy":
        return cls(sum(error <= tolerance for tolerance in _TOLERANCES[precision, dual]))


def highest(*precisions: str) -> str:
    return max(precisions, key=PRECISIONS.index)


def factors_in_float32(precision: str, size: int, nested: bool) -> bool:
    """Whether to try a float32 factor first. A nested problem never does, because its narrower
    solves are not refined."""
    return precision != "float64" and size >= _NARROWEST_FLOAT32_FACTOR and not nested


def rounding_bound(precision: str, width: int) -> float:
    """How far rounding can move an eigenvalue of H'H, over the largest entry of its diagonal."""
    return width * (1e-7 if precision == "float32" else 1e-15)


def survives_removal(precision: str, hidden: float, targets: float) -> bool:
    """Whether sums stay accurate after the removal of rows whose entries of H and of T are `hidden`
    and `targets` times the size of the remaining rows."""
    epsilon, tolerance = (6e-8, 1e-3) if precision == "float32" else (1e-16, 1e-6)
    return epsilon * max(hidden, 1) * max(hidden, targets) <= tolerance


def solver_of(precision: str) -> str:
    return "svd" if precision == "qr" else "cholesky"


def _lowest_precision(dtype: str, size: ProblemSize, n_rows: int) -> str:
    if size.dual:
        return dtype if size.n_rows**2 * size.width > _SMALL_DUAL_WORK else "float64"
    is_large = (
        size.width >= _NARROWEST_INTEGER_WIDTH and n_rows * size.width**2 > _SMALL_INTEGER_WORK
    )
    return "int16" if dtype == "float32" and is_large and native.integer_instruction else dtype


class Rung(NamedTuple):
    precision: str
    floor: float = 0.0  # The least tuned penalty, as a share of a neuron's sum of squares.


@dataclass(frozen=True)
class Ladder:
    """The precisions that a problem may be solved in, lowest first."""

    rungs: tuple[Rung, ...]
    # Sums that are converted, and not made again from the rows, keep their rounding errors.
    rereads_rows: bool = True
    qr_is_cheap: bool = False

    def steep_fall(self, precision: str) -> float:
        """If the last accurate decade of alpha lowered the error by this share, it is worth moving
        up to try a smaller alpha."""
        return 0.01 if self.qr_is_cheap or precision == "int16" else 0.1

    def moves_up(self, solved: bool, limited: bool) -> bool:
        """`limited` says that an alpha which might be best could not be solved accurately."""
        return not solved or (limited and self.rereads_rows)

    def notes_on_leaving(self, rung: Rung) -> tuple[str, ...]:
        """Why the fit left this rung. Tuning gives no note, as the user has nothing to act on."""
        return () if rung.floor else (_REASONS[rung.precision if self.rereads_rows else "float64"],)


def ladder_for_tuning(asked_dtype: str | None, size: ProblemSize) -> Ladder:
    """The ladder for tuning penalties. It starts with integer products where those pay, unless the
    user asked for float64."""
    first = _lowest_precision(asked_dtype or "float32", size, size.n_rows)
    first = first if first == "int16" else "float64"
    return Ladder((Rung(first, _FLOAT32_FLOOR), Rung("float64", _FLOAT64_FLOOR)))


@dataclass(frozen=True)
class Policy:
    """What the user asked for. `alphas` is None for an automatic alpha."""

    solver: str = "auto"
    alphas: tuple[float, ...] | None = None

    @property
    def selects_alpha(self) -> bool:
        return self.alphas is None or len(self.alphas) > 1

    @cached_property
    def fixed_alpha(self) -> float | None:
        """The alpha, if there is just one and it is above zero."""
        return None if self.alphas is None or self.selects_alpha else self.alphas[0] or None

    @property
    def has_zero_alpha(self) -> bool:
        return self.alphas is not None and 0 in self.alphas

    @property
    def first_solver(self) -> str:
        if self.solver != "auto":
            return self.solver
        return "svd" if self.has_zero_alpha else "cholesky"

    @property
    def may_skip_svd(self) -> bool:
        return self.solver == "auto" and self.alphas == (0,)

    def layer_dtype(self, asked: str | None) -> str | None:
        """The dtype of H. It is float64 for a zero alpha, since the pseudoinverse would magnify the
        rounding errors of float32."""
        return "float64" if self.has_zero_alpha else asked

    def for_rows(self, dtype: str, size: ProblemSize, n_to_fit: int, penalty: Penalty) -> Ladder:
        """The ladder for rows that can be read again. They may be a sample of `n_to_fit` rows."""
        shorter, longer = sorted((n_to_fit, size.width))
        qr_is_cheap = shorter**2 * (longer + 20 * shorter) <= _CHEAP_WORK
        first = "qr" if self.first_solver == "svd" else _lowest_precision(dtype, size, n_to_fit)
        # A kernel matrix may be singular, and then no alpha is large enough for Cholesky.
        may_need_qr = self.alphas is not None or penalty.corner is not None
        wants_qr = self.solver == "auto" and (may_need_qr or qr_is_cheap)
        last = "qr" if wants_qr else highest(first, "float64")
        steps = PRECISIONS[PRECISIONS.index(first) : PRECISIONS.index(last) + 1]
        return Ladder(tuple(map(Rung, steps)), qr_is_cheap=qr_is_cheap)

    def for_statistics(self, precision: str) -> Ladder:
        """The ladder for sums whose rows are gone. QR still answers where Cholesky breaks down."""
        may_convert = self.solver == "auto" and precision != "qr"
        steps = (precision, "qr") if may_convert else (precision,)
        return Ladder(tuple(map(Rung, steps)), rereads_rows=False)

    @property
    def _checks_stream(self) -> bool:
        return self.solver == "auto" and self.alphas is not None

    def stream_precision(self, dtype: str) -> str:
        """The precision that a stream starts in. With an automatic alpha it is float64, since the
        stream could not tell in time that float32 is too coarse.

        It never uses integers: their rounding depends on the batch, so `remove` would not undo it.
        """
        if self.first_solver == "svd":
            return "qr"
        return dtype if self._checks_stream else "float64"

    def stream_check(
        self, precision: str, trace: float, checked: float
    ) -> tuple[float, str] | None:
        """The alpha at which the sums must be accurate, and the precision to move to if they are
        not. None if no check is due.

        `checked` is the trace of H'H at the last check.
        """
        if precision == "qr" or not self._checks_stream or trace <= _STREAM_GROWTH * checked:
            return None
        return min(self.alphas or ()) / _STREAM_MARGIN, PRECISIONS[PRECISIONS.index(precision) + 1]

    def for_part(self, n_parts: int) -> "Policy":
        """The policy for one of `n_parts` sums that will be merged. Alpha is divided among them, so
        that each is as well conditioned as the whole."""
        return replace(self, alphas=self.alphas and tuple(each / n_parts for each in self.alphas))
