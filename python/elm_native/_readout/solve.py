"""The one way to a readout. `solve` owns the precision, alpha and the penalty of each part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from .._base.progress import SILENT, Progress
from .alpha import AlphaSearch, Criterion
from .equations import Equations
from .local import LocalFit
from .passes import Residuals
from .precision import Accuracy, Ladder, Policy, Rung, ladder_for_tuning
from .problem import Problem, System
from .reweighted_tuning import ReweightedTuner
from .solution import Solution
from .sources import RowsProblem
from .tuning import PenaltyTuner

_INACCURATE = "alpha is too small for an accurate Cholesky solve; solver='svd' avoids this"


@dataclass(frozen=True)
class RidgePath:
    """The held-out error at each alpha that was tried, and the best solution."""

    problem: Problem  # As it was solved, so with the penalties that were chosen.
    best: Solution
    errors: dict[float, float]  # Empty if there was only one alpha.
    precision: str
    trace: float  # Of the centred H'H.
    equations: Equations | None  # None in the dual form.
    notes: tuple[str, ...]
    n_penalties: float = 0.0  # The effective number of penalties that the held-out rows chose.
    residuals: Residuals | None = None  # Of every row, if the solve made passes over them.
    local: LocalFit | None = None  # Added to the readout. The best solution's scores include it.

    @property
    def relative_alpha(self) -> float | None:
        """A hint for the search on a similar problem."""
        return self.best.alpha / self.trace if self.trace > 0 and self.best.alpha else None

    def prefixes(self, widths: Sequence[int]) -> list[Solution]:
        """The solutions on the first neurons of a nested problem."""
        assert self.best.nested is not None
        return self.best.nested.prefixes(widths)


# Solves on one rung of a ladder. It gives the path, if there is one, and whether a better solution
# might lie beyond the reach of that precision.
_Attempt = Callable[[Rung, Progress], tuple[RidgePath | None, bool]]


def solve(
    problem: Problem, policy: Policy, hint: float | None = None, progress: Progress = SILENT
) -> RidgePath:
    """The readout at the best of the policy's alphas, in the lowest precision that is accurate.

    `hint` guesses that alpha over the trace of H'H. If the penalties of the layer's parts are
    open, they are tuned first.
    """
    if not (isinstance(problem, RowsProblem) and problem.open_penalties):
        ladder = problem.precisions(policy)
        return _climb(ladder, partial(_search_alpha, problem, policy, ladder, hint), progress)
    tuner = PenaltyTuner(problem) if problem.is_linear else ReweightedTuner(problem)
    augment = problem.data.augment
    ladder = ladder_for_tuning(problem.open_penalties.asked_dtype, tuner.size)
    # Tuning ends with a Cholesky solve at an alpha of its own, on the rows without altered copies.
    is_final = policy.alphas is None and policy.solver != "svd" and augment is None
    tuned = _climb(ladder, partial(_tune, tuner, ladder), progress.part(0, 1 if is_final else 0.5))
    if is_final:
        return tuned
    if policy.alphas is None and augment is None:
        policy = replace(policy, alphas=(tuned.best.alpha,))
    settled = replace(problem, features=tuned.problem.features, open_penalties=None)
    path = solve(settled, policy, tuned.relative_alpha, progress.part(0.5, 1))
    return replace(path, n_penalties=tuned.n_penalties)


def _climb(ladder: Ladder, attempt: _Attempt, progress: Progress) -> RidgePath:
    notes: tuple[str, ...] = ()
    for rung in ladder.rungs:
        path, limited = attempt(rung, progress)
        if rung == ladder.rungs[-1] or not ladder.moves_up(path is not None, limited):
            break
        path = None  # Frees its matrices before the next are made.
        notes, progress = ladder.notes_on_leaving(rung), progress.part(0.9, 1)
    if path is None or (limited and path.best.alpha == 0):
        raise ValueError(
            "solver='cholesky' cannot solve this problem at so small an alpha: H'H is singular or "
            "nearly so. Use solver='auto', or a larger alpha."
        )
    # An alpha that the user did not choose needs no advice.
    is_inaccurate = path.best.accuracy == Accuracy.POOR and not rung.floor
    return replace(path, notes=(*notes, *path.notes, *[_INACCURATE] * is_inaccurate))


def _search_alpha(
    problem: Problem,
    policy: Policy,
    ladder: Ladder,
    hint: float | None,
    rung: Rung,
    progress: Progress,
) -> tuple[RidgePath | None, bool]:
    reading = 0.7 if policy.selects_alpha else 0.9
    system = problem.system(rung.precision, policy, progress.part(0, reading))
    criterion = Criterion.of(problem, robust=policy.alphas is None)
    search = AlphaSearch(system, criterion, progress.part(reading, 1))
    if policy.alphas is None:
        search.choose(hint, problem.earlier_alpha, ladder.steep_fall(rung.precision))
    else:
        search.try_each(policy.alphas)
    if search.best is not None and search.best.sums is not None:
        search.best.coefficients()  # The loop ends on all rows only for the alpha that is best.
    return _path(problem, system, search, rung), search.limited


def _tune(
    tuner: PenaltyTuner, ladder: Ladder, rung: Rung, progress: Progress
) -> tuple[RidgePath | None, bool]:
    tuned = tuner.tune(rung, progress, is_last=rung == ladder.rungs[-1])
    if tuned is None:
        return None, True
    search = AlphaSearch(tuned.system, Criterion.of(tuned.problem), SILENT)
    search.try_each((tuned.alpha,))
    if (path := _path(tuned.problem, tuned.system, search, rung)) is None:
        return None, True
    return replace(
        path, n_penalties=tuned.n_penalties, residuals=tuned.residuals
    ), path.best.accuracy < Accuracy.USABLE


def _path(problem: Problem, system: System, search: AlphaSearch, rung: Rung) -> RidgePath | None:
    if search.best is None:
        return None
    of_system = system.trace, system.equations, system.notes
    return RidgePath(problem, search.best, search.errors, rung.precision, *of_system)
