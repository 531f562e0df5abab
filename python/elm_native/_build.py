"""Building the features for a training set."""

from dataclasses import dataclass, replace
from typing import Any

from ._auto.scaling import learn_scalings
from ._auto.search import MOST_NEURONS, choose_layer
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


@dataclass(frozen=True)
class Built:
    features: Features
    data: TrainingSet  # With copies of a row merged.
    plan: RowPlan
    embeds_rows: bool = False
    alpha_hint: float | None = None


def read_rows(X: Any, options: Options, notes: list[str]) -> tuple[Schema, Rows]:
    if isinstance(options.hidden, Features):
        return options.hidden.schema, options.hidden.schema.read(X)
    return learn_schema(X, notes)


def expected_size(options: Options, n_inputs: int) -> Size:
    if isinstance(options.hidden, Features):
        return Size(options.hidden.width, 0)
    return Size(MOST_NEURONS, 0) if options.hidden is None else options.hidden._size(n_inputs)


def weight_bytes(size: Size) -> int:
    return _BYTES_A_WEIGHT * size.n_weights


def build_features(
    schema: Schema, data: TrainingSet, options: Options, progress: Progress
) -> Built:
    hidden, threads = options.hidden, options.threads
    size = expected_size(options, schema.n_inputs)
    what = f"A layer of {size.width:,} neurons on {schema.n_inputs:,} inputs"
    require_memory(weight_bytes(size), what, "Use fewer neurons.")
    data = merge_copies(data, size.width, threads)
    plan = plan_rows(data, options.seed)
    if isinstance(hidden, Features):
        if options.dtype not in (None, hidden.dtype):
            hidden = replace(hidden, dtype=str(options.dtype))
        return Built(hidden, data, plan)

    raw = options.scale == "auto" and hidden is not None and hidden._wants_raw_inputs()
    scalings = learn_scalings(None if raw else options.scale, options.impute, data, plan, threads)
    sources = [Source(data, plan, schema, scaling, options.seed, threads) for scaling in scalings]
    source, alpha_hint = sources[0], None
    if hidden is None:
        choice = choose_layer(sources, progress)
        hidden, source, alpha_hint = choice.layer, choice.source, choice.alpha_hint
    dtype = options.dtype or ("float32" if data.rows.suits_float32() else "float64")
    features = Features(schema, source.scaling, hidden._build(source), dtype)
    return Built(features, data, plan, hidden._embeds_rows(), alpha_hint)
