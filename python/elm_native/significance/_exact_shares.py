"""Shapley values in closed form: of links, ramps, boxes and effects."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base.arrays import Array
from .._base.kernels import native
from .._data.columns.category import CODE_UNIT
from .._features import (
    BoxNeurons,
    DirectLinks,
    EffectNeurons,
    InSequence,
    LocalNeurons,
    Neurons,
    Penalised,
    RampNeurons,
    SideBySide,
)


class Part(NamedTuple):
    """Some neurons of a model, and their share of its readout."""

    neurons: Neurons
    inputs: Array  # The model's inputs that they get.
    coef: Array  # (neurons, outputs)

    def given(self, block: Array) -> Array:
        is_whole = np.array_equal(self.inputs, np.arange(block.shape[1]))
        return block if is_whole else block.take(self.inputs, axis=1)

    @property
    def read(self) -> Array:
        """The model's inputs that their outputs may depend on."""
        first = self.neurons
        while isinstance(first, InSequence):
            first = first.stages[0]
        if isinstance(first, DirectLinks | RampNeurons | BoxNeurons):
            return np.asarray(self.inputs[first.columns[first.columns >= 0]])
        return (
            self.inputs[first.coordinates.columns]
            if isinstance(first, LocalNeurons)
            else self.inputs
        )


def _parts_of(neurons: Neurons, inputs: Array, coef: Array) -> Iterator[Part]:
    match neurons:
        case Penalised(neurons=only) | InSequence(stages=(only,)):
            yield from _parts_of(only, inputs, coef)
        case SideBySide():
            for part, span in zip(neurons.parts, neurons.spans, strict=True):
                yield from _parts_of(part, inputs, coef[span])
        case InSequence(stages=(DirectLinks() as links, *rest)):
            yield from _parts_of(InSequence(tuple(rest)), inputs[links.columns], coef)
        case _:
            yield Part(neurons, inputs, coef)


def split(neurons: Neurons, coef: Array, owners: Array) -> tuple[list[Part], list[Part]]:
    """The parts that have a closed form, and the others. `owners` has the column of each input, or
    -1 for one that depends on several."""
    exact, others = list[Part](), list[Part]()
    for part in _parts_of(neurons, np.arange(len(owners)), coef):
        if not isinstance(own := part.neurons, DirectLinks | RampNeurons | BoxNeurons):
            (exact if isinstance(own, EffectNeurons) else others).append(part)
            continue
        columns = own.columns.reshape(own.shape[1], -1)
        is_joint = ((owners[part.inputs][columns] < 0) & (columns >= 0)).any(axis=1)
        for parts, chosen in (
            (exact, np.flatnonzero(~is_joint)),
            (others, np.flatnonzero(is_joint)),
        ):
            parts += [Part(own.take(chosen), part.inputs, part.coef[chosen])] if len(chosen) else []
    return exact, others


def add_exact_shares(
    part: Part, block: Array, background: Array, owners: Array, out: Array, threads: int
) -> None:
    """Adds to the (rows, columns, outputs) values, for two blocks of (rows, inputs)."""
    neurons, owners = part.neurons, np.maximum(owners[part.inputs], 0)
    block, background = part.given(block), part.given(background)
    if isinstance(neurons, BoxNeurons):
        inputs, columns, lows, highs = neurons.arguments(block, block.dtype)
        shares = out.reshape(len(out), -1)
        native.add_box_shares(
            inputs, background, columns, lows, highs, owners, part.coef, shares, threads
        )
    elif isinstance(neurons, EffectNeurons):
        _add_effects(neurons, part.coef, block, background, owners, out)
    else:
        assert isinstance(neurons, DirectLinks | RampNeurons)
        own, usual = (neurons.outputs(each, block.dtype, threads) for each in (block, background))
        gaps, players = own - usual.mean(axis=0, dtype=np.float64), owners[neurons.columns]
        order = np.argsort(players, kind="stable")
        columns, firsts = np.unique(players[order], return_index=True)
        for at, weights in enumerate(part.coef[order].T):
            out[:, columns, at] += np.add.reduceat(gaps[:, order] * weights, firsts, axis=1)


def _add_effects(
    neurons: EffectNeurons, coef: Array, block: Array, background: Array, owners: Array, out: Array
) -> None:
    """An effect has at most two players, so its four coalitions are worked out."""
    stops = np.cumsum([len(each.keys) for each in neurons.effects])
    for effect, weights in zip(neurons.effects, np.split(coef, stops[:-1]), strict=True):
        worth = {}
        for coalition in dict.fromkeys(
            [(), effect.positions[:1], effect.positions[-1:], effect.positions]
        ):
            cells = np.broadcast_arrays(
                *(
                    block[:, at, None] if at in coalition else background[None, :, at]
                    for at in effect.positions
                )
            )
            values = {
                at: np.rint(each / CODE_UNIT) if at in neurons.codes else each
                for at, each in zip(effect.positions, cells, strict=True)
            }
            places, outputs = effect.entries(values.__getitem__)
            worth[coalition] = (
                np.einsum("ij,ijk->ik", outputs * 1.0, weights[places]) / places.shape[1]
            )
        whole = worth[effect.positions] - worth[()]
        lead = worth[effect.positions[:1]] - worth[effect.positions[-1:]]
        out[:, owners[effect.positions[0]]] += (whole + lead) / 2
        out[:, owners[effect.positions[-1]]] += (whole - lead) / 2
