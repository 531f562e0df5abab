"""Solves a problem in the lowest precision that is accurate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._base.progress import SILENT, Progress
from .alpha import AlphaSearch, Criterion
from .equations import Equations
from .precision import Accuracy, Ladder, Policy
from .problem import Problem
from .solution import Solution

_INACCURATE = "alpha is too small for an accurate Cholesky solve; solver='svd' avoids this"


@dataclass(frozen=True)
class RidgePath:
    """The leave-one-out error at each alpha that was tried, and the best solution."""

    best: Solution
    errors: dict[float, float]
    precision: str
    trace: float  # Of the centred H'H.
    equations: Equations | None  # None in the dual form.
    notes: tuple[str, ...]

    @property
    def error(self) -> float:
        return self.errors[self.best.alpha]

    @property
    def relative_alpha(self) -> float | None:
        """A hint for the search on a similar problem."""
        return self.best.alpha / self.trace if self.trace > 0 and self.best.alpha else None

    def prefixes(self, widths: Sequence[int]) -> list[Solution]:
        """The solutions on the first neurons of a nested problem."""
        assert self.best.nested is not None
        return self.best.nested.prefixes(widths)


def solve(
    problem: Problem, policy: Policy, hint: float | None = None, progress: Progress = SILENT
) -> RidgePath:
    """The readout at the best of the policy's alphas. `hint` guesses that alpha over the trace."""
    ladder = problem.precisions(policy)
    notes: tuple[str, ...] = ()
    for precision in ladder.precisions:
        path, limited = _solve_in(precision, problem, policy, ladder, hint, progress)
        if precision == ladder.precisions[-1] or not ladder.moves_up(path is not None, limited):
            break
        path = None  # Frees its matrices before the next are made.
        notes, progress = (ladder.reason_to_leave(precision),), progress.part(0.9, 1)
    if path is None or (limited and path.best.alpha == 0):
        raise ValueError(
            "solver='cholesky' cannot solve this problem at so small an alpha: H'H is singular or "
            "nearly so. Use solver='auto', or a larger alpha."
        )
    inaccurate = (_INACCURATE,) if path.best.accuracy == Accuracy.POOR else ()
    return replace(path, notes=(*notes, *path.notes, *inaccurate))


def _solve_in(
    precision: str,
    problem: Problem,
    policy: Policy,
    ladder: Ladder,
    hint: float | None,
    progress: Progress,
) -> tuple[RidgePath | None, bool]:
    """Also whether an alpha that might be best could not be solved accurately."""
    reading = 0.7 if policy.selects_alpha else 0.9
    system = problem.system(precision, policy, progress.part(0, reading))
    criterion = Criterion.of(problem, robust=policy.alphas is None)
    search = AlphaSearch(system, criterion, progress.part(reading, 1))
    if policy.alphas is None:
        search.walk(hint, ladder.steep_fall(precision))
    else:
        search.try_each(policy.alphas)
    if search.best is None:
        return None, True
    found = search.best, search.errors, precision, system.trace, system.equations, system.notes
    return RidgePath(*found), search.limited
