"""The graph of local neurons. Each row gathers the weights of its own cells."""

from collections.abc import Iterator

import numpy as np

from .._base.arrays import Array
from .._features import LocalNeurons
from ._graph import Graph

_LAST = np.array([-1])


def _cells(graph: Graph, inputs: str, neurons: LocalNeurons) -> Iterator[tuple[str, str]]:
    """For each partition: each row's (rows,) slot, and its (rows, 1, neurons of a cell) outputs.

    A slot of -1 takes the last cell, and its outputs are zero.
    """
    coordinates, (n_partitions, n_cells) = neurons.coordinates, neurons.slots.shape
    size = len(coordinates.columns)
    points = graph("Mul", graph("Gather", inputs, coordinates.columns, axis=1), coordinates.weights)
    origins, factors, scales = (
        graph.constant(each.astype(graph.dtype))
        for each in np.split(neurons.frames[:, :, None], [size, size + 1], axis=1)
    )
    centres = graph.constant(neurons.centres.reshape(len(neurons.frames), size, -1))
    zeros = graph.cast(graph("Mul", graph("Gather", points, np.array(0), axis=1), 0.0), np.int64)
    for number in range(n_partitions):
        planes = neurons.partition(number).planes.astype(graph.dtype)
        directions, thresholds = graph.constant(planes[:, :-1]), graph.constant(planes[:, -1])
        low, high = zeros, graph("Add", zeros, np.array(n_cells))
        for _ in range((n_cells - 1).bit_length()):
            middle = graph("Div", graph("Add", low, high), np.array(2))
            terms = graph("Mul", points, graph("Gather", directions, middle))
            heights = graph("ReduceSum", terms, _LAST, keepdims=0)
            is_above = graph("Greater", heights, graph("Gather", thresholds, middle))
            low, high = (
                graph("Where", is_above, middle, low),
                graph("Where", is_above, high, middle),
            )
        slots = graph("Gather", neurons.slots[number], low)
        moved = graph("Sub", graph("Unsqueeze", points, _LAST), graph("Gather", origins, slots))
        moved = graph("Mul", moved, graph("Gather", factors, slots))
        steps = graph("Sub", moved, graph.cast(graph("Gather", centres, slots), graph.dtype))
        distances = graph("Sqrt", graph("ReduceSumSquare", steps, axes=[1]))
        outputs = graph(
            "Exp", graph("Neg", graph("Mul", distances, graph("Gather", scales, slots)))
        )
        is_used = graph.cast(graph("Greater", slots, np.array(-1)), graph.dtype)
        yield slots, graph("Mul", outputs, graph("Unsqueeze", is_used, np.array([1, 2])))


def add_local(graph: Graph, inputs: str, neurons: LocalNeurons) -> str:
    """The (rows, neurons) outputs."""
    parts = []
    for slots, outputs in _cells(graph, inputs, neurons):
        is_own = graph(
            "Equal",
            graph("Unsqueeze", slots, np.array([1, 2])),
            np.arange(len(neurons.frames))[:, None],
        )
        parts.append(graph("Flatten", graph("Mul", graph.cast(is_own, graph.dtype), outputs)))
    return graph("Slice", graph("Sum", *parts), np.array([0]), np.array([neurons.width]), _LAST)


def add_local_scores(graph: Graph, inputs: str, neurons: LocalNeurons, coef: Array) -> str:
    """The (rows, outputs) product with (neurons, outputs) coefficients, without a wide matrix."""
    by_cell = graph.constant(
        coef.reshape(len(neurons.frames), -1, coef.shape[1]).astype(graph.dtype)
    )
    parts = [
        graph("Flatten", graph("MatMul", outputs, graph("Gather", by_cell, slots)))
        for slots, outputs in _cells(graph, inputs, neurons)
    ]
    return graph("Sum", *parts)
