"""The last step of a fit that has local neurons: they take what the readout has left."""

from dataclasses import replace

import numpy as np

from .._base import rules
from .._base.arrays import Array, spread_places
from .._base.progress import Progress
from .._readout.alpha import Criterion
from .._readout.local import LocalPlan, LocalRows, fit_local, in_target_units
from .._readout.passes import Passes, Residuals, n_tied_outputs, target_units, with_tied_output
from .._readout.solve import RidgePath
from .._readout.sources import RowsProblem
from .options import Options


def _residuals(path: RidgePath, problem: RowsProblem, first: int, progress: Progress) -> Residuals:
    """For a readout that was solved without passes."""
    data, features, (coef, intercept) = problem.data, problem.features, path.best.coefficients()
    if path.precision == "int16":
        features = replace(features, dtype="float32")
    passes = Passes(features, data, problem.threads)
    units = target_units(problem.held_out.targets[:, first:], problem.coding.task, problem.loss)
    return passes.residuals(coef, intercept, problem.loss, units, progress)


def with_local_neurons(
    path: RidgePath, plan: LocalPlan, options: Options, progress: Progress
) -> RidgePath:
    """Its held-out scores include them. The path is unchanged where they gain nothing."""
    rule, problem = rules.Local, path.problem
    assert isinstance(problem, RowsProblem)
    data, held_out, base = problem.data, problem.held_out, path.best.scores()
    first = n_tied_outputs(problem.coding, problem.fit_intercept or problem.loss.sums_to_zero)
    if problem.coding.n_outputs - first > rule.MOST_OUTPUTS:
        return replace(path, notes=(*path.notes, *[_TOO_MANY] * plan.is_required))
    is_optional = not (plan.is_required or plan.given) and data.n_weighted <= rule.FEW_ROWS
    if is_optional and Criterion.of(problem).error(base) > rule.NOISY:
        return path
    found = path.residuals or _residuals(path, problem, first, progress.part(0, 0.2))
    size, n_judges = len(plan.coordinates.columns), len(problem.sample)
    places = spread_places(data.n_weighted, rule.MOST_CELLS // size)
    chosen = places if data.weights is None else data.weighted_rows[places]
    points = np.empty((n_judges + len(chosen), size), np.float32)
    judged = data.judged_rows or data.rows
    inputs = problem.features.scaling.apply(judged, problem.sample, np.dtype("f"), problem.threads)
    points[:n_judges] = plan.coordinates.of(inputs, np.float32)
    found.points(plan.coordinates, places, points[n_judges:])

    terms = problem.loss.terms(held_out.targets, np.where(np.isnan(base), held_out.targets, base))
    left = (terms.steps()[:, first:] / found.units).astype(np.float32)
    residuals = np.concatenate([left, found.values[places]])
    aside = np.concatenate(problem.folds.parts) if problem.folds else problem.sample
    shares = data.shares_of(chosen) * (1 if found.curvatures is None else found.curvatures[places])
    given = held_out.weights * terms.weights, shares / shares.mean(), np.isin(chosen, aside)
    rows = LocalRows.of(points, residuals, *given)
    path, units = replace(path, residuals=None), found.units
    del found  # Frees the scaled inputs.
    rng = options.seed.stream("cells")
    if (result := fit_local(plan, rows, rng, problem.threads, progress.part(0.2, 1))) is None:
        return path
    added: Array = result[1] * units
    scores = base + (with_tied_output(added, 0) if first else added)
    fit = in_target_units(result[0], units, has_tied_output=bool(first))
    return replace(path, best=replace(path.best, scores=lambda: scores), local=fit)


_TOO_MANY = (
    f"no local neurons were made, since they take at most {rules.Local.MOST_OUTPUTS} outputs"
)
