"""Export to ONNX, so that a model runs without this library."""

import json
import os

import numpy as np

from .._base.extras import missing_extra

try:
    from onnx import helper
except ImportError as error:
    raise missing_extra("elm_native.onnx", "onnx", "onnx") from error

from .._base.config import __version__
from .._base.files import as_path, replacing
from .._data.columns import Category, Date, Text
from .._model.model import Model, check_model
from ._ends import add_outputs, confined, encoded, scaled
from ._graph import Graph
from ._local import add_local_scores
from ._neurons import add_neurons

__all__ = ["export"]

# These versions are old enough for any runtime since 2022.
_OPSET, _IR_VERSION = 17, 8


def export(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the scaling, the hidden layer and the readout as one graph.

    The input `X` has the precision of the hidden layer, and the shape of X in `fit`. A categorical
    column holds the place of its category in the file's metadata, or -1 for another one; NaN is a
    missing value. A date is the seconds from the start of 1970 on the clock of its zone. A
    column that held numbers in the fit holds them here too, even if they are codes or dates. The
    outputs are `label` and `probabilities`, or `prediction` for a regression.
    """
    check_model(model)
    target, features, schema = as_path(path), model.features, model.features.schema
    for at in schema.of_kind(Text):
        raise ValueError(
            f"Column {(schema.names or ())[at]!r} is text, whose words ONNX cannot hash. Fit "
            "without it, or make it categorical: by its type in a frame, or by --categorical."
        )
    if schema.is_ragged:
        raise ValueError("A model of series of unequal length cannot be exported to ONNX.")
    dates, categories = schema.of_kind(Date), schema.of_kind(Category)
    if dates and features.dtype == "float32":
        raise ValueError(
            "The graph's float32 input cannot hold the seconds of a date. Fit with dtype='float64'."
        )
    graph = Graph(features.dtype)
    inputs = confined(graph, encoded(graph, graph.switch("X", np.float64), schema), features.domain)
    inputs = scaled(graph, inputs, features.scaling)
    inputs = graph.switch(inputs, features.dtype)
    hidden, readout = add_neurons(graph, inputs, features.dense.neurons), model._dense_readout
    local = model._local and add_local_scores(
        graph, inputs, model._local.neurons, model._local.coef
    )
    scores = graph.affine(graph.switch(hidden, np.float64), readout.weights, readout.bias)
    scores = graph("Add", scores, graph.cast(local, np.float64)) if local else scores
    outputs = add_outputs(graph, scores, model)

    row = (
        [schema.n_columns]
        if schema.image is None
        else [*schema.image.fields[: 2 + schema.channel_axis]]
    )
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(dtype), ["rows", *shape]
        )
        for name, (dtype, shape) in ({"X": (features.precision, row)} | outputs).items()
    ]
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "elm", declared[:1], declared[1:], graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="elm_native",
        producer_version=__version__,
    )
    classes = None if model.classes is None else model.classes.tolist()
    labels = {at: each.labels for at, each in categories.items() if not each.is_numeric}
    metadata: dict[str, object] = {
        "columns": schema.names,
        "categories": labels and [labels.get(at) for at in range(schema.n_columns)],
        "classes": classes,
    }
    metadata["zones"] = dates and [
        dates[at].zone if at in dates and not dates[at].form else None
        for at in range(schema.n_columns)
    ]
    helper.set_model_props(
        exported, {key: json.dumps(value, default=str) for key, value in metadata.items() if value}
    )
    with replacing(target) as file:
        file.write(exported.SerializeToString())
