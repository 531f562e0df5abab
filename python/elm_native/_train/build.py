"""Building the features for a training set."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.progress import SILENT, Progress
from .._data.duplicates import merge_duplicates
from .._data.encoding import encode_table
from .._data.learn_scaling import learn_scaling
from .._data.learn_schema import learn_schema, learn_series
from .._data.rows import Rows
from .._data.schema import Schema
from .._data.split import RowSplit
from .._data.training_set import TrainingSet
from .._features import Features, Neurons, SideBySide, penalised
from .._readout.memory import require_layer_memory
from .._readout.precision import Policy
from .._readout.solve import RidgePath, solve
from .._readout.sources import RowsProblem
from ..layers import Layer
from ..layers._base import Size
from ..layers._source import Source
from .auto.images import image_layer
from .auto.penalties import averaged, solve_with_penalties
from .auto.table import (
    largest_size,
    learns_from_targets,
    reserve_layer,
    small_table_layer,
    table_layer,
    unpenalised_layer,
)
from .held_out import (
    CALIBRATION_ROWS,
    folds_to_leave_out,
    for_automatic_layer,
    rows_to_leave_out,
    split_rows,
)
from .options import Options

_FINGERPRINT_ROWS = 32
_AVERAGED_FITS = 3
_FEWEST_DISTINCT_ROWS = 20
_ALWAYS_MERGED_ROWS = 50_000
# With more rows a neuron than this, no row is fitted closely enough for its copies to matter.
_ROWS_A_NEURON_WHERE_COPIES_MATTER = 20


@dataclass(frozen=True)
class Design:
    """Features, and the rows that a readout on them is fitted to."""

    features: Features
    data: TrainingSet  # With duplicate rows merged.
    split: RowSplit
    is_built_from_rows: bool = False  # Whether only the held-out rows can judge a fit.
    alpha_hint: float | None = None
    alpha: float | None = None  # That of the automatic layer's penalties, if it was weighed.
    # Where building the features took the very solve that the options ask for.
    solved: tuple[RowsProblem, RidgePath] | None = None

    def problem(self, options: Options, *, selecting: bool = False) -> RowsProblem:
        """`selecting` leaves out enough rows to choose by, even where alpha is given."""
        data, split, width = self.data, self.split, self.features.width
        given = data, self.features, options.fit_intercept, options.threads
        if split.folds:
            only_first = self.is_built_from_rows or options.policy.first_solver == "svd"
            folds, sample = folds_to_leave_out(data, split, width, only_first=only_first)
            return RowsProblem(*given, sample, folds=folds)
        selecting = selecting or options.policy.selects_alpha
        sample = rows_to_leave_out(data, split, width, selecting=selecting)
        return RowsProblem(*given, sample, len(split.held_out) if self.is_built_from_rows else None)

    def solution(
        self, options: Options, progress: Progress = SILENT
    ) -> tuple[RowsProblem, RidgePath]:
        if self.solved:
            return self.solved
        problem = self.problem(options)
        return problem, solve(problem, options.policy, self.alpha_hint, progress)


def read_rows(X: Any, options: Options, notes: list[str]) -> tuple[Schema, Rows]:
    if isinstance(options.hidden, Features):
        schema, rows = options.hidden.schema, options.hidden.schema.read(X)
        if options.scale not in ("auto", None, method := options.hidden.scaling.method):
            notes.append(
                f"scale={options.scale!r} was not used: the features have their own ({method})"
            )
    elif options.hidden is not None and options.hidden._reads_series():
        schema, rows = learn_series(X)
    else:
        schema, rows = learn_schema(X, notes, automatic=options.hidden is None)
    if options.hidden is None and schema.image and schema.image.suggests_series:
        notes.append(
            f"X was read as {schema}; for series, pass hidden=layers.Temporal(), with X as "
            "(N, channels, T)"
        )
    if options.augment:
        options.augment._check_fits(None if schema.series else schema.image)
    return schema, rows


def expected_size(options: Options, n_inputs: int) -> Size:
    if isinstance(options.hidden, Features):
        return Size(options.hidden.width, 0)
    return (
        largest_size(n_inputs, options.effort)
        if options.hidden is None
        else options.hidden._size(n_inputs)
    )


def build_design(
    schema: Schema,
    data: TrainingSet,
    options: Options,
    progress: Progress = SILENT,
    *,
    may_average: bool = False,
) -> Design:
    size = expected_size(options, schema.n_inputs)
    require_layer_memory(size.width, size.n_weights)
    merges_first = data.n_rows <= _ALWAYS_MERGED_ROWS
    if merges_first:
        data = merge_duplicates(
            data, options.threads, _FEWEST_DISTINCT_ROWS * (options.hidden is None)
        )
    split = split_rows(data, options.seed)
    if isinstance(options.hidden, Features):
        design = _reuse(options.hidden, data, split, options)
    elif options.hidden is None:
        design = _build_automatic(schema, data, split, options, progress, may_average)
    else:
        design = _build(
            options.hidden, _source(options.hidden, schema, data, split, options), data.rows
        )
    if (
        merges_first
        or design.solved
        or data.n_rows > _ROWS_A_NEURON_WHERE_COPIES_MATTER * design.features.width
    ):
        return design
    # Only now, so that the neurons do not depend on the width, and layers still nest.
    data = merge_duplicates(design.data, options.threads)
    return replace(design, data=data, split=design.split.with_weight_in(data))


def _source(
    hidden: Layer | None, schema: Schema, data: TrainingSet, split: RowSplit, options: Options
) -> Source:
    raw = options.scale == "auto" and hidden is not None and hidden._wants_raw_inputs()
    scaling = learn_scaling(
        None if raw else options.scale,
        options.impute,
        data,
        split,
        options.threads,
        straighten=hidden is None,
        schema=schema,
    )
    dtype = options.dtype or ("float32" if data.rows.suits_float32() else "float64")
    return Source(
        data, split, schema, scaling, options.seed, dtype, options.threads, _inner_readout
    )


def _build(hidden: Layer, source: Source, rows: Rows) -> Design:
    """`rows` are X as the schema reads it."""
    features, is_built = source.features(hidden._build(source)), hidden._is_built_from_rows()
    if is_built:
        held_out = source.split.held_out.copy()
        features = replace(features, fingerprint=_fingerprint(rows), held_out_rows=held_out)
    return Design(features, source.data, source.split, is_built)


def _build_automatic(
    schema: Schema,
    data: TrainingSet,
    split: RowSplit,
    options: Options,
    progress: Progress,
    may_average: bool,
) -> Design:
    split = for_automatic_layer(split) if schema.image is None else split
    schema, rows, training = encode_table(schema, data, split, options.impute, options.seed)
    source = _source(None, schema, replace(data, rows=training), split, options)
    if hidden := image_layer(source, options.effort):
        return _build(hidden, source, rows)
    if options.policy.has_zero_alpha:
        return _build(unpenalised_layer(source), source, rows)
    if not learns_from_targets(len(split.order), source.n_inputs):
        return _build(small_table_layer(source), source, rows)
    is_final = options.alphas is None and options.solver != "svd" and data.augment is None
    # Sums that go on growing have one readout, so only a fit that ends here can be an average.
    count = _AVERAGED_FITS if options.effort == "high" and is_final and may_average else 1
    fits = []
    for at in range(count):
        part = progress.part(at / count, (at + 1) / count)
        design = _build(*table_layer(source, options.effort, part.part(0, 0.3)), rows)
        part.reach(0.3)
        fits.append(
            solve_with_penalties(design.features, design.data, split, options, part.part(0.3, 1))
        )
        pool = source.seed.stream("rows").permutation(split.pool)
        source = replace(source.branch("next"), split=replace(split, pool=pool))
    problem, path = averaged(fits)
    solved = (problem, path) if is_final else None
    hint, alpha = path.relative_alpha, path.best.alpha
    return replace(design, features=problem.features, solved=solved, alpha_hint=hint, alpha=alpha)


def with_reserve(design: Design, options: Options) -> Features:
    """With neurons that ignore the target beside the automatic ones, for a law that will change."""
    features = design.features
    given = features.schema, features.scaling, options.seed.child("reserve"), features.dtype
    source = Source(design.data, design.split, *given, options.threads, _inner_readout)
    # Their penalty is the weight of one row.
    alpha, usual = options.policy.fixed_alpha or design.alpha or 1, design.data.usual_weight
    reserve = penalised(reserve_layer(source.n_inputs)._build(source), usual / alpha)
    assert isinstance(features.neurons, SideBySide)
    return replace(features, neurons=SideBySide((*features.neurons.parts, reserve)))


def _inner_readout(source: Source, neurons: Neurons) -> Array:
    data, sample = source.data.without(source.split.aside), source.split.pool[:CALIBRATION_ROWS]
    problem = RowsProblem(data, source.features(neurons), True, source.threads, sample)
    if source.split.folds:
        folds = replace(source.split.folds, parts=source.split.folds.parts[:1])
        problem = replace(problem, sample=source.split.held_out, folds=folds)
    return solve(problem, Policy("cholesky")).best.coefficients()[0]


def _fingerprint(rows: Rows) -> str:
    spread = np.linspace(0, rows.shape[0] - 1, _FINGERPRINT_ROWS).astype(int)
    return f"{rows.shape[0]}:{zlib.crc32(rows.take(spread).hashes(1).tobytes()):08x}"


def _reuse(features: Features, data: TrainingSet, split: RowSplit, options: Options) -> Design:
    if options.impute and not features.scaling.imputes:
        raise ValueError(
            "missing='impute' cannot change features that were built without it. "
            "Pass missing='impute' to the fit that builds them."
        )
    if options.dtype not in (None, features.dtype):
        features = replace(features, dtype=str(options.dtype))
    if features.held_out_rows is None or features.fingerprint != _fingerprint(data.rows):
        return Design(features, data, split)
    if not split.folds:
        split = split.holding_out(features.held_out_rows).with_weight_in(data)
    return Design(features, data, split, is_built_from_rows=True)
