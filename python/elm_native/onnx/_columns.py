"""The graph of each kind of column, and of the effects of categories."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from .._base.arrays import Array
from .._data.columns import MISSING, UNSEEN, Category, Date, Number
from .._data.columns.category import CODE_UNIT
from .._data.columns.date import DAY, NUMBERED
from .._data.effects import Effect
from .._data.schema import Schema
from .._features import EffectNeurons
from ._graph import Graph

# The graph knows the first day of each month in these years.
_MONTHS = np.arange(np.datetime64("1600-01"), np.datetime64("2401-01"))


def _last_at_most(graph: Graph, values: str, rising: Array) -> str:
    """A binary search, for the place of the last entry that is not above each value, or else 0."""
    n_steps = max(len(rising) - 1, 1).bit_length()
    table = graph.constant(
        np.pad(rising.astype(np.float64), (0, 2**n_steps - len(rising)), constant_values=np.inf)
    )
    places = graph("Mul", graph.cast(graph("Equal", values, values), np.int64), np.array(0))
    for step in reversed(range(n_steps)):
        further = graph("Add", places, np.array(2**step))
        places = graph(
            "Where", graph("LessOrEqual", graph("Gather", table, further), values), further, places
        )
    return places


def _looked_up(graph: Graph, values: str, keys: Array) -> tuple[str, str]:
    """The place of each value among the rising keys, and whether it is there."""
    places = graph("Min", _last_at_most(graph, values, keys), np.array(len(keys) - 1))
    return places, graph("Equal", graph("Gather", keys.astype(np.float64), places), values)


def values_of(graph: Graph, X: str, schema: Schema, at: int) -> str:
    """(rows, 1), as `Column.values` gives them. A missing category stays NaN."""
    kind, cells = schema.kinds[at], graph("Gather", X, np.array([at]), axis=1)
    if isinstance(kind, Category) and kind.is_numeric:
        numbers = np.array(
            [float(each) if each.lstrip("-").isdigit() else np.inf for each in kind.labels]
        )
        order = np.argsort(numbers)
        places, is_known = _looked_up(graph, cells, numbers[order])
        other = graph("Where", graph("Equal", cells, cells), float(UNSEEN), cells)
        return graph("Where", is_known, graph("Gather", order.astype(np.float64), places), other)
    if not isinstance(kind, Date) or not kind.form:
        return cells
    if kind.form != "digits":
        return graph("Mul", cells, NUMBERED[kind.form])
    counts = _MONTHS.astype(np.int64)
    firsts = (1970 + counts // 12) * 10_000.0 + (counts % 12 + 1) * 100 + 1
    shifts = _MONTHS.astype("M8[D]").astype(np.int64) - firsts
    places = graph("Min", _last_at_most(graph, cells, firsts), np.array(len(firsts) - 1))
    return graph("Mul", graph("Add", cells, graph("Gather", shifts, places)), DAY)


def _levels(graph: Graph, cells: str, count: int) -> str:
    is_known = graph("And", graph("Greater", cells, -0.5), graph("Less", cells, count - 0.5))
    other = graph("Where", graph("Equal", cells, cells), float(UNSEEN), float(MISSING))
    return graph("Where", is_known, cells, other)


def _of_date(graph: Graph, seconds: str, date: Date) -> list[str]:
    def remainder(origin: float, period: float) -> str:
        # That of a time before the origin is negative.
        within = graph("Mod", graph("Sub", seconds, origin), period, fmod=1)
        return graph("Where", graph("Less", within, 0.0), graph("Add", within, period), within)

    inputs = [graph("Div", graph("Sub", seconds, float(date.start)), float(date.span))]
    for period, origin, step in date.cycles:
        within = remainder(origin, period)
        phase = graph("Div", graph("Sub", within, graph("Mod", within, step, fmod=1)), period)
        # Runtimes have the cosine in float32 only.
        angles = graph("Add", graph("Mul", phase, 2 * np.pi), np.array([0, np.pi / 2]))
        inputs += [phase, graph("Sin", angles)]
    if date.has_months:
        days = graph("Div", graph("Sub", seconds, remainder(0.0, DAY)), DAY)
        firsts = _MONTHS.astype("M8[D]").astype(np.int64).astype(np.float64)
        places = graph("Min", _last_at_most(graph, days, firsts), np.array(len(firsts) - 2))
        inputs.append(graph("Sub", days, graph("Gather", firsts, places)))
        inputs.append(graph("Sub", graph("Gather", firsts[1:], places), days))
    return inputs


def _entries(graph: Graph, effect: Effect, values: Callable[[int], str]) -> tuple[str, str]:
    """As `Effect.entries`, each (rows, 1)."""
    keys = graph("Sub", values(effect.first), float(MISSING))
    if effect.stride:
        second = graph("Sub", values(effect.second), float(MISSING))
        keys = graph("Add", graph("Mul", keys, float(effect.stride)), second)
    places, is_known = _looked_up(graph, keys, effect.keys)
    if effect.slope is None:
        return places, graph.cast(is_known, np.float64)
    (low, high, centre, factor), numbers = effect.slope, values(effect.second)
    line = graph(
        "Mul", graph("Sub", graph("Min", graph("Max", numbers, low), high), centre), factor
    )
    return places, graph(
        "Where", graph("And", is_known, graph("Equal", numbers, numbers)), line, 0.0
    )


def by_column(graph: Graph, X: str, schema: Schema) -> str:
    values, parts = cache(partial(values_of, graph, X, schema)), []
    for at, kind in enumerate(schema.kinds):
        if isinstance(kind, Category):
            places = graph.cast(_levels(graph, values(at), len(kind.labels)), np.int64)
            parts.append(graph("Flatten", graph("Gather", kind.table, places)))
        elif isinstance(kind, Date):
            parts += _of_date(graph, values(at), kind)
        elif isinstance(kind, Number):
            parts.append(values(at))

    @cache
    def levels(at: int) -> str:
        if isinstance(kind := schema.kinds[at], Category):
            return _levels(graph, values(at), kind.n_first or len(kind.labels))
        return values(at)

    if joint := schema.joint:
        stops = np.cumsum([len(each.keys) for each in joint.effects])
        total = graph.constant(np.zeros(1))
        for effect, coef in zip(joint.effects, np.split(joint.coef, stops[:-1]), strict=True):
            places, outputs = _entries(graph, effect, levels)
            # The library holds these outputs, and the scores that they give, in float32.
            outputs = graph.cast(graph.cast(outputs, np.float32), np.float64)
            total = graph(
                "Add", total, graph("Mul", graph("Flatten", graph("Gather", coef, places)), outputs)
            )
        parts.append(graph.cast(graph.cast(total, np.float32), np.float64))
    return graph("Concat", *parts, axis=1)


def add_effects(graph: Graph, inputs: str, neurons: EffectNeurons) -> str:
    dtype = graph.dtype
    inputs, parts = graph.switch(inputs, np.float64), []

    @cache
    def values(at: int) -> str:
        cells = graph("Gather", inputs, np.array([at]), axis=1)
        return graph("Div", cells, CODE_UNIT) if at in neurons.codes else cells

    for effect in neurons.effects:
        places, outputs = _entries(graph, effect, values)
        parts.append(
            graph("Where", graph("Equal", places, np.arange(len(effect.keys))), outputs, 0.0)
        )
    return graph.switch(graph("Concat", *parts, axis=1), dtype)
