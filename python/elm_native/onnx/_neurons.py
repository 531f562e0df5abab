"""The graph of each kind of neuron, in operators that runtimes have for both precisions."""

import functools

import numpy as np

from .._base.arrays import Array
from .._features import (
    BoxNeurons,
    ConvNeurons,
    DenseNeurons,
    DirectLinks,
    EffectNeurons,
    HadamardNeurons,
    InSequence,
    LocalNeurons,
    Neurons,
    Penalised,
    RadialNeurons,
    RampNeurons,
    Rescaled,
    SideBySide,
    TemporalNeurons,
)
from .._features.convolution import count_patches
from ._columns import add_effects
from ._graph import Graph
from ._local import add_local
from ._temporal import add_temporal


def _activated(graph: Graph, sums: str, activation: str) -> str:
    match activation:
        case "identity":
            return sums
        case "hardlim":
            return graph.cast(graph("GreaterOrEqual", sums, 0.0), graph.dtype)
        case "tribas":
            return graph("Relu", graph("Sub", 1.0, graph("Abs", sums)))
        case "gaussian":
            return graph("Exp", graph("Neg", graph("Mul", sums, sums)))
        case "softplus":
            tail = graph("Log", graph("Add", graph("Exp", graph("Neg", graph("Abs", sums))), 1.0))
            return graph("Add", graph("Relu", sums), tail)
    return graph(activation.capitalize(), sums)


def _radial(graph: Graph, inputs: str, neurons: RadialNeurons) -> str:
    origin = neurons.centres.mean(axis=0)
    centres = (neurons.centres - origin) * neurons.stretch
    moved = graph("Mul", graph("Sub", inputs, origin), neurons.stretch)
    sums = graph.affine(moved, -2 * centres.T, np.square(centres).sum(axis=1))
    squares = graph("Relu", graph("Add", sums, graph.squared_length(moved)))
    if neurons.profile == "gaussian":
        return graph("Exp", graph("Neg", squares))
    if neurons.profile == "laplacian":
        return graph("Exp", graph("Neg", graph("Sqrt", squares)))
    distances = graph("Sqrt", graph("Mul", squares, 3.0))
    return graph("Mul", graph("Add", distances, 1.0), graph("Exp", graph("Neg", distances)))


def _ramps(graph: Graph, inputs: str, ramps: RampNeurons) -> str:
    rises = graph("Sub", graph("Gather", inputs, ramps.columns, axis=1), ramps.knots)
    return graph("Min", graph("Relu", graph("Mul", rises, ramps.slopes)), ramps.caps)


def _boxes(graph: Graph, inputs: str, boxes: BoxNeurons) -> str:
    checks = []
    for columns, lows, highs in zip(boxes.columns.T, boxes.lows.T, boxes.highs.T, strict=True):
        cells = graph("Gather", inputs, columns, axis=1)
        checks += [graph("Greater", cells, lows), graph("LessOrEqual", cells, highs)]
    return graph.cast(functools.reduce(functools.partial(graph, "And"), checks), graph.dtype)


def _window_means(count: int, grid: int) -> Array:
    """The (patches, windows) matrix that averages the patches of each window along one axis."""
    edges, patches = np.arange(grid + 2) * count // (grid + 1), np.arange(count)[:, None]
    inside = (edges[:-2] <= patches) & (patches < edges[2:])
    return np.asarray(inside / inside.sum(axis=0))


def _convolved(graph: Graph, inputs: str, conv: ConvNeurons) -> str:
    places, size, stride = conv.image.places(), conv.size, conv.stride
    down, across = (count_patches(side, size, stride) for side in places.shape[:2])
    corners = places[: down * stride : stride, : across * stride : stride, 0].reshape(-1, 1)
    patches = graph("Gather", inputs, graph("Add", corners, places[:size, :size].ravel()), axis=1)
    patches = graph("Sub", patches, graph("ReduceMean", patches, axes=[-1]))
    filters = conv.filters.reshape(len(conv.filters), -1)
    variances = graph("Div", graph.squared_length(patches), float(filters.shape[1]))
    patches = graph("Div", patches, graph("Sqrt", graph("Add", variances, conv.floor)))
    both_signs = np.stack([filters, -filters], axis=1).reshape(-1, filters.shape[1])
    maps = graph("Relu", graph.affine(patches, both_signs.T, -conv.threshold))
    pooling = np.kron(_window_means(down, conv.grid), _window_means(across, conv.grid))
    # onnxruntime fuses a Transpose into the MatMul beside it, and before 1.26 only in float32.
    roots = graph("Sqrt", graph("MatMul", pooling.T, maps))
    return graph("Flatten", graph("Transpose", roots, perm=[0, 2, 1]))


def add_neurons(graph: Graph, inputs: str, neurons: Neurons) -> str:
    match neurons:
        case DenseNeurons():
            return _activated(
                graph, graph.affine(inputs, neurons.weights, neurons.bias), neurons.activation
            )
        case HadamardNeurons():
            graph.check_room(graph.dtype.itemsize * neurons.shape[0] * neurons.shape[1])
            return add_neurons(graph, inputs, neurons.written_out)
        case RadialNeurons():
            return _radial(graph, inputs, neurons)
        case RampNeurons():
            return _ramps(graph, inputs, neurons)
        case BoxNeurons():
            return _boxes(graph, inputs, neurons)
        case LocalNeurons():
            return add_local(graph, inputs, neurons)
        case EffectNeurons():
            return add_effects(graph, inputs, neurons)
        case Penalised():
            return add_neurons(graph, inputs, neurons.neurons)
        case ConvNeurons():
            return _convolved(graph, inputs, neurons)
        case TemporalNeurons():
            return add_temporal(graph, inputs, neurons)
        case DirectLinks():
            return graph("Gather", inputs, neurons.columns, axis=1)
        case Rescaled():
            factors = np.full(neurons.shape[1], float(neurons.factor))
            return graph("Mul", add_neurons(graph, inputs, neurons.neurons), factors)
        case SideBySide():
            return graph(
                "Concat", *(add_neurons(graph, inputs, part) for part in neurons.parts), axis=1
            )
        case InSequence():
            for stage in neurons.stages:
                inputs = add_neurons(graph, inputs, stage)
            return inputs
    raise ValueError(f"The layer {neurons.describe()!r} cannot be exported to ONNX.")
