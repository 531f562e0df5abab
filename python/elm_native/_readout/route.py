"""Picks the fastest way of solving that is accurate."""

from dataclasses import dataclass

from .base import Problem, Solution, System
from .tall import TallCholesky, TallSvd, gather_statistics
from .wide import WideCholesky, WideSvd

SOLVERS = ("auto", "cholesky", "svd")

_WHY_NOT = {
    "float32": "alpha is too small for float32 products, so the rows were read again in float64",
    "float64": "alpha is too small for an accurate Cholesky solve, so QR and SVD were used",
}


@dataclass(frozen=True)
class Outcome:
    solution: Solution
    solver: str
    notes: tuple[str, ...]


def _forms(solver: str, alpha: float, dtype: str) -> list[str]:
    """Forms of the statistics to try, each slower and more accurate than the one before."""
    if solver == "svd" or (solver == "auto" and alpha == 0):
        return ["qr"]
    forms = ["float32", "float64"] if dtype == "float32" else ["float64"]
    return forms if solver == "cholesky" else [*forms, "qr"]


def _system(problem: Problem, form: str) -> System:
    if problem.is_wide:
        return WideSvd(problem) if form == "qr" else WideCholesky(problem, form)
    tall = TallSvd if form == "qr" else TallCholesky
    return tall(gather_statistics(problem, form), problem.fit_intercept, problem.threads)


def solve(problem: Problem, solver: str, alpha: float) -> Outcome:
    forms = _forms(solver, alpha, problem.features.dtype)
    notes: tuple[str, ...] = ()
    for form in forms:
        system = _system(problem, form)
        solution = system.solve(alpha)
        if form == forms[-1] or (solution is not None and solution.accurate):
            break
        notes = (_WHY_NOT[form],)
        del system, solution
    if solution is None or (alpha == 0 and not solution.accurate):
        raise ValueError(
            f"solver='cholesky' cannot solve this problem at alpha={alpha:g}: H'H is singular or "
            "nearly so. Use solver='auto', or a larger alpha."
        )
    if not solution.accurate:
        notes += ("alpha is too small for an accurate Cholesky solve; solver='auto' avoids this",)
    return Outcome(solution, system.solver, notes)
