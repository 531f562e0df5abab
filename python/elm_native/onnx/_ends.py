"""The graph before the hidden layer, and after it."""

import numpy as np

from .._base.arrays import Array
from .._data.columns import Category, Number
from .._data.domain import Domain
from .._data.scaling import Scaling
from .._data.schema import Schema
from .._model.calibration import Calibration
from .._model.link import Link
from .._model.model import Model
from .._readout.loss import LARGEST_SCORE
from ._columns import by_column, values_of
from ._graph import Graph


def encoded(graph: Graph, X: str, schema: Schema) -> str:
    """A categorical column arrives as its category's place in the list, and a date as seconds."""
    inputs = _one_hot(graph, X, schema) if _is_plain(schema) else by_column(graph, X, schema)
    more = []
    if schema.flagged is not None:
        cells = graph("Gather", inputs, schema.flagged, axis=1)
        more.append(graph.cast(graph("Not", graph("Equal", cells, cells)), graph.dtype))
    if schema.late is not None:
        more.append(
            graph(
                "Concat", *(values_of(graph, X, schema, at) for at in schema.late.tolist()), axis=1
            )
        )
    return graph("Concat", inputs, *more, axis=1) if more else inputs


def _is_plain(schema: Schema) -> bool:
    """Whether each column is a number, or has an input for each of its categories."""
    is_one_hot = all(each.encoding is None for each in schema.of_kind(Category).values())
    return is_one_hot and bool(schema.is_kind(Number | Category).all())


def _one_hot(graph: Graph, X: str, schema: Schema) -> str:
    if schema.image is not None:
        return graph("Flatten", X)
    if schema.used is not None:
        return graph("Gather", X, schema.used, axis=1)
    if schema.holds_numbers:
        return X
    columns = np.arange(schema.n_columns).repeat(np.diff(schema.starts))
    is_number = schema.is_kind(Number)[columns]
    codes = (np.arange(len(columns)) - schema.starts[columns]).astype(float)
    spread = graph("Gather", X, columns, axis=1)
    one_hot = graph.cast(graph("Equal", spread, codes), graph.dtype)
    is_missing = graph("Not", graph("Equal", spread, spread))
    return graph("Where", graph("Or", is_number, is_missing), spread, one_hot)


def confined(graph: Graph, inputs: str, domain: Domain | None) -> str:
    """As `ConfinedRows`. NaN passes, since it fails both comparisons."""
    if domain is None:
        return inputs
    for limits, operator in zip(domain.limits, ("Less", "Greater"), strict=True):
        stops = np.where(np.isnan(domain.idle_values), limits, domain.idle_values)
        inputs = graph("Where", graph(operator, inputs, limits), stops, inputs)
    return inputs


def scaled(graph: Graph, inputs: str, scaling: Scaling) -> str:
    shift, factor, warp_shift, warp_factor, fill = scaling.table
    if scaling.imputes:
        inputs = graph("Where", graph("Equal", inputs, inputs), inputs, fill)
    z = graph("Mul", graph("Sub", inputs, shift), factor)
    if not warp_factor.any():
        return z
    # Runtimes have asinh in float32 only.
    root = graph("Sqrt", graph("Add", graph("Mul", z, z), 1.0))
    asinh = graph("Mul", graph("Sign", z), graph("Log", graph("Add", graph("Abs", z), root)))
    return graph(
        "Where", warp_factor != 0, graph("Mul", graph("Sub", asinh, warp_shift), warp_factor), z
    )


def label_array(classes: Array) -> Array:
    """The classes in a type that ONNX has."""
    kinds = {type(label) for label in classes.tolist()}
    if classes.dtype.kind not in "mM":
        if kinds <= {str} or kinds <= {bytes}:
            return classes.astype(object)
        for kind, dtype in ((bool, np.bool_), (int, np.int64), (float, np.float64)):
            if kinds == {kind} and (kind is not int or max(map(abs, classes.tolist())) < 2**63):
                return classes.astype(dtype)
    raise ValueError(
        f"Labels such as {classes[0]!r} and {classes[-1]!r} cannot be exported to ONNX. "
        "Fit with labels that are all text, all numbers or all booleans."
    )


def _expected(graph: Graph, scores: str, link: Link) -> str:
    """As `Link.expected`."""
    if link.loss.link == "softmax":
        return graph("Softmax", scores, axis=1)
    if link.loss.link == "sigmoid":
        return graph("Sigmoid", scores)
    if link.loss.link == "exponential":
        scores = graph("Exp", graph("Min", scores, float(LARGEST_SCORE)))
    if link.limits is None:
        return scores
    return graph("Min", graph("Max", scores, link.limits[0]), link.limits[1])


def add_outputs(graph: Graph, scores: str, model: Model) -> dict[str, tuple[np.dtype, list[int]]]:
    """The type of each output, and its shape after the rows."""
    count, calibration = model.coef.shape[1], model._uncertainty
    scores = _expected(graph, scores, model._link)
    if model.classes is None or not isinstance(calibration, Calibration):
        shape = [] if model._coding.flat else [count]
        graph("Reshape", scores, np.array([-1, *shape]), name="prediction")
        return {"prediction": (graph.dtype, shape)}

    def logits(values: str) -> str:
        logs = graph("Log", graph("Add", graph("Relu", values), calibration.floor))
        linear, logarithmic = calibration.slopes
        return graph("Add", graph("Mul", values, linear), graph("Mul", logs, logarithmic))

    probabilities = {"probabilities": (graph.dtype, [count])}
    if model.task == "multilabel":
        graph.cast(graph("Greater", scores, 0.5), np.int64, "label")
        graph(
            "Sigmoid",
            graph("Sub", logits(scores), logits(graph("Sub", 1.0, scores))),
            name="probabilities",
        )
        return {"label": (np.dtype(np.int64), [count])} | probabilities
    labels = label_array(model.classes)
    graph(
        "Gather", graph.constant(labels), graph("ArgMax", scores, axis=1, keepdims=0), name="label"
    )
    graph("Softmax", logits(scores), axis=1, name="probabilities")
    return {"label": (labels.dtype, [])} | probabilities
