"""Building the features for a training set."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.progress import SILENT, Progress
from .._data.duplicates import merge_duplicates
from .._data.learn_scaling import learn_scalings
from .._data.rows import Rows
from .._data.schema import Schema, learn_schema
from .._data.split import RowSplit
from .._data.training_set import TrainingSet
from .._features import Features, Neurons
from .._readout.memory import require_layer_memory
from .._readout.precision import Policy
from .._readout.solve import solve
from .._readout.sources import RowsProblem
from ..layers import Layer
from ..layers._base import Size
from ..layers._source import Source
from .auto.images import image_layer
from .auto.search import choose_layer, largest_size
from .held_out import CALIBRATION_ROWS, rows_to_leave_out, split_rows
from .options import Options

_FINGERPRINT_ROWS = 32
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

    def problem(self, options: Options, *, selecting: bool = False) -> RowsProblem:
        """`selecting` leaves out enough rows to choose by, even where alpha is given."""
        selecting = selecting or options.policy.selects_alpha
        return RowsProblem(
            data=self.data,
            features=self.features,
            fit_intercept=options.fit_intercept,
            threads=options.threads,
            sample=rows_to_leave_out(
                self.data, self.split, self.features.width, selecting=selecting
            ),
            n_unseen=self.split.n_held_out if self.is_built_from_rows else None,
        )


def read_rows(X: Any, options: Options, notes: list[str]) -> tuple[Schema, Rows]:
    if isinstance(options.hidden, Features):
        schema, rows = options.hidden.schema, options.hidden.schema.read(X)
        if options.scale not in ("auto", None, method := options.hidden.scaling.method):
            notes.append(
                f"scale={options.scale!r} was not used: the features have their own ({method})"
            )
    else:
        schema, rows = learn_schema(X, notes, may_drop_columns=options.hidden is None)
    if options.augment:
        options.augment._check_fits(schema.image)
    return schema, rows


def expected_size(options: Options, n_inputs: int) -> Size:
    if isinstance(options.hidden, Features):
        return Size(options.hidden.width, 0)
    return largest_size(n_inputs) if options.hidden is None else options.hidden._size(n_inputs)


def build_design(
    schema: Schema, data: TrainingSet, options: Options, progress: Progress = SILENT
) -> Design:
    size = expected_size(options, schema.n_inputs)
    require_layer_memory(size.width, size.n_weights)
    merges_first = data.n_rows <= _ALWAYS_MERGED_ROWS
    if merges_first:
        data = merge_duplicates(data, options.threads)
    split = split_rows(data, options.seed)
    if isinstance(options.hidden, Features):
        design = _reuse(options.hidden, data, split, options)
    else:
        design = _build(options.hidden, schema, data, split, options, progress)
    if merges_first or data.n_rows > _ROWS_A_NEURON_WHERE_COPIES_MATTER * design.features.width:
        return design
    # Only now, so that the neurons do not depend on the width, and layers still nest.
    data = merge_duplicates(data, options.threads)
    return replace(design, data=data, split=design.split.with_weight_in(data))


def _build(
    hidden: Layer | None,
    schema: Schema,
    data: TrainingSet,
    split: RowSplit,
    options: Options,
    progress: Progress,
) -> Design:
    raw = options.scale == "auto" and hidden is not None and hidden._wants_raw_inputs()
    scalings = learn_scalings(
        None if raw else options.scale,
        options.impute,
        data,
        split,
        options.threads,
        rivals=hidden is None,
        images=schema.image is not None,
    )
    dtype = options.dtype or ("float32" if data.rows.suits_float32() else "float64")
    sources = [
        Source(data, split, schema, scaling, options.seed, dtype, options.threads, _inner_readout)
        for scaling in scalings
    ]
    source, alpha_hint = sources[0], None
    hidden = hidden or image_layer(source)
    if hidden is None:
        choice = choose_layer(sources, progress)
        hidden, source, alpha_hint = choice.layer, choice.source, choice.alpha_hint
    features = source.features(hidden._build(source))
    if hidden._is_built_from_rows():
        held_out = split.held_out.copy()
        features = replace(features, fingerprint=_fingerprint(data.rows), held_out_rows=held_out)
    return Design(features, data, split, hidden._is_built_from_rows(), alpha_hint)


def _inner_readout(source: Source, neurons: Neurons) -> Array:
    data, sample = source.data.without(source.split.held_out), source.split.pool[:CALIBRATION_ROWS]
    problem = RowsProblem(data, source.features(neurons), True, source.threads, sample)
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
    split = split.holding_out(features.held_out_rows).with_weight_in(data)
    return Design(features, data, split, is_built_from_rows=True)
