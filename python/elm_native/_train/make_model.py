"""From a solved problem to a Model, with what its held-out rows say of it."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.checks import check_finite
from .._data.targets import distinct
from .._features import DenseNeurons, Features
from .._model.assessment import Assessment, assess
from .._model.model import Model
from .._model.report import Report
from .._readout.precision import solver_of
from .._readout.problem import LEAVE_ONE_OUT, Problem
from .._readout.solve import RidgePath
from .options import Options


def assess_scores(
    problem: Problem, scores: Array, *, n_choices: float = 0, has_hidden: bool = True
) -> Assessment:
    """From the (held-out rows, outputs) scores of fits without those rows.

    `n_choices` settings were chosen by these same rows, which flatters the scores. `has_hidden` is
    False if the scores come from other neurons than the problem's.
    """
    held_out, coding = problem.held_out, problem.coding
    rows = np.arange(min(len(scores), rules.HeldOut.MOST_CALIBRATION_ROWS))
    is_usable = np.isfinite(scores[rows]).all(axis=1)
    if held_out.is_unlearnt is not None:
        # The final readout knows every class, so a row whose own readout lacked its class says
        # nothing of it.
        is_usable &= ~held_out.is_unlearnt[rows]
    rows = rows[is_usable]
    judges = held_out.take(rows)
    residuals = judges.targets - problem.loss.expected(scores[rows])
    # By Akaike's argument, residuals are this much larger on rows that made none of the choices.
    residuals *= math.exp(n_choices / max(len(rows), 1))
    wants_hidden = has_hidden and coding.task == "regression"
    return assess(
        coding,
        judges.targets,
        residuals,
        judges.weights,
        judges.kind,
        hidden=problem.held_out_hidden(rows) if wants_hidden else None,
        units=judges.units,
        threads=problem.threads,
        unjudged_share=judges.unjudged_share,
    )


def notes_on_folds(problem: Problem, n_judges: int) -> list[str]:
    """What limits an estimate under `groups` or `ordered`."""
    held_out, notes = problem.held_out, []
    if held_out.is_unlearnt is not None and held_out.is_unlearnt.any():
        labels = distinct(problem.coding.decode(held_out.targets[held_out.is_unlearnt])).tolist()
        notes.append(
            f"class {', '.join(map(repr, labels[:3]))}{', ...' * (len(labels) > 3)} occurs only in "
            "rows that are left out together, so the estimated error does not cover it"
        )
    if held_out.units is not None and n_judges < rules.HeldOut.FEWEST_CALIBRATION_ROWS:
        notes.append(f"only {n_judges} rows could judge the fit, so the estimated error is rough")
    return notes


def _with_choices(path: RidgePath, options: Options) -> Features:
    """The features remember what the held-out rows chose, for any later fit on them."""
    features, alpha = path.problem.features, path.best.alpha / path.problem.mean_weight
    if features.provenance is None or not path.n_penalties:
        return features
    chosen = alpha if options.alphas is None else None
    provenance = replace(features.provenance, alpha=chosen, n_choices=path.n_penalties)
    return replace(features, provenance=provenance)


def make_model(
    path: RidgePath, options: Options, notes: Iterable[str], assessment: Assessment | None = None
) -> Model:
    """`assessment` takes the place of that from the problem's held-out rows."""
    problem, best, features = path.problem, path.best, _with_choices(path, options)
    coding, held_out = problem.coding, problem.held_out
    coef, intercept = best.coefficients()
    check_finite(intercept)
    if assessment is None:
        # The automatic layer allows for its choices. A named one reports the plain left-out error.
        chose_alpha = options.hidden is None and len(path.errors) > 1
        n_choices = max(features.provenance.n_choices if features.provenance else 0, chose_alpha)
        assessment = assess_scores(problem, best.scores, n_choices=n_choices)
        notes = *notes, *notes_on_folds(problem, assessment.n_rows)
    tried = sorted(item for item in path.errors.items() if math.isfinite(item[1]))
    is_sampled = held_out.kind == LEAVE_ONE_OUT and not held_out.is_every_row
    criterion = f"sampled {held_out.kind}" if is_sampled else held_out.kind
    fixed, trained = features.neurons.connections()
    report = Report(
        task=coding.task,
        n_samples=problem.size.n_rows,
        n_columns=features.schema.n_columns,
        scale=features.scaling.method,
        hidden=features.neurons.describe(),
        dtype=features.dtype,
        fixed_connections=fixed,
        trained_connections=trained + coef.size,
        fit_intercept=options.fit_intercept,
        solver=solver_of(path.precision),
        dual=problem.size.dual,
        rank=best.rank,
        alpha=best.alpha,
        criterion=criterion if options.policy.selects_alpha else None,
        alpha_path=tuple(alpha for alpha, _ in tried),
        error_path=tuple(value for _, value in tried),
        estimated_error=assessment.error,
        n_held_out=assessment.n_rows,
        notes=(*notes, *path.notes),
        precision=path.precision,
        validation=assessment.validation,
        baseline_error=assessment.baseline_error,
    )
    readout = DenseNeurons(coef, intercept, "identity")
    return Model(features, report, readout, coding, assessment.uncertainty, problem.loss)
