"""Building the features for a training set."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._auto.images import image_layer
from ._auto.scaling import learn_scalings
from ._auto.search import choose_layer, largest_size
from ._data import TrainingSet
from ._features import Features
from ._inputs.rows import Rows
from ._inputs.schema import Schema, learn_schema
from ._limits import require_memory
from ._options import Options
from ._progress import Progress
from ._row_plan import RowPlan, merge_copies, plan_rows
from .layers._base import Size
from .layers._source import Source

# The weights in float64, their packed copy and one temporary.
_BYTES_A_WEIGHT = 24
_FINGERPRINT_ROWS = 32
_ALWAYS_MERGED_ROWS = 50_000
# With more rows a neuron than this, no row is fitted closely enough for its copies to matter.
_ROWS_A_NEURON_WHERE_COPIES_MATTER = 20


@dataclass(frozen=True)
class Built:
    features: Features
    data: TrainingSet  # With copies of a row merged.
    plan: RowPlan
    embeds_rows: bool = False
    alpha_hint: float | None = None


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


def weight_bytes(size: Size) -> int:
    return _BYTES_A_WEIGHT * size.n_weights


def build_features(
    schema: Schema, data: TrainingSet, options: Options, progress: Progress
) -> Built:
    built = _build_features(schema, data, options, progress)
    if (
        not _ALWAYS_MERGED_ROWS
        < data.n_rows
        <= _ROWS_A_NEURON_WHERE_COPIES_MATTER * built.features.width
    ):
        return built
    # Only now, so that the neurons do not depend on the width, and layers still nest.
    data = merge_copies(data, options.threads)
    return replace(built, data=data, plan=built.plan.with_weight_in(data))


def _build_features(
    schema: Schema, data: TrainingSet, options: Options, progress: Progress
) -> Built:
    hidden, threads = options.hidden, options.threads
    size = expected_size(options, schema.n_inputs)
    what = f"A layer of {size.width:,} neurons on {schema.n_inputs:,} inputs"
    require_memory(weight_bytes(size), what, "Use fewer neurons.")
    if data.n_rows <= _ALWAYS_MERGED_ROWS:
        data = merge_copies(data, threads)
    plan = plan_rows(data, options.seed)
    if isinstance(hidden, Features):
        return _reuse(hidden, data, plan, options)

    raw = options.scale == "auto" and hidden is not None and hidden._wants_raw_inputs()
    scalings = learn_scalings(
        None if raw else options.scale,
        options.impute,
        data,
        plan,
        threads,
        rivals=hidden is None,
        images=schema.image is not None,
    )
    dtype = options.dtype or ("float32" if data.rows.suits_float32() else "float64")
    sources = [
        Source(data, plan, schema, scaling, options.seed, dtype, threads) for scaling in scalings
    ]
    source, alpha_hint = sources[0], None
    hidden = hidden or image_layer(source)
    if hidden is None:
        choice = choose_layer(sources, progress)
        hidden, source, alpha_hint = choice.layer, choice.source, choice.alpha_hint
    features = Features(schema, source.scaling, hidden._build(source), dtype)
    if hidden._embeds_rows():
        reserved = plan.order[: plan.n_reserved].copy()
        features = replace(features, made_from=_fingerprint(data.rows), reserved_rows=reserved)
    return Built(features, data, plan, hidden._embeds_rows(), alpha_hint)


def _fingerprint(rows: Rows) -> str:
    spread = np.linspace(0, rows.shape[0] - 1, _FINGERPRINT_ROWS).astype(int)
    return f"{rows.shape[0]}:{zlib.crc32(rows.take(spread).hashes(1).tobytes()):08x}"


def _reuse(features: Features, data: TrainingSet, plan: RowPlan, options: Options) -> Built:
    if options.impute and not features.scaling.imputes:
        raise ValueError(
            "missing='impute' cannot change features that were built without it. "
            "Pass missing='impute' to the fit that builds them."
        )
    if options.dtype not in (None, features.dtype):
        features = replace(features, dtype=str(options.dtype))
    if features.reserved_rows is None or features.made_from != _fingerprint(data.rows):
        return Built(features, data, plan)
    plan = plan.reserving(features.reserved_rows).with_weight_in(data)
    return Built(features, data, plan, embeds_rows=True)
