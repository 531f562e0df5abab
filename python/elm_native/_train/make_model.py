"""From a solved problem to a Model, with what its held-out rows say of it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.checks import check_finite
from .._base.deferred import Deferred
from .._data.targets import Coding, distinct
from .._features import DenseNeurons, Features
from .._features.composed import in_words
from .._model.assessment import Assessment, Uncertainty, assess
from .._model.link import Link
from .._model.model import Model
from .._model.profile import Profile
from .._model.report import Report
from .._readout.alpha import Criterion
from .._readout.precision import solver_of
from .._readout.problem import LEAVE_ONE_OUT, HeldOut, Problem
from .._readout.solve import RidgePath
from .options import Options

# Many callers of a small fit only want predictions, so its report, probabilities and intervals
# wait until they are asked for. A larger fit would keep more than this many numbers for that.
_MOST_DEFERRED_ENTRIES = 2**19


@dataclass(frozen=True)
class Judges:
    """All that an assessment needs of a problem. It does not refer to the user's arrays."""

    held_out: HeldOut
    coding: Coding
    link: Link
    threads: int
    hidden: Array | None  # (rows, neurons), for the width of intervals.

    @classmethod
    def of(cls, problem: Problem, *, has_hidden: bool = True) -> "Judges":
        """`has_hidden` is False if the scores will come from other neurons than the problem's."""
        held_out, hidden = problem.held_out, None
        if has_hidden and problem.coding.task == "regression":
            count = min(len(held_out.weights), rules.HeldOut.MOST_CALIBRATION_ROWS)
            hidden = problem.held_out_hidden(count)
        link = Link.of(problem.loss, problem.features)
        return cls(held_out, problem.coding, link, problem.threads, hidden)

    def assess(self, scores: Array, n_choices: float = 0, optimism: float = 1) -> Assessment:
        """From the (held-out rows, outputs) scores of fits without those rows.

        `n_choices` settings were chosen by these same rows, which flatters the scores. Where
        refits have measured that flattery, `optimism` gives it as a factor.
        """
        scores, is_unlearnt = (
            scores[: rules.HeldOut.MOST_CALIBRATION_ROWS],
            self.held_out.is_unlearnt,
        )
        is_usable = np.isfinite(scores).all(axis=1)
        if is_unlearnt is not None:
            # The final readout knows every class, so a row whose own readout lacked its class
            # says nothing of it.
            is_usable &= ~is_unlearnt[: len(scores)]
        rows = np.flatnonzero(is_usable)
        used = self.held_out.take(rows)
        residuals = used.targets - self.link.expected(scores[rows])
        # By Akaike's argument, residuals are this much larger on rows that made no choice.
        growth = max(math.exp(n_choices / max(len(rows), 1)), optimism)
        return assess(
            self.coding,
            used.targets,
            residuals,
            used.weights,
            used.kind,
            hidden=self.hidden if self.hidden is None or is_usable.all() else self.hidden[rows],
            units=used.units,
            link=self.link,
            growth=growth,
            threads=self.threads,
            unjudged_share=used.unjudged_share,
        )

    def notes(self, assessment: Assessment) -> list[str]:
        """What limits an estimate under `groups` or `ordered`."""
        held_out, count, notes = self.held_out, assessment.n_rows, []
        if held_out.is_unlearnt is not None and held_out.is_unlearnt.any():
            labels = distinct(self.coding.decode(held_out.targets[held_out.is_unlearnt])).tolist()
            notes.append(
                f"class {', '.join(map(repr, labels[:3]))}{', ...' * (len(labels) > 3)} occurs "
                "only in rows that are left out together, so the estimated error does not cover it"
            )
        if held_out.units is not None and count < rules.HeldOut.FEWEST_CALIBRATION_ROWS:
            notes.append(f"only {count} rows could judge the fit, so the estimated error is rough")
        return notes


def _with_choices(path: RidgePath, options: Options) -> Features:
    """The features remember what the held-out rows chose, for any later fit on them."""
    features = path.problem.features
    if features.provenance is None or not path.n_penalties:
        return features
    alpha = path.best.alpha / path.problem.mean_weight if options.alphas is None else None
    unexplained = min(Criterion.of(path.problem).error(path.best.scores()), 1.0)
    provenance = replace(
        features.provenance,
        loss=path.problem.loss.name,
        alpha=alpha,
        n_choices=path.n_penalties,
        unexplained=unexplained,
    )
    return replace(features, provenance=provenance)


def _optimism_of_sparse_scores(path: RidgePath) -> float:
    """The scores of words and of joint effects fit their training rows closely. Such rows may come
    back changed or in batches, unrecognised. A refit leaves those scores as they are, so unless
    most rows are new, it is not believed to do better than the first fit did."""
    features = path.problem.features
    provenance, schema = features.provenance, features.schema
    if path.n_penalties or provenance is None or not (schema.word_inputs or schema.joint):
        return 1.0
    if path.problem.size.n_rows > rules.SparseReadout.ROWS_THAT_DILUTE * provenance.n_rows:
        return 1.0
    unexplained = Criterion.of(path.problem).error(path.best.scores())
    return math.sqrt(provenance.unexplained / unexplained) if unexplained > 0 else 1.0


def make_model(
    path: RidgePath, options: Options, notes: Iterable[str], assessment: Assessment | None = None
) -> Model:
    """`assessment` takes the place of that from the problem's held-out rows."""
    problem, best, features = path.problem, path.best, _with_choices(path, options)
    coef, intercept = best.coefficients()
    check_finite(intercept)
    if path.local is not None:
        features = features.with_local(path.local.neurons)
        coef = np.concatenate([coef, path.local.coef])
    judges, held_out = Judges.of(problem, has_hidden=assessment is None), problem.held_out
    criterion = Criterion.of(problem, robust=options.alphas is None)
    # The automatic layer allows for its choices. A named one reports the plain left-out error.
    chose_alpha = options.hidden is None and len(path.errors) > 1
    n_choices = max(features.provenance.n_choices if features.provenance else 0, chose_alpha)
    is_grouped = held_out.kind == "other groups"
    optimism = features.provenance.optimism if features.provenance and is_grouped else 1
    optimism = max(optimism, _optimism_of_sparse_scores(path))
    is_sampled = held_out.kind == LEAVE_ONE_OUT and not held_out.is_every_row
    chosen_by = f"sampled {held_out.kind}" if is_sampled else held_out.kind
    fixed, trained = features.neurons.connections()
    report_with = partial(
        Report,
        task=problem.coding.task,
        n_samples=problem.size.n_rows,
        n_columns=features.schema.n_columns,
        scale=features.scaling.method,
        hidden=in_words(features.neurons) if features.domain else features.neurons.describe(),
        dtype=features.dtype,
        fixed_connections=fixed,
        trained_connections=trained + coef.size,
        fit_intercept=options.fit_intercept,
        solver=solver_of(path.precision),
        dual=problem.size.dual,
        rank=best.rank,
        alpha=best.alpha,
        criterion=chosen_by if options.policy.selects_alpha else None,
        precision=path.precision,
        loss=problem.loss.name,
    )
    scores, alpha, errors, known_notes = best.scores, best.alpha, path.errors, (*notes, *path.notes)

    def judge() -> tuple[Report, Uncertainty]:
        found = assessment or judges.assess(scores(), n_choices, optimism)
        every = errors or {alpha: criterion.error(scores())}
        tried = sorted(item for item in every.items() if math.isfinite(item[1]))
        report = report_with(
            alpha_path=tuple(each for each, _ in tried),
            error_path=tuple(error for _, error in tried),
            estimated_error=found.error,
            baseline_error=found.baseline_error,
            estimated_loss=found.loss,
            baseline_loss=found.baseline_loss,
            n_held_out=found.n_rows,
            validation=found.validation,
            notes=known_notes if assessment else (*known_notes, *judges.notes(found)),
        )
        return report, found.uncertainty

    verdict, width = Deferred(judge), features.dense.width + problem.coding.n_outputs
    if (len(held_out.weights) + width) * width > _MOST_DEFERRED_ENTRIES:
        verdict()
    readout = DenseNeurons(coef, intercept, "identity")
    profile = Profile.of(features, coef, problem.sampled_inputs())
    return Model(features, readout, problem.coding, verdict, profile, problem.loss)
