"""Building the features for a training set, and posing the problem of their readout."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.immutable import are_equal
from .._base.progress import SILENT, Progress
from .._data.columns.recognise import Recogniser
from .._data.domain import Domain, check_sizes
from .._data.duplicates import merge_duplicates
from .._data.effects import Effect
from .._data.encoding import Wanted, encode_table, with_own_values_made_again
from .._data.frames import is_frame
from .._data.learn_scaling import learn_scaling
from .._data.learn_schema import holds_series, learn_schema, learn_series
from .._data.provenance import Provenance
from .._data.rows import Rows, is_sparse
from .._data.schema import Schema
from .._data.split import RowSplit
from .._data.summary import ColumnSummary, summarise_columns
from .._data.target_range import TargetRange
from .._data.training_set import TrainingSet
from .._features import Features, Neurons, SideBySide, penalised
from .._readout.local import LocalPlan
from .._readout.loss import SQUARED, Loss, loss_for
from .._readout.memory import require_layer_memory
from .._readout.precision import Policy
from .._readout.solve import solve
from .._readout.sources import OpenPenalties, RowsProblem
from ..layers import Layer
from ..layers._base import Size
from ..layers._local import coordinates_for, without_staged_part
from ..layers._source import Source
from .auto.losses import noise_under
from .auto.plan import largest_size, loss_for_plan, plan_layer, reserve_layer
from .held_out import (
    fewest_judges,
    folds_to_leave_out,
    for_automatic_layer,
    for_built_features,
    judges_to_leave_out,
    may_have_copies,
    rows_of_rare_classes,
    split_rows,
    tuned_judges,
)
from .monotone import directions_of, hiding, monotone_neurons
from .options import Options


@dataclass(frozen=True)
class Design:
    """Features, and the rows that a readout on them is fitted to."""

    features: Features
    data: TrainingSet  # With duplicate rows merged, and with each row's own target means.
    split: RowSplit
    pool_built_neurons: bool = False  # If it did, only the held-out rows may judge.
    has_open_penalties: bool = False  # As in `Plan`.
    local: LocalPlan | None = None  # For the neurons that follow the features, if any do.
    loss: Loss = SQUARED
    first_scores: Array | None = None  # As in `Forest`.

    def problem(self, options: Options, *, selecting: bool = False) -> RowsProblem:
        """`selecting` leaves out enough rows to choose by, even where alpha is given."""
        data, split, width, folds = self.data, self.split, self.features.width, None
        tuning_rows = split.held_out
        if split.folds:
            only_first = self.pool_built_neurons or options.policy.first_solver == "svd"
            folds, sample = folds_to_leave_out(data, split, width, only_first=only_first)
        elif self.has_open_penalties:
            sample = tuned_judges(data, split.held_out)
            tuning_rows = np.append(sample, split.held_out[~np.isin(split.held_out, sample)])
        else:
            selecting = selecting or options.policy.selects_alpha
            sample = judges_to_leave_out(data, self._judges(options), width, selecting=selecting)
        open_penalties = OpenPenalties(
            tuning_rows,
            options.dtype,
            options.effort == "high",
            split.pool,
            self.first_scores,
            noise_under(self.loss, data) if self.has_open_penalties else 1,
        )
        return RowsProblem(
            data,
            self.features,
            options.fit_intercept,
            options.threads,
            sample,
            folds=folds,
            is_stratified=folds is None,
            open_penalties=open_penalties if self.has_open_penalties else None,
            loss=self.loss,
        )

    def _judges(self, options: Options) -> Array:
        """The rows that may be left out in turn, in random order."""
        split, rule = self.split, rules.HeldOut
        beyond_the_sample = split.order[:0]
        if self.data.n_weighted > len(split.order):
            beyond_the_sample = rows_of_rare_classes(
                self.data, split.order, options.seed, surplus=rule.SURPLUS
            )
        if not self.pool_built_neurons:
            return np.append(split.order, beyond_the_sample)
        n_lacking = max(fewest_judges(self.features.provenance) - len(split.held_out), 0)
        return np.concatenate([split.held_out, beyond_the_sample, split.pool[:n_lacking]])


def reads_series(X: Any, options: Options) -> bool:
    if options.hidden is None:
        return options.augment is None and holds_series(X)
    return isinstance(options.hidden, Layer) and options.hidden._reads_series()


def _recogniser(options: Options, y: Any, n_whole: int) -> Recogniser:
    """A layer with `Words` or `Effects` reads a table as the automatic one does."""
    layer, names = options.hidden, [str(column) for column, _ in options.monotone]
    assert not isinstance(layer, Features)
    asked = layer._sparse_kinds() if layer else frozenset()
    # Targets of another form are refused later, with the cause.
    is_array = len(getattr(y, "shape", ())) and not is_sparse(y)
    targets = np.asarray(y) if is_array else np.array(y, object) if isinstance(y, list) else None
    return Recogniser(
        automatic=layer is None or bool(asked),
        n_whole=n_whole,
        targets=targets,
        kept=names,
        quantities=names,
        wants_words="words" in asked,
    )


def read_rows(
    X: Any, y: Any, options: Options, notes: list[str], n_whole: int = 0
) -> tuple[Schema, Rows]:
    if isinstance(options.hidden, Features):
        schema, rows = options.hidden.schema, options.hidden.schema.read(X)
        if options.scale not in ("auto", None, method := options.hidden.scaling.method):
            notes.append(
                f"scale={options.scale!r} was not used: the features have their own ({method})"
            )
    elif reads_series(X, options):
        schema, rows = learn_series(X)
    else:
        schema, rows = learn_schema(
            X, notes, _recogniser(options, y if is_frame(X) else None, n_whole)
        )
    if options.augment:
        options.augment._check_fits(None if schema.series else schema.image)
    return schema, rows


def expected_size(options: Options, n_inputs: int) -> Size:
    if isinstance(options.hidden, Features):
        return Size(options.hidden.dense.width, 0)
    if options.hidden is None:
        return largest_size(n_inputs, options.effort)
    return options.hidden._size(n_inputs)


def build_design(
    schema: Schema,
    data: TrainingSet,
    options: Options,
    progress: Progress = SILENT,
    draw: int = 0,
    *,
    is_for_a_fit: bool = False,
) -> Design:
    """Each `draw` of the automatic layer has other neurons, but holds out the same rows.

    Only in a design that `is_for_a_fit` is a named `Local()` left to be fitted cell by cell.
    """
    size, hidden = expected_size(options, schema.n_inputs), options.hidden
    require_layer_memory(size.width, size.n_weights)
    loss = _asked_loss(options, data)
    directions = directions_of(options.monotone, schema, data.targets.coding)
    if isinstance(hidden, Features):
        if directions is not None and not are_equal(directions, hidden.directions):
            raise ValueError(
                "monotone cannot change features that were built without it. Pass it to the fit "
                "that builds them."
            )
        design, given = _reuse(hidden.dense, data, options), hidden.local
        plan = None if given is None else LocalPlan(given.n_inputs, given.coordinates, given)
        return replace(design, local=plan, loss=loss or _earlier_loss(hidden, data))
    if hidden is None:
        return _build_automatic(schema, data, options, loss, directions, progress, draw)
    # A layer that the user names keeps its neurons, whatever is found out about the rows. So it is
    # built without a time order that was only found, and before a large table's copies are merged.
    merges_first = (
        hidden._looks_at_rows() and data.n_rows <= rules.Duplicates.MERGED_BEFORE_BUILDING
    )
    has_found_order = options.ordered == "auto" and data.times is not None
    as_given = replace(data, times=None) if has_found_order else data
    as_given = merge_duplicates(as_given, options.threads) if merges_first else as_given
    split, effects = split_rows(as_given, options.seed), tuple[Effect, ...]()
    if asked := hidden._sparse_kinds():
        most = rules.Effects.MOST_NAMED_NEURONS * ("effects" in asked)
        wanted = Wanted(options.impute, most, _monotone_columns(directions), is_named=True)
        schema, as_given, effects = encode_table(
            schema, as_given, split, wanted, options.seed, options.threads
        )
        data = replace(data, rows=as_given.rows.plain)
    building = replace(as_given, rows=as_given.judged_rows or as_given.rows)
    source = replace(_source(hidden, schema, building, split, options), effects=effects)
    others = without_staged_part(hidden) if is_for_a_fit and not data.is_stream else None
    free = source if directions is None else hiding(source, directions)
    design = _build(others or hidden, source, free, directions, as_given, has_local=bool(others))
    if has_found_order or (not merges_first and _needs_merging(data, options)):
        design = _reuse(design.features, data, options)
    plan = _local_plan(free, options, is_required=True) if others and free else None
    return replace(design, local=plan, loss=loss or SQUARED)


def _monotone_columns(directions: Array | None) -> Array:
    return np.flatnonzero([] if directions is None else directions)


def _asked_loss(options: Options, data: TrainingSet) -> Loss | None:
    if options.loss == "auto":
        return None
    loss = loss_for(options.loss, data.targets.coding)
    loss.check(data)
    if loss.name == "poisson" and not data.targets.values[data.weighted_rows].any():
        raise ValueError("y is zero in every row, so the Poisson loss has no rate to fit.")
    if loss is not SQUARED and options.solver == "svd":
        raise ValueError(f"solver='svd' solves the squared loss only, not the {loss.name} loss.")
    return loss


def _earlier_loss(features: Features, data: TrainingSet) -> Loss:
    """That which the automatic layer chose for these features, if these targets suit it."""
    name, targets = features.provenance.loss if features.provenance else "squared", data.targets
    if targets.coding.task != "regression":
        return loss_for(name, targets.coding) if name == "logistic" else SQUARED
    is_fit = name == "poisson" and targets.values.min() >= 0 and targets.values.any()
    return loss_for(name, targets.coding) if is_fit else SQUARED


def _local_plan(source: Source, options: Options, *, is_required: bool) -> LocalPlan:
    coordinates, is_thorough = coordinates_for(source), options.effort == "high"
    if source.visible is not None:
        coordinates = replace(coordinates, columns=source.visible[coordinates.columns])
    return LocalPlan(source.scaling.n_inputs, coordinates, None, is_required, is_thorough)


def _needs_merging(data: TrainingSet, options: Options) -> bool:
    is_small = data.n_rows <= rules.Duplicates.ALWAYS_SEARCHED_ROWS
    return data.is_independent and (
        is_small or may_have_copies(data, options.seed, options.threads)
    )


def _merged(data: TrainingSet, options: Options, fewest_left: int = 0) -> TrainingSet:
    if not _needs_merging(data, options):
        return data
    return merge_duplicates(data, options.threads, fewest_left)


def _source(
    hidden: Layer | None,
    schema: Schema,
    data: TrainingSet,
    split: RowSplit,
    options: Options,
    summary: ColumnSummary | None = None,
    *,
    straighten: bool = False,
) -> Source:
    raw = options.scale == "auto" and hidden is not None and hidden._wants_raw_inputs()
    scaling = learn_scaling(
        None if raw else options.scale,
        options.impute,
        data,
        split,
        options.threads,
        straighten=straighten,
        schema=schema,
        summary=summary,
    )
    dtype = options.dtype or ("float32" if data.rows.suits_float32() else "float64")
    return Source(
        data, split, schema, scaling, options.seed, dtype, options.threads, _inner_readout
    )


def _build(
    layer: Layer,
    source: Source,
    free: Source | None,
    directions: Array | None,
    data: TrainingSet,
    *,
    has_local: bool = False,
    is_tuned: bool = False,
) -> Design:
    """The layer is built from `free`, which is `source` without any monotone columns, or None if
    there are no others. `data` is what the readout will be fitted to."""
    if directions is None:
        neurons = layer._build(free or source)
    else:
        built = free and layer._build(free)
        parts = built.parts if isinstance(built, SideBySide) else (built,)
        others = [free.from_inputs(each) for each in parts if free and each]
        neurons = SideBySide((*others, *monotone_neurons(source, directions, is_tuned=is_tuned)))
    is_built = has_local or layer._is_built_from_rows()
    provenance = Provenance.of(data, source.split, source.threads, built_neurons=is_built)
    features = replace(
        source.features(neurons),
        provenance=provenance,
        stores_rows=layer._stores_rows(),
        directions=directions,
    )
    return Design(features, data, source.split, is_built)


def _build_automatic(
    schema: Schema,
    data: TrainingSet,
    options: Options,
    loss: Loss | None,
    directions: Array | None,
    progress: Progress,
    draw: int,
) -> Design:
    data = _merged(data, options, rules.Duplicates.FEWEST_DISTINCT_ROWS)
    split = for_automatic_layer(data, options.seed)
    wanted = Wanted(options.impute, rules.Effects.MOST_NEURONS, _monotone_columns(directions))
    schema, data, effects = encode_table(schema, data, split, wanted, options.seed, options.threads)
    building = replace(data, rows=data.judged_rows or data.rows)
    summary = summarise_columns(building.rows, building.weights, options.threads)
    check_sizes(data.rows, summary)
    source = _source(None, schema, building, split, options, summary, straighten=True)
    # A given alpha or solver is meant for the squared loss.
    is_open = options.alphas is None and options.solver != "svd" and options.fit_intercept
    loss = loss or (loss_for_plan(source, options.effort) if is_open else SQUARED)
    if loss.name == "poisson":
        # A long tail that the target follows in a straight line would explode under the log link.
        source = _source(None, schema, building, split, options, summary, straighten=False)
    source = replace(source, effects=effects)
    if draw:
        source = source.branch(f"draw {draw}")
        pool = source.seed.stream("rows").permutation(split.pool)
        source = replace(source, split=replace(split, pool=pool))
    free = source if directions is None else hiding(source, directions)
    is_penalised = not options.policy.has_zero_alpha
    plan = plan_layer(free or source, options.effort, loss, progress, penalised=is_penalised)
    free = free and plan.source
    design = _build(plan.layer, source, free, directions, data, is_tuned=plan.has_open_penalties)
    features = design.features
    if features.provenance is not None:
        features = replace(features, provenance=replace(features.provenance, loss=loss.name))
    if schema.image is None and not schema.series:
        is_idle = np.zeros(source.n_inputs, bool)
        if free:
            is_idle[slice(None) if free.visible is None else free.visible] = plan.idle_inputs
        domain = Domain.of(schema, data, summary, is_idle)
        target_range = TargetRange.of(data, plan.unexplained)
        features = replace(features, domain=replace(domain, target_range=target_range))
    progress.reach(1)
    return replace(
        design,
        features=features,
        has_open_penalties=plan.has_open_penalties,
        local=_local_plan(free, options, is_required=False) if free and plan.tries_local else None,
        loss=loss,
        first_scores=plan.source.forest.scores if plan.source.forest else None,
    )


def _with_target_range(features: Features, data: TrainingSet) -> Features:
    """Features may be used again for another target. A stream's first rows are too few to tell."""
    if (domain := features.domain) is None:
        return features
    known, coding = domain.target_range, data.targets.coding
    fits = known is not None and coding.task == "regression" and len(known.low) == coding.n_outputs
    if data.keeps_up and fits:
        return features
    unexplained = features.provenance.unexplained if features.provenance else 0
    found = TargetRange.of(data, unexplained or 1)
    return replace(features, domain=replace(domain, target_range=found))


def _reuse(features: Features, data: TrainingSet, options: Options) -> Design:
    if options.impute and not features.scaling.imputes:
        raise ValueError(
            "missing='impute' cannot change features that were built without it. "
            "Pass missing='impute' to the fit that builds them."
        )
    if options.dtype not in (None, features.dtype):
        features = replace(features, dtype=str(options.dtype))
    provenance, seed, threads = features.provenance, options.seed, options.threads
    features = _with_target_range(features, data).covering(replace(data, is_stream=False), threads)
    if provenance is None:
        data = _merged(data, options)
        return Design(features, data, split_rows(data, seed))
    data = _merged(data, options, rules.Duplicates.FEWEST_DISTINCT_ROWS)
    if provenance.roles is None:
        provenance = provenance.restored(
            with_own_values_made_again(features.schema, data, seed, threads), threads
        )
        features = replace(features, provenance=provenance)
    data, split = provenance.with_own_means(data, threads), split_rows(data, seed)
    by_role = for_built_features(data, split, provenance, seed, threads)
    return Design(features, data, by_role or split, pool_built_neurons=by_role is not None)


def with_reserve(design: Design, features: Features, alpha: float, options: Options) -> Features:
    """With neurons that ignore the target beside the automatic ones, for a law that will change."""
    given = features.schema, features.scaling, options.seed.child("reserve"), features.dtype
    source = Source(design.data, design.split, *given, options.threads, _inner_readout)
    # Their penalty is the weight of one row.
    factor = design.data.usual_weight / alpha
    reserve = penalised(reserve_layer(source.n_inputs)._build(source), factor)
    assert isinstance(features.neurons, SideBySide)
    return replace(features, neurons=SideBySide((*features.neurons.parts, reserve)))


def _inner_readout(source: Source, neurons: Neurons) -> Array:
    data = source.data.without(source.split.aside)
    sample = source.split.pool[: rules.HeldOut.CALIBRATION_ROWS]
    problem = RowsProblem(data, source.features(neurons), True, source.threads, sample)
    if source.split.folds:
        folds = replace(source.split.folds, parts=source.split.folds.parts[:1])
        problem = replace(problem, sample=source.split.held_out, folds=folds)
    return solve(problem, Policy("cholesky")).best.coefficients()[0]
