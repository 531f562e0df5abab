"""The graph of a `Temporal` layer."""

import numpy as np

from .._features import TemporalNeurons
from .._features.temporal import TAPS
from ._graph import Graph

_TIME = np.array([1])


def _pooled(graph: Graph, responses: str, count: int) -> list[str]:
    """Each pooling as (rows, filters), from (rows, count, filters) responses."""

    def total(values: str) -> str:
        return graph("ReduceSum", values, _TIME, keepdims=0)

    def largest(values: str) -> str:
        return graph("ReduceMax", values, axes=[1], keepdims=0)

    above = graph.cast(graph("Greater", responses, 0.0), graph.dtype)
    n_above, zeros = total(above), graph("Sub", above, above)
    one_more = graph("Add", n_above, 1.0)
    # A run of positive responses is numbered by the count of non-positive ones before it. Adding
    # up the positive responses under each number gives the length of each run.
    run_numbers = graph("CumSum", graph("Sub", 1.0, above), np.array(1), exclusive=1)
    runs = graph(
        "ScatterElements", zeros, graph.cast(run_numbers, np.int64), above, axis=1, reduction="add"
    )
    places = (np.arange(count)[:, None] - (count - 1) / 2) / count
    return [
        graph("Div", n_above, float(count)),
        graph("Div", total(graph("Relu", responses)), one_more),
        graph("Div", total(graph("Mul", above, places)), one_more),
        graph("Div", largest(runs), float(count)),
        graph("Div", total(graph("Min", runs, 1.0)), float(count)),
        largest(responses),
    ]


def add_temporal(graph: Graph, inputs: str, neurons: TemporalNeurons) -> str:
    whole = graph("Round", graph("Mul", inputs, neurons.gain))
    whole = graph("Reshape", whole, np.array([-1, neurons.n_channels, neurons.length]))
    outputs = []
    for bank, (dilation, padding, lag) in enumerate(neurons.forms.tolist()):
        summed = graph("Gather", whole, neurons.channels[bank], axis=1)
        summed = graph("Mul", summed, neurons.signs[bank, :, None].astype(float))
        series, length = graph("ReduceSum", summed, _TIME, keepdims=0), neurons.length - lag
        if lag:
            later, earlier = (
                graph("Slice", series, np.array([at]), np.array([at + length]), _TIME)
                for at in (1, 0)
            )
            series = graph("Sub", later, earlier)
        series = graph("Pad", series, np.array([0, padding, 0, padding]))
        count = length + 2 * padding - (TAPS - 1) * dilation
        places = graph("Add", np.arange(count)[:, None], dilation * np.arange(TAPS))
        windows = graph("Gather", series, places, axis=1)
        responses = graph.affine(windows, neurons.filters[bank], -neurons.thresholds[bank])
        outputs += _pooled(graph, responses, count)
    every = graph("Concat", *outputs, axis=1)
    used = graph("Slice", every, np.array([0]), np.array([neurons.shape[1]]), _TIME)
    return graph("Mul", used, neurons.factors)
