"""`monotone=`: such a column enters only through rising neurons whose weights keep one sign."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._data.blocks import dense_columns
from .._data.columns import Number
from .._data.schema import Schema
from .._data.targets import Coding
from .._features import DirectLinks, Neurons, Penalised, RampNeurons, SideBySide, penalised
from ..layers._source import Source

# Pairs of a column's name or position, and its direction.
Monotone: TypeAlias = tuple[tuple[str | int, int], ...]


def read_monotone(monotone: Any) -> Monotone:
    if monotone is None:
        return ()
    if not isinstance(monotone, Mapping):
        raise TypeError(f"monotone must be a dict such as {{'age': 1}}, not {monotone!r}.")
    for column, direction in monotone.items():
        if isinstance(column, bool) or not isinstance(column, str | int | np.integer):
            raise TypeError(f"monotone takes the names or positions of columns, not {column!r}.")
        if isinstance(direction, bool) or direction not in (1, -1):
            raise ValueError(
                f"monotone gives column {column!r} the direction {direction!r}. Pass 1 for rising, "
                "or -1 for falling."
            )
    return tuple((at if isinstance(at, str) else int(at), int(by)) for at, by in monotone.items())


def directions_of(monotone: Monotone, schema: Schema, coding: Coding) -> Array | None:
    """(columns,): 1, -1, or 0 for a free column. None if all are free."""
    if not monotone:
        return None
    if schema.image is not None or schema.series:
        raise ValueError("monotone needs a table, but X holds images or series.")
    if coding.task == "classification" and coding.n_outputs != 2:
        raise ValueError(
            f"monotone needs two classes to have a direction, but y has {coding.n_outputs}."
        )
    directions, names = np.zeros(schema.n_columns, np.int64), schema.names or ()
    for column, direction in monotone:
        is_position = isinstance(column, int) and -len(directions) <= column < len(directions)
        if str(column) not in names and not is_position:
            raise ValueError(f"monotone names the column {column!r}, which X does not have.")
        at = names.index(str(column)) if str(column) in names else int(column)
        if not isinstance(schema.kinds[at], Number):
            raise ValueError(
                f"monotone names the column {column!r}, which holds categories, text or dates. "
                "Give it as numbers, in the order that you mean."
            )
        if directions[at] == -direction:
            raise ValueError(f"monotone gives the column {column!r} both directions.")
        directions[at] = direction
    return directions


def monotone_inputs(directions: Array, schema: Schema) -> Array:
    """The inputs that hold those columns' values. A flag for blanks is not among them."""
    columns = np.flatnonzero(directions)
    return np.asarray(schema.starts[columns[np.diff(schema.starts)[columns] > 0]])


def hiding(source: Source, directions: Array) -> Source | None:
    """The source for all other neurons, without those inputs. None if no input is left."""
    others = np.delete(np.arange(source.n_inputs), monotone_inputs(directions, source.schema))
    return replace(source, visible=others) if len(others) else None


def monotone_neurons(source: Source, directions: Array, *, is_tuned: bool) -> list[Neurons]:
    """Steps between the quantiles of each such input, and direct links that carry its trend.

    Where the penalties are to be tuned, these are first guesses like those of the other parts.
    """
    rule, inputs = rules.Monotone, monotone_inputs(directions, source.schema)
    sample = dense_columns(source.inputs(source.split.order[: rule.ROWS]), inputs)
    count = int(np.clip(len(sample) // rule.ROWS_A_STEP, 2, rule.MOST_STEPS))
    steps, links = list[Neurons](), list[Neurons]()
    for at, values in zip(inputs.tolist(), sample.T, strict=True):
        sign = int(directions[source.schema.owners[at]])
        link = DirectLinks(source.n_inputs, np.array([at]))
        links.append(Penalised(link, 1.0, sign))
        knots = np.unique(np.quantile(values, np.linspace(0, 1, count + 1)).round(9))
        if len(knots) > 2:
            columns, caps = np.full(len(knots) - 1, at), np.ones(len(knots) - 1)
            ramps = RampNeurons(source.n_inputs, columns, knots[:-1], 1 / np.diff(knots), caps)
            steps.append(Penalised(ramps, 1.0, sign))
    parts = (steps, rules.Ramps.PENALTY), (links, rules.Trends.PENALTY)
    return [penalised(SideBySide(tuple(each)), by if is_tuned else 1) for each, by in parts if each]
