"""Sparse neurons: of a table's categories, and of its words."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from .._base import rules
from .._base.arrays import Array
from .._base.checks import as_number
from .._features import DirectLinks, EffectNeurons, Neurons, SideBySide, penalised
from ._base import Layer, Size
from ._source import Source

_AS_IT_IS = (-np.inf, np.inf, 0.0, 1.0)


class _Sparse(Layer):
    def _nests(self) -> bool:
        return False

    def _is_built_from_rows(self) -> bool:
        return True

    def _uses_targets(self) -> bool:
        return True

    def _seen(self, source: Source, inputs: Array) -> Array:
        if source.earlier_stages:
            raise ValueError(f"{self!r} reads the table itself, so in a Chain it comes first.")
        return source.places_of(inputs)


@dataclass(frozen=True)
class Effects(_Sparse):
    """A neuron for each category that recurs, and for the pairs and slopes of them that pay.

    Up to 4096 of them are solved for with the rest of the layer. If more are needed, all have a
    sparse ridge readout of their own, and its out-of-fold scores are passed on as further neurons.
    A layer that has this part reads a table as the automatic layer does.

    penalty: how many times as hard alpha bears on them.
    """

    _: KW_ONLY
    penalty: float = 1.0

    def __post_init__(self) -> None:
        as_number("penalty", self.penalty)

    def __repr__(self) -> str:
        return "Effects()" if self.penalty == 1 else f"Effects(penalty={self.penalty!r})"

    def _size(self, n_inputs: int) -> Size:
        return Size(rules.Effects.MOST_NEURONS, 0)

    def _sparse_kinds(self) -> frozenset[str]:
        return frozenset(["effects"])

    def _build(self, source: Source) -> Neurons:
        starts = self._seen(source, source.schema.starts).tolist()
        effects = tuple(
            replace(
                each,
                first=starts[each.first],
                second=starts[each.second] if each.second >= 0 else -1,
                slope=None if each.slope is None else np.array(_AS_IT_IS),
            )
            for each in source.effects
        )
        parts: list[Neurons] = [EffectNeurons(source.n_inputs, effects)] if effects else []
        if len(joint := self._seen(source, source.schema.joint_inputs)):
            parts.append(DirectLinks(source.n_inputs, joint))
        if not parts:
            raise ValueError(
                "Effects needs categories that recur, but X has none. Pass a frame with a column "
                "of labels, or of a categorical type."
            )
        return penalised(parts[0] if len(parts) == 1 else SideBySide(tuple(parts)), self.penalty)


@dataclass(frozen=True)
class Words(_Sparse):
    """The hashed words, pairs of words and groups of letters of a table's text columns.

    They are too many to solve for with other neurons, so they have a sparse ridge readout of their
    own. The outputs are its out-of-fold scores: one for each text column and output. A layer that
    has this part takes any column of words for text, unless its type is categorical.
    """

    def _size(self, n_inputs: int) -> Size:
        return Size(n_inputs, 0)

    def _sparse_kinds(self) -> frozenset[str]:
        return frozenset(["words"])

    def _build(self, source: Source) -> Neurons:
        if not (inputs := source.schema.word_inputs):
            raise ValueError(
                "Words needs text, but X has none. Pass a frame with a column of strings, whose "
                "type is not categorical."
            )
        return DirectLinks(source.n_inputs, self._seen(source, np.concatenate([*inputs.values()])))
