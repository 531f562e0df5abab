"""Picks the fastest way of solving that is accurate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._limits import require_memory
from .._progress import Progress
from .base import Nested, Problem, Solution, System, Trust
from .path import Criterion, Path
from .reduced import Reduced, reduce, sum_rows
from .tall import TallCholesky, TallSvd
from .triangle import TallTriangle, WideTriangle
from .wide import WideCholesky, WideSvd

SOLVERS = ("auto", "cholesky", "svd")

_WHY_NOT = {
    "float32": "alpha is too small for float32 products, so the rows were read again in float64",
    "float64": "alpha is too small for an accurate Cholesky solve, so QR and SVD were used",
}
_INACCURATE = "alpha is too small for an accurate Cholesky solve; solver='svd' avoids this"
# Square float64 matrices alive at once: the scatter, its factor and a packed half of that; or R
# and the work space of BDCSVD.
_SQUARES = {"cholesky": 2.5, "svd": 11}
# The multiply-adds of QR and SVD that an automatic alpha may spend on going below Cholesky's reach.
_CHEAP_WORK = 2e10
# Float32 is seldom accurate enough for the dual form, and below this it saves too little to try.
_SMALL_DUAL_WORK = 2e9


@dataclass(frozen=True)
class Outcome:
    solution: Solution
    solver: str
    errors: dict[float, float]
    trace: float
    reduced: Reduced | None
    notes: tuple[str, ...] = ()

    @property
    def error(self) -> float:
        return self.errors[self.solution.alpha]

    @property
    def relative_alpha(self) -> float | None:
        """A hint for the search on a similar problem."""
        return self.solution.alpha / self.trace if self.trace > 0 and self.solution.alpha else None

    def prefixes(self, widths: Sequence[int]) -> list[Solution]:
        """The solutions on the first neurons of a nested problem."""
        assert self.solution.nested is not None
        return self.solution.nested.prefixes(widths)


def first_solver(solver: str, alphas: tuple[float, ...] | None) -> str:
    if solver != "auto":
        return solver
    return "svd" if alphas is not None and 0 in alphas else "cholesky"


def require_fit_memory(
    n_rows: int, width: int, n_outputs: int, solver: str, more: float = 0
) -> None:
    side = n_rows if width >= n_rows else width + n_outputs
    entries = _SQUARES[solver] * side**2 + 3 * (width + side) * n_outputs
    if solver == "svd" and width >= n_rows:
        entries += n_rows * width
    require_memory(
        8 * entries + more,
        f"Fitting {width:,} neurons and {n_outputs:,} outputs to {n_rows:,} rows by {solver}",
        "Use fewer neurons"
        + (", or a larger alpha with solver='auto'." if solver == "svd" else "."),
    )


def _is_cheap(problem: Problem) -> bool:
    shorter, longer = sorted((problem.data.n_to_fit, problem.features.width))
    return shorter**2 * (longer + 20 * shorter) <= _CHEAP_WORK


def _forms(problem: Problem, solver: str, alphas: tuple[float, ...] | None) -> list[str]:
    """Forms of the statistics to try, each slower and more accurate than the one before."""
    if first_solver(solver, alphas) == "svd":
        return ["qr"]
    work = problem.data.n_rows**2 * problem.features.width
    small_dual = problem.is_wide and work <= _SMALL_DUAL_WORK
    in_float32 = problem.features.dtype == "float32" and not small_dual
    forms = ["float32", "float64"] if in_float32 else ["float64"]
    qr_is_wanted = alphas is not None or _is_cheap(problem)
    return [*forms, "qr"] if solver == "auto" and qr_is_wanted else forms


def tall_system(reduced: Reduced, nested: bool = False, narrower: Nested | None = None) -> System:
    is_factor = reduced.statistics.form == "qr"
    return TallSvd(reduced) if is_factor else TallCholesky(reduced, nested, narrower)


def _if_usable(system: TallTriangle | WideTriangle) -> System | None:
    return system if system.is_usable else None


def _system(problem: Problem, form: str, may_skip_svd: bool) -> System:
    width = problem.features.width
    n_rows = problem.data.n_rows if problem.is_wide else max(problem.data.n_rows, width + 1)
    solver = "svd" if form == "qr" else "cholesky"
    # Without an intercept, the sums about zero are a second matrix beside the centred ones.
    uncentred = 0 if problem.fit_intercept or problem.is_wide else 8 * width**2
    require_fit_memory(n_rows, width, problem.data.targets.coding.n_outputs, solver, uncentred)
    if problem.is_wide:
        if may_skip_svd and (wide := _if_usable(WideTriangle(problem))):
            return wide
        return WideSvd(problem) if form == "qr" else WideCholesky(problem, form)
    known = problem.narrower.statistics if problem.narrower else None
    reduced = reduce(*sum_rows(problem, form, known), problem.fit_intercept, problem.threads)
    if may_skip_svd and (tall := _if_usable(TallTriangle(reduced))):
        return tall
    return tall_system(reduced, problem.nested, problem.narrower)


def best_of(
    system: System,
    criterion: Criterion,
    alphas: tuple[float, ...] | None,
    progress: Progress,
    hint: float | None = None,
    steep_fall: float = 0.1,
) -> tuple[Outcome | None, bool]:
    """The best solution of one system, and whether a more accurate form might do better."""
    path = Path(system, replace(criterion, robust=alphas is None), progress)
    if alphas is None:
        path.search(hint, steep_fall)
    else:
        path.try_each(alphas)
    if path.best is None:
        return None, True
    return Outcome(
        path.best, system.solver, path.errors, system.trace, system.reduced, system.notes
    ), path.limited


def _attempt(
    problem: Problem, form: str, solver: str, alphas: tuple[float, ...] | None, hint: float | None
) -> tuple[Outcome | None, bool]:
    reading, progress = 0.9 if alphas is not None and len(alphas) == 1 else 0.7, problem.progress
    may_skip_svd = solver == "auto" and alphas == (0,)
    system = _system(replace(problem, progress=progress.part(0, reading)), form, may_skip_svd)
    steep_fall = 0.01 if _is_cheap(problem) else 0.1
    return best_of(
        system, Criterion.of(problem), alphas, progress.part(reading, 1), hint, steep_fall
    )


def solve(
    problem: Problem, solver: str, alphas: tuple[float, ...] | None, hint: float | None = None
) -> Outcome:
    """The readout at the best of `alphas`, or at an automatic alpha if that is None."""
    forms = _forms(problem, solver, alphas)
    notes: tuple[str, ...] = ()
    for form in forms:
        outcome, limited = _attempt(problem, form, solver, alphas, hint)
        if not limited or form == forms[-1]:
            break
        outcome, notes = None, (_WHY_NOT[form],)
        problem = replace(problem, progress=problem.progress.part(0.9, 1))
    return checked(outcome, limited, notes)


def checked(outcome: Outcome | None, limited: bool, notes: tuple[str, ...] = ()) -> Outcome:
    """The result of the last form tried, with a note or an error if it fell short."""
    if outcome is None or (limited and outcome.solution.alpha == 0):
        raise ValueError(
            "solver='cholesky' cannot solve this problem at so small an alpha: H'H is singular or "
            "nearly so. Use solver='auto', or a larger alpha."
        )
    spoilt = (_INACCURATE,) if outcome.solution.trust == Trust.SPOILT else ()
    return replace(outcome, notes=(*notes, *outcome.notes, *spoilt))
