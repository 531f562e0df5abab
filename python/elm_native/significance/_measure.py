"""Error curves, and the two significances that are read off them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base.arrays import Array
from .._base.checks import as_count, as_widths
from .._base.progress import Progress, ProgressOption, reporting
from .._base.seeds import RandomState
from .._data.augment import Augment
from .._data.schema import Schema
from .._data.training_set import TrainingSet
from .._features import Features, Neurons, SideBySide
from .._readout.solve import solve
from .._train.build import Design, build_design
from .._train.driver import with_order_settled
from .._train.options import Options, read_options
from .._train.training import read_training
from .._train.validation import Validation, hold_out, read_validation
from ..layers import Concat, Layer
from ..layers._source import Source
from ._power_law import fit_power_law
from ._results import Comparison, ErrorCurve, Increment


@dataclass
class _Experiment:
    schema: Schema
    data: TrainingSet
    held_out: Validation
    options: Options

    @property
    def metric(self) -> str:
        return "RMSE" if self.held_out.coding.task == "regression" else "misclassified fraction"

    def draws(self, repeats: int, progress: Progress) -> Iterator[tuple[Design, Progress]]:
        """Draws the features anew for each repeat. The first are those that `fit` would draw."""
        seed = self.options.seed
        for repeat in range(repeats):
            self.options = replace(
                self.options, seed=seed.child(f"repeat {repeat}") if repeat else seed
            )
            yield self.build(), progress.part(repeat / repeats, (repeat + 1) / repeats)

    def build(self) -> Design:
        return build_design(self.schema, self.data, self.options)

    def errors(self, design: Design, widths: Sequence[int], progress: Progress) -> Array:
        """The (widths,) held-out errors of the layer cut to each width. An alpha that is chosen
        here is kept for later repeats."""
        options, features = self.options, design.features.take(np.arange(max(widths)))
        problem = replace(design, features=features).problem(options)
        sample = problem.sample if options.policy.selects_alpha else problem.sample[:1]
        path = solve(replace(problem, nested=True, sample=sample), options.policy, None, progress)
        self.options = replace(options, alphas=(path.best.alpha,))
        return self.held_out.errors(problem, path.prefixes(widths))


def _prepare(
    X: Any, y: Any, validation: Any, sample_weight: Any, groups: Any, options: Options
) -> _Experiment:
    training = with_order_settled(read_training(X, y, sample_weight, groups, options))
    schema, data = training.schema, training.data
    if validation is None:
        return _Experiment(schema, *hold_out(data), options)
    return _Experiment(
        schema, data, read_validation(validation, schema, data.targets.coding), options
    )


def error_curve(
    X: Any,
    y: ArrayLike,
    *,
    hidden: int | Layer | Features,
    widths: Iterable[int],
    validation: tuple[Any, ArrayLike] | None = None,
    repeats: int = 1,
    alpha: str | float | Sequence[float] | Array = "auto",
    task: str = "auto",
    loss: str = "auto",
    scale: str | None = "auto",
    fit_intercept: bool = True,
    solver: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    ordered: bool | str = "auto",
    class_weight: str | Mapping[Any, float] | None = None,
    missing: str = "auto",
    augment: Augment | None = None,
    dtype: DTypeLike | None = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
    progress: ProgressOption = "auto",
) -> ErrorCurve:
    """Held-out error for each of `widths`, from one pass and one factorisation a repeat.

    hidden: a layer whose neurons nest. It is widened if `widths` goes beyond it.
    validation: a pair (X, y). None holds out about a quarter of the rows, the same on every call:
        whole groups under `groups`, and the last rows under `ordered`.
    repeats: how many times the neurons are drawn.

    All points share one alpha, chosen at the largest width. The other options are those of `fit`.
    """
    options = read_options(
        hidden=hidden,
        alpha=alpha,
        task=task,
        loss=loss,
        scale=scale,
        fit_intercept=fit_intercept,
        solver=solver,
        class_weight=class_weight,
        missing=missing,
        augment=augment,
        dtype=dtype,
        ordered=ordered,
        random_state=random_state,
        n_threads=n_threads,
    ).require_layer()
    counts = as_widths(widths, "[50, 100]")
    repeats = as_count("repeats", repeats)
    if isinstance(options.hidden, Layer) and not options.hidden._nests():
        raise ValueError(
            f"The neurons of {options.hidden!r} do not nest: a narrower layer is not the start of "
            "a wider one. End it with another layer, or fit each width separately."
        )
    experiment = _prepare(X, y, validation, sample_weight, groups, options)
    errors = []
    with reporting(progress) as whole:
        for design, part in experiment.draws(repeats, whole):
            while design.features.width < max(counts):
                design = _widened(experiment, design.features.width, max(counts))
            errors.append(experiment.errors(design, counts, part))
    assert experiment.options.alphas is not None
    return ErrorCurve(
        widths=np.array(counts),
        errors=np.mean(errors, axis=0),
        spread=np.std(errors, axis=0, ddof=min(repeats - 1, 1)),
        metric=experiment.metric,
        layer=repr(experiment.options.hidden),
        alpha=experiment.options.alphas[0],
        repeats=repeats,
    )


def _widened(experiment: _Experiment, width: int, wanted: int) -> Design:
    hidden = experiment.options.hidden
    wider = hidden._widened(wanted - width) if isinstance(hidden, Layer) else None
    if wider is None:
        raise ValueError(f"widths goes up to {wanted}, but {hidden!r} has only {width} neurons.")
    experiment.options = replace(experiment.options, hidden=wider)
    return experiment.build()


def _check_curve(name: str, curve: object, metric: str | None = None) -> None:
    if not isinstance(curve, ErrorCurve):
        raise TypeError(f"{name} must be what error_curve returned, not a {type(curve).__name__}.")
    if metric not in (None, curve.metric):
        raise ValueError(
            f"{name} measures the {curve.metric}, not the {metric}. Use the same task."
        )


def compare(reference: ErrorCurve, candidate: ErrorCurve) -> Comparison:
    """The significance of the candidate's neurons at each of its widths.

    Raises ValueError if the reference cannot be fitted as `a * n**-b + c`.
    """
    _check_curve("reference", reference)
    _check_curve("candidate", candidate, reference.metric)
    curve = fit_power_law(reference.widths, reference.errors)
    needed = curve.width_for(candidate.errors)
    with np.errstate(divide="ignore"):
        increase = 100 * (curve.error_at(candidate.widths) / candidate.errors - 1)
    return Comparison(
        widths=candidate.widths,
        error_increase=increase,
        equivalent_neurons=needed / candidate.widths,
        reference_neurons=needed,
        extrapolated=curve.is_extrapolated(needed) | curve.is_extrapolated(candidate.widths),
        _reference_curve=curve,
        layer=candidate.layer,
        notes=curve.remarks(np.append(needed, candidate.widths)),
    )


class _WithAdded(Concat):
    """Two layers side by side, the first with the very neurons that it has alone."""

    def _build(self, source: Source) -> Neurons:
        base, added = self.layers
        return SideBySide((base._build(source), added._build(source.branch("added"))))


def incremental(
    X: Any,
    y: ArrayLike,
    *,
    base: Layer,
    added: Layer,
    reference: ErrorCurve,
    validation: tuple[Any, ArrayLike] | None = None,
    repeats: int = 1,
    alpha: str | float | Sequence[float] | Array = "auto",
    task: str = "auto",
    loss: str = "auto",
    scale: str | None = "auto",
    fit_intercept: bool = True,
    solver: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    ordered: bool | str = "auto",
    class_weight: str | Mapping[Any, float] | None = None,
    missing: str = "auto",
    augment: Augment | None = None,
    dtype: DTypeLike | None = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
    progress: ProgressOption = "auto",
) -> Increment:
    """How many of the reference's neurons are saved by putting `added` beside `base`.

    For features that you computed, append them to X, and give `base` and `added` their own
    columns with `Columns`. Measure `reference` on the same rows. The other options are those of
    `error_curve`.
    """
    for name, layer in (("base", base), ("added", added)):
        if not isinstance(layer, Layer):
            raise TypeError(
                f"{name} must be a layer such as Dense(100), not a {type(layer).__name__}. "
                "Append your own features to X, and pass Columns(their positions)."
            )
    options = read_options(
        hidden=_WithAdded(base, added),
        alpha=alpha,
        task=task,
        loss=loss,
        scale=scale,
        fit_intercept=fit_intercept,
        solver=solver,
        class_weight=class_weight,
        missing=missing,
        augment=augment,
        dtype=dtype,
        ordered=ordered,
        random_state=random_state,
        n_threads=n_threads,
    )
    experiment = _prepare(X, y, validation, sample_weight, groups, options)
    _check_curve("reference", reference, experiment.metric)
    curve, errors = fit_power_law(reference.widths, reference.errors), []
    with reporting(progress) as whole:
        for design, part in experiment.draws(as_count("repeats", repeats), whole):
            neurons = design.features.neurons
            assert isinstance(neurons, SideBySide)
            n_base, n_added = (each.shape[1] for each in neurons.parts)
            errors.append(experiment.errors(design, [n_base, n_base + n_added], part))
    means = np.mean(errors, axis=0)
    needed = curve.width_for(means)
    return Increment(
        error_before=float(means[0]),
        error_after=float(means[1]),
        n_added=n_added,
        neurons_saved=float(needed[1]) - float(needed[0]),
        extrapolated=bool(curve.is_extrapolated(needed).any()),
        _reference_curve=curve,
        notes=curve.remarks(needed),
    )
