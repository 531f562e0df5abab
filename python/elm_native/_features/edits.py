"""How the scores of rows change when a few of their inputs do, without working out the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from .._base.arrays import Array, block_rows, spans
from .._base.kernels import native
from .._base.linalg import multiply
from .base import Neurons
from .composed import DirectLinks, InSequence, Penalised, SideBySide
from .effects import EffectNeurons
from .hadamard import HadamardNeurons
from .local import LocalNeurons
from .thresholds import BoxNeurons, RampNeurons
from .weighted import DenseNeurons, RadialNeurons

# Edits are scored in float32 if that moves the scores of a few checked rows by less than this
# share of their spread. R2 then moves by about the square of the share.
_ROUNDING, _CHECKED_ROWS = 1e-3, 32
# An edit of a larger input would lose its digits to cancellation in float32.
LARGEST_FLOAT32_INPUT = 1e3
# A Hadamard layer with up to this many weights is written out and edited as a dense one.
_MOST_WRITTEN_WEIGHTS = 2**24


@dataclass(frozen=True)
class Edits:
    """Copies of rows of a block, with other values in some inputs."""

    rows: Array  # (edits,)
    inputs: Array  # (changed inputs,), rising.
    values: Array  # (edits, changed inputs)

    def steps(self, block: Array) -> Array:
        return np.asarray(self.values - block[:, self.inputs][self.rows], np.float64)


# Maps edits to the (edits, outputs) changes that they make to the scores of their rows.
Changes: TypeAlias = Callable[[Edits], Array | float]


def score_changes(neurons: Neurons, block: Array, coef: Array, threads: int) -> Changes:
    """A function that gives the change in the scores for edits of a (rows, inputs) block, under
    (neurons, outputs) coefficients."""
    match neurons:
        case Penalised():
            return score_changes(neurons.neurons, block, coef, threads)
        case SideBySide():
            parts = [
                score_changes(part, block, coef[span], threads)
                for part, span in zip(neurons.parts, neurons.spans, strict=True)
            ]
            return lambda edits: sum(part(edits) for part in parts)
        case InSequence(stages=(only,)):
            return score_changes(only, block, coef, threads)
        case InSequence(stages=(InSequence() as first, *rest)):
            return score_changes(InSequence((*first.stages, *rest)), block, coef, threads)
        case InSequence(stages=(DirectLinks() | RampNeurons() as first, *rest)):
            outputs = first.outputs(block, block.dtype, threads)
            later = score_changes(InSequence(tuple(rest)), outputs, coef, threads)
            return lambda edits: later(edited) if (edited := _after(first, edits, threads)) else 0.0
        case InSequence(
            stages=(DenseNeurons(activation="identity") as mix, RadialNeurons() as last)
        ):
            return _radial(last, mix, block, coef, threads)
        case DirectLinks() | RampNeurons():
            return _single_inputs(neurons, block, coef, threads)
        case BoxNeurons():
            return _boxes(neurons, block, coef, threads)
        case LocalNeurons():
            changes = _recomputed(neurons, block, coef, threads)
            used = neurons.coordinates.columns[neurons.coordinates.weights > 0]
            return lambda edits: changes(edits) if np.isin(edits.inputs, used).any() else 0.0
        case EffectNeurons():
            changes, used = _recomputed(neurons, block, coef, threads), np.array(neurons.inputs)
            return lambda edits: changes(edits) if np.isin(edits.inputs, used).any() else 0.0
        case HadamardNeurons() if np.prod(neurons.shape) <= _MOST_WRITTEN_WEIGHTS:
            return score_changes(neurons.written_out, block, coef, threads)
        case DenseNeurons():
            moved = _moving_sums(neurons, block, neurons.weights, neurons.activation, coef, threads)
            return lambda edits: moved(edits, edits.steps(block), np.zeros(len(edits.rows)))
        case RadialNeurons():
            return _radial(neurons, None, block, coef, threads)
    return _recomputed(neurons, block, coef, threads)


def _after(neurons: DirectLinks | RampNeurons, edits: Edits, threads: int) -> Edits | None:
    """Turns edits of the inputs into edits of the outputs, for neurons that each read one input.
    None if no neuron reads an edited input."""
    touched = np.flatnonzero(np.isin(neurons.columns, edits.inputs))
    if len(touched) == 0:
        return None
    places = np.searchsorted(edits.inputs, neurons.columns[touched])
    affected = replace(neurons.take(touched), n_inputs=len(edits.inputs), columns=places)
    return Edits(edits.rows, touched, affected.outputs(edits.values, edits.values.dtype, threads))


def _single_inputs(
    neurons: DirectLinks | RampNeurons, block: Array, coef: Array, threads: int
) -> Changes:
    outputs = neurons.outputs(block, block.dtype, threads)

    def changes(edits: Edits) -> Array | float:
        if (edited := _after(neurons, edits, threads)) is None:
            return 0.0
        weights = coef[edited.inputs]
        before = multiply(outputs[:, edited.inputs], weights, threads)
        return np.asarray(multiply(edited.values, weights, threads) - before[edits.rows])

    return changes


def _boxes(boxes: BoxNeurons, block: Array, coef: Array, threads: int) -> Changes:
    def changes(edits: Edits) -> Array | float:
        touched = np.flatnonzero(np.isin(boxes.columns, edits.inputs).any(axis=1))
        if len(touched) == 0:
            return 0.0
        columns = boxes.columns[touched]
        used = np.union1d(columns[columns >= 0], edits.inputs)
        places = np.where(columns < 0, columns, np.searchsorted(used, columns))
        affected = replace(boxes.take(touched), n_inputs=len(used), columns=places)
        narrow = replace(edits, inputs=np.searchsorted(used, edits.inputs))
        return _recomputed(affected, block.take(used, axis=1), coef[touched], threads)(narrow)

    return changes


def scores_of(neurons: Neurons, block: Array, coef: Array, threads: int) -> Array:
    """(rows, outputs), for a (rows, inputs) block and in its precision."""
    out = np.zeros((len(block), coef.shape[1]))
    for span in spans(len(block), block_rows(neurons.widest_in_products)):
        neurons.products(block[span], block.dtype, threads).add_scores(coef, out[span])
    return out


def suits_float32(scores_in: Callable[[Array, type], Array], block: Array) -> bool:
    """Whether float32 is enough for the (rows, outputs) scores that a function gives some rows."""
    with np.errstate(over="ignore", invalid="ignore"):
        checked = block[:: -(-len(block) // _CHECKED_ROWS)]
        rough, exact = (scores_in(checked, each) for each in (np.float32, np.float64))
        is_close = ((rough - exact).std(axis=0) < _ROUNDING * exact.std(axis=0)).all()
    return bool(is_close and np.abs(block).max() < LARGEST_FLOAT32_INPUT)


def _recomputed(neurons: Neurons, block: Array, coef: Array, threads: int) -> Changes:
    before = scores_of(neurons, block, coef, threads)

    def changes(edits: Edits) -> Array:
        rows = block.take(edits.rows, axis=0)
        rows[:, edits.inputs] = edits.values
        return np.asarray(scores_of(neurons, rows, coef, threads) - before[edits.rows])

    return changes


def _radial(
    neurons: RadialNeurons, mix: DenseNeurons | None, block: Array, coef: Array, threads: int
) -> Changes:
    """A step s moves a row's point p by `s @ A`, and so its squared distance to a centre c by
    `2 s A p - 2 s A c + s A A' s`. A is the stretch, after the linear layer `mix` if there is one.
    """
    origin, stretch = neurons.centres.mean(axis=0), neurons.stretch
    points = block if mix is None else mix.outputs(block, np.float64, threads)
    points, centres = (points - origin) * stretch, (neurons.centres - origin) * stretch
    # |p|^2 - 2 p c + |c|^2, as a dense layer on the points and their squared lengths.
    distances = DenseNeurons(
        np.vstack([-2 * centres.T, np.ones(len(centres))]),
        np.square(centres).sum(axis=1),
        "identity",
    )
    lifted = np.column_stack([points, np.square(points).sum(axis=1)])
    if mix is None:
        along, weights = points * stretch, -2 * (centres * stretch).T
    else:
        moves = mix.weights * stretch
        along, weights = (
            multiply(points, moves.T, threads),
            multiply(moves, -2 * centres.T, threads),
        )
    moved = _moving_sums(distances, lifted, weights, f"radial {neurons.profile}", coef, threads)

    def changes(edits: Edits) -> Array:
        steps, inputs = edits.steps(block), edits.inputs
        if mix is None:
            bends = steps * stretch[inputs] ** 2
        else:
            bends = multiply(steps, multiply(moves[inputs], moves[inputs].T, 1), threads)
        terms = np.einsum("ij,ij->i", steps, 2 * along[:, inputs][edits.rows] + bends)
        return moved(edits, steps, terms)

    return changes


def _moving_sums(
    layer: DenseNeurons, block: Array, weights: Array, activation: str, coef: Array, threads: int
) -> Callable[[Edits, Array, Array], Array]:
    """A function that gives the change in the scores of the neurons `activation(block @
    layer.weights + layer.bias)`.

    It takes the edits, their (edits, changed inputs) steps and their (edits,) terms. An edit moves
    each neuron's sum by its steps times the (inputs, neurons) `weights`, plus its term.
    """
    linear = replace(layer, activation="identity")

    def sums_of(rows: Array, dtype: type) -> Array:
        return linear.outputs(rows.astype(dtype, copy=False), dtype, threads)

    def scores(sums: Array, rows: Array, steps: Array, moves: Array, terms: Array) -> Array:
        steps, moves, terms, readout = (
            each.astype(sums.dtype, "C", copy=False) for each in (steps, moves, terms, coef.T)
        )
        out = np.empty((len(rows), len(readout)))
        native.edited_scores(sums, rows, steps, moves, terms, activation, readout, out, threads)
        return out

    def unedited(sums: Array) -> Array:
        zeros = np.zeros(len(sums))
        return scores(sums, np.arange(len(sums)), zeros[:, None], weights[:1], zeros)

    is_rough = suits_float32(lambda rows, dtype: unedited(sums_of(rows, dtype)), block)
    sums = sums_of(block, np.float32 if is_rough else np.float64)
    before = unedited(sums)

    def changes(edits: Edits, steps: Array, terms: Array) -> Array:
        after = scores(sums, edits.rows, steps, weights[edits.inputs], terms)
        return np.asarray(after - before[edits.rows])

    return changes
